//! The queries and bodies of the HTTP API. `openapi.json` is made from these types and their
//! comments.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::ops::Not;

use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::names::{BuildKey, DownloadId, Label, RefPattern, SeriesVersion, Shard, UploadId};

pub const IDEMPOTENCY_KEY: &str = "idempotency-key";
/// The response header that holds a download's [`Contents`].
pub const CONTENTS: &str = "profmill-contents";

/// Declares the bodies of requests and responses.
macro_rules! bodies {
    ($($body:item)+) => {$(
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
        $body
    )+};
}

/// Declares queries, in which every name is optional and an unknown one is an error.
macro_rules! queries {
    ($($query:item)+) => {$(
        #[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
        #[serde(default, deny_unknown_fields)]
        $query
    )+};
}

queries! {
    pub struct UploadQuery {
        /// Count the whole file under this key, and not under the builds that it names. A sample
        /// profile needs one, and so does an lcov file without the label `commit`.
        pub build: Option<BuildKey>,
        /// Up to 16 labels to find the upload by.
        pub label: Vec<Label>,
        /// The upload is all of this shard's work. It replaces the shard's earlier upload with
        /// the same labels and key.
        pub shard: Option<Shard>,
        /// For line coverage: the commit that its changes start from.
        pub base: Option<String>,
        /// With `build`: up to 64 binary IDs that the file's version has no room for, in hex.
        pub binary_id: Vec<String>,
        /// The same job sends more, so `expect_uploads` over labels does not count this one.
        pub more: bool,
    }

    pub struct BuildsQuery {
        /// Count only the uploads that have all of these.
        pub label: Vec<Label>,
        /// Only the builds whose keys start so, in order of key.
        pub prefix: Option<BuildKey>,
        /// Also take the uploads of these refs into `coverage`.
        #[serde(rename = "ref")]
        pub refs: Vec<RefPattern>,
        /// Of the CI jobs' uploads, only those of the repository with this name or ID.
        pub repository: Option<String>,
        /// The last page's `next`.
        pub after: Option<String>,
        /// Builds on a page, from 1 to 1,000. The default is 100.
        pub limit: Option<usize>,
    }

    pub struct AccountQuery {
        /// Count only the uploads that have all of these.
        pub label: Vec<Label>,
        /// Also take the uploads of these refs into `coverage` and `mismatches`.
        #[serde(rename = "ref")]
        pub refs: Vec<RefPattern>,
        /// Of the CI jobs' uploads, only those of the repository with this name or ID.
        pub repository: Option<String>,
    }

    pub struct DeleteBuildQuery {
        /// Only the uploads of the repository with this name or ID.
        pub repository: Option<String>,
    }

    pub struct UploadsQuery {
        /// Only the uploads that have counts of this build.
        pub build: Option<BuildKey>,
        /// Only the uploads that have all of these.
        pub label: Vec<Label>,
        /// Only the uploads of the repository with this name or ID.
        pub repository: Option<String>,
        /// Only the uploads from before this time.
        pub before: Option<DateTime<Utc>>,
        /// The last page's `next`.
        pub after: Option<String>,
        /// Uploads on a page, from 1 to 1,000. The default is 100.
        pub limit: Option<usize>,
        /// For a deletion: answer as usual, and delete nothing.
        #[serde(skip_serializing_if = "Not::not")]
        pub dry_run: bool,
    }

    pub struct DownloadQuery {
        /// Add up only the uploads that have all of these.
        pub label: Vec<Label>,
        /// Also take the uploads of these refs, beside the trusted ones and the caller's own.
        #[serde(rename = "ref")]
        pub refs: Vec<RefPattern>,
        /// Of the CI jobs' uploads, only those of the repository with this name or ID.
        pub repository: Option<String>,
        /// Write the format of this LLVM release. The default is that of the uploads' compiler.
        pub llvm: Option<u32>,
        /// Answer 503 until this many uploads are in.
        pub expect_uploads: Option<u64>,
        /// Answer 503 until each of these shards is in.
        pub expect_shard: Vec<Shard>,
        /// Leave out the uploads that came after this time. Send it back from a 503.
        pub before: Option<DateTime<Utc>>,
        /// Leave out the presigned uploads that are not yet checked.
        pub stale: bool,
        /// Without a build: add up times, and not counts.
        #[serde(skip_serializing_if = "Not::not")]
        pub times: bool,
        /// Without a build: add up line coverage, and not counts.
        #[serde(skip_serializing_if = "Not::not")]
        pub coverage: bool,
        /// Take what release 0.1.0 added up, even if it has the counts of other labels too.
        #[serde(skip_serializing_if = "Not::not")]
        pub allow_mixed: bool,
    }

    pub struct SourceQuery {
        /// As an `SF:` line of the build's download spells it.
        pub path: String,
        /// Also take the uploads of these refs, beside the trusted ones and the caller's own.
        #[serde(rename = "ref")]
        pub refs: Vec<RefPattern>,
        /// Of the CI jobs' uploads, only those of the repository with this name or ID.
        pub repository: Option<String>,
    }

    pub struct ReportQuery {
        /// Functions in a list, from 1 to 1,000. The default is 20.
        pub limit: Option<usize>,
        /// List clones apart from their parents.
        pub no_fold_clones: bool,
        /// Use the context-sensitive records.
        pub cs: bool,
        /// Also take the uploads of these refs, beside the trusted ones and the caller's own.
        #[serde(rename = "ref")]
        pub refs: Vec<RefPattern>,
        /// Of the CI jobs' uploads, only those of the repository with this name or ID.
        pub repository: Option<String>,
        /// Leave out the uploads that came after this time. Send it back from a 503.
        pub before: Option<DateTime<Utc>>,
        /// Leave out the presigned uploads that are not yet checked.
        pub stale: bool,
    }
}

bodies! {
    pub struct About {
        pub version: String,
        /// Tells this store from any other, whatever URL it is reached by.
        pub store: String,
        /// A larger upload must be presigned.
        pub max_direct_upload_bytes: u64,
        /// The most that the service has memory for: in an upload as sent, and in each of its
        /// profiles once inflated. Text and sample profiles count five times.
        #[serde(default)]
        pub max_profile_bytes: u64,
    }

    pub struct Receipt {
        pub upload: UploadId,
        pub builds: Vec<BuildKey>,
    }

    #[serde(deny_unknown_fields)]
    pub struct PresignRequest {
        /// An upload of any other size is rejected.
        pub size: u64,
        /// In hex.
        #[serde(with = "hex")]
        #[schemars(with = "String")]
        pub sha256: [u8; 32],
        /// For a bundle from `profmill upload`, in place of the query's `build`: its builds.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub builds: Vec<BuildKey>,
    }

    /// PUT the file to `url` with `headers` and no token. Both 200 and 412 acknowledge it.
    pub struct Presigned {
        pub upload: UploadId,
        pub url: String,
        pub headers: BTreeMap<String, String>,
    }

    #[serde(deny_unknown_fields)]
    pub struct SeriesRequest {
        /// Of the upload, in hex.
        #[serde(with = "hex")]
        #[schemars(with = "String")]
        pub sha256: [u8; 32],
        /// Stands for the sender's journal. It may take over what it registered and never sent.
        pub journal: String,
        /// By build ID: the series of which the upload has all the counts.
        pub builds: BTreeMap<String, Vec<SeriesVersion>>,
        /// Register them even if these uploads have some too.
        pub despite: Vec<UploadId>,
    }

    /// The series were registered if there is no other holder.
    pub struct Holders {
        pub holders: Vec<Holder>,
    }

    /// An upload that has some of the series.
    pub struct Holder {
        pub upload: UploadId,
        /// Whether it has yet to come.
        pub pending: bool,
        /// The key that its sender chose.
        pub build: Option<BuildKey>,
        /// Sorted.
        pub labels: Vec<Label>,
        pub shard: Option<Shard>,
        pub series: Vec<SeriesVersion>,
    }

    /// Who made a request.
    #[derive(Default)]
    pub struct Sender {
        /// The token that was used, or the user that a CI job ran for.
        pub name: String,
        /// Set for a CI job, from its token's claims.
        pub job: Option<Job>,
    }

    pub struct Job {
        /// The issuer's host and the repository's ID there. It outlasts a change of name.
        pub repository_id: String,
        pub repository: String,
        /// Such as `refs/heads/main`.
        #[serde(rename = "ref")]
        pub git_ref: String,
        /// The CI's number for the run or the job.
        pub run: Option<String>,
    }

    pub struct Upload {
        pub upload: UploadId,
        pub time: DateTime<Utc>,
        pub sender: Sender,
        pub labels: Vec<Label>,
        pub shard: Option<Shard>,
        pub builds: Vec<BuildKey>,
        /// As stored.
        pub bytes: u64,
        /// Whether it was presigned, and has not yet come or not yet been checked.
        pub pending: bool,
        /// Why it counts for nothing, if it was found to be bad.
        pub rejected: Option<String>,
    }

    /// A page may be short or empty although more follow.
    pub struct UploadPage {
        pub uploads: Vec<Upload>,
        /// The next page's `after`.
        pub next: Option<String>,
    }

    /// A page may be short or empty although more follow.
    pub struct BuildPage {
        pub builds: Vec<Build>,
        /// The next page's `after`.
        pub next: Option<String>,
    }

    pub struct Build {
        pub build: BuildKey,
        /// The time of its first upload.
        pub created: DateTime<Utc>,
        /// The time of its latest upload.
        pub updated: DateTime<Utc>,
        /// Those of its uploads, oldest first. A page has the latest 16.
        pub labels: Vec<Label>,
        /// What its uploads hold: `timer` for timer files, `lines` for line coverage, or the
        /// kind of their counts.
        pub kind: Option<String>,
        /// The uploads that count.
        pub merged: u64,
        /// The presigned uploads that are not yet checked.
        pub pending: u64,
        pub rejected: u64,
        /// The refs whose uploads a download has only if it asks for them.
        pub refs: BTreeSet<String>,
        /// For line coverage: the totals of its download.
        pub coverage: Option<LineTotals>,
        /// For line coverage: the commit that its changes start from, if its sender said.
        pub base: Option<String>,
        /// Whether any source files were sent with its line coverage.
        pub has_source: bool,
    }

    #[derive(Copy)]
    pub struct LineTotals {
        pub lines: u64,
        pub covered: u64,
    }

    pub struct BuildAccount {
        #[serde(flatten)]
        pub summary: Build,
        pub shards: BTreeSet<Shard>,
        /// The latest 100.
        pub rejections: Vec<Rejection>,
        /// Up to 100 functions whose records did not all have one shape, so that some were left
        /// out.
        pub mismatches: BTreeSet<String>,
    }

    pub struct Rejection {
        pub upload: UploadId,
        pub cause: String,
        pub reason: String,
    }

    /// What went into a download.
    pub struct Contents {
        /// Also its ETag, and the name of its pin if it has one.
        pub id: DownloadId,
        pub builds: usize,
        pub merged: u64,
        pub rejected: u64,
        /// The uploads that were left out for being of refs that are not trusted.
        pub untrusted: u64,
        /// Functions some of whose records were left out for having another shape.
        pub mismatches: usize,
        /// The sorts of counts that the chosen LLVM release has no room for.
        pub left_out: Vec<String>,
    }

    /// The body of every error: 400 `bad_request`, 401 `unauthorized`, 403 `forbidden`,
    /// 404 `not_found`, 409 `conflict`, 413 `too_large`, 422 with what is wrong with the profile,
    /// 500 `internal`, or 503 `not_ready`. Try a 500 or 503 again.
    pub struct Problem {
        pub cause: String,
        pub reason: String,
        /// Send this back when trying again, so that later uploads do not prolong the wait.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub before: Option<DateTime<Utc>>,
    }
}

impl Problem {
    pub const NOT_READY: &str = "not_ready";
    pub const NOT_FOUND: &str = "not_found";
}

impl Sender {
    pub fn named(name: &str) -> Self {
        Self { name: name.into(), job: None }
    }

    /// The repository and the ref of a job. Jobs that differ in these cannot speak for each other.
    pub(crate) fn scope(&self) -> Option<(&str, &str)> {
        self.job.as_ref().map(|job| (&*job.repository_id, &*job.git_ref))
    }
}

impl fmt::Display for Sender {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.name)?;
        let Some(Job { repository, git_ref, run, .. }) = &self.job else { return Ok(()) };
        write!(formatter, " in {repository} on {git_ref}")?;
        run.iter().try_for_each(|run| write!(formatter, ", run {run}"))
    }
}

/// Such as `a, b, c`, for a message.
pub fn listed(names: impl IntoIterator<Item = impl fmt::Display>) -> String {
    Vec::from_iter(names.into_iter().map(|name| name.to_string())).join(", ")
}
