//! Which version to write. The number is more than a layout: clang picks its front-end hash
//! function by it, and llvm-cov the numbering of MC/DC bitmaps.

use std::fmt;
use std::ops::RangeInclusive;

use profmill_layout::{Flags, ValueKind};
use serde::Serialize;

use super::since;
use crate::account::format::Format;
use crate::counters::profile::{Function, Profile};
use crate::error::{Result, bail};

/// An indexed format version that can be written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct IndexedVersion(u32);

/// An LLVM release that changed a format, with the raw and indexed versions that it writes.
struct Release {
    llvm: u32,
    raw: u32,
    indexed: u32,
}

const RELEASES: [Release; 10] = [
    Release { llvm: 12, raw: 5, indexed: 7 },
    Release { llvm: 13, raw: 7, indexed: 7 },
    Release { llvm: 14, raw: 8, indexed: 7 },
    Release { llvm: 15, raw: 8, indexed: 8 },
    Release { llvm: 16, raw: 8, indexed: 9 },
    Release { llvm: 17, raw: 8, indexed: 10 },
    Release { llvm: 18, raw: 9, indexed: 11 },
    Release { llvm: 19, raw: 10, indexed: 12 },
    Release { llvm: 22, raw: 10, indexed: 13 },
    Release { llvm: 23, raw: 11, indexed: 14 },
];

/// From here clang clears the top four bits of its front-end hashes.
const NARROW_HASHES: u32 = 13;

/// The raw version that is written both with and without narrow hashes.
const AMBIGUOUS_RAW: u32 = 10;

impl IndexedVersion {
    /// The oldest that can be written.
    pub const OLDEST: Self = Self(RELEASES[0].indexed);
    /// The newest that can be read or written.
    pub const NEWEST: Self = Self(RELEASES[RELEASES.len() - 1].indexed);
    /// The releases that [`Self::for_llvm`] knows.
    pub const LLVM_RELEASES: RangeInclusive<u32> =
        RELEASES[0].llvm..=RELEASES[RELEASES.len() - 1].llvm;

    /// The version that this LLVM release writes.
    ///
    /// # Errors
    ///
    /// It is not one of [`Self::LLVM_RELEASES`].
    pub fn for_llvm(llvm: u32) -> Result<Self> {
        let (oldest, newest) = Self::LLVM_RELEASES.into_inner();
        match RELEASES.iter().rfind(|release| release.llvm <= llvm) {
            Some(release) if llvm <= newest => Ok(Self(release.indexed)),
            _ => bail!(Unsupported, "expected a major release of LLVM, from {oldest} to {newest}"),
        }
    }

    /// The oldest LLVM release that reads this version.
    pub fn oldest_llvm(self) -> u32 {
        let first = RELEASES.iter().find(|release| release.indexed >= self.0);
        first.expect("every version is some release's").llvm
    }

    /// The number in the file's header.
    pub fn number(self) -> u32 {
        self.0
    }
}

impl fmt::Display for IndexedVersion {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "v{}", self.0)
    }
}

/// What the formats of a merge's inputs say of the compilers that made them.
#[derive(Clone, Copy, Default)]
pub(crate) struct Origins {
    /// The version that the newest of those compilers needs.
    needed: u32,
    /// Whether some input could be from either side of [`NARROW_HASHES`].
    ambiguous: bool,
}

impl Origins {
    pub fn of(format: Format, version: u32) -> Self {
        match format {
            Format::Indexed => Self { needed: version, ambiguous: false },

            Format::Raw => {
                let oldest = RELEASES.iter().find(|release| release.raw >= version);
                let indexed = oldest.map_or(0, |release| release.indexed);
                // Later versions only add room for data, which `choose` looks for.
                Self { needed: indexed.min(NARROW_HASHES), ambiguous: version == AMBIGUOUS_RAW }
            }
            _ => Self { needed: 0, ambiguous: true },
        }
    }

    pub fn add(&mut self, other: Self) {
        self.needed = self.needed.max(other.needed);
        self.ambiguous |= other.ambiguous;
    }

    /// The oldest version that holds `profile` and that its compiler reads correctly,
    /// and whether that rests on so few hashes that it may well be wrong.
    pub fn choose(self, profile: &Profile) -> (IndexedVersion, bool) {
        let mut version = self.needed.max(IndexedVersion::OLDEST.0);
        let mut need =
            |wanted: bool, since: u32| version = version.max(if wanted { since } else { 0 });
        need(profile.flags.has(Flags::TEMPORAL), since::TRACES);
        for extras in profile.functions.iter().filter_map(|function| function.extras.as_deref()) {
            // Version 12 renumbered the MC/DC bitmaps of version 11. Text does not say which it has,
            // and gets the newer.
            need(!extras.bitmap.is_empty(), since::BITMAPS + u32::from(self.ambiguous));
            need(extras.sites[ValueKind::Vtable as usize].count > 0, since::VTABLES);
            need(extras.has_uniformity(), since::UNIFORMITY);
        }
        if version >= NARROW_HASHES || !self.ambiguous || profile.flags.has(Flags::IR) {
            return (IndexedVersion(version), false);
        }
        // An older clang leaves a digest's top four bits clear one time in sixteen.
        match narrow_digests(&profile.functions) {
            0 => (IndexedVersion(version), false),
            digests => (IndexedVersion(NARROW_HASHES), digests < 3),
        }
    }
}

/// How many front-end hashes are digests cut to 60 bits, or zero if any shows another origin.
fn narrow_digests(functions: &[Function]) -> usize {
    let is_rust = |function: &Function| function.name.as_bytes().starts_with(b"_R");
    if functions.iter().any(|function| function.hash >> 60 != 0 || is_rust(function)) {
        return 0;
    }
    functions.iter().filter(|function| is_digest(function.hash)).count()
}

/// clang's hash of a small function is no digest but up to ten six-bit statement codes,
/// the same in every release. Hand-written text profiles have small numbers for hashes.
fn is_digest(hash: u64) -> bool {
    const LAST_CODE: u64 = 32;
    let codes =
        std::iter::successors(Some(hash), |&rest| Some(rest >> 6).filter(|&rest| rest != 0));
    hash >> 44 != 0 && !codes.map(|rest| rest & 63).all(|code| (1..=LAST_CODE).contains(&code))
}
