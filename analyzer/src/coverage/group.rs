//! A function as its author wrote it: all the instantiations that start at one place. Something in
//! it is covered if any of them ran it.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use foldhash::HashMap;
use itertools::Itertools;
use memchr::memmem::Finder;

use super::model::{Branch, Coverage, File, Function, Position, Region, RegionKind};
use super::reconcile::reconcile;
use super::share::Share;

/// How the name of a closure ends in Rust's older mangling, but for the hash.
static LEGACY_CLOSURE: LazyLock<Finder> =
    LazyLock::new(|| Finder::new("$u7b$$u7b$closure$u7d$$u7d$17h"));

pub(super) struct FunctionGroup<'a> {
    /// At least one. Unused copies are here only if there is nothing else.
    pub functions: Vec<&'a Function>,
    /// Whether they all have the same regions. `if constexpr` and `#ifdef` can make them differ.
    is_uniform: bool,
}

/// A condition, with the counts of all its instantiations.
pub(super) struct SummedBranch {
    /// Where it is, or else where its macro is used.
    pub line: u32,
    /// As in [`Branch`].
    pub sides: [Option<u64>; 2],
}

impl Coverage {
    /// The functions of `file`, in order of where they start. Those that start at one place are
    /// instantiations of one generic function.
    pub(super) fn instantiations_by_start<'a>(&'a self, file: &'a File) -> Vec<Vec<&'a Function>> {
        let functions = self.functions_of(file).map(|function| (function.start(), function));
        let groups = functions.sorted_by_key(|&(start, _)| start).chunk_by(|&(start, _)| start);
        groups.into_iter().map(|(_, group)| group.map(|(_, function)| function).collect()).collect()
    }

    /// The groups of `file`, in order of where they start.
    pub(super) fn groups<'a>(&'a self, file: &'a File) -> Vec<FunctionGroup<'a>> {
        self.instantiations_by_start(file).into_iter().map(FunctionGroup::new).collect()
    }
}

/// Those of `groups` that count as functions. A closure or a lambda is a part of the function
/// around it: it shares lines with that, and lcov's tools refuse an uncalled function whose line ran.
pub(super) fn whole_functions<'g, 'a>(
    groups: &'g [FunctionGroup<'a>],
    file: &File,
) -> impl Iterator<Item = &'g FunctionGroup<'a>> {
    let mut reached = None;
    groups.iter().filter(move |group| {
        let (start, name) = (group.functions[0].start(), group.functions[0].name());
        let is_inside = Some(start) < reached;
        reached = reached.max(Some(group.end()));
        let is_closure = || name.starts_with(b"_RNC") || LEGACY_CLOSURE.find(name).is_some();
        !is_inside && !is_closure() && !file.excludes(start.line)
    })
}

impl<'a> FunctionGroup<'a> {
    fn new(mut functions: Vec<&'a Function>) -> Self {
        if functions.iter().any(|function| !function.is_unused_copy) {
            functions.retain(|function| !function.is_unused_copy);
        }
        let is_uniform = functions[1..].iter().all(|other| other.has_regions_of(functions[0]));
        Self { functions, is_uniform }
    }

    /// The instantiation that gives it its name, whatever the order of the binaries.
    pub fn representative(&self) -> &'a Function {
        self.functions.iter().min_by_key(|function| function.name()).unwrap_or(&self.functions[0])
    }

    pub fn line(&self) -> u32 {
        self.functions[0].line()
    }

    pub fn end(&self) -> Position {
        self.functions[0].end()
    }

    pub fn calls(&self) -> u64 {
        self.functions.iter().map(|function| function.count()).fold(0, u64::saturating_add)
    }

    /// Appends the regions of its body, with the counts of all instantiations. `later` are the
    /// groups that start after it.
    pub fn add_body(&self, later: &[Self], regions: &mut Vec<Region>) {
        let mut bodies = self.functions.iter().map(|function| function.regions_in(function.body));
        if !self.is_uniform {
            let end = self.end();
            let inner = later.iter().map(|group| group.functions[0].start()..group.end());
            let inner = inner.take_while(|inner| inner.start < end).collect_vec();
            return regions.extend(reconcile(&bodies.collect_vec(), &inner));
        }
        let first = regions.len();
        regions.extend(bodies.next().unwrap_or_default());
        for body in bodies {
            for (sum, region) in regions[first..].iter_mut().zip(body) {
                sum.count = sum.count.saturating_add(region.count);
            }
        }
    }

    /// Its regions of code, with those of each use of a macro.
    pub fn regions(&self, file: &File) -> Share {
        let is_code = |region: &Region| region.kind == RegionKind::Code;
        if self.is_uniform {
            let first = self.functions[0];
            let needs_paths = file.has_exclusions() && first.parts.len() > 1;
            let paths = if needs_paths { first.expansion_paths() } else { Vec::new() };
            let code = first.regions.iter().positions(|region| {
                let used_at = paths.get(region.span.part as usize).and_then(|path| path.first());
                let line = used_at.unwrap_or(&region.span.start).line;
                is_code(region) && !(file.has_exclusions() && file.excludes(line))
            });
            return Share::of(
                code.map(|at| self.functions.iter().any(|one| one.regions[at].count > 0)),
            );
        }
        let mut ran: HashMap<_, bool> = HashMap::default();
        let paths = self.functions.iter().map(|function| function.expansion_paths()).collect_vec();
        for (function, paths) in self.functions.iter().zip(&paths) {
            // A function may have several regions with one span.
            let mut repeats: HashMap<_, u32> = HashMap::default();
            for Region { span, count, .. } in function.regions.iter().filter(|at| is_code(at)) {
                let path = &paths[span.part as usize][..];
                if !file.excludes(path.first().unwrap_or(&span.start).line) {
                    let place = (path, span.start, span.end);
                    let repeat = repeats.entry(place).and_modify(|seen| *seen += 1).or_default();
                    *ran.entry((place, *repeat)).or_default() |= *count > 0;
                }
            }
        }
        Share::of(ran.into_values())
    }

    /// Its conditions that can go some way, in order.
    pub fn branches(&self) -> Vec<SummedBranch> {
        let mut sums: BTreeMap<Vec<Position>, [Option<u64>; 2]> = BTreeMap::new();
        let mut add = |path: &[Position], Branch { span, sides, .. }: &Branch| {
            let sums = sums.entry([path, &[span.start, span.end]].concat()).or_default();
            for (sum, side) in sums.iter_mut().zip(sides) {
                *sum = sum.iter().chain(side).copied().reduce(u64::saturating_add);
            }
        };
        for function in self.functions.iter().filter(|function| !function.branches.is_empty()) {
            function.branches_in(function.body).iter().for_each(|branch| add(&[], branch));
            for expansion in function.expansions_in(function.body) {
                function.visit_branches(expansion, &mut Vec::new(), &mut add);
            }
        }
        let varying = sums.into_iter().filter(|(_, sides)| *sides != [None; 2]);
        varying.map(|(path, sides)| SummedBranch { line: path[0].line, sides }).collect()
    }

    /// The conditions of its MC/DC decisions.
    pub fn mcdc(&self, file: &File) -> Share {
        let mut shown: HashMap<_, bool> = HashMap::default();
        for function in &self.functions {
            let own = function.decisions.iter().filter(|at| at.span.part == function.body);
            for decision in own.filter(|at| !file.excludes_branches(at.span.start.line)) {
                for (index, condition) in
                    decision.conditions.iter().enumerate().filter(|at| !at.1.is_constant)
                {
                    let place = (decision.span.start, decision.span.end, index);
                    *shown.entry(place).or_default() |= condition.pair.is_some();
                }
            }
        }
        Share::of(shown.into_values())
    }
}
