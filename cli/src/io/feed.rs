//! Feeds files to an intake on several threads. They are read, not mapped: that is as fast, and a
//! mapped file that shrinks kills the process.

use std::cmp::Reverse;
use std::convert::Infallible;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};
use profmill_analyzer::input::{Buffer, Intake, Receiver, is_usually_a_merge, role_by_name};
use profmill_analyzer::{Input, threads};
use rayon::prelude::*;

use super::sources::Source;

/// Gives what `sources` hold to a receiver that `start` makes, and to a new one if the intake must
/// start again. Returns the last, and for each source its fate or those of its members.
pub fn feed<R: Receiver + Sync>(
    sources: &[Source],
    intake: &mut Intake,
    threads: usize,
    start: impl Fn() -> Result<R>,
) -> Result<(R, Vec<Vec<Input>>)> {
    let order = reading_order(sources);
    let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} inputs, {eta} left")?;
    loop {
        let receiver = start()?;
        let progress = ProgressBar::new(sources.len() as u64).with_style(style.clone());
        let Ok(mut fates) = threads::map_with(threads, &order, |buffer: &mut Buffer, &index| {
            let fates = sources[index].offer(intake, buffer, &receiver);
            progress.inc(1);
            Ok::<_, Infallible>((index, fates))
        });
        progress.finish_and_clear();
        if !intake.must_start_again() {
            fates.sort_unstable_by_key(|&(index, _)| index);
            return Ok((receiver, fates.into_iter().map(|(_, fates)| fates).collect()));
        }
    }
}

/// The indices of `sources` by falling size. That brings the runs of each binary together, so its
/// layout is decoded once however many binaries there are.
fn reading_order(sources: &[Source]) -> Vec<usize> {
    let key = |Source { path, size, found_in, .. }: &Source| {
        let name = path.to_string_lossy();
        let is_opened = || role_by_name(&name).is_none();
        let size = size.or_else(|| is_opened().then(|| path.metadata().ok())?.map(|it| it.len()));
        (found_in.is_some() && is_usually_a_merge(&name), Reverse(size))
    };
    let keys: Vec<_> = sources.par_iter().with_min_len(256).map(key).collect();
    let mut order: Vec<usize> = (0..sources.len()).collect();
    order.sort_by_key(|&index| keys[index]);
    order
}
