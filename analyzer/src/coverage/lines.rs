//! Coverage by line, which needs no binary. It is what an lcov file holds, and what every report
//! of lines, functions and branches is written from.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use itertools::{EitherOrBoth, Itertools};

use super::share::{Share, Totals};

/// Counts stop here. Tools that let a difference wrap write larger ones, which mean "never".
pub(super) const MOST_HITS: u64 = i64::MAX as u64;

/// The lines, functions and branches of any number of files.
///
/// ```
/// use profmill_analyzer::coverage::LineCoverage;
///
/// let mut sum = LineCoverage::read(b"SF:a.c\nDA:1,1\nDA:2,0\nend_of_record\n")?;
/// sum.add(LineCoverage::read(b"SF:a.c\nDA:2,5\nDA:3,0\nend_of_record\n")?);
/// assert_eq!(sum.totals().lines.to_string(), "66.6%");
/// # Ok::<(), profmill_analyzer::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LineCoverage(pub(super) BTreeMap<Box<[u8]>, FileLines>);

impl LineCoverage {
    /// Adds the counts of `other`. The sum does not depend on order.
    pub fn add(&mut self, other: Self) {
        other.0.into_iter().for_each(|(path, lines)| self.add_file(path, lines));
    }

    pub(super) fn add_file(&mut self, path: Box<[u8]>, lines: FileLines) {
        self.0.entry(path).or_default().add(lines);
    }

    /// The same counts under other paths. Files that get one path are added up.
    pub fn renamed(self, new_path: impl Fn(&[u8]) -> Vec<u8>) -> Self {
        let mut renamed = Self::default();
        self.0
            .into_iter()
            .for_each(|(path, lines)| renamed.add_file(new_path(&path).into(), lines));
        renamed
    }

    /// Each file's path and counts, in order of path.
    pub fn files(&self) -> impl Iterator<Item = (&[u8], &FileLines)> {
        self.0.iter().map(|(path, lines)| (&path[..], lines))
    }

    /// Whether it has no file.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The totals of lines, functions and branches.
    pub fn totals(&self) -> Totals {
        self.0.values().map(FileLines::totals).sum()
    }
}

/// One file's counts. Each list is in order of line.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FileLines {
    pub(super) stretches: Vec<Stretch>,
    pub(super) functions: Vec<CalledFunction>,
    pub(super) sides: Vec<BranchSide>,
}

/// Neighbouring lines with one count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Stretch {
    pub first: u32,
    pub last: u32,
    pub count: u64,
}

/// A function, with all its instantiations.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct CalledFunction {
    pub line: u32,
    pub name: Box<[u8]>,
    pub calls: u64,
}

/// One way that a condition can go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct BranchSide {
    pub line: u32,
    /// Which of its line's conditions it belongs to.
    pub block: u32,
    pub index: u32,
    pub count: u64,
}

impl CalledFunction {
    /// Mangled names that start on one line are instantiations, and each input may list others.
    /// A C function's name may follow that of the unit which it was compiled into.
    pub fn identity(&self) -> (u32, &[u8]) {
        let symbol = self.name.rsplit(|byte| b":;".contains(byte)).next().unwrap_or_default();
        let is_mangled = matches!(symbol, [b'_', b'Z' | b'R', ..] | [b'?', ..]);
        (self.line, if is_mangled { &[] } else { symbol })
    }
}

impl BranchSide {
    pub fn identity(&self) -> (u32, u32, u32) {
        (self.line, self.block, self.index)
    }
}

pub(super) fn add_hits(a: u64, b: u64) -> u64 {
    a.saturating_add(b).min(MOST_HITS)
}

impl FileLines {
    /// The number and count of each line that has code.
    pub fn lines(&self) -> impl Iterator<Item = (u32, u64)> {
        self.stretches.iter().flat_map(|at| (at.first..=at.last).map(|line| (line, at.count)))
    }

    /// How often `line` ran, or `None` if it has no code.
    pub fn count(&self, line: u32) -> Option<u64> {
        let stretch = self.stretches.get(self.stretches.partition_point(|at| at.last < line))?;
        (stretch.first <= line).then_some(stretch.count)
    }

    /// The totals of lines, functions and branches.
    pub fn totals(&self) -> Totals {
        let mut lines = Share::default();
        for Stretch { first, last, count } in &self.stretches {
            lines.add(u64::from(last - first) + 1, *count > 0);
        }
        Totals {
            lines,
            functions: Share::of(self.functions.iter().map(|function| function.calls > 0)),
            branches: Share::of(self.sides.iter().map(|side| side.count > 0)),
            ..Totals::default()
        }
    }

    /// The ranges of lines that never ran. A line with no code does not end one.
    pub fn gaps(&self) -> impl Iterator<Item = RangeInclusive<u32>> {
        let alike = self.stretches.chunk_by(|a, b| (a.count == 0) == (b.count == 0));
        let missed = alike.filter(|alike| alike[0].count == 0);
        missed.map(|missed| missed[0].first..=missed[missed.len() - 1].last)
    }

    /// The counts of the lines and branches in `range` alone.
    pub(super) fn part(&self, range: RangeInclusive<u32>) -> Self {
        let (first, last) = (*range.start(), *range.end());
        let from = &self.stretches[self.stretches.partition_point(|at| at.last < first)..];
        let inside = from.iter().take_while(|at| at.first <= last);
        let cut =
            |at: &Stretch| Stretch { first: at.first.max(first), last: at.last.min(last), ..*at };
        Self {
            stretches: inside.map(cut).collect(),
            functions: Vec::new(),
            sides: self.sides_on(range).to_vec(),
        }
    }

    pub(super) fn sides_on(&self, lines: RangeInclusive<u32>) -> &[BranchSide] {
        let from = &self.sides[self.sides.partition_point(|side| side.line < *lines.start())..];
        &from[..from.partition_point(|side| side.line <= *lines.end())]
    }

    /// Appends lines, which must come after all that it has.
    pub(super) fn push(&mut self, lines: RangeInclusive<u32>, count: u64) {
        let (first, last) = lines.into_inner();
        match self.stretches.last_mut() {
            Some(before) if before.count == count && before.last + 1 == first => before.last = last,
            _ => self.stretches.push(Stretch { first, last, count }),
        }
    }

    pub(super) fn add(&mut self, other: Self) {
        let own = std::mem::take(self);
        if own.stretches.is_empty() {
            self.stretches = other.stretches;
        } else {
            self.stretches.reserve(own.stretches.len());
            for pair in own.lines().merge_join_by(other.lines(), |a, b| a.0.cmp(&b.0)) {
                let (line, count) = match pair {
                    EitherOrBoth::Both(a, b) => (a.0, add_hits(a.1, b.1)),
                    EitherOrBoth::Left(one) | EitherOrBoth::Right(one) => one,
                };
                self.push(line..=line, count);
            }
        }
        self.functions = own.functions.into_iter().chain(other.functions).collect();
        self.sides = [own.sides, other.sides].concat();
        self.join_repeats();
    }

    /// Sorts the functions and branches, and adds up those that are listed twice.
    fn join_repeats(&mut self) {
        self.functions.sort_by(|a, b| {
            let by_name = || (a.identity(), &a.name).cmp(&(b.identity(), &b.name));
            a.line.cmp(&b.line).then_with(by_name)
        });
        self.functions.dedup_by(|next, kept| {
            let same = next.line == kept.line && next.identity() == kept.identity();
            kept.calls = add_hits(kept.calls, if same { next.calls } else { 0 });
            same
        });
        self.sides.sort_by_key(BranchSide::identity);
        self.sides.dedup_by(|next, kept| {
            let same = next.identity() == kept.identity();
            kept.count = add_hits(kept.count, if same { next.count } else { 0 });
            same
        });
    }
}
