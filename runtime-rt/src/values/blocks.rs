//! Value data as a file holds it: one block for each record that has sites.

use profmill_layout::{MAX_VALUES_PER_SITE, ValueKind};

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

/// Reads the sites of a block in order, through all kinds. An empty block has empty sites.
struct Reader<'a> {
    lengths: &'a [u8],
    rest: &'a [u8],
}

impl<'a> Reader<'a> {
    fn new(block: &'a [u8]) -> Self {
        Self { lengths: &[], rest: after(block, 8) }
    }

    /// The pairs of the next site.
    fn next_site(&mut self) -> &'a [u8] {
        if self.lengths.is_empty() {
            let count = u32_at(self.rest, 4);
            self.lengths = part(self.rest, 8..8 + count);
            self.rest = after(self.rest, 8 + round_up(count, 8));
        }
        let length = self.lengths.split_off_first().map_or(0, |&length| usize::from(length));
        self.rest.split_off(..length * PAIR).unwrap_or_default()
    }
}

/// Reads value data as far as it fits the module.
pub fn decode(module: &Module, mut data: &[u8]) -> Result<Buffer<Entry>> {
    let mut entries = Buffer::new();
    for (record, sites) in module.value_sites() {
        let Some(block) = check(data, sites).and_then(|size| data.split_off(..size)) else { break };
        let mut reader = Reader::new(block);
        for site in 0..sites.total() {
            for pair in reader.next_site().as_chunks::<PAIR>().0 {
                let (kind, value, count) = (sites.kind_of(site), u64_at(pair, 0), u64_at(pair, 8));
                entries.push(Entry { record, site, kind, value, count, node: None })?;
            }
        }
    }
    Ok(entries)
}

/// New value data, as changes to the old.
pub struct Encoded {
    /// The blocks that differ, in order. Without old data, that is all of them.
    pub blocks: Buffer<u8>,
    /// The start and end of each old block that is replaced, and the size of its new block.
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

/// The value data of a new profile.
#[inline(never)]
pub fn encode_new(module: &Module, entries: &[Entry]) -> Result<Buffer<u8>> {
    Ok(encode(module, &[], entries)?.blocks)
}

/// Adds `entries` to the value data `old`, which is empty or has been checked.
pub fn encode(module: &Module, old: &[u8], mut entries: &[Entry]) -> Result<Encoded> {
    let mut new = Encoded { blocks: Buffer::new(), replaced: Buffer::new(), size: old.len() };
    let mut end = 0;
    for (record, sites) in module.value_sites() {
        let start = end;
        end += u32_at(old, start);
        if old.is_empty() || entries.first().is_some_and(|entry| entry.record == record) {
            let own = split_while(&mut entries, |entry| entry.record == record);
            let size = encode_block(&mut new.blocks, sites, part(old, start..end), own)?;
            new.size += size - (end - start);
            if !old.is_empty() {
                new.replaced.push([start, end, size])?;
            }
        }
    }
    Ok(new)
}

#[inline(always)]
fn split_while<'a>(entries: &mut &'a [Entry], holds: impl Fn(&Entry) -> bool) -> &'a [Entry] {
    let count = entries.iter().position(|entry| !holds(entry)).unwrap_or(entries.len());
    entries.split_off(..count).unwrap_or_default()
}

/// Returns the block's size.
#[inline(never)]
fn encode_block(
    out: &mut Buffer<u8>,
    sites: Sites,
    old: &[u8],
    mut new: &[Entry],
) -> Result<usize> {
    let (start, is_empty) = (out.len(), old.is_empty() && new.is_empty());
    let (mut site, mut kinds, mut reader) = (0, 0, Reader::new(old));
    for kind in 0..KINDS {
        let count = sites.of(kind);
        if count == 0 {
            continue;
        }
        let lengths = out.len().max(start + 8) + 8;
        out.resize(lengths + round_up(count, 8), 0)?;
        put_u64(out, lengths - 8, two_words(kind, count));
        kinds += 1;
        for length in lengths..lengths + if is_empty { 0 } else { count } {
            let pairs = out.len();
            out.extend(reader.next_site())?;
            for entry in split_while(&mut new, |entry| entry.site == site) {
                add_to_site(out, pairs, entry)?;
            }
            let values = (out.len() - pairs) / PAIR;
            bytes::put(out, length, &[values as u8]);
            site += 1;
        }
    }
    let size = out.len() - start;
    put_u64(out, start, two_words(size, kinds));
    Ok(size)
}

/// Adds to the site that runs from `start` to the end of `out`. A full one keeps its largest.
#[inline(never)]
fn add_to_site(out: &mut Buffer<u8>, start: usize, entry: &Entry) -> Result {
    let pairs = part(out, start..out.len()).as_chunks::<PAIR>().0;
    let counted = |(index, pair): (usize, &[u8; PAIR])| (u64_at(pair, 8), index);
    let same = pairs.iter().enumerate().find(|(_, pair)| u64_at(*pair, 0) == entry.value);
    let (count, index) = match same.map(counted) {
        Some((count, index)) => (count.saturating_add(entry.count), index),
        None if pairs.len() < MAX_VALUES_PER_SITE => (entry.count, pairs.len()),
        None => match pairs.iter().enumerate().map(counted).min() {
            Some((smallest, index)) if smallest < entry.count => (entry.count, index),
            _ => return Ok(()),
        },
    };
    let pair = start + index * PAIR;
    out.resize(pair + PAIR, 0)?;
    put_u64(out, pair, entry.value);
    put_u64(out, pair + 8, count);
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::hash::mix;

    /// Two call sites and one vtable site.
    const SITES: Sites = Sites(2 | 1 << 32);

    fn add(block: &[u8], values: impl IntoIterator<Item = (usize, u64, u64)>) -> Vec<u8> {
        let entry =
            |(site, value, count)| Entry { record: 0, site, kind: 0, value, count, node: None };
        let entries: Vec<_> = values.into_iter().map(entry).collect();
        let mut out = Buffer::new();
        let size = encode_block(&mut out, SITES, block, &entries).unwrap();
        assert_eq!(check(&out, SITES), Some(size));
        assert_eq!(check(&out[..size - 1], SITES), None);
        out.to_vec()
    }

    fn read(block: &[u8]) -> BTreeMap<(usize, u64), u64> {
        let (mut reader, mut values) = (Reader::new(block), BTreeMap::new());
        for site in 0..SITES.total() {
            for pair in reader.next_site().chunks(PAIR) {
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
            let value = |index| (random(index) as usize % 3, random(index + 50) % 200, index + 1);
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
