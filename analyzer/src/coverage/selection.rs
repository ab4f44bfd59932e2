//! The files that a report is of.

use std::io::{self, Write};

use rayon::prelude::*;

use super::lcov::LcovParts;
use super::llvm_lcov;
use super::model::{Coverage, File, Rules, Standing};
use super::options::ExportOptions;
use super::share::{Excluded, Totals};
use crate::support::parallel::write_in_tasks;

/// Files differ much in size, so each task takes few.
pub(super) const FILES_PER_TASK: usize = 4;

/// The files that a report is of, with their totals.
pub struct Selection<'a> {
    /// Where they are from.
    pub coverage: &'a Coverage,
    /// In the order in which they were given.
    pub files: Vec<(&'a File, Totals)>,
    /// Their sum.
    pub totals: Totals,
    /// What was left out.
    pub excluded: Excluded,
}

impl Coverage {
    /// Totals the files that the project asks for.
    pub fn report(&self) -> Selection<'_> {
        self.select(self.files.iter().filter(|file| file.standing == Standing::Reported))
    }

    /// Totals some of [`Self::files`]. One of which nothing is left to cover is dropped.
    pub fn select<'a>(&'a self, files: impl IntoIterator<Item = &'a File>) -> Selection<'a> {
        let files: Vec<&File> = files.into_iter().collect();
        let total = |file: &'a File| match self.rules {
            Rules::Profmill => ((file, self.counted(file).totals), self.counted(file).excluded),
            Rules::Llvm => ((file, self.llvm_totals(file)), Excluded::default()),
        };
        let (mut files, excluded): (Vec<_>, Vec<_>) = files.into_par_iter().map(total).unzip();
        if self.rules == Rules::Profmill {
            files.retain(|(file, totals)| file.is_changed || totals.lines.count > 0);
        }
        let dependencies = self.files.iter().filter(|file| file.standing == Standing::Dependency);
        Selection {
            coverage: self,
            totals: files.iter().map(|&(_, totals)| totals).sum(),
            files,
            excluded: Excluded {
                dependency_files: dependencies.count(),
                ..excluded.into_iter().sum()
            },
        }
    }
}

impl<'a> Selection<'a> {
    /// The files that have counts: those that have not changed since they were compiled.
    pub(super) fn counted_files(&self) -> Vec<(&'a File, Totals)> {
        self.files.iter().filter(|(file, _)| !file.is_changed).copied().collect()
    }

    /// Writes an lcov tracefile.
    ///
    /// # Errors
    ///
    /// Only those of `out`.
    pub fn write_lcov(&self, options: ExportOptions, out: &mut impl Write) -> io::Result<()> {
        let parts = LcovParts {
            functions: !options.summary_only && !options.skip_functions,
            lines: !options.summary_only,
            branches: !options.skip_branches,
        };
        let coverage = self.coverage;
        write_in_tasks(&self.counted_files(), FILES_PER_TASK, out, |(file, totals), out| {
            match coverage.rules {
                Rules::Profmill => {
                    coverage.lines_of(file).write_lcov(file.exported_path(options), parts, out)
                }
                Rules::Llvm => llvm_lcov::write_file(coverage, file, totals, options, out),
            }
        })
    }
}
