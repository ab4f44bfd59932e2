//! Shared libraries that the HIP collector finds at run time. None is ever closed.

use core::ffi::{CStr, c_void};
use core::mem::MaybeUninit;
use core::ptr::NonNull;

/// Lets other modules call a function, while this module's own calls always reach it.
macro_rules! export {
    ($name:expr) => {
        core::arch::global_asm!(concat!(".protected ", $name));
    };
}
pub(crate) use export;

const HIP: [&CStr; 4] =
    [c"libamdhip64.so", c"libamdhip64.so.7", c"libamdhip64.so.6", c"libamdhip64.so.5"];

/// A handle from `dlopen`.
pub struct Library(pub NonNull<c_void>);

impl Library {
    /// The HIP that the program uses, under whatever name. A linker may have left it out, though,
    /// if the program calls only functions that are wrapped.
    pub fn hip() -> Option<Self> {
        Self::defining(c"hipGetDeviceCount").or_else(|| {
            let first = |flags| HIP.iter().find_map(|name| Self::open(name, flags));
            first(libc::RTLD_NOLOAD).or_else(|| first(0))
        })
    }

    pub fn decompressor(zstd: bool) -> Option<Self> {
        Self::open(if zstd { c"libzstd.so.1" } else { c"libz.so.1" }, 0)
    }

    fn open(name: &CStr, flags: libc::c_int) -> Option<Self> {
        // SAFETY: the name is a C string.
        NonNull::new(unsafe { libc::dlopen(name.as_ptr(), libc::RTLD_LAZY | flags) }).map(Self)
    }

    fn defining(symbol: &CStr) -> Option<Self> {
        let mut found = MaybeUninit::uninit();
        // SAFETY: the name is a C string. On success, `dladdr` fills in the file's name.
        unsafe {
            // A program that takes the function's address seems to define it, so look past this one.
            let address = libc::dlsym(libc::RTLD_NEXT, symbol.as_ptr());
            let known = !address.is_null() && libc::dladdr(address, found.as_mut_ptr()) != 0;
            Self::open(
                known.then(|| CStr::from_ptr(found.assume_init().dli_fname))?,
                libc::RTLD_NOLOAD,
            )
        }
    }

    pub fn symbol(&self, name: &CStr) -> Option<NonNull<c_void>> {
        // SAFETY: the handle is open, and the name is a C string.
        NonNull::new(unsafe { libc::dlsym(self.0.as_ptr(), name.as_ptr()) })
    }
}
