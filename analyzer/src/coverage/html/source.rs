//! One file's source with its line, region and branch counts.

use std::fmt::{self, Display, Formatter};

use bstr::ByteSlice;
use itertools::Itertools;
use maud::{Markup, PreEscaped, html};

use super::figures::{figure, summary};
use super::line_tests::LineTests;
use crate::coverage::group::whole_functions;
use crate::coverage::lines::{BranchSide, FileLines};
use crate::coverage::listing::{ByLine, ListedSource, Listing};
use crate::coverage::model::{Branch, Decision, File, Function, Region, RegionKind, Span};
use crate::coverage::ranges::LineRanges;
use crate::coverage::segments::Line;
use crate::coverage::share::Totals;
use crate::coverage::view::View;

/// Lines go in blocks of this many, which a browser lays out only when they come into sight.
const LINES_PER_BLOCK: usize = 100;

const LONGEST_MACRO_NAME: usize = 60;

/// What the listing of a whole file has, and that of a function or a macro has not.
struct WholeFile<'a> {
    file: &'a File,
    instantiations: Vec<(u32, &'a Function)>,
    /// The first line of each.
    gaps: Vec<u32>,
    tests: LineTests<'a>,
}

impl Listing<'_> {
    /// A file's totals, functions and lines. Line `N` has the ID `LN`.
    pub fn source_html(&self, file: &File, totals: &Totals, watermarks: [f64; 2]) -> String {
        self.display_source_html(file, totals, watermarks).to_string()
    }

    /// The same, made a few lines at a time as it is written: it may be hundreds of megabytes.
    pub fn display_source_html(
        &self,
        file: &File,
        totals: &Totals,
        watermarks: [f64; 2],
    ) -> impl Display {
        fmt::from_fn(move |out| {
            let wanted = self.options.instantiations;
            let instantiations =
                if wanted { self.coverage.instantiations(file) } else { Vec::new() };
            let top = html! {
                (summary(totals, watermarks))
                @if let Some(problem) = self.problem(file) {
                    p.problem { (file.name_text()) ": " (problem) }
                }
                @if !file.is_changed() { (self.function_list(file, watermarks)) }
            };
            out.write_str(&top.0)?;
            let Ok(source) = self.source(file.index()) else { return Ok(()) };
            let gaps = gap_starts(self.coverage.lines_of(file));
            if let Some(first) = gaps.first() {
                out.write_str(
                    &html! { a.first-gap href={ "#L" (first) } { "Go to the first gap" } }.0,
                )?;
            }
            let tests = self
                .tests
                .map(|it| LineTests::new(file.index(), it.tests_by_line(file)))
                .unwrap_or_default();
            let whole = WholeFile { file, instantiations, gaps, tests };
            self.write_lines(source, &View::of_file(self.coverage, file), Some(whole), out)
        })
    }

    /// The lines of one function, under its name.
    pub fn function_html(&self, function: &Function) -> String {
        html! { h2 { ((self.name)(function)) } (self.view(&View::of_function(function))) }
            .into_string()
    }

    fn function_list(&self, file: &File, watermarks: [f64; 2]) -> Markup {
        let groups = self.coverage.groups(file);
        html! {
            details.functions hidden[groups.is_empty()] {
                summary { "Functions" }
                div.row.headings { span.name {} span.figure { "Calls" } span.figure { "Lines" } }
                @for group in whole_functions(&groups, file) {
                    @let lines = self.coverage.lines_of(file).part(group.line()..=group.end().line);
                    div.row {
                        a.name href={ "#L" (group.line()) } {
                            ((self.name)(group.representative()))
                            @if group.functions.len() > 1 { " and " (group.functions.len() - 1) " more" }
                        }
                        span.figure { (self.brief(group.calls())) }
                        (figure(lines.totals().lines, watermarks))
                    }
                }
            }
        }
    }

    /// The lines of a function or of a macro.
    fn view(&self, view: &View) -> Markup {
        match self.source(view.file) {
            Ok(source) => PreEscaped(
                fmt::from_fn(|out| self.write_lines(source, view, None, out)).to_string(),
            ),
            Err(cause) => {
                html! { p.problem { (self.coverage.files()[view.file].name_text()) ": " (cause) } }
            }
        }
    }

    fn write_lines(
        &self,
        source: &ListedSource,
        view: &View,
        whole_file: Option<WholeFile>,
        out: &mut Formatter,
    ) -> fmt::Result {
        let whole = whole_file.is_some();
        let (file, instantiations, gaps, tests) = whole_file.map_or_else(Default::default, |it| {
            (Some(it.file), it.instantiations, it.gaps, it.tests)
        });
        let mut instantiations = ByLine::new(instantiations);
        let mut next_gaps = ByLine::new(gaps.iter().copied().tuple_windows());
        // What an lcov file adds to a branch is known only by line.
        let by_line = file
            .filter(|file| !file.imported.sides.is_empty())
            .map(|file| self.coverage.lines_of(file));
        let branches = summed(&view.branches).filter(|_| by_line.is_none());
        let mut branches = ByLine::new(branches.map(|at| (at.span.start.line, at)));
        let mut decisions = ByLine::new(view.decisions.iter().map(|at| (at.span.end.line, at)));
        let expansions = view.expansions.iter().filter(|(function, at)| {
            self.options.expansions || (at.count > 0 && hides_a_miss(function, at))
        });
        let mut expansions = ByLine::new(expansions.map(|found| (found.1.span.start.line, found)));
        let mut lines = source.lines(view, whole).peekable();
        out.write_str("<div class=\"source\">")?;
        while lines.peek().is_some() {
            let block = html! {
                div.block[whole] { @for (number, text, line) in lines.by_ref().take(LINES_PER_BLOCK) {
                    @let count = line.count();
                    div.line.hit[count > Some(0)].miss[count == Some(0)]
                        id=[whole.then(|| format!("L{number}"))] {
                        @if whole { a href={ "#L" (number) } tabindex="-1" { (number) } } @else { a { (number) } }
                        b title=[count.filter(|&count| count > 999)] {
                            @if let Some(count) = count { (self.brief(count)) }
                        }
                        code {
                            (self.code(source, number, line))
                            @for branch in branches.take(number) { (self.branch(&branch, count)) }
                            @if let Some(lines) = by_line { (self.sides(lines.sides_on(number..=number))) }
                        }
                        @for next in next_gaps.take(number) { a.next-gap href={ "#L" (next) } { "next gap" } }
                        (tests.button(number))
                    }
                    @for decision in decisions.take(number) { (decision_table(decision)) }
                    @for (function, at) in expansions.take(number) {
                        details.inset.partial[at.count > 0 && hides_a_miss(function, at)] {
                            summary { "Inside " (macro_name(text, at)) }
                            (self.view(&View::of_part(function, at.expands)))
                        }
                    }
                    @for function in instantiations.take(number) {
                        details.inset.partial[function.count() == 0] {
                            summary { (self.brief(function.count())) " × " ((self.name)(function)) }
                            (self.view(&View::of_function(function)))
                        }
                    }
                } }
            };
            out.write_str(&block.0)?;
        }
        out.write_str("</div>")?;
        out.write_str(&tests.lists().0)
    }

    /// The text of a line. A region that ran, but not as often as the line, says how often.
    fn code(&self, source: &ListedSource, number: u32, line: Line) -> Markup {
        let (range, mut out) = (source.text.range(number).unwrap_or_default(), String::new());
        let (line_count, mut start) = (line.count(), range.start);
        for piece in line.pieces(&source.text.bytes[range]).filter(|piece| !piece.text.is_empty()) {
            let own = start..start + piece.text.len();
            start = own.end;
            let entry = piece.segment.filter(|segment| segment.is_entry);
            if piece.is_missed && !piece.text.trim_ascii().is_empty() {
                out += &html! { mark { (piece.text.to_str_lossy()) } }.0;
            } else if let Some(count) =
                entry.and_then(|it| it.count).filter(|&it| Some(it) != line_count)
            {
                out.extend(["<span data-count=\"", &self.brief(count), "\">"]);
                source.colours().write(&source.text, own, &mut out);
                out += "</span>";
            } else {
                source.colours().write(&source.text, own, &mut out);
            }
        }
        PreEscaped(out)
    }

    fn sides(&self, sides: &[BranchSide]) -> Markup {
        html! {
            @for condition in sides.chunk_by(|a, b| a.block == b.block) {
                span.branch { @for side in condition { i.never[side.count == 0] { (self.brief(side.count)) } } }
            }
        }
    }

    /// As in the totals, no side was taken on a line that never ran.
    fn branch(&self, branch: &Branch, line_count: Option<u64>) -> Markup {
        html! {
            span.branch title={ "The condition at column " (branch.span.start.column) } {
                @for (label, side) in ["true ", "false "].iter().zip(branch.sides) {
                    @if let Some(count) = side.map(|count| if line_count == Some(0) { 0 } else { count }) {
                        i.never[count == 0] { (label) (self.side(count, branch.counts())) }
                    }
                }
            }
        }
    }
}

/// The first line of each stretch that never ran, or that has a condition which never went some way.
fn gap_starts(lines: &FileLines) -> Vec<u32> {
    let untaken =
        lines.sides.iter().filter(|side| side.count == 0).map(|side| side.line..=side.line);
    lines.gaps().chain(untaken).collect::<LineRanges>().iter().map(|gap| *gap.start()).collect()
}

/// Each condition once, with the counts of all its instantiations.
fn summed(branches: &[&Branch]) -> impl Iterator<Item = Branch> {
    let place = |branch: &Branch| (branch.span.start, branch.span.end);
    let varying = branches.iter().filter(|branch| !branch.is_constant()).map(|&&branch| branch);
    varying.sorted_by_key(place).coalesce(move |mut sum, next| {
        if place(&sum) != place(&next) {
            return Err((sum, next));
        }
        for (total, side) in sum.sides.iter_mut().zip(next.sides) {
            *total = total.iter().copied().chain(side).reduce(u64::saturating_add);
        }
        Ok(sum)
    })
}

/// What `expansion` is written as, in the `text` of its line.
fn macro_name(text: &[u8], expansion: &Region) -> String {
    let Span { start, end, .. } = expansion.span;
    let last = if end.line == start.line { end.column as usize } else { text.len() + 1 };
    match text.get((start.column as usize).saturating_sub(1)..last.saturating_sub(1)) {
        Some(name @ [_, ..]) => name.chars().take(LONGEST_MACRO_NAME).collect(),
        _ => format!("the macro at column {}", start.column),
    }
}

/// Whether some code or side of a condition inside `expansion` never ran.
fn hides_a_miss(function: &Function, expansion: &Region) -> bool {
    let is_missed = |region: &Region| match region.kind {
        RegionKind::Code => region.count == 0,
        RegionKind::Expansion => hides_a_miss(function, region),
        RegionKind::Skipped | RegionKind::Gap => false,
    };
    function.branches_in(expansion.expands).iter().any(|branch| branch.sides.contains(&Some(0)))
        || function.regions_in(expansion.expands).iter().any(is_missed)
}

fn decision_table(decision: &Decision) -> Markup {
    let share = decision.share();
    html! {
        details.inset.partial[share.missed() > 0] {
            summary { "MC/DC: " (share.covered) " of " (share.count) " conditions shown to matter" }
            table {
                tr {
                    th { "Test vector" }
                    @for condition in &decision.conditions {
                        th { (condition.start.line) ":" (condition.start.column) }
                    }
                    th { "Result" }
                }
                @for (number, vector) in (1_usize..).zip(&decision.vectors) {
                    tr {
                        th { (number) }
                        @for letter in decision.letters(vector) { td { (letter) } }
                        td { (vector.result_letter()) }
                    }
                }
                tr {
                    th { "Pair" }
                    @for condition in &decision.conditions { td { (condition.verdict()) } }
                    td {}
                }
            }
        }
    }
}
