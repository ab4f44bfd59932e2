//! Reads an indexed profile through a small window, so that a large file is never in memory whole.

use std::io::{Read, Take};

use profmill_layout::{ByteOrder, Flags};

use super::read::{Header, most_records, read_bucket};
use crate::account::format::Format;
use crate::counters::profile::ProfileFile;
use crate::counters::profile::{Function, Profile};
use crate::error::{Cause, Error, Result};
use crate::limits::check_input_size;
use crate::support::cursor::Cursor;
use crate::support::inflation::Inflation;
use crate::symbols::name::NameArena;

/// Large enough to make system calls rare, small enough to stay in the second-level cache.
const WINDOW_BYTES: usize = 128 << 10;

/// As [`read`](crate::read), for an indexed profile of `size` bytes that is not compressed.
/// It takes about half the memory.
///
/// # Errors
///
/// It cannot be read, is damaged, or is past the [`limits`](crate::limits).
pub fn read(source: impl Read, size: u64) -> Result<ProfileFile> {
    let mut stream = Stream::new(source, size)?;
    // Room that is never used is never touched, and so costs nothing.
    let mut functions = Vec::with_capacity(most_records(size as usize));
    while stream.read_bucket(&mut functions)? {}
    let file = stream.finish()?;
    Ok(ProfileFile { profile: Profile { functions, ..file.profile }, ..file })
}

pub(crate) struct Stream<R> {
    window: Window<R>,
    pub(super) header: Header,
    /// How many it has read.
    pub(super) names: u64,
    /// Leaves each function's name empty, for a caller that only counts.
    pub skips_names: bool,
    arena: NameArena,
    inflation: Inflation,
}

impl<R: Read> Stream<R> {
    pub fn new(source: R, size: u64) -> Result<Self> {
        check_input_size(size)?;
        let mut window = Window::new(source, 0, size);
        let header = window.parse(Header::read)?;
        Ok(Self::at(window, header, Inflation::of_size(size)))
    }

    /// For a `source` that is at the bucket at byte `start`.
    pub(super) fn resume(
        source: R,
        start: u64,
        size: u64,
        header: Header,
        inflation: Inflation,
    ) -> Self {
        Self::at(Window::new(source, start, size), header, inflation)
    }

    pub(super) fn position(&self) -> u64 {
        self.window.position() as u64
    }

    fn at(window: Window<R>, header: Header, inflation: Inflation) -> Self {
        Self {
            window,
            header,
            names: 0,
            skips_names: false,
            arena: NameArena::default(),
            inflation,
        }
    }

    pub fn flags(&self) -> Flags {
        self.header.flags
    }

    /// Adds the next few functions, and returns whether there were any.
    pub fn read_bucket(&mut self, functions: &mut Vec<Function>) -> Result<bool> {
        if !self.header.has_bucket_at(self.window.position()) {
            return Ok(false);
        }
        let (before, inflation) = (functions.len(), self.inflation);
        self.names += self.window.parse(|cursor| {
            functions.truncate(before);
            self.inflation = inflation;
            read_bucket(cursor, self.header.version, &mut self.inflation, |mut record| {
                if self.skips_names {
                    record.name = &[];
                }
                functions.push(record.into_function(&mut self.arena))
            })
        })?;
        Ok(true)
    }

    /// Checks the end of the file, and returns all but its functions.
    pub fn finish(mut self) -> Result<ProfileFile> {
        self.window.fill(usize::MAX)?;
        let profile =
            self.header.read_rest(self.window.cursor(), self.names, &mut self.inflation)?;
        Ok(ProfileFile { format: Format::Indexed, version: self.header.version, profile })
    }
}

struct Window<R> {
    source: Take<R>,
    bytes: Vec<u8>,
    /// Where `bytes` start in the file.
    start: usize,
    /// How many of them have been parsed.
    used: usize,
}

impl<R: Read> Window<R> {
    /// `source` is at `start` in a file of `size` bytes.
    fn new(source: R, start: u64, size: u64) -> Self {
        Self {
            source: source.take(size - start),
            bytes: Vec::new(),
            start: start as usize,
            used: 0,
        }
    }

    fn position(&self) -> usize {
        self.start + self.used
    }

    fn cursor(&self) -> Cursor<'_> {
        Cursor::at(self.position(), &self.bytes[self.used..], ByteOrder::Little)
    }

    /// Calls `parse` with more and more of the file until that is enough.
    #[inline]
    fn parse<T>(&mut self, mut parse: impl FnMut(&mut Cursor) -> Result<T>) -> Result<T> {
        loop {
            let mut cursor = self.cursor();
            let parsed = parse(&mut cursor);
            let end = cursor.position();
            let is_cut = parsed.as_ref().is_err_and(|error| error.cause() == Cause::Truncated);
            if !is_cut {
                self.used = end - self.start;
                return parsed;
            }
            if self.fill(WINDOW_BYTES.max(self.bytes.len() - self.used))? == 0 {
                return parsed;
            }
        }
    }

    /// Drops what was parsed, reads up to `most` more bytes, and returns how many there were.
    fn fill(&mut self, most: usize) -> Result<usize> {
        self.bytes.drain(..self.used);
        self.start += std::mem::take(&mut self.used);
        let most = self.source.limit().min(most as u64);
        self.bytes.reserve(most as usize);
        let read = self.source.by_ref().take(most).read_to_end(&mut self.bytes);
        read.map_err(|cause| Error::unreadable(&cause))
    }
}
