//! Words for where the binaries and the profile disagree, and whether that matters.

use std::fmt::Display;

use itertools::Itertools;
use serde::Serialize;

use super::join::{Fit, Mismatch, MismatchKind};
use crate::symbols::demangle::Demangled;
use crate::words::{count, some_of};

/// The functions of one binary that mismatch in one way.
#[derive(Debug, Serialize)]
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
    pub const ALL: [Self; 3] = [Self::Stale, Self::Namesake, Self::UnusedCopy];

    /// What became of so many functions.
    pub fn describe(self, functions: usize) -> String {
        let meaning = match self {
            Self::Stale => {
                "changed after the run, and the counts are lost: run this build, and delete older profiles"
            }
            Self::Namesake => {
                "did not run, and cannot be told from a namesake that ran in another binary"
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
        let (binaries, builds) = (some_of(binaries), some_of(&self.missing_builds));
        Some(if self.is_wrong_binary {
            format!("the profile is not from {binaries}: no function is in both")
        } else if self.is_other_build {
            format!(
                "the profile is from build {builds}, and {binaries} is another: it was rebuilt, or is the wrong binary"
            )
        } else if !self.missing_builds.is_empty() {
            format!(
                "the profile also has counts from {} ({builds}); name their binaries or folder to see those",
                count(self.missing_builds.len(), "other build")
            )
        } else {
            return None;
        })
    }
}
