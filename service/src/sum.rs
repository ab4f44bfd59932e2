//! Adds up profiles of one build, whichever sort they are.

use std::io;

use parking_lot::Mutex;
use profmill_analyzer::counters::indexed::IndexedVersion;
use profmill_analyzer::samples::{self, SampleFormat, SampleMerge, SampleMerger};
use profmill_analyzer::timers::{self, Times};
use profmill_analyzer::{Cause, Fate, Merged, Merger, Profile, Result, check_input_start};

use crate::error::refusal;

/// The first release whose indexed version holds binary IDs.
const LLVM_WITH_BINARY_IDS: u32 = 16;

/// The kind of a build that has timer files.
pub(crate) const TIMER: &str = "timer";

pub(crate) struct Sum {
    instrumented: Merger,
    sampled: SampleMerger,
    timed: Mutex<Times>,
}

/// A finished sum.
pub enum Total {
    Instrumented(Merged),
    Sampled(SampleMerge),
    Timed(Times),
}

/// Refuses a file that does not start as any sort of profile.
pub fn check_start(head: &[u8]) -> Result<()> {
    if timers::is_timer_file(head) {
        return Ok(());
    }
    samples::check_input_start(head).or_else(|_| check_input_start(head))
}

/// Sample profiles change with every run, so they have no fingerprint either.
pub fn samples_need_a_key() -> profmill_analyzer::Error {
    refusal(
        Cause::Unsupported,
        "a sample profile names no build; give a key with --build or `build=`",
    )
}

/// The kind of the counts that were added, if there were any.
pub(crate) fn kind_of(fate: Fate) -> Result<Option<String>> {
    match fate {
        Fate::Merged(counted) => Ok(counted.kind.map(|kind| kind.to_string())),
        Fate::Rejected(error) => Err(error),
        Fate::Empty | Fate::OtherBuild => Err(refusal(
            Cause::Truncated,
            "it is empty: its program was probably killed before it wrote anything",
        )),
    }
}

/// Tells apart the sample profiles that cannot be added, or that no one compiler reads.
fn kind_of_samples(plain: &[u8], stored_size: usize) -> Result<String> {
    let alone = SampleMerger::new(false);
    kind_of(alone.add_inflated(plain, stored_size, 1))?;
    let merge = alone.finish()?;
    // What could not be stored would fail each fold of its build.
    let written = merge.output(None).write(&mut io::sink());
    written.map_err(|error| refusal(Cause::Unsupported, error.to_string()))?;
    let SampleMerge { samples, format, .. } = merge;
    let first = samples.functions.first();
    let words = [
        (first.is_some_and(|function| function.symbol.is_context()), "context-sensitive "),
        (first.is_some_and(|function| function.checksum.is_some()), "pseudo-probe "),
        (format != SampleFormat::Text, "GCC "),
        (true, "sample"),
    ];
    Ok(words.into_iter().filter_map(|(applies, word)| applies.then_some(word)).collect())
}

impl Default for Sum {
    /// Clones stay apart in the store, so that reports can list them.
    fn default() -> Self {
        Self::new(false)
    }
}

impl Sum {
    pub fn new(fold_sample_clones: bool) -> Self {
        Self {
            instrumented: Merger::default(),
            sampled: SampleMerger::new(fold_sample_clones),
            timed: Mutex::default(),
        }
    }

    /// Adds all of an inflated profile or none of it, and returns its kind. Only one kind
    /// survives [`Self::finish`], so the caller must see to it that all agree.
    pub fn add(&self, plain: &[u8], stored_size: usize) -> Result<Option<String>> {
        if timers::is_timer_file(plain) {
            return kind_of(self.timed.lock().add(plain, 1)).map(|_| Some(TIMER.into()));
        }
        if !samples::recognizes(plain) {
            return kind_of(self.instrumented.add_inflated(plain, stored_size, 1));
        }
        let kind = kind_of_samples(plain, stored_size)?;
        kind_of(self.sampled.add(plain, 1)).map(|_| Some(kind))
    }

    pub fn finish(self) -> Result<Total> {
        let timed = self.timed.into_inner();
        if !timed.is_empty() {
            return Ok(Total::Timed(timed));
        }
        let sampled = self.sampled.finish()?;
        Ok(if sampled.samples.functions.is_empty() {
            Total::Instrumented(self.instrumented.finish()?.into_one())
        } else {
            Total::Sampled(sampled)
        })
    }
}

impl Total {
    /// As a standard profile, which its compiler reads. Merging that again keeps the version,
    /// and whatever else a compiler is given but the binary IDs.
    pub fn to_stored(&self) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.write(None, &mut bytes).map(|()| bytes)
    }

    pub(crate) fn write(
        &self,
        version: Option<IndexedVersion>,
        out: &mut Vec<u8>,
    ) -> io::Result<()> {
        match self {
            Self::Instrumented(merged) => merged.output(false, version).write(out),
            Self::Sampled(merge) => merge.output(None).write(out),
            Self::Timed(times) => io::Write::write_all(out, &times.to_bytes()),
        }
    }

    /// In hex: those that [`Self::to_stored`] has no room for.
    pub fn binary_ids(&self) -> Vec<String> {
        let Self::Instrumented(merged) = self else { return Vec::new() };
        if merged.version.oldest_llvm() >= LLVM_WITH_BINARY_IDS {
            return Vec::new();
        }
        merged.profile.binary_ids.iter().map(|id| hex::encode(id.as_bytes())).collect()
    }

    pub(crate) fn mismatches(&self) -> Vec<String> {
        let (Self::Instrumented(Merged { mismatches, .. })
        | Self::Sampled(SampleMerge { mismatches, .. })) = self
        else {
            return Vec::new();
        };
        mismatches.iter().map(|mismatch| mismatch.function.to_string()).collect()
    }

    /// `None` for times, whose functions have no names without their binaries.
    pub(crate) fn into_profile(self) -> Option<Profile> {
        match self {
            Self::Instrumented(merged) => Some(merged.profile),
            Self::Sampled(merge) => Some(merge.samples.to_profile()),
            Self::Timed(_) => None,
        }
    }
}
