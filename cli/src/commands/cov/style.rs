//! How tables and text look.

use std::io::{self, IsTerminal};

use profmill_analyzer::coverage::TableOptions;

#[derive(clap::Args, Default)]
#[group(skip)]
#[command(next_help_heading = "Tables and text")]
pub struct StyleArgs {
    /// Use colour [default: on a terminal]
    #[arg(long)]
    use_color: Option<bool>,

    /// Give tables a column for regions [default: true]
    #[arg(long)]
    show_region_summary: Option<bool>,

    /// Give tables a column for branches [default: if there are any]
    #[arg(long)]
    show_branch_summary: Option<bool>,

    /// Give tables a column for MC/DC [default: if there is any]
    #[arg(long)]
    show_mcdc_summary: Option<bool>,

    /// Give tables a column for instantiations
    #[arg(long)]
    show_instantiation_summary: Option<bool>,

    /// Export each file's totals alone
    #[arg(long)]
    pub summary_only: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Destination {
    Stdout,
    File,
}

impl Destination {
    fn is_terminal(self) -> bool {
        self == Self::Stdout && io::stdout().is_terminal()
    }
}

impl StyleArgs {
    pub fn color(&self, destination: Destination) -> bool {
        let is_allowed = std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
        self.use_color.unwrap_or(is_allowed && destination.is_terminal())
    }

    pub fn table(&self, destination: Destination) -> TableOptions {
        let asked = std::env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok());
        let measured = || Some(console::Term::stdout().size_checked()?.1.into());
        TableOptions {
            regions: self.show_region_summary,
            instantiations: self.show_instantiation_summary,
            branches: self.show_branch_summary,
            mcdc: self.show_mcdc_summary,
            color: self.color(destination),
            width: asked.or_else(measured).filter(|_| destination == Destination::Stdout),
        }
    }
}
