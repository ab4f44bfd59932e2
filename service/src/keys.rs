//! Where things lie in a store.

use crate::names::{
    BuildKey, DownloadId, Label, Serial, UploadId, random_name, sha256, short_digest,
};

/// The store's format and ID.
pub(crate) const MARKER: &str = "profmill-store.json";
/// How far the sweep has come in each folder.
pub(crate) const SWEEP: &str = "sweep.json";
/// Presigned uploads that are acknowledged and not yet checked.
pub const INBOX: &str = "inbox";
/// The profiles of the uploads.
pub const UPLOADS: &str = "uploads";
/// Presigned uploads that were found to be bad.
pub(crate) const REJECTED: &str = "rejected";
/// What can be made again: sums, downloads and packs of records.
pub(crate) const CACHE: &str = "cache";
/// Holds a register of series for each build.
pub(crate) const SERIES: &str = "series";
/// The index of all uploads.
pub(crate) const BY_TIME: &str = "by-time";
/// Holds an index for each build.
pub(crate) const BY_BUILD: &str = "by-build";
/// The sums that format 1 kept. They stay where they are.
pub(crate) const SEGMENTS: &str = "segments";

pub(crate) fn record(id: UploadId) -> String {
    format!("records/{id}")
}

/// A key that has never been used, so that no sweep can be about to delete it.
pub(crate) fn new_upload(id: UploadId) -> String {
    format!("{UPLOADS}/{id}-{}", &random_name()[..16])
}

/// The upload whose record may name the object at `key`.
pub(crate) fn owner(key: &str) -> Option<UploadId> {
    match key.split_once('/')? {
        (UPLOADS, name) => name.split_once('-')?.0.parse().ok(),
        (SEGMENTS, name) => Some(UploadId::of_segments(&name.split_once('/')?.0.parse().ok()?)),
        _ => None,
    }
}

pub(crate) fn inbox(serial: Serial) -> String {
    format!("{INBOX}/{serial}")
}

pub(crate) fn rejected(serial: Serial) -> String {
    format!("{REJECTED}/{serial}")
}

pub(crate) fn register(repository: Option<&str>, build: &str) -> String {
    format!("{SERIES}/{}", hex::encode(short_digest(&(repository, build))))
}

pub(crate) fn by_build(build: &BuildKey) -> String {
    format!("{BY_BUILD}/{build}")
}

pub(crate) fn by_label(label: &Label) -> String {
    format!("by-label/{}", label_digest(label))
}

pub(crate) fn label_digest(label: &Label) -> String {
    hex::encode(&sha256(label.to_string().as_bytes())[..16])
}

/// `digest` stands for all that the object depends on.
pub(crate) fn cached(digest: impl std::fmt::Display, extension: &str) -> String {
    format!("{CACHE}/{digest}.{extension}")
}

pub(crate) fn pinned(id: DownloadId, extension: &str) -> String {
    format!("pins/{id}.{extension}")
}

pub(crate) fn last_part(key: &str) -> &str {
    key.rsplit('/').next().unwrap_or(key)
}

/// The upload that was stored at `key`, if that is such a key.
pub fn upload_at(key: &str) -> Option<UploadId> {
    owner(key).filter(|_| key.starts_with(UPLOADS))
}
