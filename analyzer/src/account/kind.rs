use std::fmt;

use profmill_layout::Flags;
use serde::{Serialize, Serializer};

use crate::binary::device::Device;
use crate::error::{Result, bail};

/// What a profile's counters mean. Only counters of one kind can be added.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Kind {
    flags: Flags,
    device: Option<Device>,
}

const VARIANTS: [(Flags, &str); 4] = [
    (Flags::SINGLE_BYTE, "single-byte"),
    (Flags::FUNCTION_ENTRY_ONLY, "function-entry-only"),
    (Flags::ENTRY_FIRST, "entry-first"),
    (Flags::LOOP_ENTRIES, "loop-entries"),
];

impl Kind {
    pub(crate) fn new(flags: Flags, device: Option<Device>) -> Self {
        Self {
            flags: flags & VARIANTS.iter().fold(Flags::IR, |mask, &(flag, _)| mask | flag),
            device,
        }
    }

    /// The GPU that did the counting, or `None` for the host.
    pub fn device(self) -> Option<Device> {
        self.device
    }

    /// The flags that every profile of this kind has.
    pub fn flags(self) -> Flags {
        self.flags
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(if self.flags.has(Flags::IR) { "IR" } else { "front-end" })?;
        let mut variants = VARIANTS.iter().filter(|&&(flag, _)| self.flags.has(flag));
        variants.try_for_each(|(_, label)| write!(formatter, " {label}"))?;
        self.device.iter().try_for_each(|device| write!(formatter, " {device} device"))
    }
}

impl Serialize for Kind {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// Refuses flags whose data would otherwise be dropped or misread.
pub(crate) fn check_flags(flags: Flags) -> Result<()> {
    if flags.has(Flags::MEMORY) {
        bail!(Unsupported, "it holds a memory profile (MemProf), which is not supported");
    }
    let unknown = flags.without(Flags::KNOWN).version_word(0);
    if unknown != 0 {
        bail!(Unsupported, "it has unknown flags {unknown:#x}: it is damaged or from a newer LLVM");
    }
    Ok(())
}
