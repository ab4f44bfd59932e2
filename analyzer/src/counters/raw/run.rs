use std::borrow::Cow;
use std::ops::Range;

use profmill_layout::{ByteOrder, Flags};

use super::targets::{self, RunValue};
use super::{Layout, Part};
use crate::counters::profile::Trace;
use crate::counters::values;
use crate::error::{Result, bail};
use crate::limits::MAX_RAW_COUNT;
use crate::support::cursor::{Cursor, array_at};
use crate::support::inflation::Inflation;
use crate::support::simd::{self, Scan};

/// What one part counted. Once this exists, adding it cannot fail.
pub(crate) struct Run<'a> {
    /// Little-endian and 64 bits wide, whatever the file's are.
    pub counters: Cow<'a, [[u8; 8]]>,
    /// The stretches of `counters` outside which all are zero.
    pub busy: Vec<Range<usize>>,
    pub uniform: Cow<'a, [[u8; 8]]>,
    pub bitmap: &'a [u8],
    /// In file order, with names in place of addresses.
    pub values: Vec<RunValue>,
    /// The timestamp and name MD5 of each function that was called.
    pub first_calls: Vec<(u64, u64)>,
    /// The sum of the counters, less those of corrupt functions.
    pub total: u128,
    /// The index and largest counter of each function with one above [`MAX_RAW_COUNT`].
    pub corrupt: Vec<(usize, u64)>,
}

impl<'a> Run<'a> {
    /// Reads `part`, and its value data from `cursor`.
    #[cfg_attr(target_family = "wasm", inline(never))]
    pub fn read(
        part: &Part<'a>,
        layout: &Layout,
        cursor: &mut Cursor<'a>,
        inflation: &mut Inflation,
    ) -> Result<Self> {
        inflation.hold(1, size_of::<Self>())?;
        let mut values = read_values(layout, cursor, inflation)?;
        targets::resolve(&mut values, part);
        let counters = if layout.flags.has(Flags::SINGLE_BYTE) {
            part.counters.iter().map(|&byte| u64::from(byte == 0).to_le_bytes()).collect()
        } else {
            little_endian(part.counters[layout.skew..].as_chunks().0, part.target.order)
        };
        let scan = simd::scan(&counters);
        let (total, corrupt) = check_counts(&counters, &scan, layout);
        Ok(Self {
            counters,
            busy: scan.busy,
            uniform: little_endian(part.uniform, part.target.order),
            bitmap: part.bitmap,
            values,
            first_calls: first_calls(part, layout),
            total,
            corrupt,
        })
    }
}

/// The order of first calls in one file, if it has any.
pub(crate) fn trace(mut first_calls: Vec<(u64, u64)>, weight: u64) -> Option<Trace> {
    first_calls.sort_unstable();
    let functions: Vec<u64> = first_calls.into_iter().map(|(_, name)| name).collect();
    (!functions.is_empty()).then_some(Trace { weight, functions })
}

fn little_endian(words: &[[u8; 8]], order: ByteOrder) -> Cow<'_, [[u8; 8]]> {
    match order {
        ByteOrder::Little => words.into(),
        ByteOrder::Big => words.iter().map(|&word| order.u64(word).to_le_bytes()).collect(),
    }
}

fn read_values(
    layout: &Layout,
    cursor: &mut Cursor,
    inflation: &mut Inflation,
) -> Result<Vec<RunValue>> {
    if cursor.is_empty() && !layout.with_sites.is_empty() {
        bail!(
            Truncated,
            "truncated: the file ends at byte {}, where its value data should start; its writer \
             was killed, or ran in continuous mode (%c), which needs -mllvm -disable-vp",
            cursor.position()
        );
    }
    let mut values = Vec::new();
    // `alike` is how many of the next bytes are known to be those of `empty`.
    let (mut empty, mut alike) = (&layout.empty_blocks[..], 0);
    for &(function, num_sites) in &layout.with_sites {
        let size = values::empty_block_size(num_sites);
        if alike < size && cursor.order == ByteOrder::Little {
            alike = simd::equal_words(cursor.rest(), empty) * 8;
        }
        empty = &empty[size..];
        if alike >= size {
            cursor.bytes(size as u64, "value data")?;
            alike -= size;
            continue;
        }
        alike = 0;
        let start = cursor.position();
        let mut found = [0; 3];
        values::read_block(cursor, inflation, |sites| {
            found[sites.kind as usize] = sites.sizes.len();
            sites.for_each(|seen| values.push(RunValue { function, kind: sites.kind, seen }));
        })?;
        if found != num_sites.map(usize::from) {
            let name = &layout.functions[function as usize].name;
            bail!(Damaged, "damaged at byte {start}: these are not the value sites of {name}");
        }
    }
    Ok(values)
}

fn first_calls(part: &Part, layout: &Layout) -> Vec<(u64, u64)> {
    if !layout.flags.has(Flags::TEMPORAL) {
        return Vec::new();
    }
    let stamps = layout.functions.iter().map(|function| {
        let stamp = array_at(part.counters, function.counters_offset as usize);
        (part.target.order.u64(stamp), function.name.md5())
    });
    stamps.filter(|&(stamp, _)| stamp != 0 && stamp != u64::MAX).collect()
}

/// The [`Run::total`] and [`Run::corrupt`] of these counters.
fn check_counts(counters: &[[u8; 8]], scan: &Scan, layout: &Layout) -> (u128, Vec<(usize, u64)>) {
    let all_small =
        scan.bits <= MAX_RAW_COUNT && scan.bits.checked_mul(counters.len() as u64).is_some();
    if all_small && layout.tiled && !layout.flags.has(Flags::TEMPORAL) {
        return (scan.sum.into(), Vec::new());
    }
    let (mut total, mut corrupt) = (0, Vec::new());
    for (index, function) in layout.functions.iter().enumerate() {
        let counts = counters[function.counts(layout.flags)].iter().map(|&c| u64::from_le_bytes(c));
        match counts.clone().max() {
            Some(largest) if largest > MAX_RAW_COUNT => corrupt.push((index, largest)),
            _ => total += counts.map(u128::from).sum::<u128>(),
        }
    }
    (total, corrupt)
}
