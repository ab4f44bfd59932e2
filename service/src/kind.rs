//! What an upload may hold. These names are stored, so they must never change.

use std::fmt;

use profmill_analyzer::{Family, Kind};
use serde::{Deserialize, Serialize};

const LINES: &str = "lines";
const SOURCE: &str = "source";

/// Only parts of one kind can be added.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(crate) enum StoredKind {
    Profile(Kind),
    /// Line coverage, as an lcov file.
    Lines,
    /// The source files of some line coverage. They are never added up.
    Source,
}

/// One label may be on uploads of each of these, so a download by label says which it wants.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Measure {
    Counts,
    Times,
    Coverage,
}

impl Measure {
    pub fn of(kind: Option<StoredKind>) -> Self {
        match kind {
            None => Self::Counts,
            Some(StoredKind::Lines | StoredKind::Source) => Self::Coverage,
            Some(StoredKind::Profile(kind)) => match kind.family() {
                Family::Counters | Family::Samples => Self::Counts,
                Family::Timers => Self::Times,
            },
        }
    }

    /// Its name, and how a caller asks for it.
    pub fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::Counts => ("counts", "without --times or --coverage"),
            Self::Times => ("times", "with --times or `times=true`"),
            Self::Coverage => ("line coverage", "with --coverage or `coverage=true`"),
        }
    }
}

impl fmt::Display for StoredKind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Profile(kind) => kind.fmt(formatter),
            Self::Lines => formatter.write_str(LINES),
            Self::Source => formatter.write_str(SOURCE),
        }
    }
}

impl TryFrom<String> for StoredKind {
    type Error = profmill_analyzer::Error;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        match &*text {
            LINES => Ok(Self::Lines),
            SOURCE => Ok(Self::Source),
            _ => text.parse().map(Self::Profile),
        }
    }
}

impl From<StoredKind> for String {
    fn from(kind: StoredKind) -> Self {
        kind.to_string()
    }
}
