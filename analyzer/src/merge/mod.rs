//! One merger for every family of profile. It takes inputs from any number of threads and in any
//! order, and its result depends only on which inputs it took.
//!
//! Each family adds up its own inputs, and each kind within it apart. Which kind wins need then not
//! be known until the end, when the commonest does.

pub mod merged;
pub mod output;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Mutex;

use self::merged::{Merge, Merged, Winner};
use crate::account::fate::{Counted, Fate};
use crate::account::format::Format;
use crate::account::kind::{Family, Kind};
use crate::binary::build_id::Builds;
use crate::counters::merge::{CounterMerger, CounterOptions};
use crate::error::{Remedy, Result, error};
use crate::input::{Opened, Receiver, identify, open};
use crate::samples::SampleMerger;
use crate::support::inflation::Inflation;
use crate::support::parallel::lock;
use crate::timers::Times;

/// How to merge.
#[derive(Clone, Default)]
pub struct MergeOptions {
    /// Which builds to take, and whether to keep them apart.
    pub builds: Builds,
    /// Count only inputs of this kind. `None` takes the kind that most inputs have.
    pub kind: Option<Kind>,
    /// What concerns counters alone.
    pub counters: CounterOptions,
}

/// Adds up profiles of any family, format and version.
///
/// ```
/// use profmill_analyzer::{Fate, Merger};
///
/// let merger = Merger::default();
/// for weight in [1, 10] {
///     assert!(matches!(merger.add(b"main\n0x1234\n2\n1\n5\n", weight), Fate::Merged(_)));
/// }
/// let merged = merger.finish()?.into_one().into_counters()?;
/// assert_eq!(merged.profile.functions[0].counters, [11, 55]);
/// # Ok::<(), profmill_analyzer::Error>(())
/// ```
#[derive(Default)]
pub struct Merger {
    builds: Builds,
    kind: Option<Kind>,
    counters: CounterMerger,
    samples: SampleMerger,
    timers: Mutex<Times>,
    inputs_by_kind: Mutex<BTreeMap<Kind, usize>>,
}

impl Merger {
    /// A merger with nothing in it.
    pub fn new(MergeOptions { builds, kind, counters }: MergeOptions) -> Self {
        Self {
            counters: CounterMerger::new(counters, builds.clone()),
            builds,
            kind,
            ..Self::default()
        }
    }

    /// Adds one profile, which may be compressed, `weight` times: all of it or none.
    ///
    /// This uses rayon's threads and may wait for another caller, so do not call it from them.
    pub fn add(&self, stored: &[u8], weight: u64) -> Fate {
        match open(stored, Family::ALL) {
            Ok(Some((plain, format))) => {
                self.add_as(format, &plain, weight, &mut Inflation::of(stored))
            }
            Ok(None) => Fate::Empty,
            Err(error) => Fate::Rejected(error),
        }
    }

    /// As [`Self::add`], for a profile that the caller has decompressed from `stored_size` bytes.
    /// It may grow only as far as that size allows.
    pub fn add_decompressed(&self, plain: &[u8], stored_size: usize, weight: u64) -> Fate {
        match identify("", plain).format(plain) {
            Ok(Some(format)) => {
                self.add_as(format, plain, weight, &mut Inflation::of_size(stored_size as u64))
            }
            Ok(None) => Fate::Empty,
            Err(error) => Fate::Rejected(error),
        }
    }

    fn add_as(&self, format: Format, plain: &[u8], weight: u64, inflation: &mut Inflation) -> Fate {
        let fate = match (format.family(), &self.builds) {
            (Family::Counters, _) => self.counters.add(format, plain, weight, inflation),
            (Family::Samples, Builds::Together | Builds::ApartIfKnown) => {
                self.samples.add(format, plain, weight, inflation)
            }
            (Family::Samples, Builds::Matching(_)) => Ok(Fate::OtherBuild),
            // Samples differ from run to run, so they have no fingerprint either.
            (Family::Samples, Builds::Apart) => {
                let error = error!(Unsupported, "a sample profile names no build");
                Err(error.with_remedy(Remedy::NameTheBuild))
            }
            (Family::Timers, builds) => {
                lock(&self.timers).add_within(plain, weight, inflation).map(|fate| match fate {
                    Fate::Merged(counted) if !counted.builds.iter().any(|id| builds.wants(id)) => {
                        Fate::OtherBuild
                    }
                    fate => fate,
                })
            }
        };
        if let Ok(Fate::Merged(Counted { kind: Some(kind), .. })) = fate {
            *lock(&self.inputs_by_kind).entry(kind.in_a_merge()).or_default() += 1;
        }
        fate.unwrap_or_else(Fate::Rejected)
    }

    /// Ends the merge.
    ///
    /// # Errors
    ///
    /// Builds are kept apart, and one has counters of two kinds.
    pub fn finish(self) -> Result<Merge> {
        let winner = self.winner();
        let wins = |kind: Kind| winner.loses(kind).is_none();
        let counters = self.counters.finish(|kind| wins(Kind::Counters(kind)))?;
        let samples = self.samples.finish(|kind| wins(Kind::Samples(kind)));
        let mut results = Vec::from_iter(samples.map(Merged::Samples));

        let times = std::mem::take(&mut *lock(&self.timers));
        if !times.is_empty() && wins(Kind::Timers) {
            if self.builds == Builds::Together {
                results.push(Merged::Timers { program: None, times });
            } else {
                let wanted = times.by_program().into_iter().filter(|(id, _)| self.builds.wants(id));
                results
                    .extend(wanted.map(|(id, times)| Merged::Timers { program: Some(id), times }));
            }
        }
        // Profiles with no functions go with any kind, and have only binary IDs to give.
        let has_others = !results.is_empty() && self.builds != Builds::Apart;
        let counters = counters.into_iter().filter(|_| !has_others).map(Merged::Counters);
        Ok(Merge { results: counters.chain(results).collect(), winner })
    }

    /// Of kinds that are equally common, counters go before other families and a host before a GPU.
    fn winner(&self) -> Winner {
        let is_on_host =
            |kind: &Kind| !matches!(kind, Kind::Counters(kind) if kind.device().is_some());
        let votes = lock(&self.inputs_by_kind);
        let commonest = votes
            .iter()
            .max_by_key(|&(kind, inputs)| (inputs, Reverse(kind.family()), is_on_host(kind)));
        match (self.kind, commonest, &self.builds) {
            (Some(kind), ..) | (None, Some((&kind, _)), Builds::Together) => {
                Winner::Kind(kind.in_a_merge())
            }
            (None, Some((&kind, _)), Builds::Matching(_)) => Winner::FamilyOf(kind),
            // Samples have no builds to keep their kinds apart by.
            (None, Some((&kind @ Kind::Samples(_), _)), Builds::ApartIfKnown) => Winner::Kind(kind),
            (None, Some((&kind, _)), Builds::ApartIfKnown) => Winner::FamilyOf(kind),
            _ => Winner::All,
        }
    }
}

impl Receiver for Merger {
    fn add(&self, profile: Opened) -> Fate {
        self.add_as(profile.format, profile.bytes, profile.arrival.weight, profile.inflation)
    }
}
