//! Sums by function name.

use std::collections::BTreeSet;
use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use hashbrown::HashTable;
use profmill_layout::Flags;

use super::combine;
use super::traces::{TraceLimits, Traces};
use crate::account::fate::Conflict;
use crate::binary::build_id::BuildId;
use crate::counters::indexed::{IndexedRecord, Origins};
use crate::counters::profile::{Extras, Function, Profile, Pseudo};
use crate::counters::raw::{Layout, RunSum};
use crate::limits::MAX_COUNT;
use crate::support::simd::prefetch;
use crate::symbols::name::{Name, NameArena};

const LARGE_EXTRAS_BYTES: usize = 16 << 10;

/// Records that share a name and hash but cannot be added stay apart here. Which of them is
/// kept is settled at the end, so that it does not depend on which came first.
#[derive(Default)]
pub(crate) struct ByName {
    pub functions: Vec<Function>,
    index: HashTable<u32>,
    hasher: RandomState,
    /// Inputs from one program list their functions in one order, so this is tried first.
    expected: usize,
    arena: NameArena,
    /// By function, extras that are yet to be added, largest first.
    waiting: HashMap<u32, Vec<Extras>>,
    /// About the memory that its functions have taken.
    pub(super) size: u64,
    pub(super) conflicts: BTreeSet<(u32, Conflict)>,
    pub(super) flags: Flags,
    pub(super) origins: Origins,
    pub(super) binary_ids: BTreeSet<BuildId>,
    pub(super) vtable_names: BTreeSet<Name>,
    pub(super) traces: Traces,
}

/// How a table holds the names of a layout.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Names {
    /// That keeps the layout's memory alive.
    Shared,
    Copied,
}

/// A record on its way in.
struct Incoming<'a, Counters> {
    name: &'a [u8],
    name_md5: u64,
    /// The name in a form that the table may keep without copying.
    shared_name: Option<&'a Name>,
    hash: u64,
    counters: Counters,
    extras: Option<Box<Extras>>,
}

impl ByName {
    pub(super) fn new(limits: TraceLimits) -> Self {
        Self { traces: Traces::new(limits), ..Self::default() }
    }

    /// Adds the sum of a layout's runs, but for the functions at the ascending indices in `except`.
    pub(super) fn add_sum(
        &mut self,
        layout: &Layout,
        sum: &RunSum,
        origins: Origins,
        except: &[usize],
        names: Names,
    ) {
        self.flags |= layout.flags;
        self.origins.add(origins);
        self.binary_ids.extend(layout.binary_ids.iter().cloned());
        self.vtable_names.extend(layout.vtable_names.iter().cloned());
        self.reserve(layout.functions.len());
        for (index, (function, (counters, extras))) in
            layout.functions.iter().zip(sum.split(layout)).enumerate()
        {
            if except.binary_search(&index).is_ok() {
                continue;
            }
            let incoming = Incoming {
                name: function.name.as_bytes(),
                name_md5: function.name.md5(),
                shared_name: (names == Names::Shared).then_some(&function.name),
                hash: function.hash,
                counters: counters.iter().map(|&count| count.min(MAX_COUNT)),
                extras,
            };
            self.add(incoming, 1);
        }
    }

    pub(super) fn add_records(&mut self, mut records: Vec<IndexedRecord>, weight: u64) {
        self.reserve(records.len());
        for index in 0..records.len() {
            records.get(index + 16).inspect(|later| prefetch(later.counters));
            let record = &mut records[index];
            let IndexedRecord { name, name_md5, hash, .. } = *record;
            let (counters, extras) = (record.counters(), record.extras.take());
            self.add(
                Incoming { name, name_md5, shared_name: None, hash, counters, extras },
                weight,
            );
        }
    }

    pub fn add_functions(&mut self, functions: Vec<Function>, weight: u64) {
        self.reserve(functions.len());
        // Later inputs bring few new names, and sharing those would keep all of theirs alive.
        let share = self.functions.is_empty();
        for Function { name, hash, counters, extras } in functions {
            let incoming = Incoming {
                name: name.as_bytes(),
                name_md5: name.md5(),
                shared_name: share.then_some(&name),
                hash,
                counters: counters.iter().copied(),
                extras,
            };
            self.add(incoming, weight);
        }
    }

    /// Adds all of a profile but its functions.
    pub(super) fn add_rest(&mut self, mut rest: Profile, origins: Origins, weight: u64) {
        self.flags |= rest.flags;
        self.origins.add(origins);
        for id in rest.binary_ids {
            let size = size_of::<BuildId>() + id.as_bytes().len();
            self.size += if self.binary_ids.insert(id) { size as u64 } else { 0 };
        }
        for name in rest.vtable_names {
            // Copied, because a name shares its memory with all the other names of its input.
            if !self.vtable_names.contains(&name) {
                self.size += (size_of::<Name>() + name.as_bytes().len()) as u64;
                self.vtable_names.insert(self.arena.copy(name.as_bytes(), name.md5()));
            }
        }
        for trace in &mut rest.traces {
            trace.weight = trace.weight.saturating_mul(weight);
        }
        self.traces.add(rest.traces, rest.traces_seen);
    }

    /// Takes the functions out, leaving the table ready for others.
    pub(super) fn take_functions(&mut self) -> Vec<Function> {
        self.index = HashTable::new();
        std::mem::take(&mut self.functions)
    }

    fn reserve(&mut self, total: usize) {
        let more = total.saturating_sub(self.functions.len());
        self.functions.reserve(more);
        self.index.reserve(more, |&slot| rehash(&self.hasher, &self.functions, slot));
    }

    #[inline]
    fn add(&mut self, incoming: Incoming<impl ExactSizeIterator<Item = u64> + Clone>, weight: u64) {
        let Incoming { name, name_md5, shared_name, hash, counters, mut extras } = incoming;
        let pseudo = counters.clone().next().and_then(Pseudo::from_first_counter).is_some();
        // Each name is known to have its MD5, which is also all that a raw record has of it.
        let matches = |function: &Function| {
            (function.name.md5(), function.name.as_bytes().len()) == (name_md5, name.len())
                && (function.hash, function.counters.len()) == (hash, counters.len())
                && function.pseudo().is_some() == pseudo
        };
        let key = || self.hasher.hash_one((name_md5, hash, counters.len()));
        let found = match self.functions.get(self.expected) {
            Some(function) if matches(function) => Some(self.expected as u32),
            _ => self.index.find(key(), |&slot| matches(&self.functions[slot as usize])).copied(),
        };
        if let Some(extras) = extras.as_deref_mut().filter(|_| weight != 1) {
            combine::scale_extras(extras, weight);
        }
        let scaled =
            |count: u64| if pseudo { count } else { count.saturating_mul(weight).min(MAX_COUNT) };

        let Some(slot) = found else {
            let slot = self.functions.len() as u32;
            self.index
                .insert_unique(key(), slot, |&slot| rehash(&self.hasher, &self.functions, slot));
            let name = shared_name.cloned().unwrap_or_else(|| self.arena.copy(name, name_md5));
            let function =
                Function { name, hash, counters: counters.map(scaled).collect(), extras };
            self.size += function.memory_size() as u64;
            self.functions.push(function);
            return;
        };
        self.expected = slot as usize + 1;
        let function = &mut self.functions[slot as usize];
        for (sum, count) in function.counters.iter_mut().zip(counters) {
            // A pseudo-count is a marker, hot or warm. Hot is the larger, and wins.
            *sum = if pseudo {
                count.max(*sum)
            } else {
                sum.saturating_add(scaled(count)).min(MAX_COUNT)
            };
        }
        if function.extras.is_some() || extras.is_some() {
            self.add_extras(slot, extras.map(|extras| *extras).unwrap_or_default());
        }
    }

    /// Adding values takes as long as the sum is large. So past a size, extras are first added to
    /// others like themselves, or a record for each value would take quadratic time.
    fn add_extras(&mut self, slot: u32, mut extras: Extras) {
        let mut conflict = |conflict| _ = self.conflicts.insert((slot, conflict));
        let sum = self.functions[slot as usize].extras.get_or_insert_default();
        let size = sum.memory_size();
        if size < LARGE_EXTRAS_BYTES {
            combine::add_extras(sum, extras, conflict);
            self.size += sum.memory_size().saturating_sub(size) as u64;
            return;
        }
        let waiting = self.waiting.entry(slot).or_default();
        let mut joined = 0;
        while let Some(other) =
            waiting.pop_if(|other| other.memory_size() <= 2 * extras.memory_size())
        {
            joined += other.memory_size();
            combine::add_extras(&mut extras, other, &mut conflict);
        }
        self.size += extras.memory_size().saturating_sub(joined) as u64;
        waiting.push(extras);
    }

    /// Completes the functions and their conflicts.
    pub fn add_waiting(&mut self) {
        for (slot, waiting) in std::mem::take(&mut self.waiting) {
            let sum = self.functions[slot as usize].extras.get_or_insert_default();
            for extras in waiting {
                combine::add_extras(sum, extras, |conflict| {
                    _ = self.conflicts.insert((slot, conflict))
                });
            }
        }
    }
}

fn rehash(hasher: &RandomState, functions: &[Function], slot: u32) -> u64 {
    let function = &functions[slot as usize];
    hasher.hash_one((function.name.md5(), function.hash, function.counters.len()))
}
