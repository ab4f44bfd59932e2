use core::fmt;
use core::num::NonZeroU64;

use crate::{Header, HeaderField};

/// Tells a profile that has grown from a new one. profmill's runtime picks it at random when it
/// puts a profile in a file, and keeps it while it adds runs or later dumps to that profile.
///
/// It is one word, in a place that LLVM's readers pass over: see [`SeriesPlace`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Series(NonZeroU64);

/// The top byte of a series. No address and no count, which other writers leave there, has it.
const MARK: u64 = b's' as u64;

impl Series {
    /// The series that the high 56 of these `bits` make.
    pub const fn from_random(bits: u64) -> Self {
        Self(NonZeroU64::MIN.saturating_add((MARK << 56 | bits >> 8) - 1))
    }

    /// The series that `word` holds, if it is one.
    pub const fn from_word(word: u64) -> Option<Self> {
        match NonZeroU64::new(word) {
            Some(series) if word >> 56 == MARK => Some(Self(series)),
            _ => None,
        }
    }

    /// The word that stands for it in a file.
    pub const fn word(self) -> u64 {
        self.0.get()
    }
}

impl fmt::Display for Series {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:016x}", self.0)
    }
}

/// Where a profile keeps its [`Series`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SeriesPlace {
    /// In [`HeaderField::NamesDelta`].
    Header,
    /// In the first word of the padding before the counters. That is for a profile without
    /// records, whose `NamesDelta` must be zero for LLVM to correlate it with a binary.
    Padding,
}

impl SeriesPlace {
    /// The place in a profile with this header.
    pub fn of(header: &Header) -> Self {
        if header[HeaderField::NumData] == 0 { Self::Padding } else { Self::Header }
    }
}
