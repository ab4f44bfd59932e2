//! This process and its threads.

#![cfg_attr(not(feature = "hip"), allow(dead_code, reason = "what only the HIP collector needs"))]

use core::ffi::CStr;

/// The process's ID and the thread's.
pub type ThreadId = u64;

pub fn id() -> u32 {
    // SAFETY: always safe to call.
    unsafe { libc::getpid() as u32 }
}

pub fn this_thread() -> ThreadId {
    // SAFETY: always safe to call.
    u64::from(id()) << 32 | unsafe { libc::syscall(libc::SYS_gettid) } as u64
}

/// Waits a moment. False if `thread` is gone, as all but one are after a fork.
pub fn outlasts_a_moment(thread: ThreadId) -> bool {
    super::triggers::sleep(1);
    // SAFETY: signal zero only checks that this process has the thread.
    unsafe { libc::syscall(libc::SYS_tgkill, id(), thread as u32, 0) == 0 }
}

/// The time of day. A first call through the C library costs more, in page faults.
pub fn clock_ns() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a `timespec`.
    unsafe { libc::syscall(libc::SYS_clock_gettime, libc::CLOCK_REALTIME, &raw mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

pub fn set_variable(name: &CStr, value: &CStr) {
    // SAFETY: both are C strings. This runs in a constructor, before most programs have threads.
    unsafe { libc::setenv(name.as_ptr(), value.as_ptr(), 1) };
}

/// Runs `handler` at exit or when this module is unloaded, while other threads still run.
pub fn at_exit_with_threads(handler: extern "C" fn()) {
    crate::sys::at_exit(handler);
}

/// Threads outlive all exit handlers.
pub fn has_lost_its_threads() -> bool {
    false
}
