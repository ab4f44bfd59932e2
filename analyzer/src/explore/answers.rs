//! The shapes in which JavaScript gets what [`Covered`](super::Covered) knows.

use std::borrow::Cow;

use serde::Serialize;

use crate::coverage::{Mismatches, Totals};

/// How well the binaries and the profiles agree.
#[derive(Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(rename = "Fit"))]
pub struct FitAnswer<'a> {
    /// Why the binaries may not be all those that ran, or not those at all.
    pub doubt: Option<String>,
    /// The gravest first. Only an unused copy is harmless.
    pub mismatches: Vec<Mismatches>,
    /// The binaries that the source showed to be old builds, which are left out.
    pub old_binaries: &'a [String],
}

/// The totals of some files.
#[derive(Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(rename = "Summary"))]
pub struct SummaryAnswer<'a> {
    /// Of all of them together.
    pub totals: Totals,
    /// In order of path.
    pub files: Vec<FileTotals<'a>>,
}

/// The totals of one file.
#[derive(Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct FileTotals<'a> {
    /// The path that it was compiled at.
    pub path: Cow<'a, str>,
    /// Its path from the top of the project, as a patch has it.
    pub name: String,
    /// Its place among all files.
    pub index: usize,
    /// What of it ran.
    pub totals: Totals,
}

/// Which of the given paths is a file's source.
#[derive(Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum SourceMatch {
    /// The place of the path that was found.
    Index(usize),
    /// Why none was.
    Reason(String),
}
