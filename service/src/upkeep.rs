//! The sweeps, which finish what lost events and crashes left undone, and the deletion of builds.
//! Their ages only save work: they are safe whatever the clocks say.

use std::collections::BTreeMap;
use std::time::Instant;

use anyhow::{Result, ensure};
use bytes::Bytes;
use chrono::{DateTime, TimeDelta, Utc};
use profmill_analyzer::Cause;

use crate::builds::no_such_build;
use crate::error::refusal;
use crate::fold::Pending;
use crate::manifest::{Change, Manifest};
use crate::names::{BuildKey, random_name};
use crate::store::Entry;
use crate::{Service, keys};

/// An upload is set aside once this many sweeps have died while they folded nothing else.
const TRIES_ALONE: usize = 3;

/// Longer than any presigned URL lasts.
const KEEP_LEFTOVERS: TimeDelta = TimeDelta::days(1);

impl Service {
    /// Folds every upload that arrived by `arrived_by`, and returns how many there were.
    pub fn sweep_inbox(&self, arrived_by: DateTime<Utc>, deadline: Instant) -> Result<usize> {
        let mut entries = self.store.list_all(keys::INBOX)?;
        entries.retain(|entry| entry.modified <= arrived_by);
        let mut builds: BTreeMap<BuildKey, Vec<Pending>> = BTreeMap::new();
        for entry in &entries {
            if let Some((build, id)) = keys::parse_upload(&entry.key) {
                builds.entry(build).or_default().push(Pending { id, size: entry.size });
            }
        }
        self.each_build(builds, |build, uploads| self.fold_warily(build, uploads, deadline))?;
        Ok(entries.len())
    }

    /// These uploads may be left because one of them takes more memory than a worker has. So after
    /// one death they are folded singly, and one that keeps killing its worker is set aside.
    fn fold_warily(
        &self,
        build: &BuildKey,
        uploads: Vec<Pending>,
        deadline: Instant,
    ) -> Result<()> {
        let folder = keys::attempts(build);
        let deaths = self.store.list_all(&folder)?;
        let attempt = |name: &str, batch: Vec<Pending>| {
            let mark = [format!("{folder}/{name}-{}", random_name())];
            self.store.create(&mark[0], Bytes::new())?;
            let folded = self.fold(build, batch, deadline);
            self.store.delete(&mark)?;
            Ok::<_, anyhow::Error>(folded?.is_empty())
        };
        if deaths.is_empty() {
            return attempt("all", uploads).map(drop);
        }
        for upload in uploads {
            let name = upload.id.to_string();
            if deaths.iter().filter(|death| death.key.contains(&name)).count() >= TRIES_ALONE {
                let reason = "the worker died each time that it read this; it may need more memory";
                self.set_aside(build, upload.id, refusal(Cause::TooLarge, reason))?;
            } else if !attempt(&name, vec![upload])? {
                return Ok(());
            }
        }
        self.delete_entries(deaths)
    }

    /// Deletes the segments written by `written_by` that no manifest lists, and other leftovers.
    pub fn sweep_garbage(&self, written_by: DateTime<Utc>) -> Result<()> {
        let mut builds: BTreeMap<BuildKey, Vec<Entry>> = BTreeMap::new();
        for entry in self.store.list_all(keys::SEGMENTS)? {
            let build = entry.key.split('/').nth(1).and_then(|build| build.parse().ok());
            if let Some(build) = build.filter(|_| entry.modified <= written_by) {
                builds.entry(build).or_default().push(entry);
            }
        }
        self.each_build(builds, |build, segments| self.delete_unlisted(build, segments))?;

        let is_old = |entry: &Entry| entry.modified <= written_by - KEEP_LEFTOVERS;
        let mut leftovers = self.store.list_all(keys::TICKETS)?;
        let unsorted = self.store.list_all(&keys::inbox(&BuildKey::unsorted()))?;
        leftovers.retain(|ticket| {
            !unsorted.iter().any(|upload| upload.key.ends_with(keys::last_part(&ticket.key)))
        });
        leftovers.extend(self.store.list_all(keys::OUT)?);
        self.delete_entries(leftovers.into_iter().filter(is_old))
    }

    /// `segments` must have been listed before this call.
    fn delete_unlisted(&self, build: &BuildKey, segments: Vec<Entry>) -> Result<()> {
        let unlisted = self.update_manifest(build, |mut manifest| {
            let unlisted = segments.iter().filter(|entry| !manifest.segments.contains(&entry.key));
            let unlisted: Vec<Entry> = unlisted.cloned().collect();
            if unlisted.is_empty() {
                return Change::Keep(unlisted);
            }
            manifest.epoch += 1;
            Change::Write(manifest, unlisted)
        })?;
        self.delete_entries(unlisted)
    }

    /// Forgets a build and its uploads, so that they count anew if they are sent again.
    /// The card goes last: a deletion that was cut short can be asked for again.
    pub fn delete(&self, build: &BuildKey) -> crate::Result<()> {
        let card = self.card(build)?.ok_or_else(|| no_such_build(build))?;
        self.delete_entries(self.store.list_all(&keys::inbox(build))?)?;
        // An empty manifest stays, for its epoch stops the folds that are under way.
        self.update_manifest(build, |Manifest { sequence, epoch, .. }| {
            Change::Write(Manifest { sequence, epoch: epoch + 1, ..Manifest::default() }, ())
        })?;
        self.delete_unlisted(build, self.store.list_all(&keys::segments(build))?)?;
        self.delete_entries(self.store.list_all(&keys::rejected(build))?)?;
        self.store.delete(&[keys::card(build)])?;
        let index = card.labels.iter().map(|label| keys::labelled(label, build));
        Ok(self.store.delete(&index.collect::<Vec<_>>())?)
    }

    fn delete_entries(&self, entries: impl IntoIterator<Item = Entry>) -> Result<()> {
        self.store.delete(&entries.into_iter().map(|entry| entry.key).collect::<Vec<_>>())
    }

    /// One build's trouble does not hold up the others.
    fn each_build<T>(
        &self,
        builds: BTreeMap<BuildKey, T>,
        job: impl Fn(&BuildKey, T) -> Result<()>,
    ) -> Result<()> {
        let mut failures = 0;
        for (build, work) in builds {
            if let Err(error) = job(&build, work) {
                (self.settings.log)(format!("cannot sweep build {build}: {error:#}"));
                failures += 1;
            }
        }
        ensure!(failures == 0, "the sweep failed for {failures} builds");
        Ok(())
    }
}
