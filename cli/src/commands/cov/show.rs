//! `cov show` and `cov html`.

use anyhow::Result;

use super::common::{CommonArgs, tristates};
use super::gates::GateArgs;
use super::listing::ListingArgs;

#[derive(clap::Args)]
#[command(mut_args = tristates)]
pub struct Args {
    #[command(flatten)]
    listing: ListingArgs,

    #[command(flatten)]
    common: CommonArgs,
}

impl Args {
    pub fn run_for_html(self) -> Result<()> {
        let CommonArgs { inputs, analysis, style, demangler } = &self.common;
        let listing = self.listing.for_html();
        inputs.analyze(analysis, &[], |report| listing.write(report, style, demangler))
    }

    /// To look at some source is not to ask for the project's gates.
    pub fn run(self) -> Result<()> {
        let CommonArgs { inputs, analysis, style, demangler } = &self.common;
        let mut scope = analysis.files.scope()?;
        scope.config.fail_under = GateArgs::default();
        let gathered = inputs.gather(&scope, &[])?;
        analysis.run(scope, gathered, |report| self.listing.write(report, style, demangler))
    }
}
