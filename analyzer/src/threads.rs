//! Threads that may call a [`Merger`](crate::Merger). They are not rayon's: a merger gives work to
//! those, and waits for it.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

/// Maps `items` on up to `threads` threads, in order, and starts no more after a failure.
///
/// # Errors
///
/// The first of `job`'s.
pub fn map<T: Sync, R: Send, E: Send>(
    threads: usize,
    items: &[T],
    job: impl Fn(&T) -> Result<R, E> + Sync,
) -> Result<Vec<R>, E> {
    map_with(threads, items, |(): &mut (), item| job(item))
}

/// As [`map`], and each thread keeps an `S` from one item to the next.
///
/// # Errors
///
/// The first of `job`'s.
pub fn map_with<S: Default, T: Sync, R: Send, E: Send>(
    threads: usize,
    items: &[T],
    job: impl Fn(&mut S, &T) -> Result<R, E> + Sync,
) -> Result<Vec<R>, E> {
    let next = AtomicUsize::new(0);
    let work = || {
        let (mut state, mut done) = (S::default(), Vec::new());
        let indices = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        for index in indices.take_while(|&index| index < items.len()) {
            let result = job(&mut state, &items[index]);
            if result.is_err() {
                next.store(items.len(), Ordering::Relaxed);
            }
            done.push((index, result));
        }
        done
    };
    let mut done = thread::scope(|scope| {
        let others = Vec::from_iter((1..threads.min(items.len())).map(|_| scope.spawn(work)));
        let mut done = work();
        for other in others {
            done.extend(other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        done
    });
    done.sort_by_key(|&(index, _)| index);
    done.into_iter().map(|(_, result)| result).collect()
}
