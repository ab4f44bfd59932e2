//! Which tests ran some lines, or a function.

use std::collections::BTreeMap;
use std::collections::hash_map::Entry;
use std::ops::RangeInclusive;

use foldhash::HashMap;

use super::column::Counts;
use super::model::{RecordedFunction, Test, TestRecord};
use crate::coverage::shape::{Regions, Shape};
use crate::coverage::{File, TestsByLine};
use crate::error::Result;

/// A record's functions by file, to list the tests of every line of many files.
pub struct LineIndex<'a> {
    record: &'a TestRecord,
    /// Which file each path that the compiler wrote stands for.
    located: HashMap<&'a [u8], Vec<u8>>,
    functions: HashMap<Vec<u8>, Vec<&'a RecordedFunction>>,
}

/// What the tests counted in a stretch of one file.
struct StretchCounts {
    /// Code that a test did not run still hides the code around it, as a lambda does.
    unrun: Regions,
    /// Tests mostly count alike, so each function's distinct counts are worked out once.
    distinct: Vec<Regions>,
    /// The tests that have each list of indices into `distinct`.
    alike: HashMap<Vec<usize>, Vec<usize>>,
}

impl TestRecord {
    /// The tests that ran any of `lines` in a wanted file, or `None` if there is no code there.
    /// A test ran a line if a report on that test alone would show it as covered.
    ///
    /// # Errors
    ///
    /// If a function's mapping is damaged.
    pub fn who_ran_lines(
        &self,
        is_wanted: impl Fn(&[u8]) -> bool,
        lines: RangeInclusive<u32>,
    ) -> Result<Option<Vec<&Test>>> {
        let functions = self.functions.iter().filter(|it| it.shape.files().any(&is_wanted));
        let stretch = StretchCounts::new(functions, &is_wanted, &lines)?;
        let overlaps =
            |run: &RangeInclusive<u32>| run.start() <= lines.end() && run.end() >= lines.start();
        if !stretch.unrun.clone().lines().iter().any(|(run, _)| overlaps(run)) {
            return Ok(None);
        }
        let ran = stretch.lines_run().filter(|(runs, _)| runs.iter().any(overlaps));
        let mut tests: Vec<usize> = ran.flat_map(|(_, tests)| tests).copied().collect();
        tests.sort_unstable();
        Ok(Some(tests.into_iter().map(|test| &self.tests()[test]).collect()))
    }

    /// The tests that ran any wanted function, or `None` if no function is wanted.
    pub fn who_ran_functions(&self, is_wanted: impl Fn(&Shape) -> bool) -> Option<Vec<&Test>> {
        let mut wanted = self.functions.iter().filter(|it| is_wanted(&it.shape)).peekable();
        wanted.peek()?;
        let mut ran = vec![false; self.tests().len()];
        wanted.flat_map(RecordedFunction::tests).for_each(|test| ran[test] = true);
        Some(self.tests().iter().zip(ran).filter_map(|(test, ran)| ran.then_some(test)).collect())
    }

    /// An index in which each file has the path that `locate` gives for it.
    pub fn line_index(&self, locate: impl Fn(&[u8]) -> Vec<u8>) -> LineIndex<'_> {
        let mut index =
            LineIndex { record: self, located: HashMap::default(), functions: HashMap::default() };
        for function in &self.functions {
            for path in function.shape.files() {
                let file = index.located.entry(path).or_insert_with(|| locate(path));
                let own = index.functions.entry(file.clone()).or_default();
                own.extend(
                    Some(function)
                        .filter(|it| !own.last().is_some_and(|last| std::ptr::eq(*last, *it))),
                );
            }
        }
        index
    }
}

impl TestsByLine for LineIndex<'_> {
    fn tests_by_line(&self, file: &File) -> BTreeMap<u32, Vec<&str>> {
        let functions = self.functions.get(file.path()).into_iter().flatten().copied();
        let is_it = |path: &[u8]| self.located[path] == file.path();
        // A damaged mapping gives no report, and so no file to ask about.
        let Ok(stretch) = StretchCounts::new(functions, is_it, &(1..=u32::MAX)) else {
            return BTreeMap::new();
        };
        let mut by_line: BTreeMap<u32, Vec<usize>> = BTreeMap::new();
        for (runs, tests) in stretch.lines_run() {
            runs.into_iter()
                .flatten()
                .for_each(|line| by_line.entry(line).or_default().extend(tests));
        }
        let named = |(line, mut tests): (u32, Vec<usize>)| {
            tests.sort_unstable();
            (line, tests.into_iter().map(|test| &*self.record.tests()[test].name).collect())
        };
        by_line.into_iter().map(named).collect()
    }
}

impl StretchCounts {
    fn new<'a>(
        functions: impl Iterator<Item = &'a RecordedFunction>,
        is_wanted: impl Fn(&[u8]) -> bool,
        lines: &RangeInclusive<u32>,
    ) -> Result<Self> {
        let (mut unrun, mut distinct) = (Regions::default(), Vec::new());
        let mut of_test: HashMap<u32, Vec<usize>> = HashMap::default();
        for RecordedFunction { shape, column, .. } in functions {
            let regions = shape.regions_at(&is_wanted, lines, None)?;
            if regions.is_empty() {
                continue;
            }
            unrun.extend(&regions);
            let mut seen: HashMap<&[u8], usize> = HashMap::default();
            for (test, counts) in column.entries() {
                if let Entry::Vacant(place) = seen.entry(counts) {
                    place.insert(distinct.len());
                    let counters = Counts::read(counts).counters;
                    distinct.push(shape.regions_at(&is_wanted, lines, Some(&counters))?);
                }
                of_test.entry(test).or_default().push(seen[counts]);
            }
        }
        unrun.dedup();
        let mut alike: HashMap<Vec<usize>, Vec<usize>> = HashMap::default();
        of_test
            .into_iter()
            .for_each(|(test, own)| alike.entry(own).or_default().push(test as usize));
        Ok(Self { unrun, distinct, alike })
    }

    /// The lines that each group of tests ran.
    fn lines_run(&self) -> impl Iterator<Item = (Vec<RangeInclusive<u32>>, &Vec<usize>)> {
        self.alike.iter().map(|(own, tests)| {
            let mut regions = self.unrun.clone();
            own.iter().for_each(|&index| regions.extend(&self.distinct[index]));
            (
                regions
                    .lines()
                    .into_iter()
                    .filter(|&(_, count)| count > 0)
                    .map(|(run, _)| run)
                    .collect(),
                tests,
            )
        })
    }
}
