//! Which upload has each series, so that a file which two machines restore from one cache counts
//! once. An upload is a sum and does not show its files, so its sender registers them beforehand.
//!
//! Each build has one register, and a conditional write of it decides between two senders. An
//! entry stands for as long as its upload does.

use std::collections::HashSet;

use profmill_analyzer::threads;
use serde::{Deserialize, Serialize};

use crate::api::{Holder, Holders, SeriesRequest};
use crate::error::{Error, Result};
use crate::keys;
use crate::limits::{MAX_NAME_BYTES, MAX_REGISTERED_SERIES, MAX_REGISTERED_UPLOADS};
use crate::names::{SeriesVersion, UploadId};
use crate::record::{Slot, State};
use crate::service::Service;
use crate::stored::Step;
use crate::upload::Envelope;

#[derive(Default, Serialize, Deserialize)]
struct Register {
    /// Oldest first.
    entries: Vec<Registration>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Registration {
    /// Its `pending` is always true here. The upload's record says what has become of it.
    holder: Holder,
    journal: String,
    /// That of the job, if a job sent it.
    git_ref: Option<String>,
}

#[derive(PartialEq)]
enum UploadStanding {
    Pending,
    Arrived,
    /// It was deleted or rejected.
    Gone,
}

impl Service {
    /// Notes that the upload which is about to be sent has these series. If other uploads have any
    /// of them, it notes nothing and returns those.
    ///
    /// # Errors
    /// If the request is bad.
    pub fn register_series(&self, envelope: Envelope, request: &SeriesRequest) -> Result<Holders> {
        envelope.check()?;
        let count = request.builds.values().map(Vec::len).sum::<usize>();
        if count > MAX_REGISTERED_SERIES || request.journal.len() > MAX_NAME_BYTES {
            return Err(Error::BadRequest(format!(
                "give at most {MAX_REGISTERED_SERIES} series, and {MAX_NAME_BYTES} bytes for `journal`"
            )));
        }
        let (upload, query) = (envelope.id(&request.sha256), envelope.query);
        let (repository, git_ref) = envelope.sender.scope().unzip();
        let mut labels = query.label.clone();
        labels.sort();
        let registrations = Vec::from_iter(request.builds.iter().map(|(build, series)| {
            let holder = Holder {
                upload,
                pending: true,
                build: query.build.clone(),
                labels: labels.clone(),
                shard: query.shard.clone(),
                series: series.clone(),
            };
            let (journal, git_ref) = (request.journal.clone(), git_ref.map(String::from));
            (keys::register(repository, build), Registration { holder, journal, git_ref })
        }));
        let rivals = threads::map(self.small_readers(), &registrations, |(key, new)| {
            self.enter(key, new, &request.despite)
        })?;
        if rivals.iter().any(|rivals| !rivals.is_empty()) {
            // Two senders may each have won some of the builds, and must not wait for each other.
            threads::map(self.small_readers(), &registrations, |(key, _)| {
                self.withdraw(key, upload)
            })?;
        }
        Ok(Holders { holders: rivals.concat() })
    }

    /// Returns the uploads that keep `new` out of the register at `key`.
    fn enter(&self, key: &str, new: &Registration, despite: &[UploadId]) -> Result<Vec<Holder>> {
        let wanted = HashSet::<u64>::from_iter(new.holder.series.iter().map(|it| it.series()));
        let is_wanted = |version: &&SeriesVersion| wanted.contains(&version.series());
        self.update(key, |register: Option<Register>| {
            let (mut entries, mut rivals) = (Vec::new(), Vec::new());
            for old in register.unwrap_or_default().entries {
                if new.replaces(&old) {
                    continue;
                }
                let series = Vec::from_iter(old.holder.series.iter().filter(is_wanted).copied());
                if !series.is_empty() && self.is_in_downloads_of(&old, new) {
                    let standing = self.standing(old.holder.upload)?;
                    let pending = standing == UploadStanding::Pending;
                    // A journal that asks again was killed before it had made that upload.
                    if standing == UploadStanding::Gone || pending && old.journal == new.journal {
                        continue;
                    }
                    if !despite.contains(&old.holder.upload) {
                        rivals.push(Holder { pending, series, ..old.holder.clone() });
                    }
                }
                entries.push(old);
            }
            if !rivals.is_empty() {
                return Ok(Step::Keep(rivals));
            }
            entries.push(new.clone());
            Ok(Step::Write(Register::of_latest(entries), rivals))
        })
    }

    fn withdraw(&self, key: &str, upload: UploadId) -> Result<()> {
        self.update(key, |register: Option<Register>| {
            let mut register = register.unwrap_or_default();
            let own = register.entries.extract_if(.., |entry| entry.holder.upload == upload);
            Ok(if own.count() > 0 { Step::Write(register, ()) } else { Step::Keep(()) })
        })
    }

    /// A job that is not trusted must not be able to keep counts out of another ref's uploads.
    fn is_in_downloads_of(&self, old: &Registration, new: &Registration) -> bool {
        let is_trusted = |git_ref| self.settings.trusted.iter().any(|it| it.matches(git_ref));
        old.git_ref == new.git_ref || old.git_ref.as_deref().is_some_and(is_trusted)
    }

    fn standing(&self, upload: UploadId) -> anyhow::Result<UploadStanding> {
        Ok(match self.read(&keys::record(upload))? {
            None | Some(Slot { was_used: false, .. }) => UploadStanding::Pending,
            Some(Slot { record: None, .. }) => UploadStanding::Gone,
            Some(Slot { record: Some(record), .. }) => match record.state {
                State::Stored => UploadStanding::Arrived,
                State::Rejected { .. } => UploadStanding::Gone,
                State::Awaited { .. } => match self.store.size(&keys::inbox(record.serial()))? {
                    Some(_) => UploadStanding::Arrived,
                    None => UploadStanding::Pending,
                },
            },
        })
    }
}

impl Registration {
    /// Whether it is the same upload, or a later try of the same shard.
    fn replaces(&self, old: &Self) -> bool {
        let [new_holder, old_holder] = [&self.holder, &old.holder];
        let [new_shard, old_shard] =
            [new_holder, old_holder].map(|it| Some((it.shard.as_ref()?, &it.build, &it.labels)));
        new_holder.upload == old_holder.upload
            || new_shard.is_some() && new_shard == old_shard && self.git_ref == old.git_ref
    }
}

impl Register {
    /// It is read and written whole, so it keeps only as many as the limits allow.
    fn of_latest(mut entries: Vec<Registration>) -> Self {
        let mut series = 0;
        let latest = entries.iter().rev().take(MAX_REGISTERED_UPLOADS).take_while(|entry| {
            series += entry.holder.series.len();
            series <= MAX_REGISTERED_SERIES
        });
        entries.drain(..entries.len() - latest.count());
        Self { entries }
    }
}
