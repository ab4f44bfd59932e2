//! The end of a merge: picks one kind, settles conflicts, sorts, and chooses the version.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use itertools::Itertools;
use profmill_layout::ValueKind;
use rayon::prelude::*;
use serde::Serialize;

use super::{Conflict, Merger, Table};
use crate::account::kind::Kind;
use crate::binary::build_id::BuildId;
use crate::counters::indexed::IndexedVersion;
use crate::counters::profile::{Function, Profile};
use crate::counters::sort::sort_by_name;
use crate::error::{Result, bail};
use crate::limits::MAX_COUNT;
use crate::support::parallel::lock;
use crate::symbols::name::Name;

/// What a [`Merger`] made.
#[derive(Default)]
pub struct Merge {
    /// One result, or one for each build in order of ID if builds were kept apart.
    pub results: Vec<Merged>,
    /// The kind that was asked for, or the commonest if there were several. No other is counted.
    pub winning_kind: Option<Kind>,
}

/// One merged profile.
pub struct Merged {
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

/// A function whose records had one hash but not one shape.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Mismatch {
    /// Its name.
    pub function: Name,
    /// What differed.
    pub conflict: Conflict,
}

impl Merge {
    /// The result of a merge that did not keep builds apart: an empty profile if nothing was added.
    pub fn into_one(self) -> Merged {
        self.results
            .into_iter()
            .next()
            .unwrap_or_else(|| Table::default().finish(None, &BTreeMap::new()))
    }
}

impl Merger {
    /// Ends the merge. It fails only if builds are kept apart and one has profiles of two kinds.
    pub fn finish(self) -> Result<Merge> {
        for entry in self.layouts.drain() {
            self.fold(entry, false);
        }
        let votes = lock(&self.inputs_by_kind).clone();
        let commonest = votes
            .iter()
            .max_by_key(|&(kind, inputs)| (inputs, kind.device().is_none()))
            .map(|(&kind, _)| kind);
        let winning_kind = self
            .options
            .kind
            .or(commonest.filter(|_| votes.len() > 1 && self.options.builds.is_none()));

        let tables = std::mem::take(&mut *lock(&self.tables));
        let tables = tables.into_iter().filter_map(|(group, table)| {
            let lost = group.kind.zip(winning_kind).is_some_and(|(kind, winner)| kind != winner);
            Some((group, Arc::into_inner(table)?.into_inner().ok()?)).filter(|_| !lost)
        });
        let mut by_build = Vec::new();
        for (build, tables) in &tables.chunk_by(|(group, _)| group.build.clone()) {
            // The table without a kind comes first, and has only binary IDs to give.
            let mut chosen: Option<(Option<Kind>, Table)> = None;
            for (group, mut table) in tables {
                match (chosen, group.kind, &build) {
                    (Some((Some(one), _)), Some(other), Some(build)) => {
                        bail!(
                            Incompatible,
                            "build {build} has both {one} and {other} profiles, which cannot be added"
                        )
                    }
                    (Some((_, kindless)), ..) => table.binary_ids.extend(kindless.binary_ids),
                    (None, ..) => {}
                }
                chosen = Some((group.kind, table));
            }
            by_build.extend(chosen.map(|(_, table)| (build, table)));
        }
        let finish = |(build, table): (_, Table)| table.finish(build, &self.options.renames);
        Ok(Merge { results: by_build.into_par_iter().map(finish).collect(), winning_kind })
    }
}

impl Table {
    fn finish(mut self, build: Option<BuildId>, renames: &BTreeMap<Vec<u8>, Name>) -> Merged {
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
        Merged { build, profile, version, version_is_a_guess, mismatches, saturated }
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
