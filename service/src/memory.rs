//! Shares a process's memory among its jobs, by bytes.
//!
//! A job reserves all that it needs at once, so no two wait for each other. Small jobs have a
//! share of their own, so a large one never holds them up.

use parking_lot::{Condvar, Mutex};
use profmill_analyzer::input::identify;
use profmill_analyzer::{Family, Format};

use crate::limits::MAX_UPLOAD_BYTES;

/// Bytes of memory for each byte of a sum: its functions in a table, then written and compressed.
const FOR_A_SUM: u64 = 4;
/// Bytes of memory for each byte of a profile that is being read: as stored, and inflated.
const FOR_A_READER: u64 = 2;

/// Text and samples take this many times the memory of an indexed profile of their size.
pub(crate) const FOR_TERSE_FORMATS: u64 = 5;

/// The size of an indexed profile that takes as much memory as this inflated file.
pub fn footprint(plain: &[u8]) -> u64 {
    let format = identify("", plain).format(plain).ok().flatten();
    let is_terse = format.is_some_and(|it| it == Format::Text || it.family() == Family::Samples);
    plain.len() as u64 * if is_terse { FOR_TERSE_FORMATS } else { 1 }
}

pub(crate) struct Memory {
    small: MemoryPool,
    large: MemoryPool,
}

struct MemoryPool {
    size: u64,
    taken: Mutex<u64>,
    freed: Condvar,
}

/// Gives its bytes back when it is dropped.
pub(crate) struct Reservation<'a> {
    share: &'a MemoryPool,
    bytes: u64,
    /// How many profiles the job may read at once.
    pub readers: usize,
}

impl Memory {
    pub fn new(bytes: u64) -> Self {
        let share = |size| MemoryPool { size, taken: Mutex::new(0), freed: Condvar::new() };
        Self { small: share(bytes / 8), large: share(bytes - bytes / 8) }
    }

    /// The most bytes that an upload may have as sent, and the largest [`footprint`] of a profile.
    pub fn largest_profile(&self) -> u64 {
        (self.large.size / (FOR_A_SUM + FOR_A_READER)).min(MAX_UPLOAD_BYTES)
    }

    /// Waits for room to add up profiles of up to `size` bytes, up to `readers` at a time.
    pub fn reserve(&self, size: u64, readers: usize) -> Reservation<'_> {
        let size = size.clamp(1, self.largest_profile());
        let need = |readers: u64| size * (FOR_A_SUM + FOR_A_READER * readers);
        let share = if need(1) <= self.small.size / 4 { &self.small } else { &self.large };
        // More readers only save time, so for those a job takes no more than half of its share.
        let readers = (2..=readers as u64).rfind(|&n| need(n) <= share.size / 2).unwrap_or(1);
        let bytes = need(readers);
        let mut taken = share.taken.lock();
        share.freed.wait_while(&mut taken, |taken| *taken + bytes > share.size);
        *taken += bytes;
        Reservation { share, bytes, readers: readers as usize }
    }

    pub fn reserved(&self) -> u64 {
        *self.small.taken.lock() + *self.large.taken.lock()
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        *self.share.taken.lock() -= self.bytes;
        self.share.freed.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_large_job_reads_one_profile_at_a_time_and_holds_up_only_large_jobs() {
        let memory = Memory::new(3008 << 20);
        let large = memory.reserve(320 << 20, 8);
        assert_eq!((large.readers, memory.reserve(1 << 20, 8).readers), (1, 8));
        std::thread::scope(|scope| {
            let second = scope.spawn(|| drop(memory.reserve(320 << 20, 8)));
            std::thread::sleep(std::time::Duration::from_millis(50));
            assert!(!second.is_finished());
            drop(large);
        });
        assert_eq!(memory.reserved(), 0);
    }
}
