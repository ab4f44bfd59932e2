//! Functions and files with their counts.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::sync::OnceLock;

use bstr::ByteSlice;

use super::fit::Fit;
use super::lines::FileLines;
use super::options::ExportOptions;
use super::ranges::LineRanges;
use super::share::{Excluded, Totals};
use super::source::markers::Marked;
use crate::symbols::name::Name;

/// A line and a column, both from 1. Columns count bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Position {
    pub line: u32,
    pub column: u32,
}

/// By line and then by column, but in one comparison, which leaves no branch to mispredict.
impl Ord for Position {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        let rank = |at: &Self| u64::from(at.line) << 32 | u64::from(at.column);
        rank(self).cmp(&rank(other))
    }
}

impl PartialOrd for Position {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// A stretch of source, up to but without `end`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Span {
    pub start: Position,
    pub end: Position,
    /// Which of its function's [`Function::parts`] it lies in.
    pub part: u32,
}

/// The numbers are those of LLVM's JSON. Of regions with one span, the lowest kind counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum RegionKind {
    Code = 0,
    /// The use of a macro, or an `#include` inside a function.
    Expansion = 1,
    /// Comments, and what the preprocessor left out.
    Skipped = 2,
    /// The space between statements, which gives its count to a line that has no other.
    Gap = 3,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Region {
    pub span: Span,
    pub kind: RegionKind,
    pub count: u64,
    /// The part that an expansion stands for; otherwise zero.
    pub expands: u32,
}

/// A condition, with how often it was true and false.
#[derive(Clone, Copy, Debug)]
pub(super) struct Branch {
    pub span: Span,
    /// True, then false. `None` is a side that the compiler found impossible.
    pub sides: [Option<u64>; 2],
    pub in_decision: bool,
}

impl Branch {
    pub fn counts(&self) -> [u64; 2] {
        self.sides.map(Option::unwrap_or_default)
    }

    pub fn is_constant(&self) -> bool {
        self.sides == [None; 2]
    }
}

/// A boolean expression of several conditions.
#[derive(Debug)]
pub(super) struct Decision {
    pub span: Span,
    pub conditions: Vec<Condition>,
    /// The paths that ran, those that gave false first.
    pub vectors: Vec<TestVector>,
}

#[derive(Debug)]
pub(super) struct Condition {
    pub start: Position,
    pub is_constant: bool,
    /// Two test vectors, numbered from 1, that differ in this condition alone and in their result.
    pub pair: Option<(usize, usize)>,
}

#[derive(Debug)]
pub(super) struct TestVector {
    /// One for each condition; `None` if it was not evaluated.
    pub values: Vec<Option<bool>>,
    pub result: bool,
}

/// One function, or one instantiation of a generic one.
#[derive(Debug)]
pub struct Function {
    pub(super) name: Name,
    /// How many bytes of `name` are the path of its file.
    pub(super) prefix: usize,
    /// It stands for code that the compiler saw and left out, so it has no counters.
    pub(super) is_unused_copy: bool,
    /// The file of its body and of each expansion in it, as indices into [`Coverage::files`].
    pub(super) parts: Box<[u32]>,
    /// The part that is its body.
    pub(super) body: u32,
    /// At least one, in order of part. So are the branches.
    pub(super) regions: Box<[Region]>,
    pub(super) branches: Box<[Branch]>,
    pub(super) decisions: Box<[Decision]>,
    /// For each part but the first, how many regions and branches come before it.
    pub(super) part_starts: Box<[[usize; 2]]>,
}

impl Function {
    /// Its mangled name, as llvm-cov prints it.
    pub fn name(&self) -> &[u8] {
        &self.name.as_bytes()[self.prefix..]
    }

    /// Its name in profiles.
    pub fn profile_name(&self) -> &Name {
        &self.name
    }

    /// How often it was called.
    pub fn count(&self) -> u64 {
        self.regions[0].count
    }

    /// The index in [`Coverage::files`] of the file that defines it.
    pub fn file(&self) -> usize {
        self.file_of(self.body)
    }

    /// The indices of that file and of those that its macros are in.
    pub fn files(&self) -> impl Iterator<Item = usize> {
        self.parts.iter().map(|&file| file as usize)
    }

    /// The line on which it starts.
    pub fn line(&self) -> u32 {
        self.start().line
    }

    /// A local function's name may start with the `path` of its file, which llvm-cov does not print.
    pub(super) fn hide_prefix(&mut self, path: &[u8]) {
        let name = self.name.as_bytes();
        if !path.is_empty() && name.starts_with(path) {
            self.prefix = name.len().min(path.len() + 1);
        }
    }

    /// Whether the two differ at most in their counts, as most instantiations of one function do.
    pub(super) fn has_regions_of(&self, other: &Self) -> bool {
        let is_alike = |(a, b): (&Region, &Region)| (a.span, a.kind) == (b.span, b.kind);
        self.regions.len() == other.regions.len()
            && self.regions.iter().zip(&other.regions).all(is_alike)
    }

    /// Just past its last region.
    pub(super) fn end(&self) -> Position {
        let code =
            self.regions_in(self.body).iter().filter(|region| region.kind != RegionKind::Skipped);
        code.map(|region| region.span.end).max().unwrap_or(self.start())
    }

    /// For each part, the starts of the expansions that lead to it from the body.
    pub(super) fn expansion_paths(&self) -> Vec<Vec<Position>> {
        let (mut paths, mut pending) = (vec![Vec::new(); self.parts.len()], vec![self.body]);
        while let Some(part) = pending.pop() {
            for at in self.expansions_in(part) {
                paths[at.expands as usize] = [&paths[part as usize][..], &[at.span.start]].concat();
                pending.push(at.expands);
            }
        }
        paths
    }

    pub(super) fn start(&self) -> Position {
        self.regions_in(self.body).first().unwrap_or(&self.regions[0]).span.start
    }

    pub(super) fn file_of(&self, part: u32) -> usize {
        self.parts[part as usize] as usize
    }

    #[inline]
    pub(super) fn regions_in(&self, part: u32) -> &[Region] {
        self.in_part(&self.regions, part, |[regions, _]| regions)
    }

    #[inline]
    pub(super) fn branches_in(&self, part: u32) -> &[Branch] {
        self.in_part(&self.branches, part, |[_, branches]| branches)
    }

    #[inline]
    fn in_part<'a, T>(
        &self,
        items: &'a [T],
        part: u32,
        pick: impl Fn([usize; 2]) -> usize,
    ) -> &'a [T] {
        let start_after =
            |part: usize| self.part_starts.get(part).map_or(items.len(), |&at| pick(at));
        &items[(part as usize).checked_sub(1).map_or(0, start_after)..start_after(part as usize)]
    }

    pub(super) fn expansions_in(&self, part: u32) -> impl Iterator<Item = &Region> {
        let regions = if self.parts.len() > 1 { self.regions_in(part) } else { &[] };
        regions.iter().filter(|region| region.kind == RegionKind::Expansion)
    }

    /// Visits each branch that `expansion` stands for, innermost first, with the starts of the
    /// expansions that lead to it, from `path` on.
    pub(super) fn visit_branches<'a>(
        &'a self,
        expansion: &Region,
        path: &mut Vec<Position>,
        visit: &mut impl FnMut(&[Position], &'a Branch),
    ) {
        path.push(expansion.span.start);
        for inner in self.expansions_in(expansion.expands) {
            self.visit_branches(inner, path, visit);
        }
        self.branches_in(expansion.expands).iter().for_each(|branch| visit(path, branch));
        path.pop();
    }
}

/// Whether a file is in the report.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Standing {
    /// It is.
    #[default]
    Reported,
    /// It is not the project's own code.
    Dependency,
    /// Other paths were named, or a filter leaves it out.
    NotAskedFor,
}

/// A source file that has code.
#[derive(Debug, Default)]
pub struct File {
    pub(super) path: Box<[u8]>,
    /// How many bytes of `path` are the folder that names start from.
    pub(super) name_start: usize,
    /// Whether that is the root of a repository, so that the name means the same in any checkout.
    pub(super) is_in_repository: bool,
    pub(super) index: usize,
    /// The functions that have a part in it, as indices into [`Coverage::functions`].
    pub(super) functions: Vec<u32>,
    /// What lcov files have for it.
    pub(super) imported: FileLines,
    pub(super) standing: Standing,
    pub(super) is_dependency: bool,
    /// It is in a folder of tests that was asked for by name.
    pub(super) is_named_test: bool,
    pub(super) is_changed: bool,
    /// `None` if its text was not read.
    pub(super) last_line: Option<u32>,
    pub(super) tests: LineRanges,
    pub(super) marked: Marked,
    pub(super) counted: OnceLock<CountedFile>,
}

/// All that the reports say of a file.
#[derive(Debug, Default)]
pub(super) struct CountedFile {
    pub lines: FileLines,
    pub totals: Totals,
    pub excluded: Excluded,
}

impl File {
    pub(super) fn new(path: Box<[u8]>) -> Self {
        Self { path, ..Self::default() }
    }

    /// Its whole path.
    pub fn path(&self) -> &[u8] {
        &self.path
    }

    /// That path for display.
    pub fn path_text(&self) -> Cow<'_, str> {
        self.path.to_str_lossy()
    }

    /// Its path from [`Coverage::root`], or all of it if it is not under that.
    pub fn name(&self) -> &[u8] {
        &self.path[self.name_start..]
    }

    /// That name for display. Control characters are replaced.
    pub fn name_text(&self) -> String {
        self.name().to_str_lossy().replace(char::is_control, "\u{fffd}")
    }

    /// What to call it for other programs: in a repository its name, and otherwise its path.
    pub(super) fn exported_path(&self, options: ExportOptions) -> &[u8] {
        if self.is_in_repository && !options.absolute_paths { self.name() } else { &self.path }
    }

    /// Its place in [`Coverage::files`].
    pub fn index(&self) -> usize {
        self.index
    }

    /// Whether it is in the report.
    pub fn standing(&self) -> Standing {
        self.standing
    }

    /// Whether its text is not the one that was compiled. It then has no counts.
    pub fn is_changed(&self) -> bool {
        self.is_changed
    }

    /// The lines where a marker starts a section to leave out, and none stops it.
    pub fn unclosed_markers(&self) -> &[u32] {
        &self.marked.unclosed
    }

    pub(super) fn has_exclusions(&self) -> bool {
        !self.tests.is_empty() || !self.marked.lines.is_empty()
    }

    pub(super) fn excludes(&self, line: u32) -> bool {
        self.tests.contains(line)
            || self.marked.lines.contains(line)
            || self.last_line.is_some_and(|last| line > last)
    }

    pub(super) fn excludes_branches(&self, line: u32) -> bool {
        self.excludes(line) || self.marked.branches.contains(line)
    }
}

/// Whose way of counting a [`Coverage`] follows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Rules {
    /// Something is covered if any instantiation ran it, and each line counts once.
    #[default]
    Profmill,
    /// A generic function is as covered as its best instantiation, and a line that is in two
    /// functions counts twice.
    Llvm,
}

/// The counts of every function in some binaries, and of every line in some lcov files.
#[derive(Debug, Default)]
pub struct Coverage {
    pub(super) rules: Rules,
    pub(super) functions: Vec<Function>,
    pub(super) files: Vec<File>,
    pub(super) fit: Fit,
    pub(super) single_byte: bool,
    pub(super) root: Vec<u8>,
}

impl Coverage {
    /// Keeps those of `files` that have code, in order of path, and makes the functions refer to them.
    pub(super) fn index(rules: Rules, mut functions: Vec<Function>, mut files: Vec<File>) -> Self {
        for (index, function) in (0..).zip(&functions) {
            for &file in &function.parts {
                let users = &mut files[file as usize].functions;
                users.extend((users.last() != Some(&index)).then_some(index));
            }
        }
        let mut places = vec![0; files.len()];
        files.iter_mut().enumerate().for_each(|(index, file)| file.index = index);
        files.retain(|file| !file.functions.is_empty() || file.imported != FileLines::default());
        files.sort_unstable_by(|a, b| a.path.cmp(&b.path));
        for (index, file) in files.iter_mut().enumerate() {
            places[std::mem::replace(&mut file.index, index)] = index as u32;
        }
        for file in functions.iter_mut().flat_map(|function| &mut function.parts) {
            *file = places[*file as usize];
        }
        Self { rules, functions, files, ..Self::default() }
    }

    /// Whose way of counting it follows.
    pub fn rules(&self) -> Rules {
        self.rules
    }

    /// The folder that the files' names start from, with its last separator.
    pub fn root(&self) -> &[u8] {
        &self.root
    }

    /// Every function, in the order of the binaries.
    pub fn functions(&self) -> &[Function] {
        &self.functions
    }

    /// Every source file, in order of path.
    pub fn files(&self) -> &[File] {
        &self.files
    }

    /// How well the binaries and the profile agree.
    pub fn fit(&self) -> &Fit {
        &self.fit
    }

    /// The functions that `file` defines.
    pub fn functions_of<'a>(
        &'a self,
        file: &'a File,
    ) -> impl Iterator<Item = &'a Function> + Clone {
        self.touching(file).filter(|function| function.file() == file.index)
    }

    /// The functions that have any part in `file`.
    pub(super) fn touching<'a>(
        &'a self,
        file: &'a File,
    ) -> impl Iterator<Item = &'a Function> + Clone {
        file.functions.iter().map(|&index| &self.functions[index as usize])
    }
}
