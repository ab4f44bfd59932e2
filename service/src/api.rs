//! The queries and bodies of the HTTP API, which `openapi.json` describes.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::names::{BuildKey, Label, UploadId};

pub const IDEMPOTENCY_KEY: &str = "idempotency-key";
/// The response header that holds a download's [`Contents`].
pub const CONTENTS: &str = "profmill-contents";

#[derive(Debug, Serialize, Deserialize)]
pub struct About {
    pub version: String,
    /// Tells this store from any other, whatever URL it is reached by.
    pub store: String,
    /// A larger upload must be presigned.
    pub max_direct_upload_bytes: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct UploadQuery {
    /// Count the whole file under this key, and not under the builds that it names.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub build: Option<BuildKey>,
    pub label: Vec<Label>,
    /// In hex: the binary IDs that the file's version has no room for.
    pub binary_id: Vec<String>,
    /// Whether more uploads from the same shard follow.
    pub more: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Receipt {
    pub upload: UploadId,
    pub builds: Vec<BuildKey>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PresignRequest {
    pub size: u64,
    #[serde(with = "hex")]
    pub sha256: [u8; 32],
}

/// Where to `PUT` an upload. Both 200 and 412 acknowledge it.
#[derive(Debug, Serialize, Deserialize)]
pub struct Presigned {
    pub upload: UploadId,
    pub url: String,
    pub headers: BTreeMap<String, String>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ListQuery {
    pub label: Vec<Label>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after: Option<BuildKey>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub limit: Option<usize>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Page {
    pub builds: Vec<Build>,
    /// The next page's `after`.
    pub next: Option<BuildKey>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Build {
    pub build: BuildKey,
    pub created: DateTime<Utc>,
    /// Oldest first. A page has only the latest few.
    pub labels: Vec<Label>,
    pub kind: Option<String>,
    pub merged: u64,
    pub pending: u64,
    pub rejected: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Account {
    #[serde(flatten)]
    pub summary: Build,
    /// The latest ones.
    pub rejections: Vec<Rejection>,
    /// Some of the functions whose records did not all have one shape, so that some were left out.
    pub mismatches: BTreeSet<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Rejection {
    pub upload: UploadId,
    pub cause: String,
    pub reason: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DownloadQuery {
    pub label: Vec<Label>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub llvm: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expect_uploads: Option<u64>,
    /// From an earlier [`Problem`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub before: Option<DateTime<Utc>>,
    /// Take what is merged now, and leave out what is pending.
    pub stale: bool,
    /// With `label`: add up the builds that have times, and not those that have counts.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub times: bool,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ReportQuery {
    pub limit: Option<usize>,
    pub no_fold_clones: bool,
    /// Use the context-sensitive records.
    pub cs: bool,
    pub before: Option<DateTime<Utc>>,
    pub stale: bool,
}

/// What went into a download.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Contents {
    pub builds: usize,
    pub merged: u64,
    pub rejected: u64,
    /// Functions some of whose records were left out for having another shape.
    pub mismatches: usize,
    /// The sorts of counts that the chosen LLVM release has no room for.
    pub left_out: Vec<String>,
}

/// The body of every error.
#[derive(Debug, Serialize, Deserialize)]
pub struct Problem {
    pub cause: String,
    pub reason: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub before: Option<DateTime<Utc>>,
}

impl Problem {
    pub const NOT_READY: &str = "not_ready";
}

/// The analyzer's name for the cause of `error`.
pub(crate) fn cause_of(error: &profmill_analyzer::Error) -> String {
    let cause = serde_json::to_value(error.cause()).unwrap_or_default();
    cause.as_str().unwrap_or_default().into()
}
