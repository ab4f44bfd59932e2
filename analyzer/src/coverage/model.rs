//! Functions and files with their counts.

use std::borrow::Cow;

use bstr::ByteSlice;

use super::mcdc::Decision;
use crate::symbols::name::Name;

/// A line and a column, both from 1. Columns count bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Position {
    pub line: u32,
    pub column: u32,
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

/// One function, or one instantiation of a generic one.
#[derive(Debug)]
pub struct Function {
    pub(super) name: Name,
    /// How many bytes of `name` are the path of its file.
    pub(super) prefix: usize,
    /// The file of its body and of each expansion in it, as indices into [`super::Coverage::files`].
    pub(super) parts: Box<[u32]>,
    /// The part that is its body.
    pub(super) body: u32,
    /// At least one, in order of part. So are the branches.
    pub(super) regions: Box<[Region]>,
    pub(super) branches: Box<[Branch]>,
    pub(super) decisions: Box<[Decision]>,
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

    /// The index in [`super::Coverage::files`] of the file that defines it.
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

    pub(super) fn start(&self) -> Position {
        self.regions_in(self.body).first().unwrap_or(&self.regions[0]).span.start
    }

    pub(super) fn file_of(&self, part: u32) -> usize {
        self.parts[part as usize] as usize
    }

    pub(super) fn regions_in(&self, part: u32) -> &[Region] {
        self.in_part(&self.regions, part, |region| region.span)
    }

    pub(super) fn branches_in(&self, part: u32) -> &[Branch] {
        self.in_part(&self.branches, part, |branch| branch.span)
    }

    fn in_part<'a, T>(&self, items: &'a [T], part: u32, span: impl Fn(&T) -> Span) -> &'a [T] {
        if self.parts.len() == 1 {
            return items;
        }
        let rest = &items[items.partition_point(|item| span(item).part < part)..];
        &rest[..rest.partition_point(|item| span(item).part == part)]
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

/// A source file that some function has a part in.
#[derive(Debug)]
pub struct File {
    pub(super) path: Box<[u8]>,
    pub(super) index: usize,
    /// Those functions, as indices into [`super::Coverage::functions`].
    pub(super) functions: Vec<u32>,
}

impl File {
    /// Its path when it was compiled.
    pub fn path(&self) -> &[u8] {
        &self.path
    }

    /// That path for display.
    pub fn path_text(&self) -> Cow<'_, str> {
        self.path.to_str_lossy()
    }

    /// Its place in [`super::Coverage::files`].
    pub fn index(&self) -> usize {
        self.index
    }
}
