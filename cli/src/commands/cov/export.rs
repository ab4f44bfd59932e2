use std::path::PathBuf;
use std::time::UNIX_EPOCH;

use anyhow::Result;
use profmill_analyzer::coverage::ExportOptions;

use super::{CommonArgs, tristates};
use crate::io::output;
use crate::io::read::STDIO;

#[derive(clap::Args)]
#[command(mut_args = tristates)]
pub struct Args {
    /// What to write [default: by the output's extension, or else json]
    #[arg(long)]
    format: Option<Format>,

    /// Where to write; `-` is stdout
    #[arg(long, short, value_name = "FILE", default_value = STDIO)]
    output: PathBuf,

    /// Write no list of functions
    #[arg(long)]
    skip_functions: bool,

    /// Write no macro expansions to JSON
    #[arg(long)]
    skip_expansions: bool,

    /// Write no branches to lcov or Cobertura
    #[arg(long)]
    skip_branches: bool,

    /// Add up a branch's instantiations in lcov [default: true]
    #[arg(long)]
    unify_instantiations: Option<bool>,

    #[command(flatten)]
    common: CommonArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// An lcov tracefile (.info, .lcov)
    Lcov,
    /// LLVM's JSON, which llvm-cov calls `text`
    #[value(alias = "text")]
    Json,
    /// Cobertura XML (.xml)
    Cobertura,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let by_extension = match self.output.extension().and_then(|extension| extension.to_str()) {
            Some("info" | "lcov") => Format::Lcov,
            Some("xml") => Format::Cobertura,
            _ => Format::Json,
        };
        let options = ExportOptions {
            summary_only: self.common.style.summary_only,
            skip_functions: self.skip_functions,
            skip_expansions: self.skip_expansions,
            skip_branches: self.skip_branches,
            split_instantiations: self.unify_instantiations == Some(false),
        };
        let now = UNIX_EPOCH.elapsed()?.as_secs();
        self.common.report(|selection| {
            output::write(&self.output, |out| match self.format.unwrap_or(by_extension) {
                Format::Lcov => selection.write_lcov(options, out),
                Format::Json => selection.write_json(options, out),
                Format::Cobertura => selection.write_cobertura(options, now, out),
            })
        })
    }
}
