//! What a store knows of each upload. An upload counts if, and only if, its slot holds its record.

use std::collections::BTreeSet;
use std::ops::Range;

use bytes::Bytes;
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::api::{Rejection, Sender, Upload, listed};
use crate::keys;
use crate::kind::StoredKind;
use crate::names::{BuildKey, Label, Serial, Shard, UploadId, random_name};

/// The object at [`keys::record`]. It is only ever written conditionally, and never deleted.
#[derive(Serialize, Deserialize)]
pub(crate) struct Slot {
    /// New with every write, so that no contents, and so no tag, ever come back.
    nonce: String,
    /// Whether it ever had a record. The sweep may write a slot ahead of its first.
    pub was_used: bool,
    /// `None` once the upload is deleted.
    pub record: Option<UploadRecord>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct UploadRecord {
    pub id: UploadId,
    pub time: DateTime<Utc>,
    pub sender: Sender,
    pub labels: Vec<Label>,
    /// The key that the sender chose, if any.
    pub key: Option<BuildKey>,
    pub shard: Option<Shard>,
    /// For line coverage: the commit that its changes start from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base: Option<String>,
    /// Whether the same job sent more after this.
    pub more: bool,
    pub state: State,
    /// The keys of all that belongs to the upload, but for its entries in the indexes.
    pub objects: Vec<String>,
    pub parts: Vec<Part>,
    pub inherited: Option<Inherited>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum State {
    /// It was presigned, and its parts say only which builds it has.
    Awaited {
        size: u64,
    },
    Stored,
    Rejected {
        cause: String,
        reason: String,
    },
}

/// One profile of one build.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Part {
    pub build: BuildKey,
    /// `None` for a profile without functions.
    pub kind: Option<StoredKind>,
    /// An index into the record's objects.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub object: usize,
    /// Where it lies in that object, plain or compressed.
    pub range: Range<u64>,
    pub plain_size: u64,
    /// Its [`crate::footprint`], if that is more than its plain size.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub footprint: Option<u64>,
    /// In hex: those that the profile's version has no room for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub binary_ids: Vec<String>,
}

/// Marks a record that was made from format 1, where labels belonged to builds. It stands for
/// any number of uploads, and has every label that any of them had.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Inherited {
    pub created: DateTime<Utc>,
    pub merged: u64,
    /// The merged uploads that were the last of their job.
    pub jobs: u64,
    pub rejected: u64,
    pub rejections: Vec<Rejection>,
    pub mismatches: BTreeSet<String>,
}

fn is_zero(number: &usize) -> bool {
    *number == 0
}

impl Slot {
    pub fn new(record: Option<UploadRecord>) -> Self {
        Self { nonce: random_name(), was_used: true, record }
    }

    /// Says the same as `old`, and fails every write that was decided on before it.
    pub fn renewed(old: Option<Self>) -> Self {
        let (was_used, record) = old.map_or((false, None), |old| (old.was_used, old.record));
        Self { nonce: random_name(), was_used, record }
    }
}

impl Part {
    /// A part of which only the build is known.
    pub fn of(build: BuildKey) -> Self {
        Self {
            build,
            kind: None,
            object: 0,
            range: 0..0,
            plain_size: 0,
            footprint: None,
            binary_ids: Vec::new(),
        }
    }

    pub fn size(&self) -> u64 {
        self.range.end.saturating_sub(self.range.start)
    }
}

impl UploadRecord {
    pub fn serial(&self) -> Serial {
        Serial::new(self.time, self.id)
    }

    /// Each once, in the order of the parts.
    pub fn builds(&self) -> Vec<BuildKey> {
        let mut builds = Vec::from_iter(self.parts.iter().map(|part| part.build.clone()));
        builds.dedup();
        builds
    }

    pub fn has_build(&self, build: &BuildKey) -> bool {
        self.parts.iter().any(|part| part.build == *build)
    }

    pub fn is_source(&self) -> bool {
        self.parts.iter().any(|part| part.kind == Some(StoredKind::Source))
    }

    pub fn size(&self) -> u64 {
        self.parts.iter().map(Part::size).fold(0, u64::saturating_add)
    }

    /// The keys of its entries in the indexes.
    pub fn entries(&self) -> Vec<String> {
        let (labels, builds) = (self.labels.iter().map(keys::by_label), self.builds());
        let indexes = labels.chain(builds.iter().map(keys::by_build)).chain([keys::BY_TIME.into()]);
        let serial = self.serial().to_string();
        indexes.map(|index| format!("{index}/{serial}")).collect()
    }

    /// Its entries as objects, which are empty.
    pub fn entry_objects(&self) -> Vec<(String, Bytes)> {
        self.entries().into_iter().map(|key| (key, Bytes::new())).collect()
    }

    /// For the log.
    pub fn summary(&self) -> String {
        let builds = match &self.builds()[..] {
            [build] => format!("build {build}"),
            builds => format!("{} builds", builds.len()),
        };
        let Self { id, sender, labels, shard, .. } = self;
        let shard = shard.iter().map(|shard| format!(", shard {shard}")).collect::<String>();
        let (size, labels) = (self.size(), listed(labels));
        format!("upload {id} from {sender}: {builds}, {size} bytes, labels [{labels}]{shard}")
    }

    pub fn describe(&self) -> Upload {
        Upload {
            upload: self.id,
            time: self.time,
            sender: self.sender.clone(),
            labels: self.labels.clone(),
            shard: self.shard.clone(),
            builds: self.builds(),
            bytes: self.size(),
            pending: matches!(self.state, State::Awaited { .. }),
            rejected: match &self.state {
                State::Rejected { reason, .. } => Some(reason.clone()),
                _ => None,
            },
        }
    }
}
