//! Adds up counters. Each input is checked whole before any of it is added, so it counts whole or
//! not at all.
//!
//! Raw inputs are added to a sum per layout (`cache`). Those sums, and all other inputs, are
//! joined in a table (`by_name`), of which each kind of counter has its own.
//!
//! For wasm, the steps of an input are not inlined. A browser compiles a function whole, so one
//! that held them all would delay the first file and take 50 ms to optimize.

mod by_name;
mod cache;
mod combine;
mod finish;
mod traces;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use foldhash::HashMap;
use itertools::Itertools;
use profmill_layout::ByteOrder;
use profmill_layout::HeaderField::NumCounters;

pub use finish::CounterMerge;
pub use traces::TraceLimits;

pub(crate) use self::by_name::ByName;
use self::by_name::Names;
use self::cache::{Entry, LayoutCache};
use crate::account::fate::{Counted, Fate};
use crate::account::format::Format;
use crate::account::kind::{CounterKind, Kind};
use crate::binary::build_id::{BuildId, Builds};
use crate::binary::device::Device;
use crate::counters::builds::builds_of;
use crate::counters::indexed::{self, CheckedKeys, Origins};
use crate::counters::profile::{Extras, Profile};
use crate::counters::raw::correlate::Correlators;
use crate::counters::raw::{self, Context, Layout, Part, Run, RunSum};
use crate::counters::text;
use crate::counters::values::VALUE_BYTES;
use crate::error::{Remedy, Result, bail, error};
use crate::support::cursor::Cursor;
use crate::support::inflation::Inflation;
use crate::support::parallel::lock;
use crate::symbols::name::Name;

/// How to merge counters.
#[derive(Clone, Default)]
pub struct CounterOptions {
    /// The binaries of any correlated inputs.
    pub correlators: Correlators,
    /// Leave out a function with a counter above 2^56, and not its whole input.
    pub drop_corrupt_records: bool,
    /// New names for functions.
    pub renames: BTreeMap<Vec<u8>, Name>,
    /// How many temporal traces to keep.
    pub traces: TraceLimits,
}

#[derive(Default)]
pub(crate) struct CounterMerger {
    options: CounterOptions,
    builds: Builds,
    context: Context,
    layouts: LayoutCache,
    keys: CheckedKeys,
    tables: Mutex<BTreeMap<Group, Arc<Mutex<ByName>>>>,
}

/// What may be added together.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Group {
    /// `None` unless builds are kept apart.
    build: Option<BuildId>,
    /// `None` for a profile with no functions. A library that merely links the runtime writes
    /// one, with default flags, so it must go with any kind.
    kind: Option<CounterKind>,
}

impl CounterMerger {
    pub fn new(options: CounterOptions, builds: Builds) -> Self {
        let context = Context { correlators: options.correlators.clone(), ..Context::default() };
        Self { options, builds, context, ..Self::default() }
    }

    pub fn add(
        &self,
        format: Format,
        bytes: &[u8],
        weight: u64,
        inflation: &mut Inflation,
    ) -> Result<Fate> {
        match format {
            Format::Raw => {
                let fate = self.add_raw(bytes, weight, inflation);
                for entry in self.layouts.evict(bytes.len()) {
                    self.retire(entry, Names::Copied);
                }
                fate
            }
            Format::Indexed => self.add_indexed(bytes, weight, inflation),
            _ => match text::read(bytes, inflation)? {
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
            // A part with no records is correlated. If its build is not wanted, it can be skipped
            // without its binary, since no value data follows it.
            let mut ids = || BuildId::read_all(part.binary_ids.clone(), inflation);
            if part.records.bytes.is_empty()
                && ids()?.first().is_some_and(|id| !self.builds.wants(id))
            {
                continue;
            }
            let entry = self.layouts.get(&part, &self.context, inflation)?;
            if distinct.insert(Arc::as_ptr(&entry), entry.clone()).is_none() {
                inflation.hold(entry.layout().held, 1)?;
            } else {
                inflation.hold(part.header[NumCounters], 8)?;
            }
            let run = Run::read(&part, entry.layout(), &mut cursor, inflation)?;
            if self.builds.wants(&entry.layout().build) {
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
            match (counted.kind, self.group(layout).kind.map(Kind::Counters)) {
                (Some(one), Some(other)) if one != other && self.builds == Builds::Together => {
                    let error = error!(
                        Incompatible,
                        "it holds both {one} and {other} profiles, which cannot be added"
                    );
                    return Err(error.with_remedy(Remedy::KeepBuildsApart));
                }
                (known, kind) => counted.kind = known.or(kind),
            }
            if let Some(&(index, count)) =
                run.corrupt.first().filter(|_| !self.options.drop_corrupt_records)
            {
                let error = error!(
                    CorruptCounter,
                    "a counter of {} is {count}, above 2^56: the program probably overwrote it",
                    layout.functions[index].name
                );
                return Err(error.with_remedy(Remedy::DropCorruptRecords));
            }
        }

        let builds = runs.iter().map(|(entry, _)| &entry.layout().build);
        counted.builds = builds.unique().cloned().collect();
        // The account keeps this list for every input, and there may be 100,000.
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
                let sum = RunSum::of(&run, weight);
                inflation.kept +=
                    (sum.num_values() * VALUE_BYTES + size_of::<Name>() * corrupt.len()) as u64;
                lock(&self.table(self.group(layout))).add_sum(
                    layout,
                    &sum,
                    origins,
                    &corrupt,
                    Names::Copied,
                );
            }
        }
        for (group, first_calls) in first_calls {
            let trace = raw::trace(first_calls, weight).into_iter().collect();
            lock(&self.table(group)).traces.add(trace, 1);
        }
        Ok(Fate::Merged(counted))
    }

    #[cfg_attr(target_family = "wasm", inline(never))]
    fn add_indexed(&self, bytes: &[u8], weight: u64, inflation: &mut Inflation) -> Result<Fate> {
        let (mut digests, mut total) = (Vec::new(), 0);
        let indexed::File { version, records, rest } =
            indexed::File::parse(bytes, inflation, |record| {
                digests.push(self.keys.digest(record));
                total += record.total();
            })?;
        self.keys.check(&records, digests)?;
        let shapes = records.iter().map(|r| [r.name_md5, r.hash, r.counters().len() as u64]);
        let has_uniformity = || {
            records
                .iter()
                .any(|record| record.extras.as_deref().is_some_and(Extras::has_uniformity))
        };
        let kind = CounterKind::new(rest.flags, Device::of(&rest.binary_ids, has_uniformity));
        let builds = builds_of(&rest.binary_ids, kind, shapes);
        let kind = (!records.is_empty()).then_some(kind);
        let counted = Counted { builds, total, ..Counted::new(Format::Indexed, version, None) };
        self.add_named(counted, kind, weight, rest, inflation, |table| {
            table.add_records(records, weight)
        })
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
        let builds = builds_of(&[], profile.kind(), shapes);
        let kind = (!functions.is_empty()).then(|| profile.kind());
        let counted = Counted { builds, total, ..Counted::new(Format::Text, 0, None) };
        self.add_named(counted, kind, weight, profile, inflation, |table| {
            table.add_functions(functions, weight)
        })
    }

    /// Adds an input whose records carry their own names. `rest` is all but those records.
    fn add_named(
        &self,
        mut counted: Counted,
        kind: Option<CounterKind>,
        weight: u64,
        rest: Profile,
        inflation: &mut Inflation,
        add_records: impl FnOnce(&mut ByName),
    ) -> Result<Fate> {
        let builds = &counted.builds;
        if !builds.iter().any(|build| self.builds.wants(build)) {
            return Ok(Fate::OtherBuild);
        }
        if builds.len() > 1 && matches!(self.builds, Builds::Apart | Builds::Matching(_)) {
            bail!(
                Incompatible,
                "it is a merge of {} builds and does not say which counts are whose; \
                 split the raw profiles instead",
                builds.len()
            );
        }
        counted.total = counted.total.saturating_mul(weight.into());
        counted.kind = kind.map(Kind::Counters);
        let table = self.table(Group {
            build: self.builds.key(&builds[0]).filter(|_| builds.len() == 1),
            kind,
        });
        let mut table = lock(&table);
        let size = table.size;
        table.add_rest(rest, Origins::of(counted.format, counted.version), weight);
        add_records(&mut table);
        inflation.kept += table.size - size;
        Ok(Fate::Merged(counted))
    }

    fn group(&self, layout: &Layout) -> Group {
        Group {
            build: self.builds.key(&layout.build),
            kind: (!layout.functions.is_empty()).then_some(layout.kind),
        }
    }

    fn table(&self, group: Group) -> Arc<Mutex<ByName>> {
        let new = || Arc::new(Mutex::new(ByName::new(self.options.traces)));
        lock(&self.tables).entry(group).or_insert_with(new).clone()
    }

    /// Moves the sum of a layout that has left the cache into its table, and returns the layout.
    fn retire(&self, entry: Entry, names: Names) -> Option<Layout> {
        let origins = Origins::of(Format::Raw, entry.raw_version);
        let (layout, sum) = entry.into_sum()?;
        lock(&self.table(self.group(&layout))).add_sum(&layout, &sum, origins, &[], names);
        Some(layout)
    }
}
