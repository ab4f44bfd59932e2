//! Reads the function records of binaries. A project's binaries link the same objects, so a
//! record that an earlier binary had is passed over before any work is spent on it.
//!
//! LLVM's `CoverageMappingReader.cpp` defines the sections.

use std::io::{self, Read, Seek};
use std::ops::RangeInclusive;
use std::sync::Arc;

use bstr::ByteSlice;
use bytes::Bytes;
use foldhash::HashMap;
use indexmap::IndexSet;
use object::{ReadCache, ReadRef};
use profmill_layout::{ByteOrder, padding};
use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_128;

use super::checksums::Checksums;
use super::expressions::Term;
use super::paths;
use super::sections::{self, CoverageSections};
use crate::binary::build_id::BuildId;
use crate::counters::raw::NameIndex;
use crate::error::{Error, Result, bail, error};
use crate::limits::MAX_PATH_BYTES;
use crate::support::cursor::Cursor;
use crate::support::inflation::Inflation;
use crate::symbols::name::{Name, md5};
use crate::symbols::name_section::{self, Chunk, ChunkCache};

const VERSIONS: RangeInclusive<u32> = 4..=7;

/// From here, a list's first entry is the folder that the others are relative to.
const COMPILATION_FOLDER_SINCE: u32 = 6;

type Hasher = foldhash::fast::RandomState;

/// The distinct function records of some binaries, in the order in which those were added.
#[derive(Default)]
pub struct Mappings {
    /// The folder that relative paths start from, in place of the one in the binary.
    pub compilation_dir: Option<Vec<u8>>,
    /// Which architecture to take from a universal binary.
    pub architecture: Option<String>,
    pub(super) binaries: Vec<MappedBinary>,
    pub(super) records: Vec<Record>,
    pub(super) paths: IndexSet<Box<[u8]>, Hasher>,
    /// Each translation unit's files, as indices into `paths`, by the MD5 of their list.
    pub(super) units: HashMap<u64, Vec<u32>>,
    /// The index of each record, by its digest.
    digests: HashMap<u128, u32>,
    chunk_cache: ChunkCache,
    /// Keeps the names of the last binary in that cache.
    chunks: Vec<Arc<Chunk>>,
}

pub(super) struct MappedBinary {
    pub label: String,
    pub provenance: Provenance,
    pub ids: Vec<BuildId>,
    /// All that it has, as indices into [`Mappings::records`].
    pub records: Vec<u32>,
    /// The MD5 of some of [`Mappings::paths`], by index.
    pub checksums: Vec<(u32, [u8; 16])>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Provenance {
    Named,
    /// In a folder.
    Found,
}

/// What one binary has.
#[derive(Default)]
pub struct Mapping {
    ids: Vec<BuildId>,
    has_counters: bool,
    has_files: bool,
    /// Those that the binaries before it did not have.
    records: Vec<Record>,
    /// The indices of the rest.
    known: Vec<u32>,
    checksums: Checksums,
    units: HashMap<u64, Vec<Box<[u8]>>>,
    chunks: Vec<Arc<Chunk>>,
}

impl Mapping {
    /// Stands for a binary that has no mapping, so that its builds do not count as missing.
    pub fn none(ids: Vec<BuildId>) -> Self {
        Self { ids, ..Self::default() }
    }
}

pub(super) struct Record {
    pub name: Name,
    pub hash: u64,
    pub unit: u64,
    pub binary: usize,
    /// Its files, expressions and regions, still encoded.
    pub data: Bytes,
    pub digest: u128,
}

/// A record that is still in its section.
#[derive(Clone, Copy)]
struct Stored<'a> {
    name: u64,
    digest: u128,
    hash: u64,
    unit: u64,
    data: &'a [u8],
}

impl Mappings {
    /// Reads an ELF, PE, Mach-O or wasm binary, an object or an archive, for [`Self::add`].
    ///
    /// # Errors
    ///
    /// It is damaged or past a limit. One that has no mapping is an error with [`crate::Cause::NoMapping`], and a universal binary
    /// without [`Self::architecture`] one with [`crate::Cause::NeedsBinary`].
    pub fn read(&self, binary: impl Read + Seek) -> Result<Mapping> {
        self.read_with(binary, |_| Err::<io::Empty, _>(io::ErrorKind::Unsupported.into()))
    }

    /// As [`Self::read`], and takes a thin archive too, whose members `open` gives by their paths.
    ///
    /// # Errors
    ///
    /// As for [`Self::read`], or a member cannot be opened.
    pub fn read_with<Member: Read + Seek>(
        &self,
        binary: impl Read + Seek,
        open: impl Fn(&[u8]) -> io::Result<Member>,
    ) -> Result<Mapping> {
        let (cache, mut mapping) = (ReadCache::new(binary), Mapping::default());
        match sections::thin_members(&cache)? {
            None => self.read_file(&cache, &mut mapping)?,
            Some(members) => {
                for path in members {
                    let member = open(path).map_err(|cause| Error::unreadable(&cause));
                    let read = member.map(ReadCache::new).and_then(|member| {
                        let is_object = sections::is_object(&member);
                        if is_object { self.read_file(&member, &mut mapping) } else { Ok(()) }
                    });
                    read.map_err(|error| {
                        Error::new(
                            error.cause(),
                            format!("its member {}: {error}", path.escape_bytes()),
                        )
                    })?;
                }
            }
        }
        if !mapping.has_files {
            let cause = if mapping.has_counters {
                "it has counters but no coverage mapping: it was stripped, or needs"
            } else {
                "it has no coverage mapping: build it with -fprofile-instr-generate and"
            };
            bail!(
                NoMapping,
                "{cause} -fcoverage-mapping -fprofile-update=atomic (for rustc, -Cinstrument-coverage)"
            );
        }
        Ok(mapping)
    }

    fn read_file(&self, file: &ReadCache<impl Read + Seek>, mapping: &mut Mapping) -> Result<()> {
        let inflation = &mut Inflation::of_size(file.len().unwrap_or_default());
        for object in sections::find(file, self.architecture.as_deref())? {
            mapping.has_counters |= object.has_counters;
            if !object.file_lists.is_empty() {
                mapping.has_files = true;
                self.read_object(&object, mapping, inflation)?;
            }
            mapping.checksums.extend(object.checksums);
        }
        Ok(())
    }

    /// Adds a binary, which messages call `label`. Where binaries disagree, the first counts.
    pub fn add(&mut self, label: String, mapping: Mapping) {
        self.add_from(Provenance::Named, label, mapping);
    }

    /// As [`Self::add`], for one that was found in a folder. It will be left out if its source is gone.
    pub fn add_found(&mut self, label: String, mapping: Mapping) {
        self.add_from(Provenance::Found, label, mapping);
    }

    fn add_from(&mut self, provenance: Provenance, label: String, mapping: Mapping) {
        for (unit, paths) in mapping.units {
            let index = |path| self.paths.insert_full(path).0 as u32;
            self.units.entry(unit).or_insert_with(|| paths.into_iter().map(index).collect());
        }
        let binary = self.binaries.len();
        let mut records = mapping.known;
        self.digests.reserve(mapping.records.len());
        self.records.reserve(mapping.records.len());
        records.extend(mapping.records.into_iter().map(|record| {
            *self.digests.entry(record.digest).or_insert_with(|| {
                self.records.push(Record { binary, ..record });
                self.records.len() as u32 - 1
            })
        }));
        let placed =
            |(path, md5): (Vec<u8>, _)| Some((self.paths.get_index_of(&path[..])? as u32, md5));
        let checksums = mapping.checksums.into_iter().filter_map(placed).collect();
        self.binaries.push(MappedBinary {
            label,
            provenance,
            ids: mapping.ids,
            records,
            checksums,
        });
        self.chunks = mapping.chunks;
    }

    /// The binaries' labels, in the order added.
    pub fn labels(&self) -> Vec<String> {
        self.binaries.iter().map(|binary| binary.label.clone()).collect()
    }

    /// The paths at which the source files were compiled.
    pub fn paths(&self) -> impl Iterator<Item = &[u8]> {
        self.paths.iter().map(|path| &path[..])
    }

    /// Whether no function has been added.
    pub fn is_empty(&self) -> bool {
        self.records.is_empty()
    }

    /// The index among the paths of a record's first file, which is where its function is.
    pub(super) fn home_of(&self, record: &Record) -> Option<u32> {
        let mut cursor = Cursor::part(&record.data, ByteOrder::Little);
        cursor.uleb32("").ok().filter(|&files| files > 0)?;
        self.units[&record.unit].get(cursor.uleb32("").ok()? as usize).copied()
    }

    /// Says in which binary and function `error` is.
    pub(super) fn blame(&self, record: &Record, error: &Error) -> Error {
        let (binary, name) = (&self.binaries[record.binary].label, &record.name);
        Error::new(error.cause(), format!("{binary}: the mapping of {name}: {error}"))
    }

    fn read_object(
        &self,
        object: &CoverageSections,
        mapping: &mut Mapping,
        inflation: &mut Inflation,
    ) -> Result<()> {
        mapping.ids.extend(object.id.clone());
        let (chunk_cache, first_chunk) = (&self.chunk_cache, mapping.chunks.len());
        let Mapping { chunks, known, .. } = mapping;
        let (names, found) = rayon::join(
            || {
                for section in &object.names {
                    chunks.extend(chunk_cache.decode(section, inflation)?);
                }
                Ok::<_, Error>(NameIndex::new(
                    chunks[first_chunk..].iter().map(|chunk| &chunk.names[..]),
                ))
            },
            || Ok::<_, Error>((file_lists(object)?, self.new_records(object, known)?)),
        );
        let (lists, (new, mut rest)) = found?;
        if new.is_empty() {
            return Ok(());
        }
        let names = names?;
        if names.is_empty() {
            bail!(NoMapping, "it has a coverage mapping but no function names: do not strip it");
        }

        // Each of these waits for memory, and so is worth a pass of its own.
        let named = new.par_iter().with_min_len(4096).map(|stored| names.get(stored.name).cloned());
        let named: Vec<Option<Name>> = named.collect();
        mapping.records.reserve(new.len());
        for (Stored { hash, unit, data, digest, .. }, name) in new.into_iter().zip(named) {
            let name = name.ok_or_else(|| damaged("a function has no name"))?;
            if !self.units.contains_key(&unit) && !mapping.units.contains_key(&unit) {
                let list = lists.get(&unit).ok_or_else(|| damaged("a function has no files"))?;
                mapping.units.insert(unit, self.paths_in(list, inflation).map_err(in_mapping)?);
            }
            let data = rest.split_to(data.len());
            mapping.records.push(Record { name, hash, unit, binary: 0, data, digest });
        }
        Ok(())
    }

    /// The records that no earlier binary had, and a copy of their data, end to end. The indices of
    /// the others are added to `known`.
    fn new_records<'a>(
        &self,
        object: &CoverageSections<'a>,
        known: &mut Vec<u32>,
    ) -> Result<(Vec<Stored<'a>>, Bytes)> {
        let mut new = stored_records(object)?;
        new.retain(|it| {
            self.digests.get(&it.digest).inspect(|&&index| known.push(index)).is_none()
        });
        let mut data = Vec::with_capacity(new.iter().map(|stored| stored.data.len()).sum());
        new.iter().for_each(|stored| data.extend_from_slice(stored.data));
        Ok((new, data.into()))
    }

    fn paths_in(
        &self,
        &(version, list): &(u32, &[u8]),
        inflation: &mut Inflation,
    ) -> Result<Vec<Box<[u8]>>> {
        let mut cursor = Cursor::part(list, ByteOrder::Little);
        let count = cursor.uleb("the number of files")?;
        let (plain_size, compressed_size) = (cursor.uleb("a size")?, cursor.uleb("a size")?);
        let inflated;
        if compressed_size > 0 {
            inflation.add_names(plain_size)?;
            let compressed = cursor.bytes(compressed_size, "file names")?;
            inflated = name_section::inflate(compressed, plain_size)?;
            cursor = Cursor::part(&inflated, ByteOrder::Little);
        }
        let mut paths: Vec<Box<[u8]>> = Vec::new();
        let mut total = 0;
        for _ in 0..count {
            let size = cursor.uleb("a size")?;
            let path = cursor.bytes(size, "a file name")?;
            let path = match paths.first().filter(|_| version >= COMPILATION_FOLDER_SINCE) {
                Some(own) => paths::resolve(self.compilation_dir.as_deref().unwrap_or(own), path),
                None => path.to_vec(),
            };
            total += path.len() + size_of::<Box<[u8]>>();
            if total > MAX_PATH_BYTES {
                bail!(TooLarge, "one unit's paths are over {} MiB", MAX_PATH_BYTES >> 20);
            }
            paths.push(path.into());
        }
        inflation.hold(1, total)?;
        Ok(paths)
    }
}

/// Each translation unit's version and list of files, by the list's MD5.
fn file_lists<'a>(object: &CoverageSections<'a>) -> Result<HashMap<u64, (u32, &'a [u8])>> {
    let mut lists = HashMap::default();
    each_entry(&object.file_lists, object.order, |cursor| {
        cursor.u32("a header")?;
        let size = cursor.u32("a header")?;
        cursor.u32("a header")?;
        let version = cursor.u32("a header")?.saturating_add(1);
        if !VERSIONS.contains(&version) {
            bail!(
                Unsupported,
                "it is version {version}, and this profmill reads versions {} (LLVM 11) to {}",
                VERSIONS.start(),
                VERSIONS.end()
            );
        }
        let list = cursor.bytes(size.into(), "a list of files")?;
        lists.insert(md5(list), (version, list));
        Ok(())
    })?;
    Ok(lists)
}

/// One record for each name: the first, unless that only marks an unused copy.
fn stored_records<'a>(object: &CoverageSections<'a>) -> Result<Vec<Stored<'a>>> {
    let is_placeholder = |hash: u64, data: &[u8]| hash == 0 && is_unused_copy(data);
    let (mut records, mut places) = (Vec::new(), HashMap::default());
    each_entry(&object.functions, object.order, |cursor| {
        let start = cursor.rest();
        let (name, size) = (cursor.u64("a function")?, cursor.u32("a function")?);
        let (hash, unit) = (cursor.u64("a function")?, cursor.u64("a function")?);
        let data = cursor.bytes(size.into(), "a function")?;
        let place = *places.entry(name).or_insert(records.len());
        let kept = records.get(place);
        if kept.is_some_and(|kept: &Stored| {
            !is_placeholder(kept.hash, kept.data) || is_placeholder(hash, data)
        }) {
            return Ok(());
        }
        let digest = xxh3_128(&start[..start.len() - cursor.rest().len()]);
        let new = Stored { name, digest, hash, unit, data };
        if kept.is_some() {
            records[place] = new
        } else {
            records.push(new)
        }
        Ok(())
    })?;
    Ok(records)
}

/// Whether `data` is one region that is never counted. A unit that sees an inline function
/// but does not use it records that.
fn is_unused_copy(data: &[u8]) -> bool {
    let mut cursor = Cursor::part(data, ByteOrder::Little);
    let words: [_; 5] = std::array::from_fn(|_| cursor.uleb32("").ok());
    matches!(words, [Some(1), Some(_), Some(0), Some(1), Some(term)] if Term(term).is_zero())
}

/// Calls `read` at each entry of `sections`. Entries start at multiples of eight bytes.
fn each_entry<'a>(
    sections: &[&'a [u8]],
    order: ByteOrder,
    mut read: impl FnMut(&mut Cursor<'a>) -> Result<()>,
) -> Result<()> {
    for section in sections {
        let mut cursor = Cursor::part(section, order);
        while !cursor.is_empty() {
            read(&mut cursor).map_err(in_mapping)?;
            cursor.bytes(padding(cursor.position()).min(cursor.rest().len()) as u64, "padding")?;
        }
    }
    Ok(())
}

fn in_mapping(error: Error) -> Error {
    Error::new(error.cause(), format!("its coverage mapping: {error}"))
}

fn damaged(problem: &str) -> Error {
    error!(Damaged, "its coverage mapping is damaged: {problem}")
}
