//! Works out which raw version the compiler used, from the records that it left.
//!
//! Front-end builds do not declare their version. But under the wrong layout, a record's counters
//! are out of range, so trying each layout on every record finds the right one. The same check
//! catches objects from compilers that disagree.

use core::ops::RangeInclusive;

use profmill_layout::{Flags, RawVersion, RecordLayout, ValueKind};

use crate::bytes::{WIDTH, after, u32_at, u64_at};
use crate::error::{Error, Result};
use crate::hash::mix;
use crate::sys::Sections;
use crate::values::Sites;

/// What one pass over the records finds.
#[derive(Clone, Copy)]
pub struct Shape {
    /// A version that the records fit.
    pub version: &'static RawVersion,
    pub record: RecordLayout,
    pub flags: Flags,
    /// The oldest and the newest version that they fit.
    possible: (u32, u32),
    /// The bytes that records refer to. The linker pads both sections.
    pub counters_size: usize,
    pub bitmap_size: usize,
    pub has_value_sites: bool,
    /// Whether any of them counts callees or vtables.
    pub has_address_sites: bool,
    /// A hash of the records, without the addresses that differ from run to run.
    pub fingerprint: u64,
}

/// Commonest first. 9 comes after 10, which it equals but for MC/DC.
const SUPPORTED: [u32; 4] = [10, 11, 8, 9];

impl Error {
    /// This error, unless a compiler that is too new explains it better.
    pub fn unless_too_new(self) -> Self {
        if crate::sys::is_compiler_too_new() { Self::COMPILER_TOO_NEW } else { self }
    }
}

impl Shape {
    #[inline(never)]
    pub fn infer(sections: &Sections, version_word: u64) -> Result<Self> {
        let (declared, flags) = Flags::split(version_word);
        if declared != 0 && !SUPPORTED.contains(&declared) {
            return Err(if declared < 8 {
                Error::COMPILER_TOO_OLD
            } else {
                Error::COMPILER_TOO_NEW
            });
        }
        let allowed = SUPPORTED.iter().filter(|&&number| declared == 0 || declared == number);
        let mut shape = allowed
            .filter_map(|&number| RawVersion::find(number))
            .find_map(|version| Self::check(sections, version, flags))
            .ok_or_else(|| Error::MIXED_LAYOUTS.unless_too_new())?;
        if declared == 0 && sections.records.len() == 0 {
            shape.possible = (8, 11);
        } else if declared == 0 && shape.version.number == 10 && shape.bitmap_size == 0 {
            shape.possible = (9, 10);
        }
        Ok(shape)
    }

    /// Device code declares its version, and the sizes of its counters and uniform counters.
    #[cfg(feature = "hip")]
    pub fn on_device(
        version: &'static RawVersion,
        flags: Flags,
        records: &[u8],
        [counters_size, bitmap_size]: [usize; 2],
    ) -> Self {
        let shape = Self { counters_size, bitmap_size, ..Self::empty(version, flags) };
        Self { fingerprint: shape.fingerprint_of(records), ..shape }
    }

    pub fn possible_versions(&self) -> RangeInclusive<u32> {
        self.possible.0..=self.possible.1
    }

    /// The number of value sites of each kind in `record`.
    #[inline(always)]
    pub fn sites(&self, record: &[u8]) -> Sites {
        let [sizes, rare] = self.size_words(record);
        let vtables = if self.version.value_kinds > 2 { rare } else { 0 };
        Sites(sizes >> 32 | (vtables & 0xffff) << 32)
    }

    /// Every version ends a record with one word for its numbers of counters, call sites and size
    /// sites, and from 9 on with another that is seldom other than zero. Reading them whole keeps
    /// the passes over all records short.
    #[inline(always)]
    fn size_words(&self, record: &[u8]) -> [u64; 2] {
        let words = after(record, self.record.num_counters);
        [u64_at(words, 0), u64_at(words, 8)]
    }

    /// The fingerprint of a file's copy of the records.
    pub fn fingerprint_of(&self, mut records: &[u8]) -> u64 {
        let mut hash = 0;
        while let Some((record, rest)) = records.split_at_checked(self.record.stride) {
            (hash, records) = (self.add_to_fingerprint(hash, record), rest);
        }
        hash
    }

    #[inline(always)]
    fn add_to_fingerprint(&self, mut hash: u64, record: &[u8]) -> u64 {
        let Some(head) = record.first_chunk::<24>() else { return hash };
        let [sizes, rare] = self.size_words(record);
        if rare != 0 {
            let bitmap = self.record.bitmap_pointer.map_or(0, |field| u64_at(record, field));
            hash = mix(mix(hash, rare), bitmap);
        }
        let identity = u64_at(head, RecordLayout::NAME_REF)
            ^ u64_at(head, RecordLayout::FUNC_HASH).rotate_left(9)
            ^ u64_at(head, RecordLayout::COUNTER_POINTER).rotate_left(27);
        mix(hash, identity ^ sizes.rotate_left(45))
    }

    #[inline(always)]
    fn empty(version: &'static RawVersion, flags: Flags) -> Self {
        Self {
            version,
            record: version.record(WIDTH),
            flags,
            possible: (version.number, version.number),
            counters_size: 0,
            bitmap_size: 0,
            has_value_sites: false,
            has_address_sites: false,
            fingerprint: 0,
        }
    }

    #[inline(never)]
    fn check(sections: &Sections, version: &'static RawVersion, flags: Flags) -> Option<Self> {
        let mut shape = Self::empty(version, flags);
        let (counters, mut records) = (sections.counters, sections.records.bytes());
        if records.is_empty() {
            // A correlation build: the records are only in the binary.
            (shape.counters_size, shape.bitmap_size) = (counters.len(), sections.bitmap.len());
            return Some(shape);
        }
        let (mut counters_end, mut all_sizes, mut fingerprint) = (0, 0, 0);
        while let Some((record, rest)) = records.split_at_checked(shape.record.stride) {
            let (head, [sizes, rare]) = (record.first_chunk::<24>()?, shape.size_words(record));
            let size = sizes as u32 as usize * flags.counter_size();
            let start = counters.offset_of(head, RecordLayout::COUNTER_POINTER, size)?;
            counters_end = counters_end.max(start + size);
            all_sizes |= sizes;
            fingerprint = shape.add_to_fingerprint(fingerprint, record);
            if rare != 0 {
                shape.check_rare_fields(sections, record)?;
            }
            records = rest;
        }
        (shape.counters_size, shape.fingerprint) = (counters_end, fingerprint);
        shape.has_address_sites |= (all_sizes >> 32) as u16 != 0;
        shape.has_value_sites = shape.has_address_sites || all_sizes >> 32 != 0;
        records.is_empty().then_some(shape)
    }

    #[cold]
    #[inline(never)]
    fn check_rare_fields(&mut self, sections: &Sections, record: &[u8]) -> Option<()> {
        let size = u32_at(record, self.record.num_bitmap_bytes?);
        if size != 0 {
            let start = sections.bitmap.offset_of(record, self.record.bitmap_pointer?, size)?;
            self.bitmap_size = self.bitmap_size.max(start + size);
        }
        let vtables = self.sites(record).of(ValueKind::Vtable as usize);
        self.has_address_sites |= vtables != 0;
        // Only IR builds have vtable sites. Version 9 keeps its bitmap size in their place.
        (vtables == 0 || self.flags.has(Flags::IR)).then_some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_sizes_are_the_last_words_of_every_supported_record() {
        for version in SUPPORTED.map(|number| RawVersion::find(number).unwrap()) {
            let record = version.record(WIDTH);
            assert_eq!(record.num_value_sites, record.num_counters + 4);
            assert_eq!(record.stride - record.num_counters, if version.bitmaps { 16 } else { 8 });
        }
    }
}
