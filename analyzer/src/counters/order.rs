//! Orders a program's functions so that it touches few pages of code as it starts.
//!
//! Each temporal trace lists functions in the order of their first calls. Its first 1, 2, 4, 8 ...
//! functions make a *stage* each, and a good order keeps each stage's functions together. As in
//! `llvm/lib/Support/BalancedPartitioning.cpp`, the list is halved, functions are swapped between
//! the halves while that gathers the stages on one side, and then each half is treated alike.

use std::io::{self, Write};

use bstr::ByteSlice;
use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use crate::counters::profile::{NamesByMd5, Trace};
use crate::support::print::put;

/// Enough for a trace of any length that a `u32` holds.
const STAGES: usize = 33;

/// The most rounds of swaps between two halves.
const ROUNDS: usize = 20;

/// A profile has no sizes, so this is LLVM's guess. Order within a page does not matter.
const FUNCTIONS_PER_PAGE: usize = 32;

/// Functions in the order in which a linker should lay them out.
pub struct FunctionOrder {
    md5s: Vec<u64>,
}

struct Traced {
    md5: u64,
    /// Its earliest place in any trace.
    earliest: usize,
    /// The index of each trace that has it, with its first stage there.
    stages: Vec<(u32, u8)>,
}

impl FunctionOrder {
    /// Orders the functions that `traces` have. Equal traces give an equal order.
    pub fn of(traces: &[Trace]) -> Self {
        let mut by_md5: HashMap<u64, Traced> = HashMap::default();
        for (index, trace) in (0..).zip(traces) {
            for (place, &md5) in trace.functions.iter().unique().enumerate() {
                let new = || Traced { md5, earliest: place, stages: Vec::new() };
                let function = by_md5.entry(md5).or_insert_with(new);
                function.earliest = function.earliest.min(place);
                function.stages.push((index, (u32::BITS - (place as u32).leading_zeros()) as u8));
            }
        }
        let mut functions = by_md5.into_values().collect_vec();
        arrange(&mut functions, traces);
        Self { md5s: functions.iter().map(|function| function.md5).collect() }
    }

    /// The sum, over each call in `traces`, of the pages touched so far. Less is better.
    pub fn page_fault_area(&self, traces: &[Trace]) -> u64 {
        let places = self.md5s.iter().enumerate();
        let pages: HashMap<u64, usize> =
            places.map(|(place, &md5)| (md5, place / FUNCTIONS_PER_PAGE)).collect();
        let area = |trace: &Trace| {
            let mut touched = HashSet::default();
            let touch = |page| {
                touched.insert(page);
                touched.len() as u64
            };
            trace.functions.iter().filter_map(|md5| pages.get(md5)).map(touch).sum::<u64>()
        };
        traces.iter().map(area).sum()
    }

    /// Writes a linker's order file as `llvm-profdata order` does, with the
    /// [area](Self::page_fault_area) of any `test_traces` in a comment.
    ///
    /// # Errors
    ///
    /// `out` fails.
    pub fn write(
        &self,
        names: &NamesByMd5,
        test_traces: &[Trace],
        out: &mut impl Write,
    ) -> io::Result<()> {
        let named = self.md5s.iter().filter_map(|&md5| names.get(md5)).collect_vec();
        writeln!(out, "# Ordered {} functions", named.len())?;
        if !test_traces.is_empty() {
            let area = self.page_fault_area(test_traces);
            writeln!(out, "# Total area under the page fault curve: {area}")?;
        }
        writeln!(out, "# For a Mach-O linker, put `_` before each name of C, C++ or Rust.")?;
        for name in named {
            match name.as_bytes().split_once_str(";") {
                Some((file, symbol)) => put!(out, "# ", file, "\n", symbol, "\n"),
                None => put!(out, name, "\n"),
            }
        }
        Ok(())
    }
}

fn arrange(functions: &mut [Traced], traces: &[Trace]) {
    functions.sort_unstable_by_key(|function| (function.earliest, function.md5));
    if functions.len() <= FUNCTIONS_PER_PAGE / 4 {
        return;
    }
    // Whole pages go to the first half, so that no group that was gathered straddles two.
    let half = functions.len() / 2;
    let half = if half < FUNCTIONS_PER_PAGE { half } else { half - half % FUNCTIONS_PER_PAGE };
    let (first, second) = functions.split_at_mut(half);
    for round in 0..ROUNDS {
        if !swap([first, second], traces, round) {
            break;
        }
    }
    rayon::join(|| arrange(first, traces), || arrange(second, traces));
}

/// Swaps the functions that gain most by changing sides, and returns whether there were any.
fn swap(halves: [&mut [Traced]; 2], traces: &[Trace], round: usize) -> bool {
    // For each trace and stage, how many functions join it there, in each half.
    let mut joining: HashMap<u32, [[u32; 2]; STAGES]> = HashMap::default();
    for (side, half) in halves.iter().enumerate() {
        for &(trace, stage) in half.iter().flat_map(|function| &function.stages) {
            joining.entry(trace).or_insert([[0; 2]; STAGES])[usize::from(stage)][side] += 1;
        }
    }
    let total = halves[0].len() + halves[1].len();
    let gains_in = |(trace, joining): (u32, _)| {
        let Trace { weight, functions } = &traces[trace as usize];
        let stages = (usize::BITS - (functions.len() - 1).leading_zeros()) as usize + 1;
        (trace, gains(joining, stages, total).map(|gains| gains.map(|it| it * *weight as f64)))
    };
    let gains: HashMap<u32, _> = joining.into_iter().map(gains_in).collect();
    let [leaving_first, leaving_second] = [0, 1].map(|side| {
        let gain = |function: &Traced| -> f64 {
            function.stages.iter().map(|(trace, stage)| gains[trace][*stage as usize][side]).sum()
        };
        halves[side].iter().map(gain).enumerate().sorted_by(|a, b| b.1.total_cmp(&a.1))
    });
    let pairs = leaving_first.zip(leaving_second).take_while(|(a, b)| a.1 + b.1 > 1e-9);
    let pairs = pairs.collect_vec();
    // Each gain supposes that the others stay. If all moved, two halves could trade places forever.
    let swapped = &pairs[..pairs.len().div_ceil(2 + round / 8)];
    let [first, second] = halves;
    swapped.iter().for_each(|(a, b)| std::mem::swap(&mut first[a.0], &mut second[b.0]));
    !swapped.is_empty()
}

/// For a function of each first stage and half, how much moving it gathers the stages that it is in.
fn gains(joining: [[u32; 2]; STAGES], stages: usize, total: usize) -> [[f64; 2]; STAGES] {
    let gathered = |count: u32| f64::from(count) * f64::from(count + 1).log2();
    let (mut gains, mut members) = ([[0.0; 2]; STAGES], [0, 0]);
    for (gain, [first, second]) in gains.iter_mut().zip(joining).take(stages) {
        members = [members[0] + first, members[1] + second];
        // A stage that has all of these functions is the same in any order.
        if ((members[0] + members[1]) as usize) < total {
            *gain = [members, [members[1], members[0]]].map(|[from, to]| {
                gathered(from.saturating_sub(1)) + gathered(to + 1) - gathered(from) - gathered(to)
            });
        }
    }
    for stage in (1..stages).rev() {
        gains[stage - 1] = [0, 1].map(|side| gains[stage - 1][side] + gains[stage][side]);
    }
    gains
}
