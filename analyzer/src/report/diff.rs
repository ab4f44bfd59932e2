use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use serde::Serialize;

use super::{Group, Label, Ranking, clamped, share};
use crate::counters::profile::Function;
use crate::error::{Result, bail};
use crate::support::pool::prelude::*;

/// A change of share smaller than this is an error of floating point.
const ROUNDING: f64 = 1e-12;

/// Fewer are looked at sooner than another thread wakes up.
const PAIRS_PER_TASK: usize = 1 << 16;

/// How one profile differs from another, once both are scaled to the same total.
/// A function may be in several sections.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Diff {
    /// The sum of the base's counters.
    pub base_counts: u64,
    /// The sum of the new profile's counters.
    pub new_counts: u64,
    /// The share of counts that falls in the same functions in both, from 0 to 1.
    pub overlap: f64,
    /// In both, with other counts and a larger share in the new profile.
    pub hotter: Section,
    /// In both, with other counts and a smaller share in the new profile.
    pub colder: Section,
    /// Only the new profile has a record.
    pub appeared: Section,
    /// Only the base has a record.
    pub vanished: Section,
    /// In both, with different control flow.
    pub changed_hash: Section,
    /// The new profile reaches counters that the base does not, most first.
    pub reached_only_by_new: Section,
    /// The base reaches counters that the new profile does not, most first.
    pub reached_only_by_base: Section,
}

/// The functions that changed in one way.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Section {
    /// How many there are.
    pub total: usize,
    /// Those that changed most.
    pub functions: Vec<Change>,
}

/// One function in two profiles.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Change {
    /// Its name.
    #[serde(flatten)]
    pub label: Label,
    /// The sum of its counters in the base.
    pub base_counts: u64,
    /// The sum of its counters in the new profile.
    pub new_counts: u64,
    /// Its part of all the base's counts.
    pub base_share: f64,
    /// Its part of all the new profile's counts.
    pub new_share: f64,
    /// How many of its counters are above zero in the base alone.
    pub counters_only_in_base: usize,
    /// How many of its counters are above zero in the new profile alone.
    pub counters_only_in_new: usize,
}

/// A [`Change`] before the cost of naming it is paid. Index 0 is the base, and 1 the new profile.
#[derive(Clone, Copy)]
struct UnnamedChange<'a>([Option<&'a Group<'a>>; 2]);

impl Diff {
    /// The least change of share that is listed by default: a hundredth of a percent.
    pub const LEAST_MOVE: f64 = 1e-4;

    /// Compares two rankings, listing up to `limit` functions in each section.
    ///
    /// # Errors
    ///
    /// Their counters are of different kinds.
    pub fn new(base: &Ranking, new: &Ranking, limit: usize) -> Result<Self> {
        Self::with_least_move(base, new, limit, Self::LEAST_MOVE)
    }

    /// As [`Self::new`], where a function is hotter or colder if its share moved by `least_move`.
    ///
    /// # Errors
    ///
    /// Their counters are of different kinds.
    pub fn with_least_move(
        base: &Ranking,
        new: &Ranking,
        limit: usize,
        least_move: f64,
    ) -> Result<Self> {
        let [base_kind, new_kind] = [base, new].map(|ranking| ranking.profile.kind());
        if base_kind.flags() != new_kind.flags()
            && !base.groups.is_empty()
            && !new.groups.is_empty()
        {
            bail!(Incompatible, "{base_kind} counts cannot be compared with {new_kind} counts");
        }
        let mut unpaired = base.by_key();
        let mut pairs: Vec<UnnamedChange> = new
            .groups
            .iter()
            .map(|group| UnnamedChange([unpaired.remove(&group.key), Some(group)]))
            .collect();
        let vanished = base.groups.iter().filter(|group| unpaired.contains_key(&group.key));
        pairs.extend(vanished.map(|group| UnnamedChange([Some(group), None])));
        drop(unpaired);

        let totals = [base.total, new.total];
        let section = |size: &(dyn Fn(UnnamedChange) -> Option<f64> + Sync)| {
            let numbered = pairs.par_iter().enumerate().with_min_len(PAIRS_PER_TASK);
            let sized: Vec<(f64, usize)> =
                numbered.filter_map(|(index, &pair)| Some((size(pair)?, index))).collect();
            let largest = sized.iter().k_smallest_relaxed_by(limit.min(sized.len()), |a, b| {
                b.0.total_cmp(&a.0).then(a.1.cmp(&b.1))
            });
            let functions = largest.map(|&(_, index)| pairs[index].change(totals)).collect();
            Section { total: sized.len(), functions }
        };
        let moved = |from: usize| {
            section(&|pair| {
                let shares = pair.shares(totals);
                // A function with equal counts did as it had before, and the rest of the program moved.
                let has_moved = pair.in_both() && pair.counts()[0] != pair.counts()[1];
                Some(shares[1 - from] - shares[from])
                    .filter(|&gain| has_moved && gain >= least_move.max(ROUNDING))
            })
        };
        let only_in = |side: usize| {
            section(&|pair| pair.0[1 - side].is_none().then(|| pair.shares(totals)[side]))
        };
        let reached = |side: usize| {
            section(&|pair| Some(pair.only_reached(side) as f64).filter(|&counters| counters > 0.0))
        };
        let common = pairs.iter().map(|pair| pair.shares(totals)).map(|[base, new]| base.min(new));
        Ok(Self {
            base_counts: clamped(base.total),
            new_counts: clamped(new.total),
            overlap: common.fold(0.0, |sum, share| sum + share).min(1.0),
            hotter: moved(0),
            colder: moved(1),
            appeared: only_in(1),
            vanished: only_in(0),
            changed_hash: section(&|pair| {
                pair.changed_hash().then(|| pair.shares(totals)).map(|[base, new]| base.max(new))
            }),
            reached_only_by_new: reached(1),
            reached_only_by_base: reached(0),
        })
    }
}

impl UnnamedChange<'_> {
    fn in_both(self) -> bool {
        self.0.iter().all(Option::is_some)
    }

    fn counts(self) -> [u128; 2] {
        self.0.map(|group| group.map_or(0, |group| group.counts))
    }

    fn shares(self, totals: [u128; 2]) -> [f64; 2] {
        [0, 1].map(|side| share(self.counts()[side], totals[side]))
    }

    /// A clone that only one side has is no change, unless the two have nothing else in common.
    fn changed_hash(self) -> bool {
        let [Some(base), Some(new)] = self.0 else { return false };
        if let ([old], [young]) = (&base.records[..], &new.records[..]) {
            return shape(old) != shape(young);
        }
        let shapes: HashSet<_> = new.records.iter().copied().map(shape).collect();
        let names: HashSet<_> = new.records.iter().map(|record| record.name.md5()).collect();
        let mut unmatched = base.records.iter().filter(|record| !shapes.contains(&shape(record)));
        unmatched.clone().count() == base.records.len()
            || unmatched.any(|record| names.contains(&record.name.md5()))
    }

    /// How many counters ran on this side and not on the other. Where the control flow differs,
    /// counters cannot be paired, so they count only if the other function never ran.
    fn only_reached(self, side: usize) -> usize {
        let ran = |side: usize| self.0[side].filter(|group| group.counts > 0);
        let Some(group) = ran(side) else { return 0 };
        let Some(other) = ran(1 - side) else {
            return group
                .records
                .iter()
                .flat_map(|f| f.counts())
                .filter(|&&count| count > 0)
                .count();
        };
        let newly = |record: &Function, twin: &[u64]| {
            record.counts().iter().zip(twin).filter(|&(&own, &other)| own > 0 && other == 0).count()
        };
        if let [twin] = other.records[..] {
            let records = group.records.iter().filter(|record| shape(record) == shape(twin));
            return records.map(|record| newly(record, twin.counts())).sum();
        }
        // Many builds give a function many clones, too many to compare each with each.
        let mut twins: HashMap<_, Vec<u64>> = HashMap::default();
        for twin in &other.records {
            let any = twins.entry(shape(twin)).or_insert_with(|| twin.counts().to_vec());
            any.iter_mut().zip(twin.counts()).for_each(|(any, count)| *any |= count);
        }
        group
            .records
            .iter()
            .filter_map(|record| Some(newly(record, twins.get(&shape(record))?)))
            .sum()
    }

    fn change(self, totals: [u128; 2]) -> Change {
        let ([base_counts, new_counts], [base_share, new_share]) =
            (self.counts().map(clamped), self.shares(totals));
        Change {
            label: Label::new(self.0[1].or(self.0[0]).map_or(b"", |group| group.name)),
            base_counts,
            new_counts,
            base_share,
            new_share,
            counters_only_in_base: self.only_reached(0),
            counters_only_in_new: self.only_reached(1),
        }
    }
}

/// Records of one shape have counters that mean the same.
fn shape(record: &Function) -> (u64, usize) {
    (record.hash, record.counts().len())
}
