//! Cobertura XML, which GitLab, Jenkins and Azure read: a package for each folder, a class for
//! each file. Its readers add up the lines that are listed, so the totals here are of those.

use std::borrow::Cow;
use std::io::{self, Write};

use bstr::ByteSlice;
use itertools::Itertools;
use quick_xml::escape::escape;
use rayon::prelude::*;

use super::ExportOptions;
use super::model::File;
use super::paths::{folder_of, is_separator};
use super::segments::counted_lines;
use super::share::{Share, Totals};
use super::totals::Selection;
use super::view::View;
use crate::support::print::put;
use crate::symbols::demangle::Demangled;

struct Class<'a> {
    folder: &'a [u8],
    totals: Totals,
    xml: Vec<u8>,
}

impl Selection<'_> {
    /// Writes Cobertura XML. `timestamp` is in seconds since 1970.
    pub fn write_cobertura(
        &self,
        options: ExportOptions,
        timestamp: u64,
        out: &mut impl Write,
    ) -> io::Result<()> {
        let root = self.root();
        let classes = self.files.par_iter().map(|(file, _)| self.class(file, root.len(), options));
        let mut classes: Vec<Class> = classes.collect::<io::Result<_>>()?;
        classes.sort_by_key(|class| class.folder);
        let sum = |classes: &[Class]| classes.iter().map(|class| class.totals).sum::<Totals>();

        let totals @ Totals { lines, branches, .. } = sum(&classes);
        let source = match root {
            [] => b".",
            [_] => root,
            [folder @ .., _] => folder,
        };
        writeln!(out, r#"<?xml version="1.0" encoding="UTF-8"?>"#)?;
        writeln!(
            out,
            r#"<coverage {} lines-covered="{}" lines-valid="{}" branches-covered="{}" branches-valid="{}" version="{}" timestamp="{timestamp}">"#,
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

    fn class<'a>(
        &self,
        file: &'a File,
        root: usize,
        options: ExportOptions,
    ) -> io::Result<Class<'a>> {
        let view = View::of_file(self.coverage, file);
        let branches = if options.skip_branches { Vec::new() } else { view.branches_by_line(true) };
        let (mut totals, mut branches, lines) = (Totals::default(), &branches[..], &mut Vec::new());
        for (numbers, count) in counted_lines(&view.segments) {
            for number in numbers {
                totals.lines.add(1, count > 0);
                put!(lines, "<line number=\"", number, "\" hits=\"", count, "\" branch=\"");
                let own;
                (own, branches) = branches.split_at(branches.partition_point(|at| at.0 <= number));
                let sides = Share::of(own.iter().flat_map(|at| at.1).map(|count| count > 0));
                if sides.count == 0 {
                    put!(lines, "false\"/>\n");
                    continue;
                }
                totals.branches.add(sides.covered, true);
                totals.branches.add(sides.missed(), false);
                let Share { covered, count } = sides;
                let percent = 100 * covered / count;
                writeln!(lines, r#"true" condition-coverage="{percent}% ({covered}/{count})"/>"#)?;
            }
        }

        let (path, mut xml) = (&file.path()[root..], Vec::new());
        let name = text(path);
        writeln!(xml, r#"<class name="{name}" filename="{name}" {}><methods>"#, rates(&totals))?;
        if !options.skip_functions {
            for group in self.coverage.groups(file) {
                let name = text(Demangled::new(group[0].name()).name.as_bytes()).into_owned();
                let (rates, line) = (rates(&Totals::of_group(&group)), group[0].line());
                let hits =
                    group.iter().map(|function| function.count()).fold(0, u64::saturating_add);
                // Jenkins refuses two methods of one name and signature in a class.
                let column = group[0].start().column;
                writeln!(
                    xml,
                    r#"<method name="{name}" signature="{line}:{column}" {rates}><lines><line number="{line}" hits="{hits}" branch="false"/></lines></method>"#
                )?;
            }
        }
        put!(&mut xml, "</methods><lines>\n", lines[..], "</lines></class>\n");
        Ok(Class { folder: folder_of(path), totals, xml })
    }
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
