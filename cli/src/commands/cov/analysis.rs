//! From the inputs to a report that has been judged.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use profmill_analyzer::coverage::{
    Coverage, LineCoverage, Mappings, Project, Review, Selection, SourceTree,
};
use profmill_analyzer::explore::match_sources;
use profmill_analyzer::record::TestRecord;
use profmill_analyzer::{Account, CounterMerge};

use super::changes::ChangeArgs;
use super::files::{FileArgs, Scope};
use super::fit::{self, FitArgs};
use super::gates::GateArgs;
use super::source_tree::LocalSources;
use crate::io::own_name::is_llvm_cov;
use crate::io::project::ProjectFile;

#[derive(clap::Args)]
#[group(skip)]
pub struct AnalysisArgs {
    #[command(flatten)]
    pub files: FileArgs,

    #[command(flatten)]
    pub changes: ChangeArgs,

    #[command(flatten)]
    gates: GateArgs,

    #[command(flatten)]
    fit: FitArgs,
}

/// All that a report is made from.
#[derive(Default)]
pub struct Gathered {
    pub mappings: Mappings,
    /// The labels of the binaries that have a mapping.
    pub binaries: Vec<String>,
    /// One for each build, where the inputs tell them apart.
    pub merges: Vec<CounterMerge>,
    pub account: Account,
    pub lcov: LineCoverage,
    /// The source files and folders that were named.
    pub named: Vec<PathBuf>,
    /// The source files that came in archives.
    pub packed: Vec<ProjectFile>,
    /// What the mappings and merges were taken from, if each test's counts are known.
    pub record: Option<TestRecord>,
}

impl Gathered {
    pub fn of_record(record: TestRecord, named: Vec<PathBuf>) -> Self {
        let (mappings, merges) = rayon::join(|| record.mappings(), || record.merges());
        let mapped = record.programs().iter().filter(|program| program.is_mapped);
        let binaries = mapped.map(|program| program.path.clone()).collect();
        Self { mappings, binaries, merges, named, record: Some(record), ..Self::default() }
    }
}

pub struct Report<'a> {
    pub selection: Selection<'a>,
    pub review: Review<'a>,
    pub sources: &'a LocalSources,
    pub record: Option<&'a TestRecord>,
}

impl AnalysisArgs {
    /// Has `write` report on the chosen files, and then applies the gates.
    pub fn run(
        &self,
        mut scope: Scope,
        mut inputs: Gathered,
        write: impl FnOnce(&Report) -> Result<()>,
    ) -> Result<()> {
        ensure!(
            self.gates.changed_lines.is_none() || self.changes.diff.is_some(),
            "--fail-under-changed-lines needs --diff, to say what has changed"
        );
        find_packed_sources(&mut scope.sources, &inputs);
        // These last as long as the command, which saves freeing them. The packed files must be deleted.
        let _packed = std::mem::take(&mut inputs.packed);
        let coverage = &*Box::leak(Box::new(self.count(&scope, &mut inputs)?));
        let inputs = &*Box::leak(Box::new(inputs));
        self.fit.explain(coverage.fit(), &inputs.binaries, &inputs.account)?;
        let selection = if is_llvm_cov() {
            coverage.select(scope.choose_as_llvm_cov(coverage, &inputs.named)?)
        } else {
            let selection = coverage.report();
            scope.check_named(&selection, &inputs.named)?;
            fit::explain_sources(&selection);
            selection
        };
        let review = self.changes.review(&selection)?;
        let report =
            Report { selection, review, sources: &scope.sources, record: inputs.record.as_ref() };
        let written = write(&report);
        // A closed pipe counts as success, so it must not hide a failed gate.
        self.gates.or(scope.config.fail_under).check(&report.selection, &report.review).and(written)
    }

    fn count(&self, scope: &Scope, inputs: &mut Gathered) -> Result<Coverage> {
        if is_llvm_cov() {
            return Ok(Coverage::as_llvm_cov(
                &inputs.mappings,
                inputs.merges.first().unwrap_or(&CounterMerge::default()),
            )?);
        }
        let project = Project {
            named: inputs.named.iter().map(|path| scope.locate(path)).collect(),
            filter: Some(&|name, path| scope.wants(name, path)),
            takes_any_build: self.fit.any_build,
            ..scope.project()
        };
        Ok(Coverage::of_project(
            &inputs.mappings,
            &inputs.merges,
            std::mem::take(&mut inputs.lcov),
            &project,
        )?)
    }
}

/// Source that came with the binaries is read in place of what this machine has at its path.
fn find_packed_sources(sources: &mut LocalSources, inputs: &Gathered) {
    if inputs.packed.is_empty() {
        return;
    }
    let compiled = Vec::from_iter(inputs.mappings.paths());
    let labels = Vec::from_iter(inputs.packed.iter().map(|file| file.label.clone()));
    for (path, found) in compiled.iter().zip(match_sources(&compiled, &labels)) {
        let (path, copy) =
            (sources.locate(path), found.ok().map(|at| inputs.packed[at].path.clone()));
        sources.unpacked.extend(copy.map(|copy| (path, copy)));
    }
}
