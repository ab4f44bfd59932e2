//! Takes in the profiles of tests, and keeps the functions that ran.

use std::collections::{BTreeSet, VecDeque};

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use profmill_layout::{ByteOrder, Flags};
use rayon::prelude::*;

use super::catalog::{Catalog, Key};
use super::column::{Column, Counts};
use super::model::{Contents, RecordedFunction, Test, TestRecord, Verdict};
use crate::account::format::Format;
use crate::binary::build_id::BuildId;
use crate::counters::raw::{Context, Layout, Part, Run, Signature};
use crate::error::{Result, bail};
use crate::input::{HEAD_BYTES, identify};
use crate::support::cursor::Cursor;
use crate::support::inflation::Inflation;

/// The layouts that were used least lately are dropped once all of them take more than this.
const LAYOUT_BUDGET: usize = 256 << 20;

/// A column of under this many bytes is not worth adding up early.
const SMALL_COLUMN: usize = 4096;

/// Makes a [`TestRecord`]. Its memory follows the number of tests and the functions that each ran,
/// not the number or size of their profiles.
#[derive(Default)]
pub struct Recorder {
    tests: IndexMap<String, Taken, RandomState>,
    builds: IndexSet<BuildId, RandomState>,
    /// By the index of the build, since two programs may have different functions of one key.
    columns: IndexMap<(usize, Key), GrowingColumn, RandomState>,
    /// The latest first.
    layouts: VecDeque<Known>,
    context: Context,
    contents: Contents,
}

#[derive(Default)]
struct Taken {
    verdict: Verdict,
    builds: BTreeSet<usize>,
    lost_a_profile: bool,
}

#[derive(Default)]
struct GrowingColumn {
    column: Column,
    /// Its size when the entries of each test were last added up.
    sorted_size: usize,
}

struct Known {
    key: u64,
    signature: Signature,
    layout: Layout,
    memory_size: usize,
}

/// The functions that ran in one part of a profile.
struct Ran {
    build: BuildId,
    /// Each with the end of its counts in `counts`.
    functions: Vec<(Key, usize)>,
    counts: Vec<u8>,
}

impl Recorder {
    /// Adds one raw profile to `test`. It counts whole or not at all.
    ///
    /// # Errors
    ///
    /// If it is empty, damaged, not raw, or from a PGO build. The test is then [`Test::is_partial`].
    pub fn add(&mut self, test: &str, profile: &[u8]) -> Result<()> {
        let parts = self.read(profile);
        let entry = self.tests.entry(test.to_owned());
        let (index, taken) = (entry.index() as u32, entry.or_default());
        taken.lost_a_profile |= parts.is_err();
        for Ran { build, functions, counts } in parts? {
            let (build, _) = self.builds.insert_full(build);
            taken.builds.insert(build);
            let mut start = 0;
            for (key, end) in functions {
                let GrowingColumn { column, sorted_size } =
                    self.columns.entry((build, key)).or_default();
                column.push(index, &counts[std::mem::replace(&mut start, end)..end]);
                // A test may start a program thousands of times.
                if column.as_bytes().len() > SMALL_COLUMN.max(4 * *sorted_size) {
                    *column = Column::sorted(column.entries());
                    *sorted_size = column.as_bytes().len();
                }
            }
        }
        Ok(())
    }

    /// Says how `test` ended. It is then in the record, even if it left no profile.
    pub fn judge(&mut self, test: &str, verdict: Verdict) {
        self.tests.entry(test.to_owned()).or_default().verdict = verdict;
    }

    /// The builds that have left a profile so far.
    pub fn builds(&self) -> impl Iterator<Item = &BuildId> {
        self.builds.iter()
    }

    /// Drops the counts of the builds that are not in `catalog`, and returns the tests that had any.
    /// It drops none if a program has no build ID, since any build could be that one.
    pub fn leave_out_other_builds(&mut self, catalog: &Catalog) -> Vec<String> {
        if catalog.programs.iter().any(|program| program.is_mapped && program.id.is_none()) {
            return Vec::new();
        }
        let program_of = self.programs(catalog);
        self.columns.retain(|&(build, _), _| program_of[build].is_some());
        let tests = self
            .tests
            .iter()
            .filter(|(_, it)| it.builds.iter().any(|&build| program_of[build].is_none()));
        tests.map(|(name, _)| name.clone()).collect()
    }

    /// Gives the counts to the functions of `catalog`. Those of other functions are left out.
    pub fn finish(self, catalog: &Catalog) -> TestRecord {
        let program_of = self.programs(catalog);
        let (mut tests, mut places) = (Vec::new(), vec![0; self.tests.len()]);
        let by_name = self.tests.into_iter().enumerate().sorted_by(|a, b| a.1.0.cmp(&b.1.0));
        for (index, (name, Taken { verdict, builds, lost_a_profile })) in by_name {
            let programs = builds.iter().map(|&build| program_of[build]);
            let is_partial = lost_a_profile || programs.clone().any(|program| program.is_none());
            places[index] = tests.len() as u32;
            tests.push(Test {
                name,
                verdict,
                programs: programs.flatten().sorted().collect(),
                is_partial,
            });
        }

        let mut columns = vec![Vec::new(); catalog.shapes.len()];
        for ((build, key), growing) in self.columns {
            if let Some(function) = catalog.find(program_of[build], key) {
                columns[function].push(growing.column);
            }
        }
        let function = |(index, columns): (usize, Vec<Column>)| {
            let entries = columns.iter().flat_map(Column::entries);
            let column =
                Column::sorted(entries.map(|(test, counts)| (places[test as usize], counts)));
            let (shape, program) = (catalog.shapes.keys()[index].clone(), catalog.shapes[index]);
            RecordedFunction { shape, program, column }
        };
        let mut functions: Vec<_> = columns.into_par_iter().enumerate().map(function).collect();
        // A file's functions then lie in few blocks.
        functions.par_sort_by(|a, b| a.shape.files.first().cmp(&b.shape.files.first()));
        let contents = Contents { tests, programs: catalog.programs.clone(), ..self.contents };
        TestRecord { contents, functions, checksums: catalog.checksums.clone() }
    }

    /// For each build, its index in `catalog`.
    fn programs(&self, catalog: &Catalog) -> Vec<Option<usize>> {
        let programs = catalog.programs.iter().enumerate().rev();
        let by_id: HashMap<&str, usize> =
            programs.filter_map(|(index, program)| Some((program.id.as_deref()?, index))).collect();
        self.builds.iter().map(|build| by_id.get(&*build.to_string()).copied()).collect()
    }

    fn read(&mut self, profile: &[u8]) -> Result<Vec<Ran>> {
        let inflation = &mut Inflation::of(profile);
        let head = &profile[..profile.len().min(HEAD_BYTES)];
        match identify("", head).format(head)? {
            Some(Format::Raw) => {}
            None => bail!(Truncated, "it is empty: its program was probably killed"),
            Some(_) => bail!(
                Unsupported,
                "a test's coverage is taken from raw profiles, and this is not one"
            ),
        }
        let mut cursor = Cursor::new(profile, ByteOrder::Little);
        let mut parts = Vec::new();
        while let Some(part) = Part::next(&mut cursor, inflation)? {
            if part.flags.has(Flags::IR) {
                bail!(Incompatible, "it is from a PGO build, whose counters do not map to source");
            }
            let layout = self.layout(&part, inflation)?;
            let run = Run::read(&part, layout, &mut cursor, inflation)?;
            if let Some(&(index, count)) = run.corrupt.first() {
                let name = &layout.functions[index].name;
                bail!(
                    CorruptCounter,
                    "a counter of {name} is {count}: the program probably overwrote it"
                );
            }
            if !layout.functions.is_empty() {
                parts.push(Ran::of(&run, layout));
                self.contents.raw_version = self.contents.raw_version.max(part.version.number);
                self.contents.single_byte |= part.flags.has(Flags::SINGLE_BYTE);
            }
        }
        Ok(parts)
    }

    fn layout(&mut self, part: &Part, inflation: &mut Inflation) -> Result<&Layout> {
        let key = Signature::key(part);
        let fits = |known: &Known| known.key == key && known.signature.matches(part);
        let found = self.layouts.iter().position(fits).and_then(|at| self.layouts.remove(at));
        let known = match found {
            Some(known) => known,
            None => {
                let layout = Layout::decode(part, &self.context, inflation)?;
                let signature = Signature::new(part);
                let memory_size = layout.memory_size() + signature.memory_size();
                let mut total = memory_size;
                self.layouts.retain(|known| {
                    total += known.memory_size;
                    total <= LAYOUT_BUDGET
                });
                Known { key, signature, layout, memory_size }
            }
        };
        self.layouts.push_front(known);
        Ok(&self.layouts[0].layout)
    }
}

impl Ran {
    fn of(run: &Run, layout: &Layout) -> Self {
        let (mut functions, mut counts) = (Vec::new(), Vec::new());
        for function in &layout.functions {
            let counters = run.counters[function.counts(layout.flags)].iter();
            let counters = counters.map(|&count| u64::from_le_bytes(count));
            if counters.clone().any(|count| count != 0) {
                Counts::write(counters, &run.bitmap[function.bitmap()], &mut counts);
                functions.push(((function.name.md5(), function.hash), counts.len()));
            }
        }
        Self { build: layout.build.clone(), functions, counts }
    }
}
