//! Finding builds. Each has a card, which is small enough to read for every upload.

use std::collections::BTreeSet;

use bytes::Bytes;
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::api::{Account, Build, ListQuery, Page};
use crate::error::{Error, Result};
use crate::limits::{MAX_LABELS_PER_UPLOAD, MAX_ROWS};
use crate::manifest::Change;
use crate::names::{BuildKey, Label};
use crate::{Service, keys, parallel};

const DEFAULT_PAGE: usize = 100;

#[derive(Serialize, Deserialize)]
pub(crate) struct Card {
    created: DateTime<Utc>,
    /// Oldest first.
    pub labels: Vec<Label>,
    /// In hex. Segments older than indexed version 9 have no room for them.
    pub binary_ids: BTreeSet<String>,
}

pub(crate) fn no_such_build(build: &BuildKey) -> Error {
    Error::NotFound(format!("there is no build {build}"))
}

impl Service {
    pub(crate) fn card(&self, build: &BuildKey) -> anyhow::Result<Option<Card>> {
        self.read(&keys::card(build))
    }

    /// Makes sure that `build` is listed, with these labels and binary IDs among its own.
    pub(crate) fn register(
        &self,
        build: &BuildKey,
        labels: &[Label],
        binary_ids: &[String],
    ) -> anyhow::Result<()> {
        self.update(&keys::card(build), |old: Option<Card>| {
            let sizes = |card: &Card| (card.labels.len(), card.binary_ids.len());
            let before = old.as_ref().map(sizes);
            let mut card = old.unwrap_or_else(|| Card {
                created: Utc::now(),
                labels: Vec::new(),
                binary_ids: BTreeSet::new(),
            });
            for label in labels {
                if card.labels.contains(label) {
                    continue;
                }
                // The index comes first: a label on the card is never looked at again.
                if let Err(error) = self.store.create(&keys::labelled(label, build), Bytes::new()) {
                    return Change::Keep(Err(error));
                }
                card.labels.push(label.clone());
            }
            card.binary_ids.extend(binary_ids.iter().map(|id| id.to_lowercase()));
            if before == Some(sizes(&card)) {
                return Change::Keep(Ok(()));
            }
            Change::Write(card, Ok(()))
        })?
    }

    /// Up to `limit` builds that have all of `labels`, in order of key, from beyond `after`.
    pub(crate) fn find(
        &self,
        labels: &[Label],
        after: Option<&BuildKey>,
        limit: usize,
    ) -> Result<Vec<BuildKey>> {
        check_label_count(labels)?;
        let mut folders: Vec<String> = labels.iter().map(keys::label).collect();
        folders.extend(labels.is_empty().then(|| keys::CARDS.into()));
        let limit_each = if folders.len() == 1 { limit } else { usize::MAX };
        let lists = parallel::map(self.settings.readers, &folders, |folder| {
            let after = after.map(|build| format!("{folder}/{build}"));
            let entries = self.store.list(folder, after.as_deref(), limit_each)?;
            let builds =
                entries.iter().filter_map(|entry| keys::last_part(&entry.key).parse().ok());
            anyhow::Ok(builds.collect::<BTreeSet<BuildKey>>())
        })?;
        let common = lists.into_iter().reduce(|common, list| &common & &list);
        Ok(common.into_iter().flatten().take(limit).collect())
    }

    pub fn list(&self, query: &ListQuery) -> Result<Page> {
        let limit = row_limit(query.limit, DEFAULT_PAGE)?;
        let mut found = self.find(&query.label, query.after.as_ref(), limit + 1)?;
        let next = (found.len() > limit).then(|| found[limit - 1].clone());
        found.truncate(limit);
        let summaries = parallel::map(self.settings.readers, &found, |build| {
            anyhow::Ok(self.try_account(build)?.map(|Account { mut summary, .. }| {
                summary.labels.drain(..summary.labels.len().saturating_sub(MAX_LABELS_PER_UPLOAD));
                summary
            }))
        })?;
        Ok(Page { builds: summaries.into_iter().flatten().collect(), next })
    }

    pub fn account(&self, build: &BuildKey) -> Result<Account> {
        self.try_account(build)?.ok_or_else(|| no_such_build(build))
    }

    fn try_account(&self, build: &BuildKey) -> anyhow::Result<Option<Account>> {
        let Some(Card { created, labels, .. }) = self.card(build)? else { return Ok(None) };
        let (pending, manifest) = self.pending(build, None)?;
        let summary = Build {
            build: build.clone(),
            created,
            labels,
            kind: manifest.kind.map(|kind| kind.to_string()),
            merged: manifest.merged,
            pending: pending.len() as u64,
            rejected: manifest.rejected,
        };
        Ok(Some(Account {
            summary,
            rejections: manifest.rejections,
            mismatches: manifest.mismatches,
        }))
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
