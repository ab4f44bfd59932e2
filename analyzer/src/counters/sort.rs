//! Sorting by name. Mangled names share long prefixes and lie all over memory, so comparing
//! them whole is slow. This sorts on the next few bytes, kept beside each index, and goes on
//! to the bytes after those only among names that tie.

use std::cmp::Ordering;

use crate::counters::profile::Function;
use crate::support::pool::prelude::*;

/// The bytes of a name in one key. The key's last byte says how many of them the name has.
const KEY_BYTES: usize = 15;

/// With fewer names than this, or a longer common prefix, whole comparisons are cheaper.
const FEW_NAMES: usize = 6;
const LONG_PREFIX: usize = 64 * KEY_BYTES;

/// With more names than this, threads pay.
const MANY_NAMES: usize = 4096;

#[derive(Clone, Copy)]
struct SortEntry<'a> {
    key: (u64, u64),
    name: &'a [u8],
    function: &'a Function,
}

/// Sorts by name, and namesakes by `tie`.
pub(crate) fn sort_by_name(
    functions: &mut Vec<Function>,
    tie: impl Fn(&Function, &Function) -> Ordering + Sync,
) {
    let mut entries: Vec<SortEntry> = functions
        .iter()
        .map(|function| SortEntry { key: (0, 0), name: function.name.as_bytes(), function })
        .collect();
    sort_from(0, &mut entries, &tie);
    let order: Vec<usize> =
        entries.iter().filter_map(|entry| functions.element_offset(entry.function)).collect();
    let mut unsorted: Vec<Option<Function>> =
        std::mem::take(functions).into_iter().map(Some).collect();
    functions.reserve_exact(order.len());
    functions.extend(order.into_iter().filter_map(|index| unsorted[index].take()));
}

/// Sorts entries whose names agree in their first `depth` bytes.
fn sort_from(
    depth: usize,
    entries: &mut [SortEntry],
    tie: &(impl Fn(&Function, &Function) -> Ordering + Sync),
) {
    if entries.len() < FEW_NAMES || depth >= LONG_PREFIX {
        let compare = |a: &SortEntry, b: &SortEntry| {
            a.name.cmp(b.name).then_with(|| tie(a.function, b.function))
        };
        return entries.sort_unstable_by(compare);
    }
    let set_key =
        |entry: &mut SortEntry| entry.key = key(entry.name.get(depth..).unwrap_or_default());
    let same_key = |a: &SortEntry, b: &SortEntry| a.key == b.key;
    let sort_ties = |ties: &mut [SortEntry]| sort_from(depth + KEY_BYTES, ties, tie);
    if entries.len() < MANY_NAMES {
        entries.iter_mut().for_each(set_key);
        entries.sort_unstable_by_key(|entry| entry.key);
        entries.chunk_by_mut(same_key).for_each(sort_ties);
    } else {
        entries.par_iter_mut().with_min_len(MANY_NAMES).for_each(set_key);
        entries.par_sort_unstable_by_key(|entry| entry.key);
        entries.par_chunk_by_mut(same_key).for_each(sort_ties);
    }
}

#[inline]
fn key(rest: &[u8]) -> (u64, u64) {
    let bytes = match rest.first_chunk() {
        Some(&whole) => u128::from_be_bytes(whole) | 0xff,
        None => {
            let mut padded = [0; KEY_BYTES + 1];
            padded[..rest.len()].copy_from_slice(rest);
            u128::from_be_bytes(padded) | rest.len() as u128
        }
    };
    ((bytes >> 64) as u64, bytes as u64)
}
