//! The end of a merge: settles conflicts, sorts, and chooses the version.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use itertools::Itertools;
use profmill_layout::ValueKind;

use super::CounterMerger;
use super::by_name::{ByName, Names};
use crate::account::fate::{Conflict, Mismatch};
use crate::account::kind::CounterKind;
use crate::binary::build_id::BuildId;
use crate::counters::indexed::IndexedVersion;
use crate::counters::profile::{Function, Profile};
use crate::counters::sort::sort_by_name;
use crate::error::{Result, bail};
use crate::limits::MAX_COUNT;
use crate::support::parallel::lock;
use crate::support::pool::{self, prelude::*};
use crate::symbols::name::Name;

/// A merge of instrumentation profiles.
pub struct CounterMerge {
    /// Its build, if builds were kept apart.
    pub build: Option<BuildId>,
    /// Ready to write.
    pub profile: Profile,
    /// The oldest indexed version that holds it and that its compiler reads correctly.
    pub version: IndexedVersion,
    /// Whether `version` rests on too few function hashes to be sure of.
    pub version_is_a_guess: bool,
    /// The functions whose records disagreed, by name.
    pub mismatches: Vec<Mismatch>,
    /// The functions with a sum that reached the largest possible count, by name.
    pub saturated: Vec<Name>,
}

impl Default for CounterMerge {
    /// The merge of nothing.
    fn default() -> Self {
        ByName::default().finish(None, &BTreeMap::new())
    }
}

impl CounterMerger {
    /// A result for each build that was kept apart, in order of ID, of the kinds that `wins`.
    pub fn finish(self, wins: impl Fn(CounterKind) -> bool) -> Result<Vec<CounterMerge>> {
        let layouts = self.layouts.drain().into_par_iter();
        let layouts: Vec<_> = layouts.map(|entry| self.retire(entry, Names::Shared)).collect();
        let tables = std::mem::take(&mut *lock(&self.tables));
        let tables = tables.into_iter().filter_map(|(group, table)| {
            let lost = !group.kind.is_none_or(&wins);
            Some((group, Arc::into_inner(table)?.into_inner().ok()?)).filter(|_| !lost)
        });
        let mut by_build = Vec::new();
        for (build, tables) in &tables.chunk_by(|(group, _)| group.build.clone()) {
            // Profiles with no functions have no kind. Their table sorts first, and adds only its IDs.
            let mut chosen: Option<(Option<CounterKind>, ByName)> = None;
            for (group, mut table) in tables {
                match (chosen, group.kind, &build) {
                    (Some((Some(one), _)), Some(other), build) => {
                        let holder =
                            build.as_ref().map_or("a merge".into(), |id| format!("build {id}"));
                        bail!(
                            Incompatible,
                            "{holder} has both {one} and {other} profiles, which cannot be added"
                        )
                    }
                    (Some((_, kindless)), ..) => table.binary_ids.extend(kindless.binary_ids),
                    (None, ..) => {}
                }
                chosen = Some((group.kind, table));
            }
            by_build.extend(chosen.map(|(_, table)| (build, table)));
        }
        let finish = |(build, table): (_, ByName)| table.finish(build, &self.options.renames);
        // Freeing a layout lets go of each of its names, which need not delay the result.
        Ok(pool::join(|| by_build.into_par_iter().map(finish).collect(), || drop(layouts)).0)
    }
}

impl ByName {
    fn finish(mut self, build: Option<BuildId>, renames: &BTreeMap<Vec<u8>, Name>) -> CounterMerge {
        let mut mismatches = self.take_mismatches();
        if !renames.is_empty() {
            let mut functions = self.take_functions();
            for function in &mut functions {
                if let Some(name) = renames.get(function.name.as_bytes()) {
                    function.name = name.clone();
                }
            }
            self.add_functions(functions, 1);
            mismatches.append(&mut self.take_mismatches());
        }
        let mut functions = self.take_functions();
        let mut saturated = BTreeSet::new();
        for function in &mut functions {
            for (kind, sites) in function
                .extras
                .iter_mut()
                .flat_map(|e| ValueKind::ALL.into_iter().zip(&mut e.sites))
            {
                sites.settle(kind);
            }
            if function.counters.contains(&MAX_COUNT) {
                saturated.insert(function.name.clone());
            }
        }
        sort_by_name(&mut functions, |a, b| {
            a.hash.cmp(&b.hash).then_with(|| preference(a).cmp(&preference(b)))
        });
        functions.dedup_by(|loser, kept| {
            let same = (loser.hash, loser.name.md5()) == (kept.hash, kept.name.md5())
                && loser.name == kept.name;
            if same {
                mismatches
                    .insert(Mismatch { function: kept.name.clone(), conflict: Conflict::Counters });
            }
            same
        });

        let (traces, traces_seen) = self.traces.finish();
        let profile = Profile {
            flags: self.flags,
            functions,
            binary_ids: self.binary_ids.into_iter().collect(),
            vtable_names: self.vtable_names.into_iter().collect(),
            other_names: Vec::new(),
            traces,
            traces_seen,
        };
        let (version, version_is_a_guess) = self.origins.choose(&profile);
        let (mismatches, saturated) =
            (mismatches.into_iter().collect(), saturated.into_iter().collect());
        CounterMerge { build, profile, version, version_is_a_guess, mismatches, saturated }
    }

    fn take_mismatches(&mut self) -> BTreeSet<Mismatch> {
        self.add_waiting();
        let mismatch = |(slot, conflict): (u32, Conflict)| Mismatch {
            function: self.functions[slot as usize].name.clone(),
            conflict,
        };
        std::mem::take(&mut self.conflicts).into_iter().map(mismatch).collect()
    }
}

/// Sorts first the record to keep: one that ran, with real counts, and with the most counters.
fn preference(function: &Function) -> impl Ord + use<> {
    Reverse((function.ran(), function.pseudo().is_none(), function.counters.len()))
}
