use anyhow::Result;
use profmill_analyzer::coverage::ExportOptions;

use super::common::{CommonArgs, tristates};
use super::outputs::{ExportFormat, Output, OutputArgs};
use crate::io::messages;

#[derive(clap::Args)]
#[command(mut_args = tristates)]
pub struct Args {
    /// What to write [default: by each output's extension, or on stdout json]
    #[arg(long)]
    format: Option<ExportFormat>,

    /// Write no list of functions
    #[arg(long)]
    skip_functions: bool,

    /// Write no macro expansions to JSON
    #[arg(long)]
    skip_expansions: bool,

    /// Write no branches to lcov or XML
    #[arg(long)]
    skip_branches: bool,

    /// Only under the name llvm-cov can a branch's instantiations be listed apart
    #[arg(long, hide = true)]
    unify_instantiations: Option<bool>,

    #[command(flatten)]
    common: CommonArgs,

    #[command(flatten)]
    outputs: OutputArgs,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let CommonArgs { inputs, analysis, style, .. } = &self.common;
        let options = ExportOptions {
            summary_only: style.summary_only,
            skip_functions: self.skip_functions,
            skip_expansions: self.skip_expansions,
            skip_branches: self.skip_branches,
            split_instantiations: self.unify_instantiations == Some(false),
            ..self.outputs.options()
        };
        let mut outputs = self.outputs.list(self.format)?;
        if outputs.is_empty() {
            outputs.push(Output::stdout(self.format.unwrap_or(ExportFormat::Json)));
        }
        inputs.analyze(analysis, &outputs, |report| {
            if !report.selection.excluded.is_nothing() {
                messages::status(format_args!(
                    "excluded {}; --keep counts them",
                    report.selection.excluded
                ));
            }
            outputs.iter().try_for_each(|output| output.write(report, options))
        })
    }
}
