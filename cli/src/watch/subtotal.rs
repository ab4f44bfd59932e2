//! A merge that later rounds add to.

use anyhow::Result;
use profmill_analyzer::{
    CounterOptions, Fate, Kind, Merge, MergeOptions, Merged, Merger, TraceLimits,
};

pub const ALL_TRACES: TraceLimits = TraceLimits { traces: usize::MAX, length: usize::MAX };

/// A merge so far, as the file that its compiler reads.
#[derive(Clone, Default)]
pub struct Subtotal {
    pub bytes: Vec<u8>,
    pub kind: Option<Kind>,
}

impl Subtotal {
    pub fn of(merged: &Merged) -> Result<Self> {
        Ok(Self { bytes: merged.usual_output().to_bytes()?, kind: merged.kind() })
    }

    /// Adds `more`, which must be of this one's kind, and returns the new sum.
    pub fn add(&mut self, more: &Merged, traces: TraceLimits) -> Result<Merged> {
        let merged = merge(&[&self.bytes, &Self::of(more)?.bytes], traces)?.into_one();
        *self = Self::of(&merged)?;
        Ok(merged)
    }
}

/// Adds up profiles that the watch wrote itself.
pub fn merge(parts: &[&[u8]], traces: TraceLimits) -> Result<Merge> {
    let counters = CounterOptions { traces, ..CounterOptions::default() };
    let merger = Merger::new(MergeOptions { counters, ..MergeOptions::default() });
    for part in parts {
        if let Fate::Rejected(error) = merger.add(part, 1) {
            return Err(error.into());
        }
    }
    Ok(merger.finish()?)
}
