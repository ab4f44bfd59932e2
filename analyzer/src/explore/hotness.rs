//! How few counters hold how much of the counts, which is how compilers tell hot from cold.

use serde::Serialize;

use super::Explorer;
use crate::counters::profile::Function;
use crate::counters::summary::{Cutoff, HOT_CUTOFF, thresholds};
use crate::samples::Body;

/// LLVM takes the counters outside this many millionths of all counts as cold.
const COLD_CUTOFF: u32 = 999_999;

/// The cumulative curve of a profile's counters, hottest first. In a sample profile, each line
/// is a counter.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Hotness {
    /// How many counters there are.
    pub counters: u64,
    /// By rising share, with one point for each number of counters.
    pub curve: Vec<Cutoff>,
    /// Counters of at least its `min_count` are hot.
    pub hot: Cutoff,
    /// Counters of at most its `min_count` are cold.
    pub cold: Cutoff,
}

impl Explorer<'_> {
    /// See [`Hotness`].
    pub fn hotness(&self) -> Hotness {
        let tail = [999_000, 999_900, 999_990, COLD_CUTOFF, 1_000_000];
        let shares: Vec<u32> = (2_500..999_000).step_by(2_500).chain(tail).collect();
        let mut counts: Vec<u64> = Vec::new();
        match self.samples {
            Some(samples) => samples.functions.iter().for_each(|body| add_lines(body, &mut counts)),
            None => counts.extend(self.ranking.records().flat_map(Function::counts)),
        }
        let counters = counts.len() as u64;
        counts.retain(|&count| count > 0);
        let total = counts.iter().copied().fold(0, u64::wrapping_add);
        let cutoffs = thresholds(counts, total, &shares);
        let at = |share| cutoffs[cutoffs.partition_point(|cutoff| cutoff.share < share)];
        let steps = cutoffs.chunk_by(|a, b| a.counters == b.counters);
        let curve = steps.filter_map(<[_]>::last).filter(|cutoff| cutoff.counters > 0);
        Hotness {
            counters,
            curve: curve.copied().collect(),
            hot: at(HOT_CUTOFF),
            cold: at(COLD_CUTOFF),
        }
    }
}

fn add_lines(body: &Body, counts: &mut Vec<u64>) {
    counts.extend(body.lines.iter().map(|line| line.count));
    body.inlined.iter().for_each(|call| add_lines(&call.body, counts));
}
