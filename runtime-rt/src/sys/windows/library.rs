//! DLLs that the HIP collector finds at run time. None is ever closed.

use core::ffi::{CStr, c_void};
use core::ptr::NonNull;

use windows_sys::Win32::System::LibraryLoader::{GetModuleHandleA, GetProcAddress, LoadLibraryA};

/// One DLL cannot stand in for another's functions, so exporting a wrapper would gain nothing.
pub(crate) use super::hide as export;

/// The unversioned name is HIP 5's.
const HIP: [&CStr; 3] = [c"amdhip64_7.dll", c"amdhip64_6.dll", c"amdhip64.dll"];

/// An `HMODULE`.
pub struct Library(pub NonNull<c_void>);

impl Library {
    /// The HIP that the program uses. A linker may have left it out, though, if the program calls
    /// only functions that are wrapped.
    pub fn hip() -> Option<Self> {
        // SAFETY: the name is a C string.
        let is_loaded = |name: &&CStr| !unsafe { GetModuleHandleA(name.as_ptr().cast()) }.is_null();
        HIP.into_iter().filter(is_loaded).chain(HIP).find_map(Self::open)
    }

    /// Windows comes with neither.
    pub fn decompressor(_zstd: bool) -> Option<Self> {
        None
    }

    fn open(name: &CStr) -> Option<Self> {
        // SAFETY: the name is a C string.
        NonNull::new(unsafe { LoadLibraryA(name.as_ptr().cast()) }).map(Self)
    }

    pub fn symbol(&self, name: &CStr) -> Option<NonNull<c_void>> {
        // SAFETY: the handle is open, and the name is a C string.
        NonNull::new(
            unsafe { GetProcAddress(self.0.as_ptr(), name.as_ptr().cast()) }? as *mut c_void
        )
    }
}
