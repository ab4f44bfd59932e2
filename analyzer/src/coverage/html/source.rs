//! One file's source with its line, region and branch counts.

use std::fmt::{self, Display, Formatter};

use bstr::ByteSlice;
use itertools::Itertools;
use maud::{Markup, PreEscaped, html};

use super::{figure, summary};
use crate::coverage::listing::{ByLine, Listing, Source};
use crate::coverage::mcdc::Decision;
use crate::coverage::model::{Branch, File, Function, Region, RegionKind, Span};
use crate::coverage::segments::Line;
use crate::coverage::share::Totals;
use crate::coverage::view::View;

/// Lines go in blocks of this many, which a browser lays out only when they come into sight.
const LINES_PER_BLOCK: usize = 100;

const LONGEST_MACRO_NAME: usize = 60;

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
                    p.problem { (file.path_text()) ": " (problem) }
                }
                (self.function_list(file, watermarks))
            };
            out.write_str(&top.0)?;
            let view = View::of_file(self.coverage, file);
            let Ok(source) = self.source(view.file) else { return Ok(()) };
            self.write_lines(source, &view, Some(instantiations), out)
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
                @for group in groups {
                    @let calls = group.iter().map(|one| one.count()).fold(0, u64::saturating_add);
                    div.row {
                        a.name href={ "#L" (group[0].line()) } {
                            ((self.name)(group[0]))
                            @if group.len() > 1 { " and " (group.len() - 1) " more" }
                        }
                        span.figure { (self.brief(calls)) }
                        (figure(Totals::of_group(&group).lines, watermarks))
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
                html! { p.problem { (self.coverage.files()[view.file].path_text()) ": " (cause) } }
            }
        }
    }

    /// A whole file has `instantiations`, if only an empty list.
    fn write_lines(
        &self,
        source: &Source,
        view: &View,
        instantiations: Option<Vec<(u32, &Function)>>,
        out: &mut Formatter,
    ) -> fmt::Result {
        let whole = instantiations.is_some();
        let mut instantiations = ByLine::new(instantiations.unwrap_or_default());
        let mut branches = ByLine::new(summed(&view.branches).map(|at| (at.span.start.line, at)));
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
                            (self.code(text, line))
                            @for branch in branches.take(number) { (self.branch(&branch)) }
                        }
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
        out.write_str("</div>")
    }

    /// The text of a line. A region that ran, but not as often as the line, says how often.
    fn code(&self, text: &[u8], line: Line) -> Markup {
        let line_count = line.count();
        html! {
            @for piece in line.pieces(text).filter(|piece| !piece.text.is_empty()) {
                @let text = piece.text.to_str_lossy();
                @let entry = piece.segment.filter(|segment| segment.is_entry);
                @if piece.is_missed && !text.trim().is_empty() {
                    mark { (text) }
                } @else if let Some(count) = entry.and_then(|e| e.count).filter(|&c| Some(c) != line_count) {
                    span data-count=(self.brief(count)) { (text) }
                } @else {
                    (text)
                }
            }
        }
    }

    fn branch(&self, branch: &Branch) -> Markup {
        html! {
            span.branch title={ "The condition at column " (branch.span.start.column) } {
                @for (label, side) in ["true ", "false "].iter().zip(branch.sides) {
                    @if let Some(count) = side {
                        i.never[count == 0] { (label) (self.side(count, branch.counts())) }
                    }
                }
            }
        }
    }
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
