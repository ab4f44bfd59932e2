//! `merge --watch`: keeps an output up to date with a folder that programs are writing to.
//!
//! The output is always the journal's sum plus the files that are still in the folder.
//!
//! Without `--delete-inputs` nothing enters the journal. A restart reads the files again, and
//! so does a change to one that was counted, such as a `%m` file that took another run.
//!
//! With it, each round merges the files that have settled, renames them to names that no
//! program writes to, and checks that they did not change meanwhile. Then one atomic write of
//! the journal adds their counts and lists their new names, and only then are they deleted.

mod files;
mod journal;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use profmill_analyzer::{Account, Fate, Input, Kind, Merge, Merged, TraceLimits};

use self::journal::{Journal, Sum};
use crate::args::encoding::Written;
use crate::args::inputs::{self, Search, Source};
use crate::io::messages::{self, some_of};
use crate::io::output::{self, Staged};
use crate::io::stamp::Stamp;

/// Long enough for a file's time to tick, and for an `open` that has begun to end.
const SETTLE: Duration = Duration::from_millis(30);

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Watching a folder")]
pub struct WatchArgs {
    /// Merge the files under DIR as they appear, until interrupted or terminated
    #[arg(id = "watch", long, value_name = "DIR", env = "PROFMILL_WATCH")]
    pub folder: Option<PathBuf>,

    /// Delete each file once its counts are safe on disk
    #[arg(long, env = "PROFMILL_DELETE_INPUTS", requires = "watch")]
    delete_inputs: bool,

    /// How often to look
    #[arg(long, value_name = "SECONDS", default_value = "1", env = "PROFMILL_WATCH_INTERVAL", value_parser = parse_seconds)]
    watch_interval: Duration,
}

/// Merges files, counting only those of the given kind if there is one.
type MergeFiles<'a> = &'a dyn Fn(Vec<Source>, Option<Kind>) -> Result<(Merge, Account)>;

pub struct Watcher<'a> {
    pub args: &'a WatchArgs,
    pub output: &'a Path,
    pub report: Option<&'a Path>,
    pub traces: TraceLimits,
    pub merge: MergeFiles<'a>,
    pub stage: &'a dyn Fn(&mut Merged) -> Result<(Staged, Written)>,
}

struct State {
    journal: Journal,
    /// The journal's sum and every merged file in `read`.
    sum: Sum,
    written: Option<Written>,
    /// The folder as the last round saw it.
    seen: BTreeMap<PathBuf, Stamp>,
    /// The files that were read and are still there.
    read: BTreeMap<PathBuf, (Stamp, Input)>,
    /// The files that were deleted, and what went wrong in any round.
    account: Account,
}

impl Watcher<'_> {
    /// Runs until a signal comes, then takes in what is left.
    pub fn run(&self) -> Result<(Written, Account)> {
        let folder = self.args.folder.as_deref().context("no folder to watch")?;
        let (stop, stopped) = mpsc::channel();
        ctrlc::set_handler(move || _ = stop.send(()))?;
        std::fs::create_dir_all(folder).with_context(|| folder.display().to_string())?;
        let _only_deleter = self.args.delete_inputs.then(|| journal::lock(folder)).transpose()?;
        let mut state = self.start(folder)?;

        let mut pause = SETTLE;
        loop {
            let start = Instant::now();
            self.round(folder, &mut state)?;
            // A large profile is not rewritten all of the time.
            if stopped.recv_timeout(pause.max(start.elapsed())).is_ok() {
                break;
            }
            pause = self.args.watch_interval.max(SETTLE);
        }
        // The first round sees the last files, and the third retries those that changed under it.
        for _ in 0..3 {
            self.round(folder, &mut state)?;
            std::thread::sleep(SETTLE);
        }
        let busy =
            state.seen.keys().filter(|path| !state.read.contains_key(*path) && path.exists());
        let busy: Vec<_> = busy.map(|path| path.display()).collect();
        if !busy.is_empty() {
            messages::warning(format_args!(
                "not counted, because still in use: {}",
                some_of(&busy)
            ));
        }
        state.account.inputs.extend(state.read.into_values().map(|(_, input)| input));
        Ok((state.written.map_or_else(|| self.publish(&state.sum), Ok)?, state.account))
    }

    fn start(&self, folder: &Path) -> Result<State> {
        if self.args.delete_inputs && self.output.exists() && !Journal::exists_for(self.output) {
            bail!(
                "{} may be the only copy of earlier runs, and no watch made it; \
                 move it into {} under another name to count it, or delete it",
                self.output.display(),
                folder.display()
            );
        }
        let journal = Journal::open(self.output)?;
        // The journal counts only beside an output, so that must exist before anything is deleted.
        let written = self.args.delete_inputs.then(|| self.publish(&journal.sum)).transpose()?;
        journal.delete_counted(inputs::walk(folder, Search::WithoutLinks)?)?;
        let account = Account { inputs: Vec::new(), mismatches: Vec::new(), saturated: Vec::new() };
        Ok(State {
            sum: journal.sum.clone(),
            journal,
            written,
            seen: BTreeMap::new(),
            read: BTreeMap::new(),
            account,
        })
    }

    fn round(&self, folder: &Path, state: &mut State) -> Result<()> {
        let now = self.look(folder)?;
        let before = std::mem::replace(&mut state.seen, now.clone());
        let counted_files_changed = forget_changed(&mut state.read, &now);
        let settled = now.iter().filter(|&(path, stamp)| {
            before.get(path) == Some(stamp) && !state.read.contains_key(path)
        });
        let mut ready = Vec::new();
        for (path, &stamp) in settled {
            if !files::is_open_for_writing(path)? {
                ready.push((path.clone(), stamp));
            }
        }
        if counted_files_changed {
            ready.extend(
                std::mem::take(&mut state.read).into_iter().map(|(path, (stamp, _))| (path, stamp)),
            );
            state.sum = state.journal.sum.clone();
        } else if ready.is_empty() {
            return Ok(());
        }

        let sources = ready.iter().map(|(path, stamp)| Source::stamped(path, stamp));
        let (merge, account) = (self.merge)(sources.collect(), state.sum.kind)?;
        let (mut counted, others): (Vec<_>, Vec<_>) = ready
            .into_iter()
            .zip(account.inputs)
            .partition(|(_, input)| matches!(input.fate, Fate::Merged(_)));
        let by_path = |((path, stamp), input): ((PathBuf, Stamp), Input)| (path, (stamp, input));
        state.read.extend(others.into_iter().map(by_path));
        if counted.is_empty() && !counted_files_changed {
            return Ok(());
        }
        let claims = counted.iter_mut().map(|((path, stamp), _)| (path, *stamp));
        if self.args.delete_inputs && !files::claim_all(claims, SETTLE)? {
            return Ok(());
        }

        let merged = state.sum.add(merge.into_one(), self.traces)?;
        add_distinct(
            &mut state.account.mismatches,
            account.mismatches.into_iter().chain(merged.mismatches),
        );
        add_distinct(&mut state.account.saturated, merged.saturated);
        if self.args.delete_inputs {
            let (claimed, inputs): (Vec<_>, Vec<_>) =
                counted.into_iter().map(|((path, _), input)| (path, input)).unzip();
            state.journal.commit(state.sum.clone(), &claimed)?;
            state.written = Some(self.publish(&state.sum)?);
            state.journal.delete_counted(claimed)?;
            state.account.inputs.extend(inputs);
        } else {
            state.written = Some(self.publish(&state.sum)?);
            state.read.extend(counted.into_iter().map(by_path));
        }
        Ok(())
    }

    /// Links are not followed when deleting, which must stay inside the folder.
    fn look(&self, folder: &Path) -> Result<BTreeMap<PathBuf, Stamp>> {
        let is_ours = |path: &Path| {
            let mut ours = [self.output].into_iter().chain(self.report);
            ours.any(|own| own.file_name() == path.file_name() && output::is_same_file(own, path))
        };
        let search = if self.args.delete_inputs { Search::WithoutLinks } else { Search::Inputs };
        let paths = inputs::walk(folder, search)?.into_iter().filter(|path| !is_ours(path));
        Ok(paths.filter_map(|path| Stamp::of(&path).ok().map(|stamp| (path, stamp))).collect())
    }

    fn publish(&self, sum: &Sum) -> Result<Written> {
        let (staged, written) = (self.stage)(&mut sum.merged()?)?;
        staged.publish_durably()?;
        Ok(written)
    }
}

/// Forgets the files that are no longer as they were read, and tells whether any was counted.
fn forget_changed(
    read: &mut BTreeMap<PathBuf, (Stamp, Input)>,
    now: &BTreeMap<PathBuf, Stamp>,
) -> bool {
    let changed = read.extract_if(.., |path, (stamp, _)| now.get(path) != Some(stamp));
    let counted: Vec<PathBuf> = changed
        .filter(|(_, (_, input))| matches!(input.fate, Fate::Merged(_)))
        .map(|(path, _)| path)
        .collect();
    let gone: Vec<_> =
        counted.iter().filter(|path| !now.contains_key(*path)).map(|path| path.display()).collect();
    if !gone.is_empty() {
        messages::warning(format_args!(
            "removed from the folder, and so from the output (--delete-inputs keeps the counts): {}",
            some_of(&gone)
        ));
    }
    !counted.is_empty()
}

fn add_distinct<T: Ord>(items: &mut Vec<T>, more: impl IntoIterator<Item = T>) {
    *items = items.drain(..).chain(more).collect::<BTreeSet<T>>().into_iter().collect();
}

fn parse_seconds(text: &str) -> Result<Duration> {
    Ok(Duration::try_from_secs_f64(text.parse()?)?)
}
