use std::ops::Range;
use std::sync::Arc;

use profmill_layout::HeaderField::*;
use profmill_layout::{Flags, RecordLayout};

use super::Part;
use super::placement::{NameIndex, Placement, timestamp_slots};
use crate::account::kind::CounterKind;
use crate::binary::build_id::BuildId;
use crate::binary::device::Device;
use crate::counters::builds::builds_of;
use crate::counters::profile::{Extras, Function, Uniform};
use crate::counters::raw::correlate::Correlators;
use crate::counters::values::{self, Sites};
use crate::error::{Result, bail};
use crate::limits::MAX_COUNTER_SHARING;
use crate::support::inflation::Inflation;
use crate::symbols::name::Name;
use crate::symbols::name_section::{self, Chunk, ChunkCache};

/// The memory of a layout that has nothing in it, with its signature and its sum.
const LAYOUT_BYTES: usize = 1024;

/// What decoding a layout may draw on besides the part itself.
#[derive(Default)]
pub(crate) struct Context {
    pub correlators: Correlators,
    pub chunks: ChunkCache,
}

/// All that the runs of one binary have in common.
pub(crate) struct Layout {
    pub flags: Flags,
    pub binary_ids: Vec<BuildId>,
    pub kind: CounterKind,
    pub build: BuildId,
    pub functions: Vec<Placement>,
    /// The index and site numbers of each function that has a value block, in file order.
    pub with_sites: Vec<(u32, [u16; 3])>,
    /// Their blocks as they are when no site saw a value. Most of a run's are, byte for byte.
    pub empty_blocks: Vec<u8>,
    pub vtable_names: Vec<Name>,
    /// Bytes before the first whole counter. On Windows the section starts after a one-byte marker.
    pub skew: usize,
    /// Whether each counter belongs to exactly one function.
    pub tiled: bool,
    /// What decoding it asked of its input's [`Inflation`].
    pub held: u64,
    /// Keeps these names in the chunk cache.
    chunks: Vec<Arc<Chunk>>,
}

impl Layout {
    /// `inflation` answers also for what the layout's functions will take in a profile.
    #[cfg_attr(target_family = "wasm", inline(never))]
    pub fn decode(part: &Part, context: &Context, inflation: &mut Inflation) -> Result<Self> {
        let held_before = inflation.held();
        inflation.hold(1, LAYOUT_BYTES + part.names.len() + part.vtable_names.len())?;
        let per_record = part.records.layout.stride + size_of::<(Placement, Function)>();
        inflation.hold(part.records.iter().len() as u64, per_record)?;
        let binary_ids = BuildId::read_all(part.binary_ids.clone(), inflation)?;
        let chunks = context.chunks.decode(part.names, inflation)?;
        let names = NameIndex::new(chunks.iter().map(|chunk| &chunk.names[..]));
        let mut functions = Vec::with_capacity(part.records.iter().len());
        let record_layout = part.records.layout;
        for record in part.records.iter() {
            let offset = |field: Option<usize>, delta| {
                field.map_or(0, |field| record.offset(field, part.header[delta]))
            };
            functions.push(Placement {
                counters_offset: offset(Some(RecordLayout::COUNTER_POINTER), CountersDelta),
                bitmap_offset: offset(record_layout.bitmap_pointer, BitmapDelta),
                uniform_offset: offset(record_layout.uniform_pointer, UniformCountersDelta),
                num_sites: record.num_value_sites(),
                ..Placement::unplaced(&record, &names)?
            });
        }
        let own = functions.len();
        functions.extend(context.correlators.placements(part, &binary_ids)?);

        let flags = part.flags.without(Flags::DEBUG_INFO_CORRELATED);
        let first_offset = functions.first().map_or(0, |first| first.counters_offset as usize);
        let skew = first_offset % flags.counter_size();
        check_ranges(&functions, part, skew)?;
        hold_data(functions.split_at(own), part, inflation)?;
        let vtable_names = name_section::decode(part.vtable_names, inflation)?;
        let tiled = tiles(&functions, flags, (part.counters.len() - skew) / flags.counter_size());
        let with_sites = (0..).zip(&functions).map(|(index, function)| (index, function.num_sites));
        let with_sites: Vec<_> = with_sites.filter(|(_, sites)| *sites != [0; 3]).collect();
        let mut empty_blocks = Vec::new();
        for &(_, sites) in &with_sites {
            inflation.hold(1, values::empty_block_size(sites))?;
            let kinds = sites.map(|count| Sites { count: count.into(), values: Vec::new() });
            values::write_block(&kinds, &mut empty_blocks).expect("16-bit counts fit in a block");
        }
        let kind = CounterKind::new(flags, Device::of(&binary_ids, || !part.uniform.is_empty()));
        let shape = |function: &Placement| {
            [function.name.md5(), function.hash, function.counts(flags).len() as u64]
        };
        let build = builds_of(&binary_ids, kind, functions.iter().map(shape)).swap_remove(0);
        Ok(Self {
            flags,
            binary_ids,
            kind,
            build,
            with_sites,
            empty_blocks,
            functions,
            vtable_names,
            skew,
            tiled,
            held: inflation.held() - held_before,
            chunks,
        })
    }

    /// Roughly the bytes that this holds. Chunks that other layouts share are counted in part.
    pub fn memory_size(&self) -> usize {
        let share = |chunk: &Arc<Chunk>| {
            (chunk.plain_size + size_of_val(&chunk.names[..])) / Arc::strong_count(chunk)
        };
        size_of_val(&self.functions[..])
            + self.empty_blocks.len()
            + self.chunks.iter().map(share).sum::<usize>()
    }
}

/// Checks that each function's data lies inside its section.
fn check_ranges(functions: &[Placement], part: &Part, skew: usize) -> Result<()> {
    let counter_size = part.flags.counter_size() as u64;
    let fits = |offset: u32, size: u64, section: usize| u64::from(offset) + size <= section as u64;
    let (mut counters, mut bitmap_bytes) = (0, 0);
    for function in functions {
        let count = u64::from(function.num_counters);
        let bitmap_size = u64::from(function.num_bitmap_bytes);
        let problem = if count <= timestamp_slots(part.flags) as u64 {
            "has no counters"
        } else if !fits(function.counters_offset, count * counter_size, part.counters.len())
            || u64::from(function.counters_offset) % counter_size != skew as u64
        {
            "has its counters outside the counter section"
        } else if bitmap_size > 0 && !fits(function.bitmap_offset, bitmap_size, part.bitmap.len()) {
            "has its MC/DC bitmap outside the bitmap section"
        } else if !part.uniform.is_empty()
            && !fits(function.uniform_offset, count * 8, size_of_val(part.uniform))
        {
            "has its uniform counters outside their section"
        } else {
            counters += count;
            bitmap_bytes += bitmap_size;
            continue;
        };
        bail!(
            Damaged,
            "damaged: {} {problem}; was the program linked from objects of different LLVM releases?",
            function.name
        );
    }
    let stored = part.header[NumCounters] + part.header[NumBitmapBytes];
    if counters + bitmap_bytes > (stored * MAX_COUNTER_SHARING).max(1 << 20) {
        bail!(TooLarge, "its functions share each counter more than {MAX_COUNTER_SHARING} times");
    }
    Ok(())
}

/// Each of a part's `own` functions gets a copy of what it shares with others. Those that were
/// `correlated` come from a binary, whose size is not the input's to answer for.
fn hold_data(
    (own, correlated): (&[Placement], &[Placement]),
    part: &Part,
    inflation: &mut Inflation,
) -> Result<()> {
    let counters = |functions: &[Placement]| {
        functions.iter().map(|it| u64::from(it.num_counters)).sum::<u64>()
    };
    let stored = part.header[NumCounters].saturating_sub(counters(correlated));
    let per_counter = if part.uniform.is_empty() { 8 } else { 8 + size_of::<Uniform>() };
    inflation.hold(counters(own).max(stored), per_counter)?;
    let mut bitmap_bytes = 0;
    for function in own {
        let has_extras = function.num_bitmap_bytes > 0 || function.num_sites != [0; 3];
        inflation.hold(
            1,
            function.name.as_bytes().len() + usize::from(has_extras) * size_of::<Extras>(),
        )?;
        bitmap_bytes += u64::from(function.num_bitmap_bytes);
    }
    let stored =
        if correlated.is_empty() { part.bitmap.len() + size_of_val(part.uniform) } else { 0 };
    inflation.hold(bitmap_bytes.max(stored as u64), 1)
}

fn tiles(functions: &[Placement], flags: Flags, counters: usize) -> bool {
    let mut ranges: Vec<Range<usize>> =
        functions.iter().map(|function| function.slots(flags)).collect();
    ranges.sort_by_key(|range| range.start);
    ranges.iter().try_fold(0, |end, range| (range.start == end).then_some(range.end))
        == Some(counters)
}
