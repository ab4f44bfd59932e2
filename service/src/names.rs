//! What callers name things by. Each is checked when it is made, so it is safe in a key or a URL.

use std::fmt;
use std::str::FromStr;

use profmill_analyzer::{BuildId, Cause, Family, Merged};
use ring::digest::{SHA256, digest};
use ring::rand::SystemRandom;
use serde::{Deserialize, Serialize};

use crate::error::refusal;
use crate::limits::MAX_NAME_BYTES;

/// Names a build: its ID as the analyzer displays it, or a key that the caller chose.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct BuildKey(String);

/// `NAME=VALUE`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Label(String);

/// The same for every try of one upload, and different for any other upload.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct UploadId(pub(crate) [u8; 16]);

impl BuildKey {
    /// Holds the presigned uploads whose builds are not yet known, and lists those that were bad.
    pub fn unsorted() -> Self {
        Self("unsorted".into())
    }

    /// The key of one result of a merge that kept builds apart.
    pub fn of(merged: &Merged) -> profmill_analyzer::Result<Self> {
        Self::of_build(merged.build().expect("builds were kept apart"), merged.family())
    }

    /// A program's plain ID is the key of its counters, which it may have beside its times.
    pub fn of_build(id: &BuildId, family: Family) -> profmill_analyzer::Result<Self> {
        let build = match family {
            Family::Counters | Family::Samples => id.to_string(),
            Family::Timers => format!("{id}-times"),
        };
        let unfit = |rule| refusal(Cause::TooLarge, format!("its build ID is no key: {rule}"));
        build.parse().map_err(unfit)
    }
}

impl UploadId {
    /// Equal bytes under two keys are two uploads, and so are different bytes under one key.
    pub(crate) fn new(idempotency_key: &[u8], content_sha256: &[u8; 32]) -> Self {
        let digest = sha256(&[content_sha256, idempotency_key].concat());
        Self(*digest.first_chunk().expect("a longer digest"))
    }

    /// A shard sends an upload for each of its builds. One bit marks the last, so that whole
    /// shards can be counted across builds.
    pub(crate) fn ending_shard(mut self, last: bool) -> Self {
        self.0[15] = self.0[15] & !1 | u8::from(last);
        self
    }

    pub(crate) fn ends_shard(self) -> bool {
        self.0[15] & 1 == 1
    }
}

fn is_word(text: &str) -> bool {
    text.len() <= MAX_NAME_BYTES
        && text.starts_with(|first: char| first.is_ascii_alphanumeric())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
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
        let (name, value) = (name.trim(), value.trim());
        let fits = text.len() <= MAX_NAME_BYTES && !value.contains(char::is_control);
        (fits && is_word(name) && !value.is_empty())
            .then(|| Self(format!("{name}={value}")))
            .ok_or_else(|| {
                format!(
                    "a label is NAME=VALUE in up to {MAX_NAME_BYTES} bytes: a name of letters, \
                     digits, dots, dashes and underscores, and a value that is not empty"
                )
            })
    }
}

impl FromStr for UploadId {
    type Err = hex::FromHexError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        hex::FromHex::from_hex(text).map(Self)
    }
}

macro_rules! as_text {
    ($($name:ident => $display:expr),+) => {$(
        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.pad(&$display(&self.0))
            }
        }

        impl TryFrom<String> for $name {
            type Error = <Self as FromStr>::Err;

            fn try_from(text: String) -> Result<Self, Self::Error> {
                text.parse()
            }
        }

        impl From<$name> for String {
            fn from(name: $name) -> Self {
                name.to_string()
            }
        }
    )+};
}

as_text!(BuildKey => String::as_str, Label => String::as_str, UploadId => hex::encode);

pub fn sha256(bytes: &[u8]) -> [u8; 32] {
    digest(&SHA256, bytes).as_ref().try_into().expect("32 bytes")
}

/// 128 bits from the system, in hex: no two machines will ever pick the same.
pub fn random_name() -> String {
    let random = ring::rand::generate::<[u8; 16]>(&SystemRandom::new());
    hex::encode(random.expect("the system has random numbers").expose())
}

/// Text from elsewhere, made unable to act on a terminal or forge a line in a log.
pub(crate) fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}
