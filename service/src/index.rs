//! Finds uploads. An index is a folder of empty objects, one for each upload, whose names sort
//! newest first. There is one for each build, one for each label, and one for all uploads.
//!
//! An entry is only a hint: it is written before the upload's record, and deleted after it.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use profmill_analyzer::threads;
use serde::{Deserialize, Serialize};

use crate::api::Sender;
use crate::error::{Error, Result};
use crate::keys;
use crate::limits::{MAX_LABELS_PER_UPLOAD, MAX_ROWS, MAX_UPLOADS_PER_REQUEST};
use crate::names::{BuildKey, Label, Serial, short_digest};
use crate::record::{Slot, State, UploadRecord};
use crate::service::Service;
use crate::stored::encode;

/// The entries that S3 lists in one request.
const ENTRIES_PER_REQUEST: usize = 1000;

/// On average. A pack ends at an upload whose ID says so, so it stays the same as others come.
const RECORDS_PER_PACK: u64 = 128;

/// Which uploads a request is about.
#[derive(Clone, Copy)]
pub(crate) struct Filter<'a> {
    /// A CI job never sees the uploads of another repository's jobs.
    pub caller: &'a Sender,
    pub build: Option<&'a BuildKey>,
    pub labels: &'a [Label],
    /// Of the jobs' uploads, only those of the repository with this name or ID.
    pub repository: Option<&'a str>,
}

/// Some of the uploads that match a filter, newest first.
pub(crate) struct Found {
    pub records: Vec<Arc<UploadRecord>>,
    /// The last one that was looked at, if there may be more.
    pub next: Option<Serial>,
}

/// One request's view of the indexes. It reads no record twice.
pub(crate) struct Index<'a> {
    service: &'a Service,
    pub generation: u64,
    known: Mutex<HashMap<Serial, Arc<UploadRecord>>>,
}

/// A cached copy of neighbouring records, which saves a request for each.
#[derive(Default, Serialize, Deserialize)]
struct Pack {
    records: Vec<UploadRecord>,
}

impl Filter<'_> {
    pub fn matches(&self, record: &UploadRecord) -> bool {
        let is_in_reach = record.sender.job.as_ref().is_none_or(|job| {
            let is_named = |name: &str| {
                job.repository.eq_ignore_ascii_case(name)
                    || job.repository_id.split_once('/').is_some_and(|(_, id)| id == name)
            };
            self.caller.job.as_ref().is_none_or(|own| own.repository_id == job.repository_id)
                && self.repository.is_none_or(is_named)
        });
        is_in_reach
            && self.labels.iter().all(|label| record.labels.contains(label))
            && self.build.is_none_or(|build| record.has_build(build))
    }

    /// Each of these has every upload that matches. The likely shortest comes first.
    fn indexes(&self) -> Vec<String> {
        let labels = self.labels.iter().map(keys::by_label);
        let indexes = Vec::from_iter(self.build.map(keys::by_build).into_iter().chain(labels));
        if indexes.is_empty() { vec![keys::BY_TIME.into()] } else { indexes }
    }
}

impl Service {
    pub(crate) fn index(&self) -> Result<Index<'_>> {
        let generation = self.marker()?.generation.unwrap_or_default();
        Ok(Index { service: self, generation, known: Mutex::default() })
    }

    /// Reads the record itself, and no copy of it.
    pub(crate) fn record(&self, serial: Serial) -> anyhow::Result<Option<UploadRecord>> {
        let slot: Option<Slot> = self.read(&keys::record(serial.id))?;
        Ok(slot.and_then(|slot| slot.record).filter(|record| record.serial() == serial))
    }
}

impl Index<'_> {
    /// Every upload that matches, oldest first.
    pub fn all(&self, filter: Filter) -> Result<Vec<Arc<UploadRecord>>> {
        let (mut serials, mut after) = (Vec::new(), None);
        loop {
            // A folder is read whole for each listing, so those grow.
            let (more, next) =
                self.entries(filter, after, serials.len().max(ENTRIES_PER_REQUEST))?;
            serials.extend(more);
            if serials.len() > MAX_UPLOADS_PER_REQUEST {
                return Err(Error::Conflict(format!(
                    "that is over {MAX_UPLOADS_PER_REQUEST} uploads; choose fewer by label"
                )));
            }
            after = next;
            if after.is_none() {
                let mut records = self.records(filter, &serials)?;
                records.reverse();
                return Ok(records);
            }
        }
    }

    /// Looks at up to `limit` uploads, from beyond `after`.
    pub fn page(&self, filter: Filter, after: Option<Serial>, limit: usize) -> Result<Found> {
        let (serials, next) = self.entries(filter, after, limit)?;
        Ok(Found { records: self.records(filter, &serials)?, next })
    }

    /// Lists up to `limit` entries of each index, and keeps those that reach furthest back. So a
    /// commit's uploads are found at once, however many its project has.
    fn entries(
        &self,
        filter: Filter,
        after: Option<Serial>,
        limit: usize,
    ) -> Result<(Vec<Serial>, Option<Serial>)> {
        check_label_count(filter.labels)?;
        let mut furthest: Vec<Serial> = Vec::new();
        for index in filter.indexes() {
            let after = after.map(|serial| format!("{index}/{serial}"));
            let entries = self.service.store.list(&index, after.as_deref(), limit)?;
            let serials = entries.iter().filter_map(|it| keys::last_part(&it.key).parse().ok());
            let serials: Vec<Serial> = serials.collect();
            if entries.len() < limit {
                return Ok((serials, None));
            }
            if serials.last() > furthest.last() {
                furthest = serials;
            }
        }
        let last = furthest.last().copied();
        Ok((furthest, last))
    }

    fn records(&self, filter: Filter, serials: &[Serial]) -> Result<Vec<Arc<UploadRecord>>> {
        let ends_pack = |serial: &Serial| serial.id.number().is_multiple_of(RECORDS_PER_PACK);
        // The newest run may still grow, and the oldest may be cut short by the page.
        let runs = serials.split_inclusive(ends_pack).skip(1);
        let runs = Vec::from_iter(runs.filter(|run| run.last().is_some_and(ends_pack)));
        let threads = self.service.small_readers();
        let missing = threads::map(threads, &runs, |run| self.read_pack(run))?;
        let unknown = {
            let known = self.known.lock();
            Vec::from_iter(serials.iter().filter(|serial| !known.contains_key(serial)))
        };
        threads::map(threads, &unknown, |&&serial| {
            self.learn(self.service.record(serial)?.map(Arc::new));
            anyhow::Ok(())
        })?;
        let missing = runs.iter().zip(missing).filter_map(|(run, key)| Some((key?, *run)));
        threads::map(threads, &Vec::from_iter(missing), |(key, run)| {
            // The other states still change, without a new generation.
            let stored = self.known_of(run).into_iter().filter(|it| it.state == State::Stored);
            let records = stored.map(Arc::unwrap_or_clone).collect();
            self.service.store.create(key, encode(&Pack { records }))
        })?;
        let mut records = self.known_of(serials);
        records.retain(|record| filter.matches(record));
        Ok(records)
    }

    /// Returns the pack's key if it is needed and has yet to be made.
    fn read_pack(&self, run: &[Serial]) -> anyhow::Result<Option<String>> {
        if self.known_of(run).len() == run.len() {
            return Ok(None);
        }
        let names = Vec::from_iter(run.iter().map(Serial::to_string));
        let key = keys::cached(hex::encode(short_digest(&(self.generation, names))), "pack");
        let Some(Pack { records }) = self.service.read(&key)? else { return Ok(Some(key)) };
        self.learn(records.into_iter().map(Arc::new));
        Ok(None)
    }

    fn learn(&self, records: impl IntoIterator<Item = Arc<UploadRecord>>) {
        self.known.lock().extend(records.into_iter().map(|record| (record.serial(), record)));
    }

    fn known_of(&self, serials: &[Serial]) -> Vec<Arc<UploadRecord>> {
        let known = self.known.lock();
        serials.iter().filter_map(|serial| known.get(serial).cloned()).collect()
    }
}

pub(crate) fn check_label_count(labels: &[Label]) -> Result<()> {
    if labels.len() > MAX_LABELS_PER_UPLOAD {
        return Err(Error::BadRequest(format!("give at most {MAX_LABELS_PER_UPLOAD} labels")));
    }
    Ok(())
}

pub(crate) fn row_limit(asked: Option<usize>, default: usize) -> Result<usize> {
    let limit = Some(asked.unwrap_or(default)).filter(|limit| (1..=MAX_ROWS).contains(limit));
    limit.ok_or_else(|| Error::BadRequest(format!("`limit` is from 1 to {MAX_ROWS}")))
}

pub(crate) fn bad_cursor<T>(_: T) -> Error {
    Error::BadRequest("`after` must be the last page's `next`".into())
}
