//! Keeps what an input becomes in proportion to its stored size.
//!
//! Growth comes in layers that would multiply: an archive, gzip, compressed names, and records that
//! share a name or counters. So all of them are measured against the outermost file. Whether an
//! input is refused depends on that file alone, and never on what was read before it.

use crate::error::{Error, Result, error};
use crate::limits::{ANY_INFLATION_BYTES, HIGH_INFLATION_BYTES, MAX_HIGH_INFLATION, MAX_INFLATION};

/// What one input has become so far, in bytes.
#[derive(Clone, Copy, Default)]
pub(crate) struct Inflation {
    most: u64,
    names: u64,
    held: u64,
    /// What it may have added to the memory of a merge. Another run of a known binary adds none.
    pub kept: u64,
}

impl Inflation {
    pub fn of(stored: &[u8]) -> Self {
        Self::of_size(stored.len() as u64)
    }

    pub fn of_size(stored: u64) -> Self {
        let high = stored
            .saturating_mul(MAX_HIGH_INFLATION)
            .clamp(ANY_INFLATION_BYTES, HIGH_INFLATION_BYTES);
        Self { most: stored.saturating_mul(MAX_INFLATION).max(high), ..Self::default() }
    }

    /// The work that an input of `size` bytes took besides reading it, also if it was refused.
    pub fn work(&self, size: u64) -> u64 {
        self.names.max(self.held.saturating_sub(size))
    }

    /// What [`Self::hold`] has granted.
    pub fn held(&self) -> u64 {
        self.held
    }

    /// What it can still grant.
    pub fn room(&self) -> u64 {
        self.most - self.held
    }

    /// Asks for the memory of `count` decoded things, of about `size` bytes each.
    #[inline]
    pub fn hold(&mut self, count: u64, size: usize) -> Result<()> {
        let bytes = count.saturating_mul(size as u64);
        if bytes > self.room() {
            self.held = self.most;
            return Err(self.refusal("its contents"));
        }
        self.held += bytes;
        Ok(())
    }

    /// Asks to inflate `size` more bytes of names.
    pub fn add_names(&mut self, size: u64) -> Result<()> {
        self.check(self.names.saturating_add(size), "its names")?;
        self.names += size;
        Ok(())
    }

    /// Refuses `what` if `size` bytes of it are too many even alone.
    pub fn check(&self, size: u64, what: &str) -> Result<()> {
        if size > self.most {
            return Err(self.refusal(what));
        }
        Ok(())
    }

    #[cold]
    fn refusal(&self, what: &str) -> Error {
        let most = self.most >> 20;
        error!(
            TooLarge,
            "{what} would inflate to over {most} MiB, the limit for a file of this size"
        )
    }
}
