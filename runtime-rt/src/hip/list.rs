//! A list on the C heap, newest first, for items that own memory.

use core::ffi::c_void;
use core::ptr::NonNull;

use crate::error::{Error, Result};

unsafe extern "C" {
    safe fn malloc(size: usize) -> *mut c_void;
    fn free(allocation: *mut c_void);
}

/// Owns its node, if it has one, as a `Box` would.
pub struct List<T>(Option<NonNull<ListNode<T>>>);

struct ListNode<T> {
    item: T,
    rest: List<T>,
}

impl<T> List<T> {
    pub const fn new() -> Self {
        Self(None)
    }

    pub fn push(&mut self, item: T) -> Result<&mut T> {
        let node = NonNull::new(malloc(size_of::<ListNode<T>>()).cast::<ListNode<T>>());
        let mut node = node.ok_or(Error::OUT_OF_MEMORY)?;
        // SAFETY: the allocation is new and large enough, and no item is aligned beyond a word.
        unsafe {
            node.write(ListNode { item, rest: Self(self.0) });
            self.0 = Some(node);
            Ok(&mut node.as_mut().item)
        }
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut T> {
        let mut next = self.0;
        core::iter::from_fn(move || {
            // SAFETY: the list is borrowed, and each node is visited once.
            let node = unsafe { next?.as_mut() };
            next = node.rest.0;
            Some(&mut node.item)
        })
    }

    /// The first item that is `wanted`, or else a new one.
    pub fn find_or_push(
        &mut self,
        wanted: impl Fn(&T) -> bool,
        new: impl FnOnce() -> Result<T>,
    ) -> Result<&mut T> {
        let found = self.iter_mut().find(|item| wanted(item)).map(NonNull::from);
        match found {
            // SAFETY: the item is in the list, which stays borrowed.
            Some(mut item) => Ok(unsafe { item.as_mut() }),
            None => self.push(new()?),
        }
    }

    /// Takes out the first item that is `wanted`.
    pub fn remove(&mut self, wanted: impl Fn(&T) -> bool) -> Option<T> {
        let mut link = self;
        loop {
            let mut node = link.0?;
            // SAFETY: the list is borrowed. A node is unlinked before it is freed.
            unsafe {
                if wanted(&node.as_ref().item) {
                    let ListNode { item, mut rest } = node.read();
                    link.0 = rest.0.take();
                    free(node.as_ptr().cast());
                    return Some(item);
                }
                link = &mut node.as_mut().rest;
            }
        }
    }
}

impl<T> Drop for List<T> {
    fn drop(&mut self) {
        while self.remove(|_| true).is_some() {}
    }
}
