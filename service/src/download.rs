//! Reads that include every upload acknowledged before they began.

use std::collections::BTreeSet;
use std::time::Instant;

use axum::http::{HeaderMap, Method};
use chrono::{DateTime, TimeDelta, Utc};
use parking_lot::Mutex;
use profmill_analyzer::counters::indexed::IndexedVersion;
use profmill_analyzer::{BuildId, Kind, Merged, Merger, OutputFormat};

use crate::api::{Contents, DownloadQuery};
use crate::builds::{Card, no_such_build};
use crate::error::{Error, Result};
use crate::limits::MAX_LAMBDA_BODY_BYTES;
use crate::manifest::Manifest;
use crate::names::{BuildKey, Label, random_name};
use crate::{Service, keys, parallel};

/// How far the store's clock may be ahead of this machine's.
const CLOCK_SKEW: TimeDelta = TimeDelta::seconds(5);

/// Which builds to add up.
#[derive(Clone, Debug)]
pub enum Selection {
    Build(BuildKey),
    /// Those that have all of these.
    Labelled(Vec<Label>),
}

pub enum Download {
    Bytes(Vec<u8>),
    /// A presigned URL.
    Elsewhere(String),
}

/// How long, and for which uploads, one request folds.
#[derive(Clone, Copy)]
struct Wait {
    stale: bool,
    before: Option<DateTime<Utc>>,
    deadline: Instant,
}

struct Settled {
    build: BuildKey,
    card: Card,
    manifest: Manifest,
}

impl Service {
    /// The merged profile, as `profmill merge` would write it.
    pub fn download(
        &self,
        selection: &Selection,
        query: &DownloadQuery,
    ) -> Result<(Download, Contents)> {
        let version = query.llvm.map(version_for).transpose()?;
        let (mut total, mut contents) = self.total(selection, query)?;
        total.fold_clones();
        if let Merged::Counters(merged) = &mut total {
            merged.profile.vtable_names.clear();
        }
        let output = total.output(version.map_or(OutputFormat::AsInputs, OutputFormat::Indexed))?;
        contents.left_out =
            version.iter().flat_map(|_| output.losses()).map(String::from).collect();
        let bytes = output.to_bytes().map_err(anyhow::Error::from)?;
        if !self.settings.presign || bytes.len() as u64 <= MAX_LAMBDA_BODY_BYTES {
            return Ok((Download::Bytes(bytes), contents));
        }
        let key = format!("{}/{}", keys::OUT, random_name());
        self.store.create(&key, bytes.into())?;
        let url = self.store.presign(Method::GET, &key, HeaderMap::new())?;
        Ok((Download::Elsewhere(url), contents))
    }

    pub(crate) fn total(
        &self,
        selection: &Selection,
        query: &DownloadQuery,
    ) -> Result<(Merged, Contents)> {
        let wait = Wait {
            stale: query.stale,
            // A shard that has been counted must be in the result whole, however late it came.
            before: query.before.filter(|_| query.expect_uploads.is_none()),
            deadline: Instant::now() + self.settings.patience,
        };
        if let Some(expected) = query.expect_uploads {
            self.expect(selection, expected, wait)?;
        }
        // Having counted the shards, look again: one of them may have added to a build seen early.
        let mut builds = self.settle_all(selection, wait)?;
        loop {
            if matches!(selection, Selection::Labelled(_)) {
                keep_times_or_counts(&mut builds, query.times)?;
            }
            if let Some(total) = self.add_builds(selection, &builds)? {
                return Ok(total);
            }
            builds = self.settle_all(selection, Wait { stale: true, ..wait })?;
        }
    }

    fn expect(&self, selection: &Selection, expected: u64, wait: Wait) -> Result<()> {
        let builds = self.settle_all(selection, wait)?;
        let count = |of: fn(&Manifest) -> u64| builds.iter().map(|b| of(&b.manifest)).sum::<u64>();
        let merged = match selection {
            Selection::Build(_) => count(|manifest| manifest.merged),
            Selection::Labelled(_) => count(|manifest| manifest.shards),
        };
        if merged >= expected {
            return Ok(());
        }
        let rejected = count(|manifest| manifest.rejected);
        let reason = format!("{merged} of {expected} uploads are merged, and {rejected} rejected");
        Err(Error::NotReady { reason, before: None })
    }

    fn settle_all(&self, selection: &Selection, wait: Wait) -> Result<Vec<Settled>> {
        if self.settings.presign {
            self.settle(&BuildKey::unsorted(), wait, &Mutex::new(()))?;
        }
        let builds = match selection {
            Selection::Build(build) => vec![build.clone()],
            Selection::Labelled(labels) if labels.is_empty() => {
                return Err(Error::BadRequest("give at least one `label`".into()));
            }
            Selection::Labelled(labels) => self.find(labels, None, usize::MAX)?,
        };
        let turn = Mutex::new(());
        let settled = parallel::map(self.settings.readers, &builds, |build| {
            let manifest = self.settle(build, wait, &turn)?;
            let card = self.card(build)?;
            Ok::<_, Error>(card.map(|card| Settled { build: build.clone(), card, manifest }))
        })?;
        Ok(settled.into_iter().flatten().collect())
    }

    /// A manifest that has every upload that was in the inbox.
    fn settle(&self, build: &BuildKey, wait: Wait, turn: &Mutex<()>) -> Result<Manifest> {
        if !wait.stale {
            let (pending, manifest) = self.pending(build, wait.before)?;
            if pending.is_empty() {
                return Ok(manifest);
            }
            let left = self.fold_in_turn(build, pending, wait.deadline, turn)?.len();
            if left > 0 {
                return Err(Error::NotReady {
                    reason: format!("{left} uploads are still to be merged"),
                    before: wait.before.or_else(|| Some(Utc::now() + CLOCK_SKEW)),
                });
            }
        }
        Ok(self.manifest(build)?)
    }

    /// `None` if a segment was replaced meanwhile.
    fn add_builds(
        &self,
        selection: &Selection,
        builds: &[Settled],
    ) -> Result<Option<(Merged, Contents)>> {
        let manifests = || builds.iter().map(|build| &build.manifest);
        let mut contents = Contents {
            builds: builds.len(),
            merged: manifests().map(|manifest| manifest.merged).sum(),
            rejected: manifests().map(|manifest| manifest.rejected).sum(),
            ..Contents::default()
        };
        check_mergeable(selection, builds, &contents)?;
        let segments = builds.iter().flat_map(|Settled { build, manifest, .. }| {
            manifest.segments.iter().map(move |key| (build, key))
        });
        let sum = Merger::default();
        if !self.add_segments(segments, &sum)? {
            return Ok(None);
        }
        let mut total = sum.finish().map_err(anyhow::Error::from)?.into_one();
        let earlier = manifests().flat_map(|manifest| manifest.mismatches.iter().cloned());
        contents.mismatches = earlier
            .chain(total.mismatches().iter().map(|it| it.function.to_string()))
            .collect::<BTreeSet<_>>()
            .len();
        if let Merged::Counters(merged) = &mut total {
            let known = builds.iter().flat_map(|build| &build.card.binary_ids);
            let known = known.filter_map(|id| Some(BuildId::new(&hex::decode(id).ok()?)));
            let ids: BTreeSet<BuildId> = known.chain(merged.profile.binary_ids.drain(..)).collect();
            merged.profile.binary_ids = ids.into_iter().collect();
        }
        Ok(Some((total, contents)))
    }
}

/// One label may be on builds of both sorts, which cannot be added.
fn keep_times_or_counts(builds: &mut Vec<Settled>, times: bool) -> Result<()> {
    let had_some = !builds.is_empty();
    builds.retain(|it| it.manifest.kind.is_none_or(|kind| (kind == Kind::Timers) == times));
    if had_some && builds.is_empty() {
        let (sort, advice) = if times { ("counts", "without") } else { ("times", "with") };
        return Err(Error::NotFound(format!(
            "the builds with those labels have only {sort}; ask {advice} --times or `times=true`"
        )));
    }
    Ok(())
}

fn check_mergeable(selection: &Selection, builds: &[Settled], contents: &Contents) -> Result<()> {
    let kinds: BTreeSet<Kind> = builds.iter().filter_map(|b| b.manifest.kind).collect();
    Err(match selection {
        Selection::Build(build) if builds.is_empty() => no_such_build(build),
        _ if builds.is_empty() => Error::NotFound("no build has those labels".into()),
        _ if contents.merged == 0 => Error::NotFound(format!(
            "no upload has been merged, and {} rejected",
            contents.rejected
        )),
        _ if kinds.len() > 1 => Error::Conflict(format!(
            "those builds have counts that cannot be added: {}",
            Vec::from_iter(kinds.iter().map(Kind::to_string)).join(" and ")
        )),
        _ => return Ok(()),
    })
}

fn version_for(llvm: u32) -> Result<IndexedVersion> {
    IndexedVersion::for_llvm(llvm).map_err(|error| Error::BadRequest(format!("`llvm`: {error}")))
}
