//! The lcov that llvm-cov writes, in `CoverageExporterLcov.cpp`.

use std::io;

use super::model::{Coverage, File};
use super::options::ExportOptions;
use super::segments::counted_lines;
use super::share::Totals;
use super::view::View;
use crate::support::print::put;

pub(super) fn write_file(
    coverage: &Coverage,
    file: &File,
    totals: &Totals,
    options: ExportOptions,
    out: &mut Vec<u8>,
) -> io::Result<()> {
    put!(out, "SF:", file.path(), "\n");
    if !options.summary_only && !options.skip_functions {
        let functions = coverage.functions_of(file);
        for function in functions.clone() {
            put!(out, "FN:", function.line(), ",", function.name(), "\n");
        }
        for function in functions {
            put!(out, "FNDA:", function.count(), ",", function.name(), "\n");
        }
    }
    put!(out, "FNF:", totals.functions.count, "\nFNH:", totals.functions.covered, "\n");
    if !options.summary_only {
        let view = View::of_file(coverage, file);
        for (lines, count) in counted_lines(&view.segments) {
            for line in lines {
                put!(out, "DA:", line, ",", count, "\n");
            }
        }
        if !options.skip_branches {
            write_branches(&view.branches_by_line(options), out)?;
        }
    }
    if !options.skip_branches {
        put!(out, "BRF:", totals.branches.count, "\nBRH:", totals.branches.covered, "\n");
    }
    put!(out, "LF:", totals.lines.count, "\nLH:", totals.lines.covered, "\nend_of_record\n");
    Ok(())
}

fn write_branches(branches: &[(u32, [u64; 2])], out: &mut Vec<u8>) -> io::Result<()> {
    for on_one_line in branches.chunk_by(|a, b| a.0 == b.0) {
        for (pair, (line, counts)) in on_one_line.iter().enumerate() {
            for (side, count) in counts.iter().enumerate() {
                put!(out, "BRDA:", line, ",", pair, ",", 2 * pair + side, ",");
                if *counts == [0; 2] { put!(out, "-\n") } else { put!(out, count, "\n") }
            }
        }
    }
    Ok(())
}
