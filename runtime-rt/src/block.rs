//! The memory behind a [`crate::buffer::Buffer`].
//!
//! Mapping and unmapping a page costs as much as a small program's whole write. So the first few
//! small blocks are static.

use core::ptr::NonNull;
use core::sync::atomic::{AtomicBool, Ordering};

use crate::error::{Error, Result};
use crate::sys;

/// No block is smaller.
pub const SMALL: usize = 16 << 10;
const SPARES: usize = 6;

static mut SPARE: [[u64; SMALL / 8]; SPARES] = [[0; _]; _];
static TAKEN: [AtomicBool; SPARES] = [const { AtomicBool::new(false) }; _];

/// Owns `size` bytes, which are aligned to a word and may hold anything.
pub struct Block {
    start: Option<NonNull<u8>>,
    size: usize,
}

impl Block {
    pub const EMPTY: Self = Self { start: None, size: 0 };

    fn new(size: usize) -> Option<Self> {
        let size = size.max(SMALL);
        let take = |taken: &AtomicBool| size == SMALL && !taken.swap(true, Ordering::Acquire);
        let start = match TAKEN.iter().position(take) {
            Some(index) => NonNull::new(spares().wrapping_add(index * SMALL))?,
            None => sys::allocate(size)?,
        };
        Some(Self { start: Some(start), size })
    }

    /// Makes room for at least `size` bytes, and keeps the first `used`.
    #[cold]
    pub fn grow(&mut self, size: usize, used: usize) -> Result {
        let larger =
            Self::new(size.max(self.size.saturating_mul(4))).ok_or(Error::OUT_OF_MEMORY)?;
        // SAFETY: the new block is larger than this one, and apart from it.
        unsafe { larger.start().copy_from_nonoverlapping(self.start(), used.min(self.size)) };
        *self = larger;
        Ok(())
    }

    #[inline(always)]
    pub fn start(&self) -> *mut u8 {
        self.start.unwrap_or(NonNull::<u64>::dangling().cast()).as_ptr()
    }

    #[inline(always)]
    pub fn size(&self) -> usize {
        self.size
    }
}

fn spares() -> *mut u8 {
    (&raw mut SPARE).cast()
}

impl Drop for Block {
    fn drop(&mut self) {
        let Some(start) = self.start else { return };
        match TAKEN.get(start.addr().get().wrapping_sub(spares().addr()) / SMALL) {
            Some(taken) => taken.store(false, Ordering::Release),
            // SAFETY: `new` allocated exactly this, and nothing borrows it any more.
            None => unsafe { sys::free(start, self.size) },
        }
    }
}
