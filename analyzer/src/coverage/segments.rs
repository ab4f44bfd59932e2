//! Flattens nested regions into segments, each of which holds until the next, and reads the
//! counts of lines from those. The rules are those of LLVM's `CoverageMapping.cpp`, oddities included.

use std::cmp::Reverse;
use std::ops::RangeInclusive;

use itertools::Itertools;

use super::lines::FileLines;
use super::model::{Position, Region, RegionKind};
use super::ranges::LineRanges;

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
    regions.sort_by_key(|Region { span, kind, .. }| (span.start, Reverse(span.end), *kind));
    // A macro that is only another macro has two regions with one span, and must not count twice.
    regions.dedup_by(|next, kept| {
        let same = (next.span.start, next.span.end) == (kept.span.start, kept.span.end);
        if same && next.kind == kept.kind {
            kept.count = kept.count.saturating_add(next.count);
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
        if next.is_some_and(|at| self.open.iter().all(|open| open.span.end > at)) {
            return;
        }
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

pub(super) fn to_lines(segments: &[Segment]) -> FileLines {
    let mut lines = FileLines::default();
    counted_lines(segments).for_each(|(range, count)| lines.push(range, count));
    lines
}

/// Segments that give each of `lines` its count as a whole.
pub(super) fn of_lines(lines: &FileLines) -> Vec<Segment> {
    let each = lines.stretches.iter().flat_map(|stretch| {
        let start = Position { line: stretch.first, column: 1 };
        let entry = Segment { start, count: Some(stretch.count), is_entry: true, is_gap: false };
        [entry, Segment::after(stretch.last, None)]
    });
    each.collect()
}

impl Segment {
    /// One that has no text on `line`, and hands `count` on to the next.
    pub fn after(line: u32, count: Option<u64>) -> Self {
        Self { start: Position { line, column: u32::MAX }, count, is_entry: false, is_gap: false }
    }
}

/// `segments` with no code on `lines`, and the same counts on all others.
pub(super) fn without_lines(segments: &[Segment], lines: &LineRanges) -> Vec<Segment> {
    let (mut kept, mut next) = (Vec::with_capacity(segments.len()), 0);
    for (first, last) in lines.iter().map(RangeInclusive::into_inner) {
        let start = segments.partition_point(|segment| segment.start.line < first);
        let end = segments.partition_point(|segment| segment.start.line <= last);
        kept.extend(&segments[std::mem::replace(&mut next, end)..start]);
        if kept.last().is_some_and(|segment: &Segment| segment.count.is_some()) {
            let start = Position { line: first, column: 1 };
            kept.push(Segment { start, count: None, is_entry: true, is_gap: false });
        }
        let going_on = segments[..end].last().filter(|at| at.count.is_some() && last < u32::MAX);
        kept.extend(
            going_on.map(|at| Segment { is_gap: at.is_gap, ..Segment::after(last, at.count) }),
        );
    }
    kept.extend(&segments[next..]);
    kept
}
