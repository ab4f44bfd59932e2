//! Flattens nested regions into segments, each of which holds until the next, and reads the
//! counts of lines from those. The rules are llvm-cov's, oddities included.

use std::cmp::Reverse;
use std::ops::RangeInclusive;

use itertools::Itertools;

use super::model::{Position, Region, RegionKind};

#[derive(Clone, Copy, Debug)]
pub(super) struct Segment {
    pub start: Position,
    /// `None` outside any code.
    pub count: Option<u64>,
    /// Whether a region starts here, as opposed to an outer one going on.
    pub is_entry: bool,
    pub is_gap: bool,
}

/// The segments of `regions`, which all lie in one file.
pub(super) fn flatten(mut regions: Vec<Region>) -> Vec<Segment> {
    let rank = |at: Position| u64::from(at.line) << 32 | u64::from(at.column);
    regions.sort_by_key(|Region { span, kind, .. }| {
        (rank(span.start), Reverse(rank(span.end)), *kind)
    });
    // A macro that is only another macro has two regions with one span, and must not count twice.
    regions.dedup_by(|next, kept| {
        let same = (next.span.start, next.span.end) == (kept.span.start, kept.span.end);
        if same && next.kind == kept.kind {
            kept.count = kept.count.wrapping_add(next.count);
        }
        same
    });

    let mut sweep = Sweep { segments: Vec::with_capacity(2 * regions.len()), ..Sweep::default() };
    for (index, region) in regions.iter().enumerate() {
        let (start, is_entry) = (region.span.start, region.kind != RegionKind::Gap);
        let next = regions.get(index + 1);
        sweep.close_before(Some(start));
        if start != region.span.end {
            if next.is_none_or(|next| next.span.start != start) {
                sweep.emit(region, start, is_entry);
            }
            sweep.open.push(region);
        } else if next.is_none() || region.kind == RegionKind::Skipped {
            sweep.emit_uncounted(start, is_entry);
            sweep.resume(start);
        } else {
            sweep.emit(sweep.open.last().copied().unwrap_or(region), start, is_entry);
        }
    }
    sweep.close_before(None);
    sweep.segments
}

#[derive(Default)]
struct Sweep<'a> {
    segments: Vec<Segment>,
    /// The regions that have started and not ended, outermost first.
    open: Vec<&'a Region>,
    ended: Vec<&'a Region>,
}

impl Sweep<'_> {
    /// Ends the regions that reach no further than where the `next` one starts.
    fn close_before(&mut self, next: Option<Position>) {
        let mut ended = std::mem::take(&mut self.ended);
        ended.clear();
        self.open.retain(|&open| {
            let goes_on = next.is_some_and(|at| open.span.end > at);
            if !goes_on {
                ended.push(open);
            }
            goes_on
        });
        ended.sort_by_key(|region| region.span.end);
        let innermost = ended.chunk_by(|a, b| a.span.end == b.span.end).flat_map(<[_]>::last);
        for (inner, outer) in innermost.tuple_windows() {
            self.emit(outer, inner.span.end, false);
        }
        if let Some(end) = ended.last().map(|last| last.span.end).filter(|&end| Some(end) != next) {
            if self.open.is_empty() {
                self.emit_uncounted(end, false);
            }
            self.resume(end);
        }
        self.ended = ended;
    }

    /// Goes on with the innermost open region, if there is one.
    fn resume(&mut self, start: Position) {
        if let Some(&outer) = self.open.last() {
            self.emit(outer, start, false);
        }
    }

    fn emit(&mut self, region: &Region, start: Position, is_entry: bool) {
        let count = (region.kind != RegionKind::Skipped).then_some(region.count);
        let repeats = |last: &Segment| !last.is_entry && last.count == count;
        if is_entry || !self.segments.last().is_some_and(repeats) {
            let is_gap = region.kind == RegionKind::Gap;
            self.segments.push(Segment { start, count, is_entry, is_gap });
        }
    }

    fn emit_uncounted(&mut self, start: Position, is_entry: bool) {
        self.segments.push(Segment { start, count: None, is_entry, is_gap: false });
    }
}

/// The segments that bear on one line.
#[derive(Clone, Copy)]
pub(super) struct Line<'a> {
    /// The last one before it.
    pub wrapped: Option<&'a Segment>,
    pub own: &'a [Segment],
}

impl<'a> Line<'a> {
    /// Each line from `first` on, without end.
    pub fn each(segments: &'a [Segment], first: u32) -> impl Iterator<Item = (u32, Self)> {
        let mut end = segments.partition_point(|segment| segment.start.line < first);
        (first..=u32::MAX).map(move |number| {
            let (before, rest) = segments.split_at(end);
            let own = rest.iter().take_while(|segment| segment.start.line == number).count();
            end += own;
            (number, Self { wrapped: before.last(), own: &rest[..own] })
        })
    }

    /// The counts of the regions of code that start on it.
    pub fn starts(self) -> impl Iterator<Item = u64> {
        let starts = self.own.iter().filter(|segment| segment.is_entry && !segment.is_gap);
        starts.filter_map(|segment| segment.count)
    }

    /// The highest count of anything on it, or `None` if it has no code.
    pub fn count(self) -> Option<u64> {
        let wrapped = self.wrapped.and_then(|segment| segment.count);
        let starts_skipped = self.own.first().is_some_and(|s| s.is_entry && s.count.is_none());
        let has_code = (wrapped.is_some() && !starts_skipped)
            || self.own.iter().any(|segment| segment.is_entry && segment.count.is_some());
        has_code.then(|| self.starts().fold(wrapped.unwrap_or(0), u64::max))
    }
}

/// The lines that have code, in runs of one count.
pub(super) fn counted_lines(
    segments: &[Segment],
) -> impl Iterator<Item = (RangeInclusive<u32>, u64)> {
    let mut last: Option<&Segment> = None;
    segments.chunk_by(|a, b| a.start.line == b.start.line).flat_map(move |own| {
        let (number, wrapped) = (own[0].start.line, std::mem::replace(&mut last, own.last()));
        let between = wrapped.and_then(|segment| {
            let lines = segment.start.line.checked_add(1)?..=number.checked_sub(1)?;
            Some((lines, segment.count?)).filter(|(lines, _)| !lines.is_empty())
        });
        between
            .into_iter()
            .chain(Line { wrapped, own }.count().map(|count| (number..=number, count)))
    })
}
