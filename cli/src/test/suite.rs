//! What cargo and CMake have in common.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};

use anyhow::{Context, Result};
use xxhash_rust::xxh3::xxh3_64;

use super::runs::Runs;

/// A project's tests, and the tools that build and run them.
pub trait Suite: Sync {
    /// Builds with counters. It comes before the others.
    fn build(&mut self) -> Result<Build>;

    /// The tests that a whole run would run.
    fn list(&self) -> Result<Vec<Listed>>;

    /// Runs all tests or `only` some, and gives the status of the first tool that failed.
    fn run(&self, only: Option<&Choice>, runs: &Runs) -> Result<ExitStatus>;

    /// The files in the build folder that tests may read, as they are now.
    fn generated(&self) -> Vec<PathBuf>;

    /// The files in the build folder that may be programs to report on, whoever built them.
    fn possible_programs(&self) -> BTreeSet<PathBuf>;

    fn grain(&self) -> Grain;
}

/// What one test of the record is.
#[derive(Clone, Copy, PartialEq)]
pub enum Grain {
    /// One test of the project.
    Test,
    /// All tests in one binary, which run in one process.
    Binary,
}

#[derive(Default)]
pub struct Build {
    pub programs: Vec<PathBuf>,
    /// The files that the compiler read, as far as it says.
    pub inputs: BTreeSet<PathBuf>,
    /// All else that decides what tests do, by a name that a message can use. Values may be secret,
    /// so only their hashes are kept.
    pub settings: BTreeMap<String, u64>,
}

impl Build {
    /// Tools list programs as they finish. Archives go last, since linked programs have IDs.
    pub fn sort_programs(&mut self) {
        self.programs.sort_by_cached_key(|it| {
            (it.extension().is_some_and(|it| it == "a" || it == "rlib"), it.clone())
        });
        self.programs.dedup();
    }

    /// Adds `value` to the setting called `name`. The order of values does not matter.
    pub fn set(&mut self, name: impl Into<String>, value: impl fmt::Debug) {
        let sum = self.settings.entry(name.into()).or_default();
        *sum = sum.wrapping_add(xxh3_64(format!("{value:?}").as_bytes()));
    }
}

pub struct Listed {
    pub name: String,
    /// The tests that must run with it, since it needs what they leave.
    pub needs: Vec<String>,
}

/// Some of the listed tests.
pub struct Choice<'a> {
    pub listed: &'a [Listed],
    pub chosen: BTreeSet<String>,
}

/// A tool failed, and has said why.
#[derive(Debug)]
pub struct ToolFailure {
    pub tool: String,
    pub status: ExitStatus,
}

impl fmt::Display for ToolFailure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} failed ({})", self.tool, self.status)
    }
}

impl std::error::Error for ToolFailure {}

pub fn status_of(command: &mut Command) -> Result<ExitStatus> {
    command.status().with_context(|| cannot_start(command))
}

/// Runs a tool that must succeed. What it prints goes to stderr, since stdout is for results.
pub fn run_aside(command: &mut Command) -> Result<()> {
    let status = status_of(command.stdout(std::io::stderr()))?;
    check(command, status)
}

/// The stdout of a tool that must succeed.
pub fn output_of(command: &mut Command) -> Result<Vec<u8>> {
    let output =
        command.stderr(Stdio::inherit()).output().with_context(|| cannot_start(command))?;
    check(command, output.status).map(|()| output.stdout)
}

fn check(command: &Command, status: ExitStatus) -> Result<()> {
    let tool = Path::new(command.get_program()).file_name().unwrap_or_default().display();
    if status.success() {
        Ok(())
    } else {
        Err(ToolFailure { tool: tool.to_string(), status }.into())
    }
}

fn cannot_start(command: &Command) -> String {
    format!("cannot start {}", command.get_program().display())
}

/// The folders on the `PATH`.
pub fn search_path() -> Vec<PathBuf> {
    std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect()
}
