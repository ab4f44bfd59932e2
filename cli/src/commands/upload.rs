use anyhow::{Result, bail, ensure};
use profmill_analyzer::coverage::LineCoverage;

use crate::args::inputs::InputArgs;
use crate::args::load::LoadArgs;
use crate::args::remote::SendingArgs;
use crate::io::messages::{self, count};
use crate::io::sources::Source;
use crate::upload::answers::Answers;
use crate::upload::elsewhere::{Elsewhere, Registered};
use crate::upload::link::Link;
use crate::upload::news::News;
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
    answers: Answers,
    load: &LoadArgs,
) -> Result<String> {
    let Link { journal, destination, .. } = &link;
    ensure!(
        destination.shard.is_none()
            || destination.build.is_some()
            || !destination.labels.is_empty(),
        "--shard needs --build or --label, such as the commit, to say what it is a shard of"
    );
    let mut elsewhere = Elsewhere::default();
    loop {
        let tracker = || journal.tracker(answers, destination, &elsewhere.held);
        let news = News::gather(sources, tracker, destination.build.as_ref(), load)?;
        check_nothing_is_lost(&news, answers, &link)?;
        let News { totals, new_files, old_files, tracked } = news;
        let has_a_guess = totals.iter().any(|total| total.version_is_a_guess);
        let builds = count(totals.len(), "build");
        let packed = parcels::wrap(totals, &link)?;
        if elsewhere.register(&tracked.whole, &packed, answers, &link)? == Registered::No {
            continue;
        }
        if has_a_guess {
            messages::status(
                "so small a program hardly shows its clang; for clang 19 to 21, download with --llvm 19",
            );
        }
        link.journal.commit(&link.destination, tracked.seen, packed)?;
        parcels::send(&link)?;
        let new_files = count(new_files, "new file");
        return Ok(format!("uploaded {new_files} of {builds}; {old_files} sent before"));
    }
}

fn check_nothing_is_lost(news: &News, answers: Answers, link: &Link) -> Result<()> {
    let (Link { journal, destination, .. }, seen) = (link, &news.tracked.seen);
    if destination.shard.is_some() {
        if let Some(path) = journal.left_behind(destination, seen) {
            bail!(
                "this would replace the shard's earlier upload, and lose the counts of {path}; give \
                 all of a shard's inputs at once, or give these another shard's name"
            );
        }
        ensure!(
            news.new_files > 0 || news.old_files == 0,
            "other shards have sent all of these files, so this one has no runs of its own"
        );
    }
    match journal.latest_batch(seen).filter(|_| news.new_files == 0 && !answers.only_new) {
        Some(batch) => parcels::check_still_there(batch, link),
        None => Ok(()),
    }
}
