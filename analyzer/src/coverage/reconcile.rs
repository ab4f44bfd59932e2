//! Adds up instantiations whose regions differ, as `if constexpr` and `#ifdef` make them.
//!
//! Simply to pool their regions would let one that skips a line hide it, or lend it the count of
//! the code around it.

use std::ops::Range;

use foldhash::HashMap;
use itertools::Itertools;

use super::model::{Position, Region, RegionKind, Span};
use super::segments::{Segment, flatten};

/// Regions that give each place the sum of the `bodies` that have code there. `inner` are the
/// lambdas in them, which have their own.
pub(super) fn reconcile(bodies: &[&[Region]], inner: &[Range<Position>]) -> Vec<Region> {
    let flat = bodies.iter().map(|body| flatten(body.to_vec())).collect_vec();
    let all = bodies.iter().copied().flatten().sorted_by_key(|region| (place(region), region.kind));
    let (skipped, code): (Vec<&Region>, Vec<_>) =
        all.partition(|at| at.kind == RegionKind::Skipped);

    // A body that lacks a region adds the count that it has where the region starts.
    let code = code.into_iter().dedup_by(|a, b| place(a) == place(b));
    let mut sums = code.map(|&region| Region { count: 0, ..region }).collect_vec();
    for (body, segments) in bodies.iter().zip(&flat) {
        let own = body.iter().sorted_by_key(|region| region.kind).rev();
        let own: HashMap<_, u64> = own.map(|region| (place(region), region.count)).collect();
        for sum in &mut sums {
            let around = || segment_at(segments, sum.span.start)?.count;
            let count = own.get(&place(sum)).copied().or_else(around);
            sum.count = sum.count.saturating_add(count.unwrap_or(0));
        }
    }

    // Skipped stretches need not nest, as `#else` is in both arms, so they are cut into pieces
    // in which no body changes.
    let cuts = flat.iter().flatten().map(|segment| segment.start);
    let cuts = cuts.chain(inner.iter().flat_map(|lambda| [lambda.start, lambda.end]));
    let cuts = cuts.chain(skipped.iter().flat_map(|at| [at.span.start, at.span.end]));
    let whole = sums.len();
    let (mut skipped, mut reach) = (skipped.iter().peekable(), None::<Span>);
    for (start, end) in cuts.sorted_unstable().dedup().tuple_windows() {
        let started = std::iter::from_fn(|| skipped.next_if(|at| at.span.start <= start));
        reach = started.map(|at| at.span).chain(reach).max_by_key(|span| span.end);
        let is_in_lambda = inner.iter().any(|lambda| lambda.contains(&start));
        let is_a_region = sums[..whole].binary_search_by_key(&(start, end), place).is_ok();
        if let Some(span) = reach.filter(|span| span.end > start && !is_in_lambda && !is_a_region) {
            sums.push(piece(Span { start, end, ..span }, &flat));
        }
    }
    sums
}

fn piece(span: Span, bodies: &[Vec<Segment>]) -> Region {
    let each = bodies.iter().filter_map(|segments| segment_at(segments, span.start));
    let mut with_code = each.filter(|segment| segment.count.is_some());
    let count = with_code.clone().filter_map(|segment| segment.count).reduce(u64::saturating_add);
    let kind = match count {
        None => RegionKind::Skipped,
        _ if with_code.any(|at| at.start == span.start && at.is_entry && !at.is_gap) => {
            RegionKind::Code
        }
        _ => RegionKind::Gap,
    };
    Region { span, kind, count: count.unwrap_or(0), expands: 0 }
}

fn place(region: &Region) -> (Position, Position) {
    (region.span.start, region.span.end)
}

fn segment_at(segments: &[Segment], place: Position) -> Option<&Segment> {
    segments[..segments.partition_point(|segment| segment.start <= place)].last()
}
