use std::fmt;

use serde::Serialize;

use super::format::Format;
use super::kind::Kind;
use crate::binary::build_id::BuildId;
use crate::error::Error;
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
    /// It was found in a folder or an archive, and is of a family that was not asked for.
    OtherKind,
    /// It was left out, because its runs may be among the other inputs too.
    MayRepeat(Repeat),
    /// It is some other sort of file, so no counts are lost.
    NotAProfile(Role),
    /// None of it was added, and its counts are lost.
    Rejected(Error),
}

/// What a merged input held.
#[derive(Clone, Debug, PartialEq)]
pub struct Counted {
    /// Its format.
    pub format: Format,
    /// The version of that format; zero for text.
    pub version: u32,
    /// What its figures mean, if it has any.
    pub kind: Option<Kind>,
    /// The builds that it has counts of. For timers, those are the programs that ran.
    pub builds: Vec<BuildId>,
    /// The sum of its counters, samples or nanoseconds, times its weight.
    pub total: u128,
    /// Its functions that were left out for a counter above 2^56.
    pub dropped: Vec<Name>,
}

/// Why an input may hold runs that other inputs hold too.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Repeat {
    /// It is a merge, and its folder has runs.
    MergeBesideRuns,
    /// It is packed, and unpacking it would give a file that its folder has.
    PackedCopy,
    /// A profile was named, and its folder seems to have been given for its binaries.
    BesideBinaries,
}

/// What a file that is no profile may be good for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// An executable, a library or an object file.
    Binary,
    /// Source code.
    Source,
    /// An lcov tracefile.
    Lcov,
    /// Nothing that is known.
    Other,
}

/// One input of a merge.
#[derive(Clone, Debug)]
pub struct Input {
    /// What its user calls it. A member of an archive is `ARCHIVE/MEMBER`.
    pub path: String,
    /// How many times it was to count.
    pub weight: u64,
    /// What became of it.
    pub fate: Fate,
}

/// A function whose records had one hash but not one shape.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Mismatch {
    /// Its name.
    pub function: Name,
    /// What differed.
    pub conflict: Conflict,
}

/// How records of one name and hash disagreed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Conflict {
    /// In their number of counters, or in being pseudo-counts. Whole records were left out.
    Counters,
    /// In the size of their MC/DC bitmaps. The smaller bitmaps were left out.
    Bitmap,
    /// In their number of value sites. The values of those with fewer were left out.
    ValueSites,
    /// In the checksums of a sample profile. All but the hottest were left out.
    Checksum,
}

impl Counted {
    pub(crate) fn new(format: Format, version: u32, kind: Option<Kind>) -> Self {
        Self { format, version, kind, builds: Vec::new(), total: 0, dropped: Vec::new() }
    }
}

impl Input {
    /// About the bytes that it takes in an account.
    pub(crate) fn memory_size(&self) -> usize {
        let fate = match &self.fate {
            Fate::Merged(counted) => {
                counted.builds.iter().map(|id| size_of_val(id) + id.as_bytes().len()).sum()
            }
            Fate::Rejected(error) => error.to_string().len(),
            _ => 0,
        };
        size_of::<Self>() + self.path.len() + fate
    }
}

impl fmt::Display for Repeat {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::MergeBesideRuns => "it is a merge, and may hold the runs that lie beside it",
            Self::PackedCopy => "it may be a packed copy of the file that lies beside it",
            Self::BesideBinaries => "the profile that was named may hold its runs",
        })
    }
}
