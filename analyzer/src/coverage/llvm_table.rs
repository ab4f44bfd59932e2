//! The tables of `llvm-cov report`, column for column, since scripts cut them up. LLVM's
//! `CoverageReport.cpp` defines them.

use std::io::{self, Write};

use bstr::ByteSlice;

use super::model::Function;
use super::options::TableOptions;
use super::paint::{FAIR, GOOD, POOR, Paint};
use super::paths::{common_folder, without_dots};
use super::selection::Selection;
use super::share::{Share, Totals};
use crate::support::print::put;

const LEAST_NAME_WIDTH: usize = 25;

/// Three columns: how many, how many missed, and the percentage.
struct ColumnTriple {
    headings: [&'static str; 3],
    widths: [usize; 3],
    share: fn(&Totals) -> Share,
}

struct LlvmTable {
    name_width: usize,
    measures: Vec<ColumnTriple>,
    paint: Paint,
    /// What stands for the percentage of nothing.
    nothing: &'static str,
}

fn measure(
    wanted: bool,
    headings: [&'static str; 3],
    widths: [usize; 3],
    share: fn(&Totals) -> Share,
) -> Option<ColumnTriple> {
    wanted.then_some(ColumnTriple { headings, widths, share })
}

impl Selection<'_> {
    /// Writes llvm-cov's table, with a row for each file.
    ///
    /// # Errors
    ///
    /// Only those of `out`.
    pub fn write_llvm_table(&self, options: TableOptions, out: &mut impl Write) -> io::Result<()> {
        let [regions, branches] = [options.regions, options.branches].map(|it| it != Some(false));
        let [instantiations, mcdc] =
            [options.instantiations, options.mcdc].map(|it| it == Some(true));
        let usual = [12, 18, 10];
        let measures = [
            measure(regions, ["Regions", "Missed Regions", "Cover"], usual, |t| t.regions),
            measure(true, ["Functions", "Missed Functions", "Executed"], usual, |t| t.functions),
            measure(
                instantiations,
                ["Instantiations", "Missed Insts.", "Executed"],
                [16, 16, 10],
                |t| t.instantiations,
            ),
            measure(true, ["Lines", "Missed Lines", "Cover"], usual, |t| t.lines),
            measure(branches, ["Branches", "Missed Branches", "Cover"], usual, |t| t.branches),
            measure(mcdc, ["MC/DC Conditions", "Missed Conditions", "Cover"], [20, 21, 10], |t| {
                t.mcdc
            }),
        ];
        let paths = self.files.iter().map(|(file, _)| file.path());
        let root = if self.files.len() > 1 { common_folder(paths).len() } else { 0 };
        let rows = self.files.iter().map(|(file, totals)| (&file.path()[root..], totals));
        let table = LlvmTable {
            name_width: rows.clone().map(|(name, _)| name.len()).fold(LEAST_NAME_WIDTH, usize::max),
            measures: measures.into_iter().flatten().collect(),
            paint: Paint(options.color),
            nothing: "-",
        };
        table.write_headings("Filename", out)?;
        let (with, without): (Vec<_>, Vec<_>) = rows.partition(|(_, t)| t.functions.count > 0);
        for (index, (name, totals)) in with.iter().chain(&without).enumerate() {
            if index == with.len() {
                put!(out, "\nFiles which contain no functions:\n");
            }
            table.write_row(&without_dots(name), totals, out)?;
        }
        table.write_total(&self.totals, out)
    }

    /// Writes a table for each file, with a row for each function under the name that `name` gives.
    ///
    /// # Errors
    ///
    /// Only those of `out`.
    pub fn write_llvm_function_tables(
        &self,
        options: TableOptions,
        name: impl Fn(&Function) -> String,
        out: &mut impl Write,
    ) -> io::Result<()> {
        let columns = |wanted, heading, width, share| {
            measure(wanted, [heading, "Miss", "Cover"], [width, 8, 8], share)
        };
        let measures = [
            columns(true, "Regions", 10, |t| t.regions),
            columns(true, "Lines", 10, |t| t.lines),
            columns(options.branches != Some(false), "Branches", 10, |t| t.branches),
            columns(options.mcdc == Some(true), "MC/DC Conditions", 20, |t| t.mcdc),
        ];
        let mut table = LlvmTable {
            name_width: LEAST_NAME_WIDTH,
            measures: measures.into_iter().flatten().collect(),
            paint: Paint(options.color),
            nothing: "0.00%",
        };
        for (index, (file, _)) in self.files.iter().enumerate() {
            let functions = self.coverage.functions_of(file);
            let rows: Vec<_> =
                functions.map(|function| (name(function), function.totals())).collect();
            table.name_width =
                rows.iter().map(|row| row.0.len()).fold(table.name_width, usize::max);
            put!(out, if index == 0 { "" } else { "\n" }, "File '", file.path(), "':\n");
            table.write_headings("Name", out)?;
            rows.iter()
                .try_for_each(|(name, totals)| table.write_row(name.as_bytes(), totals, out))?;
            if !rows.is_empty() {
                table.write_total(&rows.iter().map(|row| row.1).sum(), out)?;
            }
        }
        Ok(())
    }
}

impl LlvmTable {
    fn write_name(&self, name: &[u8], out: &mut impl Write) -> io::Result<()> {
        put!(out, name, b" ".repeatn(self.name_width.saturating_sub(name.len()))[..]);
        Ok(())
    }

    fn write_headings(&self, first: &str, out: &mut impl Write) -> io::Result<()> {
        self.write_name(first.as_bytes(), out)?;
        for ColumnTriple { headings, widths, .. } in &self.measures {
            let mut columns = headings.iter().zip(widths);
            columns.try_for_each(|(heading, &width)| write!(out, "{heading:>width$}"))?;
        }
        writeln!(out)?;
        self.write_rule(out)
    }

    fn write_rule(&self, out: &mut impl Write) -> io::Result<()> {
        let figures: usize = self.measures.iter().flat_map(|measure| measure.widths).sum();
        writeln!(out, "{}", "-".repeat(self.name_width + figures))
    }

    fn write_total(&self, totals: &Totals, out: &mut impl Write) -> io::Result<()> {
        self.write_rule(out)?;
        self.write_row(b"TOTAL", totals, out)
    }

    fn write_row(&self, name: &[u8], totals: &Totals, out: &mut impl Write) -> io::Result<()> {
        self.write_name(name, out)?;
        for &ColumnTriple { widths: [first, second, third], share, .. } in &self.measures {
            let share = share(totals);
            write!(out, "{:>first$}{:>second$}", share.count, share.missed())?;
            if share.count == 0 {
                write!(out, "{:>third$}", self.nothing)?;
                continue;
            }
            let style = [POOR, FAIR, GOOD][share.grade(Share::WATERMARKS)];
            self.paint.write(style, format!("{:>1$.2}%", share.percent(), third - 1), out)?;
        }
        writeln!(out)
    }
}
