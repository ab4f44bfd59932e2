//! `merge --watch`: keeps an output up to date with a folder that programs are writing to.
//!
//! The output is always the journal's counts plus those of the files that are still in the folder.
//!
//! Without `--delete-inputs` no counts enter the journal. A restart reads the files again, and
//! so does a change to one that was counted, such as a `%m` file that took another run.
//!
//! With it, each round merges the files that have settled, renames them to names that no
//! program writes to, and checks that they did not change meanwhile. Then one atomic write of
//! the journal adds their counts and lists their new names, and only then are they deleted.
//! An archive may hold more than profiles, so it stays.

mod batch;
mod files;
mod journal;
mod subtotal;

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use profmill_analyzer::input::{Intake, Purpose};
use profmill_analyzer::{Account, Family, Kind, MergeOptions, Merged};

use self::batch::{Batch, ReadFile, Reader};
use self::journal::{Journal, Legacy};
use self::subtotal::{ALL_TRACES, Subtotal};
use crate::args::encoding::Written;
use crate::args::load::LoadArgs;
use crate::io::folders::{Search, find, walk};
use crate::io::messages::{self, some_of};
use crate::io::output::{self, Staged};
use crate::io::platform::{RealPath, require_linux};
use crate::io::stamp::{Identity, Stamp};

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

pub struct Watcher<'a> {
    pub args: &'a WatchArgs,
    pub load: &'a LoadArgs,
    pub families: &'static [Family],
    pub options: MergeOptions,
    pub output: &'a Path,
    pub report: Option<&'a Path>,
    pub stage: &'a dyn Fn(&mut Merged) -> Result<(Staged, Written)>,
}

struct State<'a> {
    folder: &'a Path,
    /// Keeps other watches from deleting in the folder, which may be removed and made again.
    folder_lock: Option<(Identity, File)>,
    journal: Journal,
    intake: Intake,
    /// The counts of the files in `read`.
    staying: Subtotal,
    /// The kind of the first counts that came, which all later ones must have.
    kind: Option<Kind>,
    written: Option<Written>,
    /// The folder as the last round saw it.
    seen: BTreeMap<PathBuf, Stamp>,
    /// The files that were read and are still there.
    read: BTreeMap<PathBuf, ReadFile>,
    /// The files that were deleted, and what went wrong in any round.
    account: Account,
}

impl Watcher<'_> {
    /// Runs until a signal comes, then takes in what is left.
    pub fn run(&self) -> Result<(Written, Account)> {
        require_linux("--watch")?;
        let folder = self.args.folder.as_deref().context("no folder to watch")?;
        let (stop, stopped) = mpsc::channel();
        ctrlc::set_handler(move || _ = stop.send(()))?;
        std::fs::create_dir_all(folder).with_context(|| folder.display().to_string())?;
        let mut state = self.start(folder)?;

        let mut pause = SETTLE;
        loop {
            let start = Instant::now();
            self.round(&mut state)?;
            // A large profile is not rewritten all of the time.
            if stopped.recv_timeout(pause.max(start.elapsed())).is_ok() {
                break;
            }
            pause = self.args.watch_interval.max(SETTLE);
        }
        // The first round sees the last files, and the third retries those that changed under it.
        for _ in 0..3 {
            self.round(&mut state)?;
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
        if state.written.is_none() {
            self.publish(state.journal.deleted.clone(), &[], &mut state)?;
        }
        state.account.inputs.extend(state.read.into_values().flat_map(|file| file.inputs));
        Ok((state.written.context("nothing was written")?, state.account))
    }

    fn start<'a>(&self, folder: &'a Path) -> Result<State<'a>> {
        let mut folder_lock = None;
        self.hold_folder(folder, &mut folder_lock)?;
        let mut journal = Journal::open(self.output)?;
        let present = walk(folder, Search::WithoutLinks)?;
        let may_replace = match journal.legacy() {
            Legacy::Nothing => !self.args.delete_inputs,
            // The output lags behind the journal only until the counted files are deleted.
            Legacy::CountsAlone => {
                present.iter().any(|file| journal.has_counted(file))
                    || self.is_output_of(&journal.deleted)?
            }
            Legacy::Whole => false,
        };
        if may_replace {
            journal.adopt_output()?;
        }
        self.check_output(&journal, folder)?;
        journal.delete_counted(&present)?;
        let mut state = State {
            folder,
            folder_lock,
            kind: journal.deleted.kind,
            journal,
            intake: self.load.intake(self.families, Purpose::Profiles),
            staying: Subtotal::default(),
            written: None,
            seen: BTreeMap::new(),
            read: BTreeMap::new(),
            account: Account::default(),
        };
        // The journal counts only beside an output, so that must exist before anything is deleted.
        if self.args.delete_inputs {
            self.publish(state.journal.deleted.clone(), &[], &mut state)?;
        }
        Ok(state)
    }

    fn round(&self, state: &mut State) -> Result<()> {
        self.hold_folder(state.folder, &mut state.folder_lock)?;
        let now = self.look(state.folder)?;
        let before = std::mem::replace(&mut state.seen, now.clone());
        let has_lost_counts = forget_changed(state);
        let settled = now.iter().filter(|&(path, stamp)| {
            before.get(path) == Some(stamp) && !state.read.contains_key(path)
        });
        let mut ready = Vec::new();
        for (path, &stamp) in settled {
            if !files::is_open_for_writing(path)? {
                ready.push((path.clone(), stamp));
            }
        }
        if has_lost_counts {
            ready.extend(
                std::mem::take(&mut state.read).into_iter().map(|(path, file)| (path, file.stamp)),
            );
            (state.staying, state.kind) = (Subtotal::default(), state.journal.deleted.kind);
        } else if ready.is_empty() {
            return Ok(());
        }

        let Batch { to_delete, deleted_counts, to_stay, staying_counts } =
            self.read(ready, state)?;
        let mut has_changed = has_lost_counts || to_stay.iter().any(|(_, file)| file.has_counts());
        state.read.extend(to_stay);
        let mut staying = std::mem::take(&mut state.staying);
        if has_changed {
            self.add(&staying_counts, &mut staying, state)?;
        }
        state.staying = staying;

        let (mut deleted, mut claimed) = (state.journal.deleted.clone(), Vec::new());
        let (mut paths, files): (Vec<_>, Vec<_>) = to_delete.into_iter().unzip();
        let claims = paths.iter_mut().zip(files.iter().map(|file| file.stamp));
        if !files.is_empty() && files::claim_all(claims, SETTLE)? {
            self.add(&deleted_counts, &mut deleted, state)?;
            state.account.inputs.extend(files.into_iter().flat_map(|file| file.inputs));
            state.intake.forget_files();
            (claimed, has_changed) = (paths, true);
        }
        if has_changed {
            self.publish(deleted, &claimed, state)?;
        }
        Ok(())
    }

    fn read(&self, files: Vec<(PathBuf, Stamp)>, state: &mut State) -> Result<Batch> {
        let options = MergeOptions { kind: state.kind, ..self.options.clone() };
        let reader =
            Reader { folder: state.folder, load: self.load, deletes: self.args.delete_inputs };
        reader.read(files, &mut state.intake, options)
    }

    fn add(&self, more: &Merged, subtotal: &mut Subtotal, state: &mut State) -> Result<()> {
        let sum = subtotal.add(more, self.options.counters.traces)?;
        state.kind = state.kind.or(sum.kind());
        add_distinct(&mut state.account.mismatches, [more.mismatches(), sum.mismatches()].concat());
        add_distinct(&mut state.account.saturated, sum.saturated().to_vec());
        Ok(())
    }

    fn hold_folder(&self, folder: &Path, held: &mut Option<(Identity, File)>) -> Result<()> {
        if let Some(Stamp { identity, .. }) =
            Stamp::of(folder).ok().filter(|_| self.args.delete_inputs)
            && held.as_ref().is_none_or(|(known, _)| *known != identity)
        {
            match journal::lock(folder) {
                Err(_) if !folder.exists() => {}
                lock => *held = Some((identity, lock?)),
            }
        }
        Ok(())
    }

    /// Links are not followed when deleting, which must stay inside the folder.
    fn look(&self, folder: &Path) -> Result<BTreeMap<PathBuf, Stamp>> {
        let is_ours = |path: &Path| {
            [self.output].into_iter().chain(self.report).any(|own| output::is_itself(own, path))
        };
        let search = if self.args.delete_inputs { Search::WithoutLinks } else { Search::Usual };
        let mut found = find(folder, search)?;
        // A link to a file that is counted anyway adds nothing.
        let mut reached = BTreeSet::new();
        if found.iter().any(|file| file.is_linked) {
            found.sort_by_key(|file| file.is_linked);
            found.retain(|file| file.path.real_path().is_ok_and(|real| reached.insert(real)));
        }
        let paths = found.into_iter().map(|file| file.path).filter(|path| !is_ours(path));
        Ok(paths.filter_map(|path| Stamp::of(&path).ok().map(|stamp| (path, stamp))).collect())
    }

    fn stage(&self, parts: &[&Subtotal]) -> Result<(Staged, Written)> {
        let parts = Vec::from_iter(
            parts.iter().filter(|part| part.kind.is_some()).map(|part| &part.bytes[..]),
        );
        let traces = if parts.len() > 1 { self.options.counters.traces } else { ALL_TRACES };
        (self.stage)(&mut subtotal::merge(&parts, traces)?.into_one_or_empty(self.families[0]))
    }

    /// Whether the output has the bytes that this watch would write for `counts`.
    fn is_output_of(&self, counts: &Subtotal) -> Result<bool> {
        let (staged, _) = self.stage(&[counts])?;
        Ok(staged.path().map(std::fs::read).transpose()? == std::fs::read(self.output).ok())
    }

    fn check_output(&self, journal: &Journal, folder: &Path) -> Result<()> {
        if !journal.is_output_foreign()? {
            return Ok(());
        }
        let (output, folder) = (self.output.display(), folder.display());
        let count_it = format!("move it into {folder} under another name and add `--repeats add`");
        ensure!(
            journal.legacy() != Legacy::Nothing,
            "{output} may be the only copy of earlier runs, and no watch made it. To count it, {count_it}; or else delete it"
        );
        bail!(
            "{output} was changed after a watch wrote it, and may be the only copy of some runs. \
             To go on from it, {count_it}. To go on from what the watch counted, make it an empty file"
        )
    }

    /// Commits `deleted`, which has the counts of the `claimed` files, and then deletes those.
    fn publish(&self, deleted: Subtotal, claimed: &[PathBuf], state: &mut State) -> Result<()> {
        state.journal.restore_folder()?;
        let (staged, written) = self.stage(&[&deleted, &state.staying])?;
        self.check_output(&state.journal, state.folder)?;
        state.journal.commit(deleted, claimed, staged)?;
        state.written = Some(written);
        state.journal.delete_counted(claimed)
    }
}

/// Forgets the files that are no longer as they were read, and tells whether any was counted.
fn forget_changed(State { read, seen, intake, .. }: &mut State) -> bool {
    let changed =
        Vec::from_iter(read.extract_if(.., |path, file| seen.get(path) != Some(&file.stamp)));
    if !changed.is_empty() {
        intake.forget_files();
    }
    let counted =
        Vec::from_iter(changed.iter().filter(|(_, file)| file.has_counts()).map(|(path, _)| path));
    let gone: Vec<_> = counted
        .iter()
        .filter(|path| !seen.contains_key(**path))
        .map(|path| path.display())
        .collect();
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
