//! A sample of temporal traces that does not depend on the order in which they arrive.

use std::collections::BTreeMap;

use xxhash_rust::xxh3::Xxh3Default;

use crate::counters::profile::Trace;
use crate::support::short_sort::ShortSort;

/// How many temporal traces a merge keeps, and how much of each.
#[derive(Clone, Copy, Debug)]
pub struct TraceLimits {
    /// The most traces.
    pub traces: usize,
    /// The most functions in a trace.
    pub length: usize,
}

impl Default for TraceLimits {
    fn default() -> Self {
        Self { traces: 100, length: 10_000 }
    }
}

/// Keeps the traces with the smallest hashes, and repeats only when there is room to spare.
#[derive(Default)]
pub(crate) struct Traces {
    limits: TraceLimits,
    /// How often each trace was seen, by hash.
    distinct: BTreeMap<(u64, Trace), usize>,
    seen: u64,
}

impl Traces {
    pub fn new(limits: TraceLimits) -> Self {
        Self { limits, ..Self::default() }
    }

    /// Adds a sample of `seen` traces.
    pub fn add(&mut self, traces: Vec<Trace>, seen: u64) {
        self.seen = self.seen.saturating_add(seen);
        for mut trace in traces {
            trace.functions.truncate(self.limits.length);
            if trace.functions.is_empty() {
                continue;
            }
            let mut hasher = Xxh3Default::new();
            trace.functions.iter().for_each(|md5| hasher.update(&md5.to_le_bytes()));
            *self.distinct.entry((hasher.digest(), trace)).or_default() += 1;
            if self.distinct.len() > self.limits.traces {
                self.distinct.pop_last();
            }
        }
    }

    /// The sample, and how many traces it was taken from.
    pub fn finish(self) -> (Vec<Trace>, u64) {
        let mut copies: Vec<(usize, &Trace)> = Vec::new();
        for ((_, trace), &count) in &self.distinct {
            copies.extend((0..count.min(self.limits.traces)).map(|copy| (copy, trace)));
        }
        copies.short_sort_by_key(|&(copy, _)| copy);
        (
            copies.into_iter().take(self.limits.traces).map(|(_, trace)| trace.clone()).collect(),
            self.seen,
        )
    }
}
