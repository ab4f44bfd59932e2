use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use profmill_service::api::{Contents, DownloadQuery};
use profmill_service::client::Failure;
use profmill_service::{BuildKey, Label, Selection};

use crate::args::remote::RemoteArgs;
use crate::io::messages::{self, count};
use crate::io::output;
use crate::io::read::STDIO;

const SHORTEST_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
pub struct Args {
    /// The build's ID or key
    #[arg(required_unless_present = "label")]
    build: Option<BuildKey>,

    /// Without BUILD: merge all builds that have all of these labels
    #[arg(long, value_name = "NAME=VALUE", env = "PROFMILL_LABEL", value_delimiter = ',')]
    label: Vec<Label>,

    /// With --label: merge the builds that have times, and not those that have counts
    #[arg(long, env = "PROFMILL_TIMES", conflicts_with = "build")]
    times: bool,

    /// The file to write; `-` is stdout
    #[arg(long, short, value_name = "FILE", default_value = STDIO)]
    output: PathBuf,

    /// Write the format of this LLVM release [default: that of the uploads' compiler]
    #[arg(long, value_name = "RELEASE", env = "PROFMILL_LLVM")]
    llvm: Option<u32>,

    /// Wait until N uploads are merged; each run of `profmill upload` is one
    #[arg(long, value_name = "N", env = "PROFMILL_EXPECT_UPLOADS")]
    expect_uploads: Option<u64>,

    /// Give up waiting after this long
    #[arg(long, value_name = "SECONDS", env = "PROFMILL_WAIT", default_value_t = 600)]
    wait: u64,

    /// Take what is merged now, and leave out uploads that are pending
    #[arg(long, env = "PROFMILL_STALE")]
    stale: bool,

    /// Leave out the summary line
    #[arg(long, short, env = "PROFMILL_QUIET")]
    quiet: bool,

    #[command(flatten)]
    remote: RemoteArgs,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let to_terminal = self.output.as_os_str() == STDIO && io::stdout().is_terminal();
        ensure!(!to_terminal, "give a file to write with -o");
        let client = self.remote.client()?;
        let selection = self.build.map_or(Selection::Labelled(self.label), Selection::Build);
        let mut query = DownloadQuery {
            llvm: self.llvm,
            expect_uploads: self.expect_uploads,
            stale: self.stale,
            times: self.times,
            ..DownloadQuery::default()
        };
        let (start, mut said) = (Instant::now(), String::new());
        let (bytes, contents) = loop {
            let problem = match client.download(&selection, &query) {
                Err(Failure::NotReady(problem)) => problem,
                result => break result?,
            };
            let left = Duration::from_secs(self.wait).saturating_sub(start.elapsed());
            ensure!(!left.is_zero(), "gave up after {} s: {}", self.wait, problem.reason);
            if !self.quiet && problem.reason != said {
                messages::status(format_args!("waiting: {}", problem.reason));
            }
            (said, query.before) = (problem.reason, problem.before);
            std::thread::sleep(
                (start.elapsed() / 4).clamp(SHORTEST_PAUSE, LONGEST_PAUSE).min(left),
            );
        };
        output::write(&self.output, |out| out.write_all(&bytes))?;
        warn_of_losses(&contents);
        if !self.quiet {
            messages::status(format_args!(
                "downloaded {} of {} into {}",
                count(contents.merged as usize, "upload"),
                count(contents.builds, "build"),
                self.output.display()
            ));
        }
        Ok(())
    }
}

fn warn_of_losses(contents: &Contents) {
    let losses = [
        (contents.rejected as usize, "rejected upload", ""),
        (contents.mismatches, "function", "some records of "),
    ];
    for (number, noun, part) in losses.into_iter().filter(|&(number, ..)| number > 0) {
        messages::warning(format_args!(
            "it lacks {part}{}; `profmill builds BUILD` says which",
            count(number, noun)
        ));
    }
    for lost in &contents.left_out {
        messages::warning(format_args!("that format cannot hold the uploads' {lost}: left out"));
    }
}
