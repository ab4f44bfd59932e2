//! What there is to show of a file, a function or one use of a macro.

use super::counting::FileCounter;
use super::model::{Branch, Coverage, Decision, File, Function, Position, Region, Rules, Span};
use super::options::ExportOptions;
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
        let segments = match coverage.rules {
            Rules::Profmill => FileCounter::new(coverage, file).segments().0,
            Rules::Llvm => flatten(pooled_regions(coverage, file)),
        };
        let decisions = coverage.touching(file).flat_map(|function| {
            function.decisions.iter().filter(|decision| is_shown(function, decision.span, file))
        });
        Self {
            file: file.index,
            segments,
            expansions: Self::expansions(coverage, file).collect(),
            branches: Self::branches(coverage, file).collect(),
            decisions: decisions.collect(),
        }
    }

    /// The uses of macros in the functions of `file`.
    pub fn expansions(
        coverage: &'a Coverage,
        file: &'a File,
    ) -> impl Iterator<Item = (&'a Function, &'a Region)> {
        let all = coverage
            .functions_of(file)
            .flat_map(|one| one.expansions_in(one.body).map(move |at| (one, at)));
        all.filter(|(_, at)| !file.excludes(at.span.start.line))
    }

    /// The conditions that are written in `file`, once for each instantiation.
    pub fn branches(coverage: &'a Coverage, file: &'a File) -> impl Iterator<Item = &'a Branch> {
        coverage.touching(file).flat_map(move |function| {
            function.branches.iter().filter(move |branch| is_shown(function, branch.span, file))
        })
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

    /// The branches of its lines as llvm-cov lists them, those inside macros included, in order.
    /// Each has the line that it is listed on and its counts.
    pub fn branches_by_line(&self, options: ExportOptions) -> Vec<(u32, [u64; 2])> {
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
            let same = !options.split_instantiations && path == kept_path;
            if same {
                *sums = [0, 1].map(|side| sums[side].wrapping_add(counts[side]));
            }
            same
        });
        all.into_iter().map(|(path, _, counts)| (path[0].line, counts)).collect()
    }
}

/// The regions that any function has in `file`. Sorting them takes long, so those of like
/// instantiations are added up first.
fn pooled_regions(coverage: &Coverage, file: &File) -> Vec<Region> {
    let mut functions = Vec::from_iter(coverage.touching(file));
    functions.sort_by_cached_key(|function| function.start());
    let mut pooled = Vec::new();
    for alike in functions.chunk_by(|a, b| a.parts == b.parts && a.has_regions_of(b)) {
        let regions = alike[0].regions.iter().enumerate();
        let here = regions.filter(|(_, region)| alike[0].file_of(region.span.part) == file.index);
        pooled.extend(here.map(|(index, &region)| {
            let counts = alike.iter().map(|function| function.regions[index].count);
            Region { count: counts.fold(0, u64::saturating_add), ..region }
        }));
    }
    pooled
}

/// Whether a condition or decision of `function` is in `file`, and is not excluded.
fn is_shown(function: &Function, span: Span, file: &File) -> bool {
    function.file_of(span.part) == file.index && !file.excludes_branches(span.start.line)
}
