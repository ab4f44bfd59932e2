//! Where the binaries and the profiles disagree, and whether that matters.

use std::fmt::Display;

use itertools::Itertools;
use serde::Serialize;

use crate::binary::build_id::BuildId;
use crate::symbols::demangle::Demangled;
use crate::symbols::name::Name;
use crate::words::{count, some_of};

/// How well the binaries and the profiles agree.
#[derive(Debug, Default, Serialize)]
pub struct Fit {
    /// Whether the profiles have functions, and none of them is in the binaries.
    pub is_wrong_binary: bool,
    /// Whether both sides have build IDs, and they share none.
    pub is_other_build: bool,
    /// The builds that no current binary is, and whose counts were added all the same.
    pub missing_builds: Vec<BuildId>,
    /// The builds that no current binary is, and whose runs were left out.
    pub left_out_builds: Vec<BuildId>,
    /// The binaries that were left out, since they were built from other source.
    pub old_binaries: Vec<String>,
    /// The functions whose counts are in doubt, in the order of the binaries.
    pub mismatches: Vec<Mismatch>,
}

/// A function whose counts are in doubt.
#[derive(Debug, Serialize)]
pub struct Mismatch {
    /// Its name.
    pub function: Name,
    /// The first binary that has it.
    pub binary: String,
    /// Why.
    pub kind: MismatchKind,
}

/// Why a function's counts are in doubt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum MismatchKind {
    /// Harmless: this binary sees an inline function without using it, and another one ran it.
    /// Only llvm-cov's rules report this.
    UnusedCopy,
    /// Another binary has a function of this name, such as its `main`, and the profile does not
    /// say which of them ran.
    Namesake,
    /// The code changed between the run and this build, so its counts are lost.
    Stale,
    /// One of its counts is a difference that came out below zero.
    Negative,
}

/// The functions of one binary that mismatch in one way.
#[derive(Debug, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Mismatches {
    /// In which way.
    pub kind: MismatchKind,
    /// The binary, how many functions, and what that means.
    pub summary: String,
    /// Their readable names.
    pub functions: Vec<String>,
}

impl MismatchKind {
    /// All of them, the gravest first.
    pub const ALL: [Self; 4] = [Self::Stale, Self::Negative, Self::Namesake, Self::UnusedCopy];

    /// What became of so many functions.
    pub fn describe(self, functions: usize) -> String {
        let meaning = match self {
            Self::Stale => {
                "changed after the run, and the counts are lost: run this build, and delete older profiles"
            }
            Self::Negative => {
                "had a count below zero, which is shown as 0. Racing threads are the likely cause: \
                 compile with -fprofile-update=atomic. Otherwise it is longjmp, fork or a killed run"
            }
            Self::Namesake => {
                "cannot be told from a namesake in another binary, and cannot count as run: \
                 give the raw profiles, of binaries that have build IDs"
            }
            Self::UnusedCopy => "left out as an unused copy of inline code, which is harmless",
        };
        format!("{} {meaning}", count(functions, "function"))
    }
}

impl Fit {
    /// The mismatches of one kind, for each binary that has any.
    pub fn by_binary(&self, kind: MismatchKind) -> Vec<Mismatches> {
        let of_kind = self.mismatches.iter().filter(|one| one.kind == kind).collect_vec();
        let name = |one: &&Mismatch| Demangled::new(one.function.as_bytes()).to_string();
        let of_binary = |run: &[&Mismatch]| Mismatches {
            kind,
            summary: format!("{}: {}", run[0].binary, kind.describe(run.len())),
            functions: run.iter().map(name).collect(),
        };
        of_kind.chunk_by(|a, b| a.binary == b.binary).map(of_binary).collect()
    }

    /// Why `binaries` may not be all those that ran, or not those at all.
    pub fn doubt(&self, binaries: &[impl Display]) -> Option<String> {
        let others = [&self.missing_builds[..], &self.left_out_builds].concat();
        let (binaries, builds) = (some_of(binaries), some_of(&others));
        let how_many = count(others.len(), "other build");
        Some(if self.is_other_build {
            format!(
                "the profile is not from {binaries} but from build {builds}: the binary was rebuilt after the run, or is the wrong one"
            )
        } else if self.is_wrong_binary {
            format!("the profile is not from {binaries}: no function is in both")
        } else if !self.missing_builds.is_empty() {
            format!(
                "the profile also has counts from {how_many} ({builds}); name their binaries or folder to see those"
            )
        } else if !others.is_empty() {
            format!(
                "the runs of {how_many} ({builds}) were left out; if those are current, name their binaries or folder"
            )
        } else {
            return None;
        })
    }
}
