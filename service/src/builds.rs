//! Lists builds, and gives the account of one. A build is no more than its uploads.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;
use std::time::Instant;

use profmill_analyzer::OutputFormat;
use profmill_analyzer::threads;

use crate::api::{AccountQuery, Build, BuildAccount, BuildPage, BuildsQuery, Sender};
use crate::choice::{Choice, Wanted};
use crate::download::Facts;
use crate::error::{Error, Result};
use crate::index::{Filter, Index, bad_cursor, row_limit};
use crate::keys;
use crate::kind::StoredKind;
use crate::limits::{MAX_LABELS_PER_UPLOAD, MAX_ROWS};
use crate::names::{BuildKey, RefPattern, Serial};
use crate::record::{State, UploadRecord};
use crate::selection::{no_such_build, only_repository, refs_of};
use crate::service::Service;
use crate::sum::EXAMPLES_KEPT;

const DEFAULT_PAGE: usize = 100;

/// A page ends once it has looked at this many uploads, however few builds they have.
const UPLOADS_PER_PAGE: usize = 2000;

/// A build, as one of the builds of an upload.
struct Sighting {
    build: BuildKey,
    serial: Serial,
    position: usize,
}

/// One request's work.
struct BuildLister<'a> {
    service: &'a Service,
    index: Index<'a>,
    filter: Filter<'a>,
    refs: &'a [RefPattern],
    deadline: Instant,
}

#[derive(PartialEq)]
enum BuildDetail {
    Row,
    Account,
}

impl Service {
    /// One page of builds. The one with the latest upload comes first.
    ///
    /// # Errors
    /// If the query is bad.
    pub fn builds(&self, caller: &Sender, query: &BuildsQuery) -> Result<BuildPage> {
        let limit = row_limit(query.limit, DEFAULT_PAGE)?;
        let repository = query.repository.as_deref();
        let filter = Filter { caller, build: None, labels: &query.label, repository };
        let listing = self.listing(filter, &query.refs)?;
        let (found, next) = match &query.prefix {
            Some(prefix) => self.starting_with(prefix, query.after.as_deref(), limit)?,
            None => listing.newest(query.after.as_deref(), limit)?,
        };
        let rows = threads::map(self.small_readers(), &found, |build| {
            Ok::<_, Error>(listing.account(build, BuildDetail::Row)?.map(|account| {
                let mut row = account.summary;
                row.labels.drain(..row.labels.len().saturating_sub(MAX_LABELS_PER_UPLOAD));
                row
            }))
        })?;
        Ok(BuildPage { builds: rows.into_iter().flatten().collect(), next })
    }

    /// # Errors
    /// If there is no such build.
    pub fn account(
        &self,
        caller: &Sender,
        build: &BuildKey,
        query: &AccountQuery,
    ) -> Result<BuildAccount> {
        let repository = query.repository.as_deref();
        let filter = Filter { caller, build: None, labels: &query.label, repository };
        let account = self.listing(filter, &query.refs)?.account(build, BuildDetail::Account)?;
        account.ok_or_else(|| no_such_build(build))
    }

    fn listing<'a>(
        &'a self,
        filter: Filter<'a>,
        refs: &'a [RefPattern],
    ) -> Result<BuildLister<'a>> {
        Ok(BuildLister {
            service: self,
            index: self.index()?,
            filter,
            refs,
            deadline: self.deadline(),
        })
    }

    fn starting_with(
        &self,
        prefix: &BuildKey,
        after: Option<&str>,
        limit: usize,
    ) -> Result<(Vec<BuildKey>, Option<String>)> {
        let after: Option<BuildKey> = after.map(str::parse).transpose().map_err(bad_cursor)?;
        let mut builds: Vec<BuildKey> = Vec::new();
        loop {
            // A tilde sorts after all of a build's entries.
            let beyond = |build| format!("{}/~", keys::by_build(build));
            let start = builds.last().or(after.as_ref()).map_or(keys::by_build(prefix), beyond);
            let entries = self.store.list(keys::BY_BUILD, Some(&start), MAX_ROWS)?;
            for entry in &entries {
                let name = entry.key.split('/').nth(1).unwrap_or_default();
                if !name.starts_with(prefix.as_str()) {
                    return Ok((builds, None));
                }
                if builds.last().is_none_or(|last| last.as_str() != name) {
                    if builds.len() == limit {
                        let next = builds.last().map(BuildKey::to_string);
                        return Ok((builds, next));
                    }
                    builds.push(name.parse().map_err(anyhow::Error::msg)?);
                }
            }
            if entries.len() < MAX_ROWS {
                return Ok((builds, None));
            }
        }
    }
}

impl BuildLister<'_> {
    /// A cursor is the serial of the last upload that was looked at. If the page ended within
    /// that upload's builds, it also has a dot and the position of the next of those.
    fn newest(
        &self,
        cursor: Option<&str>,
        limit: usize,
    ) -> Result<(Vec<BuildKey>, Option<String>)> {
        let (mut after, mut resume) = (None, None);
        if let Some(cursor) = cursor {
            let (serial, position) = cursor.split_once('.').unzip();
            let serial: Serial = serial.unwrap_or(cursor).parse().map_err(bad_cursor)?;
            let position: Option<usize> =
                position.map(str::parse).transpose().map_err(bad_cursor)?;
            resume = position.map(|position| (serial, position));
            after = Some(if resume.is_some() { serial.predecessor() } else { serial });
        }
        let (mut sightings, mut seen, mut looked_at) = (Vec::new(), HashSet::new(), 0);
        loop {
            let batch = looked_at.max(limit + 1);
            let found = self.index.page(self.filter, after, batch)?;
            for record in found.records {
                let serial = record.serial();
                for (position, build) in record.builds().into_iter().enumerate() {
                    if Some((serial, position)) >= resume && seen.insert(build.clone()) {
                        sightings.push(Sighting { build, serial, position });
                    }
                }
            }
            (after, looked_at) = (found.next, looked_at + batch);
            if after.is_none() || sightings.len() > limit || looked_at >= UPLOADS_PER_PAGE {
                break;
            }
        }
        let next = match sightings.get(limit) {
            Some(Sighting { serial, position, .. }) => Some(format!("{serial}.{position}")),
            None => after.map(|serial| serial.to_string()),
        };
        sightings.truncate(limit);
        let builds = threads::map(self.service.small_readers(), &sightings, |sighting| {
            let is_new = cursor.is_none() || self.is_latest(sighting)?;
            Ok::<_, Error>(is_new.then(|| sighting.build.clone()))
        })?;
        Ok((builds.into_iter().flatten().collect(), next))
    }

    /// If not, the build was on an earlier page.
    fn is_latest(&self, sighting: &Sighting) -> Result<bool> {
        let filter = Filter { build: Some(&sighting.build), ..self.filter };
        let (mut after, mut batch) = (None, 4);
        loop {
            let found = self.index.page(filter, after, batch)?;
            match (found.records.first(), found.next) {
                (None, Some(next)) => (after, batch) = (Some(next), batch * 4),
                (latest, _) => return Ok(latest.is_some_and(|it| it.serial() == sighting.serial)),
            }
        }
    }

    fn account(&self, build: &BuildKey, detail: BuildDetail) -> Result<Option<BuildAccount>> {
        let (mut records, mut pending) = (Vec::new(), 0);
        for record in self.index.all(Filter { build: Some(build), ..self.filter })? {
            if matches!(record.state, State::Awaited { .. }) {
                if self.service.store.size(&keys::inbox(record.serial()))?.is_none() {
                    // It has not come, or has only now been checked.
                    let now = self.service.record(record.serial())?;
                    records.extend(now.filter(|now| now.state != record.state).map(Arc::new));
                    continue;
                }
                pending += 1;
            }
            records.push(record);
        }
        let (Some(first), Some(last)) = (records.first(), records.last()) else { return Ok(None) };
        let created = first.inherited.as_ref().map_or(first.time, |inherited| inherited.created);
        let (updated, mut seen) = (last.time, HashSet::new());
        let labels = records.iter().flat_map(|record| &record.labels);
        let labels = labels.filter(|label| seen.insert(*label)).cloned().collect();
        let mut choice = Choice::new(&records, Wanted::Build(build));
        let kind = choice.kinds.get(build).copied().flatten();

        let (trusted, untrusted) =
            self.service.split_by_trust(records, self.filter.caller, self.refs);
        let wants_facts = detail == BuildDetail::Account || kind == Some(StoredKind::Lines);
        let facts = if wants_facts { self.facts(build, &trusted)? } else { None };
        let has_source = trusted.iter().any(|record| record.is_source());
        let base = trusted.iter().rev().find_map(|record| record.base.clone());
        choice.rejections.drain(..choice.rejections.len().saturating_sub(EXAMPLES_KEPT));
        Ok(Some(BuildAccount {
            summary: Build {
                build: build.clone(),
                created,
                updated,
                labels,
                kind: kind.map(String::from),
                merged: choice.merged,
                pending,
                rejected: choice.rejected,
                refs: refs_of(&untrusted),
                coverage: facts.as_ref().and_then(|facts| facts.coverage),
                base,
                has_source,
            },
            shards: choice.shards,
            rejections: choice.rejections,
            mismatches: facts.map_or_else(BTreeSet::new, |facts| facts.mismatches),
        }))
    }

    /// What only merging shows. `None` if the build has no one download, or that must wait.
    fn facts(&self, build: &BuildKey, records: &[Arc<UploadRecord>]) -> Result<Option<Facts>> {
        let pieces = Choice::new(records, Wanted::Build(build)).pieces;
        if pieces.is_empty() || only_repository(records).is_err() {
            return Ok(None);
        }
        match self.service.prepare(&pieces, OutputFormat::AsInputs, self.deadline) {
            Err(Error::NotReady { .. } | Error::NotFound(_)) => Ok(None),
            prepared => Ok(Some(prepared?.facts)),
        }
    }
}
