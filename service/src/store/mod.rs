//! Objects under keys, with the guarantees of S3: each write is atomic and durable once it
//! returns, and every later read or listing shows it. A write that fails may still have happened.

mod connector;
mod folder;
mod probe;
mod s3;
mod syncs;

use std::ops::Range;
use std::sync::Arc;

use anyhow::{Result, bail};
use axum::http::{HeaderMap, Method};
use bytes::Bytes;
use chrono::{DateTime, Utc};

pub use folder::Folder;
pub(crate) use probe::probe;
pub use s3::S3;

/// Stands for the contents that an object had when it was read.
#[derive(Clone, Debug, PartialEq)]
pub struct Tag(pub Bytes);

#[derive(Clone, Debug)]
pub struct Entry {
    pub key: String,
    pub size: u64,
    pub modified: DateTime<Utc>,
}

pub trait Store: Send + Sync {
    fn get_tagged(&self, key: &str) -> Result<Option<(Bytes, Tag)>>;

    /// Part of an object. It is shorter than `range` if the object is.
    fn get_range(&self, key: &str, range: Range<u64>) -> Result<Option<Bytes>>;

    fn size(&self, key: &str) -> Result<Option<u64>>;

    /// Writes the object if it still has `tag`, or for `None` if there is none.
    /// `false` may also be the answer to a repeat of a write that succeeded.
    fn put_if(&self, key: &str, bytes: Bytes, tag: Option<&Tag>) -> Result<bool>;

    /// Does nothing if `from` is missing.
    fn copy(&self, from: &str, to: &str) -> Result<()>;

    /// Keys that are missing are no error.
    fn delete(&self, keys: &[String]) -> Result<()>;

    /// Up to `limit` of the objects under `folder`, in order of key, from beyond `after`.
    fn list(&self, folder: &str, after: Option<&str>, limit: usize) -> Result<Vec<Entry>>;

    /// A short-lived URL for one request, which must have `headers`. `query` is added to it.
    fn presign(
        &self,
        _method: Method,
        _key: &str,
        _headers: HeaderMap,
        _query: &[(&str, &str)],
    ) -> Result<String> {
        bail!("only S3 has presigned URLs")
    }

    fn get(&self, key: &str) -> Result<Option<Bytes>> {
        Ok(self.get_tagged(key)?.map(|(bytes, _)| bytes))
    }

    fn list_all(&self, folder: &str) -> Result<Vec<Entry>> {
        self.list(folder, None, usize::MAX)
    }

    /// Makes sure that the object exists, and leaves it alone if it did.
    fn create(&self, key: &str, bytes: Bytes) -> Result<()> {
        // S3 also turns a write down for racing with another, which may yet fail.
        if !self.put_if(key, bytes, None)? && self.size(key)?.is_none() {
            bail!("the store would not create {key}");
        }
        Ok(())
    }

    /// [`Self::create`] for each, in any order.
    fn create_all(&self, objects: Vec<(String, Bytes)>) -> Result<()> {
        objects.into_iter().try_for_each(|(key, bytes)| self.create(&key, bytes))
    }
}

/// Opens a folder, or `s3://BUCKET/PREFIX` with the usual `AWS_` variables.
///
/// # Errors
/// If it is neither, or cannot be set up.
pub fn open(location: &str) -> Result<Arc<dyn Store>> {
    Ok(match location.split_once("://") {
        Some(("s3", _)) => Arc::new(S3::open(location, &[])?),
        Some(_) => bail!("a store is a folder or s3://BUCKET/PREFIX"),
        None => Arc::new(Folder::open(location.as_ref())?),
    })
}
