//! `profmill cov`, which is also what the command is under the name `llvm-cov`.

mod arguments;
mod demangler;
mod export;
mod files;
mod fit;
mod functions;
mod gates;
mod inputs;
mod report;
mod show;

use std::any::TypeId;
use std::io::{self, IsTerminal};

use anyhow::Result;
use clap::builder::BoolishValueParser;
use clap::{Arg, ArgAction};
use profmill_analyzer::coverage::{Selection, TableOptions};

use self::demangler::DemanglerArgs;
use self::files::FileArgs;
use self::gates::GateArgs;
use self::inputs::InputArgs;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print a table of each file's coverage
    Report(report::Args),
    /// Write lcov, LLVM's JSON or Cobertura XML
    Export(export::Args),
    /// Write a folder of web pages
    Html(show::Args),
    /// Print source with its counts
    Show(show::Args),
}

impl Command {
    pub fn run(self) -> Result<()> {
        match self {
            Self::Report(args) => args.run(),
            Self::Export(args) => args.run(),
            Self::Html(args) => args.for_html().run(),
            Self::Show(args) => args.run(),
        }
    }
}

/// llvm-cov takes these with each of its commands, and callers count on that.
#[derive(clap::Args)]
#[group(skip)]
struct CommonArgs {
    #[command(flatten)]
    inputs: InputArgs,

    #[command(flatten)]
    files: FileArgs,

    #[command(flatten)]
    gates: GateArgs,

    #[command(flatten)]
    style: StyleArgs,

    #[command(flatten)]
    demangler: DemanglerArgs,
}

impl CommonArgs {
    /// Has `write` report on the chosen files, and then applies the gates.
    fn report(&self, write: impl FnOnce(&Selection) -> Result<()>) -> Result<()> {
        let (coverage, sources) = self.inputs.load()?;
        // It lasts as long as the command, which saves freeing it.
        let coverage = Box::leak(Box::new(coverage));
        let selection = coverage.select(self.files.choose(coverage, &sources)?);
        let written = write(&selection);
        // A closed pipe counts as success, so it must not hide a failed gate.
        self.gates.check(&selection).and(written)
    }
}

/// Lets each `Option<bool>` be given alone, or with `=BOOL`.
fn tristates(arg: Arg) -> Arg {
    let is_bool = arg.get_value_parser().type_id() == TypeId::of::<bool>();
    if !is_bool || !matches!(arg.get_action(), ArgAction::Set) {
        return arg;
    }
    let arg = arg.num_args(0..=1).require_equals(true).default_missing_value("true");
    arg.value_name("BOOL").value_parser(BoolishValueParser::new()).hide_possible_values(true)
}

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Tables and text")]
struct StyleArgs {
    /// Use colour [default: on a terminal]
    #[arg(long)]
    use_color: Option<bool>,

    /// Give tables columns for regions [default: true]
    #[arg(long)]
    show_region_summary: Option<bool>,

    /// Give tables columns for branches [default: true]
    #[arg(long)]
    show_branch_summary: Option<bool>,

    /// Give tables columns for MC/DC
    #[arg(long)]
    show_mcdc_summary: bool,

    /// Give tables columns for instantiations
    #[arg(long)]
    show_instantiation_summary: bool,

    /// Export each file's totals alone
    #[arg(long)]
    summary_only: bool,
}

impl StyleArgs {
    fn color(&self, to_stdout: bool) -> bool {
        let is_allowed = std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
        self.use_color.unwrap_or(to_stdout && is_allowed && io::stdout().is_terminal())
    }

    fn table(&self, to_stdout: bool) -> TableOptions {
        TableOptions {
            regions: self.show_region_summary.unwrap_or(true),
            instantiations: self.show_instantiation_summary,
            branches: self.show_branch_summary.unwrap_or(true),
            mcdc: self.show_mcdc_summary,
            color: self.color(to_stdout),
        }
    }
}
