//! Checks a timer file, so that adding it cannot fail. `layout/src/times.rs` defines the format.

use profmill_layout::ByteOrder;
use profmill_layout::times::{
    Binary, Body, Header, MAGIC, NO_PARENT, Names, Path, VERSION, VERSION_WITH_NAMES,
};

use crate::error::{Result, bail};
use crate::limits::MAX_CALL_PATHS;
use crate::support::cursor::Cursor;
use crate::support::inflation::Inflation;

/// About the memory that a binary or a path takes in a sum.
const ITEM_BYTES: usize = 64;

/// Linux's `PATH_MAX`. No ID comes near it either.
const LONGEST_NAME: u32 = 4096;

/// The random number that the runtime gives a file when it creates it, and keeps as it adds runs.
/// Two files with one series are the same file at two times. A merge has none.
pub fn series(head: &[u8]) -> Option<u64> {
    let header = Header::decode(head.first_chunk().filter(|_| head.starts_with(&MAGIC))?);
    (header.series != 0).then_some(header.series)
}

pub(super) fn check_path_count(paths: usize) -> Result<()> {
    if paths > MAX_CALL_PATHS {
        bail!(TooLarge, "with it there could be over {MAX_CALL_PATHS} call paths");
    }
    Ok(())
}

/// The body of one file. Its paths name only binaries that it has, and parents that come earlier.
pub(super) struct TimerBody<'a> {
    pub version: u64,
    pub binaries: Vec<StoredBinary<'a>>,
    paths: &'a [[u8; Path::SIZE]],
}

pub(super) struct StoredBinary<'a> {
    pub id: &'a [u8],
    pub path: &'a [u8],
    /// Empty unless it is a JIT's code. See [`Names`].
    pub names: &'a [u8],
}

impl<'a> TimerBody<'a> {
    /// Those of a file, or of several that were joined end to end.
    pub fn read_all(bytes: &'a [u8], inflation: &mut Inflation) -> Result<Vec<Self>> {
        let mut file = Cursor::new(bytes, ByteOrder::Little);
        let mut parts = Vec::new();
        while !file.is_empty() {
            let (version, body) = next_body(&mut file)?;
            if !body.is_empty() {
                parts.push(Self::read(version, body, inflation)?);
            }
            file.skip_zeros();
        }
        Ok(parts)
    }

    fn read(version: u64, mut body: Cursor<'a>, inflation: &mut Inflation) -> Result<Self> {
        let counts = Body::decode(&body.array("the counts of binaries and paths")?);
        check_path_count(counts.paths as usize)?;
        let mut binaries = Vec::new();
        for _ in 0..counts.binaries {
            let Binary { id_size, path_size } = Binary::decode(&body.array("a binary")?);
            if id_size.max(path_size) > LONGEST_NAME {
                return Err(body.damaged("a binary's ID or path is too long"));
            }
            let id = body.bytes(id_size.into(), "a build ID")?;
            inflation.hold(1, ITEM_BYTES)?;
            let path = body.bytes(path_size.into(), "a binary's path")?;
            binaries.push(StoredBinary { id, path, names: &[] });
        }
        let paths = body.items(counts.paths.into(), Path::SIZE, "the call paths")?.as_chunks().0;
        if version == VERSION_WITH_NAMES && !body.is_empty() {
            for binary in &mut binaries {
                let Names { size } = Names::decode(&body.array("the size of some names")?);
                inflation.hold(size.into(), 1)?;
                binary.names = body.bytes(size.into(), "the names of functions")?;
            }
        }
        if !body.is_empty() {
            return Err(body.damaged("more follows the call paths"));
        }
        inflation.hold(counts.paths.into(), ITEM_BYTES)?;
        let part = Self { version, binaries, paths };
        for (path, index) in part.paths().zip(0..) {
            let has_place = match path.parent {
                NO_PARENT => path.offset == 0,
                parent => parent < index,
            };
            if !has_place || path.binary >= counts.binaries {
                bail!(Damaged, "damaged: call path {index} has no caller or no binary in the file");
            }
        }
        Ok(part)
    }

    pub fn paths(&self) -> impl ExactSizeIterator<Item = Path> {
        self.paths.iter().map(Path::decode)
    }
}

/// Moves `file` past one header, its body and their padding. Returns the version and the body.
fn next_body<'a>(file: &mut Cursor<'a>) -> Result<(u64, Cursor<'a>)> {
    if !file.rest().starts_with(&MAGIC) && !MAGIC.starts_with(file.rest()) {
        return Err(file.damaged("something other than a timer file follows"));
    }
    let header = Header::decode(&file.array("a header")?);
    if ![VERSION, VERSION_WITH_NAMES].contains(&header.version) {
        bail!(
            Unsupported,
            "it is a timer file of version {}, and this profmill reads up to {VERSION_WITH_NAMES}",
            header.version
        );
    }
    let before = header.body_start.checked_sub(Header::SIZE as u64);
    let after = header.size.checked_sub(header.body_start.saturating_add(header.body_size));
    let (before, after) = before.zip(after).ok_or_else(|| file.damaged("no room for the body"))?;
    file.bytes(before, "padding")?;
    let body = file.nested(header.body_size, "call trees")?;
    file.bytes(after.min(file.rest().len() as u64), "padding")?;
    Ok((header.version, body))
}
