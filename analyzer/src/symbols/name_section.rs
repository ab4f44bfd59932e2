//! The names section: chunks of names, about one per translation unit, each usually compressed.
//!
//! LLVM writes and reads it in `llvm/lib/ProfileData/InstrProf.cpp`.

use std::io::Write;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, Weak};

use bytes::Bytes;
use flate2::write::ZlibEncoder;
use flate2::{Compression, Decompress, FlushDecompress, Status};
use foldhash::HashMap;
use profmill_layout::ByteOrder;
use xxhash_rust::xxh3::xxh3_64;

use crate::error::{Result, bail, error};
use crate::limits::MAX_NAME_BYTES;
use crate::support::cursor::Cursor;
use crate::support::inflation::Inflation;
use crate::support::parallel::{items_per_task, lock};
use crate::support::pool::prelude::*;
use crate::symbols::name::Name;

pub(crate) const SEPARATOR: u8 = 1;

/// Deflate cannot expand its input by more than this.
const MAX_DEFLATE_RATIO: u64 = 1032;

/// The memory of a name besides its text: as a piece, as a [`Name`], and in an index.
const NAME_BYTES: usize = 80;

/// The same for a chunk.
const CHUNK_BYTES: u64 = 256;

/// One decoded chunk.
pub(crate) struct Chunk {
    stored: Bytes,
    pub names: Vec<Name>,
    pub plain_size: usize,
}

/// Remembers the chunks that are in use. Binaries of one project link the same objects,
/// so most of their names need no second inflating and hashing.
#[derive(Default)]
pub(crate) struct ChunkCache(Mutex<HashMap<u64, Weak<Chunk>>>);

impl ChunkCache {
    pub fn decode(&self, section: &[u8], inflation: &mut Inflation) -> Result<Vec<Arc<Chunk>>> {
        let stored = split(section, inflation)?;
        let plain_bytes = stored.iter().map(|chunk| chunk.plain_size).sum();
        inflation.hold(1, plain_bytes)?;
        inflation.hold(CHUNK_BYTES, stored.len())?;
        // How many names a chunk has shows only once it is inflated.
        let (names, most_names) = (AtomicU64::new(0), inflation.room() / NAME_BYTES as u64);
        let has_room = |more: usize| {
            names.fetch_add(more as u64, Ordering::Relaxed) + more as u64 <= most_names
        };
        let decode = |chunk| self.get_or_decode(chunk, &has_room);
        let per_task = items_per_task(stored.len(), plain_bytes);
        // Collected in two steps so that the first error in the file is the one reported.
        let chunks: Vec<_> = if per_task < stored.len() {
            stored.par_iter().with_min_len(per_task).map(decode).collect()
        } else {
            stored.iter().map(decode).collect()
        };
        inflation.hold(names.into_inner(), NAME_BYTES)?;
        chunks.into_iter().collect()
    }

    fn get_or_decode(
        &self,
        stored: &StoredChunk,
        has_room: &dyn Fn(usize) -> bool,
    ) -> Result<Arc<Chunk>> {
        let key = xxh3_64(stored.whole);
        let known = lock(&self.0).get(&key).and_then(Weak::upgrade);
        if let Some(chunk) = known.filter(|chunk| chunk.stored == stored.whole) {
            has_room(chunk.names.len());
            return Ok(chunk);
        }
        let chunk = Arc::new(stored.decode(has_room)?);
        let mut known = lock(&self.0);
        if known.len() == known.capacity() {
            known.retain(|_, chunk| chunk.strong_count() > 0);
            let alive = known.len();
            known.reserve(alive);
        }
        known.insert(key, Arc::downgrade(&chunk));
        Ok(chunk)
    }
}

/// Every name in a section.
pub(crate) fn decode(section: &[u8], inflation: &mut Inflation) -> Result<Vec<Name>> {
    let chunks = ChunkCache::default().decode(section, inflation)?;
    Ok(names(&chunks).cloned().collect())
}

/// The bytes that a section inflates to.
pub(crate) fn plain_size(section: &[u8], inflation: &Inflation) -> Result<u64> {
    Ok(split(section, inflation)?.iter().map(|chunk| chunk.plain_size as u64).sum())
}

pub(crate) fn names(chunks: &[Arc<Chunk>]) -> impl Iterator<Item = &Name> {
    chunks.iter().flat_map(|chunk| &chunk.names)
}

/// A section of one chunk, or of nothing if there are no names.
pub(crate) fn encode(names: &[Name]) -> std::io::Result<Vec<u8>> {
    let mut section = Vec::new();
    if !names.is_empty() {
        let plain = names.iter().map(Name::as_bytes).collect::<Vec<_>>().join(&SEPARATOR);
        // A size of zero marks a chunk as plain. That spares the page's first load a compressor.
        let compressed = if cfg!(target_family = "wasm") { None } else { Some(deflate(&plain)?) };
        leb128::write::unsigned(&mut section, plain.len() as u64)?;
        leb128::write::unsigned(&mut section, compressed.as_ref().map_or(0, Vec::len) as u64)?;
        section.extend(compressed.unwrap_or(plain));
    }
    Ok(section)
}

fn deflate(plain: &[u8]) -> std::io::Result<Vec<u8>> {
    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::best());
    encoder.write_all(plain)?;
    encoder.finish()
}

struct StoredChunk<'a> {
    /// The two sizes and the payload.
    whole: &'a [u8],
    payload_start: usize,
    plain_size: usize,
    compressed: bool,
}

fn split<'a>(section: &'a [u8], inflation: &Inflation) -> Result<Vec<StoredChunk<'a>>> {
    let damaged =
        |offset| error!(Damaged, "damaged at byte {offset} of the names: impossible size");
    let mut cursor = Cursor::new(section, ByteOrder::Little);
    let mut chunks = Vec::new();
    let mut total = 0;
    cursor.skip_zeros();
    while !cursor.is_empty() {
        let start = cursor.position();
        let plain_size = cursor.uleb("a size").map_err(|_| damaged(start))?;
        let compressed_size = cursor.uleb("a size").map_err(|_| damaged(start))?;
        let payload_start = cursor.position() - start;
        let compressed = compressed_size > 0;
        let payload_size = if compressed { compressed_size } else { plain_size };
        cursor.bytes(payload_size, "names").map_err(|_| damaged(start))?;
        if plain_size > payload_size * MAX_DEFLATE_RATIO {
            return Err(damaged(start));
        }
        total += plain_size;
        // Chunks of a few bytes each would cost many times that.
        inflation.check(chunks.len() as u64 * CHUNK_BYTES, "its names")?;
        if total > MAX_NAME_BYTES {
            bail!(TooLarge, "its names are over the limit of {} GiB", MAX_NAME_BYTES >> 30);
        }
        let whole = &section[start..cursor.position()];
        chunks.push(StoredChunk {
            whole,
            payload_start,
            plain_size: plain_size as usize,
            compressed,
        });
        cursor.skip_zeros();
    }
    Ok(chunks)
}

impl StoredChunk<'_> {
    fn decode(&self, has_room: &dyn Fn(usize) -> bool) -> Result<Chunk> {
        let stored = Bytes::copy_from_slice(self.whole);
        let payload = stored.slice(self.payload_start..);
        let plain =
            if self.compressed { inflate(&payload, self.plain_size as u64)? } else { payload };
        let count = memchr::memchr_iter(SEPARATOR, &plain).count() + 1;
        if !has_room(count) {
            bail!(TooLarge, "it has too many names");
        }
        let mut start = 0;
        let mut pieces = Vec::with_capacity(count);
        for end in memchr::memchr_iter(SEPARATOR, &plain).chain([plain.len()]) {
            if start == end {
                bail!(Damaged, "damaged: one of its names is empty");
            }

            pieces.push(&plain[start..end]);
            start = end + 1;
        }
        Ok(Chunk { stored, names: Name::each(&plain, &pieces), plain_size: self.plain_size })
    }
}

pub(crate) fn inflate(compressed: &[u8], size: u64) -> Result<Bytes> {
    // No more is allocated than these bytes could give.
    let size = size.min(compressed.len() as u64 * MAX_DEFLATE_RATIO) as usize;
    let mut plain = Vec::with_capacity(size);
    match Decompress::new(true).decompress_vec(compressed, &mut plain, FlushDecompress::Finish) {
        Ok(Status::StreamEnd) if plain.len() == size => Ok(plain.into()),
        _ => bail!(Damaged, "damaged: its names do not decompress"),
    }
}
