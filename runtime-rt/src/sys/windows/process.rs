//! This process and its threads.

#![cfg_attr(not(feature = "hip"), allow(dead_code, reason = "what only the HIP collector needs"))]

use core::ffi::CStr;

use windows_sys::Win32::Foundation::FILETIME;
use windows_sys::Win32::System::SystemInformation::GetSystemTimePreciseAsFileTime;
use windows_sys::Win32::System::Threading::{GetCurrentProcessId, GetCurrentThreadId};

pub type Thread = u64;

pub fn id() -> u32 {
    // SAFETY: always safe to call.
    unsafe { GetCurrentProcessId() }
}

pub fn this_thread() -> Thread {
    // SAFETY: always safe to call.
    unsafe { GetCurrentThreadId() }.into()
}

/// Waits a moment. False if `thread` is gone, as all but one are once the process is ending.
pub fn outlasts_a_moment(thread: Thread) -> bool {
    !super::threads::ends_soon(thread as u32)
}

/// Differs from run to run.
pub fn clock() -> u64 {
    let mut time = FILETIME::default();
    // SAFETY: the pointer is to a `FILETIME`.
    unsafe { GetSystemTimePreciseAsFileTime(&mut time) };
    u64::from(time.dwHighDateTime) << 32 | u64::from(time.dwLowDateTime)
}

pub fn set_variable(name: &CStr, value: &CStr) {
    // SAFETY: both are C strings.
    unsafe { super::_putenv_s(name.as_ptr(), value.as_ptr()) };
}
