//! `profmill.toml`, which keeps a project's filters, exclusions and gates with its source.

use std::path::Path;

use anyhow::{Context, Result};
use regex::bytes::Regex;
use serde::Deserialize;

use super::gates::GateArgs;
use crate::io::text_file;

pub const FILE_NAME: &str = "profmill.toml";

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct ConfigFile {
    coverage: Config,
}

/// A misspelt key is an error, since it could turn a gate off.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Config {
    pub ignore_filename_regex: Vec<Pattern>,
    pub include_filename_regex: Vec<Pattern>,
    pub keep: Vec<Kept>,
    pub fail_under: GateArgs,
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
pub struct Pattern(pub Regex);

impl TryFrom<String> for Pattern {
    type Error = regex::Error;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Regex::new(&text).map(Self)
    }
}

/// Code that is left out unless it is asked for.
#[derive(Clone, Copy, PartialEq, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Kept {
    /// Files outside the repository, or in its build folders and submodules
    Dependencies,
    /// Rust's #[cfg(test)] items, #[test] functions and tests/ folders
    Tests,
    /// What LCOV_EXCL_LINE and its like mark
    Marked,
    /// All three
    All,
}

impl Config {
    pub fn read(path: &Path) -> Result<Self> {
        let file: Result<ConfigFile, _> = toml::from_slice(&text_file::read(path)?);
        Ok(file.with_context(|| path.display().to_string())?.coverage)
    }
}
