//! The merge as a file, with the bytes that the command writes by default.

use serde::{Deserialize, Serialize};

use crate::counters::indexed::IndexedVersion;
use crate::counters::merge::{Merge, Merged};
use crate::counters::profile::Profile;
use crate::error::{Result, bail, error};
use crate::merge::output::Output;
use crate::samples::{SampleFormat, SampleMerge, Samples};

/// Which format to write. The default is that of the inputs' compiler.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Encoding {
    /// Write the indexed version of this LLVM release. Sample profiles have no such versions.
    pub llvm: Option<u32>,
    /// Write text.
    pub text: bool,
}

/// What an [`Encoding`] would write.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Preview {
    /// The usual end of such a file's name.
    pub extension: &'static str,
    /// The format and who reads it, in a sentence.
    pub description: String,
    /// Whether the program is too small to show which version its compiler needs.
    pub is_a_guess: bool,
    /// The sorts of counts that the version has no room for.
    pub losses: Vec<&'static str>,
}

/// A finished merge.
pub struct Download(Contents);

enum Contents {
    Counters(Merged),
    /// The profile is for reports. Unlike the merge, it still has the clones.
    Samples(SampleMerge, Profile),
}

impl Download {
    pub(super) fn of_counters(merge: Merge) -> Result<Self> {
        if merge.results.len() > 1 {
            bail!(Incompatible, "{} builds have an ID that starts so", merge.results.len());
        }
        let mut merged = merge.into_one();
        merged.profile.vtable_names.clear();
        Ok(Self(Contents::Counters(merged)))
    }

    pub(super) fn of_samples(folded: SampleMerge, unfolded: &SampleMerge) -> Self {
        Self(Contents::Samples(folded, unfolded.samples.to_profile()))
    }

    pub(super) fn profile(&self) -> &Profile {
        match &self.0 {
            Contents::Counters(Merged { profile, .. }) | Contents::Samples(_, profile) => profile,
        }
    }

    pub(super) fn samples(&self) -> Option<&Samples> {
        match &self.0 {
            Contents::Counters(_) => None,
            Contents::Samples(merge, _) => Some(&merge.samples),
        }
    }

    /// See [`Preview`].
    pub fn preview(&self, encoding: Encoding) -> Result<Preview> {
        let output = self.output(encoding)?;
        let description = match output {
            Output::Indexed { version, .. } => {
                format!("Indexed {version}, which LLVM {} and later read.", version.oldest_llvm())
            }
            Output::Text(_) => "Text, which llvm-profdata reads.".into(),
            Output::Samples(_, format) => match format.gcc_version() {
                Some(version) => format!("AutoFDO v{version}, which GCC reads."),
                None => "Samples as text, which clang and rustc read.".into(),
            },
        };
        let is_a_guess = matches!(output, Output::Indexed { is_a_guess: true, .. });
        Ok(Preview {
            extension: output.extension(),
            description,
            is_a_guess,
            losses: output.losses(),
        })
    }

    /// The file's bytes.
    pub fn write(&self, encoding: Encoding) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        let written = self.output(encoding)?.write(&mut bytes);
        written.map_err(|cause| error!(Unsupported, "cannot write the merge: {cause}"))?;
        Ok(bytes)
    }

    fn output(&self, Encoding { llvm, text }: Encoding) -> Result<Output<'_>> {
        Ok(match &self.0 {
            Contents::Samples(merge, _) => merge.output(text.then_some(SampleFormat::Text)),
            Contents::Counters(merged) => merged
                .output(text, llvm.filter(|_| !text).map(IndexedVersion::for_llvm).transpose()?),
        })
    }
}
