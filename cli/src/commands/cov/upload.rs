//! `--upload`, which sends a report's line coverage to the service.

use anyhow::{Context, Result};
use profmill_analyzer::coverage::{ExportOptions, LineCoverage};

use super::analysis::Report;
use crate::args::remote::SendingArgs;
use crate::io::messages;
use crate::upload::lines;
use crate::upload::link::Link;

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "The upload")]
pub struct UploadArgs {
    /// Send the line coverage to the service, as that of this checkout's commit
    #[arg(long)]
    upload: bool,

    #[command(flatten)]
    sending: SendingArgs,
}

impl UploadArgs {
    pub fn send(&self, report: &Report) -> Result<()> {
        if !self.upload {
            return Ok(());
        }
        let send = || {
            let mut lcov = Vec::new();
            report.selection.write_lcov(ExportOptions::default(), &mut lcov)?;
            let folder = std::env::current_dir()?;
            let link = Link::open(self.sending.clone())?;
            lines::send(&LineCoverage::read(&lcov)?, Some(&folder.to_string_lossy()), &link)
        };
        let build = send().context("cannot upload the coverage")?;
        messages::status(format_args!("uploaded the line coverage as build {build}"));
        Ok(())
    }
}
