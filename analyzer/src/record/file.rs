//! A record as one file. A reader inflates only the blocks that its question needs.
//!
//! After [`MAGIC`] and a little-endian 32-bit version come chunks, each a size and a zlib stream.
//! Sizes and numbers are LEB128, and each run of bytes follows its size.
//!
//! | Chunk | Holds |
//! |---|---|
//! | Contents | JSON: the tests and programs |
//! | Files | The number of blocks; then for each source file its path, its MD5 if known, and the blocks that have code in it |
//! | Notes | Whatever the writer wants to keep with the record |
//! | For each block, shapes | For each function its name, hash, program, files and mapping |
//! | For each block, counts | For each function its [`Column`] |

use std::io::{self, Read, Write};
use std::sync::Arc;

use bytes::Bytes;
use flate2::Compression;
use flate2::bufread::ZlibDecoder;
use flate2::write::ZlibEncoder;
use foldhash::fast::RandomState;
use indexmap::IndexMap;
use md5::{Digest, Md5};
use profmill_layout::ByteOrder;
use rayon::prelude::*;

use super::column::{Column, put, put_sized};
use super::model::{Contents, RecordedFunction, TestRecord};
use crate::coverage::shape::{Shape, SourceSums};
use crate::error::{Error, Result, bail, error};
use crate::limits::MAX_INPUT_BYTES;
use crate::support::cursor::Cursor;
use crate::symbols::name::Name;

const MAGIC: &[u8; 16] = b"profmill tests\n\0";
const VERSION: u32 = 1;

/// A block ends with the function that takes it past this size.
const BLOCK_BYTES: usize = 256 << 10;

/// The lowest level that builds its own Huffman codes, without which counters hardly shrink.
const LEVEL: u32 = 2;

type Files = IndexMap<Arc<[u8]>, Vec<usize>, RandomState>;

/// A stored record, of which only the index has been read.
pub struct RecordFile<'a> {
    contents: Contents,
    /// Each source file, with the blocks that have code in it.
    files: Files,
    checksums: SourceSums,
    notes: &'a [u8],
    blocks: Vec<[&'a [u8]; 2]>,
}

impl TestRecord {
    /// Writes it with `notes`, which [`RecordFile::notes`] gives back.
    ///
    /// # Errors
    ///
    /// If `out` fails.
    pub fn write(&self, notes: &[u8], out: &mut impl Write) -> io::Result<()> {
        let mut files = Files::default();
        let mut blocks: Vec<[Vec<u8>; 2]> = Vec::new();
        for RecordedFunction { shape, program, column } in &self.functions {
            if blocks
                .last()
                .is_none_or(|[shapes, counts]| shapes.len() + counts.len() > BLOCK_BYTES)
            {
                blocks.push(Default::default());
            }
            let block = blocks.len() - 1;
            let [shapes, counts] = &mut blocks[block];
            put_sized(shape.name.as_bytes(), shapes);
            for number in [shape.hash, *program as u64, shape.files.len() as u64] {
                put(number, shapes);
            }
            for file in &shape.files {
                let entry = files.entry(file.clone());
                put(entry.index() as u64, shapes);
                let blocks = entry.or_default();
                blocks.extend((blocks.last() != Some(&block)).then_some(block));
            }
            put_sized(&shape.data, shapes);
            put_sized(column.as_bytes(), counts);
        }
        let mut index = Vec::new();
        put(blocks.len() as u64, &mut index);
        for (path, blocks) in &files {
            put_sized(path, &mut index);
            put_sized(self.checksums.get(path).map_or(&[], |md5| md5), &mut index);
            put(blocks.len() as u64, &mut index);
            blocks.iter().for_each(|&block| put(block as u64, &mut index));
        }

        let contents = serde_json::to_vec(&self.contents)?;
        let mut chunks = vec![&contents[..], &index, notes];
        chunks.extend(blocks.as_flattened().iter().map(Vec::as_slice));
        out.write_all(MAGIC)?;
        out.write_all(&VERSION.to_le_bytes())?;
        for chunk in chunks.into_par_iter().map(deflate).collect::<io::Result<Vec<_>>>()? {
            leb128::write::unsigned(out, chunk.len() as u64)?;
            out.write_all(&chunk)?;
        }
        Ok(())
    }
}

impl<'a> RecordFile<'a> {
    /// Reads the index of a record.
    ///
    /// # Errors
    ///
    /// If it is no record, is of a later version, or is cut short or damaged.
    pub fn open(bytes: &'a [u8]) -> Result<Self> {
        let mut cursor = Cursor::new(bytes, ByteOrder::Little);
        if cursor.array("a header").ok().as_ref() != Some(MAGIC) {
            bail!(NotAProfile, "it is not a test record");
        }
        let version = cursor.u32("a header")?;
        if version != VERSION {
            bail!(
                Unsupported,
                "it is test record version {version}, and this profmill reads {VERSION}"
            );
        }
        let contents: Contents =
            serde_json::from_slice(&inflate(sized(&mut cursor)?)?).map_err(damaged)?;
        let mut programs = contents.tests.iter().flat_map(|test| &test.programs);
        if programs.any(|&program| program >= contents.programs.len()) {
            return Err(damaged("a test's program is not listed"));
        }
        let index = inflate(sized(&mut cursor)?)?;
        let mut index = Cursor::part(&index, ByteOrder::Little);
        let notes = sized(&mut cursor)?;
        let block = |_| Ok([sized(&mut cursor)?, sized(&mut cursor)?]);
        let blocks: Vec<_> = (0..index.uleb32("blocks")?).map(block).collect::<Result<_>>()?;
        let (mut files, mut checksums) = (Files::default(), SourceSums::default());
        while !index.is_empty() {
            let path: Arc<[u8]> = sized(&mut index)?.into();
            checksums.extend(sized(&mut index)?.try_into().map(|md5| (path.clone(), md5)));
            let own = (0..index.count("blocks")?).map(|_| below(blocks.len(), &mut index));
            files.insert(path, own.collect::<Result<_>>()?);
        }
        Ok(Self { contents, files, checksums, notes, blocks })
    }

    /// The paths of the source files, as they were compiled.
    pub fn files(&self) -> impl Iterator<Item = &[u8]> {
        self.files.keys().map(|path| &path[..])
    }

    /// Whether the file at `path` is known to have had another text than this when it was built.
    pub fn is_edited(&self, path: &[u8], text: &[u8]) -> bool {
        self.checksums.get(path).is_some_and(|md5| md5[..] != Md5::digest(text)[..])
    }

    /// What its writer kept with it.
    ///
    /// # Errors
    ///
    /// If that part is damaged.
    pub fn notes(&self) -> Result<Vec<u8>> {
        inflate(self.notes)
    }

    /// The whole record.
    ///
    /// # Errors
    ///
    /// If it is damaged.
    pub fn read(self) -> Result<TestRecord> {
        self.read_functions(|_| true)
    }

    /// The record with only the functions that have code in a wanted file.
    ///
    /// # Errors
    ///
    /// If that part is damaged.
    pub fn read_files(mut self, is_wanted: impl Fn(&[u8]) -> bool + Sync) -> Result<TestRecord> {
        let mut needed = vec![false; self.blocks.len()];
        for (_, blocks) in self.files.iter().filter(|(path, _)| is_wanted(path)) {
            blocks.iter().for_each(|&block| needed[block] = true);
        }
        let mut needed = needed.into_iter();
        self.blocks.retain(|_| needed.next() == Some(true));
        self.read_functions(|shape| shape.files().any(&is_wanted))
    }

    /// The record with only the functions that are wanted.
    ///
    /// # Errors
    ///
    /// If that part is damaged.
    pub fn read_functions(self, is_wanted: impl Fn(&Shape) -> bool + Sync) -> Result<TestRecord> {
        let read = |&block: &[&[u8]; 2]| self.read_block(block, &is_wanted);
        let blocks: Vec<_> = self.blocks.par_iter().map(read).collect::<Result<_>>()?;
        Ok(TestRecord {
            contents: self.contents,
            checksums: self.checksums,
            functions: blocks.into_iter().flatten().collect(),
        })
    }

    fn read_block(
        &self,
        [shapes, counts]: [&[u8]; 2],
        is_wanted: impl Fn(&Shape) -> bool,
    ) -> Result<Vec<RecordedFunction>> {
        let shapes = Bytes::from(inflate(shapes)?);
        let mut cursor = Cursor::part(&shapes, ByteOrder::Little);
        let mut wanted = Vec::new();
        while !cursor.is_empty() {
            let name = Name::new(shapes.slice_ref(sized(&mut cursor)?));
            let hash = cursor.uleb("a hash")?;
            let program = below(self.contents.programs.len(), &mut cursor)?;
            let count = cursor.count("files")?;
            let file = |_| Ok(self.files.keys()[below(self.files.len(), &mut cursor)?].clone());
            let files = (0..count).map(file).collect::<Result<_>>()?;
            let shape = Shape { name, hash, files, data: shapes.slice_ref(sized(&mut cursor)?) };
            wanted.push(is_wanted(&shape).then_some((shape, program)));
        }
        let mut functions = Vec::new();
        if wanted.iter().any(Option::is_some) {
            let counts = inflate(counts)?;
            let mut cursor = Cursor::part(&counts, ByteOrder::Little);
            for function in wanted {
                let column = sized(&mut cursor)?;
                let Some((shape, program)) = function else { continue };
                let column = Column::checked(column, self.contents.tests.len());
                let column = column.ok_or_else(|| damaged("counts belong to no test"))?;
                functions.push(RecordedFunction { shape, program, column });
            }
        }
        Ok(functions)
    }
}

fn sized<'a>(cursor: &mut Cursor<'a>) -> Result<&'a [u8]> {
    let size = cursor.uleb("a size")?;
    cursor.bytes(size, "a part of the record")
}

fn below(limit: usize, cursor: &mut Cursor) -> Result<usize> {
    let index = cursor.uleb32("an index")? as usize;
    if index < limit { Ok(index) } else { Err(damaged("an index is too large")) }
}

fn deflate(plain: &[u8]) -> io::Result<Vec<u8>> {
    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::new(LEVEL));
    encoder.write_all(plain)?;
    encoder.finish()
}

fn inflate(chunk: &[u8]) -> Result<Vec<u8>> {
    let mut plain = Vec::new();
    ZlibDecoder::new(chunk).take(MAX_INPUT_BYTES).read_to_end(&mut plain).map_err(damaged)?;
    Ok(plain)
}

fn damaged(problem: impl std::fmt::Display) -> Error {
    error!(Damaged, "the test record is damaged: {problem}")
}
