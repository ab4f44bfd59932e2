//! This process and its threads.

#![cfg_attr(not(feature = "hip"), allow(dead_code, reason = "what only the HIP collector needs"))]

use core::ffi::{CStr, c_int};
use core::mem::transmute;
use core::ptr::NonNull;

use windows_sys::Win32::Foundation::FILETIME;
use windows_sys::Win32::System::LibraryLoader::{GetModuleHandleA, GetProcAddress};
use windows_sys::Win32::System::SystemInformation::GetSystemTimePreciseAsFileTime;
use windows_sys::Win32::System::Threading::{GetCurrentProcessId, GetCurrentThreadId};

pub type ThreadId = u64;

pub fn id() -> u32 {
    // SAFETY: always safe to call.
    unsafe { GetCurrentProcessId() }
}

pub fn this_thread() -> ThreadId {
    // SAFETY: always safe to call.
    unsafe { GetCurrentThreadId() }.into()
}

/// Waits a moment. False if `thread` is gone, as all but one are once the process is ending.
pub fn outlasts_a_moment(thread: ThreadId) -> bool {
    !super::threads::ends_soon(thread as u32)
}

/// The time of day.
pub fn clock_ns() -> u64 {
    let mut time = FILETIME::default();
    // SAFETY: the pointer is to a `FILETIME`.
    unsafe { GetSystemTimePreciseAsFileTime(&mut time) };
    (u64::from(time.dwHighDateTime) << 32 | u64::from(time.dwLowDateTime)).wrapping_mul(100)
}

pub fn set_variable(name: &CStr, value: &CStr) {
    // SAFETY: both are C strings.
    unsafe { super::_putenv_s(name.as_ptr(), value.as_ptr()) };
}

/// Runs `handler` at exit, if possible while other threads still run.
///
/// A DLL's own exit handlers run only after `ExitProcess` has ended them. Those of a shared C
/// library run before, if the program exits through it. The DLL must then stay loaded.
pub fn at_exit_with_threads(handler: extern "C" fn()) {
    type AtExit = unsafe extern "C" fn(extern "C" fn()) -> c_int;
    crate::sys::at_exit(handler);
    let libraries = [(c"ucrtbase.dll", c"_crt_atexit"), (c"msvcrt.dll", c"atexit")];
    for (library, name) in libraries.into_iter().filter(|_| super::is_library()) {
        if let Some(at_exit) = loaded_function(library, name) {
            super::keep_loaded();
            // SAFETY: both functions are of this type.
            unsafe { transmute::<SystemFunction, AtExit>(at_exit)(handler) };
        }
    }
}

/// Whether `ExitProcess` has ended all threads but this one.
pub fn has_lost_its_threads() -> bool {
    // SAFETY: the function takes nothing, and returns a `BOOLEAN`.
    loaded_function(c"ntdll.dll", c"RtlDllShutdownInProgress")
        .is_some_and(|ask| unsafe { ask() } as u8 != 0)
}

type SystemFunction = unsafe extern "system" fn() -> isize;

fn loaded_function(library: &CStr, name: &CStr) -> Option<SystemFunction> {
    // SAFETY: both names are C strings.
    unsafe {
        let library = NonNull::new(GetModuleHandleA(library.as_ptr().cast()))?;
        GetProcAddress(library.as_ptr(), name.as_ptr().cast())
    }
}
