//! Windows. Names are UTF-8 in the runtime and UTF-16 at this border.

mod file;
mod image;
#[cfg(feature = "hip")]
pub mod library;
pub mod process;
mod threads;

use core::ffi::{CStr, c_char, c_int};
use core::ptr::{self, NonNull};

use windows_sys::Win32::Foundation::*;
use windows_sys::Win32::Globalization::{
    CP_ACP, CP_UTF8, MB_ERR_INVALID_CHARS, MultiByteToWideChar, WideCharToMultiByte,
};
use windows_sys::Win32::Storage::FileSystem::WriteFile;
use windows_sys::Win32::System::Console::{GetStdHandle, STD_ERROR_HANDLE};
use windows_sys::Win32::System::Environment::{GetCurrentDirectoryW, GetEnvironmentVariableW};
use windows_sys::Win32::System::Memory::{
    MEM_COMMIT, MEM_RELEASE, MEM_RESERVE, PAGE_READWRITE, VirtualAlloc, VirtualFree,
};
use windows_sys::Win32::System::SystemInformation::{
    ComputerNameDnsFullyQualified, GetComputerNameExW,
};

pub use file::{File, Pipe, Shared, View, check_size_limit, create_directory, status_at};
pub use image::*;
pub use threads::{Exclusive, around_fork, despite_parent_death, dump_on_signal, repeat_dump};

use crate::error::{Error, Result};
use crate::sys::Mark;
use crate::text::{LONGEST_PATH, Long, Text};

pub const SEPARATOR: u8 = b'\\';

/// Keeps a symbol out of the exports of a MinGW DLL, which by default are all its symbols. MSVC's
/// linker exports nothing unasked, and does not know this directive.
macro_rules! hide {
    ($name:expr) => {
        #[cfg(not(feature = "msvc"))]
        core::arch::global_asm!(
            ".section .drectve, \"yni\"",
            concat!(".ascii \" -exclude-symbols:", $name, "\""),
            ".text",
        );
    };
}
pub(crate) use hide;

fn last_error() -> Error {
    // SAFETY: always safe to call.
    Error::system(unsafe { GetLastError() } as u16)
}

fn check(succeeded: c_int) -> Result {
    if succeeded != 0 { Ok(()) } else { Err(last_error()) }
}

pub fn describe_error(code: u16) -> &'static str {
    match code.into() {
        ERROR_DISK_FULL | ERROR_HANDLE_DISK_FULL => "no space left",
        ERROR_ACCESS_DENIED | ERROR_WRITE_PROTECT => "permission denied",
        ERROR_PATH_NOT_FOUND => "its folder cannot be made",
        ERROR_SHARING_VIOLATION | ERROR_LOCK_VIOLATION => "another program is using it",
        _ => "a system call failed",
    }
}

pub fn print(line: &[u8]) {
    // SAFETY: the pointer and the length are a slice's.
    unsafe {
        let stderr = GetStdHandle(STD_ERROR_HANDLE);
        WriteFile(stderr, line.as_ptr(), line.len() as u32, &mut 0, ptr::null_mut());
    }
}

/// Zeroed pages.
pub fn allocate(size: usize) -> Option<NonNull<u8>> {
    // SAFETY: a new allocation disturbs nothing.
    NonNull::new(
        unsafe { VirtualAlloc(ptr::null(), size, MEM_COMMIT | MEM_RESERVE, PAGE_READWRITE) }.cast(),
    )
}

/// # Safety
/// `start` is from [`allocate`], and nothing uses it any more.
pub unsafe fn free(start: NonNull<u8>, _size: usize) {
    // SAFETY: the caller vouches for the allocation.
    unsafe { VirtualFree(start.as_ptr().cast(), 0, MEM_RELEASE) };
}

pub fn page_size() -> usize {
    4096
}

/// UTF-16 that ends in a zero.
type Wide = [u16; LONGEST_PATH];

fn widen(text: &CStr, code_page: u32) -> Result<Wide> {
    let mut wide = [0; _];
    let (text, flags) = (text.as_ptr().cast(), MB_ERR_INVALID_CHARS);
    // SAFETY: the input is a C string, and the output has that length.
    check(unsafe {
        MultiByteToWideChar(code_page, flags, text, -1, wide.as_mut_ptr(), LONGEST_PATH as _)
    })?;
    Ok(wide)
}

fn append_narrowed(wide: &Wide, out: &mut Text) -> bool {
    let (wide, none) = (wide.as_ptr(), ptr::null_mut());
    // SAFETY: the input ends in a zero. The output does too if it fits, and else this returns zero.
    unsafe {
        out.push_with(|room, size| {
            WideCharToMultiByte(CP_UTF8, 0, wide, -1, room, size as c_int, ptr::null(), none) > 1
        })
    }
}

/// Appends what `fill` leaves in a buffer of the given length. Returns false if that is nothing.
fn append_filled(out: &mut Text, fill: &dyn Fn(*mut u16, u32)) -> bool {
    let mut wide: Wide = [0; _];
    fill(wide.as_mut_ptr(), LONGEST_PATH as u32 - 1);
    append_narrowed(&wide, out)
}

/// Appends an environment variable. Returns false if it is unset or empty.
pub fn variable(name: &CStr, out: &mut Text) -> bool {
    let Ok(name) = &widen(name, CP_UTF8) else { return false };
    append_filled(out, &|buffer, len| {
        // SAFETY: the name ends in a zero, and the buffer has that length.
        unsafe { GetEnvironmentVariableW(name.as_ptr(), buffer, len) };
    })
}

unsafe extern "C" {
    /// Unlike the system's call, this also sets the C library's copy, which `spawn` hands on.
    fn _putenv_s(name: *const c_char, value: *const c_char) -> c_int;
}

/// Returns false if it was set already.
pub fn set_once(Mark { name, .. }: Mark) -> bool {
    let is_set = variable(name, &mut Long::new());
    // SAFETY: the name is a C string.
    !is_set && unsafe { _putenv_s(name.as_ptr(), c"1".as_ptr()) } == 0
}

pub fn host_name(out: &mut Text) -> bool {
    append_filled(out, &|buffer, mut len| {
        // SAFETY: the buffer has that length.
        unsafe { GetComputerNameExW(ComputerNameDnsFullyQualified, buffer, &mut len) };
    })
}

pub fn working_directory(out: &mut Text) -> bool {
    // SAFETY: the buffer has that length.
    append_filled(out, &|buffer, len| _ = unsafe { GetCurrentDirectoryW(len, buffer) })
}

/// Takes UTF-8, and what is not as the system's code page.
pub fn from_c_name(name: &CStr, out: &mut Text) {
    if let Ok(wide) = &widen(name, CP_UTF8).or_else(|_| widen(name, CP_ACP)) {
        append_narrowed(wide, out);
    }
}

pub fn is_separator(byte: u8) -> bool {
    byte == b'/' || byte == SEPARATOR
}

pub fn is_absolute(path: &[u8]) -> bool {
    path.first().is_some_and(|&first| is_separator(first)) || path.get(1) == Some(&b':')
}
