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
const ROUNDS: usize = 12;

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
                function.stages.push((index, stage_of(place)));
            }
        }
        let mut functions = by_md5.into_values().collect_vec();
        let gathered = |count: usize| count as f64 * (count as f64 + 1.0).log2();
        let worth = (0..=functions.len()).map(|count| gathered(count + 1) - gathered(count));
        arrange(&mut functions, &traces.iter().collect_vec(), &worth.collect_vec());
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

/// `worth[n]` is what a stage gains when a half that has `n` of its functions gets another.
fn arrange(functions: &mut [Traced], traces: &[&Trace], worth: &[f64]) {
    functions.sort_unstable_by_key(|function| (function.earliest, function.md5));
    if functions.len() <= FUNCTIONS_PER_PAGE / 2 {
        return;
    }
    // Only the traces that have some of these functions are kept, and numbered anew.
    let (mut kept, mut numbers) = (Vec::new(), vec![None; traces.len()]);
    for (trace, _) in functions.iter_mut().flat_map(|function| &mut function.stages) {
        *trace = *numbers[*trace as usize].get_or_insert_with(|| {
            kept.push(traces[*trace as usize]);
            kept.len() as u32 - 1
        });
    }
    // Whole pages go to the first half, so that no group that was gathered straddles two.
    let half = functions.len() / 2;
    let half = if half < FUNCTIONS_PER_PAGE { half } else { half - half % FUNCTIONS_PER_PAGE };
    let (first, second) = functions.split_at_mut(half);
    let mut joining = vec![[[0; 2]; STAGES]; kept.len()];
    for (side, half) in [&*first, &*second].into_iter().enumerate() {
        for &(trace, stage) in half.iter().flat_map(|function| &function.stages) {
            joining[trace as usize][usize::from(stage)][side] += 1;
        }
    }
    let mut split = Split { halves: [first, second], traces: &kept, joining, worth };
    for round in 0..ROUNDS {
        if !split.swap(round) {
            break;
        }
    }
    let [first, second] = split.halves;
    rayon::join(|| arrange(first, &kept, worth), || arrange(second, &kept, worth));
}

/// A figure for each stage of a trace, and each half.
type ByStage<T> = [[T; 2]; STAGES];

struct Split<'a> {
    halves: [&'a mut [Traced]; 2],
    traces: &'a [&'a Trace],
    /// For each trace, how many functions have each stage as their first.
    joining: Vec<ByStage<u32>>,
    worth: &'a [f64],
}

impl Split<'_> {
    /// Swaps the functions that gain most by changing sides, and returns whether there were any.
    fn swap(&mut self, round: usize) -> bool {
        let gains = (0..self.traces.len()).map(|trace| self.gains(trace)).collect_vec();
        let [leaving_first, leaving_second] = [0, 1].map(|side| {
            let gain = |function: &Traced| -> f64 {
                let each = function.stages.iter();
                each.map(|&(trace, stage)| gains[trace as usize][stage as usize][side]).sum()
            };
            self.halves[side].iter().map(gain).enumerate().sorted_by(|a, b| b.1.total_cmp(&a.1))
        });
        let pairs = leaving_first.zip(leaving_second).take_while(|(a, b)| a.1 + b.1 > 1e-9);
        let pairs = pairs.map(|(a, b)| [a.0, b.0]).collect_vec();
        // Each gain supposes that the others stay. If all moved, the halves could trade places forever.
        for places in &pairs[..pairs.len().div_ceil(2 + round / 4)] {
            for side in [0, 1] {
                for &(trace, stage) in &self.halves[side][places[side]].stages {
                    let counts = &mut self.joining[trace as usize][usize::from(stage)];
                    counts[side] -= 1;
                    counts[1 - side] += 1;
                }
            }
            let [first, second] = &mut self.halves;
            std::mem::swap(&mut first[places[0]], &mut second[places[1]]);
        }
        !pairs.is_empty()
    }

    /// For a function of each first stage and half, how much moving it gathers the stages that it is in.
    fn gains(&self, trace: usize) -> ByStage<f64> {
        let Trace { weight, functions } = self.traces[trace];
        let stages = usize::from(stage_of(functions.len() - 1)) + 1;
        let total = self.halves[0].len() + self.halves[1].len();
        let (mut gains, mut members) = ([[0.0; 2]; STAGES], [0, 0]);
        for (gain, &[first, second]) in gains.iter_mut().zip(&self.joining[trace]).take(stages) {
            members = [members[0] + first as usize, members[1] + second as usize];
            // A stage that has all of these functions is the same in any order.
            if members[0] + members[1] < total {
                *gain = [0, 1].map(|from| {
                    let lost = self.worth[members[from].saturating_sub(1)];
                    (self.worth[members[1 - from]] - lost) * *weight as f64
                });
            }
        }
        for stage in (1..stages).rev() {
            gains[stage - 1] = [0, 1].map(|side| gains[stage - 1][side] + gains[stage][side]);
        }
        gains
    }
}

/// The first stage that has the function at `place` in a trace.
fn stage_of(place: usize) -> u8 {
    (u32::BITS - (place as u32).leading_zeros()) as u8
}
