//! The layouts seen lately, each with the sum of its runs.

use std::cmp::Reverse;
use std::sync::{Arc, Mutex, OnceLock};

use foldhash::HashMap;

use crate::counters::raw::{Context, Layout, Part, Run, RunSum, Signature};
use crate::error::Result;
use crate::support::inflation::Inflation;
use crate::support::parallel::lock;
use crate::support::short_sort::ShortSort;

/// The cache may hold this much, and [`BUDGET_PER_INPUT_BYTE`] times the largest input, so
/// that all the libraries in one file stay cached however large they are.
const BASE_BUDGET: usize = 16 << 20;
const BUDGET_PER_INPUT_BYTE: usize = 12;

#[derive(Default)]
pub(super) struct LayoutCache(Mutex<Slots>);

#[derive(Default)]
struct Slots {
    by_key: HashMap<u64, Vec<CacheSlot>>,
    clock: u64,
    memory_size: usize,
    largest_input: usize,
}

struct CacheSlot {
    entry: Arc<Entry>,
    last_used: u64,
    memory_size: usize,
}

pub(super) struct Entry {
    pub raw_version: u32,
    signature: Signature,
    layout: OnceLock<Layout>,
    /// Others wait while one thread decodes. A failure is not kept: it may be for its input's size.
    decoding: Mutex<()>,
    /// A thread takes a sum out while it adds, so there are as many as threads ever met here.
    sums: Mutex<Vec<RunSum>>,
}

impl LayoutCache {
    /// The entry for the layout of `part`, decoded if `inflation` has room. Whether that was done
    /// here is chance, so it is the caller who must hold [`Layout::held`].
    pub fn get(
        &self,
        part: &Part,
        context: &Context,
        inflation: &mut Inflation,
    ) -> Result<Arc<Entry>> {
        let key = Signature::key(part);
        let candidates = lock(&self.0).use_all(key);
        let entry = match candidates.iter().find(|entry| entry.signature.matches(part)) {
            Some(entry) => entry.clone(),
            None => self.insert(key, part, &candidates),
        };
        let decoding = lock(&entry.decoding);
        if entry.layout.get().is_none() {
            let mut trial = *inflation;
            let layout = Layout::decode(part, context, &mut trial);
            inflation.kept += trial.held() - inflation.held();
            let layout = layout?;
            lock(&self.0).charge(key, &entry, layout.memory_size() + part.counters.len());
            entry.layout.get_or_init(|| layout);
        }
        drop(decoding);
        Ok(entry)
    }

    fn insert(&self, key: u64, part: &Part, compared: &[Arc<Entry>]) -> Arc<Entry> {
        let signature = Signature::new(part);
        let mut slots = lock(&self.0);
        let is_new = |entry: &Arc<Entry>| !compared.iter().any(|old| Arc::ptr_eq(old, entry));
        let mut raced = slots.use_all(key).into_iter().filter(is_new);
        if let Some(entry) = raced.find(|entry| entry.signature.matches(part)) {
            return entry;
        }
        let (memory_size, last_used) = (signature.memory_size(), slots.clock);
        let raw_version = part.version.number;
        let entry = Arc::new(Entry {
            raw_version,
            signature,
            layout: OnceLock::new(),
            decoding: Mutex::default(),
            sums: Mutex::default(),
        });
        slots.by_key.entry(key).or_default().push(CacheSlot {
            entry: entry.clone(),
            last_used,
            memory_size,
        });
        slots.memory_size += memory_size;
        entry
    }

    /// Once the cache is over budget, takes out the idle entries that were used least lately.
    pub fn evict(&self, input_size: usize) -> Vec<Entry> {
        let mut slots = lock(&self.0);
        slots.largest_input = slots.largest_input.max(input_size);
        let budget =
            BASE_BUDGET.saturating_add(slots.largest_input.saturating_mul(BUDGET_PER_INPUT_BYTE));
        // Going well under the budget spreads the cost of sorting over many evictions.
        if slots.memory_size > budget { slots.shrink_to(budget / 8 * 7) } else { Vec::new() }
    }

    pub fn drain(&self) -> Vec<Entry> {
        lock(&self.0).shrink_to(0)
    }
}

impl Slots {
    fn use_all(&mut self, key: u64) -> Vec<Arc<Entry>> {
        self.clock += 1;
        let slots = self.by_key.get_mut(&key).into_iter().flatten();
        let mark_used = |slot: &mut CacheSlot| {
            slot.last_used = self.clock;
            slot.entry.clone()
        };
        slots.map(mark_used).collect()
    }

    fn charge(&mut self, key: u64, entry: &Arc<Entry>, size: usize) {
        let mut slots = self.by_key.get_mut(&key).into_iter().flatten();
        if let Some(slot) = slots.find(|slot| Arc::ptr_eq(&slot.entry, entry)) {
            slot.memory_size += size;
            self.memory_size += size;
        }
    }

    fn shrink_to(&mut self, size: usize) -> Vec<Entry> {
        let with_key =
            |(key, slots): (u64, Vec<CacheSlot>)| slots.into_iter().map(move |slot| (key, slot));
        let mut all: Vec<(u64, CacheSlot)> = self.by_key.drain().flat_map(with_key).collect();
        all.short_sort_by_key(|(_, slot)| Reverse(slot.last_used));
        let mut evicted = Vec::new();
        while let Some((key, slot)) = all.pop() {
            // Entries are cloned only under the lock, so a count of one stays one.
            if self.memory_size > size && Arc::strong_count(&slot.entry) == 1 {
                self.memory_size -= slot.memory_size;
                evicted.extend(Arc::into_inner(slot.entry));
            } else {
                self.by_key.entry(key).or_default().push(slot);
            }
        }
        evicted
    }
}

impl Entry {
    pub fn layout(&self) -> &Layout {
        self.layout.get().expect("the cache hands out decoded entries only")
    }

    /// Returns how many of its values were new.
    pub fn add(&self, run: &Run, weight: u64) -> usize {
        let idle = lock(&self.sums).pop();
        let known = idle.as_ref().map_or(0, RunSum::num_values);
        let sum = match idle {
            Some(mut sum) => {
                sum.add(run, weight);
                sum
            }
            None => RunSum::of(run, weight),
        };
        let new = sum.num_values() - known;
        lock(&self.sums).push(sum);
        new
    }

    /// The layout and the sum of its runs, unless none was added.
    pub fn into_sum(self) -> Option<(Layout, RunSum)> {
        let sum = self.sums.into_inner().ok()?.into_iter().reduce(RunSum::absorb)?;
        Some((self.layout.into_inner()?, sum))
    }
}
