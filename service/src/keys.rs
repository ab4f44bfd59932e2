//! Where things lie in a store.

use crate::names::{BuildKey, Label, UploadId, sha256};

/// The store's format and ID.
pub const MARKER: &str = "profmill-store.json";
/// Uploads that are acknowledged and perhaps not yet counted. Only this folder sends events.
pub const INBOX: &str = "inbox";
pub(crate) const CARDS: &str = "cards";
pub(crate) const SEGMENTS: &str = "segments";
/// The labels of presigned uploads whose builds are not yet known.
pub(crate) const TICKETS: &str = "tickets";
/// Downloads too large for Lambda to return.
pub(crate) const OUT: &str = "out";

pub(crate) fn inbox(build: &BuildKey) -> String {
    format!("{INBOX}/{build}")
}

pub(crate) fn upload(build: &BuildKey, id: UploadId) -> String {
    format!("{INBOX}/{build}/{id}")
}

/// The build and ID of the upload at `key`, if that is an upload's key.
pub fn parse_upload(key: &str) -> Option<(BuildKey, UploadId)> {
    let (build, id) = key.strip_prefix(INBOX)?.strip_prefix('/')?.split_once('/')?;
    let (build, id) = (build.parse().ok()?, id.parse().ok()?);
    (upload(&build, id) == key).then_some((build, id))
}

pub(crate) fn card(build: &BuildKey) -> String {
    format!("{CARDS}/{build}")
}

/// Holds an empty object for each build with this label.
pub(crate) fn label(label: &Label) -> String {
    format!("labels/{}", hex::encode(&sha256(label.to_string().as_bytes())[..16]))
}

pub(crate) fn labelled(with: &Label, build: &BuildKey) -> String {
    format!("{}/{build}", label(with))
}

pub(crate) fn manifest(build: &BuildKey) -> String {
    format!("manifests/{build}")
}

pub(crate) fn segments(build: &BuildKey) -> String {
    format!("{SEGMENTS}/{build}")
}

pub(crate) fn rejected(build: &BuildKey) -> String {
    format!("rejected/{build}")
}

pub(crate) fn ticket(id: UploadId) -> String {
    format!("{TICKETS}/{id}")
}

/// Holds an object for each fold that a sweep began and never finished.
pub(crate) fn attempts(build: &BuildKey) -> String {
    format!("attempts/{build}")
}

pub(crate) fn last_part(key: &str) -> &str {
    key.rsplit('/').next().unwrap_or(key)
}
