use anyhow::{Result, bail, ensure};
use profmill_analyzer::Merged;
use profmill_analyzer::coverage::LineCoverage;

use crate::args::inputs::InputArgs;
use crate::args::load::LoadArgs;
use crate::args::remote::SendingArgs;
use crate::io::messages::{self, count};
use crate::io::sources::Source;
use crate::upload::link::Link;
use crate::upload::news::News;
use crate::upload::tracker::Answers;
use crate::upload::{lines, parcels};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    inputs: InputArgs,

    /// Leave out the summary line
    #[arg(long, short, env = "PROFMILL_QUIET")]
    quiet: bool,

    #[command(flatten)]
    sending: SendingArgs,

    #[command(flatten)]
    answers: Answers,

    #[command(flatten)]
    load: LoadArgs,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let sources = self.inputs.sources()?;
        let link = Link::open(self.sending)?;
        let summary = match lines::read(&sources)? {
            Some(coverage) => send_lines(&coverage, &sources, &link, self.answers)?,
            None => send_profiles(&sources, link, self.answers, &self.load)?,
        };
        if !self.quiet {
            messages::status(summary);
        }
        Ok(())
    }
}

fn send_lines(
    coverage: &LineCoverage,
    sources: &[Source],
    link: &Link,
    answers: Answers,
) -> Result<String> {
    let places = sources.iter().map(|source| std::path::absolute(&source.path));
    let places = format!("{:?}", places.collect::<Result<Vec<_>, _>>()?);
    let build = lines::send(coverage, (!answers.again).then_some(&places), link)?;
    parcels::print_builds(&[build])?;
    Ok(format!("uploaded the line coverage of {}", count(coverage.files().count(), "file")))
}

fn send_profiles(
    sources: &[Source],
    mut link: Link,
    mut answers: Answers,
    load: &LoadArgs,
) -> Result<String> {
    let Link { journal, destination, .. } = &link;
    let is_shard = destination.shard.is_some();
    ensure!(
        !is_shard || destination.build.is_some() || !destination.labels.is_empty(),
        "--shard needs --build or --label, such as the commit, to say what it is a shard of"
    );
    answers.again |= is_shard;
    let tracker = || journal.tracker(answers, destination);
    let News { totals, new_files, old_files, seen } =
        News::gather(sources, tracker, destination.build.as_ref(), load)?;
    if is_shard && let Some(path) = journal.left_behind(destination, &seen) {
        bail!(
            "this would replace the shard's earlier upload, and lose the counts of {path}; give all \
             of a shard's inputs at once, or give these another shard's name"
        );
    }
    if new_files == 0
        && !answers.only_new
        && let Some(batch) = journal.latest_batch(&seen)
    {
        parcels::check_still_there(batch, &link)?;
    }
    if totals
        .iter()
        .any(|(_, it)| matches!(it, Merged::Counters(merge) if merge.version_is_a_guess))
    {
        messages::status(
            "so small a program hardly shows its clang; for clang 19 to 21, download with --llvm 19",
        );
    }
    let builds = count(totals.len(), "build");
    let packed = parcels::pack(totals, &link)?;
    link.journal.commit(&link.destination, seen, packed)?;
    parcels::send(&link)?;
    Ok(format!("uploaded {} of {builds}; {old_files} sent before", count(new_files, "new file")))
}
