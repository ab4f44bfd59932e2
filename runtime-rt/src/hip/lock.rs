//! The collector's lock. Unlike the session's, it lets signals through, since its holder waits
//! for kernels, which may never end.

use core::sync::atomic::{AtomicU64, Ordering};

use super::collector::Collector;
use crate::error::{Error, Result};
use crate::sys::process::{self, ThreadId};

/// The thread that holds the lock, or zero.
static OWNER: AtomicU64 = AtomicU64::new(0);

/// Runs `action` with the collector to itself. Fails in a signal handler that interrupted it.
pub fn with<T>(action: impl FnOnce(&mut Collector) -> T) -> Result<T> {
    static mut COLLECTOR: Collector = Collector::new();
    let collector = &raw mut COLLECTOR;
    enter()?;
    // SAFETY: the lock keeps out other threads, and a second entry by this one.
    let result = action(unsafe { &mut *collector });
    OWNER.store(0, Ordering::Release);
    Ok(result)
}

fn enter() -> Result {
    let this: ThreadId = process::this_thread();
    while let Err(owner) = OWNER.compare_exchange(0, this, Ordering::Acquire, Ordering::Relaxed) {
        if owner == this
            || !process::outlasts_a_moment(owner) && OWNER.load(Ordering::Relaxed) == owner
        {
            // What its holder was changing may be half done.
            return Err(Error::INTERRUPTED);
        }
    }
    Ok(())
}
