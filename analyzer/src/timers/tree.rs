//! The call tree as people read it: with names, clones folded, and totals.

use std::cmp::Reverse;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use profmill_layout::times::NO_PARENT;
use rayon::prelude::*;
use serde::Serialize;

use super::forest::{places, preorder, translate};
use super::sum::{Figures, Times};
use super::symbols::SymbolTable;
use crate::binary::build_id::BuildId;
use crate::symbols::clones::Origin;
use crate::symbols::label::Label;
use crate::words::printable;

/// Linux's `NAME_MAX`.
const LONGEST_FILE_NAME: usize = 255;

/// The merged calls of all threads and runs. Equal inputs give an equal tree, in any order.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct CallTree {
    /// How many processes ran.
    pub runs: u64,
    /// The time in timed functions, over all threads.
    pub total_ns: u64,
    /// The calls that have a node.
    pub calls: u64,
    /// The calls that have none, because the runtime reached its limit on paths.
    #[serde(rename = "folded_calls")]
    pub pathless_calls: u64,
    /// What a reader must know to trust the figures, as sentences.
    pub notes: Vec<String>,
    /// The programs and their libraries, by ID.
    pub binaries: Vec<TimedBinary>,
    /// By falling self time.
    pub functions: Vec<TimedFunction>,
    /// Depth first: a node, then all below it. Siblings are by falling total time.
    pub nodes: Vec<Node>,
}

/// An executable or a shared library.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct TimedBinary {
    /// Empty for code that was in no binary.
    pub id: BuildId,
    /// Where it was loaded from.
    pub path: String,
    /// How many of its functions have no name, and go by `FILE+0xOFFSET`.
    pub unnamed_functions: usize,
}

/// A function, over all the paths that reach it.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct TimedFunction {
    /// Its name.
    #[serde(flatten)]
    pub label: Label,
    /// An index into [`CallTree::binaries`].
    pub binary: u32,
    /// Its calls and self time.
    #[serde(flatten)]
    pub figures: Figures,
    /// The time with it anywhere on the stack, so recursion counts once.
    pub total_ns: u64,
}

/// A function as reached by one chain of calls.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Node {
    /// An index into [`CallTree::functions`].
    pub function: u32,
    /// The index of its caller's node.
    pub parent: Option<u32>,
    /// How many callers are above it.
    pub depth: u32,
    /// Its calls and self time.
    #[serde(flatten)]
    pub figures: Figures,
    /// Its self time, and that of all below it.
    pub total_ns: u64,
}

/// Whether a compiler's clones, such as `f.constprop.0`, count as their parent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clones {
    /// They do.
    Folded,
    /// Each is a function of its own.
    Apart,
}

/// A binary's place among the [`TimedBinary`]s, and an offset in it.
type Address = (u32, u64);

/// What the addresses of one function have in common.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct TimedIdentity<'a> {
    binary: u32,
    name: Option<&'a [u8]>,
    /// Tells apart `static` functions of one name.
    offset: u64,
}

impl CallTree {
    /// Names the functions of `times` from those of `symbols` that have the right ID. Those
    /// of a JIT have their names in `times`.
    pub fn new(times: &Times, symbols: &[SymbolTable], clones: Clones) -> Self {
        let order = times.binaries_in_order();
        let binary_places = places(&order);
        let mut addresses = IndexSet::<Address, RandomState>::default();
        let steps = times.paths.keys().map(|step| {
            let address = (binary_places[step.binary as usize], step.offset);
            (step.parent != NO_PARENT).then(|| addresses.insert_full(address).0 as u32)
        });
        let steps = steps.collect_vec();

        let by_id = symbols.iter().into_group_map_by(|symbols| symbols.id());
        let tables = order.iter().map(|&binary| by_id.get(times.id(binary))).collect_vec();
        let (identities, meanings) = identify(&addresses, |(binary, offset)| {
            let in_tables = || tables[binary as usize]?.iter().find_map(|table| table.name(offset));
            let name =
                times.binaries[order[binary as usize] as usize].name(offset).or_else(in_tables)?;
            Some((name, Origin::of_if(clones == Clones::Folded, name)))
        });
        let mut binaries = order
            .iter()
            .map(|&binary| TimedBinary {
                id: times.id(binary).clone(),
                path: printable(&times.binaries[binary as usize].path),
                unnamed_functions: 0,
            })
            .collect_vec();
        for identity in identities.iter().filter(|identity| identity.name.is_none()) {
            binaries[identity.binary as usize].unnamed_functions += 1;
        }

        let (nodes, outside) = join(times, steps.iter().map(|&at| Some(meanings[at? as usize])));
        let mut tree = Self {
            runs: outside.calls,
            total_ns: sum(nodes.iter().map(|node| node.figures.self_ns)),
            calls: sum(nodes.iter().map(|node| node.figures.calls)),
            pathless_calls: sum(times.paths.values().map(|figures| figures.pathless_calls)),
            notes: Vec::new(),
            functions: identities.par_iter().map(|it| it.function(&binaries)).collect(),
            binaries,
            nodes,
        };
        tree.add_up_functions();
        tree.write_notes();
        tree
    }

    fn add_up_functions(&mut self) {
        let mut stack: Vec<u32> = Vec::new();
        let mut times_on_stack = vec![0u32; self.functions.len()];
        for node in &self.nodes {
            stack.drain(node.depth as usize..).for_each(|left| times_on_stack[left as usize] -= 1);
            let function = &mut self.functions[node.function as usize];
            function.figures += node.figures;
            if times_on_stack[node.function as usize] == 0 {
                function.total_ns = function.total_ns.saturating_add(node.total_ns);
            }
            times_on_stack[node.function as usize] += 1;
            stack.push(node.function);
        }
        let functions = std::mem::take(&mut self.functions).into_iter().zip(0..);
        let (functions, order): (_, Vec<u32>) =
            functions.sorted_by_key(|(function, _)| Reverse(function.figures.self_ns)).unzip();
        let places = places(&order);
        self.nodes.iter_mut().for_each(|node| node.function = places[node.function as usize]);
        self.functions = functions;
    }

    fn write_notes(&mut self) {
        if self.pathless_calls != 0 {
            self.notes.push(format!(
                "The runtime reached its limit on call paths, so {} deeper calls count only as \
                 their callers' self time. PROFMILL_TIMES_MAX_PATHS raises the limit.",
                self.pathless_calls
            ));
        }
        for binary in self.binaries.iter().filter(|binary| binary.unnamed_functions != 0) {
            let TimedBinary { id, path, unnamed_functions } = binary;
            self.notes.push(match id.as_bytes() {
                [] => "Some functions were in no binary, and are all listed as [unknown].".into(),
                _ => format!(
                    "{path} has no name for {unnamed_functions} of its functions. Give a copy that \
                     is not stripped, or its debug file, with build ID {id}."
                ),
            });
        }
    }
}

impl TimedIdentity<'_> {
    fn function(&self, binaries: &[TimedBinary]) -> TimedFunction {
        let label = self.name.map(Label::new).unwrap_or_else(|| {
            let binary = &binaries[self.binary as usize];
            let file = binary.path.rsplit('/').next().unwrap_or_default();
            let name = match binary.id.as_bytes() {
                [] => "[unknown]".to_owned(),
                _ => format!("{file:.LONGEST_FILE_NAME$}+{:#x}", self.offset),
            };
            Label { demangled: name.clone(), name }
        });
        TimedFunction { label, binary: self.binary, figures: Figures::default(), total_ns: 0 }
    }
}

/// The function at an address, and whether what is there is only a split-off piece of it.
type Meaning = (u32, bool);

/// The functions in order, and the meaning of each address.
fn identify<'a>(
    addresses: &IndexSet<Address, RandomState>,
    symbol: impl Fn(Address) -> Option<(&'a [u8], Origin<'a>)>,
) -> (Vec<TimedIdentity<'a>>, Vec<Meaning>) {
    let named = addresses.iter().map(|&address| (address, symbol(address))).collect_vec();
    // A clone joins its parent, unless several functions have that name.
    let mut originals: HashMap<_, Option<u64>> = HashMap::default();
    for &((binary, offset), symbol) in &named {
        if let Some((name, _)) = symbol.filter(|(name, origin)| origin.parent == *name) {
            originals.entry((binary, name)).and_modify(|only| *only = None).or_insert(Some(offset));
        }
    }
    let identity = |&((binary, own), symbol): &(Address, Option<(&[u8], Origin<'a>)>)| {
        let clone = symbol.filter(|(name, origin)| origin.parent != *name);
        let offset = clone.map_or(own, |(_, origin)| {
            originals.get(&(binary, origin.parent)).copied().flatten().unwrap_or(0)
        });
        TimedIdentity { binary, name: symbol.map(|(_, origin)| origin.parent), offset }
    };
    let sorted = named.iter().map(identity).zip(0..).sorted_unstable();
    let (mut identities, mut meanings) = (Vec::new(), vec![(0, false); named.len()]);
    for (identity, index) in sorted {
        if identities.last() != Some(&identity) {
            identities.push(identity);
        }
        let is_piece = named[index].1.is_some_and(|(_, origin)| origin.is_piece);
        meanings[index] = (identities.len() as u32 - 1, is_piece);
    }
    (identities, meanings)
}

/// Joins the paths that lead through the same functions. The root path of a program stands for no
/// function, so its meaning is `None`, and the figures of all roots are returned on their own.
fn join(times: &Times, meanings: impl Iterator<Item = Option<Meaning>>) -> (Vec<Node>, Figures) {
    let mut joined = IndexMap::<(u32, u32), Figures, RandomState>::default();
    joined.reserve(times.paths.len());
    let (mut moved, mut programs) = (Vec::with_capacity(times.paths.len()), Figures::default());
    for ((step, &figures), meaning) in times.paths.iter().zip(meanings) {
        let Some((function, is_piece)) = meaning else {
            programs += figures;
            moved.push(NO_PARENT);
            continue;
        };
        let parent = moved[step.parent as usize];
        let (key, figures) = match joined.get_index(parent as usize) {
            Some((&key, _)) if is_piece && key.1 == function => {
                (key, Figures { calls: 0, ..figures })
            }
            _ => ((parent, function), figures),
        };
        let entry = joined.entry(key);
        moved.push(entry.index() as u32);
        *entry.or_default() += figures;
    }

    let (parents, functions): (Vec<u32>, Vec<u32>) = joined.keys().copied().unzip();
    let mut totals = joined.values().map(|figures| figures.self_ns).collect_vec();
    for (index, &parent) in parents.iter().enumerate().rev().filter(|it| *it.1 != NO_PARENT) {
        totals[parent as usize] = totals[parent as usize].saturating_add(totals[index]);
    }
    let order = preorder(&parents, |at| (Reverse(totals[at as usize]), functions[at as usize]));
    let places = places(&order);
    let mut nodes: Vec<Node> = Vec::with_capacity(order.len());
    for index in order.into_iter().map(|index| index as usize) {
        let parent = Some(translate(&places, parents[index])).filter(|&it| it != NO_PARENT);
        let depth = parent.map_or(0, |parent| nodes[parent as usize].depth + 1);
        let (function, figures, total_ns) = (functions[index], joined[index], totals[index]);
        nodes.push(Node { function, parent, depth, figures, total_ns });
    }
    (nodes, programs)
}

fn sum(numbers: impl Iterator<Item = u64>) -> u64 {
    numbers.fold(0, u64::saturating_add)
}
