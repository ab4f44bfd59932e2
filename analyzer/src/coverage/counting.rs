//! Works out the one set of figures that every report of a file shows.

use itertools::Itertools;

use super::group::{FunctionGroup, SummedBranch, whole_functions};
use super::lines::{BranchSide, CalledFunction, FileLines, MOST_HITS};
use super::model::{CountedFile, Coverage, File, Function, Region};
use super::ranges::LineRanges;
use super::segments::{self, Line, Segment, counted_lines, flatten};
use super::share::{Excluded, Share, Totals};

impl Coverage {
    /// The counts of a file's lines, functions and branches, less all that is excluded.
    pub fn lines_of<'a>(&self, file: &'a File) -> &'a FileLines {
        &self.counted(file).lines
    }

    pub(super) fn counted<'a>(&self, file: &'a File) -> &'a CountedFile {
        file.counted.get_or_init(|| match file.is_changed {
            true => CountedFile::default(),
            false => FileCounter::new(self, file).count(),
        })
    }
}

pub(super) struct FileCounter<'a> {
    coverage: &'a Coverage,
    file: &'a File,
    groups: Vec<FunctionGroup<'a>>,
    /// In order of line.
    branches: Vec<SummedBranch>,
}

impl<'a> FileCounter<'a> {
    pub fn new(coverage: &'a Coverage, file: &'a File) -> Self {
        let groups = coverage.groups(file);
        let branches =
            groups.iter().flat_map(FunctionGroup::branches).sorted_by_key(|at| at.line).collect();
        Self { coverage, file, groups, branches }
    }

    fn count(&self) -> CountedFile {
        let (file, (segments, mut excluded)) = (self.file, self.segments());
        let mut lines = segments::to_lines(&segments);
        let whole = whole_functions(&self.groups, file).collect_vec();
        let functions = whole.iter().map(|group| CalledFunction {
            line: group.line(),
            name: group.representative().name().into(),
            calls: group.calls().min(MOST_HITS),
        });
        (lines.functions, lines.sides) = (functions.collect(), self.sides());
        if file.imported != FileLines::default() {
            lines.add(FileLines { stretches: Vec::new(), ..file.imported.clone() });
            lines.functions.retain(|function| !file.excludes(function.line));
        }
        let mut sides = std::mem::take(&mut lines.sides);
        // clang counts a `case` that was passed over as having gone one of its two ways.
        sides.retain_mut(|side| {
            let ran = lines.count(side.line);
            side.count = if ran == Some(0) { 0 } else { side.count };
            ran.is_some()
        });
        excluded.marked_branches =
            sides.extract_if(.., |side| file.excludes_branches(side.line)).count();
        lines.sides = sides;

        let instantiations = whole.iter().flat_map(|group| &group.functions);
        let of_group = |group: &FunctionGroup| Totals {
            regions: group.regions(file),
            mcdc: group.mcdc(file),
            ..Totals::default()
        };
        let Totals { regions, mcdc, .. } = self.groups.iter().map(of_group).sum();
        let instantiations = Share::of(instantiations.map(|function| function.count() > 0));
        CountedFile {
            totals: Totals { regions, mcdc, instantiations, ..lines.totals() },
            lines,
            excluded,
        }
    }

    /// Numbered as llvm-cov numbers them, so that its lcov files add up with ours.
    fn sides(&self) -> Vec<BranchSide> {
        let mut all = Vec::with_capacity(2 * self.branches.len());
        for on_one_line in self.branches.chunk_by(|a, b| a.line == b.line) {
            for (block, &SummedBranch { line, sides }) in (0..).zip(on_one_line) {
                all.extend((2 * block..).zip(sides).filter_map(|(index, count)| {
                    Some(BranchSide { line, block, index, count: count?.min(MOST_HITS) })
                }));
            }
        }
        all
    }

    /// The file's segments, and how many lines they leave out.
    pub fn segments(&self) -> (Vec<Segment>, Excluded) {
        let file = self.file;
        let mut regions = Vec::new();
        for (index, group) in self.groups.iter().enumerate() {
            group.add_body(&self.groups[index + 1..], &mut regions);
        }
        for function in self.coverage.touching(file).filter(|function| function.parts.len() > 1) {
            self.add_macros(function, &mut regions);
        }
        regions.iter_mut().for_each(|region| region.count = region.count.min(MOST_HITS));
        let mut segments = self.without_false_hits(flatten(regions));
        if !file.imported.stretches.is_empty() {
            let mut lines = segments::to_lines(&segments);
            lines.add(FileLines {
                stretches: file.imported.stretches.clone(),
                ..FileLines::default()
            });
            segments = segments::of_lines(&lines);
        }

        let last_line =
            file.last_line.filter(|&last| segments.last().is_some_and(|at| at.start.line > last));
        let past_the_end = last_line.map(|last| last + 1..=u32::MAX).into_iter().collect();
        let [_, test_lines, marked_lines] =
            [&past_the_end, &file.tests, &file.marked.lines].map(|lines: &LineRanges| {
                if lines.is_empty() {
                    return 0;
                }
                let before = line_count(&segments);
                segments = segments::without_lines(&segments, lines);
                before.saturating_sub(line_count(&segments))
            });
        (segments, Excluded { test_lines, marked_lines, ..Excluded::default() })
    }

    /// Appends what `function` has in this file through macros, but for uses that are excluded.
    fn add_macros(&self, function: &Function, regions: &mut Vec<Region>) {
        let user = &self.coverage.files[function.file()];
        let paths = if user.has_exclusions() { function.expansion_paths() } else { Vec::new() };
        for part in (0..function.parts.len() as u32).filter(|&part| part != function.body) {
            let used_at = || paths.get(part as usize)?.first();
            if function.file_of(part) == self.file.index
                && !used_at().is_some_and(|at| user.excludes(at.line))
            {
                regions.extend(function.regions_in(part));
            }
        }
    }

    /// llvm-cov gives `} else if (x) {` the count of the brace. A line whose conditions were never
    /// reached counts as missed, unless a function that was called starts on it.
    fn without_false_hits(&self, mut segments: Vec<Segment>) -> Vec<Segment> {
        let is_unreached = |all: &&[SummedBranch]| {
            let from =
                &self.groups[self.groups.partition_point(|group| group.line() < all[0].line)..];
            all.iter().flat_map(|at| at.sides).flatten().all(|count| count == 0)
                && from
                    .iter()
                    .take_while(|group| group.line() == all[0].line)
                    .all(|group| group.calls() == 0)
        };
        let mut zeros = Vec::new();
        for number in self
            .branches
            .chunk_by(|a, b| a.line == b.line)
            .filter(is_unreached)
            .map(|all| all[0].line)
        {
            let Some((_, line)) = Line::each(&segments, number).next() else { continue };
            if line.count() > Some(0) && !line.own.is_empty() && number > 0 {
                // A line has the highest count of what goes on into it and what starts on it.
                let (first, own) =
                    (segments.partition_point(|at| at.start.line < number), line.own.len());
                segments[first..first + own]
                    .iter_mut()
                    .for_each(|at| at.is_entry &= at.count <= Some(0));
                zeros.push(Segment { is_gap: true, ..Segment::after(number - 1, Some(0)) });
            }
        }
        if zeros.is_empty() {
            return segments;
        }
        segments.into_iter().merge_by(zeros, |a, b| a.start <= b.start).collect()
    }
}

fn line_count(segments: &[Segment]) -> usize {
    counted_lines(segments).map(|(lines, _)| (lines.end() - lines.start()) as usize + 1).sum()
}
