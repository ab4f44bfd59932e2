//! What of a merged profile is written, and in which format.

use std::fmt;
use std::path::Path;

use anyhow::{Result, bail, ensure};
use profmill_analyzer::counters::indexed::IndexedVersion;
use profmill_analyzer::samples::SampleFormat;
use profmill_analyzer::{
    BuildId, CounterKind, CounterMerge, Merged, Output, OutputFormat, Profile,
};
use regex::bytes::Regex;
use serde::Serialize;

use super::samples::SampleArgs;
use crate::io::messages::{self, count};
use crate::io::output::{self, Staged};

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
    #[arg(long, overrides_with_all = ["extbinary", "plain_binary", "gcc"])]
    pub text: bool,

    #[command(flatten)]
    samples: SampleArgs,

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
    #[serde(flatten)]
    contents: WrittenContents,
}

#[derive(Serialize)]
#[serde(untagged)]
enum WrittenContents {
    /// The version is `None` for text.
    Counters {
        functions: usize,
        kind: CounterKind,
        indexed_version: Option<IndexedVersion>,
    },
    Samples {
        functions: usize,
        sample_format: SampleFormat,
    },
    Timers {
        runs: u64,
    },
}

impl EncodingArgs {
    fn keeps(&self, name: &[u8]) -> bool {
        let matches = |pattern: &Regex| pattern.is_match(name);
        self.function.as_ref().is_none_or(matches)
            && !self.no_function.as_ref().is_some_and(matches)
    }

    /// Cuts `merged` down to what is asked for.
    fn trim(&self, merged: &mut Merged) -> Result<()> {
        match merged {
            Merged::Counters(CounterMerge { profile, .. }) => {
                profile.functions.retain(|function| self.keeps(function.name.as_bytes()));
                if self.sparse {
                    profile.drop_unrun();
                }
                if !self.keep_vtable_symbols {
                    profile.vtable_names.clear();
                }
            }
            Merged::Samples(merge) => {
                ensure!(
                    !self.has_filter() || !merge.samples.notes.has_md5_names,
                    "MD5 names cannot be matched by a pattern"
                );
                merge.samples.functions.retain(|function| self.keeps(&function.symbol.name));
                if !self.text {
                    self.samples.apply(merge)?;
                }
            }
            Merged::Timers { .. } => {
                ensure!(!self.has_filter(), "a timer file has no names to choose functions by")
            }
        }
        Ok(())
    }

    fn has_filter(&self) -> bool {
        self.function.is_some() || self.no_function.is_some()
    }

    pub fn output<'a>(&self, merged: &'a Merged) -> Result<Output<'a>> {
        let format = match merged {
            _ if self.text => OutputFormat::Text,
            Merged::Samples(merge) => OutputFormat::Samples(self.samples.format(merge.format)),
            _ if self.samples.gcc => bail!("--gcc is a format of sample profiles alone"),
            _ if self.write_prev_version => {
                OutputFormat::Indexed(IndexedVersion::for_llvm(PREVIOUS_LLVM)?)
            }
            _ => self.llvm.map_or(OutputFormat::AsInputs, OutputFormat::Indexed),
        };
        Ok(merged.output(format)?)
    }

    /// Writes what is asked for of `merged`.
    pub fn stage(&self, merged: &mut Merged, path: &Path) -> Result<(Staged, Written)> {
        self.trim(merged)?;
        stage(self.output(merged)?, merged.build().cloned(), path)
    }
}

fn stage(output: Output, build: Option<BuildId>, path: &Path) -> Result<(Staged, Written)> {
    let counters = |profile: &Profile, indexed_version| WrittenContents::Counters {
        functions: profile.functions.len(),
        kind: profile.kind(),
        indexed_version,
    };
    let contents = match output {
        Output::Indexed { profile, version, is_a_guess } => {
            for lost in output.losses() {
                messages::warning(format_args!(
                    "indexed {version} cannot hold the inputs' {lost}: left out"
                ));
            }
            if is_a_guess {
                messages::status(
                    "so small a program hardly shows its clang; for clang 19 to 21, add --llvm 19",
                );
            }
            counters(profile, Some(version))
        }
        Output::Text(profile) => counters(profile, None),
        Output::Samples(samples, sample_format) => {
            for lost in output.losses() {
                messages::warning(format_args!(
                    "only extbinary can hold the inputs' {lost}: left out"
                ));
            }
            WrittenContents::Samples { functions: samples.functions.len(), sample_format }
        }
        Output::Timers(times) => WrittenContents::Timers { runs: times.runs() },
    };
    let staged = output::stage(path, |out| output.write(out))?;
    Ok((staged, Written { path: path.display().to_string(), build, contents }))
}

impl fmt::Display for Written {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let size = match self.contents {
            WrittenContents::Counters { functions, .. }
            | WrittenContents::Samples { functions, .. } => count(functions, "function"),
            WrittenContents::Timers { runs } => count(runs as usize, "run"),
        };
        write!(formatter, "{}: {size}, ", self.path)?;
        match self.contents {
            WrittenContents::Counters { kind, indexed_version: Some(version), .. } => write!(
                formatter,
                "{kind}, indexed {version} (LLVM {} and later)",
                version.oldest_llvm()
            ),
            WrittenContents::Counters { kind, indexed_version: None, .. } => {
                write!(formatter, "{kind}, text")
            }
            WrittenContents::Timers { .. } => write!(formatter, "timers"),
            WrittenContents::Samples { sample_format, .. } => match sample_format.gcc_version() {
                Some(version) => write!(formatter, "samples, AutoFDO v{version}"),
                None if sample_format.is_extensible() => write!(formatter, "samples, extbinary"),
                None if sample_format == SampleFormat::Binary => {
                    write!(formatter, "samples, binary")
                }
                None => write!(formatter, "samples, text"),
            },
        }
    }
}

fn parse_release(text: &str) -> profmill_analyzer::Result<IndexedVersion> {
    // What is no number gets the same advice as a number that is no release.
    IndexedVersion::for_llvm(text.parse().unwrap_or(0))
}

/// As in LLVM, an MSVC name is taken literally: no regular expression starts with `?`.
fn parse_pattern(text: &str) -> Result<Regex, regex::Error> {
    if text.starts_with('?') { Regex::new(&regex::escape(text)) } else { Regex::new(text) }
}
