//! File names and messages, built without a heap.

use core::ffi::CStr;
use core::mem::MaybeUninit;
use core::ops::Deref;

use crate::error::{Error, Result};

/// Linux's `PATH_MAX`.
pub const LONGEST_PATH: usize = 4096;

/// Functions take a `Text` of any capacity. Each page of stack costs a fault, so callers make a
/// [`Short`] one where that will do.
#[repr(C)]
pub struct Text<Bytes: ?Sized = [MaybeUninit<u8>]> {
    len: usize,
    /// The first `len` are initialized.
    bytes: Bytes,
}

pub type Long = Text<[MaybeUninit<u8>; LONGEST_PATH]>;
pub type Medium = Text<[MaybeUninit<u8>; 512]>;
pub type Short = Text<[MaybeUninit<u8>; 32]>;

impl<const N: usize> Text<[MaybeUninit<u8>; N]> {
    pub const fn new() -> Self {
        Self { len: 0, bytes: [MaybeUninit::uninit(); N] }
    }
}

impl Text {
    pub fn clear(&mut self) -> &mut Self {
        self.len = 0;
        self
    }

    /// Takes what fits. Once it is full, [`Self::c_str`] fails.
    #[inline(never)]
    pub fn push(&mut self, more: &[u8]) -> &mut Self {
        let room = self.bytes.get_mut(self.len..).unwrap_or_default();
        let len = room.len().min(more.len());
        if let (Some(room), Some(more)) = (room.get_mut(..len), more.get(..len)) {
            self.len += room.write_copy_of_slice(more).len();
        }
        self
    }

    pub fn push_decimal(&mut self, number: u64) -> &mut Self {
        if number >= 10 {
            self.push_decimal(number / 10);
        }
        self.push(&[b'0' + (number % 10) as u8])
    }

    pub fn push_hex(&mut self, bytes: &[u8]) {
        let digit = |nibble: u8| if nibble < 10 { b'0' + nibble } else { b'a' + nibble - 10 };
        for byte in bytes {
            self.push(&[digit(byte >> 4), digit(byte & 15)]);
        }
    }

    /// Lets `fill` append a C string, given where and how much room there is.
    ///
    /// # Safety
    /// If `fill` returns true, it has written a C string within that room.
    pub unsafe fn push_with(&mut self, fill: impl FnOnce(*mut u8, usize) -> bool) -> bool {
        let room = self.bytes.get_mut(self.len..).unwrap_or_default();
        let start = room.as_mut_ptr().cast();
        let filled = !room.is_empty() && fill(start, room.len());
        if filled {
            // SAFETY: the caller vouches for the string.
            self.len += unsafe { CStr::from_ptr(start.cast()) }.count_bytes();
        }
        filled
    }

    pub fn c_str(&mut self) -> Result<&CStr> {
        self.bytes.get_mut(self.len).ok_or(Error::NAME_TOO_LONG)?.write(0);
        // SAFETY: all is initialized up to the zero that was just written.
        Ok(unsafe { CStr::from_ptr(self.bytes.as_ptr().cast()) })
    }
}

impl Deref for Text {
    type Target = [u8];
    fn deref(&self) -> &[u8] {
        // SAFETY: `len` never passes the capacity, and that many bytes are initialized.
        unsafe { core::slice::from_raw_parts(self.bytes.as_ptr().cast(), self.len) }
    }
}
