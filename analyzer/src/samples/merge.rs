use std::collections::BTreeSet;
use std::collections::hash_map::Entry;
use std::sync::Mutex;

use foldhash::HashMap;

use super::{Body, SampleFormat, Samples, Symbol};
use crate::account::{Account, Counted, Fate, Input};
use crate::counters::merge::{Conflict, Mismatch};
use crate::error::{Result, bail};
use crate::input::format::Format;
use crate::support::inflation::Inflation;
use crate::support::parallel::lock;
use crate::symbols::name::Name;

/// Adds up sample profiles, from any number of threads and in any order.
pub struct SampleMerger {
    fold_clones: bool,
    sum: Mutex<Sum>,
}

#[derive(Default)]
struct Sum {
    functions: HashMap<(Symbol, Option<u64>), Growing>,
    formats: BTreeSet<SampleFormat>,
}

/// One function's sum. Sorting it after each small addition would take quadratic time.
struct Growing {
    body: Body,
    sorted_entries: usize,
    unsorted_entries: usize,
}

impl Growing {
    fn new(body: Body) -> Self {
        Self { sorted_entries: body.entries(), unsorted_entries: 0, body }
    }

    fn add(&mut self, mut other: Body) {
        self.unsorted_entries += other.entries();
        self.body.absorb(&mut other);
        if self.unsorted_entries > self.sorted_entries / 8 {
            self.body.normalize();
            (self.sorted_entries, self.unsorted_entries) = (self.body.entries(), 0);
        }
    }

    fn finish(mut self) -> Body {
        if self.unsorted_entries > 0 {
            self.body.normalize();
        }
        self.body
    }
}

/// What a [`SampleMerger`] made.
pub struct SampleMerge {
    /// The sum.
    pub samples: Samples,
    /// Text if any input was, and otherwise the newest of the inputs' formats.
    pub format: SampleFormat,
    /// The functions that had several checksums. Of each, the hottest version is kept.
    pub mismatches: Vec<Mismatch>,
    /// The functions whose total reached the largest possible count.
    pub saturated: Vec<Name>,
}

impl SampleMerger {
    /// With `fold_clones`, each clone is added to its parent.
    pub fn new(fold_clones: bool) -> Self {
        Self { fold_clones, sum: Mutex::default() }
    }

    /// Adds one input `weight` times, or none of it.
    pub fn add(&self, bytes: &[u8], weight: u64) -> Fate {
        self.add_within(bytes, weight, &mut Inflation::of(bytes))
    }

    /// As [`Merger::add_inflated`](crate::Merger::add_inflated).
    pub fn add_inflated(&self, plain: &[u8], stored_size: usize, weight: u64) -> Fate {
        self.add_within(plain, weight, &mut Inflation::of_size(stored_size as u64))
    }

    pub(crate) fn add_within(&self, bytes: &[u8], weight: u64, inflation: &mut Inflation) -> Fate {
        let (mut samples, format) = match super::read_within(bytes, self.fold_clones, inflation) {
            Ok((samples, _)) if samples.functions.is_empty() => return Fate::Empty,
            Ok(read) => read,
            Err(error) => return Fate::Rejected(error),
        };
        inflation.kept = inflation.held();
        if weight != 1 {
            samples.functions.iter_mut().for_each(|function| function.scale(weight));
        }
        let mut counted = match format.gcc_version() {
            Some(version) => Counted::new(Format::AutoFdo, version, None),
            None => Counted::new(Format::SampleText, 0, None),
        };
        counted.total = samples.functions.iter().map(|function| u128::from(function.total)).sum();
        let mut sum = lock(&self.sum);
        sum.formats.insert(format);
        for function in samples.functions {
            match sum.functions.entry((function.symbol.clone(), function.checksum)) {
                Entry::Vacant(slot) => _ = slot.insert(Growing::new(function)),
                Entry::Occupied(mut slot) => slot.get_mut().add(function),
            }
        }
        Fate::Merged(counted)
    }

    /// Ends the merge. It fails if the inputs locate their samples in different ways.
    pub fn finish(self) -> Result<SampleMerge> {
        let Sum { functions, formats } = std::mem::take(&mut *lock(&self.sum));
        let mut samples =
            Samples { functions: functions.into_values().map(Growing::finish).collect() };
        samples.functions.sort_unstable_by(|a, b| a.key().cmp(&b.key()));
        let differ = |test: fn(&Body) -> bool| {
            samples.functions.iter().any(test) && !samples.functions.iter().all(test)
        };
        if differ(|function| function.checksum.is_some()) {
            bail!(
                Incompatible,
                "pseudo-probe profiles cannot be added to line profiles; merge them apart"
            );
        }
        if differ(|function| function.symbol.is_context()) {
            bail!(
                Incompatible,
                "context-sensitive sample profiles cannot be added to others; merge them apart"
            );
        }
        // A function must not be split between inputs that know its file and inputs that do not.
        if formats.len() > 1 && formats.contains(&SampleFormat::Gcc3) {
            samples = samples.coarsened(SampleFormat::Text).into_owned();
        }

        let mut mismatched = BTreeSet::new();
        let mut keep_hotter = |other: &mut Body, kept: &mut Body| {
            let same = other.symbol == kept.symbol;
            if same {
                mismatched.insert(Name::new(kept.symbol.name.to_vec()));
                if other.total > kept.total {
                    std::mem::swap(other, kept);
                }
            }
            same
        };
        samples.functions.dedup_by(&mut keep_hotter);
        for function in &mut samples.functions {
            function.visit_mut(&mut |body| {
                body.inlined.dedup_by(|other, kept| {
                    other.location == kept.location && keep_hotter(&mut other.body, &mut kept.body)
                });
            });
        }
        let saturated = samples.functions.iter().filter(|function| function.total == u64::MAX);
        Ok(SampleMerge {
            format: formats.last().copied().unwrap_or(SampleFormat::Text),
            mismatches: mismatched
                .into_iter()
                .map(|function| Mismatch { function, conflict: Conflict::Checksum })
                .collect(),
            saturated: saturated.map(|function| Name::new(function.symbol.name.to_vec())).collect(),
            samples,
        })
    }
}

impl SampleMerge {
    /// The account of this merge, which took `inputs`.
    pub fn account(&self, inputs: Vec<Input>) -> Account {
        Account { inputs, mismatches: self.mismatches.clone(), saturated: self.saturated.clone() }
    }
}
