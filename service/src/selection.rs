//! From a download's query to the uploads that are in it: all that were acknowledged before it
//! began, that match, and that the caller trusts.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

use chrono::{DateTime, TimeDelta, Utc};

use crate::api::{DownloadQuery, Sender, listed};
use crate::choice::{Choice, Wanted};
use crate::error::{Error, Result};
use crate::index::Filter;
use crate::kind::Measure;
use crate::names::{BuildKey, Label};
use crate::record::{State, UploadRecord};
use crate::service::Service;

/// How far another server's clock may be ahead of this one's.
const CLOCK_SKEW: TimeDelta = TimeDelta::seconds(5);

/// How often a request starts again because uploads were deleted under it.
const TRIES: usize = 5;

/// What a caller wants added up.
#[derive(Clone, Copy)]
pub struct Selection<'a> {
    pub caller: &'a Sender,
    /// Without it, the query must have labels.
    pub build: Option<&'a BuildKey>,
    pub query: &'a DownloadQuery,
}

/// The uploads of a selection.
pub(crate) struct Selected {
    pub choice: Choice,
    /// How many were left out for their refs.
    pub untrusted: u64,
    /// The ID of the one repository whose jobs sent any.
    pub repository: Option<String>,
}

impl Service {
    /// Runs `work` on the uploads of `selection`, and again if it misses an object.
    pub(crate) fn with_selected<T>(
        &self,
        selection: Selection,
        work: impl Fn(&Selected, Instant) -> Result<T>,
    ) -> Result<T> {
        let (deadline, mut tries) = (self.deadline(), 1..TRIES);
        let before = selection.query.before.unwrap_or_else(|| Utc::now() + CLOCK_SKEW);
        loop {
            let selected = self.select(selection, deadline, before)?;
            return match work(&selected, deadline) {
                Err(Error::NotFound(_)) if tries.next().is_some() => continue,
                Err(Error::NotFound(reason)) => Err(anyhow::anyhow!(reason).into()),
                result => result.map_err(|error| error.waiting_for(before)),
            };
        }
    }

    fn select(
        &self,
        selection: Selection,
        deadline: Instant,
        before: DateTime<Utc>,
    ) -> Result<Selected> {
        let Selection { caller, build, query } = selection;
        let wanted = wanted(selection)?;
        let (labels, repository) = (&query.label[..], query.repository.as_deref());
        let mut records = self.index()?.all(Filter { caller, build, labels, repository })?;
        records.retain(|record| query.before.is_none_or(|before| record.time <= before));
        let (records, untrusted) = self.split_by_trust(records, caller, &query.refs);
        let repository = only_repository(&records)?;
        let records = if query.stale {
            records
        } else {
            self.admit_all(records, deadline).map_err(|error| error.waiting_for(before))?
        };
        let choice = Choice::new(&records, wanted);
        check_expectations(selection, &choice, &untrusted)?;
        check_addable(selection, &choice, &untrusted)?;
        if !query.allow_mixed {
            choice.pieces.iter().try_for_each(|piece| check_unmixed(&piece.record, labels))?;
        }
        Ok(Selected { choice, untrusted: untrusted.len() as u64, repository })
    }

    pub(crate) fn admit_all(
        &self,
        records: Vec<Arc<UploadRecord>>,
        deadline: Instant,
    ) -> Result<Vec<Arc<UploadRecord>>> {
        let (mut admitted, mut has_progressed) = (Vec::new(), false);
        for record in records {
            if !matches!(record.state, State::Awaited { .. }) {
                admitted.push(record);
            } else if has_progressed && Instant::now() >= deadline {
                return Err(Error::not_ready("presigned uploads are still being checked"));
            } else if let Some(now) = self.admit(record.serial())? {
                has_progressed |= now.state != record.state;
                admitted.push(Arc::new(now));
            }
        }
        Ok(admitted)
    }
}

fn wanted(Selection { build, query, .. }: Selection<'_>) -> Result<Wanted<'_>> {
    let bad = |reason: &str| Err(Error::BadRequest(reason.into()));
    match (build, query.times, query.coverage) {
        (Some(build), false, false) => Ok(Wanted::Build(build)),
        (Some(_), ..) => bad("`times` and `coverage` are for /v1/profile"),
        (None, ..) if query.label.is_empty() => bad("give at least one `label`"),
        (None, false, false) => Ok(Wanted::Measure(Measure::Counts)),
        (None, true, false) => Ok(Wanted::Measure(Measure::Times)),
        (None, false, true) => Ok(Wanted::Measure(Measure::Coverage)),
        (None, true, true) => bad("give `times` or `coverage`, and not both"),
    }
}

/// Only a token can reach several repositories. Their keys and labels may be equal by chance.
pub(crate) fn only_repository(records: &[Arc<UploadRecord>]) -> Result<Option<String>> {
    let jobs = || records.iter().filter_map(|record| record.sender.job.as_ref());
    let mut ids = BTreeSet::from_iter(jobs().map(|job| &job.repository_id));
    if ids.len() > 1 {
        return Err(Error::Conflict(format!(
            "those uploads are from several repositories: {}; choose one with --repository or \
             `repository=`",
            listed(BTreeSet::from_iter(jobs().map(|job| &job.repository)))
        )));
    }
    Ok(ids.pop_first().cloned())
}

pub(crate) fn refs_of(records: &[Arc<UploadRecord>]) -> BTreeSet<String> {
    records.iter().filter_map(|record| Some(record.sender.scope()?.1.into())).collect()
}

pub(crate) fn no_such_build(build: &BuildKey) -> Error {
    Error::NotFound(format!("there is no build {build}"))
}

fn how_to_trust(untrusted: &[Arc<UploadRecord>]) -> String {
    let refs = listed(refs_of(untrusted).into_iter().take(10));
    format!("uploads from {refs} are not trusted, so ask for them with --ref or `ref=`")
}

fn check_expectations(
    Selection { build, query, .. }: Selection,
    choice: &Choice,
    untrusted: &[Arc<UploadRecord>],
) -> Result<()> {
    let merged = if build.is_some() { choice.merged } else { choice.jobs };
    let mut reasons = Vec::new();
    let mut missing = BTreeSet::from_iter(query.expect_shard.iter().map(ToString::to_string));
    if let Some(expected) = query.expect_uploads.filter(|&expected| merged < expected) {
        let rejected = choice.rejected;
        reasons.push(format!("{merged} of {expected} uploads are merged, and {rejected} rejected"));
        missing.extend(numbered_shards(choice, expected));
    }
    missing.retain(|name| choice.shards.iter().all(|shard| shard.to_string() != *name));
    if !missing.is_empty() {
        reasons.push(format!("missing shards: {}", listed(missing)));
    } else if reasons.is_empty() {
        return Ok(());
    } else if !choice.shards.is_empty() {
        reasons.push(format!("shards that are in: {}", listed(choice.shards.iter().take(100))));
    }
    reasons.extend((!untrusted.is_empty()).then(|| how_to_trust(untrusted)));
    Err(Error::not_ready(reasons.join("; ")))
}

/// All the names from `1/N` to `N/N`, if each shard that is in has one of those.
fn numbered_shards(choice: &Choice, count: u64) -> BTreeSet<String> {
    let names = BTreeSet::from_iter((1..=count.min(1000)).map(|n| format!("{n}/{count}")));
    let fits = choice.shards.iter().all(|shard| names.contains(&shard.to_string()));
    if fits && !choice.shards.is_empty() { names } else { BTreeSet::new() }
}

fn check_addable(
    selection: Selection,
    choice: &Choice,
    untrusted: &[Arc<UploadRecord>],
) -> Result<()> {
    let kinds = BTreeSet::from_iter(choice.kinds.values().flatten().map(ToString::to_string));
    if kinds.len() > 1 {
        let kinds = Vec::from_iter(kinds).join(" and ");
        return Err(Error::Conflict(format!(
            "those builds have counts that cannot be added: {kinds}"
        )));
    }
    if !choice.pieces.is_empty() {
        return Ok(());
    }
    Err(Error::NotFound(match (choice.other_measures.first(), selection.build) {
        _ if choice.rejected > 0 => {
            format!("no upload has been merged, and {} rejected", choice.rejected)
        }
        _ if !untrusted.is_empty() => how_to_trust(untrusted),
        (Some(measure), _) => {
            let (name, how) = measure.words();
            format!("the uploads with those labels have only {name}; ask {how}")
        }
        (None, Some(build)) if selection.query.label.is_empty() => {
            return Err(no_such_build(build));
        }
        (None, _) => "no upload has those labels".into(),
    }))
}

/// Format 1 added all of a build's uploads together, whatever their labels.
fn check_unmixed(record: &UploadRecord, asked_for: &[Label]) -> Result<()> {
    let is_rival = |label: &&Label| {
        !asked_for.contains(label) && asked_for.iter().any(|asked| asked.name() == label.name())
    };
    match record.labels.iter().find(is_rival).filter(|_| record.inherited.is_some()) {
        None => Ok(()),
        Some(rival) => Err(Error::Conflict(format!(
            "release 0.1.0 added the counts of {rival} to those of build {}, and they cannot be \
             parted; take them too with --allow-mixed or `allow_mixed=true`, or delete upload {}",
            listed(record.builds()),
            record.id
        ))),
    }
}
