use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use anyhow::Result;
use profmill_analyzer::coverage::{Coverage, LineCoverage, Project, SourceTree};

use super::files::FileArgs;
use super::recorded::{ListArgs, TestArgs};
use crate::io::messages::{self, count};
use crate::test::folders::{self, Recorded};
use crate::test::runs::OUTSIDE;

#[derive(clap::Args)]
pub struct Args {
    /// Binaries, a folder with a raw profile or a folder of them for each test, and the source
    /// that matters [default: the last `profmill test`]
    #[arg(value_name = "INPUT")]
    inputs: Vec<PathBuf>,

    #[command(flatten)]
    tests: TestArgs,

    #[command(flatten)]
    list: ListArgs,

    #[command(flatten)]
    files: FileArgs,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let scope = self.files.scope()?;
        let Recorded { mut record, sources } = folders::gather(&self.inputs)?;
        self.tests.narrow(&mut record)?;
        record.retain_tests(|test| test.name != OUTSIDE);

        // Only what a report counts matters, or each test would be needed for its own lines.
        let project = Project {
            named: sources.iter().map(|path| scope.locate(path)).collect(),
            filter: Some(&|name, path| scope.wants(name, path)),
            ..scope.project()
        };
        let coverage = Coverage::of_project(
            &record.mappings(),
            &record.merges(),
            LineCoverage::default(),
            &project,
        )?;
        let report = coverage.report();
        scope.check_named(&report, &sources)?;
        let changed = report.files.iter().map(|(file, _)| file).filter(|file| file.is_changed());
        let changed = Vec::from_iter(changed.map(|file| file.name_text()));
        anyhow::ensure!(
            changed.is_empty(),
            "{} changed after the build: run the tests again",
            messages::some_of(&changed)
        );
        let lines = |file| coverage.lines_of(file).lines().map(|(line, _)| line).collect();
        let reported: HashMap<&[u8], HashSet<u32>> =
            report.files.iter().map(|&(file, _)| (file.path(), lines(file))).collect();
        let compiled: HashSet<&[u8]> =
            record.functions().iter().flat_map(|it| it.shape.files()).collect();
        let located = |path| Some((path, reported.get(&*scope.sources.locate(path))?));
        let counted: HashMap<&[u8], &HashSet<u32>> =
            compiled.into_iter().filter_map(located).collect();

        let chosen = record
            .minimize(|file, line| counted.get(file).is_some_and(|lines| lines.contains(&line)))?;
        messages::status(format_args!(
            "{} of {} cover as much as all",
            chosen.len(),
            count(record.tests().len(), "test")
        ));
        self.list.print(&chosen)
    }
}
