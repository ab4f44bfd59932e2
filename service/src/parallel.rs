//! Work that mostly waits, spread over threads.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use parking_lot::Mutex;

/// Maps `items` on up to `threads` threads, in order, and starts no more after a failure.
/// The threads are not rayon's: they wait for the store, and for work that a merger gives those.
pub fn map<T: Sync, R: Send, E: Send>(
    threads: usize,
    items: &[T],
    job: impl Fn(&T) -> Result<R, E> + Sync,
) -> Result<Vec<R>, E> {
    let next = AtomicUsize::new(0);
    let done = Mutex::new(Vec::with_capacity(items.len()));
    let work = || {
        let indices = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        for index in indices.take_while(|&index| index < items.len()) {
            let result = job(&items[index]);
            if result.is_err() {
                next.store(items.len(), Ordering::Relaxed);
            }
            done.lock().push((index, result));
        }
    };
    thread::scope(|scope| {
        for _ in 1..threads.min(items.len()) {
            scope.spawn(work);
        }
        work();
    });
    let mut done = done.into_inner();
    done.sort_unstable_by_key(|&(index, _)| index);
    done.into_iter().map(|(_, result)| result).collect()
}
