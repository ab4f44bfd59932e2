//! The text format, `.proftext`: headers, then for each function one item to a line.
//!
//! LLVM's reader in `llvm/lib/ProfileData/InstrProfReader.cpp` defines it.

mod read;
mod write;

use profmill_layout::Flags;

pub(crate) use read::{may_be_profile, read, starts_as_profile};
pub use write::write;
pub(crate) use write::write_function;

/// Stands for a call target or vtable that has no name in the profile.
const EXTERNAL: &[u8] = b"** External Symbol **";

const TRACES_HEADER: &str = ":temporal_prof_traces";

/// Each header, the flag that it stands for, and the comment that LLVM writes above it.
const HEADERS: [(&str, Flags, &str); 5] = [
    (":csir", Flags::CONTEXT_SENSITIVE, "CSIR level Instrumentation Flag"),
    (":ir", Flags::IR, "IR level Instrumentation Flag"),
    (":entry_first", Flags::ENTRY_FIRST, "Always instrument the function entry block"),
    (":instrument_loop_entries", Flags::LOOP_ENTRIES, "Always instrument the loop entry blocks"),
    (":single_byte_coverage", Flags::SINGLE_BYTE, "Instrument block coverage"),
];
