//! How alike two sample profiles are, in the words of `llvm-profdata overlap --sample`.
//!
//! LLVM defines the measures in `llvm/tools/llvm-profdata/llvm-profdata.cpp`.

use std::cmp::Reverse;
use std::io::{self, Write};

use bstr::ByteSlice;
use itertools::{EitherOrBoth, Itertools};

use super::context;
use super::model::{Body, Samples};
use super::summary::{SampleSummary, max_count, write_row};
use crate::account::kind::Kind;

/// Where the columns of the list of functions start.
const COLUMNS: [usize; 9] = [0, 15, 30, 43, 53, 67, 81, 96, 111];

const HEADINGS: [&str; 9] = [
    "Base weight",
    "Test weight",
    "Similarity",
    "Overlap",
    "Base unique",
    "Test unique",
    "Base samples",
    "Test samples",
    "Function name",
];

/// Which functions of the test profile to report one by one.
#[derive(Clone, Debug, Default)]
pub struct SampleOverlapOptions {
    /// Those in both profiles whose names contain this.
    pub function: Option<String>,
    /// Those with a line of at least this many samples.
    pub value_cutoff: Option<u64>,
    /// Those in both profiles whose similarity, from 0 to 1, is below this.
    pub similarity_cutoff: f64,
}

/// A figure of the base profile, and the same of the test profile.
type Pair<T> = [T; 2];

/// How many things both profiles have, and how many only one has.
#[derive(Clone, Copy, Default)]
struct Venn {
    both: u64,
    only: Pair<u64>,
}

/// The lines of one function or of all, compared.
#[derive(Default)]
struct Lines {
    /// The sum of each line's smaller count.
    common: u128,
    /// The sum of each line's larger count.
    union: u128,
    /// The samples of the lines that the other profile lacks.
    unique: Pair<u128>,
}

/// One function in either profile.
struct Compared<'a> {
    bodies: Pair<Option<&'a Body>>,
    samples: Pair<u128>,
    lines: Lines,
    similarity: f64,
}

/// The comparison of two whole profiles.
#[derive(Default)]
struct ProgramOverlap {
    samples: Pair<u128>,
    hot_thresholds: Pair<u64>,
    similarity: f64,
    lines: Lines,
    functions: Venn,
    hot_functions: Venn,
    hot_lines: Venn,
}

/// Prints the overlap of two profiles, each given with the name to call it by.
///
/// # Errors
///
/// `out` fails, or the profiles locate or name their samples in different ways.
pub fn overlap(
    (base_path, base): (&str, &Samples),
    (test_path, test): (&str, &Samples),
    options: &SampleOverlapOptions,
    out: &mut impl Write,
) -> io::Result<()> {
    let samples = [base, test].map(|side| side.functions.iter().map(samples_in).sum());
    for (path, _) in [base_path, test_path].into_iter().zip(samples).filter(|&(_, sum)| sum == 0) {
        writeln!(out, "Sum of sample counts for profile {path} is 0.")?;
    }
    if samples.contains(&0) {
        return Ok(());
    }
    let [base_kind, test_kind] = [base, test].map(Samples::kind);
    if base_kind != test_kind {
        let [one, other] = [base_kind, test_kind].map(Kind::Samples);
        return Err(io::Error::other(format!("{one} and {other} profiles cannot be compared")));
    }
    let hot_thresholds = [base, test].map(|side| SampleSummary::of(side).hot_threshold());
    let mut program = ProgramOverlap { samples, hot_thresholds, ..ProgramOverlap::default() };
    let functions = pairs(&base.functions, &test.functions, |function| &function.symbol);
    let compared = functions.map(|bodies| program.add(bodies));
    let mut listed = compared.filter(|function| options.selects(function)).collect_vec();
    writeln!(
        out,
        "Profile overlap information for base_profile: {base_path} and test_profile: {test_path}"
    )?;
    program.write(out)?;
    if !listed.is_empty() {
        writeln!(out, "Function-level details:")?;
        write_row(HEADINGS, COLUMNS, out)?;
    }
    listed.sort_by_key(|function| Reverse(function.samples[0]));
    listed.iter().try_for_each(|function| function.write(samples, out))
}

/// The items of two lists that are sorted by `key`, each with its counterpart if it has one.
fn pairs<'a, T, Key: Ord>(
    base: &'a [T],
    test: &'a [T],
    key: impl Fn(&'a T) -> Key,
) -> impl Iterator<Item = Pair<Option<&'a T>>> {
    let joined = base.iter().merge_join_by(test, move |&a, &b| key(a).cmp(&key(b)));
    joined.map(|pair: EitherOrBoth<&T>| pair.left_and_right().into())
}

fn samples_in(function: &Body) -> u128 {
    let mut sum = 0;
    function.visit(&mut |body| sum += body.lines.iter().map(|it| it.count as u128).sum::<u128>());
    sum
}

fn share(part: u128, whole: u128) -> f64 {
    part as f64 / whole.max(1) as f64
}

fn shares(parts: Pair<u128>, wholes: Pair<u128>) -> Pair<f64> {
    [share(parts[0], wholes[0]), share(parts[1], wholes[1])]
}

impl SampleOverlapOptions {
    fn selects(&self, function: &Compared) -> bool {
        let [base, Some(test)] = function.bodies else { return false };
        let is_named = |part: &String| context::bare(&test.symbol).contains_str(part);
        self.value_cutoff.is_some_and(|cutoff| max_count(test) >= cutoff)
            || base.is_some()
                && (function.similarity < self.similarity_cutoff
                    || self.function.as_ref().is_some_and(is_named))
    }
}

impl Venn {
    fn add(&mut self, is_in: Pair<bool>) {
        match is_in {
            [true, true] => self.both += 1,
            [true, false] => self.only[0] += 1,
            [false, true] => self.only[1] += 1,
            [false, false] => {}
        }
    }

    fn write(self, title: &str, things: &str, out: &mut impl Write) -> io::Result<()> {
        let Self { both, only: [base, test] } = self;
        let percent = 100.0 * share(both.into(), (both + base + test).into());
        writeln!(out, "  {title} overlap: {percent:.3}%\n    overlap {things}: {both}")?;
        writeln!(out, "    {things} unique in base profile: {base}")?;
        writeln!(out, "    {things} unique in test profile: {test}")
    }
}

impl Lines {
    fn add(&mut self, counts: Pair<Option<u64>>) {
        let [base, test] = counts.map(|count| u128::from(count.unwrap_or(0)));
        self.common += base.min(test);
        self.union += base.max(test);
        if counts.contains(&None) {
            self.unique = [self.unique[0] + base, self.unique[1] + test];
        }
    }
}

impl ProgramOverlap {
    fn add<'a>(&mut self, bodies: Pair<Option<&'a Body>>) -> Compared<'a> {
        self.functions.add(bodies.map(|body| body.is_some()));
        self.hot_functions.add(self.are_hot(bodies.map(|body| body.map(max_count))));
        let samples = bodies.map(|body| body.map_or(0, samples_in));
        // The distance runs from 0, for samples that are spread alike, to 2.
        let (mut lines, mut distance) = (Lines::default(), 0.0);
        each_line(bodies, &mut |counts| {
            lines.add(counts);
            self.lines.add(counts);
            self.hot_lines.add(self.are_hot(counts));
            let [base, test] = shares(counts.map(|count| count.unwrap_or(0).into()), samples);
            distance += (base - test).abs();
        });
        let [base, test] = shares(samples, self.samples);
        let similarity = match bodies {
            [Some(_), Some(_)] => (1.0 - distance / 2.0).max(0.0) * (1.0 - (base - test).abs()),
            _ => 0.0,
        };
        self.similarity += similarity * (base + test) / 2.0;
        Compared { bodies, samples, lines, similarity }
    }

    fn are_hot(&self, counts: Pair<Option<u64>>) -> Pair<bool> {
        [0, 1].map(|side| counts[side].is_some_and(|count| count >= self.hot_thresholds[side]))
    }

    fn write(&self, out: &mut impl Write) -> io::Result<()> {
        writeln!(out, "Program level:")?;
        writeln!(out, "  Whole program profile similarity: {:.3}%", 100.0 * self.similarity)?;
        let overlap = 100.0 * share(self.lines.common, self.lines.union);
        writeln!(out, "  Whole program sample overlap: {overlap:.3}%")?;
        let sides = ["base", "test"];
        for (side, share) in sides.iter().zip(shares(self.lines.unique, self.samples)) {
            let percent = 100.0 * share;
            writeln!(out, "    percentage of samples unique in {side} profile: {percent:.3}%")?;
        }
        for (side, samples) in sides.iter().zip(self.samples) {
            writeln!(out, "    total samples in {side} profile: {samples}")?;
        }
        self.functions.write("Function", "functions", out)?;
        self.hot_functions.write("Hot-function", "hot functions", out)?;
        self.hot_lines.write("Hot-block", "hot blocks", out)
    }
}

/// Calls `visit` with the counts of each line that either body has, at any depth of inlining.
fn each_line(bodies: Pair<Option<&Body>>, visit: &mut impl FnMut(Pair<Option<u64>>)) {
    let [base, test] = bodies.map(|body| body.map_or(&[][..], |body| &body.lines));
    for lines in pairs(base, test, |line| line.location) {
        visit(lines.map(|line| line.map(|line| line.count)));
    }
    let [base, test] = bodies.map(|body| body.map_or(&[][..], |body| &body.inlined));
    for calls in pairs(base, test, |call| (call.location, &call.body.symbol)) {
        each_line(calls.map(|call| call.map(|call| &call.body)), visit);
    }
}

impl Compared<'_> {
    fn write(&self, totals: Pair<u128>, out: &mut impl Write) -> io::Result<()> {
        let Self { bodies, samples, lines, similarity } = self;
        let figures = [
            shares(*samples, totals),
            [*similarity, share(lines.common, lines.union)],
            shares(lines.unique, *samples),
        ];
        let percents = figures.as_flattened().iter().map(|share| format!("{:.2}%", 100.0 * share));
        let name = bodies[1].map(|body| context::bare(&body.symbol).to_str_lossy().into_owned());
        write_row(percents.chain(samples.map(|sum| sum.to_string())).chain(name), COLUMNS, out)
    }
}
