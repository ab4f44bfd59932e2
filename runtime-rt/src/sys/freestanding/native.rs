//! An ELF program without a C library.
//!
//! This object comes first in the archive, and all its symbols are weak. So a program that calls
//! only its functions gets nothing else, and in any other the whole runtime overrides them.

use core::ffi::c_int;
use core::ptr::NonNull;

use libc::Elf64_Ehdr;

use crate::sys::elf;

core::arch::global_asm!(include_str!("native.s"));

unsafe extern "C" {
    #[link_name = "__profmill_addresses"]
    safe static ADDRESSES: [*const u8; 15];
    /// A linker script may leave the header out of the loaded image.
    #[link_name = "__profmill_header"]
    safe static HEADER: Option<&'static Elf64_Ehdr>;
}

pub fn addresses() -> &'static [*const u8; 15] {
    &ADDRESSES
}

pub fn build_id() -> &'static [u8] {
    HEADER.map_or(&[], elf::build_id)
}

pub fn page_size() -> usize {
    4096
}

/// There is no heap, and nothing here needs one.
pub fn allocate(_: usize) -> Option<NonNull<u8>> {
    None
}

/// # Safety
/// Nothing was allocated, so there is nothing to call it with.
pub unsafe fn free(_: NonNull<u8>, _: usize) {}

// The compiler calls these three, and the build makes them private to this object. Volatile
// accesses keep it from turning their loops into calls of themselves.

#[unsafe(no_mangle)]
unsafe extern "C" fn memcpy(to: *mut u8, from: *const u8, len: usize) -> *mut u8 {
    for index in 0..len {
        // SAFETY: as for C's function, here and below.
        unsafe { to.add(index).write_volatile(*from.add(index)) };
    }
    to
}

#[unsafe(no_mangle)]
unsafe extern "C" fn memset(to: *mut u8, byte: c_int, len: usize) -> *mut u8 {
    for index in 0..len {
        // SAFETY: as above.
        unsafe { to.add(index).write_volatile(byte as u8) };
    }
    to
}

#[unsafe(no_mangle)]
unsafe extern "C" fn bcmp(left: *const u8, right: *const u8, len: usize) -> c_int {
    // SAFETY: as above.
    (0..len).any(|index| unsafe { left.add(index).read_volatile() != *right.add(index) }).into()
}
