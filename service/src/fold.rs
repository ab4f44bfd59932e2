//! The one operation that counts anything: add some uploads or some segments of a build, write
//! the sum as a new segment, and swap it into the manifest if none of the inputs has been counted
//! meanwhile. Only then are the inputs deleted. Events are mere hints to call this.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::time::Instant;

use anyhow::{Context, Result};
use chrono::{DateTime, Utc};
use parking_lot::Mutex;
use profmill_analyzer::{Error as Refusal, Kind, Merge, Merged, Merger};

use crate::api::{Rejection, cause_of};
use crate::error::Error;
use crate::manifest::{Change, Manifest};
use crate::names::{BuildKey, UploadId, random_name};
use crate::sum::{self, unwritten_binary_ids};
use crate::unpack::check_size;
use crate::{Service, keys, parallel};

/// A crash or a lost race costs no more than the work on this many uploads.
const UPLOADS_PER_COMMIT: usize = 1000;

/// Uploads of more than this, in all, need the memory and the cores to themselves.
const SMALL_FOLD_BYTES: u64 = 1 << 20;

/// How many rejections and mismatched functions a manifest keeps, and how much of each.
const EXAMPLES_KEPT: usize = 100;
const EXAMPLE_CHARS: usize = 600;

/// An upload in an inbox.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Pending {
    pub id: UploadId,
    pub size: u64,
}

/// A change to a manifest.
#[derive(Default)]
struct Fold {
    /// The sum of `merged` and `replaced`.
    total: Option<Merged>,
    kind: Option<Kind>,
    merged: Vec<UploadId>,
    replaced: Vec<String>,
    rejected: Vec<(UploadId, Refusal)>,
}

enum Reading {
    Added {
        kind: Option<Kind>,
    },
    Bad(Refusal),
    /// Another fold has counted it.
    Gone,
    OutOfTime,
}

impl Service {
    /// The uploads of `build` that are not yet counted, and a manifest that has all the others.
    pub(crate) fn pending(
        &self,
        build: &BuildKey,
        before: Option<DateTime<Utc>>,
    ) -> Result<(Vec<Pending>, Manifest)> {
        // In the other order, an upload could move from the inbox to the manifest unseen.
        let entries = self.store.list_all(&keys::inbox(build))?;
        let manifest = self.manifest(build)?;
        let pending = entries
            .iter()
            .filter(|entry| before.is_none_or(|before| entry.modified <= before))
            .filter_map(|entry| {
                Some(Pending { id: keys::parse_upload(&entry.key)?.1, size: entry.size })
            })
            .filter(|upload| !manifest.seen.contains(upload.id))
            .collect();
        Ok((pending, manifest))
    }

    /// Counts or rejects each of `uploads` unless that has been done, and returns those that it
    /// did not begin by `deadline`.
    pub fn fold(
        &self,
        build: &BuildKey,
        mut uploads: Vec<Pending>,
        deadline: Instant,
    ) -> Result<Vec<Pending>> {
        uploads.sort_unstable();
        uploads.dedup_by_key(|upload| upload.id);
        let stripe = BuildHasherDefault::<DefaultHasher>::default().hash_one(build) as usize;
        let _turn = self.folding[stripe % self.folding.len()].lock();
        while !uploads.is_empty() && Instant::now() < deadline {
            let manifest = self.manifest(build)?;
            let counted = uploads.extract_if(.., |upload| manifest.seen.contains(upload.id));
            self.store
                .delete(&counted.map(|old| keys::upload(build, old.id)).collect::<Vec<_>>())?;
            if !uploads.is_empty() && manifest.segments.len() >= self.settings.max_segments {
                self.compact(build, &manifest)?;
                continue;
            }
            let batch = uploads.split_off(uploads.len().saturating_sub(UPLOADS_PER_COMMIT));
            let (fold, mut left) = if *build == BuildKey::unsorted() {
                self.sort_uploads(&batch, deadline)?
            } else {
                self.add_uploads(build, batch.clone(), manifest.kind, deadline)?
            };
            if !self.commit(build, manifest.epoch, fold)? {
                left = batch;
            }
            uploads.extend(left);
        }
        Ok(uploads)
    }

    /// [`Self::fold`] for each build. Small folds mostly wait for the store, so several run at once.
    pub fn fold_each(
        &self,
        builds: &[(BuildKey, Vec<Pending>)],
        deadline: Instant,
    ) -> Vec<Result<Vec<Pending>>> {
        let turn = Mutex::new(());
        let Ok(left) = parallel::map(self.settings.readers, builds, |(build, uploads)| {
            Ok::<_, Infallible>(self.fold_in_turn(build, uploads.clone(), deadline, &turn))
        });
        left
    }

    /// Of the folds that share `turn`, only one at a time is large.
    pub(crate) fn fold_in_turn(
        &self,
        build: &BuildKey,
        uploads: Vec<Pending>,
        deadline: Instant,
        turn: &Mutex<()>,
    ) -> Result<Vec<Pending>> {
        let size = uploads.iter().fold(0, |sum: u64, upload| sum.saturating_add(upload.size));
        let _turn = (size > SMALL_FOLD_BYTES).then(|| turn.lock());
        self.fold(build, uploads, deadline)
    }

    /// Rejects an upload without reading it, unless it has been counted.
    pub(crate) fn set_aside(&self, build: &BuildKey, id: UploadId, why: Refusal) -> Result<()> {
        let fold = Fold { rejected: vec![(id, why)], ..Fold::default() };
        self.commit(build, self.manifest(build)?.epoch, fold).map(drop)
    }

    /// Also returns the uploads that there was no time for.
    fn add_uploads(
        &self,
        build: &BuildKey,
        mut batch: Vec<Pending>,
        mut kind: Option<Kind>,
        deadline: Instant,
    ) -> Result<(Fold, Vec<Pending>)> {
        let (mut rejected, mut left) = (Vec::new(), Vec::new());
        loop {
            let sum = Merger::default();
            let readings = parallel::map(self.settings.readers, &batch, |upload| {
                self.add_upload(build, upload, &sum, deadline)
            })?;
            kind = kind.or_else(|| commonest_kind(&readings));
            let mut mixed = false;
            for (upload, reading) in std::mem::take(&mut batch).into_iter().zip(readings) {
                match (reading, &kind) {
                    (Reading::Added { kind: Some(theirs) }, Some(ours)) if theirs != *ours => {
                        rejected.push((upload.id, theirs.clash_with(*ours)));
                        mixed = true;
                    }
                    (Reading::Added { .. }, _) => batch.push(upload),
                    (Reading::Bad(why), _) => rejected.push((upload.id, why)),
                    (Reading::Gone, _) => {}
                    (Reading::OutOfTime, _) => left.push(upload),
                }
            }
            if !mixed {
                let total =
                    (!batch.is_empty()).then(|| sum.finish().map(Merge::into_one)).transpose()?;
                let merged = batch.iter().map(|upload| upload.id).collect();
                let kind = kind.filter(|_| total.is_some());
                return Ok((Fold { total, kind, merged, rejected, replaced: Vec::new() }, left));
            }
        }
    }

    fn add_upload(
        &self,
        build: &BuildKey,
        upload: &Pending,
        sum: &Merger,
        deadline: Instant,
    ) -> Result<Reading> {
        if let Err(why) = check_size(upload.size) {
            return Ok(Reading::Bad(why));
        }
        let mut room = self.room_for(upload.size);
        if Instant::now() >= deadline {
            return Ok(Reading::OutOfTime);
        }
        let Some(bytes) = self.store.get(&keys::upload(build, upload.id))? else {
            return Ok(Reading::Gone);
        };
        let size = bytes.len();
        let added = room.unpack(bytes).and_then(|plain| sum::add(sum, &plain, size));
        Ok(added.map_or_else(Reading::Bad, |kind| Reading::Added { kind }))
    }

    /// Good uploads move on and are counted in their builds, so only the bad are committed here.
    fn sort_uploads(&self, batch: &[Pending], deadline: Instant) -> Result<(Fold, Vec<Pending>)> {
        let (mut fold, mut left) = (Fold::default(), Vec::new());
        for &upload in batch {
            if Instant::now() >= deadline {
                left.push(upload);
                continue;
            }
            match self.sort(upload.id, upload.size) {
                Ok(()) => {}
                Err(Error::Refused(why)) => fold.rejected.push((upload.id, why)),
                Err(error) => return Err(error.into()),
            }
        }
        Ok((fold, left))
    }

    fn compact(&self, build: &BuildKey, manifest: &Manifest) -> Result<()> {
        // Workers that get here together mostly pick different groups.
        let groups = manifest.segments.chunks_exact((self.settings.max_segments / 4).max(2));
        let replaced = fastrand::choice(groups).context("too few segments to fold")?.to_vec();
        let sum = Merger::default();
        if self.add_segments(replaced.iter().map(|key| (build, key)), &sum)? {
            let fold = Fold { total: Some(sum.finish()?.into_one()), replaced, ..Fold::default() };
            self.commit(build, manifest.epoch, fold)?;
        }
        Ok(())
    }

    /// Returns whether all were still there. If not, the manifest has moved on.
    pub(crate) fn add_segments<'a>(
        &self,
        segments: impl Iterator<Item = (&'a BuildKey, &'a String)>,
        sum: &Merger,
    ) -> Result<bool> {
        let segments = Vec::from_iter(segments);
        let found = parallel::map(self.settings.readers, &segments, |&(build, key)| {
            let Some(bytes) = self.store.get(key)? else {
                let listed = self.manifest(build)?.segments.contains(key);
                anyhow::ensure!(!listed, "{key} is missing from the store");
                return Ok(false);
            };
            sum::kind_of(sum.add(&bytes, 1)).with_context(|| key.clone()).map(|_| true)
        })?;
        Ok(!found.contains(&false))
    }

    /// Returns `false` if another change got in the way, and the inputs must be looked at again.
    fn commit(&self, build: &BuildKey, epoch: u64, fold: Fold) -> Result<bool> {
        let uploads = || fold.merged.iter().chain(fold.rejected.iter().map(|(id, _)| id)).copied();
        if fold.total.is_none() && fold.rejected.is_empty() {
            return Ok(true);
        }
        for (id, _) in &fold.rejected {
            self.store
                .copy(&keys::upload(build, *id), &format!("{}/{id}", keys::rejected(build)))?;
        }
        let segment =
            fold.total.as_ref().map(|total| self.write_segment(build, total)).transpose()?;
        self.keep_listed(build, epoch, &fold)?;

        let committed = self.update_manifest(build, |mut manifest| {
            if segment.as_ref().is_some_and(|segment| manifest.segments.contains(segment)) {
                return Change::Keep(true);
            }
            if manifest.epoch != epoch
                || uploads().any(|id| manifest.seen.contains(id))
                || !fold.replaced.iter().all(|old| manifest.segments.contains(old))
                || manifest.kind.as_ref().zip(fold.kind.as_ref()).is_some_and(|(a, b)| a != b)
            {
                return Change::Keep(false);
            }
            manifest.segments.retain(|old| !fold.replaced.contains(old));
            manifest.segments.extend(segment.clone());
            manifest.seen.extend(uploads());
            fold.add_to_account(&mut manifest);
            Change::Write(manifest, true)
        })?;
        if !committed {
            self.store.delete(segment.as_slice())?;
            return Ok(false);
        }
        for (id, why) in &fold.rejected {
            (self.settings.log)(format!("set aside upload {id} of build {build}: {why}"));
        }
        let inputs =
            uploads().map(|id| keys::upload(build, id)).chain(fold.replaced.iter().cloned());
        self.store.delete(&inputs.collect::<Vec<_>>())?;
        Ok(true)
    }

    /// Puts the fold's binary IDs on the build's card. An upload that came during a deletion
    /// needs a new card, but a fold from before the deletion must not make one.
    fn keep_listed(&self, build: &BuildKey, epoch: u64, fold: &Fold) -> Result<()> {
        let ids = fold.total.as_ref().map(unwritten_binary_ids).unwrap_or_default();
        let is_needed = match self.card(build)? {
            Some(card) => !ids.iter().all(|id| card.binary_ids.contains(id)),
            None => self.manifest(build)?.epoch == epoch,
        };
        if is_needed { self.register(build, &[], &ids) } else { Ok(()) }
    }

    fn write_segment(&self, build: &BuildKey, total: &Merged) -> Result<String> {
        let key = format!("{}/{}", keys::segments(build), random_name());
        self.store.create(&key, total.usual_output().to_bytes()?.into())?;
        Ok(key)
    }
}

impl Fold {
    fn add_to_account(&self, manifest: &mut Manifest) {
        let cut = |text: &str| text.chars().take(EXAMPLE_CHARS).collect::<String>();
        manifest.kind = manifest.kind.or(self.kind);
        manifest.merged += self.merged.len() as u64;
        manifest.shards += self.merged.iter().filter(|id| id.ends_shard()).count() as u64;
        manifest.rejected += self.rejected.len() as u64;
        manifest.rejections.extend(self.rejected.iter().map(|(id, why)| Rejection {
            upload: *id,
            cause: cause_of(why),
            reason: cut(&why.to_string()),
        }));
        manifest.rejections.drain(..manifest.rejections.len().saturating_sub(EXAMPLES_KEPT));
        let room = EXAMPLES_KEPT.saturating_sub(manifest.mismatches.len());
        let mismatches = self.total.iter().flat_map(Merged::mismatches).take(room);
        manifest.mismatches.extend(mismatches.map(|mismatch| cut(&mismatch.function.to_string())));
    }
}

fn commonest_kind(readings: &[Reading]) -> Option<Kind> {
    let mut votes: BTreeMap<Kind, usize> = BTreeMap::new();
    for reading in readings {
        if let Reading::Added { kind: Some(kind) } = reading {
            *votes.entry(*kind).or_default() += 1;
        }
    }
    votes.into_iter().max_by_key(|&(_, votes)| votes).map(|(kind, _)| kind)
}
