//! The merge as a file, with the bytes that the command writes by default.

use serde::{Deserialize, Serialize};

use crate::error::{Result, bail, error};
use crate::indexed::{self, IndexedVersion};
use crate::merge::{Merge, Merged};
use crate::profile::Profile;
use crate::sample::{self, SampleFormat, SampleMerge, Samples};
use crate::text;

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

enum Output<'a> {
    Indexed(&'a Merged, IndexedVersion),
    Text(&'a Profile),
    Samples(&'a Samples, SampleFormat),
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
        let plain = |extension, description: &str| Preview {
            extension,
            description: description.into(),
            is_a_guess: false,
            losses: Vec::new(),
        };
        Ok(match self.output(encoding)? {
            Output::Indexed(merged, version) => Preview {
                extension: ".profdata",
                description: format!(
                    "Indexed {version}, which LLVM {} and later read.",
                    version.oldest_llvm()
                ),
                is_a_guess: merged.version_is_a_guess && encoding.llvm.is_none(),
                losses: indexed::losses(&merged.profile, version),
            },
            Output::Text(_) => plain(".proftext", "Text, which llvm-profdata reads."),
            Output::Samples(_, format) => match format.gcc_version() {
                Some(version) => plain(".afdo", &format!("AutoFDO v{version}, which GCC reads.")),
                None => plain(".prof", "Samples as text, which clang and rustc read."),
            },
        })
    }

    /// The file's bytes.
    pub fn write(&self, encoding: Encoding) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        let written = match self.output(encoding)? {
            Output::Indexed(merged, version) => {
                indexed::write(&merged.profile, version, &mut bytes)
            }
            Output::Text(profile) => text::write(profile, &mut bytes),
            Output::Samples(samples, format) => sample::write(samples, format, &mut bytes),
        };
        written.map_err(|cause| error!(Unsupported, "cannot write the merge: {cause}"))?;
        Ok(bytes)
    }

    fn output(&self, Encoding { llvm, text }: Encoding) -> Result<Output<'_>> {
        match &self.0 {
            Contents::Samples(merge, _) => {
                let format = if text { SampleFormat::Text } else { merge.format };
                Ok(Output::Samples(&merge.samples, format))
            }
            Contents::Counters(merged) if text => Ok(Output::Text(&merged.profile)),
            Contents::Counters(merged) => {
                let Some(version) = llvm.map_or(Some(merged.version), IndexedVersion::for_llvm)
                else {
                    let (oldest, newest) = IndexedVersion::LLVM_RELEASES.into_inner();
                    bail!(
                        Unsupported,
                        "expected a major release of LLVM, from {oldest} to {newest}"
                    );
                };
                Ok(Output::Indexed(merged, version))
            }
        }
    }
}
