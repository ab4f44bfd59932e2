//! Puts alike things next to each other. gzip finds a repeat only within 32 KiB, and the many
//! instantiations of one generic function are nearly the same bytes.

use std::collections::{HashMap, VecDeque};

/// How far back a thing still counts as near. Half of gzip's window gave the smallest module.
const WINDOW_BYTES: usize = 16 << 10;

/// Things are compared by their runs of this many bytes.
const RUN_BYTES: usize = 8;

/// A run that more things have than this tells nothing, and would take most of the time.
const MOST_OWNERS: usize = 200;

/// Keeps a tiny thing from winning on one shared run.
const FEWEST_RUNS: f64 = 40.0;

/// The indices of `things`. Each is the one that has most in common with those just before it.
pub fn order(things: &[&[u8]]) -> Vec<usize> {
    let mut owners: HashMap<&[u8], Vec<usize>> = HashMap::new();
    for (index, thing) in things.iter().enumerate() {
        for run in thing.windows(RUN_BYTES) {
            let owners = owners.entry(run).or_default();
            owners.extend((owners.last() != Some(&index)).then_some(index));
        }
    }
    let mut shared = Vec::from_iter(owners.into_values());
    let mut sizes = vec![FEWEST_RUNS; things.len()];
    shared.iter().flatten().for_each(|&owner| sizes[owner] += 1.0);
    shared.retain(|owners| (2..MOST_OWNERS).contains(&owners.len()));
    let mut runs_of = vec![Vec::new(); things.len()];
    for (run, owners) in shared.iter().enumerate() {
        owners.iter().for_each(|&owner| runs_of[owner].push(run));
    }

    // For each run, how many of the near things have it; for each thing, the worth of its runs that
    // are near. Whole numbers add up the same in any order, so each build has the same bytes.
    let (mut near, mut scores) = (vec![0; shared.len()], vec![0_i64; things.len()]);
    let mut count = |thing: usize, step: i64, scores: &mut [i64]| {
        for &run in &runs_of[thing] {
            let was_near = near[run] > 0;
            near[run] += step;
            if was_near != (near[run] > 0) {
                let worth = (1000.0 / (shared[run].len() as f64).sqrt()) as i64;
                shared[run].iter().for_each(|&owner| scores[owner] += step * worth);
            }
        }
    };
    let (mut left, mut order) = (Vec::from_iter(0..things.len()), Vec::new());
    let (mut window, mut window_bytes) = (VecDeque::<usize>::new(), 0);
    loop {
        let likeness = |place: &usize| scores[left[*place]] as f64 / sizes[left[*place]];
        let Some(place) = (0..left.len()).max_by(|a, b| likeness(a).total_cmp(&likeness(b))) else {
            return order;
        };
        let next = left.swap_remove(place);
        order.push(next);
        count(next, 1, &mut scores);
        while window_bytes > WINDOW_BYTES
            && let Some(oldest) = window.pop_front()
        {
            count(oldest, -1, &mut scores);
            window_bytes -= things[oldest].len();
        }
        window.push_back(next);
        window_bytes += things[next].len();
    }
}
