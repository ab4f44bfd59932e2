use serde::Serialize;

use super::{Group, Label, Ranking, clamped};
use crate::error::{Result, bail};

use crate::profile::Function;

/// A change of share smaller than this is rounding.
const NOISE: f64 = 1e-12;

/// How one profile differs from another, once both are scaled to the same total.
/// A function may be in several sections.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Diff {
    /// The sum of the base's counters.
    pub base_counts: u64,
    /// The sum of the new profile's counters.
    pub new_counts: u64,
    /// The share of counts that falls in the same functions in both, from 0 to 1.
    pub overlap: f64,
    /// In both, with a larger share in the new profile.
    pub hotter: Section,
    /// In both, with a smaller share in the new profile.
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
pub struct Section {
    /// How many there are.
    pub total: usize,
    /// Those that changed most.
    pub functions: Vec<Change>,
}

/// One function in two profiles.
#[derive(Clone, Debug, PartialEq, Serialize)]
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
struct Pair<'a> {
    name: &'a [u8],
    groups: [Option<&'a Group<'a>>; 2],
    shares: [f64; 2],
    only_reached: [usize; 2],
}

impl Diff {
    /// Compares two rankings, listing up to `limit` functions in each section.
    /// It fails if their counters are of different kinds.
    pub fn new(base: &Ranking, new: &Ranking, limit: usize) -> Result<Self> {
        let [base_kind, new_kind] = [base, new].map(|ranking| ranking.profile.kind());
        if base_kind.flags() != new_kind.flags()
            && !base.groups.is_empty()
            && !new.groups.is_empty()
        {
            bail!(Incompatible, "{base_kind} counts cannot be compared with {new_kind} counts");
        }
        let mut unpaired = base.by_key();
        let mut groups: Vec<_> = new
            .groups
            .iter()
            .map(|group| (group.name, [unpaired.remove(&group.key), Some(group)]))
            .collect();
        let vanished = base.groups.iter().filter(|group| unpaired.contains_key(&group.key));
        groups.extend(vanished.map(|group| (group.name, [Some(group), None])));
        let pairs: Vec<Pair> = groups
            .into_iter()
            .map(|(name, groups @ [old, young])| Pair {
                name,
                groups,
                shares: [
                    old.map_or(0.0, |group| base.share(group)),
                    young.map_or(0.0, |group| new.share(group)),
                ],
                only_reached: [only_reached(old, young), only_reached(young, old)],
            })
            .collect();

        let section = |size: &dyn Fn(&Pair) -> Option<f64>| Section::new(&pairs, limit, size);
        let moved = |from: usize| {
            section(&|pair| {
                Some(pair.shares[1 - from] - pair.shares[from])
                    .filter(|&gain| pair.in_both() && gain > NOISE)
            })
        };
        let only_in = |side: usize| {
            section(&|pair| pair.groups[1 - side].is_none().then_some(pair.shares[side]))
        };
        let reached = |side: usize| {
            section(&|pair| Some(pair.only_reached[side] as f64).filter(|&counters| counters > 0.0))
        };
        Ok(Self {
            base_counts: clamped(base.total),
            new_counts: clamped(new.total),
            overlap: pairs
                .iter()
                .fold(0.0, |sum, pair| sum + pair.shares[0].min(pair.shares[1]))
                .min(1.0),
            hotter: moved(0),
            colder: moved(1),
            appeared: only_in(1),
            vanished: only_in(0),
            changed_hash: section(&|pair| {
                pair.changed_hash().then(|| pair.shares[0].max(pair.shares[1]))
            }),
            reached_only_by_new: reached(1),
            reached_only_by_base: reached(0),
        })
    }
}

impl Section {
    /// The pairs that have a `size`, largest first.
    fn new(pairs: &[Pair], limit: usize, size: &dyn Fn(&Pair) -> Option<f64>) -> Self {
        let mut sized: Vec<(f64, &Pair)> =
            pairs.iter().filter_map(|pair| Some((size(pair)?, pair))).collect();
        sized.sort_by(|a, b| b.0.total_cmp(&a.0));
        Self {
            total: sized.len(),
            functions: sized.iter().take(limit).map(|(_, pair)| pair.change()).collect(),
        }
    }
}

impl Pair<'_> {
    fn in_both(&self) -> bool {
        self.groups.iter().all(Option::is_some)
    }

    /// A clone that only one side has is no change, unless the two have nothing else in common.
    fn changed_hash(&self) -> bool {
        let [Some(base), Some(new)] = self.groups else { return false };
        let mut unmatched =
            base.records.iter().filter(|record| same_shape(new, record).next().is_none());
        unmatched.clone().count() == base.records.len()
            || unmatched.any(|record| new.records.iter().any(|other| other.name == record.name))
    }

    fn change(&self) -> Change {
        let [base_counts, new_counts] =
            self.groups.map(|group| group.map_or(0, |group| clamped(group.counts)));
        Change {
            label: Label::new(self.name),
            base_counts,
            new_counts,
            base_share: self.shares[0],
            new_share: self.shares[1],
            counters_only_in_base: self.only_reached[0],
            counters_only_in_new: self.only_reached[1],
        }
    }
}

fn same_shape<'a>(
    group: &'a Group,
    record: &'a Function,
) -> impl Iterator<Item = &'a [u64]> + Clone {
    let same = move |other: &&&Function| {
        (other.hash, other.counts().len()) == (record.hash, record.counts().len())
    };
    group.records.iter().filter(same).map(|other| other.counts())
}

/// How many counters ran in `group` and not in `other`. Where the control flow differs,
/// counters cannot be paired, so they count only if the other function never ran.
fn only_reached(group: Option<&Group>, other: Option<&Group>) -> usize {
    let Some(group) = group.filter(|group| group.counts > 0) else { return 0 };
    let other = other.filter(|other| other.counts > 0);
    let in_record = |record: &&Function| {
        let twins = other.map(|other| same_shape(other, record));
        let unreached = |index: usize| {
            twins.clone().is_none_or(|twins| twins.map(|counts| counts[index]).max() == Some(0))
        };
        record
            .counts()
            .iter()
            .enumerate()
            .filter(|&(index, &count)| count > 0 && unreached(index))
            .count()
    };
    group.records.iter().map(in_record).sum()
}
