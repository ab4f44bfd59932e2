use std::path::PathBuf;

use anyhow::{Result, ensure};
use profmill_analyzer::{OverlapOptions, overlap};

use crate::args::query::both;
use crate::args::single;
use crate::io::output;
use crate::io::read::STDIO;

#[derive(clap::Args)]
pub struct Args {
    /// The profile to compare with
    base: PathBuf,

    /// The profile to compare
    test: PathBuf,

    /// The file to write; `-` is stdout
    #[arg(long, short, value_name = "FILE", default_value = STDIO)]
    output: PathBuf,

    /// Compare the context-sensitive records
    #[arg(long)]
    cs: bool,

    /// Also report each function whose name contains this
    #[arg(long, value_name = "TEXT")]
    function: Option<String>,

    /// Also report each function with a counter of N or more in the test profile
    #[arg(long, value_name = "N")]
    value_cutoff: Option<u64>,

    /// Refused: `diff --sample` compares sample profiles
    #[arg(long, hide = true)]
    sample: bool,

    /// Compare instrumentation profiles, as by default
    #[arg(long)]
    instr: bool,
}

impl Args {
    pub fn run(self) -> Result<()> {
        ensure!(
            !self.sample,
            "--sample: overlap is for instrumentation profiles; use `diff --sample`"
        );
        let overwrites =
            [&self.base, &self.test].iter().any(|input| output::is_same_file(input, &self.output));
        ensure!(!overwrites, "the output would overwrite a profile");
        let (base, test) = both(|| single::profile(&self.base), || single::profile(&self.test));
        // Freeing them piece by piece would take as long as comparing them.
        let (base, test) = &*Box::leak(Box::new((base?.profile, test?.profile)));
        let (base_path, test_path) = (self.base.to_string_lossy(), self.test.to_string_lossy());
        let options = OverlapOptions {
            context_sensitive: self.cs,
            function: self.function.filter(|part| !part.is_empty()),
            value_cutoff: self.value_cutoff,
        };
        output::write(&self.output, |out| {
            overlap((&base_path, base), (&test_path, test), &options, out)
        })
    }
}
