//! The totals and hotness thresholds that a compiler takes from a sample profile.
//!
//! LLVM works them out in `llvm/lib/ProfileData/ProfileSummaryBuilder.cpp`.

use std::io::{self, Write};

use bstr::ByteSlice;

use super::context;
use super::model::{Body, Samples, Symbol};
use crate::counters::summary::{Cutoff, DEFAULT_CUTOFFS, HOT_CUTOFF, thresholds, write_cutoffs};

/// The attribute of an inlined call whose samples its own function has as well.
const DUPLICATED_INTO_BASE: u32 = 4;

/// Where the columns of the list of hot functions start.
const COLUMNS: [usize; 4] = [1, 24, 42, 58];

/// The totals of a sample profile.
pub struct SampleSummary {
    pub(super) total: u64,
    pub(super) max_count: u64,
    pub(super) max_head: u64,
    pub(super) lines: u64,
    pub(super) functions: u64,
    pub(super) cutoffs: Vec<Cutoff>,
}

impl SampleSummary {
    /// Sums up `samples`.
    pub fn of(samples: &Samples) -> Self {
        // Many contexts share one function's samples out among them, which would lower every threshold.
        if samples.functions.iter().any(|function| function.symbol.is_context()) {
            let without_callers = |function: &Body| Body {
                symbol: Symbol::new(context::leaf(&function.symbol)),
                checksum: None,
                ..function.clone()
            };
            let mut flat = Samples {
                functions: samples.functions.iter().map(without_callers).collect(),
                ..Samples::default()
            };
            flat.normalize();
            return Self::of_functions(&flat.functions);
        }
        Self::of_functions(&samples.functions)
    }

    fn of_functions(functions: &[Body]) -> Self {
        fn gather(body: &Body, counts: &mut Vec<u64>) {
            counts.extend(body.lines.iter().map(|line| line.count));
            let calls =
                body.inlined.iter().filter(|call| call.body.attributes & DUPLICATED_INTO_BASE == 0);
            calls.for_each(|call| gather(&call.body, counts));
        }
        let mut counts = Vec::new();
        functions.iter().for_each(|function| gather(function, &mut counts));
        let total = counts.iter().copied().fold(0, u64::saturating_add);
        Self {
            total,
            max_count: counts.iter().copied().max().unwrap_or(0),
            max_head: functions.iter().map(|function| function.head).max().unwrap_or(0),
            lines: counts.len() as u64,
            functions: functions.len() as u64,
            cutoffs: thresholds(counts, total, &DEFAULT_CUTOFFS),
        }
    }

    /// The fewest samples that make a line hot.
    pub(super) fn hot_threshold(&self) -> u64 {
        self.cutoffs.iter().find(|cutoff| cutoff.share == HOT_CUTOFF).map_or(0, |it| it.min_count)
    }

    /// Prints it as `llvm-profdata show --sample --detailed-summary` does.
    ///
    /// # Errors
    ///
    /// `out` fails.
    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        writeln!(out, "Total functions: {}", self.functions)?;
        writeln!(out, "Maximum function count: {}", self.max_head)?;
        // LLVM prints this line for samples too, and never fills it in.
        writeln!(out, "Maximum internal block count: 0")?;
        writeln!(out, "Total number of blocks: {}", self.lines)?;
        writeln!(out, "Total count: {}", self.total)?;
        write_cutoffs(&self.cutoffs, self.lines, out)
    }

    /// Lists up to `limit` of the functions in `samples` that have a hot line, as LLVM does.
    ///
    /// # Errors
    ///
    /// `out` fails.
    pub fn write_hot_functions(
        &self,
        samples: &Samples,
        limit: usize,
        out: &mut impl Write,
    ) -> io::Result<()> {
        let least = self.hot_threshold();
        let all = samples.by_total();
        let hot = Vec::from_iter(
            all.iter().map(|&it| (it, max_count(it))).filter(|&(_, max)| max >= least),
        );
        let total = all.iter().map(|function| function.total).fold(0, u64::saturating_add);
        let hot_total = hot.iter().map(|(function, _)| function.total).fold(0, u64::saturating_add);
        let percent = |part: u64, whole: u64| 100.0 * part as f64 / whole.max(1) as f64;
        let (count, share) = (hot.len(), percent(hot.len() as u64, all.len() as u64));
        writeln!(
            out,
            "{count} out of {} functions with profile ({share:.2}%) are considered hot functions (max sample >= {least}).",
            all.len()
        )?;
        let share = percent(hot_total, total);
        writeln!(
            out,
            "{hot_total} out of {total} profile counts ({share:.2}%) are from hot functions."
        )?;
        write_row(
            ["Total sample (%)", "Max sample", "Entry sample", "Function name"],
            COLUMNS,
            out,
        )?;
        hot.iter().take(limit).try_for_each(|&(function, max)| {
            let samples = format!("{} ({:.2}%)", function.total, percent(function.total, total));
            let name = context::bare(&function.symbol).to_str_lossy();
            write_row(
                [samples, max.to_string(), entry_count(function).to_string(), name.into()],
                COLUMNS,
                out,
            )
        })
    }
}

/// Writes each cell from its column on, and at least a space after the one before.
pub(super) fn write_row(
    cells: impl IntoIterator<Item: AsRef<str>>,
    columns: impl IntoIterator<Item = usize>,
    out: &mut impl Write,
) -> io::Result<()> {
    let mut line = String::new();
    for (cell, column) in cells.into_iter().zip(columns) {
        line += &" ".repeat(column.saturating_sub(line.len()).max(usize::from(column > 0)));
        line += cell.as_ref();
    }
    writeln!(out, "{line}")
}

pub(super) fn max_count(function: &Body) -> u64 {
    let mut max = 0;
    function.visit(&mut |body| max = body.lines.iter().map(|line| line.count).fold(max, u64::max));
    max
}

/// How often it was entered. Only a context's head count is exact, so others go by their first line.
fn entry_count(body: &Body) -> u64 {
    if body.symbol.is_context() && body.head > 0 {
        return body.head;
    }
    let first_call = body.inlined.first().map(|call| call.location);
    let count = match body.lines.first() {
        Some(line) if first_call.is_none_or(|call| line.location < call) => line.count,
        _ => {
            let callees = body.inlined.iter().take_while(|call| Some(call.location) == first_call);
            callees.map(|call| entry_count(&call.body)).fold(0, u64::saturating_add)
        }
    };
    count.max(u64::from(body.total > 0))
}
