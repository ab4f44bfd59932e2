//! The test record that every release must open, taken apart so that it can be damaged inside the
//! compression, where no checksum finds it. The fuzzer includes this file too.

use std::io::{Read, Write};

use flate2::Compression;
use flate2::read::ZlibDecoder;
use flate2::write::ZlibEncoder;
use profmill_analyzer::Result;
use profmill_analyzer::record::RecordFile;

pub const STORED: &[u8] = include_bytes!("../stored/tested/records/1/tests.record");

const HEADER_BYTES: usize = 20;

/// Asks a record all that it can answer, and returns how many tests ran line 2.
pub fn question(bytes: &[u8]) -> Result<usize> {
    let record = RecordFile::open(bytes)?.read()?;
    record.mappings();
    record.merges();
    record.minimize(|_, _| true)?;
    Ok(record.who_ran_lines(|_| true, 2..=2)?.unwrap_or_default().len())
}

pub fn plain_chunks() -> Vec<Vec<u8>> {
    let (mut rest, mut chunks) = (&STORED[HEADER_BYTES..], Vec::new());
    while let Ok(size) = leb128::read::unsigned(&mut rest) {
        let mut plain = Vec::new();
        let packed = rest.split_off(..size as usize).unwrap();
        ZlibDecoder::new(packed).read_to_end(&mut plain).unwrap();
        chunks.push(plain);
    }
    chunks
}

pub fn with_chunks(chunks: &[Vec<u8>]) -> Vec<u8> {
    let mut bytes = STORED[..HEADER_BYTES].to_vec();
    for chunk in chunks {
        let mut encoder = ZlibEncoder::new(Vec::new(), Compression::none());
        encoder.write_all(chunk).unwrap();
        let packed = encoder.finish().unwrap();
        leb128::write::unsigned(&mut bytes, packed.len() as u64).unwrap();
        bytes.extend(packed);
    }
    bytes
}
