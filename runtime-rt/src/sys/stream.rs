//! A `FILE` that belongs to the program.

use core::ffi::{c_int, c_void};
use core::ptr::NonNull;

use super::{File, FileKind};
use crate::error::{Error, Result};

unsafe extern "C" {
    fn fwrite(bytes: *const c_void, size: usize, count: usize, file: *mut c_void) -> usize;
    fn fflush(file: *mut c_void) -> c_int;
    #[cfg_attr(windows, link_name = "_fileno")]
    fn fileno(file: *mut c_void) -> c_int;
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Stream(NonNull<c_void>);

impl Stream {
    /// # Safety
    /// `file` is null, or a `FILE` that is open whenever the result is used.
    pub unsafe fn new(file: *mut c_void) -> Option<Self> {
        NonNull::new(file).map(Self)
    }

    pub fn write(self, bytes: &[u8]) -> Result {
        // SAFETY: the `FILE` is open.
        let written = unsafe { fwrite(bytes.as_ptr().cast(), 1, bytes.len(), self.0.as_ptr()) };
        (written == bytes.len()).then_some(()).ok_or(Error::SHORT_WRITE)
    }

    pub fn flush(self) -> Result {
        // SAFETY: the `FILE` is open.
        (unsafe { fflush(self.0.as_ptr()) } == 0).then_some(()).ok_or(Error::SHORT_WRITE)
    }

    /// The same file, to be written at any offset.
    pub fn reopen(self) -> Result<File> {
        self.flush()?;
        // SAFETY: the `FILE` is open.
        let descriptor = unsafe { fileno(self.0.as_ptr()) };
        let file = File::reopen(u32::try_from(descriptor).map_err(|_| Error::NOT_A_FILE)?)?;
        (file.status()?.kind == FileKind::Regular).then_some(file).ok_or(Error::NOT_A_FILE)
    }
}
