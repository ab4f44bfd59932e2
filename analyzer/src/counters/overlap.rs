//! `overlap`: how alike two profiles are once each is scaled to a total of one,
//! in the words of `llvm-profdata overlap`.

use std::cell::LazyCell;
use std::io::{self, Write};
use std::sync::OnceLock;

use foldhash::{HashMap, HashSet};
use itertools::{EitherOrBoth, Itertools};
use profmill_layout::ValueKind;
use rayon::prelude::*;

use crate::counters::merge::ByName;
use crate::counters::profile::{Function, Profile};
use crate::counters::values::Sites;
use crate::support::print::put;

/// What to compare, and which functions to report one by one.
#[derive(Clone, Debug, Default)]
pub struct OverlapOptions {
    /// Compare the context-sensitive records of IR profiles.
    pub context_sensitive: bool,
    /// Report the functions whose names contain this.
    pub function: Option<String>,
    /// Report the functions with a counter of at least this in the test profile.
    pub value_cutoff: Option<u64>,
}

/// One figure for the counters, then one for each kind of value site.
type ByCountKind = [f64; 4];

const LABELS: [&str; 4] = ["Edge", "IndirectCall", "MemOP", "VTable"];

/// Some functions or counters, and their share of a profile.
#[derive(Default)]
struct Portion {
    entries: usize,
    shares: ByCountKind,
}

#[derive(Default)]
struct ProfileOverlap {
    base: ByCountKind,
    test: ByCountKind,
    overlap: Portion,
    mismatch: Portion,
    unique: Portion,
}

/// Prints the overlap of two profiles, each given with the name to call it by.
///
/// # Errors
///
/// `out` fails, or the profiles cannot be compared.
pub fn overlap(
    (base_path, base): (&str, &Profile),
    (test_path, test): (&str, &Profile),
    options: &OverlapOptions,
    out: &mut impl Write,
) -> io::Result<()> {
    let added_up = [OnceLock::new(), OnceLock::new()];
    let (base, test) = rayon::join(
        || Side::new(base, options, &added_up[0]),
        || Side::new(test, options, &added_up[1]),
    );
    let mut program =
        ProfileOverlap { base: base.sums, test: test.sums, ..ProfileOverlap::default() };
    for (path, sums) in [(base_path, program.base), (test_path, program.test)] {
        if sums[0] < 1.0 {
            return writeln!(out, "Sum of edge counts for profile {path} is 0.");
        }
    }
    let names: LazyCell<HashSet<u64>, _> =
        LazyCell::new(|| base.functions.iter().map(|function| function.name.md5()).collect());
    let found = test.functions.par_iter().with_min_len(1 << 14).map(|function| base.find(function));
    for (&function, counterpart) in test.functions.iter().zip(found.collect::<Vec<_>>()) {
        let own_sums = sums([function]);
        if counterpart.is_none() && !names.contains(&function.name.md5()) {
            program.unique.add(ratios(own_sums, program.test));
        } else if own_sums[0] < 1.0 {
            program.overlap.entries += 1;
        } else if let Some(counterpart) =
            counterpart.filter(|other| shape(other) == shape(function))
        {
            program.overlap.add(score(counterpart, function, &program));
            let named = options.function.as_ref().is_some_and(|part| function.name.contains(part));
            let reaches = |cutoff| function.counters.iter().any(|&count| count >= cutoff);
            if named || options.value_cutoff.is_some_and(reaches) {
                let base = sums([counterpart]);
                let mut own = ProfileOverlap { base, test: own_sums, ..ProfileOverlap::default() };
                own.overlap = Portion {
                    entries: function.counters.len(),
                    shares: score(counterpart, function, &own),
                };
                put!(
                    out,
                    "Function level:\n  Function: ",
                    function.name,
                    " (Hash=",
                    function.hash,
                    ")\n"
                );
                own.write("edge counters", out)?;
            }
        } else {
            program.mismatch.add(ratios(own_sums, program.test));
        }
    }
    writeln!(
        out,
        "Profile overlap information for base_profile: {base_path} and test_profile: {test_path}"
    )?;
    writeln!(out, "Program level:")?;
    program.write("functions", out)
}

/// The functions to compare of one profile.
struct Side<'a> {
    functions: Vec<&'a Function>,
    by_name_and_hash: HashMap<(u64, u64), &'a Function>,
    sums: ByCountKind,
}

impl<'a> Side<'a> {
    /// The repeats that a raw file can have are added up into `added_up`.
    fn new(profile: &'a Profile, options: &OverlapOptions, added_up: &'a OnceLock<ByName>) -> Self {
        let side = Self::of(profile.pass(options.context_sensitive).collect());
        if side.by_name_and_hash.len() == side.functions.len() {
            return side;
        }
        let mut table = ByName::default();
        table.add_functions(side.functions.into_iter().cloned().collect(), 1);
        table.add_waiting();
        Self::of(added_up.get_or_init(|| table).functions.iter().collect())
    }

    fn of(functions: Vec<&'a Function>) -> Self {
        let by_name_and_hash = functions.iter().map(|&f| ((f.name.md5(), f.hash), f)).collect();
        Self { sums: sums(functions.iter().copied()), functions, by_name_and_hash }
    }

    fn find(&self, function: &Function) -> Option<&'a Function> {
        self.by_name_and_hash.get(&(function.name.md5(), function.hash)).copied()
    }
}

fn shape(function: &Function) -> (usize, [u32; 3]) {
    (function.counts().len(), ValueKind::ALL.map(|kind| function.sites(kind).count))
}

fn sums<'a>(functions: impl IntoIterator<Item = &'a Function>) -> ByCountKind {
    let mut sums = ByCountKind::default();
    for function in functions {
        sums[0] += function.total() as f64;
        for (sum, sites) in sums[1..].iter_mut().zip(&function.extras().sites) {
            *sum += sites.values.iter().map(|seen| seen.count as f64).sum::<f64>();
        }
    }
    sums
}

fn ratios(parts: ByCountKind, wholes: ByCountKind) -> ByCountKind {
    std::array::from_fn(|index| parts[index] / wholes[index].max(1.0))
}

/// The share that two functions of one shape have in common, out of the sums in `of`.
fn score(base: &Function, test: &Function, of: &ProfileOverlap) -> ByCountKind {
    let common = |index: usize, a: u64, b: u64| {
        (a as f64 / of.base[index].max(1.0)).min(b as f64 / of.test[index].max(1.0))
    };
    let sorted = |sites: &Sites| {
        let mut sites = sites.clone();
        sites.sort_by_value();
        sites.values
    };
    std::array::from_fn(|index| {
        let add = |sum: f64, (a, b)| sum + common(index, a, b);
        let Some(kind) = index.checked_sub(1).map(|kind| ValueKind::ALL[kind]) else {
            return base.counts().iter().copied().zip(test.counts().iter().copied()).fold(0.0, add);
        };
        let pairs = sorted(base.sites(kind))
            .into_iter()
            .merge_join_by(sorted(test.sites(kind)), |a, b| a.key().cmp(&b.key()));
        pairs.filter_map(EitherOrBoth::both).map(|(a, b)| (a.count, b.count)).fold(0.0, add)
    })
}

impl Portion {
    fn add(&mut self, shares: ByCountKind) {
        self.entries += 1;
        self.shares.iter_mut().zip(shares).for_each(|(sum, share)| *sum += share);
    }
}

impl ProfileOverlap {
    fn write(&self, entries: &str, out: &mut impl Write) -> io::Result<()> {
        let Self { base, test, overlap, mismatch, unique } = self;
        writeln!(out, "  # of {entries} overlap: {}", overlap.entries)?;
        if mismatch.entries > 0 {
            writeln!(out, "  # of {entries} mismatch: {}", mismatch.entries)?;
        }
        if unique.entries > 0 {
            writeln!(out, "  # of {entries} only in test_profile: {}", unique.entries)?;
        }
        for (index, label) in
            LABELS.iter().enumerate().filter(|&(index, _)| base[index] + test[index] >= 1.0)
        {
            let percent = |portion: &Portion| portion.shares[index] * 100.0;
            writeln!(out, "  {label} profile overlap: {:.3}%", percent(overlap))?;
            if mismatch.entries > 0 {
                writeln!(
                    out,
                    "  Mismatched count percentage ({label}): {:.3}%",
                    percent(mismatch)
                )?;
            }
            if unique.entries > 0 {
                writeln!(
                    out,
                    "  Percentage of {label} profile only in test_profile: {:.3}%",
                    percent(unique)
                )?;
            }
            writeln!(out, "  {label} profile base count sum: {:.0}", base[index])?;
            writeln!(out, "  {label} profile test count sum: {:.0}", test[index])?;
        }
        Ok(())
    }
}
