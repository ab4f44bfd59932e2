//! Value data as a file holds it: one block for each record that has sites.

use profmill_layout::{MAX_VALUES_PER_SITE, ValueKind};

use super::addresses::Translation;
use super::{Entry, Sites};
use crate::buffer::Buffer;
use crate::bytes::{self, after, part, put_u64, round_up, u32_at, u64_at};
use crate::error::Result;
use crate::module::Module;

/// A value and its count.
const PAIR: usize = 16;
const KINDS: usize = ValueKind::ALL.len();

/// The size of the block at the start of `data`, if it is whole and has these `sites`.
pub fn check(data: &[u8], sites: Sites) -> Option<usize> {
    let (mut size, mut kinds) = (8, 0);
    for kind in 0..KINDS {
        let count = sites.of(kind);
        if count != 0 {
            let (header, rest) = data.get(size..)?.split_first_chunk()?;
            if u64::from_le_bytes(*header) != two_words(kind, count) {
                return None;
            }
            for &length in rest.get(..count)? {
                size += usize::from(length) * PAIR;
            }
            (size, kinds) = (size + 8 + round_up(count, 8), kinds + 1);
        }
    }
    (size <= data.len() && u64_at(data, 0) == two_words(size, kinds)).then_some(size)
}

#[inline(always)]
fn two_words(low: usize, high: usize) -> u64 {
    low as u64 | (high as u64) << 32
}

/// The size of a block with these `sites` and no values.
#[inline(always)]
fn empty_size(sites: Sites) -> usize {
    let of = |kind| if sites.of(kind) == 0 { 0 } else { 8 + round_up(sites.of(kind), 8) };
    8 + of(0) + of(1) + of(2)
}

/// Makes that block of `zeros`, which have its size.
fn make_empty(zeros: &mut [u8], sites: Sites) {
    let (mut size, mut kinds) = (8, 0);
    for kind in 0..KINDS {
        let count = sites.of(kind);
        if count != 0 {
            put_u64(zeros, size, two_words(kind, count));
            (size, kinds) = (size + 8 + round_up(count, 8), kinds + 1);
        }
    }
    put_u64(zeros, 0, two_words(size, kinds));
}

/// Writes value data without any values as far as `out` has room, and returns its whole size.
/// Needs no memory of its own.
pub fn write_empty(module: &Module, out: &mut [u8]) -> usize {
    out.fill(0);
    let mut end = 0;
    for (_, sites) in module.value_sites() {
        let block = end..end + empty_size(sites);
        end = block.end;
        make_empty(out.get_mut(block).unwrap_or_default(), sites);
    }
    end
}

/// Walks the sites of a checked block in order, through all kinds. Its fields are offsets in it.
struct Walk {
    site: u32,
    /// The byte that says how many values the site has, and the end of those of its kind.
    length: usize,
    lengths_end: usize,
    /// Where the site's values start.
    pairs: usize,
}

impl Walk {
    const START: Self = Self { site: 0, length: 8, lengths_end: 8, pairs: 8 };

    /// Moves on to `site`, and returns the size of its values.
    #[inline(always)]
    fn to(&mut self, site: u32, block: &[u8]) -> usize {
        loop {
            if self.length == self.lengths_end {
                let count = u32_at(block, self.pairs + 4);
                self.length = self.pairs + 8;
                self.lengths_end = self.length + count;
                self.pairs = self.length + round_up(count, 8);
            }
            let size = PAIR * usize::from(block.get(self.length).copied().unwrap_or(0));
            if self.site >= site {
                return size;
            }
            (self.site, self.length, self.pairs) =
                (self.site + 1, self.length + 1, self.pairs + size);
        }
    }
}

/// Reads value data as far as it fits the module.
pub fn decode(module: &Module, mut data: &[u8]) -> Result<Buffer<Entry>> {
    let mut entries = Buffer::new();
    for (record, sites) in module.value_sites() {
        let Some(block) = check(data, sites).and_then(|size| data.split_off(..size)) else { break };
        let (record, mut walk) = (record as u32, Walk::START);
        for site in 0..sites.total() as u32 {
            let size = walk.to(site, block);
            for pair in part(block, walk.pairs..walk.pairs + size).as_chunks::<PAIR>().0 {
                let (value, count) = (u64_at(pair, 0), u64_at(pair, 8));
                entries.push(Entry { record, site, value, count, node: None })?;
            }
        }
    }
    Ok(entries)
}

/// New value data, as changes to the old.
pub struct Encoded {
    /// The blocks that differ, in order.
    blocks: Buffer<u8>,
    /// The start and end of each stretch of old blocks that is replaced, and its new size.
    replaced: Buffer<[usize; 3]>,
    /// The size of the whole.
    pub size: usize,
}

impl Encoded {
    /// Hands over the whole, piece by piece.
    pub fn pieces(&self, old: &[u8], output: &mut dyn FnMut(&[u8]) -> Result) -> Result {
        let (mut done, mut blocks) = (0, &*self.blocks);
        for &[start, end, size] in self.replaced.iter() {
            output(part(old, done..start))?;
            output(blocks.split_off(..size).unwrap_or_default())?;
            done = end;
        }
        output(after(old, done))
    }
}

/// The value data of a new profile. Without a `translation`, addresses stay as they are.
#[inline(never)]
pub fn encode_new(
    module: &Module,
    mut entries: &[Entry],
    translation: Option<&Translation>,
) -> Result<Buffer<u8>> {
    let (mut out, mut empty) = (Buffer::new(), Buffer::new());
    for (record, sites) in module.value_sites() {
        let has_values = entries.first().is_some_and(|entry| entry.record as usize == record);
        let blocks = if has_values { empty.clear() } else { &mut out };
        make_empty(blocks.extend_with_zeros(empty_size(sites))?, sites);
        if has_values {
            add_to_block(&mut out, &empty, sites, &mut entries, translation)?;
        }
    }
    Ok(out)
}

/// Adds `entries` to the value data `old`, which has been checked.
#[inline(never)]
pub fn encode(
    module: &Module,
    old: &[u8],
    mut entries: &[Entry],
    translation: &Translation,
) -> Result<Encoded> {
    let mut new = Encoded { blocks: Buffer::new(), replaced: Buffer::new(), size: old.len() };
    // A typical block has a header, a kind and two values.
    new.blocks.reserve(old.len().min(64 * entries.len()))?;
    let (mut end, mut stretch) = (0, [0; 3]);
    for (record, sites) in module.value_sites() {
        let Some(next) = entries.first() else { break };
        let start = end;
        end += u32_at(old, start);
        if next.record as usize == record {
            let block = old.get(start..end).unwrap_or_default();
            let size =
                add_to_block(&mut new.blocks, block, sites, &mut entries, Some(translation))?;
            new.size += size - block.len();
            if stretch[1] != start {
                new.replaced.push(core::mem::replace(&mut stretch, [start, start, 0]))?;
            }
            stretch = [stretch[0], end, stretch[2] + size];
        }
    }
    if stretch[2] != 0 {
        new.replaced.push(stretch)?;
    }
    Ok(new)
}

/// Appends the block `old` with the entries of one record added, which it takes from the start of
/// `entries`. Returns the new block's size.
///
/// The block is copied up to the end of each site that changes, so a new value is only appended.
#[inline(never)]
fn add_to_block(
    out: &mut Buffer<u8>,
    old: &[u8],
    sites: Sites,
    entries: &mut &[Entry],
    translation: Option<&Translation>,
) -> Result<usize> {
    let (start, record) = (out.len(), entries.first().map_or(0, |entry| entry.record));
    let (mut walk, mut copied) = (Walk::START, 0);
    // Where an offset of `old` is in `out`: for the present site's values, and for its length.
    let (mut pairs_from, mut length_from) = (start, start);
    while let [entry, rest @ ..] = *entries
        && entry.record == record
    {
        *entries = rest;
        let (site, kind) = (walk.site, walk.lengths_end);
        let size = walk.to(entry.site, old);
        if walk.site != site {
            pairs_from = out.len() - copied;
        }
        if walk.lengths_end != kind {
            length_from = pairs_from;
        }
        out.extend(old.get(copied..walk.pairs + size).unwrap_or_default())?;
        copied = walk.pairs + size;
        let value = translation.map_or(entry.value, |it| it.value_of(entry, sites));
        if !add_to_known(
            out.get_mut(pairs_from + walk.pairs..).unwrap_or_default(),
            value,
            entry.count,
        ) {
            let values = add_new(out, pairs_from + walk.pairs, value, entry.count)?;
            bytes::put(out, length_from + walk.length, &[values as u8]);
        }
    }
    out.extend(after(old, copied))?;
    let size = out.len() - start;
    if size != old.len() {
        put_u64(out, start, two_words(size, u32_at(old, 4)));
    }
    Ok(size)
}

/// Adds to the count of `value`, and returns false if the site's `pairs` lack it.
#[inline(always)]
fn add_to_known(mut pairs: &mut [u8], value: u64, count: u64) -> bool {
    while let Some((pair, rest)) = pairs.split_first_chunk_mut::<PAIR>() {
        if let ([known, sum], _) = pair.as_chunks_mut::<8>()
            && u64::from_le_bytes(*known) == value
        {
            *sum = u64::from_le_bytes(*sum).saturating_add(count).to_le_bytes();
            return true;
        }
        pairs = rest;
    }
    false
}

/// Adds a value to the site that runs from `start` to the end of `out`, and returns how many that
/// has. A full one keeps its largest counts.
#[inline(never)]
fn add_new(out: &mut Buffer<u8>, start: usize, value: u64, count: u64) -> Result<usize> {
    let (mut place, values) = (out.len(), (out.len() - start) / PAIR);
    if values < MAX_VALUES_PER_SITE {
        out.extend_with_zeros(PAIR)?;
    } else {
        let mut smallest = count;
        for pair in (start..out.len()).step_by(PAIR) {
            if u64_at(out, pair + 8) < smallest {
                (place, smallest) = (pair, u64_at(out, pair + 8));
            }
        }
    }
    put_u64(out, place, value);
    put_u64(out, place + 8, count);
    Ok((out.len() - start) / PAIR)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::hash::mix;

    /// Two call sites and one vtable site.
    const SITES: Sites = Sites(2 | 1 << 32);

    fn add(block: &[u8], values: impl IntoIterator<Item = (u32, u64, u64)>) -> Vec<u8> {
        let entry = |(site, value, count)| Entry { record: 0, site, value, count, node: None };
        let mut empty = vec![0; empty_size(SITES)];
        make_empty(&mut empty, SITES);
        let block = if block.is_empty() { &empty } else { block };
        let entries: Vec<_> = values.into_iter().map(entry).collect();
        let mut out = Buffer::new();
        let size = add_to_block(&mut out, block, SITES, &mut &entries[..], None).unwrap();
        assert_eq!(check(&out, SITES), Some(size));
        assert_eq!(check(&out[..size - 1], SITES), None);
        out.to_vec()
    }

    fn read(block: &[u8]) -> BTreeMap<(u32, u64), u64> {
        let (mut walk, mut values) = (Walk::START, BTreeMap::new());
        for site in 0..SITES.total() as u32 {
            let size = walk.to(site, block);
            for pair in block[walk.pairs..][..size].chunks(PAIR) {
                assert_eq!(values.insert((site, u64_at(pair, 0)), u64_at(pair, 8)), None);
            }
        }
        values
    }

    #[test]
    fn random_runs_add_up() {
        let (mut block, mut expected) = (Vec::new(), BTreeMap::new());
        for run in 0..100 {
            let random = |index| mix(mix(run, index), 1) >> 32;
            let value = |index| (random(index) as u32 % 3, random(index + 50) % 200, index + 1);
            let mut values: Vec<_> = (0..run % 20).map(value).collect();
            values.sort();
            for &(site, value, count) in &values {
                *expected.entry((site, value)).or_default() += count;
            }
            block = add(&block, values);
            assert_eq!(read(&block), expected);
        }
    }

    #[test]
    fn a_full_site_keeps_its_largest_counts() {
        let block = add(&[], (1..=300).chain([2]).map(|number| (1, number, number)));
        assert!(read(&block).into_values().eq(46..=300));
    }
}
