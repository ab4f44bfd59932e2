//! Whether a profile is still fit to optimize with.

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};
use serde::Serialize;

use super::{Grouping, Label, Ranking, share};
use crate::binary::Binary;
use crate::counters::profile::{Function, Profile};
use crate::counters::summary::{HOT_CUTOFF, Summary};
use crate::error::{Result, bail};

/// Today's code, for a profile to be checked against.
#[derive(Clone, Copy)]
pub enum Against<'a> {
    /// Any profile of an instrumented build of it that was not written with `--sparse`.
    Profile(&'a Profile),
    /// That instrumented build itself.
    Binary(&'a [u8]),
}

/// How much of a profile a compiler would still use. It looks a function up by its exact
/// name and hash, so clones are not folded here.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Match {
    /// The part of the hot counts that is in functions that still match.
    pub matched_share: f64,
    /// How many functions have a hot counter.
    pub hot_functions: usize,
    /// How many of those no longer match.
    pub stale_functions: usize,
    /// The hottest of those.
    pub stale: Vec<Stale>,
}

/// A hot function whose counts would be ignored.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Stale {
    /// Its name.
    #[serde(flatten)]
    pub label: Label,
    /// Its part of the hot counts.
    pub share: f64,
    /// Why.
    pub reason: Staleness,
}

/// Why a function's counts would be ignored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Staleness {
    /// Its control flow has changed.
    Changed,
    /// No function has its name.
    Missing,
}

/// What a profile lacks that an earlier one had, as when shards of a training run go missing.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Loss {
    /// The part by which the sum of all counts fell; zero if it rose.
    pub lost_counts_share: f64,
    /// The part of the earlier hot functions that no longer ran.
    pub lost_functions_share: f64,
    /// How many functions were hot.
    pub hot_functions: usize,
    /// How many of those no longer ran.
    pub lost_functions: usize,
    /// The hottest of those.
    pub lost: Vec<Label>,
}

/// The smallest counter that LLVM takes as hot. A profile with no counts cannot be judged.
fn hot_threshold(ranking: &Ranking, what: &str) -> Result<u64> {
    if ranking.total == 0 {
        bail!(Unsupported, "{what} has no counts");
    }
    Ok(Summary::new(ranking.records(), &[HOT_CUTOFF]).hot_threshold().unwrap_or(0).max(1))
}

impl Match {
    /// Checks `profile`, listing up to `limit` stale functions.
    ///
    /// # Errors
    ///
    /// The two are of different kinds, or the binary is damaged or has no profile records.
    pub fn new(profile: &Profile, against: Against, limit: usize) -> Result<Self> {
        let ranking = Ranking::new(profile, Grouping { fold_clones: false, ..Grouping::default() });
        let threshold = hot_threshold(&ranking, "the profile")?;
        let hot_counts = |record: &Function| -> u128 {
            record
                .counts()
                .iter()
                .filter(|&&count| count >= threshold)
                .map(|&count| u128::from(count))
                .sum()
        };
        let hot = ranking
            .records()
            .map(|record| (record, hot_counts(record)))
            .filter(|&(_, counts)| counts > 0);
        let mut hot: Vec<(&Function, u128)> = hot.collect();
        hot.sort_by_key(|&(_, counts)| Reverse(counts));

        let names: HashSet<u64> = hot.iter().map(|(record, _)| record.name.md5()).collect();
        let current: Vec<(u64, u64)> = match against {
            Against::Profile(profile) => {
                profile.functions.iter().map(|f| (f.name.md5(), f.hash)).collect()
            }
            Against::Binary(bytes) => Binary::parse(bytes)?.hashes_of(&names)?,
        };
        let mut hashes: HashMap<u64, Vec<u64>> = HashMap::default();
        for (name, hash) in current.into_iter().filter(|(name, _)| names.contains(name)) {
            hashes.entry(name).or_default().push(hash);
        }
        let staleness = |record: &Function| match hashes.get(&record.name.md5()) {
            None => Some(Staleness::Missing),
            Some(hashes) => (!hashes.contains(&record.hash)).then_some(Staleness::Changed),
        };
        let stale: Vec<_> = hot
            .iter()
            .filter_map(|&(record, counts)| Some((record, counts, staleness(record)?)))
            .collect();
        let all: u128 = hot.iter().map(|&(_, counts)| counts).sum();
        let row = |&(record, counts, reason): &(&Function, u128, Staleness)| Stale {
            label: Label::new(record.name.as_bytes()),
            share: share(counts, all),
            reason,
        };
        Ok(Self {
            matched_share: share(
                all - stale.iter().map(|&(_, counts, _)| counts).sum::<u128>(),
                all,
            ),
            hot_functions: hot.len(),
            stale_functions: stale.len(),
            stale: stale.iter().take(limit).map(row).collect(),
        })
    }
}

impl Loss {
    /// Compares `profile` with the earlier `baseline`, listing up to `limit` lost functions.
    ///
    /// # Errors
    ///
    /// Their counters are of different kinds.
    pub fn new(profile: &Profile, baseline: &Profile, limit: usize) -> Result<Self> {
        let [now, before] =
            [profile, baseline].map(|profile| Ranking::new(profile, Grouping::default()));
        let threshold = hot_threshold(&before, "the baseline")?;
        let groups_now = now.by_key();
        let hot = before.groups.iter().filter(|group| group.max_count() >= threshold);
        let lost: Vec<_> = hot
            .clone()
            .filter(|group| groups_now.get(&group.key).is_none_or(|now| now.counts == 0))
            .collect();
        let hot_functions = hot.count();
        Ok(Self {
            lost_counts_share: share(before.total.saturating_sub(now.total), before.total),
            lost_functions_share: share(lost.len() as u128, hot_functions as u128),
            hot_functions,
            lost_functions: lost.len(),
            lost: lost.iter().take(limit).map(|group| Label::new(group.name)).collect(),
        })
    }
}
