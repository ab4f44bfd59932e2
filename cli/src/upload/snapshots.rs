//! Copies of files as they were sent. The files of one binary differ in few places, so one
//! is kept whole and the others as patches to it. One run's copies share a file, the pack.

use std::collections::HashMap;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::io::random::random_name;

const BLOCK: usize = 32;

/// Bases are dropped from memory past this; a later file of that binary then becomes a base again.
const BASES_IN_MEMORY: usize = 256 << 20;

#[derive(Clone, Serialize, Deserialize)]
pub struct Snapshot {
    pub pack: String,
    size: usize,
    base: Range<u64>,
    patch: Range<u64>,
}

pub struct Snapshots {
    folder: PathBuf,
    pack: String,
    writing: Mutex<OpenPack>,
}

#[derive(Default)]
struct OpenPack {
    file: Option<File>,
    /// By size, which is about the same for all the runs of one binary.
    bases: HashMap<usize, (Arc<[u8]>, Range<u64>)>,
    bases_size: usize,
}

impl Snapshots {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, pack: random_name(), writing: Mutex::default() }
    }

    pub fn save(&self, bytes: &[u8]) -> Result<Snapshot> {
        let (base_bytes, base) = self.base(bytes)?;
        let patch = diff(&base_bytes, bytes);
        let patch = self.append(&mut self.writing.lock().expect("no panic"), &patch)?;
        Ok(Snapshot { pack: self.pack.clone(), size: bytes.len(), base, patch })
    }

    fn base(&self, bytes: &[u8]) -> Result<(Arc<[u8]>, Range<u64>)> {
        let (mut writing, size_class) = (self.writing.lock().expect("no panic"), bytes.len() >> 12);
        if let Some(base) = writing.bases.get(&size_class) {
            return Ok(base.clone());
        }
        if writing.bases_size > BASES_IN_MEMORY {
            (writing.bases, writing.bases_size) = Default::default();
        }
        let base = (Arc::from(bytes), self.append(&mut writing, bytes)?);
        writing.bases_size += bytes.len();
        writing.bases.insert(size_class, base.clone());
        Ok(base)
    }

    fn append(&self, writing: &mut OpenPack, bytes: &[u8]) -> Result<Range<u64>> {
        let path = self.folder.join(&self.pack);
        let mut append = || {
            let file = writing.file.take().map_or_else(|| File::create_new(&path), Ok)?;
            let file = writing.file.insert(file);
            let start = file.stream_position()?;
            file.write_all(bytes).map(|()| start..start + bytes.len() as u64)
        };
        append().with_context(|| format!("cannot write {}", path.display()))
    }

    pub fn finish(self) -> Result<()> {
        let file = self.writing.into_inner().expect("no panic").file;
        Ok(file.iter().try_for_each(File::sync_data)?)
    }

    pub fn load(&self, snapshot: &Snapshot) -> Result<Vec<u8>> {
        let mut pack = File::open(self.folder.join(&snapshot.pack))?;
        let mut read = |range: &Range<u64>| {
            let mut bytes = Vec::new();
            pack.seek(SeekFrom::Start(range.start))?;
            (&pack)
                .take(range.end.saturating_sub(range.start))
                .read_to_end(&mut bytes)
                .map(|_| bytes)
        };
        apply(read(&snapshot.base)?, &read(&snapshot.patch)?, snapshot.size).context("damaged")
    }
}

/// The number and bytes of each block of `new` that `base` does not have in that place.
fn diff(base: &[u8], new: &[u8]) -> Vec<u8> {
    let mut patch = Vec::new();
    let mut push = |number: usize, block: &[u8]| {
        patch.extend((number as u32).to_le_bytes());
        patch.extend(block);
    };
    let ((base, _), (blocks, rest)) = (base.as_chunks::<BLOCK>(), new.as_chunks::<BLOCK>());
    for (number, block) in blocks.iter().enumerate() {
        if base.get(number) != Some(block) {
            push(number, block);
        }
    }
    push(blocks.len(), rest);
    patch
}

fn apply(mut base: Vec<u8>, patch: &[u8], size: usize) -> Option<Vec<u8>> {
    base.resize(size, 0);
    for entry in patch.chunks(4 + BLOCK) {
        let (number, block) = entry.split_first_chunk()?;
        let start = u32::from_le_bytes(*number) as usize * BLOCK;
        base.get_mut(start..start + block.len())?.copy_from_slice(block);
    }
    Some(base)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_patch_restores_a_file_of_any_size_from_a_base_of_any_size() {
        let file = |size: usize, odd: u8| {
            Vec::from_iter((0..size).map(|at| if at % 50 == 7 { odd } else { 1 }))
        };
        for (base, new) in (0..140).flat_map(|base| (0..140).map(move |new| (base, new))) {
            let (base, new) = (file(base, 2), file(new, 3));
            assert_eq!(apply(base.clone(), &diff(&base, &new), new.len()), Some(new));
        }
        assert!(diff(&file(3200, 1), &file(3200, 1)).len() < BLOCK);
    }
}
