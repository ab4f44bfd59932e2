//! The members of zip and tar archives, one after another, within the limits of the outermost file.

use std::cell::Cell;
use std::io::{self, Cursor, Read, Seek};

use bstr::ByteSlice;
use zip::ZipArchive;

use super::buffer::{Buffer, read_error};
use super::compression::Compression;
use crate::error::{Error, Result, bail, error};
use crate::limits::{MAX_ARCHIVE_MEMBERS, MAX_HIGH_INFLATION, MAX_ZSTD_INFLATION};
use crate::support::inflation::Inflation;

/// What starts an entry in a zip's directory, which is decoded whole, and the memory that one takes.
const ZIP_ENTRY_MAGIC: &[u8] = b"PK\x01\x02";
const ZIP_ENTRY_BYTES: usize = 512;

/// A GNU long name or a pax record is read whole, so it must not be a way around the limits.
const MAX_TAR_HEADER_BYTES: u64 = 1 << 20;

/// Linux's `PATH_MAX`.
const MAX_LINK_BYTES: u64 = 4096;

/// An entry of an archive that is no folder.
pub(super) enum Member<'a> {
    File {
        size: u64,
        reader: &'a mut dyn Read,
    },
    /// A symbolic link, with the path that it leads to.
    Link(String),
    /// Its bytes cannot be had.
    Bad(Error),
}

pub(super) trait ReadSeek: Read + Seek {}
impl<T: Read + Seek> ReadSeek for T {}

/// Takes a member and its name in the archive. An error ends the archive.
type Visit<'a> = &'a mut dyn FnMut(&str, Member) -> Result<()>;

/// What one outermost file may still unpack to, at all depths together.
pub(super) struct Unpacker {
    size: u64,
    bytes_left: Cell<u64>,
    has_zstd: Cell<bool>,
    members: Cell<usize>,
}

impl Unpacker {
    pub fn new(size: u64) -> Self {
        let bytes_left = Cell::new(size.saturating_mul(MAX_HIGH_INFLATION).max(1));
        Self { size, bytes_left, has_zstd: Cell::new(false), members: Cell::new(0) }
    }

    /// Counts the bytes that `decoder` gives against the limit.
    pub fn meter<R: Read>(&self, compression: Compression, decoder: R) -> impl Read {
        if compression == Compression::Zstd && !self.has_zstd.replace(true) {
            let more = self.size.saturating_mul(MAX_ZSTD_INFLATION - MAX_HIGH_INFLATION);
            self.bytes_left.set(self.bytes_left.get().saturating_add(more));
        }
        Metered(decoder, &self.bytes_left)
    }

    /// Counts other work against the limit, and fails once that is reached in any way.
    pub fn spend(&self, bytes: u64) -> Result<()> {
        self.bytes_left.set(self.bytes_left.get().saturating_sub(bytes));
        if self.bytes_left.get() == 0 { Err(too_inflated()) } else { Ok(()) }
    }

    pub fn zip(&self, reader: &mut dyn ReadSeek, visit: Visit) -> Result<()> {
        let mut archive = ZipArchive::new(reader).map_err(|cause| {
            error!(Damaged, "this zip archive is cut short or damaged ({cause})")
        })?;
        self.count_members(archive.len())?;
        for index in 0..archive.len() {
            let name =
                archive.name_for_index(index).and_then(Result::ok).unwrap_or_default().into_owned();
            if name.ends_with(['/', '\\']) {
                continue;
            }
            match archive.by_index(index) {
                Ok(member) if member.is_symlink() => {
                    let target = io::read_to_string(member.take(MAX_LINK_BYTES));
                    visit(&name, Member::Link(target.unwrap_or_default()))?
                }
                Ok(member) => {
                    let size = member.size();
                    let reader = &mut Metered(member, &self.bytes_left);
                    visit(&name, Member::File { size, reader })?
                }
                Err(cause) => {
                    visit(&name, Member::Bad(error!(Unsupported, "cannot unpack it: {cause}")))?
                }
            }
        }
        Ok(())
    }

    /// A zip's directory is at its end, so one that comes as a stream is held in memory.
    pub fn zip_stream(&self, reader: &mut dyn Read, visit: Visit) -> Result<()> {
        let (mut whole, mut limit) = (Buffer::default(), Inflation::of_size(self.size));
        whole.finish_stream(reader, &limit)?;
        limit.hold(whole.bytes().find_iter(ZIP_ENTRY_MAGIC).count() as u64, ZIP_ENTRY_BYTES)?;
        self.zip(&mut Cursor::new(whole.bytes()), visit)
    }

    /// After an error, what `visit` saw may be wrong: gzip's one checksum comes at the very end.
    pub fn tar(&self, reader: &mut dyn Read, visit: Visit) -> Result<()> {
        let allowance = Cell::new(MAX_TAR_HEADER_BYTES);
        let mut archive = tar::Archive::new(Metered(&mut *reader, &allowance));
        for entry in archive.entries().map_err(read_error)? {
            let mut entry = entry.map_err(read_error)?;
            self.count_members(1)?;
            let (size, kind) = (entry.size(), entry.header().entry_type());
            allowance.set(size.saturating_add(MAX_TAR_HEADER_BYTES));
            let name = entry.path_bytes().to_str_lossy().into_owned();
            if kind.is_dir() || kind.is_pax_global_extensions() || name.ends_with('/') {
                continue;
            }
            let member = if kind.is_file() {
                Member::File { size, reader: &mut entry }
            } else if kind.is_symlink() {
                Member::Link(entry.link_name_bytes().unwrap_or_default().to_str_lossy().into())
            } else {
                Member::Bad(not_a_file())
            };
            visit(&name, member)?;
        }
        // Two empty blocks end a tar, of which one is read. Without them, members may be missing.
        if io::copy(reader, &mut io::sink()).map_err(read_error)? == 0 {
            bail!(Truncated, "truncated: the archive ends early");
        }
        Ok(())
    }

    fn count_members(&self, more: usize) -> Result<()> {
        self.members.set(self.members.get() + more);
        if self.members.get() > MAX_ARCHIVE_MEMBERS {
            bail!(TooLarge, "it has over the limit of {MAX_ARCHIVE_MEMBERS} members");
        }
        Ok(())
    }
}

/// The name that a link called `name` leads to, or `None` if that is outside its archive.
pub(super) fn resolve(name: &str, target: &str) -> Option<String> {
    let mut steps = Vec::from_iter(name.split('/'));
    steps.pop();
    for step in target.split('/') {
        match step {
            "" => return None,
            "." => {}
            ".." => _ = steps.pop()?,
            _ => steps.push(step),
        }
    }
    Some(steps.join("/"))
}

pub(super) fn not_a_file() -> Error {
    error!(Unsupported, "the archive holds it as a link or special file; pack a plain copy")
}

fn too_inflated() -> Error {
    error!(
        TooLarge,
        "it unpacks to over the limit of {MAX_HIGH_INFLATION} times its size \
         ({MAX_ZSTD_INFLATION} with zstd), or has a header of over 1 MiB"
    )
}

/// Fails once it has used up an allowance of bytes.
struct Metered<'a, R>(R, &'a Cell<u64>);

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.1.get() == 0 {
            return Err(io::Error::other(too_inflated()));
        }
        let count = self.0.read(buffer)?;
        self.1.set(self.1.get().saturating_sub(count as u64));
        Ok(count)
    }
}
