//! Indexed profiles, the `.profdata` that compilers read: a header, summaries, an on-disk
//! hash table of names, then binary IDs, vtable names and traces. Always little-endian.
//!
//! LLVM defines the format in `llvm/include/llvm/ProfileData/InstrProf.h`, and writes it in
//! `llvm/lib/ProfileData/InstrProfWriter.cpp`.

mod buckets;
mod keys;
mod read;
mod stream;
mod stretches;
mod version;
mod write;

pub(crate) use keys::CheckedKeys;
pub(crate) use read::{File, IndexedRecord};
pub(crate) use stream::Stream;
pub use stream::read;
pub use stretches::read_in_parallel;
pub use version::IndexedVersion;
pub(crate) use version::Origins;
pub(crate) use write::losses;
pub use write::write;

pub(crate) const MAGIC: [u8; 8] = *b"\xfflprofi\x81";

/// The first version that has each part of the layout.
pub(crate) mod since {
    pub const SEVERAL_HASHES: u32 = 2;
    pub const VALUES: u32 = 3;
    pub const SUMMARY: u32 = 4;
    pub const MEMORY_PROFILE: u32 = 8;
    pub const BINARY_IDS: u32 = 9;
    pub const TRACES: u32 = 10;
    pub const BITMAPS: u32 = 11;
    pub const VTABLES: u32 = 12;
    /// Before this, each bitmap byte takes a whole word.
    pub const PACKED_BITMAPS: u32 = 14;
    pub const UNIFORMITY: u32 = 14;
}
