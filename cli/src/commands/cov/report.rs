use std::path::{Path, PathBuf};

use anyhow::Result;
use profmill_analyzer::coverage::{Function, Mappings, Rules};
use profmill_analyzer::{CounterMerge, Role};

use super::analysis::{AnalysisArgs, Gathered, Report};
use super::binaries;
use super::common::tristates;
use super::demangler::DemanglerArgs;
use super::inputs::InputArgs;
use super::outputs::{Format, Output, OutputArgs};
use super::style::{Destination, StyleArgs};
use crate::io::output;
use crate::io::project::ProjectFile;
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
    pub fn outputs(&self) -> Result<Vec<Output>> {
        self.outputs.list(None)
    }

    /// Prints the report on `binaries`, writes the outputs and applies the gates. Give a merge for
    /// each build, so that one program's `main` is told from another's.
    #[expect(dead_code, reason = "it is for `profmill test`")]
    pub fn report(&self, merges: Vec<CounterMerge>, binaries: &[PathBuf]) -> Result<()> {
        let files = binaries.iter().map(|path| ProjectFile::named(Role::Binary, path.clone()));
        let (files, mut mappings) = (Vec::from_iter(files), Mappings::default());
        let ran = merges.iter().flat_map(|merge| &merge.profile.binary_ids).collect();
        let binaries = binaries::read(&mut mappings, &[], &Vec::from_iter(&files), &ran)?;
        let inputs = Gathered { mappings, binaries, merges, ..Gathered::default() };
        let outputs = self.outputs()?;
        self.analysis
            .run(self.analysis.files.scope()?, inputs, |report| self.write(report, &outputs))
    }

    /// The files come first, so that a closed pipe loses none.
    fn write(&self, report: &Report, outputs: &[Output]) -> Result<()> {
        let export = |output: &Output| output.write(report, self.outputs.options());
        outputs.iter().try_for_each(export)?;
        let takes_stdout = |it: &Output| it.path == Path::new(STDIO) && it.format != Format::Github;
        match self.format {
            Printed::Text if outputs.iter().any(takes_stdout) => Ok(()),
            Printed::Text => self.print_table(report),
            Printed::Markdown => export(&Output::stdout(Format::Markdown)),
            Printed::Github => export(&Output::stdout(Format::Github)),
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
