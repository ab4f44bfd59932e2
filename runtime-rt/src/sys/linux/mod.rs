//! Linux, through the C library's thin wrappers around system calls.

mod environment;
mod exclusive;
mod file;
mod image;
#[cfg(feature = "hip")]
pub mod library;
mod locks;
mod pipe;
pub mod process;
mod producer;
mod triggers;

use core::ffi::CStr;
use core::ptr::{self, NonNull};

pub use environment::{set_once, variable};
pub use exclusive::Exclusive;
pub use file::{File, Shared, View, check_size_limit, create_directory, delete, status_at};
pub use image::*;
pub use pipe::Pipe;
pub use producer::{compiler_version, is_compiler_too_new, note_compiler};
pub use triggers::{dump_on_signal, repeat_dump};

use crate::error::{Error, Result};
use crate::text::Text;

pub const SEPARATOR: u8 = b'/';
const HUGE_PAGE: usize = 2 << 20;

/// Keeps a symbol out of a shared library's exports, where another module's could replace it.
/// The shared build has none to hide.
macro_rules! hide {
    ($name:expr) => {
        #[cfg(not(feature = "jit"))]
        core::arch::global_asm!(concat!(".hidden ", $name));
    };
}
pub(crate) use hide;

fn errno() -> *mut libc::c_int {
    // SAFETY: always safe to call.
    unsafe { libc::__errno_location() }
}

fn last_error() -> Error {
    // SAFETY: it is this thread's own variable.
    Error::system(unsafe { *errno() } as u16)
}

/// Makes a system call until no signal interrupts it.
fn retry(mut call: impl FnMut() -> isize) -> Result<usize> {
    loop {
        match usize::try_from(call()).map_err(|_| last_error()) {
            Err(error) if error == Error::system(libc::EINTR as u16) => {}
            result => return result,
        }
    }
}

/// `strerror` may allocate and lock.
pub fn describe_error(code: u16) -> &'static str {
    match code as libc::c_int {
        libc::ENOSPC | libc::EDQUOT => "no space left",
        libc::EFBIG => "over the file size limit",
        libc::EACCES | libc::EPERM | libc::EROFS => "permission denied",
        libc::ENOENT | libc::ENOTDIR => "its folder cannot be made",
        libc::EPIPE => "its reader has left",
        libc::EISDIR => "it is a folder",
        libc::EMFILE | libc::ENFILE => "too many open files",
        _ => "a system call failed",
    }
}

pub fn print(line: &[u8]) {
    // SAFETY: the pointer and the length are a slice's.
    _ = retry(|| unsafe { libc::write(2, line.as_ptr().cast(), line.len()) });
}

/// Zeroed pages.
pub fn allocate(size: usize) -> Option<NonNull<u8>> {
    let (protection, flags) =
        (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    // SAFETY: a new mapping disturbs nothing.
    let start = unsafe { libc::mmap(ptr::null_mut(), size, protection, flags, -1, 0) };
    let block = NonNull::new(start.cast()).filter(|_| start != libc::MAP_FAILED)?;
    if size >= HUGE_PAGE {
        // Faults are most of the cost of writing many values.
        // SAFETY: the range is the mapping, and this advice changes none of its bytes.
        unsafe { libc::madvise(start, size, libc::MADV_HUGEPAGE) };
    }
    Some(block)
}

/// # Safety
/// The range is a mapping that nothing uses any more.
pub unsafe fn free(start: NonNull<u8>, size: usize) {
    // SAFETY: the caller vouches for the range.
    unsafe { libc::munmap(start.as_ptr().cast(), size) };
}

pub fn page_size() -> usize {
    // SAFETY: always safe to call.
    unsafe { libc::getauxval(libc::AT_PAGESZ) as usize }
}

pub fn host_name(out: &mut Text) -> bool {
    // SAFETY: the C library fails unless the name and its final zero fit.
    unsafe { out.push_with(|room, size| libc::gethostname(room.cast(), size) == 0) }
}

pub fn working_directory(out: &mut Text) -> bool {
    // SAFETY: the C library fails unless the name and its final zero fit.
    unsafe { out.push_with(|room, size| !libc::getcwd(room.cast(), size).is_null()) }
}

pub fn from_c_name(name: &CStr, out: &mut Text) {
    out.push(name.to_bytes());
}

pub fn is_separator(byte: u8) -> bool {
    byte == SEPARATOR
}

pub fn is_absolute(path: &[u8]) -> bool {
    path.first() == Some(&SEPARATOR)
}

pub fn around_fork(before: Option<unsafe extern "C" fn()>, in_child: extern "C" fn()) {
    // SAFETY: the C library drops the handlers when this module is unloaded.
    unsafe { libc::pthread_atfork(before, None, Some(in_child)) };
}

/// A process may have asked to be killed with its parent, which often exits at the same moment.
pub fn despite_parent_death(action: impl FnOnce()) {
    let mut signal: libc::c_int = 0;
    // SAFETY: this request takes a pointer to an `int`.
    unsafe { libc::prctl(libc::PR_GET_PDEATHSIG, &raw mut signal) };
    let set = |to: libc::c_int| {
        if signal == libc::SIGKILL {
            // SAFETY: this request takes a number.
            unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, to as libc::c_ulong) };
        }
    };
    set(0);
    action();
    set(signal);
}
