//! Which file a merge becomes. The command, the viewer and the service all write through this.

use std::io::{self, Write};

use super::merged::Merged;
use crate::counters::indexed::{self, IndexedVersion};
use crate::counters::profile::Profile;
use crate::counters::text;
use crate::error::{Result, bail};
use crate::samples::{self, SampleFormat, Samples};
use crate::timers::Times;

/// The format that is wanted of a merge.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OutputFormat {
    /// The one that the inputs' compiler reads.
    #[default]
    AsInputs,
    /// This version for counters. Other families have no such versions, and are written as their
    /// inputs were.
    Indexed(IndexedVersion),
    /// LLVM's text, for counters or samples.
    Text,
    /// This format, for samples alone.
    Samples(SampleFormat),
}

/// A merge, and the format to write it in.
///
/// ```
/// use profmill_analyzer::counters::indexed::IndexedVersion;
/// use profmill_analyzer::{Merger, OutputFormat, read};
///
/// let merger = Merger::default();
/// merger.add(b"main\n0x1234\n1\n5\n", 1);
/// let merged = merger.finish()?.into_one();
///
/// let mut file = Vec::new();
/// merged.output(OutputFormat::Indexed(IndexedVersion::for_llvm(19)?))?.write(&mut file)?;
/// assert_eq!(read(&file, Vec::new())?.version, 12);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy)]
pub enum Output<'a> {
    /// A `.profdata` file.
    Indexed {
        /// What to write.
        profile: &'a Profile,
        /// As which version.
        version: IndexedVersion,
        /// Whether no one asked for that, and the program is too small to show which it needs.
        is_a_guess: bool,
    },
    /// A `.proftext` file.
    Text(&'a Profile),
    /// A sample profile.
    Samples(&'a Samples, SampleFormat),
    /// A timer file.
    Timers(&'a Times),
}

impl Merged {
    /// Pairs it with a format.
    ///
    /// # Errors
    ///
    /// Its family has no such format.
    pub fn output(&self, format: OutputFormat) -> Result<Output<'_>> {
        Ok(match (self, format) {
            (_, OutputFormat::AsInputs)
            | (Self::Samples(_) | Self::Timers { .. }, OutputFormat::Indexed(_)) => {
                self.usual_output()
            }
            (Self::Counters(merge), OutputFormat::Indexed(version)) => {
                Output::Indexed { profile: &merge.profile, version, is_a_guess: false }
            }
            (Self::Counters(merge), OutputFormat::Text) => Output::Text(&merge.profile),
            (Self::Samples(merge), OutputFormat::Text) => {
                Output::Samples(&merge.samples, SampleFormat::Text)
            }
            (Self::Samples(merge), OutputFormat::Samples(format)) => {
                Output::Samples(&merge.samples, format)
            }
            (Self::Counters(_), OutputFormat::Samples(_)) | (Self::Timers { .. }, _) => {
                bail!(Incompatible, "{} cannot be written in that format", self.family().a_file())
            }
        })
    }

    /// In the format that the inputs' compiler reads.
    pub fn usual_output(&self) -> Output<'_> {
        match self {
            Self::Counters(merge) => Output::Indexed {
                profile: &merge.profile,
                version: merge.version,
                is_a_guess: merge.version_is_a_guess,
            },
            Self::Samples(merge) => Output::Samples(&merge.samples, merge.format),
            Self::Timers { times, .. } => Output::Timers(times),
        }
    }
}

impl Output<'_> {
    /// Writes the file. `out` gets many small writes, so it should be buffered.
    ///
    /// # Errors
    ///
    /// `out` fails, or the format cannot hold something in the merge, such as a name.
    pub fn write(self, out: &mut impl Write) -> io::Result<()> {
        match self {
            Self::Indexed { profile, version, .. } => indexed::write(profile, version, out),
            Self::Text(profile) => text::write(profile, out),
            Self::Samples(samples, format) => samples::write(samples, format, out),
            Self::Timers(times) => out.write_all(&times.to_bytes()),
        }
    }

    /// The file's bytes.
    ///
    /// # Errors
    ///
    /// The format cannot hold something in the merge.
    pub fn to_bytes(self) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        match self.write(&mut bytes) {
            Ok(()) => Ok(bytes),
            Err(cause) => bail!(Unsupported, "cannot write the merge: {cause}"),
        }
    }

    /// What its format has no room for, and leaves out.
    pub fn losses(self) -> Vec<&'static str> {
        match self {
            Self::Indexed { profile, version, .. } => indexed::losses(profile, version),
            Self::Samples(samples, format) if !format.is_extensible() => samples.notes.names(),
            Self::Text(_) | Self::Samples(..) | Self::Timers(_) => Vec::new(),
        }
    }

    /// The usual end of such a file's name.
    pub fn extension(self) -> &'static str {
        match self {
            Self::Indexed { .. } => ".profdata",
            Self::Text(_) => ".proftext",
            Self::Samples(_, SampleFormat::Text) => ".prof",
            Self::Samples(..) => ".afdo",
            Self::Timers(_) => ".proftimes",
        }
    }
}
