//! A growing array in pages from the operating system, which reports running out of memory.

use core::ops::{Deref, DerefMut};
use core::ptr::NonNull;

use crate::error::{Error, Result};
use crate::sys;

const SMALLEST_CAPACITY: usize = 4096;

/// `items` is `None`, or an allocation of `capacity` items of which `len` are initialized.
pub struct Buffer<T: Copy> {
    items: Option<NonNull<T>>,
    len: usize,
    capacity: usize,
}

impl<T: Copy> Buffer<T> {
    pub const fn new() -> Self {
        Self { items: None, len: 0, capacity: 0 }
    }

    pub fn copy_of(items: &[T]) -> Result<Self> {
        let mut copy = Self::new();
        copy.extend(items)?;
        Ok(copy)
    }

    pub fn push(&mut self, item: T) -> Result {
        self.extend(&[item])
    }

    /// Appends copies of `item` until there are at least `len` items.
    pub fn resize(&mut self, len: usize, item: T) -> Result {
        if len > self.capacity {
            self.grow(len)?;
        }
        for index in self.len..len {
            // SAFETY: there is room for `len` items.
            unsafe { self.start().add(index).write(item) };
        }
        self.len = self.len.max(len);
        Ok(())
    }

    pub fn extend(&mut self, more: &[T]) -> Result {
        let len = self.len + more.len();
        if len > self.capacity {
            self.grow(len)?;
        }
        // SAFETY: there is room for `len` items, and `more` cannot borrow from `self`.
        unsafe { self.start().add(self.len).copy_from_nonoverlapping(more.as_ptr(), more.len()) };
        self.len = len;
        Ok(())
    }

    #[cold]
    fn grow(&mut self, len: usize) -> Result {
        let capacity = len.max(self.capacity * 4).max(SMALLEST_CAPACITY);
        let size = capacity.checked_mul(size_of::<T>());
        let items = size.and_then(sys::allocate).ok_or(Error::OutOfMemory)?.cast::<T>();
        // SAFETY: the new pages are aligned, larger than the old ones and apart from them.
        unsafe { items.as_ptr().copy_from_nonoverlapping(self.start(), self.len) };
        *self = Self { items: Some(items), len: self.len, capacity };
        Ok(())
    }

    fn start(&self) -> *mut T {
        self.items.unwrap_or(NonNull::dangling()).as_ptr()
    }
}

impl<T: Copy> Deref for Buffer<T> {
    type Target = [T];
    fn deref(&self) -> &[T] {
        // SAFETY: the first `len` items are initialized.
        unsafe { core::slice::from_raw_parts(self.start(), self.len) }
    }
}

impl<T: Copy> DerefMut for Buffer<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: the first `len` items are initialized, and `self` owns them.
        unsafe { core::slice::from_raw_parts_mut(self.start(), self.len) }
    }
}

impl<T: Copy> Drop for Buffer<T> {
    fn drop(&mut self) {
        if let Some(items) = self.items {
            // SAFETY: `grow` allocated exactly this, and nothing borrows it any more.
            unsafe { sys::free(items.cast(), self.capacity * size_of::<T>()) };
        }
    }
}
