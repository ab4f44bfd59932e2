//! Source with its counts, as `llvm-cov show` prints it in `SourceCoverageViewText.cpp`.

use std::io::{self, Write};

use itertools::Itertools;

use super::listing::{ByLine, Listing, abbreviate};
use super::model::{Branch, Decision, File, Function, Span};
use super::options::ExportOptions;
use super::paint::{EXPANDED, HEADING, MISSED, MIXED, PLAIN, POOR, Paint};
use super::paths::without_dots;
use super::segments::Line;
use super::view::View;
use crate::support::print::put;

const NUMBER_WIDTH: usize = 5;
const COUNT_WIDTH: usize = 7;

/// What stands above a file's listing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Title {
    /// Its path.
    Path,
    /// Nothing.
    None,
}

impl Listing<'_> {
    /// Writes a whole file, under its path if `title` says so, or nothing if it cannot be read.
    ///
    /// # Errors
    ///
    /// Only those of `out`.
    pub fn write_file(&self, file: &File, title: Title, out: &mut Vec<u8>) -> io::Result<()> {
        let view = View::of_file(self.coverage, file);
        if self.source(file.index()).is_err() || view.segments.is_empty() {
            return Ok(());
        }
        let mut printer = Printer { listing: self, paint: Paint(self.options.color), out };
        if title == Title::Path {
            printer.title(&without_dots(file.exported_path(ExportOptions::default())))?;
        }
        let wanted = self.options.instantiations;
        printer.view(
            &view,
            Some(if wanted { self.coverage.instantiations(file) } else { vec![] }),
            0,
        )?;
        out.write_all(b"\n")
    }

    /// Writes the lines of one function, under its name.
    ///
    /// # Errors
    ///
    /// Only those of `out`.
    pub fn write_function(&self, function: &Function, out: &mut Vec<u8>) -> io::Result<()> {
        Printer { listing: self, paint: Paint(self.options.color), out }.function(function, 0)
    }
}

struct Printer<'a> {
    listing: &'a Listing<'a>,
    paint: Paint,
    out: &'a mut Vec<u8>,
}

impl Printer<'_> {
    fn function(&mut self, function: &Function, depth: usize) -> io::Result<()> {
        self.title((self.listing.name)(function).as_bytes())?;
        self.view(&View::of_function(function), None, depth)
    }

    fn title(&mut self, name: &[u8]) -> io::Result<()> {
        self.paint.write(HEADING, [name, b":"].concat(), self.out)?;
        self.out.write_all(b"\n")
    }

    /// A whole file has `instantiations`, if only an empty list.
    fn view(
        &mut self,
        view: &View,
        instantiations: Option<Vec<(u32, &Function)>>,
        depth: usize,
    ) -> io::Result<()> {
        let (listing, options) = (self.listing, self.listing.options);
        let Ok(source) = listing.source(view.file) else { return Ok(()) };
        let lines = source.lines(view, instantiations.is_some());
        let mut instantiations = ByLine::new(instantiations.unwrap_or_default());
        let expansions = view.expansions.iter().filter(|(function, at)| {
            options.expansions
                && !function.regions_in(at.expands).is_empty()
                && listing.source(function.file_of(at.expands)).is_ok()
        });
        let expansions = expansions.sorted_by_key(|(_, at)| at.span.start);
        let mut expansions = ByLine::new(expansions.map(|found| (found.1.span.start.line, found)));
        let branches = if options.branches.is_some() { &view.branches[..] } else { &[] };
        let mut branches = runs_by_line(branches, |branch| branch.span.start.line);
        let decisions = if options.mcdc { &view.decisions[..] } else { &[] };
        let mut decisions = runs_by_line(decisions, |decision| decision.span.end.line);

        for (number, text, line) in lines {
            let expansions = expansions.take(number);
            self.margin(number, line, depth)?;
            self.code(text, line, expansions.first().map(|(_, at)| at.span.start.column))?;
            if options.region_counts {
                self.region_counts(line, depth)?;
            }
            let plain_end = self.out.len();
            for (index, (function, at)) in expansions.into_iter().enumerate() {
                self.rule(depth)?;
                if index > 0 {
                    self.indent(depth, self.margin_width() + depth.min(1));
                    self.code(text, line, Some(at.span.start.column))?;
                    self.rule(depth)?;
                }
                self.view(&View::of_part(function, at.expands), None, depth + 2)?;
            }
            for function in instantiations.take(number) {
                self.rule(depth)?;
                self.instantiation(function, depth + 1)?;
            }
            for run in branches.take(number) {
                self.rule(depth)?;
                run.iter().try_for_each(|branch| self.branch(branch, depth + 1))?;
            }
            for run in decisions.take(number) {
                self.rule(depth)?;
                run.iter().try_for_each(|decision| self.decision(decision, depth + 1))?;
            }
            if self.out.len() > plain_end {
                self.rule(depth)?;
            }
        }
        Ok(())
    }

    fn indent(&mut self, depth: usize, spaces: usize) {
        (0..depth).for_each(|_| self.out.extend_from_slice(b"  |"));
        self.out.resize(self.out.len() + spaces, b' ');
    }

    fn margin_width(&self) -> usize {
        NUMBER_WIDTH + 1 + if self.listing.options.line_counts { COUNT_WIDTH + 1 } else { 0 }
    }

    fn rule(&mut self, depth: usize) -> io::Result<()> {
        self.indent(depth, 2);
        self.out.resize(self.out.len() + self.margin_width() + 4, b'-');
        self.out.write_all(b"\n")
    }

    fn margin(&mut self, number: u32, line: Line, depth: usize) -> io::Result<()> {
        self.indent(depth, NUMBER_WIDTH.saturating_sub(number.ilog10() as usize + 1));
        put!(self.out, number, "|");
        if self.listing.options.line_counts {
            let count = line.count().map(|count| self.listing.brief(count)).unwrap_or_default();
            self.indent(0, COUNT_WIDTH - count.len());
            self.paint.write(
                if line.starts().count() > 1 { MIXED } else { PLAIN },
                count,
                self.out,
            )?;
            put!(self.out, "|");
        }
        Ok(())
    }

    fn code(&mut self, text: &[u8], line: Line, expansion_column: Option<u32>) -> io::Result<()> {
        for piece in line.pieces(text) {
            let is_expanded =
                piece.segment.is_some_and(|s| Some(s.start.column) == expansion_column);
            let style = match () {
                _ if piece.is_missed => MISSED,
                _ if is_expanded => EXPANDED,
                _ => PLAIN,
            };
            self.paint.write(style, piece.text, self.out)?;
        }
        self.out.write_all(b"\n")
    }

    /// Marks the regions that start and end on the line with another count than its own.
    fn region_counts(&mut self, line: Line, depth: usize) -> io::Result<()> {
        let Some((_, inner)) = line.own.split_last() else { return Ok(()) };
        let own_count = line.count().unwrap_or(0);
        let marked = inner.iter().filter(|s| s.is_entry && s.count.unwrap_or(0) != own_count);
        if marked.clone().all(|segment| segment.count.is_none()) {
            return Ok(());
        }
        self.indent(depth, self.margin_width());
        let mut column = 1;
        for segment in marked {
            let (start, count) =
                (segment.start.column as usize, abbreviate(segment.count.unwrap_or(0)));
            self.indent(0, start.saturating_sub(column).min(u16::MAX.into()));
            column = start.saturating_add(1 + count.len());
            put!(self.out, "^", count);
        }
        self.out.write_all(b"\n")
    }

    fn instantiation(&mut self, function: &Function, depth: usize) -> io::Result<()> {
        self.indent(depth, 1);
        if function.count() > 0 {
            return self.function(function, depth);
        }
        let name = (self.listing.name)(function);
        self.paint.write(POOR, format!("Unexecuted instantiation: {name}"), self.out)?;
        self.out.write_all(b"\n")
    }

    fn branch(&mut self, branch: &Branch, depth: usize) -> io::Result<()> {
        self.indent(depth, 2);
        put!(self.out, "Branch (", branch.span.start.line, ":", branch.span.start.column, "): [");
        if branch.is_constant() {
            return self.out.write_all(b"Folded - Ignored]\n");
        }
        for (side, (label, end)) in branch.sides.iter().zip([("True", ", "), ("False", "]\n")]) {
            if let Some(count) = *side {
                self.paint.write(if count == 0 { MISSED } else { PLAIN }, label, self.out)?;
                put!(self.out, ": ", self.listing.side(count, branch.counts()), end);
            } else {
                put!(self.out, "Folded", end);
            }
        }
        Ok(())
    }

    fn decision(&mut self, decision: &Decision, depth: usize) -> io::Result<()> {
        let Decision { span: Span { start, end, .. }, conditions, vectors } = decision;
        let region = format!("({}:{}) to ({}:{})", start.line, start.column, end.line, end.column);
        let mut lines = vec![format!("---> MC/DC Decision Region {region}"), String::new()];
        lines.push(format!("  Number of Conditions: {}", conditions.len()));
        lines.extend((1..).zip(conditions).map(|(number, condition)| {
            let start = condition.start;
            format!("     Condition C{number} --> ({}:{})", start.line, start.column)
        }));
        lines.extend(["", "  Executed MC/DC Test Vectors:", ""].map(String::from));
        let headings = (1..=conditions.len()).map(|number| format!("C{number}")).join(", ");
        lines.push(match vectors[..] {
            [] => "     None.".to_owned(),
            _ => format!("     {headings}    Result"),
        });
        lines.extend((1..).zip(vectors).map(|(number, vector)| {
            let (values, result) = (decision.letters(vector).join(",  "), vector.result_letter());
            format!("  {number} {{ {values}  = {result}      }}")
        }));
        lines.push(String::new());
        lines.extend(
            (1..).zip(conditions).map(|(number, c)| format!("  C{number}-Pair: {}", c.verdict())),
        );
        lines.push(format!("  MC/DC Coverage for Decision: {:.2}%", decision.share().percent()));
        lines.push(String::new());
        for line in lines {
            self.indent(depth, 0);
            put!(self.out, line, "\n");
        }
        Ok(())
    }
}

/// Neighbours on one line stay together. Instantiations make several such runs for a line.
fn runs_by_line<T>(items: &[T], line: impl Fn(&T) -> u32) -> ByLine<&[T]> {
    ByLine::new(items.chunk_by(|a, b| line(a) == line(b)).map(|run| (line(&run[0]), run)))
}
