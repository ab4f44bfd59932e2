//! Lists uploads, and takes them out again.
//!
//! A deletion is one conditional write of the upload's slot. Only after the packs of records are
//! outdated does it delete the profiles, so nobody who still sees the record misses them for long.

use std::sync::Arc;

use anyhow::Context;
use profmill_analyzer::threads;

use crate::api::{DeleteBuildQuery, Sender, Upload, UploadPage, UploadsQuery};
use crate::error::{Error, Result};
use crate::index::{Filter, Found, bad_cursor, row_limit};
use crate::keys;
use crate::limits::MAX_ROWS;
use crate::metrics::Metric;
use crate::names::{BuildKey, Serial, UploadId};
use crate::record::{Slot, State, UploadRecord};
use crate::selection::{no_such_build, only_repository};
use crate::service::Service;
use crate::stored::Step;

const DEFAULT_PAGE: usize = 100;

impl Service {
    /// One page of uploads, newest first.
    ///
    /// # Errors
    /// If the query is bad.
    pub fn uploads(&self, caller: &Sender, query: &UploadsQuery) -> Result<UploadPage> {
        Ok(page_of(&self.find(caller, query)?))
    }

    /// # Errors
    /// If there is no such upload, or it is another repository's.
    pub fn describe_upload(&self, caller: &Sender, id: UploadId) -> Result<Upload> {
        Ok(self.find_one(caller, id)?.describe())
    }

    /// Deletes the uploads of one page, and returns it. A build's uploads go whole, with any
    /// other builds that they have.
    ///
    /// # Errors
    /// If the query chooses by nothing.
    pub fn delete_uploads(&self, caller: &Sender, query: &UploadsQuery) -> Result<UploadPage> {
        let UploadsQuery { build, label, before, .. } = query;
        if build.is_none() && label.is_empty() && before.is_none() {
            let reason = "say which uploads to delete: by build, label or age";
            return Err(Error::BadRequest(reason.into()));
        }
        let found = self.find(caller, query)?;
        if !query.dry_run {
            self.remove(caller, &found.records, None)?;
        }
        Ok(page_of(&found))
    }

    /// Takes one upload out of all downloads. It counts anew if it is sent again.
    ///
    /// # Errors
    /// If there is no such upload.
    pub fn delete_upload(&self, caller: &Sender, id: UploadId) -> Result<()> {
        match self.find_one(caller, id) {
            Ok(record) => self.remove(caller, &[Arc::new(record)], None),
            // This may repeat a deletion that was cut short, whose record is still in a pack.
            Err(error) => self.remove(caller, &[], None).and(Err(error)),
        }
    }

    /// Deletes a build's counts. Uploads that have other builds too keep those.
    ///
    /// # Errors
    /// If there is no such build, or several repositories have one. [`Error::NotReady`] if it has
    /// too many uploads for one call.
    pub fn delete_build(
        &self,
        caller: &Sender,
        build: &BuildKey,
        query: &DeleteBuildQuery,
    ) -> Result<()> {
        let (deadline, repository) = (self.deadline(), query.repository.as_deref());
        let filter = Filter { caller, build: Some(build), labels: &[], repository };
        let mut records = self.index()?.all(filter)?;
        records.retain(|record| repository.is_none() || record.sender.job.is_some());
        only_repository(&records)?;
        if records.is_empty() {
            return self.remove(caller, &[], None).and(Err(no_such_build(build)));
        }
        for (number, batch) in records.chunks(MAX_ROWS).enumerate() {
            if number > 0 && std::time::Instant::now() >= deadline {
                return Err(Error::not_ready("the build's uploads are still being deleted"));
            }
            self.remove(caller, batch, Some(build))?;
        }
        Ok(())
    }

    fn find(&self, caller: &Sender, query: &UploadsQuery) -> Result<Found> {
        let (build, repository) = (query.build.as_ref(), query.repository.as_deref());
        let after = query.after.as_deref().map(str::parse).transpose().map_err(bad_cursor)?;
        let after = after.max(query.before.map(Serial::first_at));
        let filter = Filter { caller, build, labels: &query.label, repository };
        let mut found = self.index()?.page(filter, after, row_limit(query.limit, DEFAULT_PAGE)?)?;
        // A download of one repository has the uploads of tokens too, but a deletion must not.
        found.records.retain(|record| repository.is_none() || record.sender.job.is_some());
        Ok(found)
    }

    fn find_one(&self, caller: &Sender, id: UploadId) -> Result<UploadRecord> {
        let filter = Filter { caller, build: None, labels: &[], repository: None };
        let slot: Option<Slot> = self.read(&keys::record(id))?;
        let record = slot.and_then(|slot| slot.record).filter(|record| filter.matches(record));
        record.ok_or_else(|| Error::NotFound(format!("there is no upload {id}")))
    }

    /// With `only`, takes just that build out of each upload.
    fn remove(
        &self,
        caller: &Sender,
        records: &[Arc<UploadRecord>],
        only: Option<&BuildKey>,
    ) -> Result<()> {
        let remove = |record: &Arc<UploadRecord>| self.remove_one(caller, record, only);
        let garbage = threads::map(self.small_readers(), records, remove);
        self.outdate_packs()?;
        Ok(self.store.delete(&garbage?.concat())?)
    }

    /// Returns the keys of what no record names any more.
    fn remove_one(
        &self,
        caller: &Sender,
        found: &UploadRecord,
        only: Option<&BuildKey>,
    ) -> Result<Vec<String>> {
        let (serial, mut before) = (found.serial(), found.clone());
        if only.is_some() && matches!(found.state, State::Awaited { .. }) {
            self.admit(serial)?;
        }
        let mut has_written = false;
        let after = self.update(&keys::record(found.id), |slot: Option<Slot>| {
            let record = slot.and_then(|slot| slot.record).filter(|it| it.serial() == serial);
            let Some(old) = &record else { return Ok::<_, Error>(Step::Keep(None)) };
            let rest = match only {
                Some(build) if !old.has_build(build) => return Ok(Step::Keep(record)),
                Some(build) if old.builds().len() > 1 => match old.state {
                    // It has not come, so it is as if it were sent after this deletion.
                    State::Awaited { .. } => return Ok(Step::Keep(record)),
                    _ => Some(self.without(old, build)?),
                },
                _ => None,
            };
            (before, has_written) = (old.clone(), true);
            Ok(Step::Write(Slot::new(rest.clone()), rest))
        })?;
        if has_written {
            let part = only.filter(|_| after.is_some()).map(|build| format!("build {build} from "));
            self.log(format!("{caller} deleted {}{}", part.unwrap_or_default(), before.summary()));
            self.metrics.add(Metric::Deletions, u64::from(after.is_none()));
        }
        let keys_of = |record: &UploadRecord| [record.entries(), record.objects.clone()].concat();
        let kept: std::collections::HashSet<String> = after.iter().flat_map(keys_of).collect();
        let mut garbage = keys_of(&before);
        garbage.retain(|key| !kept.contains(key));
        garbage.extend(after.is_none().then(|| keys::inbox(serial)));
        Ok(garbage)
    }

    /// Writes the other builds' profiles to an object of their own.
    fn without(&self, old: &UploadRecord, build: &BuildKey) -> anyhow::Result<UploadRecord> {
        let mut record = old.clone();
        record.parts.retain(|part| part.build != *build);
        let (State::Stored, [key]) = (&old.state, &old.objects[..]) else { return Ok(record) };
        let _memory = self.memory.reserve(old.size(), 1);
        let whole = self.store.get(key)?.with_context(|| format!("{key} is missing"))?;
        let mut rest = Vec::new();
        for part in &mut record.parts {
            let start = rest.len() as u64;
            let bytes = whole.get(part.range.start as usize..part.range.end as usize);
            rest.extend_from_slice(bytes.with_context(|| format!("{key} is cut short"))?);
            part.range = start..rest.len() as u64;
        }
        record.objects = vec![keys::new_upload(record.id)];
        self.store.create(&record.objects[0], rest.into())?;
        Ok(record)
    }
}

fn page_of(found: &Found) -> UploadPage {
    UploadPage {
        uploads: found.records.iter().map(|record| record.describe()).collect(),
        next: found.next.map(|serial| serial.to_string()),
    }
}
