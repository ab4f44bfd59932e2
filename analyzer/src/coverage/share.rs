//! How much is covered.

use std::fmt;
use std::iter::Sum;

use serde::Serialize;

use crate::words::count;

/// How many things there are, and how many of them ran.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Share {
    /// How many ran.
    pub covered: u64,
    /// How many there are.
    pub count: u64,
}

impl Share {
    /// The percentages from which coverage is shown as fair and as good.
    pub const WATERMARKS: [f64; 2] = [80.0, 100.0];

    /// From 0 to 100, and 0 if there is nothing.
    pub fn percent(self) -> f64 {
        if self.count == 0 { 0.0 } else { self.covered as f64 / self.count as f64 * 100.0 }
    }

    /// How many did not run.
    pub fn missed(self) -> u64 {
        self.count - self.covered
    }

    /// How many of `watermarks` it reaches.
    pub(super) fn grade(self, watermarks: [f64; 2]) -> usize {
        watermarks.iter().filter(|&&mark| self.percent() >= mark).count()
    }

    pub(super) fn add(&mut self, count: u64, ran: bool) {
        self.count += count;
        self.covered += if ran { count } else { 0 };
    }

    pub(super) fn of(ran: impl IntoIterator<Item = bool>) -> Self {
        let mut share = Self::default();
        ran.into_iter().for_each(|ran| share.add(1, ran));
        share
    }
}

/// The percentage to one decimal, or `-` for nothing. It is rounded down, so that 100% means all.
impl fmt::Display for Share {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.covered.saturating_mul(1000).checked_div(self.count) {
            Some(tenths) => formatter.pad(&format!("{}.{}%", tenths / 10, tenths % 10)),
            None => formatter.pad("-"),
        }
    }
}

/// Each measure of coverage.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Totals {
    /// Functions; all instantiations of a generic one count as one.
    pub functions: Share,
    /// Functions, each instantiation apart.
    pub instantiations: Share,
    /// Lines with code.
    pub lines: Share,
    /// Regions of code.
    pub regions: Share,
    /// The sides of conditions.
    pub branches: Share,
    /// The conditions of MC/DC decisions.
    pub mcdc: Share,
}

impl Totals {
    pub(super) fn combine(self, other: Self, join: fn(u64, u64) -> u64) -> Self {
        let join = |a: Share, b: Share| Share {
            covered: join(a.covered, b.covered),
            count: join(a.count, b.count),
        };
        Self {
            functions: join(self.functions, other.functions),
            instantiations: join(self.instantiations, other.instantiations),
            lines: join(self.lines, other.lines),
            regions: join(self.regions, other.regions),
            branches: join(self.branches, other.branches),
            mcdc: join(self.mcdc, other.mcdc),
        }
    }
}

impl Sum for Totals {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |a, b| a.combine(b, u64::saturating_add))
    }
}

/// How much was left out of a report. It displays as a list.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Excluded {
    /// Files that are not the project's own.
    pub dependency_files: usize,
    /// Lines of Rust's test code.
    pub test_lines: usize,
    /// Lines that markers leave out.
    pub marked_lines: usize,
    /// Sides of conditions, on other lines, that markers leave out.
    pub marked_branches: usize,
}

impl Excluded {
    /// Whether nothing was left out.
    pub fn is_nothing(&self) -> bool {
        *self == Self::default()
    }
}

impl Sum for Excluded {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |a, b| Self {
            dependency_files: a.dependency_files + b.dependency_files,
            test_lines: a.test_lines + b.test_lines,
            marked_lines: a.marked_lines + b.marked_lines,
            marked_branches: a.marked_branches + b.marked_branches,
        })
    }
}

impl fmt::Display for Excluded {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let all = [
            (self.dependency_files, "file", "of dependencies"),
            (self.test_lines, "line", "of tests"),
            (self.marked_lines, "line", "by markers"),
            (self.marked_branches, "branch side", "by markers"),
        ];
        let some = all.into_iter().filter(|&(number, ..)| number > 0);
        let each = some.map(|(number, noun, why)| format!("{} {why}", count(number, noun)));
        formatter.write_str(&each.collect::<Vec<_>>().join(", "))
    }
}
