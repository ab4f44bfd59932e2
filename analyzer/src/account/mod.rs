//! What became of each input.

pub mod kind;

use std::fmt;

use serde::ser::SerializeStruct;
use serde::{Serialize, Serializer};

use crate::account::kind::Kind;
use crate::binary::build_id::BuildId;
use crate::counters::merge::{Merge, Mismatch};
use crate::error::{Cause, Error, error};
use crate::input::format::Format;
use crate::symbols::name::Name;

/// What became of one input.
#[derive(Clone, Debug, PartialEq)]
pub enum Fate {
    /// All of it was added.
    Merged(Counted),
    /// It had no profile in it, as when its program was killed before it wrote anything.
    Empty,
    /// It is from a build that was not asked for.
    OtherBuild,
    /// None of it was added.
    Rejected(Error),
}

/// What a merged input held.
#[derive(Clone, Debug, PartialEq)]
pub struct Counted {
    /// Its format.
    pub format: Format,
    /// The version of that format; zero for text.
    pub version: u32,
    /// What its counters mean, if it has any.
    pub kind: Option<Kind>,
    /// The builds that it has counts of.
    pub builds: Vec<BuildId>,
    /// The sum of its counters, times its weight.
    pub total: u128,
    /// Its functions that were left out for a counter above 2^56.
    pub dropped: Vec<Name>,
}

impl Counted {
    pub(crate) fn new(format: Format, version: u32, kind: Option<Kind>) -> Self {
        Self { format, version, kind, builds: Vec::new(), total: 0, dropped: Vec::new() }
    }
}

/// One input of a merge.
#[derive(Clone, Debug)]
pub struct Input {
    /// What its user calls it.
    pub path: String,
    /// How many times it was to count.
    pub weight: u64,
    /// What [`Merger::add`](crate::Merger::add) said of it.
    pub fate: Fate,
}

impl Input {
    /// About the bytes that it takes in an account.
    pub(crate) fn memory_size(&self) -> usize {
        let fate = match &self.fate {
            Fate::Merged(counted) => {
                counted.builds.iter().map(|id| size_of_val(id) + id.as_bytes().len()).sum()
            }
            Fate::Rejected(error) => error.to_string().len(),
            Fate::Empty | Fate::OtherBuild => 0,
        };
        size_of::<Self>() + self.path.len() + fate
    }
}

/// How many inputs met each fate. It displays as a phrase for a summary line.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Tally {
    /// Inputs that were added.
    pub merged: usize,
    /// Inputs with no profile in them.
    pub empty: usize,
    /// Inputs from builds that were not asked for.
    pub other_build: usize,
    /// Inputs that were left out.
    pub rejected: usize,
}

/// The fate of every input of a finished merge. It serializes as the merge report.
#[derive(Clone, Debug)]
pub struct Account {
    /// In the order given.
    pub inputs: Vec<Input>,
    /// The mismatches of all results.
    pub mismatches: Vec<Mismatch>,
    /// The saturated functions of all results.
    pub saturated: Vec<Name>,
}

impl Account {
    /// Settles the account: only now is it known which inputs were of the losing kinds.
    pub fn new(mut inputs: Vec<Input>, merge: &Merge) -> Self {
        for input in &mut inputs {
            if let (Fate::Merged(Counted { kind: Some(kind), .. }), Some(winner)) =
                (&input.fate, merge.winning_kind)
                && *kind != winner
            {
                input.fate = Fate::Rejected(error!(
                    Incompatible,
                    "its {kind} counters cannot be added to the {winner} counters of the other \
                     inputs; merge them apart, or use --by-build-id"
                ));
            }
        }
        let results = merge.results.iter();
        Self {
            inputs,
            mismatches: results.clone().flat_map(|result| result.mismatches.clone()).collect(),
            saturated: results.flat_map(|result| result.saturated.clone()).collect(),
        }
    }

    /// Counts the inputs by fate.
    pub fn tally(&self) -> Tally {
        let mut tally = Tally::default();
        for input in &self.inputs {
            *match input.fate {
                Fate::Merged(_) => &mut tally.merged,
                Fate::Empty => &mut tally.empty,
                Fate::OtherBuild => &mut tally.other_build,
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

    /// The inputs that were left out, each with the reason.
    pub fn rejected(&self) -> impl Iterator<Item = (&Input, &Error)> {
        self.inputs.iter().filter_map(|input| match &input.fate {
            Fate::Rejected(error) => Some((input, error)),
            _ => None,
        })
    }
}

impl Tally {
    /// All the inputs.
    pub fn total(self) -> usize {
        self.merged + self.empty + self.other_build + self.rejected
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plural = if self.total() == 1 { "" } else { "s" };
        write!(formatter, "{} of {} input{plural}", self.merged, self.total())?;
        let others = [
            (self.empty, "empty"),
            (self.other_build, "of other builds"),
            (self.rejected, "rejected"),
        ];
        let others = others
            .iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, what)| format!("{count} {what}"));
        match others.collect::<Vec<_>>().join(", ") {
            others if others.is_empty() => Ok(()),
            others => write!(formatter, " ({others})"),
        }
    }
}

#[derive(Serialize)]
struct Row<'a> {
    path: &'a str,
    weight: u64,
    #[serde(flatten)]
    fate: RowFate<'a>,
}

#[derive(Serialize)]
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
    Rejected {
        cause: Cause,
        reason: String,
    },
}

impl Serialize for Account {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let all: f64 = self.merged().map(|(_, counted)| counted.total as f64).sum();
        let rows = self.inputs.iter().map(|input| {
            let fate = match &input.fate {
                Fate::Merged(counted) => RowFate::Merged {
                    format: counted.format,
                    version: (counted.version != 0).then_some(counted.version),
                    kind: counted.kind,
                    builds: &counted.builds,
                    counts: counted.total.try_into().unwrap_or(u64::MAX),
                    share: counted.total as f64 / all.max(1.0),
                    dropped_functions: &counted.dropped,
                },
                Fate::Empty => RowFate::Empty,
                Fate::OtherBuild => RowFate::OtherBuild,
                Fate::Rejected(error) => {
                    RowFate::Rejected { cause: error.cause(), reason: error.to_string() }
                }
            };
            Row { path: &input.path, weight: input.weight, fate }
        });
        let mut report = serializer.serialize_struct("Account", 4)?;
        report.serialize_field("summary", &self.tally())?;
        report.serialize_field("inputs", &rows.collect::<Vec<_>>())?;
        report.serialize_field("mismatches", &self.mismatches)?;
        report.serialize_field("saturated_functions", &self.saturated)?;
        report.end()
    }
}
