use std::io::{self, Write};

use profmill_layout::{Flags, ValueKind, padding};

use super::{IndexedVersion, MAGIC, buckets, since};
use crate::counters::profile::{Extras, Function, Profile};
use crate::counters::summary::{DEFAULT_CUTOFFS, Summary};
use crate::counters::values::{self, Sites};
use crate::support::parallel::write_each;
use crate::support::pool;
use crate::support::simd::prefetch;
use crate::symbols::name_section;

/// Two sizes, six totals, and three words for each cutoff.
const SUMMARY_WORDS: usize = 8 + 3 * DEFAULT_CUTOFFS.len();

/// Writes a merged profile as `version`, leaving out what [`Output::losses`](crate::Output::losses) lists.
/// `out` gets many small writes, so it should be buffered.
///
/// # Errors
///
/// `out` fails, or the format has no room for something in the profile.
#[cfg_attr(target_family = "wasm", inline(never))]
pub fn write(profile: &Profile, version: IndexedVersion, out: &mut impl Write) -> io::Result<()> {
    let version = version.number();
    let mut flags = profile.flags;
    if version < since::TRACES {
        flags = flags.without(Flags::TEMPORAL);
    }
    let optional = [since::MEMORY_PROFILE, since::BINARY_IDS, since::TRACES, since::VTABLES];
    let header_words = 5 + optional.iter().filter(|&&since| version >= since).count();

    let passes: &[bool] =
        if flags.has(Flags::CONTEXT_SENSITIVE) { &[false, true] } else { &[false] };
    let (summaries, table): (Vec<u64>, _) = pool::join(
        || passes.iter().flat_map(|&pass| summary_words(profile, pass)).collect(),
        || NameTable::new(profile, version, 8 * (header_words + passes.len() * SUMMARY_WORDS)),
    );

    let mut trailer = Vec::new();
    let trailer_start = table.end();
    let mut section = |present: bool, write: &dyn Fn(&mut Vec<u8>) -> io::Result<()>| {
        let start = trailer_start + trailer.len() as u64;
        if present { write(&mut trailer).map(|()| start) } else { Ok(0) }
    };
    let binary_ids = section(version >= since::BINARY_IDS, &|out| write_binary_ids(profile, out))?;
    let vtable_names = section(version >= since::VTABLES, &|out| {
        write_padded(&name_section::encode(&profile.vtable_names)?, out)
    })?;
    let traces = section(flags.has(Flags::TEMPORAL), &|out| write_traces(profile, out))?;

    let (magic, version_word) = (u64::from_le_bytes(MAGIC), flags.version_word(version));
    let header = [magic, version_word, 0, 0, table.start(), 0, binary_ids, traces, vtable_names];
    write_words(&header[..header_words], out)?;
    write_words(&summaries, out)?;
    table.write(out)?;
    out.write_all(&trailer)
}

/// The sorts of counts in `profile` that `version` has no room for.
pub(crate) fn losses(profile: &Profile, version: IndexedVersion) -> Vec<&'static str> {
    let too_old = |since: u32| version.number() < since;
    let any = |has: fn(&Extras) -> bool| profile.functions.iter().map(Function::extras).any(has);
    let has_vtables = |extras: &Extras| extras.sites[ValueKind::Vtable as usize].count > 0;
    let losses = [
        (too_old(since::TRACES) && !profile.traces.is_empty(), "temporal traces"),
        (too_old(since::BITMAPS) && any(|extras| !extras.bitmap.is_empty()), "MC/DC bitmaps"),
        (too_old(since::VTABLES) && any(has_vtables), "vtable sites"),
        (too_old(since::UNIFORMITY) && any(Extras::has_uniformity), "GPU uniformity"),
    ];
    losses.into_iter().filter_map(|(lost, what)| lost.then_some(what)).collect()
}

/// LLVM goes by the hash's bit alone here, even in front-end profiles, where it means nothing.
fn summary_words(profile: &Profile, context_sensitive: bool) -> Vec<u64> {
    let in_pass = |function: &&Function| function.has_context_sensitive_hash() == context_sensitive;
    let summary = Summary::new(profile.functions.iter().filter(in_pass), &DEFAULT_CUTOFFS);
    let fields = [
        summary.functions,
        summary.counters,
        summary.max_first_count,
        summary.max_count(),
        summary.max_internal_count,
        summary.total_count,
    ];
    let cutoffs = summary.cutoffs.iter().flat_map(|c| [c.share.into(), c.min_count, c.counters]);
    [fields.len() as u64, summary.cutoffs.len() as u64]
        .into_iter()
        .chain(fields)
        .chain(cutoffs)
        .collect()
}

/// The hash table, measured before it is written because offsets come first in the file.
struct NameTable<'a> {
    version: u32,
    /// In file order.
    items: Vec<Item<'a>>,
    bucket_offsets: Vec<u64>,
    items_end: usize,
}

#[derive(Clone, Copy)]
struct Item<'a> {
    namesakes: &'a [Function],
    md5: u64,
    /// The bytes of its name and its records.
    size: usize,
    /// For the first of a bucket, how many that has.
    chain_length: u32,
}

impl<'a> NameTable<'a> {
    fn new(profile: &'a Profile, version: u32, start: usize) -> Self {
        let item = |namesakes: &'a [Function]| Item {
            namesakes,
            md5: namesakes[0].name.md5(),
            size: namesakes[0].name.as_bytes().len()
                + namesakes.iter().map(|function| record_size(function, version)).sum::<usize>(),
            chain_length: 0,
        };
        let mut sorted = Vec::with_capacity(profile.functions.len());
        sorted.extend(profile.by_name().map(item));
        let (size, order) =
            buckets::arrange(&sorted.iter().map(|item| item.md5).collect::<Vec<_>>());
        let mut items: Vec<Item> = order.into_iter().map(|index| sorted[index as usize]).collect();
        let mut bucket_offsets = vec![0; size];
        let mut items_end = start;
        for chain in items.chunk_by_mut(|a, b| (a.md5 ^ b.md5) as usize & (size - 1) == 0) {
            chain[0].chain_length = chain.len() as u32;
            bucket_offsets[chain[0].md5 as usize & (size - 1)] = items_end as u64;
            items_end += 2 + chain.iter().map(|item| 24 + item.size).sum::<usize>();
        }
        Self { version, items, bucket_offsets, items_end }
    }

    /// Where the offsets of the buckets start.
    fn start(&self) -> u64 {
        self.items_end.next_multiple_of(8) as u64
    }

    fn end(&self) -> u64 {
        self.start() + 8 * (2 + self.bucket_offsets.len() as u64)
    }

    fn write(&self, out: &mut impl Write) -> io::Result<()> {
        write_each(&self.items, out, |item, out| {
            // Neighbours in the file lie far apart in memory, and waiting for each took most of the time.
            let ahead = |steps| self.items.get(self.items.element_offset(item)? + steps);
            if let Some((soon, later)) = ahead(8).zip(ahead(16)) {
                prefetch(later.namesakes);
                prefetch(soon.namesakes[0].name.as_bytes());
                prefetch(&soon.namesakes[0].counters);
            }
            if item.chain_length > 0 {
                let length = u16::try_from(item.chain_length).map_err(io::Error::other)?;
                out.write_all(&length.to_le_bytes())?;
            }
            let name = item.namesakes[0].name.as_bytes();
            write_words(&[item.md5, name.len() as u64, (item.size - name.len()) as u64], out)?;
            out.write_all(name)?;
            item.namesakes.iter().try_for_each(|function| write_record(function, self.version, out))
        })?;
        out.write_all(&[0; 8][..padding(self.items_end)])?;
        write_words(&[self.bucket_offsets.len() as u64, self.items.len() as u64], out)?;
        write_words(&self.bucket_offsets, out)
    }
}

fn value_kinds(function: &Function, version: u32) -> &[Sites] {
    let sites = &function.extras().sites;
    if version >= since::VTABLES { sites } else { &sites[..ValueKind::Vtable as usize] }
}

#[inline]
fn record_size(function: &Function, version: u32) -> usize {
    let extras = function.extras();
    let bitmap = match version {
        since::PACKED_BITMAPS.. => 8 + extras.bitmap.len().next_multiple_of(8),
        since::BITMAPS.. => 8 + 8 * extras.bitmap.len(),
        _ => 0,
    };
    let uniformity = match version {
        since::UNIFORMITY.. => 8 + extras.uniformity().len().next_multiple_of(8),
        _ => 0,
    };
    16 + 8 * function.counters.len()
        + bitmap
        + uniformity
        + values::block_size(value_kinds(function, version))
}

fn write_record(function: &Function, version: u32, out: &mut impl Write) -> io::Result<()> {
    let extras = function.extras();
    write_words(&[function.hash, function.counters.len() as u64], out)?;
    write_words(&function.counters, out)?;
    if version >= since::PACKED_BITMAPS {
        write_padded(&extras.bitmap, out)?;
    } else if version >= since::BITMAPS {
        write_words(&[extras.bitmap.len() as u64], out)?;
        extras.bitmap.iter().try_for_each(|&byte| write_words(&[byte.into()], out))?;
    }
    if version >= since::UNIFORMITY {
        write_padded(&extras.uniformity(), out)?;
    }
    values::write_block(value_kinds(function, version), out)
}

fn write_binary_ids(profile: &Profile, out: &mut impl Write) -> io::Result<()> {
    let mut ids = Vec::new();
    profile.binary_ids.iter().try_for_each(|id| write_padded(id.as_bytes(), &mut ids))?;
    write_padded(&ids, out)
}

fn write_traces(profile: &Profile, out: &mut impl Write) -> io::Result<()> {
    write_words(&[profile.traces.len() as u64, profile.traces_seen], out)?;
    profile.traces.iter().try_for_each(|trace| {
        write_words(&[trace.weight, trace.functions.len() as u64], out)?;
        write_words(&trace.functions, out)
    })
}

/// Writes the size of `bytes`, then `bytes`, then padding.
fn write_padded(bytes: &[u8], out: &mut impl Write) -> io::Result<()> {
    write_words(&[bytes.len() as u64], out)?;
    out.write_all(bytes)?;
    out.write_all(&[0; 8][..padding(bytes.len())])
}

#[inline]
fn write_words(words: &[u64], out: &mut impl Write) -> io::Result<()> {
    words.iter().try_for_each(|word| out.write_all(&word.to_le_bytes()))
}
