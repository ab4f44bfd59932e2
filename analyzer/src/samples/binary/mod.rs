//! LLVM's two binary formats. Both have a summary, a table of names and then the functions, all as
//! ULEB128 numbers. The extensible one puts each in a section, which may be compressed, and has
//! further sections for calling contexts, checksums and the symbol list.
//!
//! LLVM defines them in `llvm/lib/ProfileData/SampleProfReader.cpp`, with the constants in
//! `llvm/include/llvm/ProfileData/SampleProf.h`.

mod bodies;
mod encoder;
mod read;
mod write;

pub(super) use read::{read_extensible, read_plain};
pub(super) use write::{write_extensible, write_plain};

use crate::account::format::Format;

/// The last byte of the magic number tells the formats apart.
const MAGIC: u64 = u64::from_be_bytes(*b"SPROF42\0");
const PLAIN: u64 = 0xff;
const EXTENSIBLE: u64 = 4;

const VERSION: u64 = 103;

/// The bytes of one entry in the table of sections: its type, flags, offset and size.
const ENTRY_BYTES: usize = 32;

mod section {
    pub const SUMMARY: u64 = 1;
    pub const NAMES: u64 = 2;
    pub const SYMBOL_LIST: u64 = 3;
    pub const OFFSETS: u64 = 4;
    pub const METADATA: u64 = 5;
    pub const CONTEXTS: u64 = 6;
    pub const FUNCTIONS: u64 = 32;
}

/// The low half of a section's flags means the same for all, and the high half depends on its type.
mod flag {
    pub const COMPRESSED: u64 = 1;
    /// The section has only functions with nothing inlined.
    pub const FLAT: u64 = 2;

    pub const PARTIAL: u64 = 1 << 32;
    pub const FULL_CONTEXTS: u64 = 2 << 32;
    pub const FLOW_SENSITIVE: u64 = 4 << 32;
    pub const PRE_INLINED: u64 = 16 << 32;
    pub const VTABLES: u64 = 32 << 32;

    pub const MD5_NAMES: u64 = 1 << 32;
    pub const FIXED_LENGTH_MD5: u64 = 2 << 32;
    pub const UNIQUE_SUFFIXES: u64 = 4 << 32;

    pub const PSEUDO_PROBES: u64 = 1 << 32;
    pub const ATTRIBUTES: u64 = 2 << 32;

    pub const ORDERED: u64 = 1 << 32;
}

/// `None` if `head` is not of this family, and `Some(None)` for a member that is not read.
pub(crate) fn format_of(head: &[u8]) -> Option<Option<Format>> {
    let magic = leb128::read::unsigned(&mut &*head).ok().filter(|magic| magic & !0xff == MAGIC)?;
    Some(match magic & 0xff {
        PLAIN => Some(Format::SampleBinary),
        EXTENSIBLE => Some(Format::SampleExtBinary),
        _ => None,
    })
}
