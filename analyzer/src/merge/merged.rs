//! What a merger made.

use crate::account::Account;
use crate::account::fate::{Counted, Fate, Input, Mismatch};
use crate::account::kind::{Family, Kind};
use crate::binary::build_id::BuildId;
use crate::counters::merge::CounterMerge;
use crate::counters::profile::Profile;
use crate::error::{Error, Remedy, Result};
use crate::samples::SampleMerge;
use crate::symbols::name::Name;
use crate::timers::Times;

/// What a [`Merger`](crate::Merger) made.
#[derive(Default)]
pub struct Merge {
    /// At most one result, unless builds were kept apart: then one for each build and family.
    pub results: Vec<Merged>,
    pub(super) winner: Winner,
}

/// Which kinds a merge counts.
#[derive(Clone, Copy, Default)]
pub(super) enum Winner {
    /// Each build has its own.
    #[default]
    All,
    /// Each build has its own, but all are of one family.
    FamilyOf(Kind),
    Kind(Kind),
}

/// One merged profile.
pub enum Merged {
    /// Of instrumentation profiles.
    Counters(CounterMerge),
    /// Of sample profiles.
    Samples(SampleMerge),
    /// Of timer files.
    Timers {
        /// The program that ran, if builds were kept apart.
        program: Option<BuildId>,
        /// The sum.
        times: Times,
    },
}

impl Winner {
    /// The kind that `kind` loses to, if any.
    pub fn loses(self, kind: Kind) -> Option<Kind> {
        match self {
            Self::All => None,
            Self::FamilyOf(winner) => (winner.family() != kind.family()).then_some(winner),
            Self::Kind(winner) => (winner != kind.in_a_merge()).then_some(winner),
        }
    }
}

impl Merge {
    /// Settles the fates of `inputs`: only now is it known which were of the losing kinds.
    pub fn settle(&self, mut inputs: Vec<Input>) -> Vec<Input> {
        for input in &mut inputs {
            if let Fate::Merged(Counted { kind: Some(kind), .. }) = input.fate
                && let Some(winner) = self.winner.loses(kind)
            {
                input.fate = Fate::Rejected(clash(kind, winner));
            }
        }
        inputs
    }

    /// The account of this merge, which took `inputs`.
    pub fn account(&self, inputs: Vec<Input>) -> Account {
        let results = self.results.iter();
        Account {
            inputs: self.settle(inputs),
            mismatches: results.clone().flat_map(Merged::mismatches).cloned().collect(),
            saturated: results.flat_map(Merged::saturated).cloned().collect(),
        }
    }

    /// See [`Merged::fold_clones`].
    pub fn fold_clones(&mut self) {
        self.results.iter_mut().for_each(Merged::fold_clones);
    }

    /// The result of a merge that did not keep builds apart: no counters if nothing was added.
    pub fn into_one(self) -> Merged {
        self.into_one_or_empty(Family::Counters)
    }

    /// As [`Self::into_one`], with an empty profile of `family` if nothing was added.
    pub fn into_one_or_empty(self, family: Family) -> Merged {
        self.results.into_iter().next().unwrap_or_else(|| match family {
            Family::Counters => Merged::Counters(CounterMerge::default()),
            Family::Samples => Merged::Samples(SampleMerge::default()),
            Family::Timers => Merged::Timers { program: None, times: Times::default() },
        })
    }
}

fn clash(kind: Kind, winner: Kind) -> Error {
    let error = kind.clash_with(winner);
    match (kind.family(), winner.family()) {
        (Family::Counters, Family::Counters) => error.with_remedy(Remedy::KeepBuildsApart),
        (one, other) if one != other => error.with_remedy(Remedy::ChooseFamily),
        _ => error,
    }
}

impl Merged {
    /// Its family.
    pub fn family(&self) -> Family {
        match self {
            Self::Counters(_) => Family::Counters,
            Self::Samples(_) => Family::Samples,
            Self::Timers { .. } => Family::Timers,
        }
    }

    /// What its figures mean, if it has any.
    pub fn kind(&self) -> Option<Kind> {
        match self {
            Self::Counters(CounterMerge { profile, .. }) => {
                (!profile.functions.is_empty()).then(|| Kind::Counters(profile.kind()))
            }
            Self::Samples(merge) => Some(Kind::Samples(merge.kind)),
            Self::Timers { .. } => Some(Kind::Timers),
        }
    }

    /// Its build, if builds were kept apart.
    pub fn build(&self) -> Option<&BuildId> {
        match self {
            Self::Counters(CounterMerge { build, .. }) | Self::Timers { program: build, .. } => {
                build.as_ref()
            }
            Self::Samples(_) => None,
        }
    }

    /// The functions whose records disagreed, by name.
    pub fn mismatches(&self) -> &[Mismatch] {
        match self {
            Self::Counters(CounterMerge { mismatches, .. })
            | Self::Samples(SampleMerge { mismatches, .. }) => mismatches,
            Self::Timers { .. } => &[],
        }
    }

    /// The functions with a sum that reached the largest possible count, by name.
    pub fn saturated(&self) -> &[Name] {
        match self {
            Self::Counters(CounterMerge { saturated, .. })
            | Self::Samples(SampleMerge { saturated, .. }) => saturated,
            Self::Timers { .. } => &[],
        }
    }

    /// Adds each clone's samples to its parent's, where a compiler looks for them. Counters must
    /// keep their exact names, and times have no names yet, so only reports fold those.
    pub fn fold_clones(&mut self) {
        match self {
            Self::Samples(merge) => merge.fold_clones(),
            Self::Counters(_) | Self::Timers { .. } => {}
        }
    }

    /// The merge, for a caller that can only use counters.
    ///
    /// # Errors
    ///
    /// It is of another family.
    pub fn into_counters(self) -> Result<CounterMerge> {
        match self {
            Self::Counters(merge) => Ok(merge),
            other => Err(other.family().instead_of(&[Family::Counters])),
        }
    }

    /// The merge, for a caller that can only use timers.
    ///
    /// # Errors
    ///
    /// It is of another family.
    pub fn into_times(self) -> Result<Times> {
        match self {
            Self::Timers { times, .. } => Ok(times),
            other => Err(other.family().instead_of(&[Family::Timers])),
        }
    }

    /// The merge in the form that [`report`](crate::report) takes.
    ///
    /// # Errors
    ///
    /// It is of timers, whose functions have no names without their binaries.
    pub fn into_profile(self) -> Result<Profile> {
        match self {
            Self::Counters(merge) => Ok(merge.profile),
            Self::Samples(merge) => Ok(merge.samples.to_profile()),
            Self::Timers { .. } => {
                Err(Family::Timers.instead_of(&[Family::Counters, Family::Samples]))
            }
        }
    }
}
