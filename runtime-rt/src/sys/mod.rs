//! The operating system and the linker. `linux` and `windows` define the same names, and
//! `freestanding` those that need no files.

#[cfg(target_os = "linux")]
pub mod elf;
#[cfg_attr(all(target_os = "linux", not(freestanding)), path = "linux/mod.rs")]
#[cfg_attr(windows, path = "windows/mod.rs")]
#[cfg_attr(freestanding, path = "freestanding/mod.rs")]
mod platform;
mod section;
#[cfg(not(freestanding))]
mod stream;
#[cfg(not(freestanding))]
mod symbols;

use core::ffi::CStr;

pub use platform::*;
pub use section::*;
#[cfg(not(freestanding))]
pub use {stream::Stream, symbols::*};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    Update,
    /// Update, making the file if there is none.
    Create,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FileKind {
    Regular,
    #[cfg_attr(windows, allow(dead_code, reason = "it treats pipes as devices"))]
    Pipe,
    Other,
}

/// The device and the file's number on it.
pub type FileId = (u64, u64);

pub struct Status {
    pub len: usize,
    pub kind: FileKind,
    /// Whether it has no name any more.
    #[cfg(target_os = "linux")]
    pub deleted: bool,
    pub id: FileId,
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
