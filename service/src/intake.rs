//! Takes uploads in. One is acknowledged once it lies in an inbox, where only a commit removes it.

use axum::http::header::IF_NONE_MATCH;
use axum::http::{HeaderMap, HeaderName, HeaderValue, Method};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use profmill_analyzer::{Builds, Cause, Counted, Fate, Merge, MergeOptions, Merger};
use serde::{Deserialize, Serialize};

use crate::api::{PresignRequest, Presigned, Receipt, UploadQuery};
use crate::builds::check_label_count;
use crate::error::{Error, Result, refusal};
use crate::limits::*;
use crate::manifest::Seen;
use crate::names::{BuildKey, Label, UploadId, sha256};
use crate::sum::{self, kind_of, unwritten_binary_ids};
use crate::unpack::{Room, check_size};
use crate::{Service, encode, keys};

/// What a file has of one build.
struct Part {
    build: BuildKey,
    bytes: Bytes,
    binary_ids: Vec<String>,
}

/// What the caller said of a presigned upload whose builds are not yet known.
#[derive(Default, Serialize, Deserialize)]
struct Ticket {
    labels: Vec<Label>,
}

impl Service {
    /// Checks an upload and stores it. Doing so again, however much later, changes nothing.
    pub fn upload(&self, key: &[u8], query: &UploadQuery, body: Bytes) -> Result<Receipt> {
        check_request(key, query, body.len() as u64)?;
        let id = UploadId::new(key, &sha256(&body)).ending_shard(!query.more);
        let mut room = self.room_for(body.len() as u64);
        let parts = match query.build.clone() {
            Some(build) => {
                sum::add(&Merger::default(), &room.unpack(body.clone())?, body.len())?;
                vec![Part { build, bytes: body, binary_ids: query.binary_id.clone() }]
            }
            None => split(body, &mut room)?,
        };
        drop(room);
        parts.iter().try_for_each(|part| self.check_room_in(&part.build, &query.label))?;
        let builds = parts.iter().map(|part| part.build.clone()).collect();
        self.deliver(id, parts, &query.label)?;
        Ok(Receipt { upload: id, builds })
    }

    /// Lets the caller put one upload straight into the store. A fold checks it there.
    pub fn presign(
        &self,
        key: &[u8],
        query: &UploadQuery,
        file: &PresignRequest,
    ) -> Result<Presigned> {
        check_request(key, query, file.size)?;
        let id = UploadId::new(key, &file.sha256).ending_shard(!query.more);
        if let Some(build) = &query.build {
            self.check_room_in(build, &query.label)?;
            self.register(build, &query.label, &query.binary_id)?;
        } else {
            self.store
                .create(&keys::ticket(id), encode(&Ticket { labels: query.label.clone() }))?;
        }
        let checksum = BASE64_STANDARD.encode(file.sha256);
        let headers = [(IF_NONE_MATCH.as_str(), "*"), ("x-amz-checksum-sha256", &checksum)];
        let signed = headers
            .iter()
            .map(|&(name, value)| Ok((HeaderName::try_from(name)?, HeaderValue::try_from(value)?)));
        let signed = signed.collect::<anyhow::Result<HeaderMap>>()?;
        let build = query.build.clone().unwrap_or_else(BuildKey::unsorted);
        Ok(Presigned {
            upload: id,
            url: self.store.presign(Method::PUT, &keys::upload(&build, id), signed)?,
            headers: headers.map(|(name, value)| (name.into(), value.into())).into(),
        })
    }

    /// Moves an unsorted upload to the inboxes of its builds.
    pub(crate) fn sort(&self, id: UploadId, size: u64) -> Result<()> {
        check_size(size)?;
        let key = keys::upload(&BuildKey::unsorted(), id);
        let mut room = self.room_for(size);
        let Some(bytes) = self.store.get(&key)? else { return Ok(()) };
        let parts = split(bytes, &mut room)?;
        let Ticket { labels } = self.read(&keys::ticket(id))?.unwrap_or_default();
        self.deliver(id, parts, &labels)?;
        Ok(self.store.delete(&[key])?)
    }

    fn deliver(&self, id: UploadId, parts: Vec<Part>, labels: &[Label]) -> anyhow::Result<()> {
        let count = parts.len();
        for (number, Part { build, bytes, binary_ids }) in (1..).zip(parts) {
            let id = id.ending_shard(id.ends_shard() && number == count);
            // The card comes first, so that a shard is never counted before all its builds can be
            // found. If a deletion takes it away meanwhile, the fold brings it back.
            self.register(&build, labels, &binary_ids)?;
            self.store.create(&keys::upload(&build, id), bytes)?;
        }
        Ok(())
    }

    fn check_room_in(&self, build: &BuildKey, labels: &[Label]) -> Result<()> {
        let full = |what: String| {
            Err(Error::Conflict(format!("build {build} has {what}, the limit; use another key")))
        };
        let most = self.settings.max_uploads;
        // The size is enough to rule it out, and a large manifest is slow to read.
        if self.store.size(&keys::manifest(build))?.is_some_and(|n| n >= Seen::stored_size(most)) {
            let manifest = self.manifest(build)?;
            if manifest.merged + manifest.rejected >= most {
                return full(format!("{most} uploads"));
            }
        }
        if !labels.is_empty()
            && let Some(card) = self.card(build)?
            && card.labels.len() >= MAX_LABELS_PER_BUILD
            && !labels.iter().all(|label| card.labels.contains(label))
        {
            return full(format!("{MAX_LABELS_PER_BUILD} labels"));
        }
        Ok(())
    }
}

/// Refuses what can be refused without looking at the file.
pub(crate) fn check_request(key: &[u8], query: &UploadQuery, size: u64) -> Result<()> {
    let is_id =
        |id: &String| id.len() <= MAX_NAME_BYTES && hex::decode(id).is_ok_and(|id| !id.is_empty());
    let problem = if key.is_empty() || key.len() > MAX_NAME_BYTES {
        format!(
            "send an Idempotency-Key header of up to {MAX_NAME_BYTES} bytes: the same for each try \
             of this upload, and different for every other run"
        )
    } else if query.build == Some(BuildKey::unsorted()) {
        format!("the key `{}` is the service's own", BuildKey::unsorted())
    } else if query.binary_id.len() > MAX_BINARY_IDS_PER_UPLOAD
        || !query.binary_id.iter().all(is_id)
    {
        format!("give at most {MAX_BINARY_IDS_PER_UPLOAD} of `binary_id`, each in hex")
    } else if !query.binary_id.is_empty() && query.build.is_none() {
        "`binary_id` needs `build`".into()
    } else {
        check_label_count(&query.label)?;
        return Ok(check_size(size)?);
    };
    Err(Error::BadRequest(problem))
}

/// Checks a file and finds its builds. A file of one build stays as it is.
fn split(bytes: Bytes, room: &mut Room) -> Result<Vec<Part>> {
    if let Some(merge) = room.merge_archive(&bytes, Builds::Apart)? {
        return parts_of(merge);
    }
    let plain = room.unpack(bytes.clone())?;
    let merger = Merger::new(MergeOptions { builds: Builds::Apart, ..Default::default() });
    let fate = merger.add_decompressed(&plain, bytes.len(), 1);
    if let Fate::Merged(Counted { format, builds, .. }) = &fate {
        if let [build] = &builds[..] {
            let build = BuildKey::of_build(build, format.family())?;
            return Ok(vec![Part { build, bytes, binary_ids: Vec::new() }]);
        }
        check_build_count(builds.len())?;
    }
    kind_of(fate)?;
    parts_of(merger.finish()?)
}

fn parts_of(merge: Merge) -> Result<Vec<Part>> {
    check_build_count(merge.results.len())?;
    let part = |merged| {
        let (build, binary_ids) = (BuildKey::of(&merged)?, unwritten_binary_ids(&merged));
        Ok(Part { build, bytes: merged.usual_output().to_bytes()?.into(), binary_ids })
    };
    merge.results.into_iter().map(part).collect()
}

fn check_build_count(builds: usize) -> Result<()> {
    if builds > MAX_BUILDS_PER_UPLOAD {
        let reason = format!("it holds more than {MAX_BUILDS_PER_UPLOAD} builds");
        return Err(refusal(Cause::TooLarge, reason).into());
    }
    Ok(())
}
