//! Gives each function the counts that are its own.
//!
//! A profile knows a function only by its name and a hash of its control flow, and many programs
//! have a `main` with the same. So a profile's counts go only to the binaries that it is from.

use std::borrow::Cow;

use foldhash::HashMap;
use itertools::Itertools;
use rayon::prelude::*;

use super::mappings::{Mappings, Provenance};
use crate::binary::build_id::BuildId;
use crate::counters::merge::CounterMerge;
use crate::counters::profile::Function as Counts;

/// Records that are copies of one function: they have one name, hash and file.
struct FunctionIdentity {
    hash: u64,
    home: Option<u32>,
    /// The next identity with the same name.
    namesake: Option<u32>,
}

/// Which records are copies of each other, and which binaries have them.
pub(super) struct Identities<'a> {
    mappings: &'a Mappings,
    all: Vec<FunctionIdentity>,
    first_by_name: HashMap<u64, u32>,
    pub of_record: Vec<u32>,
    /// For each binary, in order.
    of_binary: Vec<Vec<u32>>,
}

/// What the profiles say of one identity.
#[derive(Clone, Default)]
pub(super) struct OwnCounts<'a> {
    pub counts: Option<Cow<'a, Counts>>,
    /// A profile that may be of its binary has its name with another hash.
    pub has_other_shape: bool,
    /// A profile has counts that may be its own or a namesake's.
    pub is_ambiguous: bool,
}

pub(super) struct Attribution<'a> {
    /// For each identity.
    pub own_counts: Vec<OwnCounts<'a>>,
    /// The builds whose runs were left out.
    pub left_out: Vec<BuildId>,
    /// The builds that no current binary is, but whose counts are in a profile that was taken.
    pub mixed_in: Vec<BuildId>,
}

enum Finding<'a> {
    Counts(&'a Counts),
    OtherShape,
    Ambiguous,
}

impl<'a> Identities<'a> {
    /// `homes` has the file of each of the mappings' records.
    pub fn new(mappings: &'a Mappings, homes: &[Option<u32>]) -> Self {
        let (mut all, mut first_by_name) = (Vec::<FunctionIdentity>::new(), HashMap::default());
        first_by_name.reserve(mappings.records.len());
        let mut of_record = Vec::with_capacity(mappings.records.len());
        for (record, &home) in mappings.records.iter().zip(homes) {
            let first = first_by_name.get(&record.name.md5()).copied();
            let is_it =
                |&at: &u32| (all[at as usize].hash, all[at as usize].home) == (record.hash, home);
            let known = std::iter::successors(first, |&at| all[at as usize].namesake).find(is_it);
            of_record.push(known.unwrap_or_else(|| {
                first_by_name.insert(record.name.md5(), all.len() as u32);
                all.push(FunctionIdentity { hash: record.hash, home, namesake: first });
                all.len() as u32 - 1
            }));
        }
        let of_binary = mappings.binaries.par_iter().map(|binary| {
            binary
                .records
                .iter()
                .map(|&record| of_record[record as usize])
                .sorted_unstable()
                .collect()
        });
        Self { mappings, all, first_by_name, of_binary: of_binary.collect(), of_record }
    }

    pub fn count(&self) -> usize {
        self.all.len()
    }

    /// `is_old` has an entry for each binary.
    pub fn attribute<'p>(
        &self,
        profiles: &'p [CounterMerge],
        is_old: &[bool],
        others: OtherBuilds,
    ) -> Attribution<'p> {
        let binaries = &self.mappings.binaries;
        let current = (0..binaries.len()).filter(|&binary| !is_old[binary]).collect_vec();
        let by_id = current.iter().flat_map(|&at| binaries[at].ids.iter().map(move |id| (id, at)));
        let by_id = by_id.into_group_map();
        // Any run may be of an object or a program that has no ID.
        let is_open = |at: &usize| {
            binaries[*at].ids.is_empty()
                && (binaries[*at].provenance == Provenance::Named || by_id.is_empty())
        };
        let open = current.iter().copied().filter(is_open).collect_vec();

        let findings: Vec<Option<Vec<(u32, Finding)>>> = profiles
            .par_iter()
            .map(|merge| {
                let ids = &merge.profile.binary_ids;
                let known = ids.iter().filter_map(|id| by_id.get(id)).flatten();
                let owners = known.chain(&open).copied().collect_vec();
                let is_unknown = !ids.iter().any(|id| by_id.contains_key(id));
                match ids.is_empty() || (is_unknown && others == OtherBuilds::Add) {
                    true => Some(self.read(merge, &current)),
                    false => (!owners.is_empty()).then(|| self.read(merge, &owners)),
                }
            })
            .collect();

        // With no ID to go by, functions of another shape show that a run is of another build.
        let is_stale =
            |found: &[(u32, Finding)]| found.iter().any(|at| matches!(at.1, Finding::OtherShape));
        let is_any_fresh =
            findings.iter().flatten().any(|found| !found.is_empty() && !is_stale(found));
        let mut result = Attribution {
            own_counts: vec![OwnCounts::default(); self.all.len()],
            left_out: Vec::new(),
            mixed_in: Vec::new(),
        };
        // A program that only links the runtime leaves a profile with nothing to lose.
        let each =
            profiles.iter().zip(findings).filter(|(merge, _)| !merge.profile.functions.is_empty());
        for (merge, found) in each {
            let ids = &merge.profile.binary_ids;
            let is_old_run = |found: &Vec<_>| {
                others == OtherBuilds::LeaveOut && ids.is_empty() && is_any_fresh && is_stale(found)
            };
            let Some(found) = found.filter(|found| !is_old_run(found)) else {
                result.left_out.extend(
                    if ids.is_empty() { merge.build.as_slice() } else { ids }.iter().cloned(),
                );
                continue;
            };
            if others == OtherBuilds::LeaveOut && open.is_empty() {
                result.mixed_in.extend(ids.iter().filter(|id| !by_id.contains_key(id)).cloned());
            }
            found.into_iter().for_each(|(at, finding)| result.own_counts[at as usize].add(finding));
        }
        result
    }

    /// What one profile says of the functions in the binaries that it may be from.
    fn read<'p>(&self, merge: &'p CounterMerge, owners: &[usize]) -> Vec<(u32, Finding<'p>)> {
        let mut is_held = vec![false; self.all.len()];
        owners
            .iter()
            .flat_map(|&binary| &self.of_binary[binary])
            .for_each(|&at| is_held[at as usize] = true);
        let mut found = Vec::new();
        for shapes in merge.profile.by_name() {
            let first = self.first_by_name.get(&shapes[0].name.md5()).copied();
            let namesakes = std::iter::successors(first, |&at| self.all[at as usize].namesake);
            let held = namesakes.filter(|&at| is_held[at as usize]);
            let mut is_any_known = false;
            for counts in shapes {
                let alike = held.clone().filter(|&at| self.all[at as usize].hash == counts.hash);
                is_any_known |= alike.clone().next().is_some();
                match alike.exactly_one() {
                    Ok(only) => found.push((only, Finding::Counts(counts))),
                    Err(several) if counts.ran() => {
                        found.extend(several.map(|at| (at, Finding::Ambiguous)))
                    }
                    Err(_) => {}
                }
            }
            // An unused copy of an inline function has no hash.
            let others = held.filter(|&at| !is_any_known && self.all[at as usize].hash != 0);
            found.extend(others.map(|at| (at, Finding::OtherShape)));
        }
        found
    }
}

/// What to do with the runs of builds whose binaries were not given.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum OtherBuilds {
    LeaveOut,
    Add,
}

impl<'a> OwnCounts<'a> {
    fn add(&mut self, finding: Finding<'a>) {
        match (finding, &mut self.counts) {
            (Finding::OtherShape, _) => self.has_other_shape = true,
            (Finding::Ambiguous, _) => self.is_ambiguous = true,
            (Finding::Counts(new), None) => self.counts = Some(Cow::Borrowed(new)),
            (Finding::Counts(new), Some(_)) if !new.ran() => {}
            (Finding::Counts(new), Some(sum)) => {
                let sum = sum.to_mut();
                sum.counters.resize(sum.counters.len().max(new.counters.len()), 0);
                sum.counters
                    .iter_mut()
                    .zip(&new.counters)
                    .for_each(|(sum, count)| *sum = sum.saturating_add(*count));
                if let bits @ [_, ..] = &new.extras().bitmap[..] {
                    let bitmap = &mut sum.extras.get_or_insert_default().bitmap;
                    bitmap.resize(bitmap.len().max(bits.len()), 0);
                    bitmap.iter_mut().zip(bits).for_each(|(all, bits)| *all |= bits);
                }
            }
        }
    }
}
