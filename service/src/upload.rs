//! Takes uploads in.
//!
//! An upload's profiles and its entries in the indexes are written first, under names that no
//! other try uses. One conditional write of its record then makes it count. A try that dies before
//! that leaves only garbage, and of two tries only one can succeed.

use bytes::Bytes;
use chrono::Utc;

use crate::api::{Receipt, Sender, UploadQuery, listed};
use crate::check::{Checked, check_binary_ids};
use crate::error::{Error, Result};
use crate::index::check_label_count;
use crate::keys;
use crate::limits::MAX_NAME_BYTES;
use crate::metrics::Metric;
use crate::names::{BuildKey, UploadId, sha256};
use crate::record::{Slot, State, UploadRecord};
use crate::service::Service;
use crate::stored::Step;

/// All that is said of an upload, but for its bytes.
#[derive(Clone, Copy)]
pub struct Envelope<'a> {
    pub sender: &'a Sender,
    /// The same for each try of this upload, and different for every other run.
    pub idempotency_key: &'a [u8],
    pub query: &'a UploadQuery,
}

impl Envelope<'_> {
    /// Refuses what can be refused without looking at the file.
    pub(crate) fn check(&self) -> Result<()> {
        let query = self.query;
        check_label_count(&query.label)?;
        check_binary_ids(&query.binary_id).map_err(Error::BadRequest)?;
        let problem = if !(1..=MAX_NAME_BYTES).contains(&self.idempotency_key.len()) {
            &format!(
                "send an Idempotency-Key header of up to {MAX_NAME_BYTES} bytes: the same for \
                 each try of this upload, and different for every other run"
            )
        } else if !query.binary_id.is_empty() && query.build.is_none() {
            "`binary_id` needs `build`"
        } else if query.base.as_deref().is_some_and(|it| BuildKey::of_coverage(it).is_err()) {
            "`base` must be the name of a commit"
        } else if query.shard.is_some() && query.more {
            "a shard is one upload, so `shard` cannot go with `more`"
        } else if query.shard.is_some() && query.build.is_none() && query.label.is_empty() {
            "a shard needs a key or a label, such as its commit, to say what it is a shard of"
        } else {
            return Ok(());
        };
        Err(Error::BadRequest(problem.into()))
    }

    /// Equal bytes under two keys are two uploads, and so are different bytes under one key. No
    /// job can take the place of an upload from another repository or ref.
    pub(crate) fn id(&self, sha256: &[u8; 32]) -> UploadId {
        UploadId::of(&(sha256, self.idempotency_key, &self.query.build, self.sender.scope()))
    }

    /// A record with no parts yet.
    pub(crate) fn record(&self, id: UploadId, state: State) -> UploadRecord {
        let mut labels = Vec::new();
        for label in &self.query.label {
            if !labels.contains(label) {
                labels.push(label.clone());
            }
        }
        UploadRecord {
            id,
            time: Utc::now(),
            sender: self.sender.clone(),
            labels,
            key: self.query.build.clone(),
            shard: self.query.shard.clone(),
            base: self.query.base.clone(),
            more: self.query.more,
            state,
            objects: Vec::new(),
            parts: Vec::new(),
            inherited: None,
        }
    }
}

impl Service {
    /// Checks an upload and stores it. Doing so again, however much later, changes nothing.
    ///
    /// # Errors
    /// If it is bad or too large, or was sent before with other labels.
    pub fn upload(&self, envelope: Envelope, body: Bytes) -> Result<Receipt> {
        self.upload_from(envelope, body.len() as u64, || Ok(body.clone()))
    }

    /// `load` gives the upload's `size` bytes, once there is memory for them.
    pub(crate) fn upload_from(
        &self,
        envelope: Envelope,
        size: u64,
        mut load: impl FnMut() -> Result<Bytes>,
    ) -> Result<Receipt> {
        envelope.check()?;
        let mut digest = [0; 32];
        let load = || load().inspect(|bytes| digest = sha256(bytes));
        let Checked { object, mut parts, sum, _memory, .. } =
            self.check(envelope.query, size, load)?;
        let mut record = envelope.record(envelope.id(&digest), State::Stored);
        let builds = parts.iter().map(|part| part.build.clone()).collect();
        let receipt = Receipt { upload: record.id, builds };
        if !crate::bundle::is_bundle(&object) {
            self.drop_parts_of_format_1(envelope.idempotency_key, &digest, &mut parts)?;
        }
        record.parts = parts;
        if !record.parts.is_empty() {
            let stored = self.commit(&record, Some(object))?;
            check_is_a_retry(&record, &stored)?;
            if let Some(sum) = sum {
                self.cache_whole_upload(&stored, sum)?;
            }
        }
        Ok(receipt)
    }

    /// Makes `new` the upload's record unless it has one that is as good, and returns the one
    /// that stands. `object` holds the parts, if they are not in the store already.
    pub(crate) fn commit(&self, new: &UploadRecord, object: Option<Bytes>) -> Result<UploadRecord> {
        let mut tried: Vec<UploadRecord> = Vec::new();
        let stands = self.update(&keys::record(new.id), |slot: Option<Slot>| {
            let mut record = new.clone();
            match slot.and_then(|slot| slot.record) {
                None | Some(UploadRecord { state: State::Rejected { .. }, .. }) => {}
                // It keeps its place in the indexes, where a download may have found it already.
                Some(old) if old.state != State::Stored && new.state == State::Stored => {
                    check_is_a_retry(new, &old)?;
                    record.time = old.time;
                }
                Some(old) => return Ok::<_, Error>(Step::Keep(old)),
            }
            let mut objects = record.entry_objects();
            // A sweep may have deleted an earlier try's object. It changed the slot to do so.
            if let Some(object) = &object {
                record.objects = vec![keys::new_upload(new.id)];
                objects.push((record.objects[0].clone(), object.clone()));
            }
            self.store.create_all(objects)?;
            tried.push(record.clone());
            Ok(Step::Write(Slot::new(Some(record.clone())), record))
        })?;
        // What other tries wrote is left to the sweep.
        if stands.state == State::Stored && tried.iter().any(|it| it.objects == stands.objects) {
            self.note_upload(&stands);
        }
        Ok(stands)
    }

    pub(crate) fn note_upload(&self, record: &UploadRecord) {
        self.metrics.add(Metric::Uploads, 1);
        self.metrics.add(Metric::UploadBytes, record.size());
        if record.inherited.is_none() {
            self.log(format!("stored {}", record.summary()));
        }
    }
}

/// A corrected label must not pass for a retry, which would change nothing.
pub(crate) fn check_is_a_retry(new: &UploadRecord, stored: &UploadRecord) -> Result<()> {
    let has_the_labels = new.labels.len() == stored.labels.len()
        && new.labels.iter().all(|label| stored.labels.contains(label));
    if has_the_labels && new.shard == stored.shard {
        return Ok(());
    }
    let shard = stored.shard.iter().map(|shard| format!(" as shard {shard}")).collect::<String>();
    Err(Error::Conflict(format!(
        "it was sent before with the labels [{}]{shard}; send it under another Idempotency-Key, \
         and delete upload {} if that was a mistake",
        listed(&stored.labels),
        stored.id
    )))
}
