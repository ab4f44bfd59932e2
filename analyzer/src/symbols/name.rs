use std::borrow::Cow;
use std::fmt;
use std::io::{self, Write};

use bytes::{Bytes, BytesMut};
use md5::{Digest, Md5};
use serde::{Serialize, Serializer};

use crate::support::cursor::array_at;
use crate::support::print::Put;
use crate::symbols::md5_lanes::md5_of_each;
use crate::words::printable;

/// The name of a function or vtable: bytes that need not be UTF-8. Clones share them.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Name {
    bytes: Bytes,
    md5: u64,
}

impl Name {
    /// A name with these bytes.
    pub fn new(bytes: impl Into<Bytes>) -> Self {
        let bytes = bytes.into();
        Self { md5: md5(&bytes), bytes }
    }

    /// A name for each of these pieces of `text`.
    pub(crate) fn each(text: &Bytes, pieces: &[&[u8]]) -> Vec<Self> {
        let name = |(piece, md5): (&&[u8], u64)| Self { bytes: text.slice_ref(piece), md5 };
        pieces.iter().zip(md5_of_each(pieces)).map(name).collect()
    }

    /// The name as the compiler wrote it.
    #[inline]
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The name for display.
    pub fn to_text(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.bytes)
    }

    /// The number by which records, call targets and traces refer to this name.
    pub fn md5(&self) -> u64 {
        self.md5
    }

    pub(crate) fn contains(&self, part: &str) -> bool {
        memchr::memmem::find(&self.bytes, part.as_bytes()).is_some()
    }
}

impl fmt::Debug for Name {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.to_text(), formatter)
    }
}

/// Control characters are replaced, so that a name cannot act on a terminal.
impl fmt::Display for Name {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&printable(&self.bytes))
    }
}

impl Put for Name {
    #[inline]
    fn put(&self, out: &mut impl Write) -> io::Result<()> {
        out.write_all(self.as_bytes())
    }
}

impl Serialize for Name {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.to_text())
    }
}

/// The low 64 bits of the MD5 digest.
pub(crate) fn md5(bytes: &[u8]) -> u64 {
    u64::from_le_bytes(array_at(&Md5::digest(bytes), 0))
}

/// Copies names into shared blocks, so that they outlive their input at little cost.
#[derive(Default)]
pub(crate) struct NameArena(BytesMut);

impl NameArena {
    const BLOCK_BYTES: usize = 16 << 10;

    #[inline]
    pub fn copy(&mut self, bytes: &[u8], md5: u64) -> Name {
        if bytes.is_empty() {
            return Name { bytes: Bytes::new(), md5 };
        }
        if self.0.capacity() < bytes.len() {
            self.0 = BytesMut::with_capacity(bytes.len().max(Self::BLOCK_BYTES));
        }
        self.0.extend_from_slice(bytes);
        Name { bytes: self.0.split().freeze(), md5 }
    }
}
