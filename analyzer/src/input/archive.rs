//! Zip and tar archives, as CI systems hand out profiles. One member is in memory at a time.

use std::cell::Cell;
use std::io::{self, BufReader, Cursor, Read, Seek};

use bstr::ByteSlice;
use flate2::read::MultiGzDecoder;
use zip::ZipArchive;

use crate::error::{Error, Result, bail, error};
use crate::input::format::{check_input_size, check_input_start};
use crate::limits::{MAX_ARCHIVE_DEPTH, MAX_ARCHIVE_MEMBERS, MAX_HIGH_INFLATION, MAX_INPUT_BYTES};
use crate::samples;
use crate::support::inflation::Inflation;

/// How many leading bytes tell an archive from a profile, even through gzip.
pub(crate) const HEAD_BYTES: usize = 4096;

const BUFFER_BYTES: usize = 256 << 10;

/// What starts an entry in a zip's directory, which is decoded whole, and the memory that one takes.
const ZIP_ENTRY_MAGIC: &[u8] = b"PK\x01\x02";
const ZIP_ENTRY_BYTES: usize = 512;

/// A GNU long name or a pax record is read whole, so it must not be a way around the limits.
const MAX_TAR_HEADER_BYTES: u64 = 1 << 20;

#[derive(Clone, Copy)]
pub(crate) enum Archive {
    Zip,
    Tar,
    GzippedTar,
}

/// Takes each member's path, and its bytes or why they cannot be had. The archive answers for what
/// is made of them.
type Visit<'a> = &'a mut dyn FnMut(&str, Result<&[u8]>, &mut Inflation);

impl Archive {
    pub fn detect(head: &[u8]) -> Option<Self> {
        const TAR_MAGIC: std::ops::Range<usize> = 257..262;
        let is_tar = |head: &[u8]| head.get(TAR_MAGIC) == Some(b"ustar");
        if head.starts_with(b"PK\x03\x04") || head.starts_with(b"PK\x05\x06") {
            return Some(Self::Zip);
        }
        if !head.starts_with(b"\x1f\x8b") {
            return is_tar(head).then_some(Self::Tar);
        }
        let mut plain = [0; TAR_MAGIC.end];
        MultiGzDecoder::new(head).read_exact(&mut plain).ok()?;
        is_tar(&plain).then_some(Self::GzippedTar)
    }

    /// Shows `visit` each file, as `path/member`. After an error, what it saw may be wrong:
    /// gzip's one checksum comes at the very end.
    pub fn unpack(
        self,
        path: &str,
        size: u64,
        reader: impl Read + Seek,
        visit: Visit,
    ) -> Result<()> {
        let budget = Cell::new(size.saturating_mul(MAX_HIGH_INFLATION));
        let mut unpacker = Unpacker {
            visit,
            buffer: Vec::new(),
            members: 0,
            size,
            budget: &budget,
            memory: Inflation::of_size(size),
        };
        let mut reader = BufReader::new(reader);
        match self {
            Self::Zip => unpacker.zip(path, &mut reader, 1),
            Self::Tar | Self::GzippedTar => unpacker.stream(self, path, &mut reader, 1),
        }
    }
}

/// Whether a file with this path is the likes of `.gitkeep` and `.DS_Store`, which turn up in
/// folders and are no input. A hidden file that is named like a profile is one.
pub fn is_hidden_clutter(path: &[u8]) -> bool {
    let name = path.rsplit_once_str("/").map_or(path, |(_, name)| name);
    let extension =
        name.strip_suffix(b".gz").unwrap_or(name).rsplit_once_str(".").unwrap_or_default().1;
    name.starts_with(b".") && (name.starts_with(b"._") || !extension.starts_with(b"prof"))
}

trait ReadSeek: Read + Seek {}
impl<T: Read + Seek> ReadSeek for T {}

struct Unpacker<'a> {
    visit: Visit<'a>,
    buffer: Vec<u8>,
    members: usize,
    /// Of the outermost archive.
    size: u64,
    /// How many more bytes may be inflated, at all depths together.
    budget: &'a Cell<u64>,
    /// Holds what outlasts a member.
    memory: Inflation,
}

impl Unpacker<'_> {
    fn stream(
        &mut self,
        archive: Archive,
        path: &str,
        reader: &mut dyn Read,
        depth: usize,
    ) -> Result<()> {
        match archive {
            Archive::Tar => self.tar(path, reader, depth),
            Archive::GzippedTar => {
                let inflated = Metered(MultiGzDecoder::new(reader), self.budget);
                self.tar(path, &mut BufReader::with_capacity(BUFFER_BYTES, inflated), depth)
            }
            // Its directory is at its end.
            Archive::Zip => {
                let mut bytes = Vec::new();
                read_member(reader, self.size, &mut bytes)?;
                let entries = bytes.find_iter(ZIP_ENTRY_MAGIC).count() as u64;
                Inflation::of_size(self.size).hold(entries, ZIP_ENTRY_BYTES)?;
                self.zip(path, &mut Cursor::new(bytes), depth)
            }
        }
    }

    fn zip(&mut self, path: &str, reader: &mut dyn ReadSeek, depth: usize) -> Result<()> {
        let mut archive = ZipArchive::new(reader).map_err(|cause| {
            error!(Damaged, "this zip archive is cut short or damaged ({cause})")
        })?;
        self.count_members(archive.len())?;
        for index in 0..archive.len() {
            let name = archive.name_for_index(index).and_then(Result::ok).unwrap_or_default();
            let Some(path) = member_path(path, &name) else { continue };
            match archive.by_index(index) {
                Ok(member) if member.is_symlink() => self.show(&path, Err(not_a_file()))?,
                Ok(member) => {
                    let size = member.size();
                    self.member(&path, size, &mut Metered(member, self.budget), depth)?
                }
                Err(cause) => {
                    self.show(&path, Err(error!(Unsupported, "cannot unpack it: {cause}")))?;
                }
            }
        }
        Ok(())
    }

    fn tar(&mut self, path: &str, reader: &mut dyn Read, depth: usize) -> Result<()> {
        let allowance = Cell::new(MAX_TAR_HEADER_BYTES);
        let mut archive = tar::Archive::new(Metered(&mut *reader, &allowance));
        for entry in archive.entries().map_err(read_error)? {
            let mut entry = entry.map_err(read_error)?;
            self.count_members(1)?;
            let (size, kind) = (entry.size(), entry.header().entry_type());
            allowance.set(size.saturating_add(MAX_TAR_HEADER_BYTES));
            let Some(path) = member_path(path, &entry.path_bytes().to_str_lossy()) else {
                continue;
            };
            if kind.is_file() {
                self.member(&path, size, &mut entry, depth)?;
            } else if !kind.is_dir() && !kind.is_pax_global_extensions() {
                self.show(&path, Err(not_a_file()))?;
            }
        }
        // Two empty blocks end a tar, of which one is read. Without them, members may be missing.
        if io::copy(reader, &mut io::sink()).map_err(read_error)? == 0 {
            bail!(Truncated, "truncated: the archive ends early");
        }
        Ok(())
    }

    fn member(&mut self, path: &str, size: u64, reader: &mut dyn Read, depth: usize) -> Result<()> {
        self.buffer.clear();
        let head = reader.take(HEAD_BYTES as u64).read_to_end(&mut self.buffer);
        if let Some(inner) = Archive::detect(&self.buffer) {
            if depth == MAX_ARCHIVE_DEPTH {
                bail!(TooLarge, "it nests archives over the limit of {MAX_ARCHIVE_DEPTH} deep");
            }
            let mut whole = Cursor::new(std::mem::take(&mut self.buffer)).chain(reader);
            return self.stream(inner, path, &mut whole, depth + 1);
        }
        let read = head.map_err(read_error).and_then(|_| {
            check_input_size(size)?;
            check_start(&self.buffer)?;
            read_member(reader, self.size, &mut self.buffer)
        });
        self.show(path, read)
    }

    /// Hands over the member that was `read` into the buffer.
    fn show(&mut self, path: &str, read: Result<()>) -> Result<()> {
        if self.budget.get() > 0 {
            let size = self.buffer.len() as u64;
            let mut inflation = Inflation::of_size(size.min(self.size));
            (self.visit)(path, read.map(|()| &self.buffer[..]), &mut inflation);
            self.budget.set(self.budget.get().saturating_sub(inflation.work(size)));
            self.memory.hold(inflation.kept, 1)?;
        }
        if self.budget.get() == 0 { Err(too_inflated()) } else { Ok(()) }
    }

    fn count_members(&mut self, more: usize) -> Result<()> {
        self.members += more;
        if self.members > MAX_ARCHIVE_MEMBERS {
            bail!(TooLarge, "it has over the limit of {MAX_ARCHIVE_MEMBERS} members");
        }
        Ok(())
    }
}

/// `None` for a folder or for clutter.
fn member_path(archive: &str, member: &str) -> Option<String> {
    (!member.ends_with('/') && !is_hidden_clutter(member.as_bytes()))
        .then(|| format!("{archive}/{}", member.trim_start_matches("./")))
}

/// Refuses a file by its first bytes, so that a large stray one is not held in memory.
pub(crate) fn check_start(head: &[u8]) -> Result<()> {
    check_input_start(head).or_else(|error| samples::check_input_start(head).or(Err(error)))
}

/// Appends all that is left, up to what a gzipped file of the archive's size may inflate to.
fn read_member(reader: &mut dyn Read, archive_size: u64, buffer: &mut Vec<u8>) -> Result<()> {
    let inflation = Inflation::of_size(archive_size);
    read_rest(&mut reader.take(inflation.room()), 0, buffer)?;
    inflation.check(buffer.len() as u64, "it")
}

/// Appends all that is left, up to the limit for one input. An archive's word on sizes is not
/// taken for `known_size`, which is reserved at once.
pub(crate) fn read_rest(
    reader: &mut dyn Read,
    known_size: u64,
    buffer: &mut Vec<u8>,
) -> Result<()> {
    let room = usize::try_from(known_size).unwrap_or(usize::MAX);
    buffer.try_reserve_exact(room).map_err(|cause| read_error(cause.into()))?;
    reader.take(MAX_INPUT_BYTES).read_to_end(buffer).map_err(read_error)?;
    check_input_size(buffer.len() as u64)
}

pub(crate) fn read_error(cause: io::Error) -> Error {
    match (cause.kind(), cause.downcast::<Error>()) {
        (_, Ok(error)) => error,
        (io::ErrorKind::UnexpectedEof, _) => error!(Truncated, "truncated: the archive ends early"),
        (io::ErrorKind::OutOfMemory, _) => error!(TooLarge, "it does not fit in memory"),
        (_, Err(cause)) => error!(Damaged, "the archive is cut short or damaged ({cause})"),
    }
}

fn not_a_file() -> Error {
    error!(Unsupported, "the archive holds it as a link or special file; pack a plain copy")
}

fn too_inflated() -> Error {
    error!(
        TooLarge,
        "it unpacks to over the limit of {MAX_HIGH_INFLATION} times its size, or has a header of over 1 MiB"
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
