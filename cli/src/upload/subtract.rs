//! Takes counts that were sent before out of a profile that has them still.

use std::collections::HashMap;

use profmill_analyzer::{Function, Merged, Profile, SiteValue, Sites, read};

/// Stands for any call target without a name.
const UNKNOWN_TARGET: u64 = 0;

/// Whether a file can have come about by adding counts to an earlier one.
#[derive(PartialEq)]
pub enum Growth {
    Possible,
    /// It lacks a function of the earlier one, or has a lower count.
    Impossible,
}

/// Of timers, samples and correlated profiles, which are not read here, anything is possible.
pub fn growth(old: &[u8], new: &[u8]) -> Growth {
    let (Ok(old), Ok(new)) = (read(old, Vec::new()), read(new, Vec::new())) else {
        return Growth::Possible;
    };
    let (old, new) = (counts_by_shape(&old.profile), counts_by_shape(&new.profile));
    let is_kept = |(shape, old): (_, &Vec<u64>)| {
        new.get(shape).is_some_and(|new| old.iter().zip(new).all(|(old, new)| old <= new))
    };
    if old.iter().all(is_kept) { Growth::Possible } else { Growth::Impossible }
}

/// A file may have several records of one function.
fn counts_by_shape(profile: &Profile) -> HashMap<(u64, u64, usize), Vec<u64>> {
    let mut sums = HashMap::new();
    for function in &profile.functions {
        let sum =
            sums.entry(shape(function)).or_insert_with(|| vec![0u64; function.counters.len()]);
        sum.iter_mut().zip(&function.counters).for_each(|(sum, &n)| *sum = sum.saturating_add(n));
    }
    sums
}

fn shape(function: &Function) -> (u64, u64, usize) {
    (function.name.md5(), function.hash, function.counters.len())
}

/// Takes out of `merged` the counts of `earlier`, which is of its kind.
pub fn subtract(merged: &mut Merged, earlier: &Merged) {
    match (merged, earlier) {
        (Merged::Counters(now), Merged::Counters(old)) => {
            subtract_counters(&mut now.profile, &old.profile)
        }
        (Merged::Timers { times, .. }, Merged::Timers { times: old, .. }) => times.subtract(old),
        // No program adds to a sample profile in place.
        (Merged::Counters(_) | Merged::Samples(_) | Merged::Timers { .. }, _) => {}
    }
}

/// MC/DC bitmaps stay as they are: adding one twice changes nothing.
fn subtract_counters(profile: &mut Profile, earlier: &Profile) {
    let earlier: HashMap<_, _> = earlier.functions.iter().map(|old| (shape(old), old)).collect();
    for function in &mut profile.functions {
        let Some(&old) = earlier.get(&shape(function)) else { continue };
        for (count, &old) in function.counters.iter_mut().zip(old.counts()) {
            *count = count.saturating_sub(old);
        }
        let Some(extras) = &mut function.extras else { continue };
        for (sites, old) in extras.sites.iter_mut().zip(&old.extras().sites) {
            subtract_sites(sites, old);
        }
        for (block, old) in extras.uniform.iter_mut().zip(&old.extras().uniform) {
            block.whole_wave = block.whole_wave.saturating_sub(old.whole_wave);
            block.all = block.all.saturating_sub(old.all);
        }
    }
}

fn subtract_sites(sites: &mut Sites, earlier: &Sites) {
    let mut rest = Vec::new();
    let mut earlier = earlier.iter();
    for site in sites.iter() {
        let mut site = site.to_vec();
        let mut take = |value: u64, mut count: u64| {
            for seen in site.iter_mut().filter(|seen| seen.value == value) {
                let taken = seen.count.min(count);
                (seen.count, count) = (seen.count - taken, count - taken);
            }
            count
        };
        // LLVM's runtime keeps targets by address, so an earlier run's often lose their names.
        for &SiteValue { value, count, .. } in earlier.next().unwrap_or_default() {
            let nameless = take(value, count);
            take(UNKNOWN_TARGET, nameless);
        }
        rest.extend(site.into_iter().filter(|seen| seen.count > 0));
    }
    sites.values = rest;
}
