//! Sample profiles, in LLVM's text format and GCC's AutoFDO format. They count samples by
//! source line, so unlike instrumentation counters, those of a function's clones can be added.
//!
//! ```
//! use profmill_analyzer::samples::SampleMerger;
//!
//! let merger = SampleMerger::new(true);
//! merger.add(b"parse:10:1\n 1: 10\n", 1);
//! merger.add(b"parse.isra.0:5:1\n 1: 5\n", 1);
//!
//! let mut text = Vec::new();
//! merger.finish()?.output(None).write(&mut text)?;
//! assert_eq!(text, b"parse:15:2\n 1: 15\n");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod convert;
mod fold;
mod gcc_read;
mod gcc_write;
mod merge;
mod model;
mod show;
mod text_read;
mod text_write;

use std::io::{self, Read, Write};

use flate2::bufread::MultiGzDecoder;
use serde::Serialize;

pub use merge::{SampleMerge, SampleMerger};
pub use model::{Body, Inlined, Line, Location, Samples, Symbol, Target};
pub use show::{SamplesJson, show};

use crate::error::{Result, bail};
use crate::input::format::{Format, GZIP_MAGIC, is_text};
use crate::support::inflation::Inflation;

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

/// A format that sample profiles are read from and written in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum SampleFormat {
    /// For GCC 11 and older.
    Gcc1,
    /// For GCC 12 to 15.
    Gcc2,
    /// For GCC 16. It alone has the source file of each function.
    Gcc3,
    /// For clang and rustc.
    Text,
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
        (self != Self::Text).then_some(self as u32 + 1)
    }
}

/// Whether `bytes`, gzipped or not, start as a sample profile does.
pub fn recognizes(bytes: &[u8]) -> bool {
    const ROOM_FOR_COMMENTS: u64 = 64 << 10;
    let mut inflated = Vec::new();
    let head = if bytes.starts_with(GZIP_MAGIC) {
        // What comes before an error is as good a sign as any.
        let _ = MultiGzDecoder::new(bytes).take(ROOM_FOR_COMMENTS).read_to_end(&mut inflated);
        &inflated
    } else {
        bytes
    };
    if is_text(head) { text_read::starts_with_function(head) } else { head.starts_with(GCC_MAGIC) }
}

/// Refuses a file by its first bytes, as [`check_input_start`](crate::check_input_start) does.
pub fn check_input_start(head: &[u8]) -> Result<()> {
    if head.starts_with(GZIP_MAGIC) { Ok(()) } else { is_gcc(head).map(drop) }
}

fn is_gcc(head: &[u8]) -> Result<bool> {
    if head.starts_with(GCC_MAGIC) && !is_text(head) {
        return Ok(true);
    }
    match Format::detect(head)? {
        None | Some(Format::Text) => Ok(false),
        Some(_) => bail!(
            Unsupported,
            "it is an instrumentation profile, not a sample profile: leave out --sample"
        ),
    }
}

/// Reads a sample profile, gzipped or not. With `fold_clones`, each clone is added to its parent.
pub fn read(bytes: &[u8], fold_clones: bool) -> Result<(Samples, SampleFormat)> {
    read_within(bytes, fold_clones, &mut Inflation::of(bytes))
}

fn read_within(
    bytes: &[u8],
    fold_clones: bool,
    inflation: &mut Inflation,
) -> Result<(Samples, SampleFormat)> {
    let (bytes, is_gcc) = inflation.gunzip(bytes, is_gcc)?;
    let (mut samples, format) = if is_gcc {
        gcc_read::read(&bytes, inflation)?
    } else {
        (text_read::read(&bytes, inflation)?, SampleFormat::Text)
    };
    if fold_clones {
        samples.functions.iter_mut().for_each(Body::fold_clones);
    }
    samples.normalize();
    Ok((samples, format))
}

/// Writes `samples`. Functions that `format` cannot tell apart are added together.
/// `out` gets many small writes, so it should be buffered.
pub fn write(samples: &Samples, format: SampleFormat, out: &mut impl Write) -> io::Result<()> {
    let samples = samples.coarsened(format);
    match format.gcc_version() {
        Some(version) => gcc_write::write(&samples, version, out),
        None => text_write::write(&samples, out),
    }
}
