//! Each build's sum, packed as it will be sent. That takes a tenth of the memory of a sum that is
//! still being added to, so where there are many builds they are packed a few at a time.

use std::collections::{BTreeSet, HashSet};
use std::sync::{Mutex, RwLock};

use anyhow::{Result, ensure};
use profmill_analyzer::input::decompress_within;
use profmill_analyzer::{Account, BuildId, Fate, Kind, MergeOptions, Merged, Merger};
use profmill_service::bundle::Member;
use profmill_service::limits::MAX_BINARY_IDS_PER_BUILD;
use profmill_service::{BuildKey, build_key, footprint, gzip, unwritten_binary_ids};
use rayon::prelude::*;

/// The builds that are being added up when all of them are packed.
const BUILDS_AT_ONCE: usize = 32;

pub struct PackedTotal {
    pub member: Member,
    pub packed: Vec<u8>,
    pub footprint: u64,
    pub version_is_a_guess: bool,
    kind: Option<Kind>,
}

/// A merger that keeps builds apart, and packs them as it goes.
pub struct PackingMerger {
    options: MergeOptions,
    merger: RwLock<Merger>,
    builds: Mutex<Builds>,
    rounds: Mutex<Vec<Result<Round>>>,
}

struct Round {
    totals: Vec<PackedTotal>,
    warnings: Account,
}

#[derive(Default)]
struct Builds {
    open: HashSet<BuildId>,
    packed: HashSet<BuildId>,
}

impl PackedTotal {
    fn new(build: BuildKey, merged: &Merged) -> Result<Self> {
        let plain = merged.usual_output().to_bytes()?;
        let (packed, mut binary_ids) = (gzip(&plain), unwritten_binary_ids(merged));
        binary_ids.truncate(MAX_BINARY_IDS_PER_BUILD);
        Ok(Self {
            member: Member {
                build,
                binary_ids,
                size: packed.len(),
                plain_size: plain.len() as u64,
            },
            packed,
            footprint: footprint(&plain),
            version_is_a_guess: matches!(merged, Merged::Counters(it) if it.version_is_a_guess),
            kind: merged.kind(),
        })
    }

    /// The sum of two totals of one build.
    fn plus(self, other: Self) -> Result<Self> {
        let build = &self.member.build;
        if let Some((one, other)) = self.kind.zip(other.kind) {
            ensure!(
                one == other,
                "build {build} has both {one} and {other} profiles, which cannot be added"
            );
        }
        let merger = Merger::default();
        for total in [&self, &other] {
            let plain = decompress_within(&total.packed, |_| Ok(()))?;
            if let Fate::Rejected(error) = merger.add_decompressed(&plain, plain.len(), 1) {
                return Err(error.into());
            }
        }
        let mut sum = Self::new(build.clone(), &merger.finish()?.into_one())?;
        let ids = [self.member.binary_ids, other.member.binary_ids].into_iter().flatten();
        let ids = BTreeSet::from_iter(ids).into_iter();
        sum.member.binary_ids = ids.take(MAX_BINARY_IDS_PER_BUILD).collect();
        sum.version_is_a_guess = self.version_is_a_guess && other.version_is_a_guess;
        Ok(sum)
    }
}

/// Without `key`, each goes under its own build.
pub fn pack(mut results: Vec<Merged>, key: Option<&BuildKey>) -> Result<Vec<PackedTotal>> {
    // One timer file holds many programs, of which few may have run again.
    results.retain(|merged| !matches!(merged, Merged::Timers { times, .. } if times.is_blank()));
    let pack =
        |merged| PackedTotal::new(key.cloned().map_or_else(|| build_key(&merged), Ok)?, &merged);
    results.into_par_iter().map(pack).collect()
}

/// One total for each build, in order of key.
pub fn joined(mut totals: Vec<PackedTotal>) -> Result<Vec<PackedTotal>> {
    totals.sort_by(|one, other| one.member.build.cmp(&other.member.build));
    let mut joined: Vec<PackedTotal> = Vec::new();
    for total in totals {
        let sum = match joined.pop_if(|last| last.member.build == total.member.build) {
            Some(last) => last.plus(total)?,
            None => total,
        };
        joined.push(sum);
    }
    Ok(joined)
}

impl PackingMerger {
    pub fn new(options: MergeOptions) -> Self {
        let merger = RwLock::new(Merger::new(options.clone()));
        Self { options, merger, builds: Mutex::default(), rounds: Mutex::default() }
    }

    /// Has `add` give the merger one input.
    pub fn add(&self, add: impl FnOnce(&Merger) -> Fate) -> Fate {
        let fate = add(&self.merger.read().expect("no panic"));
        if let Fate::Merged(counted) = &fate
            && self.builds.lock().expect("no panic").are_due(&counted.builds)
        {
            self.end_round();
        }
        fate
    }

    fn end_round(&self) {
        let empty = Merger::new(self.options.clone());
        let full = std::mem::replace(&mut *self.merger.write().expect("no panic"), empty);
        let round = full.finish().map_err(anyhow::Error::from).and_then(|merge| {
            let warnings = merge.account(Vec::new());
            Ok(Round { totals: pack(merge.results, None)?, warnings })
        });
        self.rounds.lock().expect("no panic").push(round);
    }

    /// Adds its warnings to `account`. A build may have several totals.
    pub fn finish(self, account: &mut Account) -> Result<Vec<PackedTotal>> {
        self.end_round();
        let mut all = Vec::new();
        for round in self.rounds.into_inner().expect("no panic") {
            let Round { totals, warnings } = round?;
            all.extend(totals);
            account.mismatches.extend(warnings.mismatches);
            account.saturated.extend(warnings.saturated);
        }
        Ok(all)
    }
}

impl Builds {
    /// Notes the builds of one input. Those that keep coming back, as shared libraries do, would
    /// be packed and unpacked again and again, so a round ends only while few have.
    fn are_due(&mut self, builds: &[BuildId]) -> bool {
        self.open.extend(builds.iter().cloned());
        let are_due = self.open.len() >= BUILDS_AT_ONCE
            && self.open.intersection(&self.packed).count() <= self.open.len() / 8;
        if are_due {
            self.packed.extend(self.open.drain());
        }
        are_due
    }
}
