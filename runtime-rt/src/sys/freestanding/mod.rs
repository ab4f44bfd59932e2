//! A module that has only its own memory: WebAssembly, a kernel or firmware. It imports nothing.

#[cfg_attr(target_arch = "wasm32", path = "wasm.rs")]
#[cfg_attr(not(target_arch = "wasm32"), path = "native.rs")]
mod machine;

use core::ops::RangeInclusive;

pub use machine::{allocate, build_id, free, page_size};

use super::{Section, Sections};

pub const CORRELATED_COUNTERS_LEAD: usize = 0;
pub const WHY_NOT_MAPPED: &str = "";

/// The machine's `addresses` are the fields of [`Sections`], and then that of the version word.
pub fn sections() -> &'static Sections {
    // SAFETY: the table starts with these addresses, in this order.
    unsafe { &*machine::addresses().as_ptr().cast() }
}

pub fn version_word() -> u64 {
    let [.., word] = machine::addresses();
    // SAFETY: if the compiler defined the symbol, it is a constant of this type.
    unsafe { word.cast::<u64>().as_ref() }.copied().unwrap_or(0)
}

/// The counters or the bitmaps, which stay where they are.
pub struct Fixed(Section);

impl Fixed {
    pub fn live(&self, len: usize) -> Section {
        Section { start: self.0.start, end: self.0.start + len.min(self.0.len()) }
    }
}

pub fn count_sections() -> [Fixed; 2] {
    [Fixed(sections().counters), Fixed(sections().bitmap)]
}

pub fn relative_pointer(distance: usize) -> u64 {
    distance as u64
}

pub fn widen_pointer(stored: u64) -> usize {
    stored as usize
}

/// The compiler's name is in a section that is not loaded.
pub fn compiler_version(_: RangeInclusive<u32>) -> Option<u32> {
    None
}

pub fn is_compiler_too_new() -> bool {
    false
}

pub fn describe_error(_: u16) -> &'static str {
    ""
}

pub fn print(_: &[u8]) {}
