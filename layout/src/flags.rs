use core::ops::{BitAnd, BitOr, BitOrAssign};

/// The high half of the version word: how the program was instrumented.
/// Raw and indexed profiles use the same bits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Flags(u64);

impl Flags {
    /// Front-end instrumentation with 64-bit counters.
    pub const NONE: Self = Self(0);
    /// Loop entries have counters of their own.
    pub const LOOP_ENTRIES: Self = Self(1 << 55);
    /// IR-level rather than front-end instrumentation.
    pub const IR: Self = Self(1 << 56);
    /// Has context-sensitive records.
    pub const CONTEXT_SENSITIVE: Self = Self(1 << 57);
    /// Counter 0 is always the entry block.
    pub const ENTRY_FIRST: Self = Self(1 << 58);
    /// The records are in the binary's debug information.
    pub const DEBUG_INFO_CORRELATED: Self = Self(1 << 59);
    /// Raw counters are one byte each, zero when covered.
    pub const SINGLE_BYTE: Self = Self(1 << 60);
    /// Only function entries are covered.
    pub const FUNCTION_ENTRY_ONLY: Self = Self(1 << 61);
    /// Has a memory profile.
    pub const MEMORY: Self = Self(1 << 62);
    /// Has first-call timestamps (raw) or traces (indexed).
    pub const TEMPORAL: Self = Self(1 << 63);
    /// Every bit that has a meaning.
    pub const KNOWN: Self = Self(u64::MAX << 55);

    /// Splits a version word into the format version and the flags.
    pub const fn split(word: u64) -> (u32, Self) {
        (word as u32, Self(word >> 32 << 32))
    }

    /// The version word for format `version` with these flags.
    pub const fn version_word(self, version: u32) -> u64 {
        self.0 | version as u64
    }

    /// Whether all of `other` is set.
    pub const fn has(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }

    /// These flags with `other` cleared.
    pub const fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    /// Bytes per counter in a raw profile.
    pub const fn counter_size(self) -> usize {
        if self.has(Self::SINGLE_BYTE) { 1 } else { 8 }
    }
}

impl BitOr for Flags {
    type Output = Self;
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOrAssign for Flags {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

impl BitAnd for Flags {
    type Output = Self;
    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}
