//! Carries callee and vtable addresses from one run of a module to another.
//!
//! Readers name an address by finding it among the records of the same profile. One offset for
//! the whole module would not do, since a record may point at another library's copy of an inline
//! function.

use super::{Entry, Sites};
use crate::buffer::Buffer;
use crate::bytes::{WIDTH, pointer_at, u32_at};
use crate::error::Result;
use crate::hash::mix;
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

/// Where the addresses in some entries are in another run.
pub struct Translation {
    /// A hash table of the address here and the address there, at most half full. A slot whose
    /// first is zero is free.
    slots: Buffer<[u64; 2]>,
}

impl Translation {
    pub fn of(module: &Module, entries: &[Entry], from: Addresses, to: Addresses) -> Result<Self> {
        let mut this = Self { slots: Buffer::new() };
        if !module.shape.has_address_sites {
            return Ok(this);
        }
        let (mut lowest, mut highest) = (u64::MAX, 0);
        for entry in entries {
            let sites = module.shape.sites(module.record(entry.record as usize));
            if entry.value != 0 && sites.counts_addresses(entry.site) {
                this.slots.resize((2 * entries.len()).next_power_of_two(), [0; 2])?;
                this.set(entry.value, 0, [entry.value, 0]);
                (lowest, highest) = (lowest.min(entry.value), highest.max(entry.value));
            }
        }
        let mut found = |here: u64, there: u64| {
            if lowest <= here && here <= highest {
                this.set(here, here, [here, there]);
            }
        };
        let field = module.shape.record.function_pointer;
        let records = if lowest <= highest { from.records } else { &[] };
        for (from, to) in module.each(records).zip(module.each(to.records)) {
            found(pointer_at(from, field), pointer_at(to, field));
        }
        let [from, to] = [from, to].map(|run| run.vtables.as_chunks::<VTABLE_RECORD_SIZE>().0);
        for (from, to) in from.iter().zip(to) {
            let [here, there] = [from, to].map(|record| pointer_at(record, VTABLE_ADDRESS));
            // An object points at some entry of its vtable, and no entry is under four bytes.
            for entry in 0..u32_at(from, VTABLE_SIZE) as u64 / 4 {
                found(here.wrapping_add(4 * entry), there.wrapping_add(4 * entry));
            }
        }
        Ok(this)
    }

    /// The value of an entry for a record with these `sites`. An address that no reader could name
    /// becomes zero, so that it does not take up a new entry in every run.
    #[inline(always)]
    pub fn value_of(&self, entry: &Entry, sites: Sites) -> u64 {
        if !sites.counts_addresses(entry.site) {
            return entry.value;
        }
        self.slots.get(self.slot(entry.value)).map_or(0, |&[_, there]| there)
    }

    /// Fills the slot of `address` with `new`, if it holds the address `expected`.
    fn set(&mut self, address: u64, expected: u64, new: [u64; 2]) {
        let index = self.slot(address);
        if let Some(slot) = self.slots.get_mut(index).filter(|[here, _]| *here == expected) {
            *slot = new;
        }
    }

    /// The slot that has `address`, or would have it.
    fn slot(&self, address: u64) -> usize {
        let mut index = (mix(0, address) >> 32) as usize;
        loop {
            index &= self.slots.len().wrapping_sub(1);
            match self.slots.get(index) {
                Some(&[here, _]) if here != address && here != 0 => index += 1,
                _ => return index,
            }
        }
    }
}
