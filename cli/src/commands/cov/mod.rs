//! `profmill cov`, which is also what the command is under the name `llvm-cov`.
//!
//! Each subcommand gathers its inputs (`inputs.rs`), has them counted and judged (`analysis.rs`),
//! and only writes the result in its own way.

mod allowlist;
mod analysis;
mod arguments;
mod binaries;
pub mod changes;
mod common;
pub mod consulted;
mod demangler;
mod export;
pub mod files;
mod fit;
mod functions;
mod gates;
mod inputs;
mod listing;
mod minimize;
mod outputs;
mod recorded;
pub mod report;
mod show;
mod source_tree;
mod style;
mod upload;
mod who;

use anyhow::Result;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print a table of each file's coverage and its missing lines
    Report(report::Args),
    /// Write lcov, LLVM's JSON, Cobertura or Sonar XML, Markdown or GitHub's annotations
    Export(export::Args),
    /// Write a folder of web pages
    Html(show::Args),
    /// Print source with its counts
    Show(show::Args),
    /// Print the tests that ran a line or a function
    Who(who::Args),
    /// Print a small set of tests that covers as much as all
    Minimize(minimize::Args),
}

impl Command {
    pub fn run(self) -> Result<()> {
        match self {
            Self::Report(args) => args.run(),
            Self::Export(args) => args.run(),
            Self::Html(args) => args.run_for_html(),
            Self::Show(args) => args.run(),
            Self::Who(args) => args.run(),
            Self::Minimize(args) => args.run(),
        }
    }
}
