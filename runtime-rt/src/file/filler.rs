//! A filler is a profile of nothing, whose padding hides the bytes after it from readers.

use core::ops::Range;

use profmill_layout::HeaderField::*;
use profmill_layout::{FILLER_MARK, Flags, RawVersion};

use super::locked::Locked;
use super::profile::{HeaderBytes, blank_header, decode_header, encode_header};
use crate::bytes::{self, after, round_up, u32_at};
use crate::error::Result;

/// The size and alignment of a filler's visible part, which so never crosses a page.
pub const LID: usize = size_of::<HeaderBytes>();

/// LLVM 14 and 15 cannot read an empty profile unless it is the file's first. So in version 8,
/// this follows the header: a function that never ran, whose value block does the hiding.
const FUNCTION_V8: [[u8; 8]; 13] = [
    // The record: the MD5 of the name, no hash or addresses, one counter and one size site.
    0xf0f7_d4f8_52b9_2686_u64.to_le_bytes(),
    [0; 8],
    [0; 8],
    [0; 8],
    [0; 8],
    [1, 0, 0, 0, 0, 0, 1, 0],
    // The counter, and the name with its two lengths.
    [0; 8],
    *b"\x0f\0profmi",
    *b"ll.fille",
    *b"r\0\0\0\0\0\0\0",
    // The value block: its size, left to fill in, and one kind with one empty site.
    [0, 0, 0, 0, 1, 0, 0, 0],
    [1, 0, 0, 0, 1, 0, 0, 0],
    [0; 8],
];
const NAMES_SIZE_V8: u64 = 17;
/// From the start of the filler to its value block.
const BLOCK_V8: usize = 88 + 10 * 8;

/// Readers insist that all profiles in a file are of one version.
#[derive(Clone, Copy)]
pub struct Filler {
    pub version: &'static RawVersion,
    pub flags: Flags,
}

impl Filler {
    /// The first place for a filler at or after `offset`.
    pub const fn align(offset: usize) -> usize {
        round_up(offset, LID)
    }

    /// Where the filler at `start` ends, if there is one.
    pub fn end(file: &[u8], start: usize) -> Option<usize> {
        let (version, header) = decode_header(after(file, start))?;
        let end = match header[NumData] {
            0 => (start + version.header_size())
                .checked_add(header[PaddingAfterCounters] as usize)?,
            _ => start + BLOCK_V8 + u32_at(file, start + BLOCK_V8),
        };
        (header[NamesDelta] == FILLER_MARK && end <= file.len()).then_some(end)
    }

    /// Hides `range`, which lies past the file's last profile or is hidden or zero already.
    pub fn cover(self, file: &mut Locked, range: Range<usize>) -> Result {
        if file.len() == 0 {
            // Zeros are valid after a profile, but not in place of the first.
            file.write(0, &self.lid(0..LID))?;
        }
        file.extend_to(range.end)?;
        file.write(range.start, &self.lid(range))
    }

    fn lid(self, range: Range<usize>) -> HeaderBytes {
        let (header_size, size) = (self.version.header_size(), range.len());
        let mut header = blank_header(self.version, self.flags);
        header[NamesDelta] = FILLER_MARK;
        if self.version.number != 8 || range.start == 0 {
            header[PaddingAfterCounters] = (size - header_size) as u64;
            return encode_header(self.version, &header);
        }
        (header[NumData], header[NumCounters], header[NamesSize]) = (1, 1, NAMES_SIZE_V8);
        header[PaddingAfterCounters] = 8 - self.flags.counter_size() as u64;
        let mut lid = encode_header(self.version, &header);
        bytes::put(&mut lid, header_size, FUNCTION_V8.as_flattened());
        bytes::put(&mut lid, BLOCK_V8, &((size - BLOCK_V8) as u32).to_le_bytes());
        lid
    }
}
