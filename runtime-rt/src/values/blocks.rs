//! Value data as a file holds it: one block for each record that has sites.

use profmill_layout::MAX_VALUES_PER_SITE;

use super::Entry;
use crate::buffer::Buffer;
use crate::bytes::{self, after, part, put_u64, round_up, u32_at, u64_at};
use crate::error::Result;
use crate::module::Module;

/// A value and its count.
const PAIR: usize = 16;

/// One record's block, checked against the sites that the record has.
#[derive(Default)]
pub struct Block<'a> {
    pub bytes: &'a [u8],
    /// For each kind, how many values each site has, and all their pairs.
    kinds: [(&'a [u8], &'a [u8]); 3],
}

impl<'a> Block<'a> {
    /// Reads the block at the start of `data`.
    pub fn parse(data: &'a [u8], sites: [usize; 3]) -> Option<Self> {
        let mut block = Self { bytes: data.get(..u32_at(data, 0))?, ..Self::default() };
        let mut rest = block.bytes.get(8..)?;
        for (kind, (sites, parsed)) in sites.into_iter().zip(&mut block.kinds).enumerate() {
            if sites == 0 {
                continue;
            }
            if u64_at(rest, 0) != two_words(kind, sites) {
                return None;
            }
            let lengths = rest.get(8..8 + sites)?;
            let size = lengths.iter().map(|&length| usize::from(length) * PAIR).sum();
            let pairs;
            (pairs, rest) = rest.get(8 + round_up(sites, 8)..)?.split_at_checked(size)?;
            *parsed = (lengths, pairs);
        }
        (rest.is_empty() && u32_at(data, 4) == kinds_present(sites)).then_some(block)
    }

    /// The pairs of each site, through all kinds, and then empty sites for ever.
    fn sites(&self) -> impl FnMut() -> &'a [u8] + use<'a> {
        let mut kinds = self.kinds;
        move || {
            let Some((lengths, pairs)) = kinds.iter_mut().find(|kind| !kind.0.is_empty()) else {
                return &[];
            };
            let size = lengths.split_off_first().map_or(0, |&length| usize::from(length) * PAIR);
            pairs.split_off(..size).unwrap_or_default()
        }
    }
}

fn two_words(low: usize, high: usize) -> u64 {
    low as u64 | (high as u64) << 32
}

fn kinds_present(sites: [usize; 3]) -> usize {
    sites.iter().filter(|&&sites| sites != 0).count()
}

/// Visits each record that has sites, with its block in `data` or else an empty one.
fn visit(
    module: &Module,
    mut data: &[u8],
    visitor: &mut dyn FnMut(usize, [usize; 3], Block) -> Result,
) -> Result {
    if !module.shape.has_value_sites {
        return Ok(());
    }
    for (index, record) in module.each(module.records).enumerate() {
        let sites = module.shape.sites(record);
        if sites != [0; 3] {
            let block = Block::parse(data, sites).unwrap_or_default();
            data = after(data, block.bytes.len());
            visitor(index, sites, block)?;
        }
    }
    Ok(())
}

pub fn decode(module: &Module, data: &[u8]) -> Result<Buffer<Entry>> {
    let mut entries = Buffer::new();
    visit(module, data, &mut |record, sites, block| {
        let mut next_site = block.sites();
        for site in 0..sites.iter().sum() {
            let kind = Entry::kind_of(site, sites);
            for pair in next_site().as_chunks::<PAIR>().0 {
                let (value, count) = (u64_at(pair, 0), u64_at(pair, 8));
                entries.push(Entry { record, site, kind, value, count, node: None })?;
            }
        }
        Ok(())
    })?;
    Ok(entries)
}

/// The value data `old`, which may be empty, with `entries` added.
pub fn encode(module: &Module, old: &[u8], mut entries: &[Entry]) -> Result<Buffer<u8>> {
    let mut out = Buffer::new();
    visit(module, old, &mut |record, sites, block| {
        let own = split_while(&mut entries, |entry| entry.record == record);
        if own.is_empty() && !block.bytes.is_empty() {
            out.extend(block.bytes)
        } else {
            encode_block(&mut out, sites, &block, own)
        }
    })?;
    Ok(out)
}

fn split_while<'a>(entries: &mut &'a [Entry], holds: impl Fn(&Entry) -> bool) -> &'a [Entry] {
    let count = entries.iter().take_while(|entry| holds(entry)).count();
    entries.split_off(..count).unwrap_or_default()
}

fn encode_block(out: &mut Buffer<u8>, sites: [usize; 3], old: &Block, mut new: &[Entry]) -> Result {
    let start = out.len();
    out.resize(start + 8, 0)?;
    let (mut site, mut next_old_site) = (0, old.sites());
    for (kind, count) in sites.into_iter().enumerate().filter(|&(_, count)| count != 0) {
        out.extend(&two_words(kind, count).to_le_bytes())?;
        let lengths = out.len();
        out.resize(lengths + round_up(count, 8), 0)?;
        for length in lengths..lengths + count {
            let pairs = out.len();
            out.extend(next_old_site())?;
            for entry in split_while(&mut new, |entry| entry.site == site) {
                add_to_site(out, pairs, entry)?;
            }
            let values = (out.len() - pairs) / PAIR;
            bytes::put(out, length, &[values as u8]);
            site += 1;
        }
    }
    let header = two_words(out.len() - start, kinds_present(sites));
    put_u64(out, start, header);
    Ok(())
}

/// Adds to the site that runs from `start` to the end of `out`. A full one keeps its largest.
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
