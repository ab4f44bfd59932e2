use std::path::{Path, PathBuf};

use anyhow::Result;
use profmill_analyzer::coverage::{Function, Rules};
use profmill_analyzer::record::TestRecord;

use super::analysis::{AnalysisArgs, Gathered, Report};
use super::common::tristates;
use super::demangler::DemanglerArgs;
use super::inputs::InputArgs;
use super::outputs::{ExportFormat, Output, OutputArgs};
use super::style::{Destination, StyleArgs};
use super::upload::UploadArgs;
use crate::io::output;
use crate::io::read::STDIO;

#[derive(clap::Args)]
#[command(mut_args = tristates)]
pub struct Args {
    #[command(flatten)]
    inputs: InputArgs,

    #[command(flatten)]
    report: ReportArgs,
}

/// All that `cov report` takes but its inputs.
#[derive(clap::Args)]
#[group(skip)]
#[command(mut_args = tristates, next_help_heading = "The report")]
pub struct ReportArgs {
    /// Print a row for each function
    #[arg(long)]
    show_functions: bool,

    /// What to print
    #[arg(long, default_value = "text", hide_default_value = true)]
    format: Printed,

    #[command(flatten)]
    outputs: OutputArgs,

    #[command(flatten)]
    analysis: AnalysisArgs,

    #[command(flatten)]
    style: StyleArgs,

    #[command(flatten)]
    demangler: DemanglerArgs,

    #[command(flatten)]
    upload: UploadArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Printed {
    /// A table
    Text,
    /// A comment for a pull request
    Markdown,
    /// Annotations for GitHub Actions
    Github,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let outputs = self.report.outputs()?;
        self.inputs
            .analyze(&self.report.analysis, &outputs, |report| self.report.write(report, &outputs))
    }
}

impl ReportArgs {
    /// The files to write. It fails if the format of one is not known.
    fn outputs(&self) -> Result<Vec<Output>> {
        self.outputs.list(None)
    }

    /// The paths of those files.
    pub fn output_paths(&self) -> Result<Vec<PathBuf>> {
        Ok(self.outputs()?.into_iter().map(|output| output.path).collect())
    }

    /// Prints the report on `record`, writes the outputs and applies the gates.
    pub fn report(&self, record: TestRecord) -> Result<()> {
        let inputs = Gathered::of_record(record, Vec::new());
        let outputs = self.outputs()?;
        self.analysis
            .run(self.analysis.files.scope()?, inputs, |report| self.write(report, &outputs))
    }

    /// The files come first, so that a closed pipe loses none.
    fn write(&self, report: &Report, outputs: &[Output]) -> Result<()> {
        let export = |output: &Output| output.write(report, self.outputs.options());
        outputs.iter().try_for_each(export)?;
        self.upload.send(report)?;
        let takes_stdout =
            |it: &Output| it.path == Path::new(STDIO) && it.format != ExportFormat::Github;
        match self.format {
            Printed::Text if outputs.iter().any(takes_stdout) => Ok(()),
            Printed::Text => self.print_table(report),
            Printed::Markdown => export(&Output::stdout(ExportFormat::Markdown)),
            Printed::Github => export(&Output::stdout(ExportFormat::Github)),
        }
    }

    fn print_table(&self, Report { selection, review, .. }: &Report) -> Result<()> {
        let (options, rules) = (self.style.table(Destination::Stdout), selection.coverage.rules());
        if !self.show_functions {
            return output::write(Path::new(STDIO), |out| match rules {
                Rules::Profmill => selection.write_table(review, options, out),
                Rules::Llvm => selection.write_llvm_table(options, out),
            });
        }
        let namer = self.demangler.namer(selection.coverage, false)?;
        let name = |function: &Function| namer.name(function);
        output::write(Path::new(STDIO), |out| match rules {
            Rules::Profmill => selection.write_function_table(name, review, options, out),
            Rules::Llvm => selection.write_llvm_function_tables(options, name, out),
        })
    }
}
