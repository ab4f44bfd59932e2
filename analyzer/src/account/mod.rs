//! What became of each input, in words that every family of profile shares.

pub mod fate;
pub mod format;
pub mod kind;

use std::fmt;

use serde::{Serialize, Serializer};

use self::fate::{Counted, Fate, Input, Mismatch, Role};
use self::format::Format;
use self::kind::{Family, Kind};
use crate::binary::build_id::BuildId;
use crate::error::{Cause, Error};
use crate::symbols::name::Name;
use crate::words::count;

/// How many inputs met each fate. It displays as a phrase for a summary line.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Tally {
    /// Inputs that were added.
    pub merged: usize,
    /// Inputs with no profile in them.
    pub empty: usize,
    /// Inputs from builds that were not asked for.
    pub other_build: usize,
    /// Inputs of families that were not asked for.
    pub other_kind: usize,
    /// Inputs that were left out so that no run counts twice.
    pub may_repeat: usize,
    /// Inputs whose counts are lost.
    pub rejected: usize,
    /// Files that are no profiles, and so are not in the [`Self::total`].
    pub not_a_profile: usize,
}

/// The fate of every input of a finished merge. It serializes as the merge report.
#[derive(Clone, Debug, Default)]
pub struct Account {
    /// In the order given.
    pub inputs: Vec<Input>,
    /// The mismatches of all results.
    pub mismatches: Vec<Mismatch>,
    /// The saturated functions of all results.
    pub saturated: Vec<Name>,
}

impl Account {
    /// Counts the inputs by fate.
    pub fn tally(&self) -> Tally {
        let mut tally = Tally::default();
        for input in &self.inputs {
            *match input.fate {
                Fate::Merged(_) => &mut tally.merged,
                Fate::Empty => &mut tally.empty,
                Fate::OtherBuild => &mut tally.other_build,
                Fate::OtherKind => &mut tally.other_kind,
                Fate::MayRepeat(_) => &mut tally.may_repeat,
                Fate::NotAProfile(_) => &mut tally.not_a_profile,
                Fate::Rejected(_) => &mut tally.rejected,
            } += 1;
        }
        tally
    }

    /// The inputs that were added.
    pub fn merged(&self) -> impl Iterator<Item = (&Input, &Counted)> {
        self.inputs.iter().filter_map(|input| match &input.fate {
            Fate::Merged(counted) => Some((input, counted)),
            _ => None,
        })
    }

    /// The inputs whose counts are lost, each with the reason.
    pub fn rejected(&self) -> impl Iterator<Item = (&Input, &Error)> {
        self.inputs.iter().filter_map(|input| match &input.fate {
            Fate::Rejected(error) => Some((input, error)),
            _ => None,
        })
    }
}

impl Tally {
    /// All the inputs that are, or should have been, profiles.
    pub fn total(self) -> usize {
        self.merged + self.not_merged().iter().map(|(count, _)| count).sum::<usize>()
    }

    fn not_merged(self) -> [(usize, &'static str); 5] {
        [
            (self.empty, "empty"),
            (self.other_build, "of other builds"),
            (self.other_kind, "of other kinds"),
            (self.may_repeat, "left out"),
            (self.rejected, "rejected"),
        ]
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} of {}", self.merged, count(self.total(), "input"))?;
        let others = self.not_merged().into_iter().filter(|(count, _)| *count > 0);
        match Vec::from_iter(others.map(|(count, what)| format!("{count} {what}"))).join(", ") {
            others if others.is_empty() => Ok(()),
            others => write!(formatter, " ({others})"),
        }
    }
}

/// The fate of every input, as in the command's report.
#[derive(Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(rename = "Account"))]
pub(crate) struct Report<'a> {
    summary: Tally,
    inputs: Vec<Row<'a>>,
    /// Functions whose records had one hash but not one shape, so that some were left out.
    mismatches: &'a [Mismatch],
    saturated_functions: &'a [Name],
}

#[derive(Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(rename = "Input"))]
struct Row<'a> {
    path: &'a str,
    weight: u64,
    #[serde(flatten)]
    fate: RowFate<'a>,
}

#[derive(Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(tag = "fate", rename_all = "snake_case")]
enum RowFate<'a> {
    Merged {
        format: Format,
        version: Option<u32>,
        kind: Option<Kind>,
        builds: &'a [BuildId],
        counts: u64,
        share: f64,
        dropped_functions: &'a [Name],
    },
    Empty,
    OtherBuild,
    OtherKind,
    MayRepeat {
        reason: String,
    },
    NotAProfile {
        role: Role,
    },
    Rejected {
        cause: Cause,
        reason: String,
        offset: Option<u64>,
    },
}

impl Serialize for Account {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        // A project may have counts and times side by side.
        let mut all = [0.0; Family::ALL.len()];
        for (_, counted) in self.merged() {
            all[counted.format.family() as usize] += counted.total as f64;
        }
        let rows = self.inputs.iter().map(|input| {
            let fate = match &input.fate {
                Fate::Merged(counted) => RowFate::Merged {
                    format: counted.format,
                    version: (counted.version != 0).then_some(counted.version),
                    kind: counted.kind,
                    builds: &counted.builds,
                    counts: counted.total.try_into().unwrap_or(u64::MAX),
                    share: counted.total as f64 / all[counted.format.family() as usize].max(1.0),
                    dropped_functions: &counted.dropped,
                },
                Fate::Empty => RowFate::Empty,
                Fate::OtherBuild => RowFate::OtherBuild,
                Fate::OtherKind => RowFate::OtherKind,
                Fate::MayRepeat(repeat) => RowFate::MayRepeat { reason: repeat.to_string() },
                &Fate::NotAProfile(role) => RowFate::NotAProfile { role },
                Fate::Rejected(error) => RowFate::Rejected {
                    cause: error.cause(),
                    reason: error.to_string(),
                    offset: error.offset(),
                },
            };
            Row { path: &input.path, weight: input.weight, fate }
        });
        let (mismatches, saturated_functions) = (&self.mismatches[..], &self.saturated[..]);
        let (summary, inputs) = (self.tally(), rows.collect());
        Report { summary, inputs, mismatches, saturated_functions }.serialize(serializer)
    }
}
