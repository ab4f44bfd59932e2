use std::cell::LazyCell;
use std::cmp::Reverse;
use std::collections::BTreeMap;

use profmill_layout::ValueKind;
use rayon::prelude::*;
use serde::Serialize;

use super::{Group, Label, Ranking, clamped, share};
use crate::account::kind::CounterKind;
use crate::counters::profile::{Function, NamesByMd5};
use crate::support::short_sort::ShortSort;
use crate::symbols::clones::Origin;

/// The hottest functions of a profile.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Top {
    /// What the counters mean.
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    pub kind: CounterKind,
    /// The sum of all counters.
    pub total_counts: u64,
    /// How many functions there are.
    pub total_functions: usize,
    /// How many of them ran.
    pub functions_run: usize,
    /// Hottest first.
    pub functions: Vec<TopRow>,
}

/// One function of a [`Top`].
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct TopRow {
    /// Its name.
    #[serde(flatten)]
    pub label: Label,
    /// How often it was called, if the profile says.
    pub calls: Option<u64>,
    /// Its largest counter.
    pub max_count: u64,
    /// The sum of its counters.
    pub counts: u64,
    /// Its part of all counts.
    pub share: f64,
    /// That of this row and those above it.
    pub cumulative_share: f64,
    /// For GPU code, how little its waves diverged.
    pub uniformity: Option<Uniformity>,
    /// What was folded into it, hottest first, with the parent itself. Empty if nothing was.
    pub clones: Vec<CloneRow>,
    /// What it called through pointers, commonest first.
    pub targets: Vec<Target>,
}

/// How much of a GPU function ran with whole waves.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Uniformity {
    /// Its uniform counts over all its counts: 1 if no wave ever diverged.
    pub share: f64,
    /// An indexed profile only marks each block as uniform or not, so from one this is
    /// the share of the counts that is in marked blocks.
    pub is_estimate: bool,
}

/// One of the names that make up a [`TopRow`].
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct CloneRow {
    /// Its whole name.
    #[serde(flatten)]
    pub label: Label,
    /// The sum of its counters.
    pub counts: u64,
}

/// A function that was called through a pointer.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Target {
    /// `None` stands for all the targets that have no record in the profile.
    pub function: Option<Label>,
    /// How often, over all call sites.
    pub calls: u64,
}

impl Top {
    /// The `limit` hottest functions that ran.
    pub fn new(ranking: &Ranking, limit: usize) -> Self {
        Self::of(ranking, ranking.groups.iter().take_while(|group| group.counts > 0).take(limit))
    }

    /// The `limit` hottest functions, run or not, whose label `keep` takes.
    pub fn filtered(ranking: &Ranking, limit: usize, keep: impl Fn(&Label) -> bool + Sync) -> Self {
        // Demangling is slow, so it goes a batch at a time, and only as far as needed.
        let kept = ranking.groups.chunks(2048).flat_map(|batch| {
            batch.par_iter().filter(|group| keep(&Label::new(group.name))).collect::<Vec<_>>()
        });
        Self::of(ranking, kept.take(limit))
    }

    fn of<'a>(ranking: &Ranking<'a>, groups: impl Iterator<Item = &'a Group<'a>>) -> Self {
        let symbols = LazyCell::new(|| ranking.profile.symbols());
        let mut cumulative = 0;
        let row = |group: &Group| {
            cumulative += group.counts;
            let calls_indirectly = group
                .records
                .iter()
                .any(|record| !record.sites(ValueKind::CallTarget).values.is_empty());
            TopRow {
                label: Label::new(group.name),
                calls: ranking.calls(group),
                max_count: group.max_count(),
                counts: clamped(group.counts),
                share: ranking.share(group),
                cumulative_share: share(cumulative, ranking.total),
                uniformity: group.uniformity(),
                clones: group.clones(),
                targets: if calls_indirectly {
                    ranking.targets(group, &symbols)
                } else {
                    Vec::new()
                },
            }
        };
        Self {
            kind: ranking.profile.kind(),
            total_counts: clamped(ranking.total),
            total_functions: ranking.groups.len(),
            functions_run: ranking.groups.partition_point(|group| group.counts > 0),
            functions: groups.map(row).collect(),
        }
    }
}

impl Group<'_> {
    /// See [`TopRow::uniformity`].
    pub fn uniformity(&self) -> Option<Uniformity> {
        let (mut uniform, mut all, mut is_estimate) = (0, 0, false);
        for record in self.records.iter().filter(|record| record.extras().has_uniformity()) {
            let extras = record.extras();

            if extras.uniform_bits.is_empty() {
                for block in &extras.uniform {
                    uniform += u128::from(block.whole_wave);
                    all += u128::from(block.all);
                }
            } else {
                let marked = record
                    .counts()
                    .iter()
                    .zip(extras.uniform_blocks())
                    .filter(|&(_, marked)| marked);
                uniform += marked.map(|(&count, _)| u128::from(count)).sum::<u128>();
                all += record.total();
                is_estimate = true;
            }
        }
        (all > 0).then(|| Uniformity { share: share(uniform, all), is_estimate })
    }

    /// See [`TopRow::clones`].
    pub fn clones(&self) -> Vec<CloneRow> {
        if self.records.iter().all(|record| record.name.as_bytes() == self.name) {
            return Vec::new();
        }
        let row = |namesakes: &[&Function]| CloneRow {
            label: Label::new(namesakes[0].name.as_bytes()),
            counts: clamped(namesakes.iter().map(|record| record.total()).sum()),
        };
        let mut clones: Vec<CloneRow> =
            self.records.chunk_by(|a, b| a.name == b.name).map(row).collect();
        clones.short_sort_by_key(|clone| Reverse(clone.counts));
        clones
    }
}

impl Ranking<'_> {
    /// See [`TopRow::targets`]. `symbols` are those of this ranking's profile.
    pub(crate) fn targets(&self, group: &Group, symbols: &NamesByMd5) -> Vec<Target> {
        let mut calls: BTreeMap<Option<&[u8]>, u64> = BTreeMap::new();
        for seen in
            group.records.iter().flat_map(|record| &record.sites(ValueKind::CallTarget).values)
        {
            let name = symbols
                .get(seen.value)
                .map(|name| Origin::of_if(self.grouping.fold_clones, name.as_bytes()).parent);
            let sum = calls.entry(name).or_default();
            *sum = sum.saturating_add(seen.count);
        }
        let mut targets: Vec<Target> = calls
            .into_iter()
            .map(|(name, calls)| Target { function: name.map(Label::new), calls })
            .collect();
        targets.short_sort_by_key(|target| Reverse(target.calls));
        targets
    }
}
