//! The merge as a file, with the bytes that the command writes by default.

use serde::{Deserialize, Serialize};

use crate::account::Account;
use crate::account::fate::Input;
use crate::counters::indexed::IndexedVersion;
use crate::counters::profile::Profile;
use crate::error::{Result, bail};
use crate::merge::merged::{Merge, Merged};
use crate::merge::output::{Output, OutputFormat};
use crate::samples::{SampleFormat, Samples};

/// Which format to write. The default is that of the inputs' compiler.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Encoding {
    /// Write the indexed version of this LLVM release. Sample profiles have no such versions.
    pub llvm: Option<u32>,
    /// Write text.
    pub text: bool,
}

/// What an [`Encoding`] would write.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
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
pub struct Download {
    merged: Merged,
    /// What reports are made from, unless the merge is of counters. Unlike a merge of samples,
    /// it still has the clones. Times have none.
    listing: Profile,
}

impl Download {
    pub(super) fn new(mut merge: Merge, inputs: Vec<Input>) -> Result<(Self, Account)> {
        let listing = match &mut merge.results[..] {
            [Merged::Samples(merge)] => merge.samples.to_profile(),
            [Merged::Counters(merge)] => {
                merge.profile.vtable_names.clear();
                Profile::default()
            }
            [] | [Merged::Timers { .. }] => Profile::default(),
            several => bail!(Incompatible, "{} builds have an ID that starts so", several.len()),
        };
        merge.fold_clones();
        let account = merge.account(inputs);
        Ok((Self { merged: merge.into_one(), listing }, account))
    }

    /// The merge.
    pub fn merged(&self) -> &Merged {
        &self.merged
    }

    pub(super) fn profile(&self) -> &Profile {
        if let Merged::Counters(merge) = &self.merged { &merge.profile } else { &self.listing }
    }

    pub(super) fn samples(&self) -> Option<&Samples> {
        if let Merged::Samples(merge) = &self.merged { Some(&merge.samples) } else { None }
    }

    /// See [`Preview`].
    ///
    /// # Errors
    ///
    /// The merge cannot be written so.
    pub fn preview(&self, encoding: Encoding) -> Result<Preview> {
        let output = self.output(encoding)?;
        let description = match output {
            Output::Indexed { version, .. } => {
                format!("Indexed {version}, which LLVM {} and later read.", version.oldest_llvm())
            }
            Output::Text(_) => "Text, which llvm-profdata reads.".into(),
            Output::Samples(_, format) => match format.gcc_version() {
                Some(version) => format!("AutoFDO v{version}, which GCC reads."),
                None if format == SampleFormat::Text => {
                    "Samples as text, which clang and rustc read.".into()
                }
                None => "Binary samples, which clang and rustc read.".into(),
            },
            Output::Timers(_) => "A timer file, which profmill reads.".into(),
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
    ///
    /// # Errors
    ///
    /// The merge cannot be written so.
    pub fn write(&self, encoding: Encoding) -> Result<Vec<u8>> {
        self.output(encoding)?.to_bytes()
    }

    fn output(&self, Encoding { llvm, text }: Encoding) -> Result<Output<'_>> {
        self.merged.output(match llvm {
            _ if text => OutputFormat::Text,
            Some(llvm) => OutputFormat::Indexed(IndexedVersion::for_llvm(llvm)?),
            None => OutputFormat::AsInputs,
        })
    }
}
