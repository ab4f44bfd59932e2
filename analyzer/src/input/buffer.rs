//! Reads one input after another into the same memory.

use std::io::{self, Read};

use crate::error::{Error, Result, bail, error};
use crate::limits::check_input_size;
use crate::support::inflation::Inflation;

/// How much of a stream is read between two looks at its size.
const SMALLEST_STEP: usize = 4 << 10;
const LARGEST_STEP: usize = 1 << 20;

/// Memory that serves one input after another. Each thread that offers files keeps one.
#[derive(Default)]
pub struct Buffer {
    /// It is never cut short, so that its bytes need not be zeroed again.
    memory: Vec<u8>,
    filled: usize,
    limit: Option<u64>,
}

impl Buffer {
    /// A buffer that refuses anything packed that has more than `bytes`, whatever the usual limits.
    pub fn with_limit(bytes: u64) -> Self {
        Self { limit: Some(bytes), ..Self::default() }
    }

    pub(super) fn bytes(&self) -> &[u8] {
        &self.memory[..self.filled]
    }

    pub(super) fn clear(&mut self) {
        self.filled = 0;
    }

    /// Reads on until it has `wanted` bytes or the input ends. `size` is the input's, if that is
    /// known. One byte more is asked for, so that the same call shows that the file has not grown.
    pub(super) fn fill(
        &mut self,
        reader: &mut dyn Read,
        wanted: usize,
        size: Option<u64>,
    ) -> Result<()> {
        let size = size.and_then(|size| usize::try_from(size).ok()).unwrap_or(usize::MAX);
        let end = wanted.min(size.saturating_add(1));
        if self.memory.len() < end {
            // The spare room saves growing again for each slightly larger run of one program.
            let room = end.saturating_add(end / 16);
            // `vec!` cannot fail gently, but gets its zeros from the system for nothing.
            Vec::<u8>::new().try_reserve_exact(room).map_err(|cause| read_error(cause.into()))?;
            let mut larger = vec![0; room];
            larger[..self.filled].copy_from_slice(self.bytes());
            self.memory = larger;
        }
        while self.filled < wanted.min(size) {
            match reader.read(&mut self.memory[self.filled..end]).map_err(read_error)? {
                0 => break,
                count => self.filled += count,
            }
        }
        Ok(())
    }

    /// Reads the rest of a file that was measured as `size` bytes.
    pub(super) fn finish_file(&mut self, reader: &mut dyn Read, size: u64) -> Result<()> {
        check_input_size(size)?;
        self.fill(reader, usize::MAX, Some(size))?;
        if self.filled as u64 != size {
            let change = if (self.filled as u64) < size { "shrank" } else { "grew" };
            bail!(Truncated, "it {change} while it was being read; wait for its program to end");
        }
        Ok(())
    }

    /// Reads the rest of something packed, whose word on its own size is not taken.
    pub(super) fn finish_stream(&mut self, reader: &mut dyn Read, limit: &Inflation) -> Result<()> {
        loop {
            let wanted = self.filled + self.filled.clamp(SMALLEST_STEP, LARGEST_STEP);
            if let Some(more) = wanted.checked_sub(self.memory.len()) {
                self.memory.try_reserve(more).map_err(|cause| read_error(cause.into()))?;
                self.memory.resize(wanted, 0);
            }
            self.fill(reader, wanted, None)?;
            check_input_size(self.filled as u64)?;
            limit.check(self.filled as u64, "it")?;
            if let Some(most) = self.limit.filter(|&most| self.filled as u64 > most) {
                bail!(TooLarge, "it inflates past the limit of {} MiB", most >> 20);
            }
            if self.filled < wanted {
                return Ok(());
            }
        }
    }
}

pub(super) fn read_error(cause: io::Error) -> Error {
    if cause.raw_os_error().is_some() {
        return Error::unreadable(&cause);
    }
    match (cause.kind(), cause.downcast::<Error>()) {
        (_, Ok(error)) => error,
        (io::ErrorKind::UnexpectedEof, _) => error!(Truncated, "truncated: the archive ends early"),
        (io::ErrorKind::OutOfMemory, _) => error!(TooLarge, "it does not fit in memory"),
        (_, Err(cause)) => error!(Damaged, "the archive is cut short or damaged ({cause})"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_changes_size_after_it_was_measured_is_an_error() {
        for (size, expected) in [(10, "shrank"), (5000, "shrank"), (9001, "grew")] {
            let error = Buffer::default().finish_file(&mut &vec![1; size][..], 9000).unwrap_err();
            assert!(error.to_string().contains(expected), "{error}");
        }
    }
}
