//! Whether a training run has lost counts.

use serde::Serialize;

use super::{Grouping, Label, Ranking, share};
use crate::counters::profile::Profile;
use crate::counters::summary::{HOT_CUTOFF, Summary};
use crate::error::{Result, bail};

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
pub(super) fn hot_threshold(ranking: &Ranking, what: &str) -> Result<u64> {
    if ranking.total == 0 {
        bail!(Unsupported, "{what} has no counts");
    }
    Ok(Summary::new(ranking.records(), &[HOT_CUTOFF]).hot_threshold().unwrap_or(0).max(1))
}

impl Loss {
    /// Compares `profile` with the earlier `baseline`, listing up to `limit` lost functions.
    ///
    /// # Errors
    ///
    /// The baseline has no counts.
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
