//! Which of the uploads that were found count, and with which of their parts.
//!
//! Nothing of this is stored. So once an upload is deleted, all is as if it had never come.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use crate::api::{Rejection, Sender};
use crate::kind::{Measure, StoredKind};
use crate::names::{BuildKey, RefPattern, Shard};
use crate::record::{Part, State, UploadRecord};
use crate::service::Service;

/// Which parts of each upload are wanted.
#[derive(Clone, Copy)]
pub(crate) enum Wanted<'a> {
    Build(&'a BuildKey),
    Measure(Measure),
}

/// The parts of one upload that count.
#[derive(Clone)]
pub(crate) struct Piece {
    pub record: Arc<UploadRecord>,
    /// Indices into the record's parts.
    pub chosen: Vec<usize>,
}

#[derive(Default)]
pub(crate) struct Choice {
    /// Oldest first.
    pub pieces: Vec<Piece>,
    /// The oldest upload of each build settles its kind.
    pub kinds: BTreeMap<BuildKey, Option<StoredKind>>,
    pub merged: u64,
    /// The uploads that were the last of their job.
    pub jobs: u64,
    pub shards: BTreeSet<Shard>,
    pub rejected: u64,
    /// Those of them that format 1 had rejected, which cannot be deleted one by one.
    pub rejected_long_ago: u64,
    /// Oldest first.
    pub rejections: Vec<Rejection>,
    /// What the parts that are not wanted measure.
    pub other_measures: BTreeSet<Measure>,
}

impl Service {
    /// Parts `records` into those that are in `caller`'s downloads and the rest. As with a CI's
    /// cache, a job cannot change what the jobs of other refs get, unless its own is trusted.
    pub(crate) fn split_by_trust(
        &self,
        records: Vec<Arc<UploadRecord>>,
        caller: &Sender,
        asked_for: &[RefPattern],
    ) -> (Vec<Arc<UploadRecord>>, Vec<Arc<UploadRecord>>) {
        let patterns = || self.settings.trusted.iter().chain(asked_for);
        records.into_iter().partition(|record| match record.sender.scope() {
            None => true,
            scope if scope == caller.scope() => true,
            Some((_, git_ref)) => patterns().any(|pattern| pattern.matches(git_ref)),
        })
    }
}

impl Piece {
    pub fn parts(&self) -> impl Iterator<Item = &Part> {
        self.chosen.iter().map(|&index| &self.record.parts[index])
    }
}

impl Choice {
    /// `records` are oldest first.
    pub fn new(records: &[Arc<UploadRecord>], wanted: Wanted) -> Self {
        let mut choice = Self::default();
        for record in without_replaced_shards(records).into_iter().filter(|it| !it.is_source()) {
            match &record.state {
                State::Awaited { .. } => {}
                State::Rejected { cause, reason } => choice.reject(record, cause, reason.clone()),
                State::Stored => choice.take(record, wanted),
            }
        }
        choice
    }

    fn take(&mut self, record: &Arc<UploadRecord>, wanted: Wanted) {
        let (mut chosen, mut clash) = (Vec::new(), None);
        for (index, part) in record.parts.iter().enumerate() {
            match wanted {
                Wanted::Build(build) if part.build != *build => continue,
                Wanted::Measure(measure) if Measure::of(part.kind) != measure => {
                    self.other_measures.insert(Measure::of(part.kind));
                    continue;
                }
                _ => {}
            }
            let settled = self.kinds.entry(part.build.clone()).or_default();
            *settled = settled.or(part.kind);
            match part.kind.zip(*settled) {
                Some((own, settled)) if own != settled => clash = Some((own, settled)),
                _ => chosen.push(index),
            }
        }
        if let Some((own, settled)) = clash {
            let reason =
                format!("its {own} counts cannot be added to the build's {settled} counts");
            return self.reject(record, "incompatible", reason);
        }
        // A job's last upload may hold only its times, and still ends the job.
        let is_coverage = |part: &Part| Measure::of(part.kind) == Measure::Coverage;
        let wants_coverage = matches!(wanted, Wanted::Measure(Measure::Coverage));
        if !chosen.is_empty() || !(wants_coverage || record.parts.iter().any(is_coverage)) {
            let jobs = record.inherited.as_ref().map_or(u64::from(!record.more), |old| old.jobs);
            self.jobs = self.jobs.saturating_add(jobs);
        }
        if chosen.is_empty() {
            return;
        }
        self.merged =
            self.merged.saturating_add(record.inherited.as_ref().map_or(1, |it| it.merged));
        self.shards.extend(record.shard.clone());
        if let Some(inherited) = &record.inherited {
            self.rejected = self.rejected.saturating_add(inherited.rejected);
            self.rejected_long_ago = self.rejected_long_ago.saturating_add(inherited.rejected);
            self.rejections.extend(inherited.rejections.iter().cloned());
        }
        // A build of format 1 whose uploads were all rejected has a part with no bytes.
        chosen.retain(|&index| record.parts[index].size() > 0);
        if !chosen.is_empty() {
            self.pieces.push(Piece { record: record.clone(), chosen });
        }
    }

    fn reject(&mut self, record: &UploadRecord, cause: &str, reason: String) {
        self.rejected = self.rejected.saturating_add(1);
        self.rejections.push(Rejection { upload: record.id, cause: cause.into(), reason });
    }
}

/// Of a shard's tries, only the latest good one counts. Oldest first.
fn without_replaced_shards(records: &[Arc<UploadRecord>]) -> Vec<&Arc<UploadRecord>> {
    let mut done = HashSet::new();
    let is_current = |record: &&Arc<UploadRecord>| {
        let UploadRecord { shard: Some(shard), sender, key, labels, parts, .. } = &***record else {
            return true;
        };
        let labels = Vec::from_iter(BTreeSet::from_iter(labels.iter().cloned()));
        // A shard may send its profiles and its line coverage, and neither replaces the other.
        let is_coverage = parts.iter().any(|part| part.kind == Some(StoredKind::Lines));
        let scope =
            sender.scope().map(|(repository, git_ref)| [repository, git_ref].map(String::from));
        let identity = (shard.clone(), scope, key.clone(), labels, is_coverage);
        if record.state == State::Stored {
            done.insert(identity)
        } else {
            !done.contains(&identity)
        }
    };
    let mut current = Vec::from_iter(records.iter().rev().filter(is_current));
    current.reverse();
    current
}
