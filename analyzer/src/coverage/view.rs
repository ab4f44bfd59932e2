//! What there is to show of a file, a function or one use of a macro.

use itertools::Itertools;

use super::join::Coverage;
use super::mcdc::Decision;
use super::model::{Branch, File, Function, Position, Region, Span};
use super::segments::{Segment, flatten};

pub(super) struct View<'a> {
    /// Its index in [`Coverage::files`].
    pub file: usize,
    pub segments: Vec<Segment>,
    pub expansions: Vec<(&'a Function, &'a Region)>,
    pub branches: Vec<&'a Branch>,
    pub decisions: Vec<&'a Decision>,
}

impl<'a> View<'a> {
    /// All that any function has in `file`, added up.
    pub fn of_file(coverage: &'a Coverage, file: &'a File) -> Self {
        let mut regions = Vec::new();
        let (mut expansions, mut branches, mut decisions) = (Vec::new(), Vec::new(), Vec::new());
        for function in coverage.touching(file) {
            let is_here = |span: Span| function.file_of(span.part) == file.index;
            regions.extend(function.regions.iter().filter(|region| is_here(region.span)));
            branches.extend(function.branches.iter().filter(|branch| is_here(branch.span)));
            decisions.extend(function.decisions.iter().filter(|decision| is_here(decision.span)));
            if function.file() == file.index {
                expansions.extend(function.expansions_in(function.body).map(|at| (function, at)));
            }
        }
        Self { file: file.index, segments: flatten(regions), expansions, branches, decisions }
    }

    pub fn of_function(function: &'a Function) -> Self {
        let is_in_body = |decision: &&Decision| decision.span.part == function.body;
        let decisions = function.decisions.iter().filter(is_in_body).collect();
        Self { decisions, ..Self::of_part(function, function.body) }
    }

    pub fn of_part(function: &'a Function, part: u32) -> Self {
        Self {
            file: function.file_of(part),
            segments: flatten(function.regions_in(part).to_vec()),
            expansions: function.expansions_in(part).map(|at| (function, at)).collect(),
            branches: function.branches_in(part).iter().collect(),
            decisions: Vec::new(),
        }
    }

    /// The branches of its lines, those inside macros included, in order. Each has the line that
    /// it is listed on and its counts. With `add_up`, all that start at one place are one.
    pub fn branches_by_line(&self, add_up: bool) -> Vec<(u32, [u64; 2])> {
        let varying = self.branches.iter().filter(|branch| !branch.is_constant());
        let mut all: Vec<(Vec<Position>, usize, [u64; 2])> = varying
            .enumerate()
            .map(|(order, branch)| (vec![branch.span.start], order, branch.counts()))
            .collect();
        let mut order = 0;
        for (function, expansion) in &self.expansions {
            function.visit_branches(expansion, &mut Vec::new(), &mut |path, branch| {
                all.extend(
                    (!branch.is_constant()).then(|| (path.to_vec(), order, branch.counts())),
                );
                order += 1;
            });
        }
        all.sort_by(|a, b| (&a.0, a.1).cmp(&(&b.0, b.1)));
        all.dedup_by(|(path, _, counts), (kept_path, _, sums)| {
            let same = add_up && path == kept_path;
            if same {
                *sums = [0, 1].map(|side| sums[side].wrapping_add(counts[side]));
            }
            same
        });
        all.into_iter().map(|(path, _, counts)| (path[0].line, counts)).collect()
    }
}

impl Coverage {
    /// The functions of `file`, in order of where they start. Those that start at one place are
    /// instantiations of one generic function.
    pub(super) fn groups<'a>(&'a self, file: &'a File) -> Vec<Vec<&'a Function>> {
        let functions = self.functions_of(file).map(|function| (function.start(), function));
        let groups = functions.sorted_by_key(|&(start, _)| start).chunk_by(|&(start, _)| start);
        groups.into_iter().map(|(_, group)| group.map(|(_, function)| function).collect()).collect()
    }
}
