//! What callers name things by. Each is checked when it is made, so it is safe in a key or a URL.

use std::fmt;
use std::str::FromStr;

use chrono::{DateTime, Utc};
use ring::digest::{SHA256, digest};
use ring::rand::SystemRandom;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::limits::MAX_NAME_BYTES;

/// Declares a name that is stored and sent as text.
macro_rules! name {
    ($(#[$attribute:meta])* $name:ident($inner:ty), $display:expr) => {
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
        #[serde(try_from = "String", into = "String")]
        $(#[$attribute])*
        pub struct $name($inner);

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.pad(&$display(&self.0))
            }
        }

        impl TryFrom<String> for $name {
            type Error = String;

            fn try_from(text: String) -> Result<Self, String> {
                text.parse()
            }
        }

        impl From<$name> for String {
            fn from(name: $name) -> Self {
                name.to_string()
            }
        }
    };
}

name! {
    /// A build's ID, or a key that the caller chose: up to 250 letters, digits, dots, dashes and
    /// underscores, starting with a letter or digit.
    BuildKey(String), String::as_str
}

name! {
    /// `NAME=VALUE`, in up to 250 bytes.
    #[schemars(rename = "UploadLabel")]
    Label(String), String::as_str
}

name! {
    /// Names one of the jobs that share a test run, such as `2/4` or `linux`.
    Shard(String), String::as_str
}

name! {
    /// A branch's name, or a whole ref such as `refs/tags/v1`. A final `*` matches any rest, and
    /// `*` alone every ref.
    RefPattern(String), String::as_str
}

name! {
    /// 32 hex digits: the same for every try of one upload, and different for any other upload.
    #[derive(Copy)]
    UploadId([u8; 16]), hex::encode
}

name! {
    /// 32 hex digits that stand for a download's bytes.
    #[derive(Copy)]
    DownloadId([u8; 16]), hex::encode
}

name! {
    /// 32 hex digits: a profile's series, and then a digest of the bytes that it had.
    #[derive(Copy)]
    SeriesVersion([u8; 16]), hex::encode
}

/// An upload's place in an index. Both it and its text sort newest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Serial {
    /// The microseconds from the upload to the end of the range.
    countdown: u64,
    pub id: UploadId,
}

impl BuildKey {
    /// The build that holds a commit's line coverage, unless the sender gives another.
    ///
    /// # Errors
    /// If `commit` has characters that no key may have.
    pub fn of_coverage(commit: &str) -> Result<Self, String> {
        format!("coverage-{commit}").parse()
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl Label {
    pub fn name(&self) -> &str {
        self.0.split_once('=').unwrap_or_default().0
    }

    pub fn value(&self) -> &str {
        self.0.split_once('=').unwrap_or_default().1
    }

    /// The value of the first of `labels` that has this name.
    pub fn find<'a>(labels: &'a [Self], name: &str) -> Option<&'a str> {
        labels.iter().find(|label| label.name() == name).map(Self::value)
    }
}

impl RefPattern {
    pub(crate) fn matches(&self, git_ref: &str) -> bool {
        let is_whole = self.0 == "*" || self.0.starts_with("refs/");
        let name = if is_whole { Some(git_ref) } else { git_ref.strip_prefix("refs/heads/") };
        name.is_some_and(|name| match self.0.strip_suffix('*') {
            Some(start) => name.starts_with(start),
            None => name == self.0,
        })
    }
}

impl UploadId {
    pub(crate) fn of(identity: &impl Serialize) -> Self {
        Self(short_digest(identity))
    }

    /// Stands for all the uploads that format 1 had added up under `build`.
    pub(crate) fn of_segments(build: &BuildKey) -> Self {
        Self::of(&("segments", build))
    }

    /// Evenly spread, and the same in every process.
    pub(crate) fn number(self) -> u64 {
        u64::from_be_bytes(*self.0.first_chunk().expect("16 bytes"))
    }
}

impl DownloadId {
    pub(crate) fn of(identity: &impl Serialize) -> Self {
        Self(short_digest(identity))
    }
}

impl SeriesVersion {
    pub fn new(series: u64, digest: u64) -> Self {
        Self((u128::from(series) << 64 | u128::from(digest)).to_be_bytes())
    }

    pub fn series(self) -> u64 {
        (u128::from_be_bytes(self.0) >> 64) as u64
    }
}

impl Serial {
    pub fn new(time: DateTime<Utc>, id: UploadId) -> Self {
        Self { countdown: u64::MAX - time.timestamp_micros().max(0) as u64, id }
    }

    /// Sorts after the serial of every upload that is newer than `time`, and before the others.
    pub fn first_at(time: DateTime<Utc>) -> Self {
        Self::new(time, UploadId([0; 16]))
    }

    /// Sorts just before this one.
    pub fn predecessor(self) -> Self {
        let id = u128::from_be_bytes(self.id.0).saturating_sub(1);
        Self { id: UploadId(id.to_be_bytes()), ..self }
    }
}

impl fmt::Display for Serial {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:016x}-{}", self.countdown, self.id)
    }
}

impl FromStr for Serial {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (countdown, id) = text.split_once('-').unwrap_or_default();
        let countdown = u64::from_str_radix(countdown, 16).map_err(|error| error.to_string())?;
        Ok(Self { countdown, id: id.parse()? })
    }
}

fn is_word(text: &str) -> bool {
    text.len() <= MAX_NAME_BYTES
        && text.starts_with(|first: char| first.is_ascii_alphanumeric())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
}

/// `text` without the spaces around it, if that is one short line.
fn line(text: &str) -> Option<String> {
    let text = text.trim();
    let fits = (1..=MAX_NAME_BYTES).contains(&text.len()) && !text.contains(char::is_control);
    fits.then(|| text.into())
}

impl FromStr for BuildKey {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        is_word(text).then(|| Self(text.into())).ok_or_else(|| {
            format!(
                "a build's key is up to {MAX_NAME_BYTES} letters, digits, dots, dashes and \
                 underscores, and starts with a letter or digit"
            )
        })
    }
}

impl FromStr for Label {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, value) = text.split_once('=').unwrap_or_default();
        let value = line(value).filter(|_| text.len() <= MAX_NAME_BYTES && is_word(name.trim()));
        value.map(|value| Self(format!("{}={value}", name.trim()))).ok_or_else(|| {
            format!(
                "a label is NAME=VALUE in up to {MAX_NAME_BYTES} bytes: a name of letters, \
                 digits, dots, dashes and underscores, and a value that is not empty"
            )
        })
    }
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let rule = || format!("a shard's name is from 1 to {MAX_NAME_BYTES} bytes on one line");
        line(text).map(Self).ok_or_else(rule)
    }
}

impl FromStr for RefPattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let pattern = line(text).filter(|it| !it.strip_suffix('*').unwrap_or(it).contains('*'));
        pattern.map(Self).ok_or_else(|| "give a branch or a ref, with `*` only at its end".into())
    }
}

impl FromStr for UploadId {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        hex::FromHex::from_hex(text).map(Self).map_err(|_| "an upload's ID is 32 hex digits".into())
    }
}

impl FromStr for DownloadId {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        hex::FromHex::from_hex(text).map(Self).map_err(|_| "a pin's ID is 32 hex digits".into())
    }
}

impl FromStr for SeriesVersion {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        hex::FromHex::from_hex(text).map(Self).map_err(|_| "a series is 32 hex digits".into())
    }
}

pub fn sha256(bytes: &[u8]) -> [u8; 32] {
    digest(&SHA256, bytes).as_ref().try_into().expect("32 bytes")
}

/// 128 bits that stand for `value`. JSON keeps its fields apart, whatever they hold.
pub(crate) fn short_digest(value: &impl Serialize) -> [u8; 16] {
    let json = serde_json::to_vec(value).expect("plain data");
    *sha256(&json).first_chunk().expect("a longer digest")
}

/// 128 bits from the system, in hex: no two machines will ever pick the same.
pub fn random_name() -> String {
    let random = ring::rand::generate::<[u8; 16]>(&SystemRandom::new());
    hex::encode(random.expect("the system has random numbers").expose())
}
