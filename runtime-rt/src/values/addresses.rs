//! Carries callee and vtable addresses from one run of a module to another.
//!
//! Readers name an address by finding it among the records of the same profile. One offset for
//! the whole module would not do, since a record may point at another library's copy of an inline
//! function.

use profmill_layout::ValueKind;

use super::Entry;
use crate::buffer::Buffer;
use crate::bytes::{WIDTH, pointer_at, u32_at};
use crate::error::Result;
use crate::module::{Module, VTABLE_RECORD_SIZE};

/// Offsets in a vtable record.
pub const VTABLE_ADDRESS: usize = 8;
pub const VTABLE_SIZE: usize = VTABLE_ADDRESS + WIDTH.bytes();

/// The records of one run, which say where its functions and vtables were.
#[derive(Clone, Copy)]
pub struct Addresses<'a> {
    pub records: &'a [u8],
    pub vtables: &'a [u8],
}

impl Addresses<'static> {
    pub fn live(module: &Module) -> Self {
        Self { records: module.records, vtables: module.vtables }
    }
}

/// Rewrites the addresses in `entries`. One that no reader could name becomes zero, so that it
/// does not take up a new entry in every run.
pub fn translate(module: &Module, entries: &mut [Entry], from: Addresses, to: Addresses) -> Result {
    let calls = Index::take(entries, ValueKind::CallTarget)?;
    if let (Some(&(lowest, _)), Some(&(highest, _))) = (calls.0.first(), calls.0.last()) {
        let field = module.shape.record.function_pointer;
        for (from, to) in module.each(from.records).zip(module.each(to.records)) {
            // Zero stands for an address that was not recorded.
            let address = pointer_at(from, field);
            if address != 0 && lowest <= address && address <= highest {
                calls.relocate(entries, address, 1, pointer_at(to, field));
            }
        }
    }
    let vtables = Index::take(entries, ValueKind::Vtable)?;
    let [from, to] = [from, to].map(|run| run.vtables.as_chunks::<VTABLE_RECORD_SIZE>().0);
    for (from, to) in from.iter().zip(to) {
        let size = u32_at(from, VTABLE_SIZE) as u64;
        vtables.relocate(
            entries,
            pointer_at(from, VTABLE_ADDRESS),
            size,
            pointer_at(to, VTABLE_ADDRESS),
        );
    }
    Ok(())
}

/// Addresses in order, each with the position of its entry.
struct Index(Buffer<(u64, usize)>);

impl Index {
    /// Moves the addresses of one kind out of `entries`, leaving zeros.
    fn take(entries: &mut [Entry], kind: ValueKind) -> Result<Self> {
        let mut index = Buffer::new();
        for (position, entry) in entries.iter_mut().enumerate() {
            if entry.kind == kind as usize {
                index.push((core::mem::take(&mut entry.value), position))?;
            }
        }
        heap_sort(&mut index);
        Ok(Self(index))
    }

    fn relocate(&self, entries: &mut [Entry], from: u64, size: u64, to: u64) {
        let first = self.0.partition_point(|&(address, _)| address < from);
        let inside = self.0.iter().skip(first).take_while(|(address, _)| address - from < size);
        for &(address, position) in inside {
            if let Some(entry) = entries.get_mut(position) {
                entry.value = to.wrapping_add(address - from);
            }
        }
    }
}

/// Sorts by address. The library's sort is ten times the code, and has paths that panic.
fn heap_sort(items: &mut [(u64, usize)]) {
    for root in (0..items.len() / 2).rev() {
        sift_down(items, root);
    }
    let mut heap = items;
    while let [largest, .., last] = heap {
        core::mem::swap(largest, last);
        heap = heap.split_last_mut().map(|(_, rest)| rest).unwrap_or_default();
        sift_down(heap, 0);
    }
}

fn sift_down(heap: &mut [(u64, usize)], mut parent: usize) {
    loop {
        let (left, address) =
            (2 * parent + 1, |index| heap.get(index).map_or(0, |it: &(u64, _)| it.0));
        let child = left + usize::from(address(left + 1) > address(left));
        match heap.get_disjoint_mut([parent, child]) {
            Ok([above, below]) if above.0 < below.0 => core::mem::swap(above, below),
            _ => return,
        }
        parent = child;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::hash::mix;

    #[test]
    fn heap_sort_agrees_with_the_library() {
        for len in 0..200 {
            let random = |index: usize| mix(mix(len as u64, index as u64), 1) % 50;
            let mut items: Vec<_> = (0..len).map(|index| (random(index), index)).collect();
            let mut expected = items.clone();
            expected.sort();
            heap_sort(&mut items);
            assert!(items.is_sorted_by_key(|item| item.0));
            items.sort();
            assert_eq!(items, expected);
        }
    }
}
