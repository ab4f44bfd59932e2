use std::path::Path;

use anyhow::Result;

use super::{CommonArgs, tristates};
use crate::io::output;
use crate::io::read::STDIO;

#[derive(clap::Args)]
#[command(mut_args = tristates)]
pub struct Args {
    /// Print a row for each function
    #[arg(long)]
    show_functions: bool,

    #[arg(long, hide = true, value_parser = ["text"])]
    format: Option<String>,

    #[command(flatten)]
    common: CommonArgs,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let options = self.common.style.table(true);
        self.common.report(|selection| {
            if !self.show_functions {
                return output::write(Path::new(STDIO), |out| selection.write_table(options, out));
            }
            let namer = self.common.demangler.namer(selection.coverage, false)?;
            output::write(Path::new(STDIO), |out| {
                selection.write_function_tables(options, |function| namer.name(function), out)
            })
        })
    }
}
