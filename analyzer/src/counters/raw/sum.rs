use std::cmp::Reverse;

use foldhash::fast::RandomState;
use indexmap::IndexMap;
use itertools::Itertools;

use super::targets::RunValue;
use super::{Layout, Run};
use crate::counters::profile::{Extras, Function, Uniform};
use crate::counters::values::{SiteValue, Sites};
use crate::support::simd;

/// The sum of some runs of one layout, in the layout's own order.
pub(crate) struct RunSum {
    runs: u64,
    counters: Vec<u64>,
    uniform: Vec<u64>,
    bitmap: Vec<u8>,
    /// In the order first seen, which decides ties if there is only one run.
    values: IndexMap<ValueKey, u64, RandomState>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct ValueKey {
    function: u32,
    kind: u8,
    /// Tells apart the repeats of one value at one site, as [`Sites::add`] does.
    rank: u8,
    site: u16,
    value: u64,
}

impl RunSum {
    pub fn of(run: &Run, weight: u64) -> Self {
        let mut sum = Self {
            runs: 0,
            counters: vec![0; run.counters.len()],
            uniform: vec![0; run.uniform.len()],
            bitmap: vec![0; run.bitmap.len()],
            values: IndexMap::default(),
        };
        sum.add(run, weight);
        sum
    }

    pub fn add(&mut self, run: &Run, weight: u64) {
        self.runs += 1;
        for stretch in &run.busy {
            simd::add(&mut self.counters[stretch.clone()], &run.counters[stretch.clone()], weight);
        }
        simd::add(&mut self.uniform, &run.uniform, weight);
        self.add_bitmap(run.bitmap);
        let same_site = |a: &RunValue, b: &RunValue| {
            (a.function, a.kind, a.seen.site) == (b.function, b.kind, b.seen.site)
        };
        for site in run.values.chunk_by(same_site) {
            for (index, &RunValue { function, kind, seen }) in site.iter().enumerate() {
                let outranks = |&(other_index, other): &(usize, &RunValue)| {
                    other.seen.value == seen.value
                        && (Reverse(other.seen.count), other_index) < (Reverse(seen.count), index)
                };
                let rank = site.iter().enumerate().filter(outranks).count() as u8;
                let (kind, site) = (kind as u8, seen.site as u16);
                let key = ValueKey { function, kind, rank, site, value: seen.value };
                self.add_value(key, seen.count.saturating_mul(weight));
            }
        }
    }

    /// How many distinct values it has.
    pub fn num_values(&self) -> usize {
        self.values.len()
    }

    /// Adds what another thread summed.
    pub fn absorb(mut self, other: Self) -> Self {
        self.runs += other.runs;
        let mine = self.counters.iter_mut().chain(&mut self.uniform);
        for (sum, &count) in mine.zip(other.counters.iter().chain(&other.uniform)) {
            *sum = sum.saturating_add(count);
        }
        self.add_bitmap(&other.bitmap);
        other.values.into_iter().for_each(|(key, count)| self.add_value(key, count));
        self
    }

    fn add_bitmap(&mut self, bitmap: &[u8]) {
        self.bitmap.iter_mut().zip(bitmap).for_each(|(sum, byte)| *sum |= byte);
    }

    fn add_value(&mut self, key: ValueKey, count: u64) {
        let sum = self.values.entry(key).or_default();
        *sum = sum.saturating_add(count);
    }

    /// The counters and extras of each of the layout's functions in turn.
    pub fn split<'a>(
        &'a self,
        layout: &'a Layout,
    ) -> impl Iterator<Item = (&'a [u64], Option<Box<Extras>>)> {
        let mut values: Vec<_> = self.values.iter().map(|(&key, &count)| (key, count)).collect();
        if self.runs > 1 {
            values.sort_unstable_by_key(|(key, _)| (key.function, key.site, key.value, key.rank));
        }
        let mut values = values.into_iter().peekable();
        (0..).zip(&layout.functions).map(move |(index, function)| {
            let counters = &self.counters[function.counts(layout.flags)];
            if function.num_bitmap_bytes == 0
                && function.num_sites == [0; 3]
                && self.uniform.is_empty()
            {
                return (counters, None);
            }
            let mut extras = Extras {
                bitmap: self.bitmap[function.bitmap()].to_vec(),
                sites: function
                    .num_sites
                    .map(|count| Sites { count: count.into(), values: Vec::new() }),
                ..Extras::default()
            };
            for (key, count) in values.peeking_take_while(|(key, _)| key.function == index) {
                let seen = SiteValue { site: key.site.into(), value: key.value, count };
                extras.sites[usize::from(key.kind)].values.push(seen);
            }
            if !self.uniform.is_empty() {
                let pairs = self.uniform[function.uniform(layout.flags)].iter().zip(counters);
                extras.uniform =
                    pairs.map(|(&whole_wave, &all)| Uniform { whole_wave, all }).collect();
            }
            (counters, extras.boxed())
        })
    }

    pub fn functions<'a>(&'a self, layout: &'a Layout) -> impl Iterator<Item = Function> {
        self.split(layout).zip(&layout.functions).map(|((counters, extras), function)| Function {
            name: function.name.clone(),
            hash: function.hash,
            counters: counters.to_vec(),
            extras,
        })
    }
}
