//! A source file's bytes, by line.

use std::ops::Range;

pub(in crate::coverage) struct SourceText {
    pub bytes: Vec<u8>,
    /// Where each line ends.
    ends: Vec<usize>,
}

impl SourceText {
    pub fn new(bytes: Vec<u8>) -> Self {
        // To clang a carriage return alone ends a line, but to rustc it does not.
        let separator = if bytes.contains(&b'\n') { b'\n' } else { b'\r' };
        let mut ends = Vec::with_capacity(memchr::memchr_iter(separator, &bytes).count() + 1);
        ends.extend(memchr::memchr_iter(separator, &bytes));
        ends.extend(bytes.last().filter(|&&last| last != separator).map(|_| bytes.len()));
        Self { bytes, ends }
    }

    pub fn line_count(&self) -> u32 {
        self.ends.len().try_into().unwrap_or(u32::MAX)
    }

    /// Where line `number` is in the bytes, without its line break.
    pub fn range(&self, number: u32) -> Option<Range<usize>> {
        let index = (number as usize).checked_sub(1)?;
        let end = *self.ends.get(index)?;
        let start = index.checked_sub(1).map_or(0, |before| self.ends[before] + 1);
        Some(start..end - usize::from(self.bytes[start..end].ends_with(b"\r")))
    }

    pub fn line(&self, number: u32) -> Option<&[u8]> {
        Some(&self.bytes[self.range(number)?])
    }

    /// The number of the line that has the byte at `offset`.
    pub fn line_at(&self, offset: usize) -> u32 {
        (self.ends.partition_point(|&end| end < offset) + 1).try_into().unwrap_or(u32::MAX)
    }
}
