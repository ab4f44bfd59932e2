//! Starting, naming and writing.

use core::ffi::{CStr, c_char, c_int, c_uint, c_void};
use core::sync::atomic::Ordering;

use super::compiler::TIMESTAMPS_GIVEN;
use super::status;
use crate::file::{self, DIRECTORY_MODE};
use crate::sys::{self, Stream};
use crate::text::{Long, Text};
use crate::{hip, pattern, session};

#[used]
#[cfg_attr(target_os = "linux", unsafe(link_section = ".init_array"))]
#[cfg_attr(windows, unsafe(link_section = ".CRT$XCU"))]
static CONSTRUCTOR: extern "C" fn() = {
    extern "C" fn construct() {
        // The shared build starts with its first module, which may bring a file name.
        if !cfg!(feature = "jit") && sys::starts_by_itself() {
            start();
        } else {
            sys::note_binary();
        }
    }
    construct
};

pub(super) fn start() {
    sys::note_binary();
    session::with(|session| {
        session.initialize_file();
        // By its last write, a library's file may be gone, or its name relative to another folder.
        if sys::is_library() {
            sys::note_compiler();
        }
        session.write_at_exit();
        session.start_dumps();
    });
    hip::start();
}

/// # Safety
/// `text` is null or a C string.
unsafe fn read_name(text: *const c_char, otherwise: &[u8], out: &mut Text) {
    if text.is_null() {
        out.push(otherwise);
    } else {
        // SAFETY: the caller vouches for `text`.
        sys::from_c_name(unsafe { CStr::from_ptr(text) }, out);
    }
}

/// A copy for the caller to free, or null.
fn allocate_c_string(text: &[u8]) -> *const c_char {
    unsafe extern "C" {
        safe fn calloc(count: usize, size: usize) -> *mut c_void;
    }
    let copy = calloc(text.len() + 1, 1).cast::<u8>();
    if !copy.is_null() {
        // SAFETY: the allocation is new, and one byte longer than `text`.
        unsafe { copy.copy_from_nonoverlapping(text.as_ptr(), text.len()) };
    }
    copy.cast()
}

define! {
    fn initialize() {
        start();
    }

    fn initialize_file() {
        session::with(|session| session.initialize_file());
    }

    fn register_write_file_atexit() -> c_int {
        c_int::from(!session::with(|session| session.write_at_exit()))
    }

    fn set_filename(pattern: *const c_char) {
        let source: &mut Text = &mut Long::new();
        // SAFETY: the header asks for null or a C string.
        unsafe { read_name(pattern, pattern::DEFAULT, source) };
        session::with(|session| session.set_pattern(source));
    }

    fn get_filename() -> *const c_char {
        let name: &mut Text = &mut Long::new();
        session::with(|session| session.name(name));
        allocate_c_string(name)
    }

    fn get_path_prefix() -> *const c_char {
        let name: &mut Text = &mut Long::new();
        session::with(|session| session.name(name));
        allocate_c_string(pattern::folder_of(name))
    }

    fn set_file_object(file: *mut c_void, merge: c_int) -> c_int {
        // SAFETY: the header asks for null, or a `FILE` that stays open until it is replaced.
        let stream = unsafe { Stream::new(file) };
        session::with(|session| session.set_stream(stream, merge != 0)).is_err().into()
    }

    fn write_file() -> c_int {
        status(session::with(|session| session.write(false)).and(hip::collect()))
    }

    fn dump() -> c_int {
        let result = session::with(|session| session.write(true));
        status(result.and(hip::collect().inspect(|()| hip::set_dumped())))
    }

    fn set_dumped() {
        session::with(|session| session.dumped = true);
        hip::set_dumped();
    }

    fn reset_counters() {
        session::with(|session| session.reset());
        hip::reset();
        TIMESTAMPS_GIVEN.store(0, Ordering::Relaxed);
    }

    fn set_dir_mode(mode: c_uint) {
        DIRECTORY_MODE.store(mode, Ordering::Relaxed);
    }

    fn get_dir_mode() -> c_uint {
        DIRECTORY_MODE.load(Ordering::Relaxed)
    }

    fn recursive_mkdir(path: *const c_char) {
        let name: &mut Text = &mut Long::new();
        // SAFETY: the header asks for a C string.
        unsafe { read_name(path, b"", name) };
        file::create_parents(name);
    }

    fn is_continuous_mode_enabled() -> c_int {
        session::with(|session| session.continuous).into()
    }

    fn enable_continuous_mode() {
        session::with(|session| session.continuous = true);
    }

    fn disable_continuous_mode() {
        session::with(|session| session.continuous = false);
    }

    /// The size that the system reports is the only one that can be mapped.
    fn set_page_size(_size: c_uint) {}
}
