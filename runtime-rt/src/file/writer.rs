//! Turns the pieces of a profile into few, large writes.

use super::PAGE;
use crate::bytes::{self, after, part};
use crate::counts::Combine;
use crate::error::Result;

/// Receives bytes in order, each with their offset.
pub type Output<'a> = &'a mut dyn FnMut(usize, &[u8]) -> Result;
pub type Scratch = [u8; if cfg!(freestanding) { LARGEST_COPY } else { 16 * PAGE }];

/// A larger piece is cheaper to write by itself than to copy.
const LARGEST_COPY: usize = 2 * PAGE;

pub struct Writer<'a> {
    output: Output<'a>,
    scratch: &'a mut Scratch,
    /// Where the first of the `pending` bytes in `scratch` belongs.
    offset: usize,
    pending: usize,
}

impl<'a> Writer<'a> {
    pub fn new(offset: usize, scratch: &'a mut Scratch, output: Output<'a>) -> Self {
        Self { output, scratch, offset, pending: 0 }
    }

    pub fn bytes(&mut self, piece: &[u8]) -> Result {
        if piece.len() <= LARGEST_COPY {
            bytes::put(self.reserve(piece.len())?, 0, piece);
            return Ok(());
        }
        self.flush()?;
        (self.output)(self.offset, piece)?;
        self.offset += piece.len();
        Ok(())
    }

    /// Repeats `byte` up to the offset `end`.
    pub fn fill_to(&mut self, end: usize, byte: u8) -> Result {
        while self.offset + self.pending < end {
            self.reserve((end - self.offset - self.pending).min(PAGE))?.fill(byte);
        }
        Ok(())
    }

    /// Writes `old` combined with `new`, copying only the pages that `new` changes.
    pub fn combined(&mut self, old: &[u8], new: &[u8], combine: Combine) -> Result {
        let mut done = 0;
        for (index, page) in new.chunks(PAGE).enumerate() {
            if !combine.is_neutral(page) {
                let start = index * PAGE;
                self.bytes(part(old, done..start))?;
                done = start + page.len();
                let sum = self.reserve(page.len())?;
                bytes::put(sum, 0, part(old, start..done));
                combine.apply(sum, page);
            }
        }
        self.bytes(after(old, done))
    }

    pub fn flush(&mut self) -> Result {
        if self.pending != 0 {
            (self.output)(self.offset, part(self.scratch, 0..self.pending))?;
            self.offset += core::mem::take(&mut self.pending);
        }
        Ok(())
    }

    fn reserve(&mut self, size: usize) -> Result<&mut [u8]> {
        if self.pending + size > self.scratch.len() {
            self.flush()?;
        }
        let start = self.pending;
        self.pending += size;
        Ok(self.scratch.get_mut(start..self.pending).unwrap_or_default())
    }
}
