//! Which file a merge becomes. The command, the viewer and the service all write through this.

use std::io::{self, Write};

use crate::counters::indexed::{self, IndexedVersion};
use crate::counters::merge::Merged;
use crate::counters::profile::Profile;
use crate::counters::text;
use crate::samples::{self, SampleFormat, SampleMerge, Samples};

/// A merge, and the format to write it in.
///
/// ```
/// use profmill_analyzer::counters::indexed::IndexedVersion;
/// use profmill_analyzer::{Merger, read};
///
/// let merger = Merger::default();
/// merger.add(b"main\n0x1234\n1\n5\n", 1);
/// let merged = merger.finish()?.into_one();
///
/// let mut file = Vec::new();
/// merged.output(false, Some(IndexedVersion::for_llvm(19)?)).write(&mut file)?;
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
}

impl Merged {
    /// As text, or else as `version`, or else as the version that the inputs' compiler reads.
    pub fn output(&self, text: bool, version: Option<IndexedVersion>) -> Output<'_> {
        if text {
            return Output::Text(&self.profile);
        }
        Output::Indexed {
            profile: &self.profile,
            version: version.unwrap_or(self.version),
            is_a_guess: self.version_is_a_guess && version.is_none(),
        }
    }
}

impl SampleMerge {
    /// In `format`, or else in that of the inputs.
    pub fn output(&self, format: Option<SampleFormat>) -> Output<'_> {
        Output::Samples(&self.samples, format.unwrap_or(self.format))
    }
}

impl Output<'_> {
    /// Writes the file. `out` gets many small writes, so it should be buffered.
    pub fn write(self, out: &mut impl Write) -> io::Result<()> {
        match self {
            Self::Indexed { profile, version, .. } => indexed::write(profile, version, out),
            Self::Text(profile) => text::write(profile, out),
            Self::Samples(samples, format) => samples::write(samples, format, out),
        }
    }

    /// The sorts of counts that its indexed version has no room for.
    pub fn losses(self) -> Vec<&'static str> {
        match self {
            Self::Indexed { profile, version, .. } => indexed::losses(profile, version),
            Self::Text(_) | Self::Samples(..) => Vec::new(),
        }
    }

    /// The usual end of such a file's name.
    pub fn extension(self) -> &'static str {
        match self {
            Self::Indexed { .. } => ".profdata",
            Self::Text(_) => ".proftext",
            Self::Samples(_, SampleFormat::Text) => ".prof",
            Self::Samples(..) => ".afdo",
        }
    }
}
