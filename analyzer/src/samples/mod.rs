//! Sample profiles, in LLVM's text and binary formats and GCC's AutoFDO format. They count samples
//! by source line, so unlike instrumentation counters, those of a function's clones can be added.
//!
//! LLVM defines its text in `llvm/include/llvm/ProfileData/SampleProfReader.h`, and GCC its format
//! in `gcc/auto-profile.cc`.
//!
//! ```
//! use profmill_analyzer::Merger;
//!
//! let merger = Merger::default();
//! merger.add(b"parse:10:1\n 1: 10\n", 1);
//! merger.add(b"parse.isra.0:5:1\n 1: 5\n", 1);
//!
//! let mut merged = merger.finish()?.into_one();
//! merged.fold_clones();
//! let text = merged.usual_output().to_bytes()?;
//! assert_eq!(text, b"parse:15:2\n 1: 15\n");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod binary;
mod context;
mod convert;
mod fold;
mod gcc_read;
mod gcc_write;
mod merge;
mod model;
mod overlap;
mod show;
mod summary;
mod text_read;
mod text_write;

use std::io::{self, Write};

use serde::Serialize;

pub(crate) use binary::format_of as binary_format_of;
pub(crate) use gcc_read::starts_as_profile as starts_as_gcc_profile;
pub use merge::SampleMerge;
pub(crate) use merge::SampleMerger;
pub use model::{Body, Inlined, Line, Location, Notes, Samples, Symbol, Target};
pub use overlap::{SampleOverlapOptions, overlap};
pub use show::{SamplesJson, show};
pub use summary::SampleSummary;
pub(crate) use text_read::{
    may_be_profile as may_be_text_profile, starts_as_profile as starts_as_text_profile,
};

use crate::account::format::Format;
use crate::error::Result;
use crate::support::inflation::Inflation;

/// What `-funique-internal-linkage-names` puts in the names of static functions.
const UNIQUE_SUFFIX: &str = ".__uniq.";

const GCC_MAGIC: &[u8] = b"adcg";

/// The tags of the sections of a GCC file.
mod tag {
    pub const SUMMARY: u32 = 0xa800_0000;
    pub const NAMES: u32 = 0xaa00_0000;
    pub const FUNCTIONS: u32 = 0xac00_0000;
    pub const MODULES: u32 = 0xae00_0000;
    pub const WORKING_SET: u32 = 0xaf00_0000;
    /// Not a section: it says that a value is the target of a call.
    pub const CALL_TARGET: u32 = 7;
}

/// A format that sample profiles are read from and written in. A merge gets the last of its inputs'.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum SampleFormat {
    /// For GCC 11 and older.
    Gcc1,
    /// For GCC 12 to 15.
    Gcc2,
    /// For GCC 16. It alone has the source file of each function.
    Gcc3,
    /// For clang and rustc. It has no room for pseudo-probes or calling contexts.
    Binary,
    /// For clang and rustc.
    Text,
    /// For clang and rustc. It alone has [`Notes`].
    #[serde(rename = "extbinary")]
    ExtBinary,
    /// The same, with every section compressed.
    #[serde(rename = "compressed_extbinary")]
    CompressedExtBinary,
}

impl SampleFormat {
    /// The GCC format with this version number.
    pub fn gcc(version: u32) -> Option<Self> {
        [Self::Gcc1, Self::Gcc2, Self::Gcc3]
            .into_iter()
            .find(|format| format.gcc_version() == Some(version))
    }

    /// Its version number, if it is GCC's.
    pub fn gcc_version(self) -> Option<u32> {
        (self <= Self::Gcc3).then_some(self as u32 + 1)
    }

    /// Whether it has room for [`Notes`].
    pub fn is_extensible(self) -> bool {
        self >= Self::ExtBinary
    }
}

/// Reads one profile, of one of this family's formats.
pub(crate) fn read(
    format: Format,
    bytes: &[u8],
    inflation: &mut Inflation,
) -> Result<(Samples, SampleFormat)> {
    let (mut samples, format) = match format {
        Format::AutoFdo => gcc_read::read(bytes, inflation)?,
        Format::SampleBinary => binary::read_plain(bytes, inflation)?,
        Format::SampleExtBinary => binary::read_extensible(bytes, inflation)?,
        _ => (text_read::read(bytes, inflation)?, SampleFormat::Text),
    };
    samples.normalize();
    Ok((samples, format))
}

/// Writes `samples`. Functions that `format` cannot tell apart are added together.
/// `out` gets many small writes, so it should be buffered.
///
/// # Errors
///
/// `out` fails, or `format` cannot hold something in them, such as a calling context.
pub fn write(samples: &Samples, format: SampleFormat, out: &mut impl Write) -> io::Result<()> {
    let samples = samples.coarsened(format);
    match (format.gcc_version(), format) {
        (Some(version), _) => gcc_write::write(&samples, version, out),
        (None, SampleFormat::Text) => text_write::write(&samples, out),
        (None, SampleFormat::Binary) => binary::write_plain(&samples, out),
        (None, _) => binary::write_extensible(&samples, format, out),
    }
}
