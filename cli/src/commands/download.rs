use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use profmill_service::api::DownloadQuery;
use profmill_service::{BuildKey, DownloadId, Label, Shard};

use crate::args::remote::{LabelArgs, RemoteArgs, TrustArgs};
use crate::io::messages::{self, count};
use crate::io::output;
use crate::io::read::STDIO;
use crate::upload::checkout;
use crate::upload::fetch::{Patience, check_none_rejected, warn_of_losses};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("what").args(["build", "times", "coverage", "commit", "base", "pinned"]))]
pub struct Args {
    /// The build's ID or key
    build: Option<BuildKey>,

    #[command(flatten)]
    labels: LabelArgs,

    /// With --label: add up times, and not counts
    #[arg(long, env = "PROFMILL_TIMES")]
    times: bool,

    /// With --label: add up line coverage, and not counts
    #[arg(long)]
    coverage: bool,

    /// Get this commit's line coverage, as an lcov file
    #[arg(long, value_name = "REVISION")]
    commit: Option<String>,

    /// Likewise for the commit that this checkout's changes start from, for `cov --baseline`
    #[arg(long, value_name = "BRANCH", num_args = 0..=1, require_equals = true)]
    base: Option<Option<String>>,

    /// Have the service keep this download for good, and print the ID of its pin
    #[arg(long, conflicts_with = "pinned")]
    pin: bool,

    /// Get the download that was pinned with this ID
    #[arg(long, value_name = "ID")]
    pinned: Option<DownloadId>,

    /// Delete that pin, and download nothing
    #[arg(long, requires = "pinned")]
    unpin: bool,

    /// The file to write; `-` is stdout
    #[arg(long, short, value_name = "FILE", default_value = STDIO)]
    output: PathBuf,

    /// Write the format of this LLVM release [default: that of the uploads' compiler]
    #[arg(long, value_name = "RELEASE", env = "PROFMILL_LLVM")]
    llvm: Option<u32>,

    /// Wait until N uploads are in; each run of `profmill upload` is one, and so is each shard
    #[arg(long, value_name = "N", env = "PROFMILL_EXPECT_UPLOADS")]
    expect_uploads: Option<u64>,

    /// Wait until each of these shards is in
    #[arg(long, value_name = "NAME,...", env = "PROFMILL_EXPECT_SHARDS", value_delimiter = ',')]
    expect_shards: Vec<Shard>,

    /// Give up waiting after this long
    #[arg(long, value_name = "SECONDS", env = "PROFMILL_WAIT", default_value_t = Patience::USUAL_SECONDS)]
    wait: u64,

    /// Leave out presigned uploads that are not yet checked
    #[arg(long, env = "PROFMILL_STALE")]
    stale: bool,

    /// Take the sum of the good uploads, even if some others were rejected
    #[arg(long, env = "PROFMILL_ALLOW_REJECTED")]
    allow_rejected: bool,

    /// Take what release 0.1.0 added up, even if it has the counts of other labels too
    #[arg(long, env = "PROFMILL_ALLOW_MIXED")]
    allow_mixed: bool,

    /// Leave out the summary line
    #[arg(long, short, env = "PROFMILL_QUIET")]
    quiet: bool,

    #[command(flatten)]
    remote: RemoteArgs,

    #[command(flatten)]
    trust: TrustArgs,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let client = self.remote.client()?;
        if let Some(id) = self.pinned.filter(|_| self.unpin) {
            client.unpin(id)?;
            messages::status(format_args!("deleted pin {id}"));
            return Ok(());
        }
        let to_stdout = self.output.as_os_str() == STDIO;
        ensure!(
            !(to_stdout && (self.pin || io::stdout().is_terminal())),
            "give a file to write with -o"
        );
        let (build, mut label) = (self.build.as_ref(), self.labels.beside(self.build.as_ref()));
        let commit = match (&self.commit, &self.base) {
            (Some(revision), _) => Some(checkout::resolve(revision)),
            (None, Some(target)) => Some(checkout::base(target.as_deref())?),
            (None, None) => None,
        };
        if let Some(commit) = &commit {
            // A job's own labels name its own commit and branch.
            label.retain(|label: &Label| !["commit", "branch"].contains(&label.name()));
            label.push(checkout::new_label("commit", commit)?);
        }
        ensure!(
            build.is_some() || self.pinned.is_some() || !label.is_empty(),
            "say what to download: BUILD, --label, --commit, --base or --pinned"
        );
        let query = DownloadQuery {
            label,
            refs: self.trust.refs,
            repository: self.trust.repository,
            llvm: self.llvm,
            expect_uploads: self.expect_uploads,
            expect_shard: self.expect_shards,
            before: None,
            stale: self.stale,
            times: self.times,
            coverage: self.coverage || commit.is_some(),
            allow_mixed: self.allow_mixed,
        };
        let patience = Patience { seconds: self.wait, is_quiet: self.quiet };
        let download = patience.wait_for(query, |query| match self.pinned {
            Some(id) => client.pinned(id),
            None if self.pin => client.pinned(client.pin(build, query)?.id),
            None => client.download(build, query),
        });
        let (bytes, contents) = match commit {
            Some(commit) => {
                download.with_context(|| format!("no line coverage of commit {commit}"))?
            }
            None => download?,
        };
        if !self.allow_rejected && self.pinned.is_none() {
            check_none_rejected(&contents)?;
        }
        output::write(&self.output, |out| out.write_all(&bytes))?;
        warn_of_losses(&contents);
        if self.pin {
            output::write(STDIO.as_ref(), |out| writeln!(out, "{}", contents.id))?;
        }
        if !self.quiet {
            let mut summary = format!(
                "downloaded {} of {} into {}",
                count(contents.merged as usize, "upload"),
                count(contents.builds, "build"),
                self.output.display()
            );
            if contents.untrusted > 0 {
                summary += &format!("; {} of other refs left out", contents.untrusted);
            }
            messages::status(summary);
        }
        Ok(())
    }
}
