use std::path::PathBuf;

use anyhow::{Result, ensure};
use profmill_analyzer::FunctionOrder;

use crate::args::single;
use crate::io::output;
use crate::io::read::STDIO;

#[derive(clap::Args)]
pub struct Args {
    /// A profile with temporal traces, or a folder or archive of them; `-` is stdin
    profile: PathBuf,

    /// The file to write; `-` is stdout
    #[arg(long, short, value_name = "FILE", default_value = STDIO)]
    output: PathBuf,

    /// Keep the last N traces aside, and score the order on those
    #[arg(long, value_name = "N", default_value_t = 0)]
    num_test_traces: usize,
}

impl Args {
    pub fn run(self) -> Result<()> {
        ensure!(
            !output::is_same_file(&self.profile, &self.output),
            "the output would overwrite the profile"
        );
        let profile = single::profile(&self.profile)?.profile;
        let count = profile.traces.len();
        ensure!(
            count > 0,
            "{}: it has no temporal traces; build with -fprofile-generate -ftemporal-profile",
            self.profile.display()
        );
        ensure!(
            self.num_test_traces < count,
            "--num-test-traces must leave one of the {count} traces"
        );
        let (traces, test_traces) = profile.traces.split_at(count - self.num_test_traces);
        let order = FunctionOrder::of(traces);
        output::write(&self.output, |out| order.write(&profile.symbols(), test_traces, out))
    }
}
