//! Brings a store of format 1 to format 2. Any step may be done again, by any number of processes.
//!
//! Format 1 kept no uploads. It added those of a build into `segments/BUILD/NAME`, listed the
//! segments and the uploads' IDs in `manifests/BUILD`, and the build's labels in `cards/BUILD`.
//! Each build becomes one record that names its segments where they lie, so no count is moved.
//! Uploads that were still in `inbox/BUILD/ID` get records of their own.

use std::collections::BTreeSet;
use std::time::Instant;

use anyhow::Context;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use chrono::{DateTime, Utc};
use profmill_analyzer::threads;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::api::{Rejection, Sender, UploadQuery};
use crate::check::Checked;
use crate::error::{Error, Result, cause_of};
use crate::keys;
use crate::kind::StoredKind;
use crate::names::{BuildKey, Label, UploadId, sha256};
use crate::record::{Inherited, Part, Slot, State, UploadRecord};
use crate::service::Service;
use crate::stored::Step;

/// Folders of format 1 that nothing needs for long. The sweep empties them.
pub(crate) const LEFTOVERS: [&str; 4] = ["labels", "tickets", "attempts", "out"];

const CARDS: &str = "cards";
/// The inbox of the presigned uploads whose builds were not known.
const UNSORTED: &str = "unsorted";

/// The builds that are migrated between two notes of how far it has come.
const BUILDS_PER_SLICE: usize = 200;

#[derive(Default, Deserialize)]
struct Card {
    /// A ticket, which holds the labels of an unsorted upload, has none.
    created: Option<DateTime<Utc>>,
    labels: Vec<Label>,
    #[serde(default)]
    binary_ids: Vec<String>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Manifest {
    kind: Option<StoredKind>,
    segments: Vec<String>,
    merged: u64,
    shards: u64,
    rejected: u64,
    rejections: Vec<Rejection>,
    mismatches: BTreeSet<String>,
    /// The IDs of the uploads that were merged or rejected, in base64.
    seen: String,
}

/// An upload's ID in format 1, less its last bit, which marked the last upload of a job.
#[derive(Clone, Copy, PartialEq, Serialize)]
struct OldId(u128);

impl OldId {
    fn new(bytes: [u8; 16]) -> Self {
        Self(u128::from_be_bytes(bytes) & !1)
    }

    /// The ID of the record that it gets if it was still in an inbox.
    fn adopted_in(self, build: &BuildKey) -> UploadId {
        UploadId::of(&(self.0.to_string(), build))
    }
}

fn card(build: &BuildKey) -> String {
    format!("{CARDS}/{build}")
}

fn manifest(build: &BuildKey) -> String {
    format!("manifests/{build}")
}

impl Service {
    /// Goes on from beyond the card `after`.
    pub(crate) fn migrate(&self, mut after: Option<String>, deadline: Instant) -> Result<()> {
        let not_ready = || Error::not_ready("the store is being migrated to format 2");
        loop {
            let cards = self.store.list(CARDS, after.as_deref(), BUILDS_PER_SLICE)?;
            let Some(last) = cards.last() else { break };
            let builds = cards.iter().filter_map(|card| keys::last_part(&card.key).parse().ok());
            threads::map(self.small_readers(), &Vec::from_iter(builds), |it| self.inherit(it))?;
            after = Some(last.key.clone());
            self.change_marker(|marker| {
                marker
                    .migration
                    .iter_mut()
                    .for_each(|it| it.after = it.after.take().max(after.clone()));
            })?;
            if Instant::now() >= deadline {
                return Err(not_ready());
            }
        }
        for entry in self.store.list_all(keys::INBOX)? {
            self.adopt(&entry.key)?;
            if Instant::now() >= deadline {
                return Err(not_ready());
            }
        }
        self.change_marker(|marker| marker.migration.iter_mut().for_each(|it| it.is_done = true))?;
        Ok(())
    }

    /// Makes a record of what format 1 had counted of `build`.
    fn inherit(&self, build: &BuildKey) -> Result<()> {
        let id = UploadId::of_segments(build);
        if self.store.size(&keys::record(id))?.is_some() {
            return Ok(());
        }
        // Written in the new format, these stop any older process that is still running.
        self.update(&card(build), |old: Option<Map<String, Value>>| {
            anyhow::Ok(old.map_or(Step::Keep(()), |mut fields| {
                fields.remove("format");
                Step::Write(fields, ())
            }))
        })?;
        let old = self.update(&manifest(build), |old: Option<Manifest>| {
            let old = old.unwrap_or_default();
            anyhow::Ok(Step::Write(old.clone(), old))
        })?;
        let Card { created, labels, binary_ids } = self.read(&card(build))?.unwrap_or_default();
        let stored = self.store.list_all(&format!("{}/{build}", keys::SEGMENTS))?;
        let created = created.unwrap_or_else(Utc::now);
        let mut record = inherited_record(id, created, labels);
        for (object, key) in old.segments.iter().enumerate() {
            // One that is missing fails its build's downloads, as it did, and not the migration.
            let entry = stored.iter().find(|entry| entry.key == *key);
            let size = entry.map_or(1, |entry| entry.size);
            record.time = record.time.max(entry.map_or(created, |entry| entry.modified));
            let (kind, range, plain_size) = (old.kind, 0..size, size);
            record.parts.push(Part { kind, object, range, plain_size, ..Part::of(build.clone()) });
        }
        if record.parts.is_empty() {
            record.parts.push(Part::of(build.clone()));
        }
        record.parts[0].binary_ids = binary_ids;
        record.objects = [old.segments, vec![manifest(build), card(build)]].concat();
        let Manifest { merged, shards: jobs, rejected, rejections, mismatches, .. } = old;
        record.inherited =
            Some(Inherited { created, merged, jobs, rejected, rejections, mismatches });
        self.commit_once(record, None)
    }

    /// Gives records to the object at `key`, if it is an upload in an inbox of format 1. One may
    /// still come after the migration, by a URL that was presigned before it.
    pub(crate) fn adopt(&self, key: &str) -> Result<()> {
        let Some((inbox, id_bytes)) = parse_inbox_key(key) else { return Ok(()) };
        let Some(size) = self.store.size(key)? else { return Ok(()) };
        let (old_id, is_sorted) = (OldId::new(id_bytes), inbox.as_str() != UNSORTED);
        let labels_key =
            if is_sorted { card(&inbox) } else { format!("tickets/{}", hex::encode(id_bytes)) };
        let Card { labels, binary_ids, .. } = self.read(&labels_key)?.unwrap_or_default();
        let build = is_sorted.then(|| inbox.clone());
        let query = UploadQuery { build, binary_id: binary_ids, ..UploadQuery::default() };
        let load = || self.store.get(key)?.ok_or_else(|| Error::NotFound(key.into()));
        let record_of = |part: Part, is_last: bool| {
            let mut record =
                inherited_record(old_id.adopted_in(&part.build), Utc::now(), labels.clone());
            record
                .inherited
                .iter_mut()
                .for_each(|it| it.jobs = u64::from(is_last && id_bytes[15] & 1 == 1));
            UploadRecord { parts: vec![part], ..record }
        };
        match self.check(&query, size, load) {
            Err(Error::NotFound(_)) => return Ok(()),
            Ok(Checked { object, parts, _memory, .. }) => {
                let count = parts.len();
                for (number, part) in (1..).zip(parts) {
                    if !self.was_merged(&part.build, old_id)? {
                        let bytes =
                            object.slice(part.range.start as usize..part.range.end as usize);
                        let part = Part { range: 0..part.size(), ..part };
                        self.commit_once(record_of(part, number == count), Some(bytes))?;
                    }
                }
            }
            Err(Error::Refused(_)) if self.was_merged(&inbox, old_id)? => {}
            Err(Error::Refused(why)) => {
                let mut record = record_of(Part::of(inbox), false);
                record.state = State::Rejected { cause: cause_of(&why), reason: why.to_string() };
                record.objects = vec![keys::rejected(record.serial())];
                self.store.copy(key, &record.objects[0])?;
                self.commit_once(record, None)?;
            }
            Err(error) => return Err(error),
        }
        Ok(self.store.delete(&[key.into()])?)
    }

    /// Leaves out of an upload what format 1 had taken of it, so that a late retry counts once.
    pub(crate) fn drop_parts_of_format_1(
        &self,
        idempotency_key: &[u8],
        digest: &[u8; 32],
        parts: &mut Vec<Part>,
    ) -> Result<()> {
        if !self.opened.get().is_some_and(|opened| opened.was_format_1) {
            return Ok(());
        }
        let digest = sha256(&[digest, idempotency_key].concat());
        let id = OldId::new(*digest.first_chunk().expect("a longer digest"));
        for part in std::mem::take(parts) {
            let adopted: Option<Slot> = self.read(&keys::record(id.adopted_in(&part.build)))?;
            let adopted = adopted.and_then(|slot| slot.record);
            let counts = adopted.is_some_and(|record| record.state == State::Stored);
            if !counts && !self.was_merged(&part.build, id)? {
                parts.push(part);
            }
        }
        Ok(())
    }

    fn was_merged(&self, build: &BuildKey, id: OldId) -> Result<bool> {
        let old: Manifest = self.read(&manifest(build))?.unwrap_or_default();
        let seen = BASE64_STANDARD.decode(old.seen).with_context(|| manifest(build))?;
        Ok(seen.as_chunks().0.iter().any(|&seen| OldId::new(seen) == id))
    }

    /// Stores `record` unless its slot was ever used: a slow migration must not bring back what
    /// was deleted after a quick one. `object` is its profile, if that is not in the store yet.
    fn commit_once(&self, record: UploadRecord, object: Option<Bytes>) -> Result<()> {
        self.update(&keys::record(record.id), |slot: Option<Slot>| {
            if slot.is_some_and(|slot| slot.was_used) {
                return Ok(Step::Keep(()));
            }
            let (mut record, mut objects) = (record.clone(), record.entry_objects());
            if let Some(bytes) = &object {
                record.objects = vec![keys::new_upload(record.id)];
                objects.push((record.objects[0].clone(), bytes.clone()));
            }
            self.store.create_all(objects)?;
            Ok(Step::Write(Slot::new(Some(record)), ()))
        })
    }
}

/// A record that stands for one upload.
fn inherited_record(id: UploadId, time: DateTime<Utc>, labels: Vec<Label>) -> UploadRecord {
    let inherited = Inherited {
        created: time,
        merged: 1,
        jobs: 0,
        rejected: 0,
        rejections: Vec::new(),
        mismatches: BTreeSet::new(),
    };
    UploadRecord {
        id,
        time,
        sender: Sender::named("release 0.1.0"),
        labels,
        key: None,
        shard: None,
        base: None,
        more: false,
        state: State::Stored,
        objects: Vec::new(),
        parts: Vec::new(),
        inherited: Some(inherited),
    }
}

fn parse_inbox_key(key: &str) -> Option<(BuildKey, [u8; 16])> {
    let (build, id) = key.strip_prefix(keys::INBOX)?.strip_prefix('/')?.split_once('/')?;
    Some((build.parse().ok()?, hex::FromHex::from_hex(id).ok()?))
}
