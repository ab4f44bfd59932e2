//! Waits for a download, and says what it lacks.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};
use profmill_service::api::{Contents, DownloadQuery};
use profmill_service::client::Failure;

use crate::args::remote::{ServiceArgs, TrustArgs};
use crate::io::messages::{self, count};
use crate::io::sources::Source;

const SHORTEST_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

pub struct Patience {
    pub seconds: u64,
    pub is_quiet: bool,
}

impl Patience {
    pub const USUAL_SECONDS: u64 = 600;

    /// Calls `ask` until the service is ready.
    pub fn wait_for<T>(
        &self,
        mut query: DownloadQuery,
        ask: impl Fn(&DownloadQuery) -> Result<T, Failure>,
    ) -> Result<T> {
        let (start, mut said) = (Instant::now(), String::new());
        loop {
            let problem = match ask(&query) {
                Err(Failure::NotReady(problem)) => problem,
                result => return Ok(result?),
            };
            let left = Duration::from_secs(self.seconds).saturating_sub(start.elapsed());
            ensure!(!left.is_zero(), "gave up after {} s: {}", self.seconds, problem.reason);
            if !self.is_quiet && problem.reason != said {
                messages::status(format_args!("waiting: {}", problem.reason));
            }
            (said, query.before) = (problem.reason, problem.before);
            // A backlog shrinks only while it is asked for.
            if query.before.is_none() {
                std::thread::sleep(
                    (start.elapsed() / 4).clamp(SHORTEST_PAUSE, LONGEST_PAUSE).min(left),
                );
            }
        }
    }
}

/// The download of the build with this name, as an input.
pub fn build(name: &Path, args: &ServiceArgs) -> Result<Source> {
    let build =
        name.to_string_lossy().parse().map_err(|rule| anyhow!("{}: {rule}", name.display()))?;
    let (client, TrustArgs { refs, repository }) = (args.remote.client()?, args.trust.clone());
    let query = DownloadQuery { refs, repository, ..DownloadQuery::default() };
    let patience = Patience { seconds: Patience::USUAL_SECONDS, is_quiet: false };
    let (bytes, contents) =
        patience.wait_for(query, |query| client.download(Some(&build), query))?;
    check_none_rejected(&contents)?;
    warn_of_losses(&contents);
    Ok(Source::in_memory(name.into(), bytes.into()))
}

/// An upload that was acknowledged and then rejected leaves the sum short, as a bad input does.
pub fn check_none_rejected(contents: &Contents) -> Result<()> {
    ensure!(
        contents.rejected == 0,
        "the sum lacks {}, which `profmill builds BUILD` explains; take the rest with `profmill \
         download --allow-rejected`, or delete the bad ones with `profmill uploads ID --delete`",
        count(contents.rejected as usize, "rejected upload")
    );
    Ok(())
}

pub fn warn_of_losses(contents: &Contents) {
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
