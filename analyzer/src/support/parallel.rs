//! What the threaded parts share.

use std::io::{self, Write};
use std::sync::{Mutex, MutexGuard};

use rayon::prelude::*;

use super::pool;

/// Less work than this is done sooner than another thread wakes up.
const BYTES_PER_TASK: usize = 256 << 10;

const TASKS_PER_BATCH: usize = 8;

/// How many of `items`, which have `bytes` between them, are worth handing to a thread.
pub(crate) fn items_per_task(items: usize, bytes: usize) -> usize {
    items.div_ceil((bytes / BYTES_PER_TASK).max(1)).max(1)
}

/// Writes `items` in order. Gathering their bytes from all over memory takes longer than
/// writing those, so it is done on all threads, a batch at a time.
pub(crate) fn write_each<T: Sync>(
    items: &[T],
    out: &mut impl Write,
    encode: impl Fn(&T, &mut Vec<u8>) -> io::Result<()> + Sync,
) -> io::Result<()> {
    write_in_tasks(items, 1024, out, encode)
}

/// As [`write_each`], for items so large that a thread should take only `per_task` at a time.
pub(crate) fn write_in_tasks<T: Sync>(
    items: &[T],
    per_task: usize,
    out: &mut impl Write,
    encode: impl Fn(&T, &mut Vec<u8>) -> io::Result<()> + Sync,
) -> io::Result<()> {
    let encode_all = |items: &[T], buffer: &mut Vec<u8>| {
        buffer.clear();
        items.iter().try_for_each(|item| encode(item, buffer))
    };
    if items.len() <= per_task || pool::current_num_threads() == 1 {
        let mut buffer = Vec::new();
        let mut write = |task| encode_all(task, &mut buffer).and_then(|()| out.write_all(&buffer));
        return items.chunks(per_task).try_for_each(&mut write);
    }
    let (mut filling, mut ready) = (Vec::new(), Vec::<Vec<u8>>::new());
    // One batch is written while the next is encoded.
    for batch in items.chunks(per_task * TASKS_PER_BATCH) {
        // A buffer that grew step by step would leave the allocator a fresh page of each size.
        filling.resize_with(batch.len().div_ceil(per_task), || Vec::with_capacity(BYTES_PER_TASK));
        let mut encoded = Ok(());
        rayon::in_place_scope(|scope| {
            scope.spawn(|_| {
                let tasks = batch.par_chunks(per_task).zip(&mut filling);
                encoded = tasks.try_for_each(|(items, buffer)| encode_all(items, buffer));
            });
            ready.iter().try_for_each(|buffer| out.write_all(buffer))
        })?;
        encoded?;
        std::mem::swap(&mut filling, &mut ready);
    }
    ready.iter().try_for_each(|buffer| out.write_all(buffer))
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("another thread panicked")
}
