//! What a function's record says, whether it is in the raw file or was left in the binary.

use std::ops::Range;

use foldhash::HashMap;
use profmill_layout::Flags;

use super::records::RawRecord;
use crate::error::{Result, error};
use crate::symbols::name::Name;

/// Where one function's data lies in each run. Offsets are in bytes from the section's start.
pub(crate) struct Placement {
    pub name: Name,
    pub hash: u64,
    pub counters_offset: u32,
    pub num_counters: u32,
    pub bitmap_offset: u32,
    pub num_bitmap_bytes: u32,
    pub uniform_offset: u32,
    pub num_sites: [u16; 3],
}

impl Placement {
    /// A function that has only counters.
    pub fn new(name: Name, hash: u64, counters_offset: u32, num_counters: u32) -> Self {
        Self {
            name,
            hash,
            counters_offset,
            num_counters,
            bitmap_offset: 0,
            num_bitmap_bytes: 0,
            uniform_offset: 0,
            num_sites: [0; 3],
        }
    }

    /// The name and sizes that `record` gives, with every offset zero.
    pub fn unplaced(record: &RawRecord, names: &NameIndex) -> Result<Self> {
        let md5 = record.name_md5();
        let name = names.get(md5).ok_or_else(|| {
            error!(
                Damaged,
                "damaged: a function record has the name hash {md5:#x}, which fits no name"
            )
        })?;
        let function = Self::new(name.clone(), record.hash(), 0, record.num_counters());
        Ok(Self { num_bitmap_bytes: record.num_bitmap_bytes(), ..function })
    }

    /// Its counters among those of a run, with the timestamp that may lead them.
    pub fn slots(&self, flags: Flags) -> Range<usize> {
        let start = self.counters_offset as usize / flags.counter_size();
        start..start + self.num_counters as usize
    }

    /// Its counters among those of a run, without the timestamp.
    pub fn counts(&self, flags: Flags) -> Range<usize> {
        let slots = self.slots(flags);
        slots.start + timestamp_slots(flags)..slots.end
    }

    pub fn bitmap(&self) -> Range<usize> {
        let start = if self.num_bitmap_bytes == 0 { 0 } else { self.bitmap_offset as usize };
        start..start + self.num_bitmap_bytes as usize
    }

    pub fn uniform(&self, flags: Flags) -> Range<usize> {
        let start = self.uniform_offset as usize / 8;
        start + timestamp_slots(flags)..start + self.num_counters as usize
    }
}

pub(super) fn timestamp_slots(flags: Flags) -> usize {
    if flags.has(Flags::TEMPORAL) { 8 / flags.counter_size() } else { 0 }
}

/// Names by their MD5. Records must be joined to names this way: their order differs.
pub(crate) struct NameIndex<'a>(HashMap<u64, &'a Name>);

impl<'a> NameIndex<'a> {
    pub fn new(lists: impl Iterator<Item = &'a [Name]> + Clone) -> Self {
        let mut index = HashMap::default();
        index.reserve(lists.clone().map(<[_]>::len).sum());
        index.extend(lists.flatten().map(|name| (name.md5(), name)));
        Self(index)
    }

    #[inline]
    pub fn get(&self, md5: u64) -> Option<&'a Name> {
        self.0.get(&md5).copied()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
