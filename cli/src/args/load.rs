//! Feeds files to a merger on several threads, and judges the account that results.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use anyhow::{Result, anyhow, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use profmill_analyzer::samples::{self, SampleMerge, SampleMerger};
use profmill_analyzer::{
    Account, Conflict, Fate, Input, Merge, MergeOptions, Merger, check_input_start,
};
use rayon::prelude::*;

use crate::args::correlation::CorrelationArgs;
use crate::args::inputs::{self, Source};
use crate::io::messages::{self, count, some_of};
use crate::io::read::{Buffer, StartCheck};

/// The steps that the pool shares are short, and each of its threads costs memory.
const MOST_POOL_THREADS: usize = 8;

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Reading inputs")]
pub struct LoadArgs {
    /// When bad inputs fail the command; otherwise each is left out whole [default: any]
    #[arg(long, value_name = "MODE", env = "PROFMILL_FAILURE_MODE")]
    failure_mode: Option<FailureMode>,

    /// Leave out up to N bad inputs, and fail if there are more
    #[arg(long, value_name = "N", env = "PROFMILL_MAX_REJECTED")]
    max_rejected: Option<usize>,

    /// Fail unless at least N inputs are merged; empty and bad ones do not count
    #[arg(long, value_name = "N", env = "PROFMILL_EXPECT_INPUTS")]
    expect_inputs: Option<usize>,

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
enum FailureMode {
    /// If any input is bad
    Any,
    /// If no input is good
    All,
    /// Never
    Warn,
}

impl LoadArgs {
    /// The options that these arguments set; the rest are defaults.
    pub fn options(&self) -> Result<MergeOptions> {
        Ok(MergeOptions {
            correlators: self.correlation.correlators()?,
            drop_corrupt_records: self.drop_corrupt_records,
            ..MergeOptions::default()
        })
    }

    pub fn expects_inputs(&self) -> bool {
        self.expect_inputs.is_some()
    }

    pub fn merge(&self, sources: Vec<Source>, options: MergeOptions) -> Result<(Merge, Account)> {
        let merger = Merger::new(options);
        let inputs = self
            .read_all(sources, check_input_start, |bytes, source| merger.add(bytes, source.weight));
        let merge = merger.finish()?;
        let account = Account::new(inputs, &merge);
        Ok((merge, account))
    }

    pub fn merge_samples(
        &self,
        sources: Vec<Source>,
        fold_clones: bool,
    ) -> Result<(SampleMerge, Account)> {
        let merger = SampleMerger::new(fold_clones);
        let inputs = self.read_all(sources, samples::check_input_start, |bytes, source| {
            merger.add(bytes, source.weight)
        });
        let merge = merger.finish()?;
        let account = merge.account(inputs);
        Ok((merge, account))
    }

    /// Hands each file's bytes to `add`. These threads are not rayon's, because
    /// `add` may wait for work that it gives to those.
    pub fn read_all(
        &self,
        sources: Vec<Source>,
        check_start: StartCheck,
        add: impl Fn(&[u8], &Source) -> Fate + Sync,
    ) -> Vec<Input> {
        let threads = self.threads();
        let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} inputs, {eta} left");
        let progress =
            ProgressBar::new(sources.len() as u64).with_style(style.expect("a valid template"));
        let fates: Vec<OnceLock<Fate>> = sources.iter().map(|_| OnceLock::new()).collect();
        let (order, next) = (largest_first(&sources), AtomicUsize::new(0));
        let work = || {
            let mut buffer = Buffer::default();
            while let Some(&index) = order.get(next.fetch_add(1, Ordering::Relaxed)) {
                let (source, fate) = (&sources[index], &fates[index]);
                let bytes = buffer.read(&source.path, check_start);
                fate.get_or_init(|| bytes.map_or_else(Fate::Rejected, |bytes| add(bytes, source)));
                progress.inc(1);
            }
        };
        thread::scope(|scope| {
            for _ in 1..threads.min(sources.len()) {
                scope.spawn(work);
            }
            work();
        });
        progress.finish_and_clear();
        let input = |(source, fate): (Source, OnceLock<Fate>)| Input {
            path: source
                .path
                .into_os_string()
                .into_string()
                .unwrap_or_else(|path| path.display().to_string()),
            weight: source.weight,
            fate: fate.into_inner().expect("every input was read"),
        };
        sources.into_iter().zip(fates).map(input).collect()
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

    /// Names every bad input, and fails if there are too many or too few good ones.
    pub fn judge(&self, account: &Account) -> Result<()> {
        let verdict = self.verdict(account);
        for (input, error) in account.rejected() {
            let say = if verdict.is_ok() { messages::warning } else { messages::error };
            say(format_args!("{}: {error}", input.path));
        }
        verdict.map_err(|reason| anyhow!("only {} could be merged{reason}", account.tally()))?;
        warn_of_losses(account);
        Ok(())
    }

    fn verdict(&self, account: &Account) -> Result<()> {
        let tally = account.tally();
        let unless_bounded =
            if self.max_rejected.is_some() { FailureMode::All } else { FailureMode::Any };
        match self.failure_mode.unwrap_or(unless_bounded) {
            FailureMode::Any => {
                ensure!(tally.rejected == 0, "; --failure-mode=all leaves out the bad ones")
            }
            FailureMode::All => ensure!(tally.rejected == 0 || tally.merged > 0, ""),
            FailureMode::Warn => {}
        }
        if let Some(most) = self.max_rejected {
            ensure!(tally.rejected <= most, ", and --max-rejected is {most}");
        }
        if let Some(least) = self.expect_inputs {
            ensure!(tally.merged >= least, ", and --expect-inputs is {least}");
        }
        Ok(())
    }
}

/// The indices of `sources` by falling size. That brings the runs of each binary together,
/// so its layout is decoded once however many binaries there are.
fn largest_first(sources: &[Source]) -> Vec<usize> {
    let size = |Source { path, size, .. }: &Source| {
        size.unwrap_or_else(|| std::fs::metadata(path).map_or(0, |metadata| metadata.len()))
    };
    let sizes: Vec<u64> = sources.par_iter().with_min_len(256).map(size).collect();
    let mut order: Vec<usize> = (0..sources.len()).collect();
    order.sort_by_key(|&index| std::cmp::Reverse(sizes[index]));
    order
}

fn warn_of_losses(account: &Account) {
    let is_set_aside =
        |input: &&Input| input.fate == Fate::Empty && inputs::is_set_aside(input.path.as_ref());
    for Input { path, .. } in account.inputs.iter().filter(is_set_aside) {
        inputs::warn_of_set_aside(path.as_ref());
    }
    for (input, counted) in account.merged().filter(|(_, counted)| !counted.dropped.is_empty()) {
        let functions = some_of(&counted.dropped);
        messages::warning(format_args!(
            "{}: left out for a counter above 2^56: {functions}",
            input.path
        ));
    }
    let conflicts = [
        (Conflict::Counters, "counter", "records with fewer counters"),
        (Conflict::Bitmap, "MC/DC bitmap", "smaller bitmaps"),
        (Conflict::ValueSites, "value site", "values of records with fewer sites"),
        (Conflict::Checksum, "checksum", "colder versions"),
    ];
    for (conflict, what, lost) in conflicts {
        let mismatches = account.mismatches.iter().filter(|mismatch| mismatch.conflict == conflict);
        let names: Vec<_> = mismatches.map(|mismatch| &mismatch.function).collect();
        if !names.is_empty() {
            messages::warning(format_args!(
                "{what} mismatch in {} ({}): the inputs are from different builds, and the {lost} were left out",
                count(names.len(), "function"),
                some_of(&names)
            ));
        }
    }
    if !account.saturated.is_empty() {
        let functions = some_of(&account.saturated);
        messages::warning(format_args!(
            "counter overflow: sums stopped at 2^64 - 3 in {functions}"
        ));
    }
}
