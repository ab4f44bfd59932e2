//! A record in memory.

use std::collections::BTreeMap;

use foldhash::HashMap;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::catalog::Program;
use super::column::Column;
use crate::coverage::shape::{Shape, SourceSums};

/// What each test counted in each function. It needs no binary to say which tests ran a line.
#[derive(Clone, Debug, PartialEq)]
pub struct TestRecord {
    pub(super) contents: Contents,
    pub(super) functions: Vec<RecordedFunction>,
    pub(super) checksums: SourceSums,
}

/// What a record has of its tests and programs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Contents {
    /// In order of name.
    pub tests: Vec<Test>,
    pub programs: Vec<Program>,
    /// The newest version among the raw profiles, which says how MC/DC bitmaps are numbered.
    pub raw_version: u32,
    /// Whether each counter says only that its code ran.
    pub single_byte: bool,
}

/// One test, with the programs that it started.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Test {
    /// No two in a record have the same.
    pub name: String,
    /// How it ended.
    pub verdict: Verdict,
    /// The programs that it ran, as indices into [`TestRecord::programs`].
    pub programs: Vec<usize>,
    /// Whether it may have run code that the record does not show: it ran a program that is not
    /// among those, or one of its profiles was damaged.
    pub is_partial: bool,
}

/// How a test ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// Nobody said.
    #[default]
    Unknown,
    /// It passed.
    Passed,
    /// It failed, in at least one of its tries.
    Failed,
}

/// One function, whether or not a test ran it.
#[derive(Clone, Debug, PartialEq)]
pub struct RecordedFunction {
    /// Its name and its place in the source.
    pub shape: Shape,
    /// The first program that has it.
    pub(super) program: usize,
    pub(super) column: Column,
}

impl RecordedFunction {
    /// The tests that ran it, as indices into [`TestRecord::tests`].
    pub fn tests(&self) -> impl Iterator<Item = usize> {
        self.column.entries().map(|(test, _)| test as usize)
    }
}

impl TestRecord {
    /// The tests, in order of name.
    pub fn tests(&self) -> &[Test] {
        &self.contents.tests
    }

    /// The programs that were tested.
    pub fn programs(&self) -> &[Program] {
        &self.contents.programs
    }

    /// The functions of those programs.
    pub fn functions(&self) -> &[RecordedFunction] {
        &self.functions
    }

    /// Drops the tests that are not wanted, with their counts.
    pub fn retain_tests(&mut self, is_wanted: impl Fn(&Test) -> bool) {
        let mut next = 0..;
        let places: Vec<Option<u32>> =
            self.tests().iter().map(|it| is_wanted(it).then(|| next.next())?).collect();
        self.contents.tests.retain(is_wanted);
        self.functions.par_iter_mut().for_each(|RecordedFunction { column, .. }| {
            let kept = column
                .entries()
                .filter_map(|(test, counts)| Some((places[test as usize]?, counts)));
            *column = Column::sorted(kept);
        });
    }

    /// Drops the functions that are not wanted.
    pub fn retain_functions(&mut self, is_wanted: impl Fn(&Shape) -> bool) {
        self.functions.retain(|function| is_wanted(&function.shape));
    }

    /// Adds each test of `earlier` that `is_kept`, with its counts in the functions whose shapes are
    /// unchanged. A test that both records have gets the sum.
    pub fn keep_from(&mut self, earlier: &Self, is_kept: impl Fn(&Test) -> bool) {
        let programs = self.programs().iter().enumerate();
        let by_path: HashMap<&str, usize> = programs.map(|(at, it)| (&*it.path, at)).collect();
        let mut all: BTreeMap<&str, Test> =
            self.tests().iter().map(|it| (&*it.name, it.clone())).collect();
        let kept: Vec<Option<&Test>> =
            earlier.tests().iter().map(|it| Some(it).filter(|it| is_kept(it))).collect();
        for old in kept.iter().flatten() {
            let test = all
                .entry(&old.name)
                .or_insert_with(|| Test { programs: Vec::new(), ..(*old).clone() });
            test.programs.extend(
                old.programs.iter().filter_map(|&it| by_path.get(&*earlier.programs()[it].path)),
            );
            test.programs.sort_unstable();
            test.programs.dedup();
            test.is_partial |= old.is_partial;
        }
        let tests: Vec<Test> = all.into_values().collect();
        let place = |test: Option<&Test>| {
            let name = &test?.name;
            Some(tests.partition_point(|it| it.name < *name) as u32)
        };
        let places: [Vec<Option<u32>>; 2] = [
            self.tests().iter().map(Some).map(place).collect(),
            kept.into_iter().map(place).collect(),
        ];

        let columns: HashMap<&Shape, &Column> =
            earlier.functions.iter().map(|function| (&function.shape, &function.column)).collect();
        self.functions.par_iter_mut().for_each(|function| {
            let both = [Some(&function.column), columns.get(&function.shape).copied()];
            let entries = both.into_iter().zip(&places).flat_map(|(column, places)| {
                let entries = column.into_iter().flat_map(Column::entries);
                entries.filter_map(|(test, counts)| Some((places[test as usize]?, counts)))
            });
            function.column = Column::sorted(entries);
        });
        self.contents.tests = tests;
        self.contents.raw_version = self.contents.raw_version.max(earlier.contents.raw_version);
        self.contents.single_byte |= earlier.contents.single_byte;
    }
}
