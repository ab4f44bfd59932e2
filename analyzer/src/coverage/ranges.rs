//! Sets of line numbers.

use std::fmt;
use std::ops::RangeInclusive;

use itertools::Itertools;

/// Lines, as ranges that are in order and do not touch. It displays as `3-5, 9`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LineRanges(Vec<RangeInclusive<u32>>);

impl LineRanges {
    /// Whether `line` is among them.
    pub fn contains(&self, line: u32) -> bool {
        let after = self.0.partition_point(|range| *range.end() < line);
        self.0.get(after).is_some_and(|range| *range.start() <= line)
    }

    /// Whether there is none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Each range.
    pub fn iter(&self) -> impl Iterator<Item = RangeInclusive<u32>> {
        self.0.iter().cloned()
    }
}

impl FromIterator<RangeInclusive<u32>> for LineRanges {
    fn from_iter<I: IntoIterator<Item = RangeInclusive<u32>>>(ranges: I) -> Self {
        let ranges = ranges.into_iter().filter(|range| !range.is_empty());
        let joined = ranges.sorted_by_key(|range| *range.start()).coalesce(|a, b| {
            let touch = *b.start() <= a.end().saturating_add(1);
            if touch { Ok(*a.start()..=*a.end().max(b.end())) } else { Err((a, b)) }
        });
        Self(joined.collect())
    }
}

impl fmt::Display for LineRanges {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let each = self.iter().format_with(", ", |range, write| match range.into_inner() {
            (first, last) if first == last => write(&first),
            (first, last) => write(&format_args!("{first}-{last}")),
        });
        write!(formatter, "{each}")
    }
}
