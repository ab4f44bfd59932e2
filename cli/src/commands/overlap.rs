use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use profmill_analyzer::input::Content;
use profmill_analyzer::samples::{self, SampleOverlapOptions};
use profmill_analyzer::{Family, MergeOptions, OverlapOptions, overlap, read_samples};

use crate::args::query::both;
use crate::args::single;
use crate::io::output;
use crate::io::own_name::is_llvm_profdata;
use crate::io::read::{self, STDIO};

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

    /// Also report each sampled function whose similarity is below N millionths
    #[arg(long, value_name = "N", default_value_t = 0)]
    similarity_cutoff: u64,

    /// Compare sample profiles [default: if the first file is one]
    #[arg(long, conflicts_with_all = ["instr", "cs"])]
    sample: bool,

    /// Compare instrumentation profiles
    #[arg(long)]
    instr: bool,
}

impl Args {
    pub fn run(mut self) -> Result<()> {
        let overwrites =
            [&self.base, &self.test].iter().any(|input| output::is_same_file(input, &self.output));
        ensure!(!overwrites, "the output would overwrite a profile");
        self.function.take_if(|part| part.is_empty());
        let is_sampled = || matches!(read::sniff(&self.base), Some(Content::Profile(format)) if format.family() == Family::Samples);
        if self.sample || !self.instr && !is_llvm_profdata() && is_sampled() {
            self.compare_samples()
        } else {
            self.compare_counters()
        }
    }

    fn compare_counters(&self) -> Result<()> {
        let [base, test] = self.read(|path| Ok(single::profile(path)?.profile))?;
        let options = OverlapOptions {
            context_sensitive: self.cs,
            function: self.function.clone(),
            value_cutoff: self.value_cutoff,
        };
        output::write(&self.output, |out| overlap(base, test, &options, out))
    }

    fn compare_samples(&self) -> Result<()> {
        let [base, test] = self.read(|path| {
            let bytes = single::bytes(path, &[Family::Samples], &MergeOptions::default())?;
            Ok(read_samples(&bytes).with_context(|| path.display().to_string())?.0)
        })?;
        let options = SampleOverlapOptions {
            function: self.function.clone(),
            value_cutoff: self.value_cutoff,
            similarity_cutoff: self.similarity_cutoff as f64 / 1e6,
        };
        output::write(&self.output, |out| samples::overlap(base, test, &options, out))
    }

    /// Both profiles with their names. They last as long as the command: freeing them piece by
    /// piece would take as long as comparing them.
    fn read<T: Send>(
        &self,
        read: impl Fn(&Path) -> Result<T> + Sync,
    ) -> Result<[(&'static str, &'static T); 2]> {
        let (base, test) = both(|| read(&self.base), || read(&self.test));
        Ok([(&self.base, base?), (&self.test, test?)].map(|(path, profile)| {
            (&*path.display().to_string().leak(), &*Box::leak(Box::new(profile)))
        }))
    }
}
