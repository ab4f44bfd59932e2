//! The two XML formats: Cobertura, which GitLab, Jenkins and Azure read, and Sonar's generic one.

use std::borrow::Cow;
use std::io::{self, Write};

use bstr::ByteSlice;
use itertools::Itertools;
use quick_xml::escape::escape;
use rayon::prelude::*;

use super::lines::FileLines;
use super::model::File;
use super::options::ExportOptions;
use super::paths::{folder_of, is_separator};
use super::selection::{FILES_PER_TASK, Selection};
use super::share::{Share, Totals};
use crate::support::parallel::write_in_tasks;
use crate::support::print::put;
use crate::symbols::demangle::Demangled;

const DECLARATION: &str = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n";

/// Cobertura has a class for each file, and a package for each folder.
struct Class<'a> {
    folder: &'a [u8],
    totals: Totals,
    xml: Vec<u8>,
}

impl Selection<'_> {
    /// Writes Cobertura XML. `timestamp` is in seconds since 1970.
    ///
    /// # Errors
    ///
    /// Only those of `out`.
    pub fn write_cobertura(
        &self,
        options: ExportOptions,
        timestamp: u64,
        out: &mut impl Write,
    ) -> io::Result<()> {
        let classes = self.counted_files().into_par_iter();
        let classes = classes.map(|(file, _)| class(file, self.coverage.lines_of(file), options));
        let mut classes: Vec<Class> = classes.collect::<io::Result<_>>()?;
        classes.sort_by_key(|class| class.folder);
        let sum = |classes: &[Class]| classes.iter().map(|class| class.totals).sum::<Totals>();

        let totals @ Totals { lines, branches, .. } = sum(&classes);
        let source = match self.coverage.root() {
            [] => b".",
            root @ [_] => root,
            [folder @ .., _] => folder,
        };
        writeln!(
            out,
            r#"{DECLARATION}<coverage {} lines-covered="{}" lines-valid="{}" branches-covered="{}" branches-valid="{}" version="{}" timestamp="{timestamp}">"#,
            rates(&totals),
            lines.covered,
            lines.count,
            branches.covered,
            branches.count,
            env!("CARGO_PKG_VERSION"),
        )?;
        put!(out, "<sources><source>", text(source), "</source></sources>\n<packages>\n");
        for package in classes.chunk_by(|a, b| a.folder == b.folder) {
            let steps = package[0].folder.split(is_separator).filter(|step| !step.is_empty());
            let name = steps.map(text).join(".");
            let name = if name.is_empty() { "." } else { &name };
            writeln!(out, r#"<package name="{name}" {}><classes>"#, rates(&sum(package)))?;
            package.iter().try_for_each(|class| out.write_all(&class.xml))?;
            put!(out, "</classes></package>\n");
        }
        out.write_all(b"</packages>\n</coverage>\n")
    }

    /// Writes the XML that SonarQube reads from `sonar.coverageReportPaths`.
    ///
    /// # Errors
    ///
    /// Only those of `out`.
    pub fn write_sonar(&self, options: ExportOptions, out: &mut impl Write) -> io::Result<()> {
        put!(out, DECLARATION, "<coverage version=\"1\">\n");
        write_in_tasks(&self.counted_files(), FILES_PER_TASK, out, |(file, _), out| {
            put!(out, "<file path=\"", text(file.exported_path(options)), "\">\n");
            for (line, count, sides) in with_branches(self.coverage.lines_of(file), options) {
                write!(out, r#"<lineToCover lineNumber="{line}" covered="{}""#, count > 0)?;
                if sides.count > 0 {
                    put!(
                        out,
                        " branchesToCover=\"",
                        sides.count,
                        "\" coveredBranches=\"",
                        sides.covered,
                        "\""
                    );
                }
                put!(out, "/>\n");
            }
            out.write_all(b"</file>\n")
        })?;
        out.write_all(b"</coverage>\n")
    }
}

/// Each line's number, its count and the sides of its conditions.
fn with_branches(
    lines: &FileLines,
    options: ExportOptions,
) -> impl Iterator<Item = (u32, u64, Share)> {
    lines.lines().map(move |(line, count)| {
        let sides = if options.skip_branches { &[] } else { lines.sides_on(line..=line) };
        (line, count, Share::of(sides.iter().map(|side| side.count > 0)))
    })
}

fn class<'a>(file: &'a File, lines: &FileLines, options: ExportOptions) -> io::Result<Class<'a>> {
    let mut totals = lines.totals();
    if options.skip_branches {
        totals.branches = Share::default();
    }
    let (name, mut xml) = (text(file.name()), Vec::new());
    let out = &mut xml;
    writeln!(out, r#"<class name="{name}" filename="{name}" {}><methods>"#, rates(&totals))?;
    for (index, function) in lines.functions.iter().enumerate().filter(|_| !options.skip_functions)
    {
        let (name, line, hits) =
            (text(Demangled::new(&function.name).name.as_bytes()), function.line, function.calls);
        // lcov files do not say where a function ends.
        let next =
            lines.functions.get(index + 1).map_or(u32::MAX, |next| next.line.saturating_sub(1));
        let rates = rates(&lines.part(line..=next.max(line)).totals());
        // Jenkins refuses two methods of one name and signature in a class.
        writeln!(
            out,
            r#"<method name="{name}" signature="{line}:{index}" {rates}><lines><line number="{line}" hits="{hits}" branch="false"/></lines></method>"#
        )?;
    }
    put!(out, "</methods><lines>\n");
    for (number, hits, Share { covered, count }) in with_branches(lines, options) {
        put!(out, "<line number=\"", number, "\" hits=\"", hits, "\" branch=\"");
        match (100 * covered).checked_div(count) {
            Some(percent) => {
                writeln!(out, r#"true" condition-coverage="{percent}% ({covered}/{count})"/>"#)?
            }
            None => put!(out, "false\"/>\n"),
        }
    }
    put!(out, "</lines></class>\n");
    Ok(Class { folder: folder_of(file.name()), totals, xml })
}

/// In this format, having nothing to cover is full coverage.
fn rates(totals: &Totals) -> String {
    let rate = |share: Share| if share.count == 0 { 1.0 } else { share.percent() / 100.0 };
    let (lines, branches) = (rate(totals.lines), rate(totals.branches));
    format!(r#"line-rate="{lines:.4}" branch-rate="{branches:.4}" complexity="0""#)
}

/// XML has no way to write most control characters.
fn text(bytes: &[u8]) -> Cow<'static, str> {
    let is_barred = |c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}');
    escape(bytes.to_str_lossy().replace(is_barred, "\u{fffd}"))
}
