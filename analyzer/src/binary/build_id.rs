//! Which binary a profile came from.

use std::fmt;
use std::sync::Arc;

use bytes::Bytes;
use itertools::Itertools;
use serde::{Serialize, Serializer};
use xxhash_rust::xxh3::xxh3_128;

use crate::account::kind::Kind;
use crate::binary::device::Device;
use crate::error::Result;
use crate::support::cursor::Cursor;
use crate::support::inflation::Inflation;

/// Names one build of one executable or shared library. It displays as lower-case hex,
/// and for a binary's GPU code a dash and the architecture follow.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BuildId {
    bytes: Bytes,
    device: Option<Arc<str>>,
}

impl BuildId {
    /// The ID with these bytes.
    pub fn new(bytes: &[u8]) -> Self {
        Self { bytes: Bytes::copy_from_slice(bytes), device: None }
    }

    /// Its bytes.
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Whether `prefix` picks this build: it is empty, or hex digits that start a host build's ID,
    /// or those, a dash and the start of an architecture.
    pub fn starts_with(&self, prefix: &str) -> bool {
        if prefix.is_empty() {
            return true;
        }
        let (digits, device) = prefix
            .split_once('-')
            .map_or((prefix, None), |(digits, device)| (digits, Some(device)));
        let same_device = match (&self.device, device) {
            (Some(own), Some(start)) => own.starts_with(start),
            (own, start) => own.is_none() && start.is_none(),
        };
        same_device && hex::encode(&self.bytes).starts_with(digits)
    }

    /// The builds that a profile of this kind with these binary IDs has counts of.
    pub(crate) fn of_profile(
        ids: &[Self],
        kind: Kind,
        functions: impl Iterator<Item = [u64; 3]>,
    ) -> Vec<Self> {
        let mut builds: Vec<Self> =
            ids.iter().filter(|id| Device::marked_by(id).is_none()).unique().cloned().collect();
        if builds.is_empty() {
            builds.push(Self::fingerprint(kind, functions));
        }
        let device = kind.device().map(|device| Arc::from(device.slug()));
        builds.into_iter().map(|build| Self { device: device.clone(), ..build }).collect()
    }

    /// Stands in for a binary ID where the linker made none. Each function is its name's MD5,
    /// its hash and its number of counters. Their order does not matter, so a raw profile
    /// and its full merge have the same fingerprint.
    fn fingerprint(kind: Kind, functions: impl Iterator<Item = [u64; 3]>) -> Self {
        let hash = |words: [u64; 3]| xxh3_128(words.map(u64::to_le_bytes).as_flattened());
        let kind = kind.flags().version_word(0);
        let sum = functions.map(hash).fold(hash([kind, 0, 0]), u128::wrapping_add);
        Self::new(&sum.to_be_bytes())
    }

    /// Reads a binary IDs section, which raw and indexed files lay out alike.
    pub(crate) fn read_all(mut section: Cursor, inflation: &mut Inflation) -> Result<Vec<Self>> {
        // The shortest takes 16 bytes here, and 64 in each of the few lists that it goes into.
        inflation.hold(16, section.rest().len())?;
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
        formatter.write_str(&hex::encode(&self.bytes))?;
        self.device.iter().try_for_each(|device| write!(formatter, "-{device}"))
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
