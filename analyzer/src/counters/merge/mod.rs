//! Merging. A [`Merger`] takes inputs from any number of threads, in any order, and its result
//! depends only on which inputs it took.
//!
//! Each input is checked whole before any of it is added, so it counts whole or not at all.
//! Raw inputs are added to a sum per layout (`cache`). Those sums, and all other inputs, are
//! joined by name in a table (`table`). There is a table for each kind of counter, so that which
//! kind wins need not be known until the end.
//!
//! For wasm, the steps of an input are not inlined. A browser compiles a function whole, so one
//! that held them all would delay the first file and take 50 ms to optimize.

mod cache;
mod combine;
mod finish;
mod table;
mod traces;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use foldhash::HashMap;
use itertools::Itertools;
use profmill_layout::ByteOrder;
use profmill_layout::HeaderField::NumCounters;

pub use combine::Conflict;
pub use finish::{Merge, Merged, Mismatch};
pub use traces::TraceLimits;

use self::cache::{Entry, LayoutCache};
pub(crate) use self::table::Table;
use crate::account::kind::Kind;
use crate::account::{Counted, Fate};
use crate::binary::build_id::BuildId;
use crate::binary::device::Device;
use crate::counters::indexed::{self, CheckedKeys, Origins};
use crate::counters::profile::{Extras, Profile};
use crate::counters::raw::correlate::Correlator;
use crate::counters::raw::{self, Context, Layout, Part, Run, Sum};
use crate::counters::text;
use crate::counters::values::VALUE_BYTES;
use crate::error::{Result, bail};
use crate::input::format::Format;
use crate::support::cursor::Cursor;
use crate::support::inflation::Inflation;
use crate::support::parallel::lock;
use crate::symbols::name::Name;

/// How to merge.
#[derive(Default)]
pub struct MergeOptions {
    /// The binaries of any correlated inputs.
    pub correlators: Vec<Correlator>,
    /// Leave out a function with a counter above 2^56, and not its whole input.
    pub drop_corrupt_records: bool,
    /// Keep a result for each build that [`BuildId::starts_with`] this.
    /// `None` adds all builds together.
    pub builds: Option<String>,
    /// Count only inputs of this kind. `None` takes the kind that most inputs have.
    pub kind: Option<Kind>,
    /// New names for functions.
    pub renames: BTreeMap<Vec<u8>, Name>,
    /// How many temporal traces to keep.
    pub traces: TraceLimits,
}

/// Adds up profiles of any format and version.
///
/// ```
/// use profmill_analyzer::{Fate, Merger};
///
/// let merger = Merger::default();
/// for weight in [1, 10] {
///     assert!(matches!(merger.add(b"main\n0x1234\n2\n1\n5\n", weight), Fate::Merged(_)));
/// }
/// let merged = merger.finish()?.into_one();
/// assert_eq!(merged.profile.functions[0].counters, [11, 55]);
/// # Ok::<(), profmill_analyzer::Error>(())
/// ```
#[derive(Default)]
pub struct Merger {
    options: MergeOptions,
    context: Context,
    layouts: LayoutCache,
    keys: CheckedKeys,
    tables: Mutex<BTreeMap<Group, Arc<Mutex<Table>>>>,
    inputs_by_kind: Mutex<BTreeMap<Kind, usize>>,
}

/// What may be added together.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Group {
    /// `None` unless builds are kept apart.
    build: Option<BuildId>,
    /// `None` for a profile with no functions. A library that merely links the runtime writes
    /// one, with default flags, so it must go with any kind.
    kind: Option<Kind>,
}

impl Merger {
    /// A merger with nothing in it.
    pub fn new(mut options: MergeOptions) -> Self {
        let context =
            Context { correlators: std::mem::take(&mut options.correlators), ..Context::default() };
        Self { options, context, ..Self::default() }
    }

    /// Adds one input `weight` times, or none of it.
    ///
    /// This uses rayon's threads and may wait for another caller, so do not call it from them.
    pub fn add(&self, bytes: &[u8], weight: u64) -> Fate {
        self.add_within(bytes, weight, &mut Inflation::of(bytes))
    }

    /// As [`Self::add`], for an input that the caller has inflated from `stored_size` bytes.
    /// It may grow only as far as that size allows.
    pub fn add_inflated(&self, plain: &[u8], stored_size: usize, weight: u64) -> Fate {
        self.add_within(plain, weight, &mut Inflation::of_size(stored_size as u64))
    }

    pub(crate) fn add_within(&self, bytes: &[u8], weight: u64, inflation: &mut Inflation) -> Fate {
        let fate = self.try_add(bytes, weight, inflation).unwrap_or_else(Fate::Rejected);
        if let Fate::Merged(Counted { kind: Some(kind), .. }) = fate {
            *lock(&self.inputs_by_kind).entry(kind).or_default() += 1;
        }
        fate
    }

    fn try_add(&self, bytes: &[u8], weight: u64, inflation: &mut Inflation) -> Result<Fate> {
        let (bytes, format) = inflation.gunzip(bytes, Format::detect)?;
        match format {
            None => Ok(Fate::Empty),
            Some(Format::Raw) => {
                let fate = self.add_raw(&bytes, weight, inflation);
                for entry in self.layouts.evict(bytes.len()) {
                    self.fold(entry, true);
                }
                fate
            }
            Some(Format::Indexed) => {
                self.add_indexed(indexed::File::parse(&bytes, inflation)?, weight, inflation)
            }
            Some(_) => match text::read(&bytes, inflation)? {
                profile if profile == Profile::default() => Ok(Fate::Empty),
                profile => self.add_text(profile, weight, inflation),
            },
        }
    }

    fn add_raw(&self, bytes: &[u8], weight: u64, inflation: &mut Inflation) -> Result<Fate> {
        let mut cursor = Cursor::new(bytes, ByteOrder::Little);
        let mut runs: Vec<(Arc<Entry>, Run)> = Vec::new();
        let mut only_fillers = true;
        // Runs that were joined with `cat` have one layout in memory between them.
        let mut distinct = HashMap::default();
        while let Some(part) = Part::next(&mut cursor, inflation)? {
            only_fillers &= part.is_filler();
            // A correlated profile of another build has no value data to pass, and needs no binary.
            let mut ids = || BuildId::read_all(part.binary_ids.clone(), inflation);
            if part.records.bytes.is_empty() && ids()?.first().is_some_and(|id| !self.wants(id)) {
                continue;
            }
            let entry = self.layouts.get(&part, &self.context, inflation)?;
            if distinct.insert(Arc::as_ptr(&entry), entry.clone()).is_none() {
                inflation.hold(entry.layout().held, 1)?;
            } else {
                inflation.hold(part.header[NumCounters], 8)?;
            }
            let run = Run::read(&part, entry.layout(), &mut cursor, inflation)?;
            if self.wants(&entry.layout().build) {
                runs.push((entry, run));
            }
        }
        if only_fillers {
            return Ok(Fate::Empty);
        }
        let Some((first, _)) = runs.first() else { return Ok(Fate::OtherBuild) };
        let mut counted = Counted::new(Format::Raw, first.raw_version, None);
        for (entry, run) in &runs {
            let layout = entry.layout();
            match (counted.kind, self.group(layout).kind) {
                (Some(one), Some(other)) if one != other && self.options.builds.is_none() => bail!(
                    Incompatible,
                    "it holds both {one} and {other} profiles, which cannot be added; \
                     split them with --by-build-id"
                ),
                (known, kind) => counted.kind = known.or(kind),
            }
            if let Some(&(index, count)) =
                run.corrupt.first().filter(|_| !self.options.drop_corrupt_records)
            {
                bail!(
                    CorruptCounter,
                    "a counter of {} is {count}, above 2^56: the program probably overwrote it; \
                     --drop-corrupt-records leaves out such functions alone",
                    layout.functions[index].name
                );
            }
        }

        let builds = runs.iter().map(|(entry, _)| &entry.layout().build);
        counted.builds = builds.unique().cloned().collect();
        // There is one of these for each of maybe 100,000 inputs.
        counted.builds.shrink_to_fit();
        let mut first_calls: BTreeMap<Group, Vec<(u64, u64)>> = BTreeMap::new();
        for (entry, mut run) in runs {
            let layout = entry.layout();
            counted.total = counted.total.saturating_add(run.total.saturating_mul(weight.into()));
            if !run.first_calls.is_empty() {
                first_calls.entry(self.group(layout)).or_default().append(&mut run.first_calls);
            }
            if run.corrupt.is_empty() {
                inflation.kept += (entry.add(&run, weight) * VALUE_BYTES) as u64;
            } else {
                let corrupt = run.corrupt.iter().map(|&(index, _)| index).collect_vec();
                counted
                    .dropped
                    .extend(corrupt.iter().map(|&index| layout.functions[index].name.clone()));
                let origins = Origins::of(Format::Raw, entry.raw_version);
                let sum = Sum::of(&run, weight);
                inflation.kept +=
                    (sum.num_values() * VALUE_BYTES + size_of::<Name>() * corrupt.len()) as u64;
                lock(&self.table(self.group(layout)))
                    .add_sum(layout, &sum, origins, &corrupt, true);
            }
        }
        for (group, first_calls) in first_calls {
            let trace = raw::trace(first_calls, weight).into_iter().collect();
            lock(&self.table(group)).traces.add(trace, 1);
        }
        Ok(Fate::Merged(counted))
    }

    #[cfg_attr(target_family = "wasm", inline(never))]
    fn add_indexed(
        &self,
        file: indexed::File,
        weight: u64,
        inflation: &mut Inflation,
    ) -> Result<Fate> {
        let indexed::File { version, records, rest } = file;
        self.keys.check(&records)?;
        let shapes = records.iter().map(|r| [r.name_md5, r.hash, r.counters().len() as u64]);
        let total = records.iter().map(indexed::Record::total).sum();
        let has_uniformity = || {
            records
                .iter()
                .any(|record| record.extras.as_deref().is_some_and(Extras::has_uniformity))
        };
        let kind = Kind::new(rest.flags, Device::of(&rest.binary_ids, has_uniformity));
        let builds = BuildId::of_profile(&rest.binary_ids, kind, shapes);
        let kind = (!records.is_empty()).then_some(kind);
        let counted = Counted { builds, total, ..Counted::new(Format::Indexed, version, kind) };
        self.add_named(counted, weight, rest, inflation, |table| table.add_records(records, weight))
    }

    #[cfg_attr(target_family = "wasm", inline(never))]
    fn add_text(
        &self,
        mut profile: Profile,
        weight: u64,
        inflation: &mut Inflation,
    ) -> Result<Fate> {
        let functions = std::mem::take(&mut profile.functions);
        let shapes = functions.iter().map(|f| [f.name.md5(), f.hash, f.counters.len() as u64]);
        let total = functions.iter().map(|function| function.total()).sum();
        let builds = BuildId::of_profile(&[], profile.kind(), shapes);
        let kind = (!functions.is_empty()).then(|| profile.kind());
        let counted = Counted { builds, total, ..Counted::new(Format::Text, 0, kind) };
        self.add_named(counted, weight, profile, inflation, |table| {
            table.add_functions(functions, weight)
        })
    }

    /// Adds an input whose records carry their own names. `rest` is all but those records.
    fn add_named(
        &self,
        mut counted: Counted,
        weight: u64,
        rest: Profile,
        inflation: &mut Inflation,
        add_records: impl FnOnce(&mut Table),
    ) -> Result<Fate> {
        let builds = &counted.builds;
        if !builds.iter().any(|build| self.wants(build)) {
            return Ok(Fate::OtherBuild);
        }
        if builds.len() > 1 && self.options.builds.is_some() {
            bail!(
                Incompatible,
                "it is a merge of {} builds and does not say which counts are whose; \
                 split the raw profiles instead",
                builds.len()
            );
        }
        counted.total = counted.total.saturating_mul(weight.into());
        let group = Group {
            build: self.options.builds.as_ref().map(|_| builds[0].clone()),
            kind: counted.kind,
        };
        let table = self.table(group);
        let mut table = lock(&table);
        let size = table.size;
        table.add_rest(rest, Origins::of(counted.format, counted.version), weight);
        add_records(&mut table);
        inflation.kept += table.size - size;
        Ok(Fate::Merged(counted))
    }

    fn wants(&self, build: &BuildId) -> bool {
        self.options.builds.as_ref().is_none_or(|prefix| build.starts_with(prefix))
    }

    fn group(&self, layout: &Layout) -> Group {
        Group {
            build: self.options.builds.as_ref().map(|_| layout.build.clone()),
            kind: (!layout.functions.is_empty()).then_some(layout.kind),
        }
    }

    fn table(&self, group: Group) -> Arc<Mutex<Table>> {
        let new = || Arc::new(Mutex::new(Table::new(self.options.traces)));
        lock(&self.tables).entry(group).or_insert_with(new).clone()
    }

    /// Moves a layout's sum into its table. With `copy_names`, the table keeps none of the
    /// layout's memory alive.
    fn fold(&self, entry: Entry, copy_names: bool) {
        let origins = Origins::of(Format::Raw, entry.raw_version);
        if let Some((layout, sum)) = entry.into_sum() {
            lock(&self.table(self.group(&layout))).add_sum(&layout, &sum, origins, &[], copy_names);
        }
    }
}
