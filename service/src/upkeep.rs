//! Work that no request waits for: following up new uploads, and the sweeps. None of it decides
//! what counts, so it is safe at any moment, any number of times, and whatever the clocks say.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::Instant;

use chrono::{DateTime, TimeDelta, Utc};
use profmill_analyzer::threads;
use serde::{Deserialize, Serialize};

use crate::adding::height;
use crate::api::{Sender, UploadsQuery};
use crate::choice::{Choice, Wanted};
use crate::error::{Error, Result};
use crate::index::Filter;
use crate::limits::MAX_ROWS;
use crate::metrics::Metric;
use crate::names::UploadId;
use crate::record::Slot;
use crate::service::Service;
use crate::store::Entry;
use crate::stored::Step;
use crate::{keys, migration};

/// The objects that a sweep looks at between two notes of how far it has come.
const SLICE: usize = 1000;
/// In each folder. The next sweep goes on from there.
const SLICES_PER_SWEEP: usize = 50;

/// For how long the cache, rejected uploads and the leftovers of format 1 are kept.
const KEPT: TimeDelta = TimeDelta::days(30);

/// For each folder, the last key that the sweep has looked at.
#[derive(Default, Serialize, Deserialize)]
struct Progress {
    after: BTreeMap<String, String>,
}

impl Service {
    /// Checks the object at `key` in the inbox, if it is still there.
    ///
    /// # Errors
    /// If the store fails.
    pub fn empty_inbox_of(&self, key: &str) -> Result<()> {
        match key.strip_prefix(keys::INBOX).and_then(|name| name.strip_prefix('/')?.parse().ok()) {
            Some(serial) => self.admit(serial).map(drop),
            None => self.adopt(key),
        }
    }

    /// Adds up the groups that these uploads have ended, so that a download finds little to do.
    ///
    /// # Errors
    /// If the store fails.
    pub fn add_ahead(&self, uploads: &[UploadId], deadline: Instant) -> Result<()> {
        let read = |&id: &UploadId| self.read::<Slot>(&keys::record(id));
        let slots = threads::map(self.small_readers(), uploads, read)?;
        let records = Vec::from_iter(slots.into_iter().filter_map(|slot| slot?.record));
        let mut done = HashSet::new();
        for record in records.iter().filter(|record| height(record) > 0) {
            // An upload of many builds is one of few, and its own sum is in the cache already.
            let [part] = &record.parts[..] else { continue };
            let (caller, build) = (&record.sender, &part.build);
            if !done.insert((build, caller.scope())) || Instant::now() >= deadline {
                continue;
            }
            let filter = Filter { caller, build: Some(build), labels: &[], repository: None };
            let found: Vec<Arc<_>> = self.index()?.all(filter)?;
            let (trusted, _) = self.split_by_trust(found, caller, &[]);
            let pieces = Choice::new(&trusted, Wanted::Build(build)).pieces;
            match self.adder(&pieces, deadline).add_ahead(&pieces) {
                Err(Error::NotReady { .. } | Error::NotFound(_)) => {}
                added => added?,
            }
        }
        Ok(())
    }

    /// Checks the presigned uploads that arrived by `arrived_by`, whose events must have been
    /// lost. Returns how many it found.
    ///
    /// # Errors
    /// If the store fails for any of them.
    pub fn sweep_inbox(&self, arrived_by: DateTime<Utc>, deadline: Instant) -> Result<usize> {
        let mut found = 0;
        self.sweep_folder(keys::INBOX, deadline, |mut entries| {
            entries.retain(|entry| entry.modified <= arrived_by);
            found += entries.len();
            // One that ends this process or fails each time must not always come before the rest.
            fastrand::shuffle(&mut entries);
            let in_time = entries.iter().take_while(|_| Instant::now() < deadline);
            Vec::from_iter(in_time.map(|entry| self.empty_inbox_of(&entry.key)))
                .into_iter()
                .collect()
        })?;
        Ok(found)
    }

    /// Deletes the uploads that are past the retention at `now`, the objects that no record
    /// names, and what has expired. Each call goes on where the last one stopped.
    ///
    /// # Errors
    /// If the store fails.
    pub fn sweep_garbage(&self, now: DateTime<Utc>, deadline: Instant) -> Result<()> {
        let migrated = self.marker()?.migration.map(|migration| migration.began);
        // Format 1 kept rejected uploads for good, so their time starts with the migration.
        let has_expired = |entry: &Entry| migrated.max(Some(entry.modified)) <= Some(now - KEPT);
        let expiring = [keys::CACHE, keys::REJECTED].into_iter().chain(migration::LEFTOVERS);
        let mut failures = vec![self.enforce_retention(now, share(deadline, 3))];
        for folder in expiring {
            failures.push(self.sweep_folder(folder, share(deadline, 3), |entries| {
                self.delete_where(entries, has_expired)
            }));
        }
        if let Some(retention) = self.settings.retention {
            failures.push(self.sweep_folder(keys::SERIES, share(deadline, 3), |entries| {
                self.delete_where(entries, |entry| entry.modified <= now - retention)
            }));
        }
        for (folder, parts) in [(keys::SEGMENTS, 2), (keys::UPLOADS, 1)] {
            failures.push(self.sweep_folder(folder, share(deadline, parts), |mut entries| {
                // A younger one's upload is likely still under way, and would have to start again.
                entries.retain(|entry| entry.modified <= now - TimeDelta::hours(1));
                self.delete_unnamed(&entries)
            }));
        }
        failures.into_iter().collect::<Result<()>>()?;
        self.metrics.set(Metric::LastSweep, Utc::now().timestamp() as f64);
        Ok(())
    }

    fn delete_where(&self, entries: Vec<Entry>, is_due: impl Fn(&Entry) -> bool) -> Result<()> {
        let due = entries.into_iter().filter(is_due).map(|entry| entry.key);
        Ok(self.store.delete(&Vec::from_iter(due))?)
    }

    fn enforce_retention(&self, now: DateTime<Utc>, deadline: Instant) -> Result<()> {
        let Some(retention) = self.settings.retention else { return Ok(()) };
        let before = Some(now - retention);
        let mut query = UploadsQuery { before, limit: Some(MAX_ROWS), ..Default::default() };
        loop {
            // Looking first spares the packs of records when there is nothing to delete.
            let page = self.uploads(&Sender::default(), &query)?;
            if !page.uploads.is_empty() {
                self.delete_uploads(&Sender::named("retention"), &query)?;
            }
            query.after = page.next;
            if query.after.is_none() || Instant::now() >= deadline {
                return Ok(());
            }
        }
    }

    fn delete_unnamed(&self, entries: &[Entry]) -> Result<()> {
        let unnamed = threads::map(self.small_readers(), entries, |Entry { key, .. }| {
            let Some(id) = keys::owner(key) else { return Ok(None) };
            self.update(&keys::record(id), |slot: Option<Slot>| {
                let is_named = match slot.as_ref() {
                    Some(Slot { record: Some(record), .. }) => record.objects.contains(key),
                    Some(_) => false,
                    // Only the migration may say which of a build's segments count.
                    None => key.starts_with(keys::SEGMENTS),
                };
                // This write fails the commit of an upload that is still under way.
                let fence = || Step::Write(Slot::renewed(slot), Some(key.clone()));
                anyhow::Ok(if is_named { Step::Keep(None) } else { fence() })
            })
        })?;
        let unnamed = Vec::from_iter(unnamed.into_iter().flatten());
        if !unnamed.is_empty() {
            self.outdate_packs()?;
        }
        Ok(self.store.delete(&unnamed)?)
    }

    /// Does at least one slice. One that fails is not done again until the next round.
    fn sweep_folder(
        &self,
        folder: &str,
        deadline: Instant,
        mut work: impl FnMut(Vec<Entry>) -> Result<()>,
    ) -> Result<()> {
        let progress: Progress = self.read(keys::SWEEP)?.unwrap_or_default();
        let mut after = progress.after.get(folder).cloned();
        for _ in 0..SLICES_PER_SWEEP {
            let entries = self.store.list(folder, after.as_deref(), SLICE)?;
            let next = entries.get(SLICE - 1).map(|entry| entry.key.clone());
            let worked = work(entries);
            if next != after {
                self.update(keys::SWEEP, |progress: Option<Progress>| {
                    let mut progress = progress.unwrap_or_default();
                    progress.after.remove(folder);
                    progress.after.extend(next.clone().map(|key| (folder.into(), key)));
                    anyhow::Ok(Step::Write(progress, ()))
                })?;
            }
            worked?;
            after = next;
            if after.is_none() || Instant::now() >= deadline {
                break;
            }
        }
        Ok(())
    }
}

/// The end of the first of so many equal `parts` of the time that is left.
fn share(deadline: Instant, parts: u32) -> Instant {
    Instant::now() + deadline.saturating_duration_since(Instant::now()) / parts
}
