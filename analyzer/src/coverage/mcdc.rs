//! MC/DC: whether each condition of a decision was shown to decide it alone.
//!
//! The conditions form a graph, each leading to another or to a result. A program sets one bit for
//! each path that it takes. There can be billions of paths, so only the set bits are decoded.

use std::cmp::Reverse;

use itertools::Itertools;

use super::model::{Branch, Condition, Decision, Position, Span, TestVector};
use crate::error::{Error, Result, bail, error};
use crate::limits::{MAX_CONDITIONS, MAX_DECISION_CELLS, MAX_OPEN_DECISIONS};

/// A function's bitmap.
#[derive(Clone, Copy)]
pub(super) struct Bitmap<'a> {
    pub bytes: &'a [u8],
    /// LLVM 18 numbers a path by its true conditions, one bit each.
    pub by_mask: bool,
}

impl Bitmap<'_> {
    /// The set bits among the `count` from `first`, counted from there.
    fn set_bits(self, first: u64, count: u64) -> impl Iterator<Item = u64> {
        let end = (first + count).min(self.bytes.len() as u64 * 8);
        let is_set = move |bit: &u64| self.bytes[(bit / 8) as usize] >> (bit % 8) & 1 == 1;
        (first..end).filter(is_set).map(move |bit| bit - first)
    }
}

/// A condition as stored.
struct StoredCondition {
    id: usize,
    /// The ID that follows false, then true; `None` ends the decision with that result.
    next: [Option<usize>; 2],
    start: Position,
    is_constant: bool,
}

/// A decision that still lacks some of its conditions, which may be inside macros.
struct Open {
    span: Span,
    bitmap_index: u64,
    size: usize,
    nodes: Vec<StoredCondition>,
    parts: Vec<u32>,
}

impl Open {
    fn contains(&self, span: Span) -> bool {
        (span.part == self.span.part && span.start >= self.span.start && span.end <= self.span.end)
            || self.parts.contains(&span.part)
    }
}

/// Gathers a function's decisions from its regions, in their stored order.
pub(super) struct Decisions<'a> {
    bitmap: Bitmap<'a>,
    open: Vec<Open>,
    pub finished: Vec<Decision>,
}

impl<'a> Decisions<'a> {
    pub fn new(bitmap: Bitmap<'a>) -> Self {
        Self { bitmap, open: Vec::new(), finished: Vec::new() }
    }

    pub fn open(&mut self, span: Span, bitmap_index: u32, size: u32) -> Result<()> {
        if size > MAX_CONDITIONS {
            bail!(TooLarge, "a decision has more than {MAX_CONDITIONS} conditions");
        }
        if self.open.len() == MAX_OPEN_DECISIONS {
            bail!(TooLarge, "more than {MAX_OPEN_DECISIONS} of its decisions reach into macros");
        }
        let (bitmap_index, size) = (bitmap_index.into(), size as usize);
        self.open.push(Open { span, bitmap_index, size, nodes: Vec::new(), parts: Vec::new() });
        Ok(())
    }

    pub fn expand(&mut self, span: Span, part: u32) {
        if let Some(open) = self.open.iter_mut().find(|open| open.contains(span)) {
            open.parts.push(part);
        }
    }

    /// `links` are its ID and those that follow true and false, each plus one.
    pub fn add(&mut self, branch: &Branch, links: [u32; 3]) -> Result<()> {
        let [id, if_true, if_false] = links.map(|link| (link as usize).checked_sub(1));
        let id = id.ok_or_else(damaged)?;
        let lacks_it = |open: &Open| {
            open.contains(branch.span)
                && id < open.size
                && open.nodes.iter().all(|node| node.id != id)
        };
        let index = self.open.iter().position(lacks_it).ok_or_else(damaged)?;
        let open = &mut self.open[index];
        let (start, is_constant) = (branch.span.start, branch.sides.contains(&None));
        let place = if id == 0 { 0 } else { open.nodes.len() };
        open.nodes
            .insert(place, StoredCondition { id, next: [if_false, if_true], start, is_constant });
        if open.nodes.len() == open.size {
            let open = self.open.remove(index);
            self.finished.push(finish(&open, self.bitmap)?);
        }
        Ok(())
    }
}

fn finish(open: &Open, bitmap: Bitmap) -> Result<Decision> {
    let graph = Graph::new(&open.nodes).ok_or_else(damaged)?;
    let paths: Box<dyn Iterator<Item = u64>> = if bitmap.by_mask {
        let masks = bitmap.set_bits(open.bitmap_index * 8, 1 << open.size.min(32));
        Box::new(masks.filter_map(|mask| graph.path_of(mask)).sorted())
    } else {
        let first = open.bitmap_index.checked_sub(graph.paths);
        Box::new(first.into_iter().flat_map(|first| bitmap.set_bits(first, graph.paths)))
    };
    let mut vectors = Vec::new();
    for path in paths {
        if (vectors.len() + 1) * open.size > MAX_DECISION_CELLS {
            bail!(TooLarge, "a decision's test vectors have over {MAX_DECISION_CELLS} values");
        }
        let (by_id, result) = graph.follow(path);
        let values = open.nodes.iter().map(|node| by_id[node.id]).collect();
        vectors.push(TestVector { values, result });
    }
    vectors.sort_by_key(|vector| vector.result);

    let condition = |node: &StoredCondition| Condition {
        start: node.start,
        is_constant: node.is_constant,
        pair: None,
    };
    let mut conditions: Vec<Condition> = open.nodes.iter().map(condition).collect();
    let (gave_false, gave_true) = vectors.split_at(vectors.partition_point(|v| !v.result));
    for (true_number, a) in (gave_false.len() + 1..).zip(gave_true) {
        for (false_number, b) in (1..).zip(gave_false) {
            let differ =
                |(a, b): (&Option<bool>, &Option<bool>)| a.is_some() && *a == b.map(|b| !b);
            if let Ok(index) = a.values.iter().zip(&b.values).positions(differ).exactly_one() {
                conditions[index].pair.get_or_insert((false_number, true_number));
            }
        }
    }
    Ok(Decision { span: open.span, conditions, vectors })
}

/// One side of a condition. A path's number is the sum of its edges' offsets.
#[derive(Clone, Copy)]
struct Edge {
    from: usize,
    value: bool,
    offset: u64,
}

struct Graph {
    /// For each ID, and last for the result, the edges that lead there, by rising offset.
    incoming: Vec<Vec<Edge>>,
    /// For each ID, where false and true lead.
    targets: Vec<[usize; 2]>,
    paths: u64,
}

impl Graph {
    /// Numbers the paths as the compiler did. It fails unless all lead from ID 0 to a result.
    fn new(nodes: &[StoredCondition]) -> Option<Self> {
        let end = nodes.len();
        let (mut targets, mut awaited) = (vec![[end; 2]; end], vec![0; end + 1]);
        for node in nodes {
            for (target, next) in targets[node.id].iter_mut().zip(node.next) {
                *target = next.map_or(Some(end), |id| (1..end).contains(&id).then_some(id))?;
                awaited[*target] += 1;
            }
        }
        // How many paths reach each ID.
        let mut widths = vec![0_u64; end + 1];
        widths[0] = 1;
        let mut incoming = vec![Vec::new(); end + 1];
        let (mut order, mut visited) = (vec![0], 0);
        while let Some(&from) = order.get(visited) {
            for (value, to) in [false, true].into_iter().zip(targets[from]) {
                incoming[to].push(Edge { from, value, offset: widths[to] });
                widths[to] = Some(widths[to] + widths[from]).filter(|&width| width < 1 << 31)?;
                awaited[to] -= 1;
                order.extend((awaited[to] == 0 && to != end).then_some(to));
            }
            visited += 1;
        }
        incoming[end].sort_by_key(|edge| Reverse(widths[edge.from]));
        let mut paths = 0;
        for edge in &mut incoming[end] {
            edge.offset = paths;
            paths += widths[edge.from];
        }
        (visited == end).then_some(Self { incoming, targets, paths })
    }

    /// The value of each ID on a path, and its result, found by walking back from the end.
    fn follow(&self, mut path: u64) -> (Vec<Option<bool>>, bool) {
        let mut values = vec![None; self.targets.len()];
        let (mut at, mut result) = (values.len(), None);
        while let Some(edge) = self.incoming[at].iter().rfind(|edge| edge.offset <= path) {
            (at, path) = (edge.from, path - edge.offset);
            values[at] = Some(edge.value);
            result.get_or_insert(edge.value);
        }
        (values, result == Some(true))
    }

    /// The number of the path whose true conditions are exactly `mask`.
    fn path_of(&self, mut mask: u64) -> Option<u64> {
        let (mut from, mut path) = (0, 0);
        while let Some(targets) = self.targets.get(from) {
            let bit = 1_u64.checked_shl(from as u32)?;
            let value = mask & bit != 0;
            mask &= !bit;
            let to = targets[usize::from(value)];
            let is_taken = |edge: &&Edge| (edge.from, edge.value) == (from, value);
            path += self.incoming[to].iter().find(is_taken)?.offset;
            from = to;
        }
        (mask == 0).then_some(path)
    }
}

fn damaged() -> Error {
    error!(Damaged, "damaged: the conditions of a decision do not fit together")
}
