//! Merges whatever files a user hands over, one at a time, and keeps their account.

use std::collections::BTreeMap;
use std::io::{self, Cursor, Read, Seek};

use foldhash::HashSet;
use serde::Serialize;

use super::download::Download;
use crate::account::Account;
use crate::account::fate::{Fate, Input, Role};
use crate::account::format::Format;
use crate::account::kind::Kind;
use crate::binary::build_id::BuildId;
use crate::error::{Error, Result, bail};
use crate::input::{Arrival, Buffer, Intake, Opened, Purpose, Receiver, Rules};
use crate::merge::{MergeOptions, Merger};
use crate::support::short_sort::ShortSort;
use crate::timers::Times;

/// An [`Intake`] that feeds a [`Merger`] on one thread. A [project](Purpose::Project) may have
/// times beside its counts, so there the timer files get a merge of their own.
#[derive(Default)]
pub struct Loader {
    options: MergeOptions,
    intake: Intake,
    merger: Merger,
    times: Option<Merger>,
    buffer: Buffer,
    inputs: Vec<Input>,
}

/// What a [`Loader`] does with the members of one archive.
#[derive(Clone, Copy, Default)]
pub struct Members<'a> {
    /// The paths of those to leave out, and out of the account too.
    pub except: &'a [String],
    /// See [`Receiver::keep`].
    pub keep: Option<&'a Keep<'a>>,
}

/// See [`Receiver::keep`].
pub type Keep<'a> = dyn Fn(&str, Role, &mut dyn Read) -> io::Result<()> + 'a;

struct Choosing<'a> {
    merger: &'a Merger,
    times: Option<&'a Merger>,
    except: HashSet<&'a str>,
    keep: Option<&'a Keep<'a>>,
}

/// What a [`Loader`] made.
pub struct Loaded {
    /// The merge.
    pub download: Download,
    /// The merge of a project's timer files, if it has any.
    pub times: Option<Times>,
    /// The fate of each file and member, in the order added.
    pub account: Account,
    /// The builds whose counts can be had apart, hottest first, even if its kind could not be added to the rest.
    pub builds: Vec<Build>,
}

/// One build among the inputs.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Build {
    /// Its ID.
    pub id: BuildId,
    /// What its counters mean.
    pub kind: Option<Kind>,
    /// The places in the account of the inputs that hold it.
    pub inputs: Vec<usize>,
}

impl Loader {
    /// A loader with nothing in it. If `options` picks builds, it must pick just one.
    pub fn new(options: MergeOptions, rules: Rules) -> Self {
        let (intake, merger) = (Intake::new(rules), Merger::new(options.clone()));
        let times = (rules.purpose == Purpose::Project).then(Merger::default);
        Self { options, intake, merger, times, ..Self::default() }
    }

    /// Adds a file that was named, and is in memory. See [`Self::add`].
    pub fn add_bytes(&mut self, path: &str, bytes: &[u8]) -> usize {
        let arrival = Arrival { path, weight: 1, folder: None };
        self.add(arrival, || Ok((Cursor::new(bytes), bytes.len() as u64)), Members::default())
    }

    /// Adds a file as [`Intake::take`] does, and returns how many inputs the account has gained.
    pub fn add<R: Read + Seek>(
        &mut self,
        arrival: Arrival,
        open: impl FnOnce() -> Result<(R, u64)>,
        Members { except, keep }: Members,
    ) -> usize {
        let except = except.iter().map(String::as_str).collect();
        let receiver = Choosing { merger: &self.merger, times: self.times.as_ref(), except, keep };
        let (known, inputs) =
            (self.inputs.len(), self.intake.take(arrival, open, &mut self.buffer, &receiver));
        self.inputs
            .extend(inputs.into_iter().filter(|input| !receiver.except.contains(&*input.path)));
        self.inputs.len() - known
    }

    /// Enters a file in the account as left out. Returns 1, the number of inputs gained.
    pub fn reject(&mut self, path: &str, error: Error) -> usize {
        self.inputs.push(Input { path: path.into(), weight: 1, fate: Fate::Rejected(error) });
        1
    }

    /// See [`Intake::failure_of`].
    pub fn failure_of(&self, path: &str) -> Option<Error> {
        self.intake.failure_of(path)
    }

    /// If [it must](Intake::must_start_again), empties the merge and returns `true`. The caller
    /// then adds all its files again.
    pub fn start_again(&mut self) -> bool {
        let must = self.intake.must_start_again();
        if must {
            (self.merger, self.inputs) = (Merger::new(self.options.clone()), Vec::new());
            self.times = self.times.take().map(|_| Merger::default());
        }
        must
    }

    /// Ends a merge that keeps builds apart, and gives each as a file. Its caller has merged these
    /// files before, and `expected` of them were counted then.
    ///
    /// # Errors
    ///
    /// Another number was counted now, so the files have changed.
    pub fn finish_each(self, expected: usize) -> Result<Vec<Vec<u8>>> {
        let merge = self.merger.finish()?;
        let account = merge.account(self.inputs);
        if account.merged().filter(|(_, counted)| counted.format != Format::Times).count()
            != expected
        {
            bail!(
                Unreadable,
                "some of the files have changed since they were opened; add them again"
            );
        }
        merge.results.iter().map(|merged| merged.usual_output().to_bytes()).collect()
    }

    /// Ends the merge.
    ///
    /// # Errors
    ///
    /// [`Self::start_again`] was due, or the options picked several builds.
    pub fn finish(mut self) -> Result<Loaded> {
        if self.intake.must_start_again() {
            bail!(
                Incompatible,
                "something was counted that must not be: an archive failed halfway, or a merge came before its runs; start again"
            );
        }
        let builds = builds(&self.inputs);
        let is_timed = |input: &Input| matches!(&input.fate, Fate::Merged(counted) if counted.format == Format::Times);
        let timed =
            self.inputs.iter().enumerate().filter(|(_, it)| self.times.is_some() && is_timed(it));
        let timed = Vec::from_iter(timed.map(|(index, input)| (index, input.fate.clone())));
        let times = self.times.filter(|_| !timed.is_empty());
        let times = times.map(|times| times.finish()?.into_one().into_times());
        let (download, mut account) = Download::new(self.merger.finish()?, self.inputs)?;
        // The other merge has taken them for a kind that lost.
        timed.into_iter().for_each(|(index, fate)| account.inputs[index].fate = fate);
        Ok(Loaded { download, times: times.transpose()?, account, builds })
    }
}

impl Receiver for Choosing<'_> {
    fn add(&self, profile: Opened) -> Fate {
        if self.except.contains(profile.path) {
            return Fate::Empty;
        }
        let times = self.times.filter(|_| profile.format == Format::Times);
        Receiver::add(times.unwrap_or(self.merger), profile)
    }

    fn keep(&self, path: &str, role: Role, contents: &mut dyn Read) -> io::Result<()> {
        let keep = self.keep.filter(|_| !self.except.contains(path));
        keep.map_or(Ok(()), |keep| keep(path, role, contents))
    }
}

pub(super) fn builds(inputs: &[Input]) -> Vec<Build> {
    let mut builds: BTreeMap<&BuildId, (u128, Build)> = BTreeMap::new();
    for (index, input) in inputs.iter().enumerate() {
        let Fate::Merged(counted) = &input.fate else { continue };
        // Only in a raw file can the counts of several builds be told apart.
        let ids = match (counted.format, &counted.builds[..]) {
            (Format::Times, _) => &[],
            (Format::Raw, ids) | (_, ids @ [_]) => ids,
            _ => &[],
        };
        for id in ids {
            let new = || (0, Build { id: id.clone(), kind: counted.kind, inputs: Vec::new() });
            let (counts, build) = builds.entry(id).or_insert_with(new);
            *counts = counts.saturating_add(counted.total);
            build.inputs.push(index);
        }
    }
    let mut builds: Vec<_> = builds.into_values().collect();
    builds.short_sort_by_key(|&(counts, _)| std::cmp::Reverse(counts));
    builds.into_iter().map(|(_, build)| build).collect()
}
