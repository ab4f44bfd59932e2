//! The options of every command that merges its inputs.

use std::path::Path;
use std::thread;

use anyhow::{Result, bail};
use profmill_analyzer::input::{Intake, Purpose, Repeats, Rules};
use profmill_analyzer::{
    Account, CounterOptions, Family, Fate, Input, Merge, MergeOptions, Merger,
};

use super::correlation::CorrelationArgs;
use super::tolerance::ToleranceArgs;
use crate::io::binary_search::BinarySearch;
use crate::io::feed::feed;
use crate::io::messages::{self, some_of};
use crate::io::own_name::is_llvm_profdata;
use crate::io::project::{ProjectFile, ProjectReceiver};
use crate::io::sources::Source;

/// The steps that the pool shares are short, and each of its threads costs memory.
const MOST_POOL_THREADS: usize = 8;

const WAYS_ON: &str = "If it holds only runs that the other inputs have, remove it or add \
    `--repeats skip`. If it holds runs of its own, name it as an input or add `--repeats add`";

#[derive(Default, clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Reading inputs")]
pub struct LoadArgs {
    #[command(flatten)]
    tolerance: ToleranceArgs,

    /// What to do with a merge that lies in a folder with runs, and may hold them [default: reports
    /// skip it, and commands that write or send stop]
    #[arg(long, value_name = "CHOICE", env = "PROFMILL_REPEATS")]
    repeats: Option<RepeatChoice>,

    /// Leave out a function with a counter above 2^56, and keep the rest of its input
    #[arg(long, env = "PROFMILL_DROP_CORRUPT_RECORDS")]
    drop_corrupt_records: bool,

    #[command(flatten)]
    correlation: CorrelationArgs,

    /// How many threads to use; 0 is one for each core
    #[arg(long, short = 'j', value_name = "N", default_value_t = 0, env = "PROFMILL_NUM_THREADS")]
    num_threads: usize,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum RepeatChoice {
    /// It holds no other runs
    Skip,
    /// It holds only other runs
    Add,
}

/// What inputs that may be whole projects gave.
pub struct ProjectInputs {
    pub merge: Merge,
    pub account: Account,
    pub files: Vec<ProjectFile>,
    /// For each source, whether it had counts that were taken or lost.
    pub has_counts: Vec<bool>,
}

impl LoadArgs {
    /// The options that these arguments set; the rest are defaults.
    pub fn options(&self) -> Result<MergeOptions> {
        let counters = CounterOptions {
            correlators: self.correlation.correlators()?,
            drop_corrupt_records: self.drop_corrupt_records,
            ..CounterOptions::default()
        };
        Ok(MergeOptions { counters, ..MergeOptions::default() })
    }

    pub fn intake(&self, families: &'static [Family], purpose: Purpose) -> Intake {
        let adds = self.repeats == Some(RepeatChoice::Add);
        let repeats = if adds { Repeats::Add } else { Repeats::LeaveOut };
        Intake::new(Rules { families, purpose, repeats })
    }

    pub fn binary_search(&self) -> Result<Option<BinarySearch>> {
        self.correlation.binary_search()
    }

    pub fn tolerance(&self) -> &ToleranceArgs {
        &self.tolerance
    }

    /// Merges the profiles of `families` in `sources`. The account is settled by
    /// [`Merge::account`], and then goes to [`Self::judge`] or [`Self::judge_for_writing`].
    pub fn merge(
        &self,
        sources: &[Source],
        families: &'static [Family],
        options: &MergeOptions,
    ) -> Result<(Merge, Vec<Input>)> {
        let intake = &mut self.intake(families, Purpose::Profiles);
        let start = || Ok(Merger::new(options.clone()));
        let (merger, fates) = feed(sources, intake, self.threads(), start)?;
        Ok((merger.finish()?, fates.into_iter().flatten().collect()))
    }

    /// As [`Self::merge`], and finds the binaries and source files too.
    pub fn project(
        &self,
        sources: &[Source],
        families: &'static [Family],
        options: &MergeOptions,
    ) -> Result<ProjectInputs> {
        let intake = &mut self.intake(families, Purpose::Project);
        let start = || Ok(ProjectReceiver::new(Merger::new(options.clone())));
        let (receiver, fates) = feed(sources, intake, self.threads(), start)?;
        let (merger, files) = receiver.finish(sources, &fates)?;
        let has_counts =
            |input: &Input| matches!(input.fate, Fate::Merged(_) | Fate::Empty | Fate::Rejected(_));
        let has_counts = fates.iter().map(|inputs| inputs.iter().any(has_counts)).collect();
        let merge = merger.finish()?;
        let account = merge.account(fates.into_iter().flatten().collect());
        Ok(ProjectInputs { merge, account, files, has_counts })
    }

    /// The number of threads, which the analyzer's own pool is also held to.
    pub fn threads(&self) -> usize {
        let cores = thread::available_parallelism().map_or(1, usize::from);
        let threads = if self.num_threads == 0 { cores } else { self.num_threads.min(8 * cores) };
        // This fails only if an earlier merge of this command has set the same number.
        let _ = rayon::ThreadPoolBuilder::new()
            .num_threads(threads.min(MOST_POOL_THREADS))
            .build_global();
        threads
    }

    /// Says what a report leaves out, and fails if that is too much.
    pub fn judge(&self, account: &Account) -> Result<()> {
        let left_out =
            account.inputs.iter().filter(|input| matches!(input.fate, Fate::MayRepeat(_)));
        let left_out = Vec::from_iter(left_out.map(|input| &input.path));
        if !left_out.is_empty() {
            let paths = some_of(&left_out);
            messages::status(format_args!(
                "left out so that no run counts twice, unless named: {paths}"
            ));
        }
        let tally = account.tally();
        if tally.total() == tally.other_kind {
            let paths = Vec::from_iter(account.inputs.iter().map(|input| &input.path));
            let wanted = if tally.other_kind > 0 { " of the kind that is wanted" } else { "" };
            bail!("there are no profiles{wanted} among the inputs, only {}", some_of(&paths));
        }
        self.tolerance.judge(account)
    }

    /// As [`Self::judge`], for a result that will be kept, and so must lack no run.
    pub fn judge_for_writing(&self, account: &Account) -> Result<()> {
        self.refuse_repeats(&account.inputs)?;
        self.judge(account)
    }

    /// Fails if only the user can say whether an input should count.
    pub fn refuse_repeats<'a>(&self, inputs: impl IntoIterator<Item = &'a Input>) -> Result<()> {
        let mut repeats =
            inputs.into_iter().filter_map(|input| match (&input.fate, self.repeats) {
                (Fate::MayRepeat(why), None) => Some((input, why)),
                _ => None,
            });
        let Some((input, why)) = repeats.next() else { return Ok(()) };
        let others = Vec::from_iter(repeats.map(|(input, _)| &input.path));
        let others = if others.is_empty() {
            String::new()
        } else {
            format!(" So may {}.", some_of(&others))
        };
        bail!("{}: {why}.{others} {WAYS_ON}", input.path)
    }

    /// Deals with an earlier output of the command that lies in an input folder.
    pub fn settle_old_outputs(
        &self,
        sources: &mut Vec<Source>,
        is_output: impl Fn(&Path) -> bool,
    ) -> Result<()> {
        let is_old = |source: &Source| source.found_in.is_some() && is_output(&source.path);
        let has_bytes = |source: &&Source| source.path.metadata().is_ok_and(|file| file.len() > 0);
        match (self.repeats, sources.iter().filter(|source| is_old(source)).find(has_bytes)) {
            (Some(RepeatChoice::Add), _) => {}
            (None, Some(old)) => {
                let found = format!(
                    "{}: it is the output, and lies in an input folder",
                    old.path.display()
                );
                if !is_llvm_profdata() {
                    bail!("{found}. {WAYS_ON}");
                }
                messages::warning(format_args!("{found}, so its old counts are added again"));
            }
            _ => sources.retain(|source| !is_old(source)),
        }
        Ok(())
    }
}
