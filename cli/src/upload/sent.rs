//! What the journal remembers of a file.

use std::fmt;
use std::time::SystemTime;

use profmill_service::api::listed;
use profmill_service::{BuildKey, Label, Shard};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use super::snapshots::Snapshot;
use crate::io::stamp::Stamp;

/// Where counts go. Uploads that differ in this are taken to be of different jobs.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Destination {
    pub build: Option<BuildKey>,
    /// Sorted.
    pub labels: Vec<Label>,
    pub shard: Option<Shard>,
}

/// One run of `profmill upload` that had something new.
#[derive(Clone, Serialize, Deserialize)]
pub struct Batch {
    pub time: SystemTime,
    pub destination: Destination,
    /// The keys of its parcels.
    pub parcels: Vec<String>,
}

/// A file as it was when it was last seen.
#[derive(Clone, Serialize, Deserialize)]
pub struct Sent {
    pub time: SystemTime,
    /// Of the file, or of the archive that it was in. A pipe has none.
    pub stamp: Option<Stamp>,
    pub weight: u64,
    /// The name of the batch that last had any of it. Format 1 kept none.
    pub batch: Option<String>,
    pub contents: Vec<Contents>,
    /// The hashes of what it held before, oldest first.
    pub former: Vec<String>,
}

/// A file's profile of one series, or all that it has without any.
#[derive(Clone, Serialize, Deserialize)]
pub struct Contents {
    pub series: Option<u64>,
    pub size: usize,
    pub hash: String,
    /// When this was first sent.
    pub time: SystemTime,
    pub snapshot: Option<Snapshot>,
}

impl Sent {
    pub fn contents_of(&self, series: Option<u64>) -> Option<&Contents> {
        self.contents.iter().find(|contents| contents.series == series)
    }

    pub fn hashes(&self) -> impl Iterator<Item = &String> {
        self.former.iter().chain(self.contents.iter().map(|contents| &contents.hash))
    }
}

impl fmt::Display for Destination {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { build, labels, shard } = self;
        let key = build.iter().map(|build| format!("key {build}"));
        let labels = (!labels.is_empty()).then(|| format!("labels {}", listed(labels)));
        let shard = shard.iter().map(|shard| format!("shard {shard}"));
        match &Vec::from_iter(key.chain(labels).chain(shard))[..] {
            [] => formatter.write_str("no key or label"),
            parts => formatter.write_str(&parts.join(" and ")),
        }
    }
}

pub fn hash(bytes: &[u8]) -> String {
    format!("{:032x}", xxh3_128(bytes))
}
