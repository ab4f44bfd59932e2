//! The totals and hotness thresholds that compilers take from a profile.
//!
//! LLVM works them out in `llvm/lib/ProfileData/ProfileSummaryBuilder.cpp`.

use std::io::{self, Write};

use serde::Serialize;

use crate::counters::profile::Function;
use crate::support::short_sort::ShortSort;

/// The shares of all counts, in millionths, for which an indexed profile stores thresholds.
pub(crate) const DEFAULT_CUTOFFS: [u32; 16] = [
    10_000, 100_000, 200_000, 300_000, 400_000, 500_000, 600_000, 700_000, 800_000, 900_000,
    950_000, 990_000, 999_000, 999_900, 999_990, 999_999,
];

/// LLVM takes the counters that make up this many millionths of all counts as hot.
pub(crate) const HOT_CUTOFF: u32 = 990_000;

/// Totals over a set of functions. Pseudo-count records are in none of them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub(crate) struct Summary {
    /// The number of records.
    pub functions: u64,
    /// The number of counters.
    pub counters: u64,
    /// The largest counter 0.
    pub max_first_count: u64,
    /// The largest of the other counters.
    pub max_internal_count: u64,
    /// The sum of the counters. It wraps, as LLVM's does.
    pub total_count: u64,
    /// One entry for each cutoff that was asked for, smallest first.
    pub cutoffs: Vec<Cutoff>,
}

/// The fewest counters that hold a given share of all counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Cutoff {
    /// The share, in millionths.
    pub share: u32,
    /// The smallest of those counters.
    pub min_count: u64,
    /// How many they are.
    pub counters: u64,
}

/// A [`Summary`] in the making.
#[derive(Default)]
pub(crate) struct Summing<'a> {
    so_far: Summary,
    nonzero: Vec<u64>,
    cutoffs: &'a [u32],
}

impl<'a> Summing<'a> {
    pub fn new(cutoffs: &'a [u32]) -> Self {
        Self { cutoffs, ..Self::default() }
    }

    #[inline]
    pub fn add(&mut self, function: &Function) {
        let (summary, counts) = (&mut self.so_far, function.counts());
        let Some((&first, internal)) = counts.split_first() else { return };
        summary.functions += 1;
        summary.counters += counts.len() as u64;
        summary.max_first_count = summary.max_first_count.max(first);
        summary.max_internal_count =
            internal.iter().copied().fold(summary.max_internal_count, u64::max);
        summary.total_count = counts.iter().copied().fold(summary.total_count, u64::wrapping_add);
        if !self.cutoffs.is_empty() {
            self.nonzero.extend(counts.iter().copied().filter(|&count| count != 0));
        }
    }

    pub fn finish(self) -> Summary {
        let cutoffs = thresholds(self.nonzero, self.so_far.total_count, self.cutoffs);
        Summary { cutoffs, ..self.so_far }
    }
}

impl Summary {
    /// Sums up `functions`, with a threshold for each share in `cutoffs`.
    pub fn new<'a>(functions: impl Iterator<Item = &'a Function>, cutoffs: &[u32]) -> Self {
        let mut summing = Summing::new(cutoffs);
        functions.for_each(|function| summing.add(function));
        summing.finish()
    }

    /// The largest counter.
    pub fn max_count(&self) -> u64 {
        self.max_first_count.max(self.max_internal_count)
    }

    /// The smallest hot count, if some cutoff reaches [`HOT_CUTOFF`].
    pub fn hot_threshold(&self) -> Option<u64> {
        self.cutoffs.iter().find(|cutoff| cutoff.share >= HOT_CUTOFF).map(|cutoff| cutoff.min_count)
    }
}

pub(crate) fn thresholds(mut counts: Vec<u64>, total: u64, shares: &[u32]) -> Vec<Cutoff> {
    counts.sort_unstable();
    let mut shares = shares.to_vec();
    shares.short_sort_by_key(|&share| share);
    let mut equal_runs = counts.chunk_by(u64::eq).rev();
    let (mut sum, mut min_count, mut counters) = (0u64, 0, 0);
    let threshold = |share: u32| {
        let wanted = u128::from(total) * u128::from(share) / 1_000_000;
        while u128::from(sum) < wanted
            && let Some(run) = equal_runs.next()
        {
            min_count = run[0];
            sum = sum.wrapping_add(min_count.wrapping_mul(run.len() as u64));
            counters += run.len() as u64;
        }
        Cutoff { share, min_count, counters }
    };
    shares.into_iter().map(threshold).collect()
}

/// Prints `cutoffs`, which are of this many `counters`, in the words of llvm-profdata.
pub(crate) fn write_cutoffs(
    cutoffs: &[Cutoff],
    counters: u64,
    out: &mut impl Write,
) -> io::Result<()> {
    writeln!(out, "Detailed summary:")?;
    for cutoff in cutoffs {
        // LLVM works this out in single precision, which shows in the last digit.
        let part = 100.0 * cutoff.counters as f32 / counters.max(1) as f32;
        writeln!(
            out,
            "{} blocks ({part:.2}%) with count >= {} account for {}% of the total counts.",
            cutoff.counters,
            cutoff.min_count,
            f64::from(cutoff.share) / 1e4
        )?;
    }
    Ok(())
}
