//! A growing array outside the C heap, which reports running out of memory.

use core::marker::PhantomData;
use core::ops::{Deref, DerefMut};

use crate::block::Block;
use crate::error::Result;

/// `block` starts with `len` items.
pub struct Buffer<T: Copy> {
    block: Block,
    len: usize,
    items: PhantomData<T>,
}

impl<T: Copy> Buffer<T> {
    pub const fn new() -> Self {
        const { assert!(align_of::<T>() <= 8) };
        Self { block: Block::EMPTY, len: 0, items: PhantomData }
    }

    pub fn copy_of(items: &[T]) -> Result<Self> {
        let mut copy = Self::new();
        copy.extend(items)?;
        Ok(copy)
    }

    pub fn clear(&mut self) -> &mut Self {
        self.len = 0;
        self
    }

    #[inline(always)]
    pub fn push(&mut self, item: T) -> Result {
        self.reserve(self.len + 1)?;
        // SAFETY: there is room for one more.
        unsafe { self.start().add(self.len).write(item) };
        self.len += 1;
        Ok(())
    }

    /// Appends copies of `item` until there are at least `len` items.
    pub fn resize(&mut self, len: usize, item: T) -> Result {
        self.reserve(len)?;
        for index in self.len..len {
            // SAFETY: there is room for `len` items.
            unsafe { self.start().add(index).write(item) };
        }
        self.len = self.len.max(len);
        Ok(())
    }

    pub fn extend(&mut self, more: &[T]) -> Result {
        if more.is_empty() {
            return Ok(());
        }
        let len = self.len + more.len();
        self.reserve(len)?;
        // SAFETY: there is room for `len` items, and `more` cannot borrow from `self`.
        unsafe { self.start().add(self.len).copy_from_nonoverlapping(more.as_ptr(), more.len()) };
        self.len = len;
        Ok(())
    }

    /// Makes room for `len` items in all.
    #[inline(always)]
    pub fn reserve(&mut self, len: usize) -> Result {
        let size = len.saturating_mul(size_of::<T>());
        if size > self.block.size() {
            self.block.grow(size, self.len * size_of::<T>())
        } else {
            Ok(())
        }
    }

    #[inline(always)]
    fn start(&self) -> *mut T {
        self.block.start().cast()
    }
}

impl Buffer<u8> {
    /// Returns the new bytes.
    pub fn extend_with_zeros(&mut self, count: usize) -> Result<&mut [u8]> {
        self.reserve(self.len + count)?;
        // SAFETY: there is room for that many more, which are initialized before they are lent.
        unsafe {
            let zeros = self.start().add(self.len);
            zeros.write_bytes(0, count);
            self.len += count;
            Ok(core::slice::from_raw_parts_mut(zeros, count))
        }
    }
}

impl<T: Copy> Deref for Buffer<T> {
    type Target = [T];
    #[inline(always)]
    fn deref(&self) -> &[T] {
        // SAFETY: the first `len` items are initialized.
        unsafe { core::slice::from_raw_parts(self.start(), self.len) }
    }
}

impl<T: Copy> DerefMut for Buffer<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: the first `len` items are initialized, and `self` owns them.
        unsafe { core::slice::from_raw_parts_mut(self.start(), self.len) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::hash::mix;

    /// More of them than there are static blocks.
    #[test]
    fn buffers_that_grow_and_go_by_turns_keep_their_items() {
        let mut pairs = Vec::from_iter((0..10).map(|_| (Buffer::new(), Vec::new())));
        for step in 0..2000 {
            let random = |salt| (mix(mix(step, salt), 1) >> 32) as usize;
            let (buffer, expected) = &mut pairs[random(1) % 10];
            if random(2) % 8 == 0 {
                assert_eq!(**buffer, **expected);
                (*buffer, *expected) = (Buffer::new(), Vec::new());
            }
            let more = vec![step; random(3) % 700];
            buffer.extend(&more).unwrap();
            expected.extend(more);
        }
        assert!(pairs.iter().all(|(buffer, expected)| **buffer == **expected));
    }
}
