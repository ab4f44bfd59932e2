//! What the threaded parts share.

use std::sync::{Mutex, MutexGuard};

/// Less work than this is done sooner than another thread wakes up.
const BYTES_PER_TASK: usize = 256 << 10;

/// How many of `items`, which have `bytes` between them, are worth handing to a thread.
pub(crate) fn items_per_task(items: usize, bytes: usize) -> usize {
    items.div_ceil((bytes / BYTES_PER_TASK).max(1)).max(1)
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("another thread panicked")
}
