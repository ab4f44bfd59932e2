use std::fs;
use std::io::{ErrorKind, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use flate2::Compression;
use flate2::write::GzEncoder;
use profmill_analyzer::{Merged, threads};
use profmill_service::api::{About, UploadQuery};
use profmill_service::client::{Client, Failure};
use profmill_service::limits::{MAX_BINARY_IDS_PER_UPLOAD, MAX_LABELS_PER_UPLOAD};
use profmill_service::{BuildKey, Label, unwritten_binary_ids};

use crate::args::inputs::InputArgs;
use crate::args::load::LoadArgs;
use crate::args::remote::RemoteArgs;
use crate::io::messages::{self, count};
use crate::upload::{self, Journal, News, Parcel};

/// Each build waits for a disk and for the service, and a test suite has hundreds.
const AT_ONCE: usize = 8;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    inputs: InputArgs,

    /// Labels to find the builds by, such as project=app,commit=4f2a
    #[arg(long, value_name = "NAME=VALUE", env = "PROFMILL_LABEL", value_delimiter = ',')]
    label: Vec<Label>,

    /// Count all inputs under this key, and not under their own builds
    #[arg(long, value_name = "KEY", env = "PROFMILL_BUILD")]
    build: Option<BuildKey>,

    /// Where to remember what was sent [default: ~/.local/state/profmill]
    #[arg(long, value_name = "FOLDER", env = "PROFMILL_JOURNAL")]
    journal: Option<PathBuf>,

    /// The inputs are copied here again and again, so a replaced file may be the same one, grown
    #[arg(long, env = "PROFMILL_COPIES")]
    copies: bool,

    /// Leave out the summary line
    #[arg(long, short, env = "PROFMILL_QUIET")]
    quiet: bool,

    #[command(flatten)]
    remote: RemoteArgs,

    #[command(flatten)]
    load: LoadArgs,
}

impl Args {
    pub fn run(mut self) -> Result<()> {
        let most = MAX_LABELS_PER_UPLOAD;
        ensure!(self.label.len() <= most, "give at most {most} labels");
        ensure!(self.build != Some(BuildKey::unsorted()), "that key is the service's own");
        let sources = std::mem::take(&mut self.inputs).sources()?;
        let client = self.remote.client()?;
        let about = client.about()?;
        let home = self.journal.clone().map_or_else(upload::default_home, Ok)?;
        let mut journal = Journal::open(&home, &about.store)?;

        let tracker = || journal.tracker(self.copies);
        let mut news = News::gather(&sources, tracker, self.build.as_ref(), &self.load)?;
        let totals = std::mem::take(&mut news.totals);
        let builds = totals.len();
        if totals.iter().any(
            |(_, total)| matches!(total, Merged::Counters(merged) if merged.version_is_a_guess),
        ) {
            messages::status(
                "so small a program hardly shows its clang; for clang 19 to 21, download with --llvm 19",
            );
        }
        let numbered = Vec::from_iter((1..).zip(totals));
        let parcels = threads::map(AT_ONCE, &numbered, |(number, (build, total))| {
            let mut binary_id = unwritten_binary_ids(total);
            binary_id.truncate(MAX_BINARY_IDS_PER_UPLOAD);
            let (label, more) = (self.label.clone(), *number < builds);
            let query = UploadQuery { build: Some(build.clone()), label, binary_id, more };
            journal.wrap(query, &compress(total)?)
        })?;
        drop(numbered);
        let (new_files, old_files) = (news.new_files, news.old_files);
        journal.commit(news, parcels)?;

        let mut refused = 0;
        for run in journal.outbox() {
            refused += usize::from(!self.send(run, &journal, &client, &about)?);
        }
        ensure!(refused == 0, "the service refused {}", count(refused, "upload"));
        if !self.quiet {
            let (new, builds) = (count(new_files, "new file"), count(builds, "build"));
            messages::status(format_args!("uploaded {new} of {builds}; {old_files} sent before"));
        }
        Ok(())
    }

    /// Sends one run's parcels, and prints their builds. Returns whether none was refused.
    /// The last one says that the shard is complete, so it never goes ahead of another.
    fn send(
        &self,
        run: &[Parcel],
        journal: &Journal,
        client: &Client,
        about: &About,
    ) -> Result<bool> {
        let send = |parcel: &Parcel| {
            let path = journal.payload(parcel);
            let payload = fs::read(&path).with_context(|| path.display().to_string())?;
            match client.upload(about, &parcel.key, &parcel.query, payload.into()) {
                Err(Failure::Refused(reason)) => {
                    messages::error(format_args!(
                        "{reason}; the next upload tries again, unless you delete {}",
                        path.display()
                    ));
                    return Err(Unsent::Refused);
                }
                sent => sent.context("nothing is lost: run this again to finish the upload")?,
            }
            fs::remove_file(&path).with_context(|| path.display().to_string())?;
            Ok(parcel.query.build.iter().map(|build| format!("{build}\n")).collect::<String>())
        };
        let (first, last) = run.split_at(run.len().saturating_sub(1));
        for parcels in [first, last] {
            let builds = match threads::map(AT_ONCE, parcels, send) {
                Ok(builds) => builds.concat(),
                Err(Unsent::Refused) => return Ok(false),
                Err(Unsent::Failed(error)) => return Err(error),
            };
            match std::io::stdout().write_all(builds.as_bytes()) {
                Err(error) if error.kind() == ErrorKind::BrokenPipe => {}
                printed => printed?,
            }
        }
        Ok(true)
    }
}

enum Unsent {
    /// It has been reported, and other runs may still go.
    Refused,
    Failed(anyhow::Error),
}

impl From<anyhow::Error> for Unsent {
    fn from(error: anyhow::Error) -> Self {
        Self::Failed(error)
    }
}

fn compress(total: &Merged) -> Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(&total.usual_output().to_bytes()?)?;
    Ok(encoder.finish()?)
}
