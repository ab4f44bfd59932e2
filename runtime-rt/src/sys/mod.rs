//! The operating system and the linker. `linux` and `windows` define the same names, and `wasm`
//! those that need no files.

#[cfg_attr(target_os = "linux", path = "linux/mod.rs")]
#[cfg_attr(windows, path = "windows/mod.rs")]
#[cfg_attr(target_arch = "wasm32", path = "wasm.rs")]
mod platform;
mod section;
#[cfg(not(target_arch = "wasm32"))]
mod stream;
#[cfg(not(target_arch = "wasm32"))]
mod symbols;

use core::ffi::CStr;

pub use platform::*;
pub use section::*;
#[cfg(not(target_arch = "wasm32"))]
pub use {stream::Stream, symbols::*};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    Update,
    /// Update, making the file if there is none.
    Create,
}

pub struct Status {
    pub len: usize,
    pub regular: bool,
    /// The device and the file's number on it.
    pub id: (u64, u64),
}

/// An environment variable by which a process tells its libraries and children that it came first.
pub struct Mark {
    pub name: &'static CStr,
    /// `NAME=1`.
    #[cfg_attr(windows, allow(dead_code, reason = "its C library makes a copy"))]
    pub entry: &'static CStr,
}

/// Runs `handler` at exit, or when this module is unloaded.
pub fn at_exit(handler: extern "C" fn()) -> bool {
    unsafe extern "C" {
        safe fn atexit(handler: extern "C" fn()) -> core::ffi::c_int;
    }
    atexit(handler) == 0
}
