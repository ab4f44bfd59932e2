use std::hash::{Hash, Hasher};

use profmill_layout::HeaderField::*;
use profmill_layout::{Header, RecordLayout, Target};
use xxhash_rust::xxh3::Xxh3Default;

use super::Part;
use crate::support::simd;

/// Records per repetition of the mask: enough to make the inner loop long and a whole
/// number of vectors, few enough to stay in the first-level cache.
const MASK_RECORDS: usize = 64;

/// A copy of all the bytes that decide a part's [`Layout`](super::Layout).
/// Binary IDs prove nothing: a linker may be told to use any.
pub(crate) struct Signature {
    target: Target,
    header: Header,
    binary_ids: Vec<u8>,
    records: Vec<u8>,
    /// Clears the addresses in a record, which move from run to run.
    mask: Vec<u8>,
    /// Where each record's counters are, in the versions that give their address.
    counter_offsets: Vec<u32>,
    names: Vec<u8>,
    vtable_names: Vec<u8>,
}

impl Signature {
    pub fn new(part: &Part) -> Self {
        let record = part.records.layout;
        let mut mask = vec![u8::MAX; record.stride];
        let absolute = (!part.version.relative_pointers).then_some(RecordLayout::COUNTER_POINTER);
        for field in [record.function_pointer, record.values_pointer].into_iter().chain(absolute) {
            mask[field..][..part.target.width.bytes()].fill(0);
        }
        Self {
            target: part.target,
            header: header_without_addresses(part),
            binary_ids: part.binary_ids.rest().to_vec(),
            records: part.records.bytes.to_vec(),
            mask: mask.repeat(MASK_RECORDS.min(part.records.iter().len()).max(1)),
            counter_offsets: absolute_counter_offsets(part).collect(),
            names: part.names.to_vec(),
            vtable_names: part.vtable_names.to_vec(),
        }
    }

    /// A quick hash that is equal for parts of one layout, and seldom otherwise.
    pub fn key(part: &Part) -> u64 {
        let mut hasher = Xxh3Default::new();
        header_without_addresses(part).hash(&mut hasher);
        hasher.write(part.binary_ids.rest());
        for record in part.records.iter().take(8) {
            hasher.write_u64(record.name_md5() ^ record.hash());
        }
        hasher.finish()
    }

    #[cfg_attr(target_family = "wasm", inline(never))]
    pub fn matches(&self, part: &Part) -> bool {
        self.target == part.target
            && self.header == header_without_addresses(part)
            && self.binary_ids == part.binary_ids.rest()
            && simd::equal_under_mask(&self.records, part.records.bytes, &self.mask)
            && absolute_counter_offsets(part).eq(self.counter_offsets.iter().copied())
            && self.names == part.names
            && self.vtable_names == part.vtable_names
    }

    pub fn memory_size(&self) -> usize {
        size_of::<Self>() + self.records.len() + self.mask.len() + self.names.len()
    }
}

fn header_without_addresses(part: &Part) -> Header {
    let mut header = part.header;
    header[NamesDelta] = 0;
    if !part.version.relative_pointers || header[NumData] == 0 {
        header[CountersDelta] = 0;
    }
    if part.bitmap.is_empty() || header[NumData] == 0 {
        header[BitmapDelta] = 0;
    }
    if part.uniform.is_empty() {
        header[UniformCountersDelta] = 0;
    }
    header
}

fn absolute_counter_offsets<'a>(part: &'a Part) -> impl Iterator<Item = u32> + 'a {
    let records = part.records.iter().take_while(|_| !part.version.relative_pointers);
    records.map(|record| record.offset(RecordLayout::COUNTER_POINTER, part.header[CountersDelta]))
}
