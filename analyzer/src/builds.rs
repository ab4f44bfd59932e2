//! Which binary a profile came from.

use std::fmt;

use bytes::Bytes;
use profmill_layout::Flags;
use serde::{Serialize, Serializer};
use xxhash_rust::xxh3::xxh3_128;

use crate::cursor::Cursor;
use crate::error::Result;

/// Names one build of one executable or shared library. It displays as lower-case hex.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BuildId(Bytes);

impl BuildId {
    /// The ID with these bytes.
    pub fn new(bytes: &[u8]) -> Self {
        Self(Bytes::copy_from_slice(bytes))
    }

    /// Its bytes.
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    /// Whether it starts with these lower-case hex digits.
    pub fn starts_with(&self, prefix: &str) -> bool {
        prefix.is_empty() || self.to_string().starts_with(prefix)
    }

    /// Stands in for a binary ID where the linker made none. Each function is its name's MD5,
    /// its hash and its number of counters. Their order does not matter, so a raw profile
    /// and its full merge have the same fingerprint.
    pub(crate) fn fingerprint(flags: Flags, functions: impl Iterator<Item = [u64; 3]>) -> Self {
        let hash = |words: [u64; 3]| xxh3_128(words.map(u64::to_le_bytes).as_flattened());
        let kind = crate::Kind::of(flags).flags().version_word(0);
        let sum = functions.map(hash).fold(hash([kind, 0, 0]), u128::wrapping_add);
        Self::new(&sum.to_be_bytes())
    }

    /// Reads a binary IDs section, which raw and indexed files lay out alike.
    pub(crate) fn read_all(mut section: Cursor) -> Result<Vec<Self>> {
        let mut ids = Vec::new();
        while !section.is_empty() {
            let size = section.u64("the size of a binary ID")?;
            if size == 0 {
                return Err(section.damaged("a binary ID is empty"));
            }
            ids.push(Self::new(section.padded(size, "a binary ID")?));
        }
        Ok(ids)
    }
}

impl fmt::Display for BuildId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&hex::encode(&self.0))
    }
}

impl fmt::Debug for BuildId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

impl Serialize for BuildId {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
