//! Adds up sample profiles.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use foldhash::HashMap;

use super::{Body, Notes, SampleFormat, Samples, Symbol};
use crate::account::fate::{Conflict, Counted, Fate, Mismatch};
use crate::account::format::Format;
use crate::account::kind::{Kind, SampleKind};
use crate::error::{Result, bail};
use crate::support::inflation::Inflation;
use crate::support::parallel::lock;
use crate::symbols::name::Name;

#[derive(Default)]
pub(crate) struct SampleMerger(Mutex<BTreeMap<SampleKind, SampleSum>>);

#[derive(Default)]
struct SampleSum {
    functions: HashMap<(Symbol, Option<u64>), Growing>,
    formats: BTreeSet<SampleFormat>,
    notes: Option<Notes>,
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

/// A merge of sample profiles.
pub struct SampleMerge {
    /// The sum.
    pub samples: Samples,
    /// How they are located.
    pub kind: SampleKind,
    /// Of the inputs' formats, the one that holds most.
    pub format: SampleFormat,
    /// The functions that had several checksums. Of each, the hottest version is kept.
    pub mismatches: Vec<Mismatch>,
    /// The functions whose total reached the largest possible count.
    pub saturated: Vec<Name>,
}

impl SampleMerger {
    pub fn add(
        &self,
        format: Format,
        bytes: &[u8],
        weight: u64,
        inflation: &mut Inflation,
    ) -> Result<Fate> {
        let (mut samples, own_format) = super::read(format, bytes, inflation)?;
        if samples.functions.is_empty() {
            return Ok(Fate::Empty);
        }
        let kind = SampleKind { for_gcc: own_format.gcc_version().is_some(), ..samples.kind() };
        if samples.functions.iter().any(|it| it.symbol.is_context() != kind.context_sensitive) {
            bail!(
                Incompatible,
                "it holds both context-sensitive samples and others, which cannot be added"
            );
        }
        inflation.kept = inflation.held();
        if weight != 1 {
            samples.functions.iter_mut().for_each(|function| function.scale(weight));
        }
        let version = own_format.gcc_version().unwrap_or(0);
        let mut counted = Counted::new(format, version, Some(Kind::Samples(kind)));
        counted.total = samples.functions.iter().map(|function| u128::from(function.total)).sum();

        let mut sums = lock(&self.0);
        let sum = sums.entry(SampleKind { for_gcc: false, ..kind }).or_default();
        sum.formats.insert(own_format);
        match &mut sum.notes {
            Some(notes) => notes.add(samples.notes),
            first => *first = Some(samples.notes),
        }
        for function in samples.functions {
            match sum.functions.entry((function.symbol.clone(), function.checksum)) {
                Entry::Vacant(slot) => _ = slot.insert(Growing::new(function)),
                Entry::Occupied(mut slot) => slot.get_mut().add(function),
            }
        }
        Ok(Fate::Merged(counted))
    }

    /// The merge of the kind that `wins`, if there were any inputs of it.
    pub fn finish(self, wins: impl Fn(SampleKind) -> bool) -> Option<SampleMerge> {
        let sums = std::mem::take(&mut *lock(&self.0));
        let (kind, SampleSum { functions, formats, notes }) =
            sums.into_iter().find(|&(kind, _)| wins(kind))?;
        let mut samples = Samples {
            functions: functions.into_values().map(Growing::finish).collect(),
            notes: notes?,
        };
        samples.functions.sort_unstable_by(|a, b| a.key().cmp(&b.key()));
        // A function must not be split between inputs that know its file and inputs that do not.
        if formats.len() > 1 && formats.contains(&SampleFormat::Gcc3) {
            samples = samples.coarsened(SampleFormat::Text).into_owned();
        }
        let format = *formats.last()?;
        let kind = SampleKind { for_gcc: format.gcc_version().is_some(), ..kind };
        let mut merge = SampleMerge { samples, kind, format, ..SampleMerge::default() };
        merge.settle();
        Some(merge)
    }
}

impl Default for SampleMerge {
    /// The merge of nothing.
    fn default() -> Self {
        Self {
            samples: Samples::default(),
            kind: SampleKind::default(),
            format: SampleFormat::Text,
            mismatches: Vec::new(),
            saturated: Vec::new(),
        }
    }
}

impl SampleMerge {
    pub(crate) fn fold_clones(&mut self) {
        if self.samples.fold_clones() {
            self.settle();
        }
    }

    /// Keeps one version of each function, and lists what was lost.
    fn settle(&mut self) {
        let samples = &mut self.samples;
        let mut mismatched = BTreeSet::from_iter(self.mismatches.drain(..).map(|it| it.function));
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
        let mismatch = |function| Mismatch { function, conflict: Conflict::Checksum };
        self.mismatches = mismatched.into_iter().map(mismatch).collect();
        let saturated = samples.functions.iter().filter(|function| function.total == u64::MAX);
        self.saturated =
            saturated.map(|function| Name::new(function.symbol.name.to_vec())).collect();
    }
}
