//! The runtime's one lock, and the thread behind periodic dumps.

use core::ffi::c_void;
use core::ptr;
use core::sync::atomic::{AtomicU32, Ordering};

use windows_sys::Win32::Foundation::{CloseHandle, GetLastError, SetLastError, WAIT_TIMEOUT};
use windows_sys::Win32::System::Threading::{
    CreateThread, GetCurrentProcessId, GetCurrentThreadId, OpenThread, Sleep, THREAD_SYNCHRONIZE,
    WaitForSingleObject,
};

use super::check;
use crate::error::{Error, Result};

/// The thread that holds the lock, or zero.
static OWNER: AtomicU32 = AtomicU32::new(0);

/// While this lives, no other thread has one.
pub struct Exclusive {
    pub process: u32,
    last_error: u32,
}

impl Exclusive {
    pub fn enter() -> Self {
        // SAFETY: always safe to call.
        let (last_error, process, thread) =
            unsafe { (GetLastError(), GetCurrentProcessId(), GetCurrentThreadId()) };
        let mut expected = 0;
        while let Err(owner) =
            OWNER.compare_exchange(expected, thread, Ordering::Acquire, Ordering::Relaxed)
        {
            // A DLL writes its profile after `ExitProcess` has stopped all other threads.
            expected = if owner != 0 && ends_soon(owner) { owner } else { 0 };
        }
        if expected != 0 {
            super::file::release_abandoned();
        }
        Self { process, last_error }
    }
}

impl Drop for Exclusive {
    fn drop(&mut self) {
        OWNER.store(0, Ordering::Release);
        // SAFETY: always safe to call.
        unsafe { SetLastError(self.last_error) };
    }
}

/// Waits a moment for `thread` to end.
pub(super) fn ends_soon(thread: u32) -> bool {
    // SAFETY: the handle is used only while it is open.
    unsafe {
        let handle = OpenThread(THREAD_SYNCHRONIZE, 0, thread);
        if handle.is_null() {
            return true;
        }
        let ended = WaitForSingleObject(handle, 1) != WAIT_TIMEOUT;
        CloseHandle(handle);
        ended
    }
}

pub fn repeat_dump(milliseconds: u32) -> Result {
    extern "system" fn repeat(milliseconds: *mut c_void) -> u32 {
        loop {
            // SAFETY: always safe to call.
            unsafe { Sleep(milliseconds as u32) };
            crate::dumps::dump();
        }
    }
    let argument = ptr::without_provenance(milliseconds as usize);
    // SAFETY: `repeat` takes its argument as a number, and the module stays loaded while it runs.
    unsafe {
        let thread = CreateThread(ptr::null(), 0, Some(repeat), argument, 0, ptr::null_mut());
        check((!thread.is_null()).into())?;
        CloseHandle(thread);
    }
    Ok(())
}

pub fn dump_on_signal(_name: &[u8]) -> Result {
    Err(Error::BAD_SIGNAL)
}

/// Windows has no `fork`.
pub fn around_fork(_before: Option<unsafe extern "C" fn()>, _in_child: extern "C" fn()) {}

/// Nor does a process end with its parent.
pub fn despite_parent_death(action: impl FnOnce()) {
    action();
}
