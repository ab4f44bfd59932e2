//! What a build has counted. Its segments add up to exactly the good uploads in `seen`.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Result, anyhow};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use profmill_analyzer::Kind;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::api::Rejection;
use crate::names::{BuildKey, UploadId};
use crate::{Service, decode, encode, keys};

/// How often a write is tried while others keep getting in first.
const WRITE_TRIES: u64 = 50;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Manifest {
    /// Rises with every write, so that no contents, and so no tag, ever come back.
    pub sequence: u64,
    /// Rises before unlisted segments are deleted. A fold may not commit in a later epoch than
    /// it began in, because its segment may have been one of them.
    pub epoch: u64,
    /// What the counts are. The first fold settles it.
    pub kind: Option<Kind>,
    pub segments: Vec<String>,
    pub merged: u64,
    /// The merged uploads that were the last of their shard.
    pub shards: u64,
    pub rejected: u64,
    pub rejections: Vec<Rejection>,
    pub mismatches: BTreeSet<String>,
    pub seen: Seen,
}

/// The uploads that were merged or rejected: sorted, and stored as base64.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(crate) struct Seen(Vec<[u8; 16]>);

impl Seen {
    pub fn contains(&self, id: UploadId) -> bool {
        self.0.binary_search(&id.0).is_ok()
    }

    pub fn extend(&mut self, ids: impl Iterator<Item = UploadId>) {
        self.0.extend(ids.map(|id| id.0));
        // This sort takes little time over the part that is in order already.
        self.0.sort();
    }

    /// The bytes that this many IDs take in a manifest.
    pub fn stored_size(ids: u64) -> u64 {
        ids * 16 * 4 / 3
    }
}

impl TryFrom<String> for Seen {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        match BASE64_STANDARD.decode(text).as_deref().map(<[u8]>::as_chunks) {
            Ok((ids, [])) if ids.is_sorted() => Ok(Self(ids.to_vec())),
            _ => Err("`seen` is not a sorted list of IDs"),
        }
    }
}

impl From<Seen> for String {
    fn from(seen: Seen) -> Self {
        BASE64_STANDARD.encode(seen.0.as_flattened())
    }
}

/// What to do with an object that was just read.
pub(crate) enum Change<T, R> {
    /// Replace it, and then answer this.
    Write(T, R),
    /// Leave it, and answer this.
    Keep(R),
}

impl Service {
    pub(crate) fn read<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        self.store.get(key)?.map(|bytes| decode(key, &bytes)).transpose()
    }

    pub(crate) fn manifest(&self, build: &BuildKey) -> Result<Manifest> {
        Ok(self.read(&keys::manifest(build))?.unwrap_or_default())
    }

    /// Changes an object without undoing anyone else's change. A write that seemed to fail may
    /// have happened, so `decide` may be shown its own work.
    pub(crate) fn update<T: Serialize + DeserializeOwned, R>(
        &self,
        key: &str,
        mut decide: impl FnMut(Option<T>) -> Change<T, R>,
    ) -> Result<R> {
        let mut failure = anyhow!("others kept changing {key}");
        for tries in 0..WRITE_TRIES {
            let (bytes, tag) = self.store.get_tagged(key)?.unzip();
            match decide(bytes.map(|bytes| decode(key, &bytes)).transpose()?) {
                Change::Keep(answer) => return Ok(answer),
                Change::Write(new, answer) => {
                    match self.store.put_if(key, encode(&new), tag.as_ref()) {
                        Ok(true) => return Ok(answer),
                        Ok(false) => {}
                        Err(error) => failure = error,
                    }
                }
            }
            std::thread::sleep(Duration::from_millis(fastrand::u64(0..=10 * tries)));
        }
        Err(failure)
    }

    pub(crate) fn update_manifest<R>(
        &self,
        build: &BuildKey,
        mut decide: impl FnMut(Manifest) -> Change<Manifest, R>,
    ) -> Result<R> {
        self.update(&keys::manifest(build), |old: Option<Manifest>| {
            let mut manifest = old.unwrap_or_default();
            manifest.sequence += 1;
            decide(manifest)
        })
    }
}
