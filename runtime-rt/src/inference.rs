//! Works out which raw version the compiler used, from the records that it left.
//!
//! Front-end builds do not declare their version. But under the wrong layout, a record's counters
//! are out of range, so trying each layout on every record finds the right one. The same check
//! catches objects from compilers that disagree.

use core::ops::RangeInclusive;

use profmill_layout::{Flags, PointerWidth, RawVersion, RecordLayout};

use crate::bytes::{u16_at, u32_at, u64_at};
use crate::error::{Error, Result};
use crate::sys::Sections;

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
    /// A hash of the records, without the addresses that differ from run to run.
    pub fingerprint: u64,
}

/// Commonest first. 9 comes after 10, which it equals but for MC/DC.
const SUPPORTED: [u32; 4] = [10, 11, 8, 9];

impl Shape {
    pub fn infer(sections: &Sections, version_word: u64) -> Result<Self> {
        let (declared, flags) = Flags::split(version_word);
        if declared != 0 && !SUPPORTED.contains(&declared) {
            return Err(Error::UnsupportedVersion);
        }
        let allowed = SUPPORTED.iter().filter(|&&number| declared == 0 || declared == number);
        let mut shape = allowed
            .filter_map(|&number| RawVersion::find(number))
            .find_map(|version| Self::check(sections, version, flags))
            .ok_or(Error::MixedLayouts)?;
        if declared == 0 && sections.records.len() == 0 {
            shape.possible = (8, 11);
        } else if declared == 0 && shape.version.number == 10 && shape.bitmap_size == 0 {
            shape.possible = (9, 10);
        }
        Ok(shape)
    }

    pub fn possible_versions(&self) -> RangeInclusive<u32> {
        self.possible.0..=self.possible.1
    }

    /// The number of value sites of each kind in `record`.
    #[inline(always)]
    pub fn sites(&self, record: &[u8]) -> [usize; 3] {
        let of = |kind: usize| u16_at(record, self.record.num_value_sites + 2 * kind);
        [of(0), of(1), if self.version.value_kinds > 2 { of(2) } else { 0 }]
    }

    /// The fingerprint of a file's copy of the records.
    pub fn fingerprint_of(&self, mut records: &[u8]) -> u64 {
        let mut hash = 0;
        while let Some((record, rest)) = records.split_at_checked(self.record.stride) {
            (hash, records) = (self.add_to_fingerprint(hash, record), rest);
        }
        hash
    }

    /// In every version, the addresses come after three or more words and before one or two.
    #[inline(always)]
    fn add_to_fingerprint(&self, hash: u64, record: &[u8]) -> u64 {
        let (Some(head), Some(tail)) = (record.first_chunk::<24>(), record.last_chunk::<16>())
        else {
            return hash;
        };
        let mut identity = u64_at(head, 0) ^ u64_at(head, 8).rotate_left(9);
        identity ^= u64_at(head, 16).rotate_left(27) ^ u64_at(tail, 8).rotate_left(45);
        if self.version.bitmaps {
            let bitmap = u64_at(record, self.record.function_pointer - 8);
            identity ^= bitmap.rotate_left(54) ^ u64_at(tail, 0).rotate_left(18);
        }
        mix(hash, identity)
    }

    fn check(sections: &Sections, version: &'static RawVersion, flags: Flags) -> Option<Self> {
        let layout = version.record(PointerWidth::Bits64);
        let (counters, bitmap) = (sections.counters, sections.bitmap);
        let mut shape = Self {
            version,
            record: layout,
            flags,
            possible: (version.number, version.number),
            counters_size: 0,
            bitmap_size: 0,
            has_value_sites: false,
            fingerprint: 0,
        };
        let mut records = sections.records.bytes();
        if records.is_empty() {
            // A correlation build: the records are only in the binary.
            (shape.counters_size, shape.bitmap_size) = (counters.len(), bitmap.len());
        }
        while !records.is_empty() {
            let record;
            (record, records) = records.split_at_checked(layout.stride)?;
            let size = u32_at(record, layout.num_counters) * flags.counter_size();
            let start = counters.offset_of(record, RecordLayout::COUNTER_POINTER, size)?;
            shape.counters_size = shape.counters_size.max(start + size);

            let size = layout.num_bitmap_bytes.map_or(0, |field| u32_at(record, field));
            if size != 0 {
                let start = bitmap.offset_of(record, layout.bitmap_pointer?, size)?;
                shape.bitmap_size = shape.bitmap_size.max(start + size);
            }

            let [calls, sizes, vtables] = shape.sites(record);
            // Only IR builds have vtable sites. Version 9 keeps its bitmap size in their place.
            if vtables != 0 && !flags.has(Flags::IR) {
                return None;
            }
            shape.has_value_sites |= calls + sizes + vtables != 0;

            shape.fingerprint = shape.add_to_fingerprint(shape.fingerprint, record);
        }
        Some(shape)
    }
}

/// One step of a multiplicative hash.
pub fn mix(hash: u64, word: u64) -> u64 {
    (hash.rotate_left(29) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}
