use profmill_layout::{ByteOrder, padding};

use crate::error::{Error, Result, error};

/// Reads a binary file front to back. Every size is checked against the bytes that are
/// left, so nothing is allocated on a file's say-so. `what` names the item for errors.
#[derive(Clone)]
pub(crate) struct Cursor<'a> {
    rest: &'a [u8],
    /// The file offset at which `rest` ends.
    end: usize,
    /// Running out of a part whose size the file gave is damage, not truncation.
    nested: bool,
    pub order: ByteOrder,
}

impl<'a> Cursor<'a> {
    pub fn new(bytes: &'a [u8], order: ByteOrder) -> Self {
        Self { rest: bytes, end: bytes.len(), nested: false, order }
    }

    /// A cursor over bytes whose size a file gave.
    pub fn part(bytes: &'a [u8], order: ByteOrder) -> Self {
        Self { nested: true, ..Self::new(bytes, order) }
    }

    /// A cursor over the end of a file, from byte `position` on.
    pub fn at(position: usize, bytes: &'a [u8], order: ByteOrder) -> Self {
        Self { end: position + bytes.len(), ..Self::new(bytes, order) }
    }

    pub fn position(&self) -> usize {
        self.end - self.rest.len()
    }

    pub fn rest(&self) -> &'a [u8] {
        self.rest
    }

    pub fn is_empty(&self) -> bool {
        self.rest.is_empty()
    }

    #[inline]
    pub fn bytes(&mut self, size: u64, what: &str) -> Result<&'a [u8]> {
        match usize::try_from(size).ok().and_then(|size| self.rest.split_at_checked(size)) {
            Some((taken, rest)) => {
                self.rest = rest;
                Ok(taken)
            }
            None => Err(self.overrun(size, what)),
        }
    }

    /// `size` bytes, and the padding that makes them a multiple of eight.
    #[inline]
    pub fn padded(&mut self, size: u64, what: &str) -> Result<&'a [u8]> {
        let taken = self.bytes(size, what)?;
        self.bytes(padding(taken.len()) as u64, what)?;
        Ok(taken)
    }

    #[inline]
    pub fn items(&mut self, count: u64, size: usize, what: &str) -> Result<&'a [u8]> {
        self.bytes(count.saturating_mul(size as u64), what)
    }

    #[inline]
    pub fn words(&mut self, count: u64, what: &str) -> Result<&'a [[u8; 8]]> {
        Ok(self.items(count, 8, what)?.as_chunks().0)
    }

    /// A cursor over the next `size` bytes alone.
    #[inline]
    pub fn nested(&mut self, size: u64, what: &str) -> Result<Self> {
        let rest = self.bytes(size, what)?;
        Ok(Self { rest, end: self.position(), nested: true, order: self.order })
    }

    #[inline]
    pub fn array<const N: usize>(&mut self, what: &str) -> Result<[u8; N]> {
        Ok(array_at(self.bytes(N as u64, what)?, 0))
    }

    #[inline]
    pub fn u16(&mut self, what: &str) -> Result<u16> {
        Ok(self.order.u16(self.array(what)?))
    }

    #[inline]
    pub fn u32(&mut self, what: &str) -> Result<u32> {
        Ok(self.order.u32(self.array(what)?))
    }

    #[inline]
    pub fn u64(&mut self, what: &str) -> Result<u64> {
        Ok(self.order.u64(self.array(what)?))
    }

    pub fn uleb(&mut self, what: &str) -> Result<u64> {
        leb128::read::unsigned(&mut self.rest)
            .map_err(|_| self.damaged(&format!("{what} is not a number")))
    }

    #[inline]
    pub fn uleb32(&mut self, what: &str) -> Result<u32> {
        if let Some((&byte @ ..0x80, rest)) = self.rest.split_first() {
            self.rest = rest;
            return Ok(byte.into());
        }
        let number = self.uleb(what)?;
        number.try_into().map_err(|_| self.damaged(&format!("{what} is too large")))
    }

    /// How many items follow, each of which takes at least a byte.
    pub fn count(&mut self, what: &str) -> Result<usize> {
        let count = self.uleb32(what)? as usize;
        if count > self.rest.len() {
            return Err(self.overrun(count as u64, what));
        }
        Ok(count)
    }

    pub fn skip_zeros(&mut self) {
        let zeros = self.rest.iter().take_while(|&&byte| byte == 0).count();
        self.rest = &self.rest[zeros..];
    }

    /// An error for something impossible that was just read.
    #[cold]
    pub fn damaged(&self, problem: &str) -> Error {
        error!(Damaged, "damaged near byte {}: {problem}", self.position()).at(self.position())
    }

    #[cold]
    fn overrun(&self, size: u64, what: &str) -> Error {
        if self.nested {
            return self.damaged(&format!("no room for {what}"));
        }
        error!(
            Truncated,
            "truncated: the file ends at byte {}, but has {size} bytes of {what} from byte {}; \
             its writer was probably killed, ran out of disk or is still running",
            self.end,
            self.position()
        )
        .at(self.position())
    }
}

/// The `N` bytes at `offset`, which the caller knows to be there.
#[inline]
pub(crate) fn array_at<const N: usize>(bytes: &[u8], offset: usize) -> [u8; N] {
    *bytes[offset..].first_chunk().expect("the caller checked the size")
}
