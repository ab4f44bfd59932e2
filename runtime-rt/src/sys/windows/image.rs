//! The PE image that this module is.

use core::ops::RangeInclusive;
use core::ptr;

use windows_sys::Win32::System::Diagnostics::Debug::{
    IMAGE_DEBUG_DIRECTORY, IMAGE_DEBUG_TYPE_CODEVIEW, IMAGE_DIRECTORY_ENTRY_DEBUG,
    IMAGE_NT_HEADERS64,
};
use windows_sys::Win32::System::LibraryLoader::{
    GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS, GET_MODULE_HANDLE_EX_FLAG_PIN, GetModuleHandleExW,
    GetModuleHandleW,
};
use windows_sys::Win32::System::SystemServices::IMAGE_DOS_HEADER;

use crate::sys::Section;

#[cfg(feature = "profiles")]
core::arch::global_asm!(include_str!("sections.s"));
#[cfg(not(feature = "profiles"))]
core::arch::global_asm!(include_str!("start.s"), runtime_mark = const crate::sys::RUNTIME_MARK);

#[cfg(feature = "profiles")]
super::hide!(
    "__profmill_undefined,__profmill_symbols,__buildid,__llvm_profile_runtime,\
     __llvm_profile_raw_version,__llvm_profile_filename,\
     __llvm_profile_counter_bias,__llvm_profile_bitmap_bias"
);

unsafe extern "C" {
    #[link_name = "__ImageBase"]
    safe static IMAGE: IMAGE_DOS_HEADER;
    #[link_name = "__buildid"]
    safe static BUILD_ID: [u8; 16];
}

/// Windows cannot map a file over part of an image.
pub const CAN_COVER: bool = false;
/// Readers expect the file's counters to start at the section's second byte.
pub const CORRELATED_COUNTERS_LEAD: usize = 7;
pub const WHY_NOT_MAPPED: &str = "without -fprofile-continuous, the counts are written at exit";

/// COFF has only 32-bit differences between addresses.
pub fn relative_pointer(distance: usize) -> u64 {
    (distance as u32).into()
}

pub fn widen_pointer(stored: u64) -> usize {
    stored as i32 as usize
}

pub fn owns_its_pages(_: Section) -> bool {
    false
}

pub fn build_id() -> &'static [u8] {
    if BUILD_ID != [0; 16] { &BUILD_ID } else { id_in_debug_directory().unwrap_or_default() }
}

/// The GUID of the CodeView record, which is what `__buildid` points at under lld.
fn id_in_debug_directory() -> Option<&'static [u8]> {
    let base = &raw const IMAGE as usize;
    let loaded = |address: u32, size: u32| {
        let start = base + address as usize;
        Section { start, end: if address == 0 { start } else { start + size as usize } }.bytes()
    };
    // SAFETY: the loader has checked these headers, and keeps them mapped.
    let headers = unsafe { &*((base + IMAGE.e_lfanew as usize) as *const IMAGE_NT_HEADERS64) };
    let directory =
        headers.OptionalHeader.DataDirectory.get(IMAGE_DIRECTORY_ENTRY_DEBUG as usize)?;
    let entries = loaded(directory.VirtualAddress, directory.Size);
    entries.as_chunks::<{ size_of::<IMAGE_DEBUG_DIRECTORY>() }>().0.iter().find_map(|entry| {
        // SAFETY: the bytes are of its size, and it holds only integers.
        let entry = unsafe { entry.as_ptr().cast::<IMAGE_DEBUG_DIRECTORY>().read_unaligned() };
        let record = (entry.Type == IMAGE_DEBUG_TYPE_CODEVIEW)
            .then(|| loaded(entry.AddressOfRawData, entry.SizeOfData))?;
        record.strip_prefix(b"RSDS")?.get(..16)
    })
}

pub fn is_library() -> bool {
    // SAFETY: null stands for the executable.
    unsafe { GetModuleHandleW(ptr::null()) }.cast_const() != (&raw const IMAGE).cast()
}

/// A PE file does not name its compiler, so there is no need to find it.
pub fn note_binary() {}

pub fn note_compiler() {}

pub fn is_compiler_too_new() -> bool {
    false
}

pub fn compiler_version(_possible: RangeInclusive<u32>) -> Option<u32> {
    None
}

/// Makes `FreeLibrary` leave this module in place, for a thread that runs its code.
pub fn keep_loaded() {
    let flags = GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN;
    // SAFETY: with these flags, the name is any address in the module.
    unsafe { GetModuleHandleExW(flags, (&raw const IMAGE).cast(), &mut ptr::null_mut()) };
}
