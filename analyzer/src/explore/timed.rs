//! Function timers for a viewer: a table of functions, and the frames of a flame graph that are
//! wide enough to see.

use std::cmp::Reverse;

use foldhash::fast::RandomState;
use indexmap::IndexSet;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::Page;
use super::scopes::segments;
use super::search::NameSearch;
use crate::error::{Result, error};
use crate::timers::{CallTree, Figures, TimedBinary, TimedFunction};

/// How many rows a flame graph has from its focus down. Zooming in shows deeper ones.
const MOST_ROWS: u32 = 200;

/// How many of the focus's callers it has above that.
const MOST_CALLERS: usize = 8;

/// A call tree, ready for questions.
pub struct Timed {
    tree: CallTree,
    /// For each node, the index after all that are below it.
    ends: Vec<u32>,
    search: NameSearch,
}

/// A call tree in a few figures.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct TimesOutline<'a> {
    /// How many runs were added up.
    pub runs: u64,
    /// The time of all of them.
    pub total_ns: u64,
    /// The calls of all functions.
    pub calls: u64,
    /// How many functions ran.
    pub functions: usize,
    /// What a reader must know to trust the times, in sentences.
    pub notes: &'a [String],
    /// The programs and libraries that ran.
    pub binaries: &'a [TimedBinary],
    /// Whether the folded format has to cut some stacks short.
    pub is_too_deep_for_folded_stacks: bool,
}

/// What to sort timed functions by. Names rise and numbers fall, unless reversed.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum TimesColumn {
    /// See [`Figures::self_ns`].
    #[default]
    SelfNs,
    /// See [`TimedFunction::total_ns`].
    TotalNs,
    /// See [`Figures::calls`].
    Calls,
    /// The readable name.
    Name,
}

/// Which timed functions to list, and in what order.
#[derive(Clone, Debug, Default, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct TimesQuery {
    /// Words that must all be in the readable name, in either case.
    pub search: String,
    /// What to sort by.
    pub sort: TimesColumn,
    /// Turns the order around.
    pub reverse: bool,
}

/// A row of the table.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct TimedRow<'a> {
    /// Its place in [`CallTree::functions`].
    pub index: u32,
    /// Its name and figures.
    #[serde(flatten)]
    pub function: &'a TimedFunction,
    /// Its readable name, cut in three around its own part.
    pub segments: [String; 3],
}

/// Which part of the flame graph to draw.
#[derive(Clone, Debug, Default, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct FlameQuery {
    /// The node that fills the width. By default, and if there is no such node, all of them do.
    pub focus: Option<u32>,
    /// As [`TimesQuery::search`].
    pub search: String,
    /// Frames under this share of the width are left out.
    pub narrowest: f64,
}

/// The frames that a [`FlameQuery`] asks for.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Flame<'a> {
    /// The time that fills the width.
    pub total_ns: u64,
    /// How much of it had a function that matches on the stack, from the focus down.
    pub matched_ns: u64,
    /// How many of the first frames are the focus's nearest callers.
    pub callers: usize,
    /// Whether there are frames below the last row.
    pub is_cut: bool,
    /// Depth first.
    pub frames: Vec<Frame>,
    /// Those of the frames.
    pub functions: Vec<TimedRow<'a>>,
}

/// One box of a flame graph.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Frame {
    /// Its place in [`CallTree::nodes`].
    pub node: u32,
    /// Its place in [`Flame::functions`].
    pub function: usize,
    /// From 0 at the top.
    pub row: u32,
    /// Where it starts, from 0 at the left to [`Flame::total_ns`].
    pub start_ns: u64,
    /// Its width.
    pub total_ns: u64,
    /// Its calls and self time.
    #[serde(flatten)]
    pub figures: Figures,
    /// Whether there is a search, and its function matches.
    pub is_match: bool,
}

/// The formats of `profmill times` that other tools read.
#[derive(Clone, Copy, Debug, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum TimesFormat {
    /// A line for each stack.
    Folded,
    /// A file for speedscope.
    Speedscope,
    /// The whole [`CallTree`].
    Json,
}

impl Timed {
    /// Indexes `tree`.
    pub fn new(tree: CallTree) -> Self {
        let mut ends = (1..=tree.nodes.len() as u32).collect_vec();
        for (index, node) in tree.nodes.iter().enumerate().rev() {
            if let Some(parent) = node.parent {
                ends[parent as usize] = ends[parent as usize].max(ends[index]);
            }
        }
        let search = NameSearch::new(tree.functions.iter().map(|it| &it.label.demangled));
        Self { tree, ends, search }
    }

    /// See [`TimesOutline`].
    pub fn outline(&self) -> TimesOutline<'_> {
        let CallTree { runs, total_ns, calls, ref notes, ref binaries, .. } = self.tree;
        let functions = self.tree.functions.len();
        let is_too_deep_for_folded_stacks = self.tree.is_too_deep_for_folded_stacks();
        TimesOutline {
            runs,
            total_ns,
            calls,
            functions,
            notes,
            binaries,
            is_too_deep_for_folded_stacks,
        }
    }

    /// Up to `limit` functions from `offset` on.
    pub fn functions(&self, query: &TimesQuery, offset: usize, limit: usize) -> Page<TimedRow<'_>> {
        let (all, matches) = (&self.tree.functions, self.search.matches(&query.search));
        let falling = |key: fn(&TimedFunction) -> u64| {
            (0..all.len() as u32)
                .sorted_by_key(|&index| Reverse(key(&all[index as usize])))
                .collect()
        };
        let mut order: Vec<u32> = match query.sort {
            TimesColumn::SelfNs => falling(|function| function.figures.self_ns),
            TimesColumn::TotalNs => falling(|function| function.total_ns),
            TimesColumn::Calls => falling(|function| function.figures.calls),
            TimesColumn::Name => self.search.alphabetical(),
        };
        order.retain(|&index| matches[index as usize]);
        if query.reverse {
            order.reverse();
        }
        Page::of(&order, offset, limit, |&index| self.row(index))
    }

    /// The node in which the function at `index` has the most time.
    pub fn heaviest_node(&self, index: u32) -> Option<u32> {
        let own = self.tree.nodes.iter().zip(0..).filter(|(node, _)| node.function == index);
        own.min_by_key(|(node, _)| Reverse(node.total_ns)).map(|(_, at)| at)
    }

    /// See [`Flame`].
    pub fn flame(&self, query: &FlameQuery) -> Flame<'_> {
        let nodes = &self.tree.nodes;
        let focus = query.focus.map(|at| at as usize).filter(|&at| at < nodes.len());
        let (range, total_ns, top) = match focus {
            Some(at) => (at..self.ends[at] as usize, nodes[at].total_ns, nodes[at].depth),
            None => (0..nodes.len(), self.tree.total_ns, 0),
        };
        let is_searching = !query.search.trim().is_empty();
        let matches = self.search.matches(&query.search);
        let is_match = |at: usize| is_searching && matches[nodes[at].function as usize];

        let mut functions = IndexSet::<u32, RandomState>::default();
        let mut frame = |at: usize, row: u32, start_ns: u64| Frame {
            node: at as u32,
            function: functions.insert_full(nodes[at].function).0,
            row,
            start_ns,
            total_ns: nodes[at].total_ns,
            figures: nodes[at].figures,
            is_match: is_match(at),
        };
        let chain = std::iter::successors(focus, |&at| Some(nodes[at].parent? as usize));
        let callers = chain.skip(1).take(MOST_CALLERS).collect_vec();
        let mut frames =
            callers.iter().rev().zip(0..).map(|(&at, row)| frame(at, row, 0)).collect_vec();

        // Where the next frame of each row starts.
        let (mut starts, mut at, mut is_cut) = (vec![0_u64], range.start, false);
        while at < range.end {
            let (node, row) = (&nodes[at], nodes[at].depth - top);
            let is_wide = node.total_ns as f64 >= query.narrowest * total_ns as f64;
            is_cut |= is_wide && row == MOST_ROWS;
            if !is_wide || row == MOST_ROWS {
                // Its later siblings are no wider.
                at = node.parent.map_or(range.end, |parent| self.ends[parent as usize] as usize);
                continue;
            }
            starts.truncate(row as usize + 1);
            let start = starts[row as usize];
            starts[row as usize] = start.saturating_add(node.total_ns);
            starts.push(start);
            frames.push(frame(at, callers.len() as u32 + row, start));
            at += 1;
        }

        let (mut matched_ns, mut at) = (0_u64, range.start);
        while let Some(found) = (at..range.end).find(|&at| is_match(at)) {
            matched_ns = matched_ns.saturating_add(nodes[found].total_ns);
            at = self.ends[found] as usize;
        }
        let functions = functions.into_iter().map(|index| self.row(index)).collect();
        Flame { total_ns, matched_ns, callers: callers.len(), is_cut, frames, functions }
    }

    /// What `profmill times` writes.
    ///
    /// # Errors
    ///
    /// The times cannot be encoded.
    pub fn write(&self, format: TimesFormat) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        let written = match format {
            TimesFormat::Folded => self.tree.write_folded(&mut bytes),
            TimesFormat::Speedscope => json_line(&self.tree.speedscope(), &mut bytes),
            TimesFormat::Json => json_line(&self.tree, &mut bytes),
        };
        written.map_err(|cause| error!(Unsupported, "cannot write the times: {cause}"))?;
        Ok(bytes)
    }

    fn row(&self, index: u32) -> TimedRow<'_> {
        let function = &self.tree.functions[index as usize];
        TimedRow { index, function, segments: segments(&function.label.demangled) }
    }
}

fn json_line(value: &impl Serialize, out: &mut Vec<u8>) -> std::io::Result<()> {
    serde_json::to_writer(&mut *out, value)?;
    out.push(b'\n');
    Ok(())
}
