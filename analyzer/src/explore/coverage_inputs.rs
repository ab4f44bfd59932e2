//! All that a viewer counts coverage from. It keeps these, because source that comes later, or the
//! choice of one test, changes the count.

use bstr::ByteSlice;
use foldhash::HashSet;
use itertools::Itertools;
use serde::Serialize;

use super::given_sources::GivenSources;
use crate::counters::merge::CounterMerge;
use crate::coverage::{Config, Coverage, LineCoverage, Mappings, Patch, Project, SourceTree};
use crate::error::{Result, bail};
use crate::record::{LineIndex, Test, TestRecord, Verdict};

/// What a [`Coverage`] is made from, and what it is compared with.
#[derive(Default)]
pub struct CoverageInputs {
    /// Those of the binaries.
    pub mappings: Mappings,
    /// One for each build.
    pub merges: Vec<CounterMerge>,
    /// The sum of the lcov files.
    pub lcov: LineCoverage,
    /// The source, as far as it is known.
    pub sources: GivenSources,
    /// The project's `profmill.toml`.
    pub config: Config,
    /// The change that is under review.
    pub patch: Option<Patch>,
    /// The coverage before that change.
    pub baseline: Option<LineCoverage>,
    record: Option<TestRecord>,
}

/// One test of a record.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct TestRow<'a> {
    /// No two have the same.
    pub name: &'a str,
    /// Whether it is known to have failed.
    pub has_failed: bool,
}

impl CoverageInputs {
    /// Takes the mappings and the merges from `record`, in place of any others.
    pub fn set_record(&mut self, record: TestRecord) {
        (self.mappings, self.merges) = (record.mappings(), record.merges());
        self.record = Some(record);
    }

    /// The path of each file, as it was compiled.
    pub fn paths(&self) -> impl Iterator<Item = &[u8]> {
        self.mappings.paths().chain(self.lcov.files().map(|(path, _)| path))
    }

    /// Counts what the record's test of this name ran, or else all that ran.
    ///
    /// # Errors
    ///
    /// There is no such test, or as for [`Coverage::of_project`].
    pub fn count(&self, test: Option<&str>) -> Result<Coverage> {
        let of_test = test.map(|name| self.merges_of(name)).transpose()?;
        let root = self.sources.root();
        let project = Project {
            tree: &self.sources,
            root: root.map(Vec::from),
            here: self.start_of_names(),
            filter: Some(&|name, path| self.config.wants(root, name, path)),
            keep: self.config.keeps(),
            ..Project::default()
        };
        let merges = of_test.as_ref().unwrap_or(&self.merges);
        Coverage::of_project(&self.mappings, merges, self.lcov.clone(), &project)
    }

    /// The record's tests, in order of name.
    pub fn tests(&self) -> Vec<TestRow<'_>> {
        self.record.iter().flat_map(TestRecord::tests).map(TestRow::of).collect()
    }

    /// The tests that ran a line of the file at `path`, or `None` if it has no code in the record.
    ///
    /// # Errors
    ///
    /// A function's mapping is damaged.
    pub fn tests_at(&self, path: &str, line: u32) -> Result<Option<Vec<TestRow<'_>>>> {
        let Some(record) = &self.record else { return Ok(None) };
        let spellings: HashSet<&[u8]> =
            self.paths().filter(|own| self.sources.locate(own).to_str_lossy() == path).collect();
        let tests = record.who_ran_lines(|own| spellings.contains(own), line..=line)?;
        Ok(tests.map(|tests| tests.into_iter().map(TestRow::of).collect()))
    }

    /// The tests of every line, if there is a record.
    pub fn line_index(&self) -> Option<LineIndex<'_>> {
        Some(self.record.as_ref()?.line_index(|path| self.sources.locate(path)))
    }

    fn merges_of(&self, name: &str) -> Result<Vec<CounterMerge>> {
        let has_it = |record: &&TestRecord| record.tests().iter().any(|test| test.name == name);
        let Some(mut record) = self.record.as_ref().filter(has_it).cloned() else {
            bail!(Incompatible, "there is no test named {name}");
        };
        record.retain_tests(|test| test.name == name);
        Ok(record.merges())
    }

    /// A patch and a baseline name files from the top of the project, and so tell where that is.
    fn start_of_names(&self) -> Option<Vec<u8>> {
        let baseline = self.baseline.iter().flat_map(LineCoverage::files).map(|(name, _)| name);
        let names: HashSet<&[u8]> =
            self.patch.iter().flat_map(Patch::names).chain(baseline).collect();
        let paths = self.paths().map(|path| self.sources.locate(path)).collect_vec();
        let starts = paths.iter().filter_map(|path| {
            let mut steps = [0].into_iter().chain(path.find_iter("/").map(|at| at + 1));
            steps.find(|&at| names.contains(&path[at..])).map(|at| &path[..at])
        });
        let commonest = starts.counts().into_iter().max_by_key(|&(start, files)| (files, start));
        commonest.map(|(start, _)| start.to_vec())
    }
}

impl<'a> TestRow<'a> {
    fn of(test: &'a Test) -> Self {
        Self { name: &test.name, has_failed: test.verdict == Verdict::Failed }
    }
}
