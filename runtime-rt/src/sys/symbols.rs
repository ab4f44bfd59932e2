//! What the compiler left in this module, as a native linker gathered it.

use core::sync::atomic::{AtomicUsize, Ordering};

use super::{Section, Sections, Shared, platform};
use crate::error::{Error, Result};

/// What `sections.s` gathers from the linker. Each of the compiler's symbols has a weak
/// definition there, at `UNDEFINED`, which is all zeros.
#[repr(C)]
struct LinkerTable {
    sections: Sections,
    version_word: &'static u64,
    file_name: *const core::ffi::c_char,
    counter_bias: &'static AtomicUsize,
    bitmap_bias: &'static AtomicUsize,
    runtime: &'static u32,
    /// Where compiler-rt defines the two biases by default, if rustc has linked it too.
    foreign_defaults: [*const AtomicUsize; 2],
}

unsafe extern "C" {
    #[link_name = "__profmill_symbols"]
    safe static TABLE: LinkerTable;
    #[link_name = "__profmill_undefined"]
    safe static UNDEFINED: u8;
}

fn is_defined<T>(symbol: *const T) -> bool {
    symbol.cast() != &raw const UNDEFINED && !TABLE.foreign_defaults.contains(&symbol.cast())
}

pub fn sections() -> &'static Sections {
    #[cfg(feature = "jit")]
    if let Some(code) = crate::jit::current() {
        return &code.sections;
    }
    &TABLE.sections
}

/// The compiler's version word, or zero if it left none.
pub fn version_word() -> u64 {
    #[cfg(feature = "jit")]
    if let Some(code) = crate::jit::current() {
        return code.version_word;
    }
    *TABLE.version_word
}

pub fn built_in_pattern() -> &'static [u8] {
    #[cfg(feature = "jit")]
    if let Some(code) = crate::jit::current() {
        return code.pattern;
    }
    // SAFETY: the symbol is a C string, whoever defined it.
    unsafe { core::ffi::CStr::from_ptr(TABLE.file_name) }.to_bytes()
}

/// The value of our own `__llvm_profile_runtime`.
pub const RUNTIME_MARK: u32 = u32::from_le_bytes(*b"mill");

/// A program that defines `__llvm_profile_runtime` starts the runtime when it wants to.
pub fn starts_by_itself() -> bool {
    *TABLE.runtime == RUNTIME_MARK
}

/// Whether a compiler left anything for a profile runtime, or something else knows of one.
pub fn has_traces_of_instrumentation() -> bool {
    sections().names.len() != 0
        || version_word() != 0
        || !built_in_pattern().is_empty()
        || !starts_by_itself()
}

/// The counters or the bitmaps, which `%c` moves into a file.
pub struct Movable {
    section: Section,
    /// What the compiler adds to each address in the section, if it was asked to.
    bias: Option<&'static AtomicUsize>,
}

pub fn count_sections() -> [Movable; 2] {
    let movable =
        |section, bias: &'static _| Movable { section, bias: is_defined(bias).then_some(bias) };
    [
        movable(sections().counters, TABLE.counter_bias),
        movable(sections().bitmap, TABLE.bitmap_bias),
    ]
}

impl Movable {
    fn current_bias(&self) -> usize {
        self.bias.map_or(0, |bias| bias.load(Ordering::Relaxed))
    }

    /// Where the first `len` bytes are now.
    pub fn live(&self, len: usize) -> Section {
        let start = self.section.start.wrapping_add(self.current_bias());
        Section { start, end: start + len.min(self.section.len()) }
    }

    pub fn can_move(&self) -> bool {
        !cfg!(feature = "jit") && (self.bias.is_some() || platform::owns_its_pages(self.section))
    }

    /// Makes the program count in `file`, which is as long as the part of the section in use.
    /// `again` says that it has moved before.
    pub fn move_to(&self, file: Shared, again: bool) -> Result {
        let here = self.live(0).start;
        match self.bias {
            // Running functions have loaded the bias, so it changes only if it must.
            Some(bias) if !(again && platform::CAN_COVER) => {
                bias.store(file.keep().wrapping_sub(self.section.start), Ordering::Relaxed);
                Ok(())
            }
            // SAFETY: these pages are an earlier mapping, or the section's alone.
            _ if self.can_move() => unsafe { file.cover(here) },
            _ => Err(Error::CANNOT_MAP),
        }
    }
}
