//! Which binary a profile came from.

use std::fmt;
use std::sync::Arc;

use bytes::Bytes;
use serde::{Serialize, Serializer};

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

/// Which builds a merge takes, and whether it keeps them apart.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Builds {
    /// All of them, added together.
    #[default]
    Together,
    /// All of them, with a result for each.
    Apart,
    /// The same, but what does not say which build its counts are of is added together, in a
    /// result with no build. For [`Self::Apart`] that is a bad input.
    ApartIfKnown,
    /// Those whose ID [starts with](BuildId::starts_with) this, with a result for each.
    Matching(String),
}

impl Builds {
    pub(crate) fn wants(&self, build: &BuildId) -> bool {
        match self {
            Self::Together | Self::Apart | Self::ApartIfKnown => true,
            Self::Matching(prefix) => build.starts_with(prefix),
        }
    }

    /// What the result that has the counts of `build` is kept under.
    pub(crate) fn key(&self, build: &BuildId) -> Option<BuildId> {
        (*self != Self::Together).then(|| build.clone())
    }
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

    /// Whether `prefix` picks this build: it is hex digits that start a host build's ID, or those,
    /// a dash and the start of an architecture.
    pub fn starts_with(&self, prefix: &str) -> bool {
        let (digits, device) = prefix
            .split_once('-')
            .map_or((prefix, None), |(digits, device)| (digits, Some(device)));
        let same_device = match (&self.device, device) {
            (Some(own), Some(start)) => own.starts_with(start),
            (own, start) => own.is_none() && start.is_none(),
        };
        same_device && hex::encode(&self.bytes).starts_with(digits)
    }

    /// The build of this binary's code for a GPU.
    pub(crate) fn on_device(self, architecture: Option<Arc<str>>) -> Self {
        Self { device: architecture, ..self }
    }

    /// Reads a binary IDs section, which raw and indexed files lay out alike.
    pub(crate) fn read_all(mut section: Cursor, inflation: &mut Inflation) -> Result<Vec<Self>> {
        // The shortest ID has 16 bytes in the file, and about 16 times that in the lists that hold it.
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
