//! What of a merged profile is written, and in which format.

use std::fmt;
use std::path::Path;

use anyhow::Result;
use profmill_analyzer::indexed::{self, IndexedVersion};
use profmill_analyzer::{BuildId, Kind, Merged, Name, text};
use regex::bytes::Regex;
use serde::Serialize;

use crate::messages::{self, count};
use crate::output::{self, Staged};

/// `--write-prev-version` has meant this release's format ever since it came.
const PREVIOUS_LLVM: u32 = 18;

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "What to write")]
pub struct EncodingArgs {
    /// Write the format of this LLVM release [default: that of the inputs' compiler]
    #[arg(long, value_name = "RELEASE", env = "PROFMILL_LLVM", value_parser = parse_release)]
    llvm: Option<IndexedVersion>,

    /// The same as --llvm 18
    #[arg(long)]
    write_prev_version: bool,

    /// Write text
    #[arg(long, overrides_with = "binary")]
    pub text: bool,

    /// Write an indexed profile, as by default
    #[arg(long, alias = "extbinary")]
    binary: bool,

    /// Leave out functions that never ran
    #[arg(long, env = "PROFMILL_SPARSE")]
    sparse: bool,

    /// Keep only the functions whose names match
    #[arg(long, value_name = "REGEX", value_parser = parse_pattern)]
    function: Option<Regex>,

    /// Leave out the functions whose names match
    #[arg(long, value_name = "REGEX", value_parser = parse_pattern)]
    no_function: Option<Regex>,

    /// Keep the names of vtables, which compilers do not need
    #[arg(long)]
    keep_vtable_symbols: bool,
}

/// What an output holds.
#[derive(Serialize)]
pub struct Written {
    path: String,
    build: Option<BuildId>,
    kind: Kind,
    functions: usize,
    /// `None` for text.
    indexed_version: Option<IndexedVersion>,
}

impl EncodingArgs {
    pub fn keeps(&self, name: &Name) -> bool {
        let matches = |pattern: &Regex| pattern.is_match(name.as_bytes());
        self.function.as_ref().is_none_or(matches)
            && !self.no_function.as_ref().is_some_and(matches)
    }

    pub fn stage(&self, merged: Merged, path: &Path) -> Result<(Staged, Written)> {
        let Merged { build, mut profile, version, version_is_a_guess, .. } = merged;
        profile.functions.retain(|function| self.keeps(&function.name));
        if self.sparse {
            profile.drop_unrun();
        }
        if !self.keep_vtable_symbols {
            profile.vtable_names.clear();
        }
        let asked = IndexedVersion::for_llvm(PREVIOUS_LLVM)
            .filter(|_| self.write_prev_version)
            .or(self.llvm);
        let indexed_version = (!self.text).then_some(asked.unwrap_or(version));
        let staged = match indexed_version {
            None => output::stage(path, |out| text::write(&profile, out))?,
            Some(version) => {
                for lost in indexed::losses(&profile, version) {
                    messages::warning(format_args!(
                        "indexed {version} cannot hold the inputs' {lost}: left out"
                    ));
                }
                if version_is_a_guess && asked.is_none() {
                    messages::status(
                        "so small a program hardly shows its clang; for clang 19 to 21, add --llvm 19",
                    );
                }
                output::stage(path, |out| indexed::write(&profile, version, out))?
            }
        };
        let (kind, functions) = (Kind::of(profile.flags), profile.functions.len());
        // Freeing a large profile piece by piece takes as long as writing it.
        std::mem::forget(profile);
        Ok((
            staged,
            Written { path: path.display().to_string(), build, kind, functions, indexed_version },
        ))
    }
}

impl fmt::Display for Written {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}: {}, {}, ", self.path, count(self.functions, "function"), self.kind)?;
        match self.indexed_version {
            Some(version) => {
                write!(formatter, "indexed {version} (LLVM {} and later)", version.oldest_llvm())
            }
            None => write!(formatter, "text"),
        }
    }
}

fn parse_release(text: &str) -> Result<IndexedVersion, String> {
    text.parse().ok().and_then(IndexedVersion::for_llvm).ok_or_else(|| {
        let (oldest, newest) = IndexedVersion::LLVM_RELEASES.into_inner();
        format!("expected a major release of LLVM, from {oldest} to {newest}")
    })
}

/// As in LLVM, an MSVC name is taken literally: no regular expression starts with `?`.
fn parse_pattern(text: &str) -> Result<Regex, regex::Error> {
    if text.starts_with('?') { Regex::new(&regex::escape(text)) } else { Regex::new(text) }
}
