//! The on-disk layouts of raw profiles (`.profraw`), for whoever reads or writes one.
//!
//! A raw profile is a header, then these sections in order: binary IDs, function records,
//! counters, MC/DC bitmaps, uniform counters, names, vtable records, vtable names, value data.
//! [`VERSIONS`] says which header words and record fields each format version has.
//! In LLVM, `compiler-rt/include/profile/InstrProfData.inc` defines them.

#![no_std]
#![forbid(unsafe_code)]
#![deny(missing_docs)]

mod flags;
mod series;
mod target;
pub mod times;
mod versions;

pub use flags::Flags;
pub use series::{Series, SeriesPlace};
pub use target::{ByteOrder, PointerWidth, Target};
pub use versions::{Header, HeaderField, RawVersion, RecordLayout, VERSIONS};

/// Kinds of value site, in the order that records and value blocks keep them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueKind {
    /// The callee of an indirect call.
    CallTarget,
    /// The size bucket of a `memcpy` or its like.
    MemorySize,
    /// The vtable behind a virtual call.
    Vtable,
}

impl ValueKind {
    /// Every kind, indexed by its number on disk.
    pub const ALL: [Self; 3] = [Self::CallTarget, Self::MemorySize, Self::Vtable];
}

/// A value block counts a site's entries in one byte.
pub const MAX_VALUES_PER_SITE: usize = 255;

/// In [`HeaderField::NamesDelta`], which readers ignore, this marks a profile of nothing with
/// which profmill's runtime hides the bytes after it.
pub const FILLER_MARK: u64 = u64::from_le_bytes(*b"profmill");

/// Zero bytes that follow `size` bytes, up to the next multiple of eight.
pub const fn padding(size: usize) -> usize {
    size.wrapping_neg() % 8
}
