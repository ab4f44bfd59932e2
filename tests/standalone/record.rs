//! A test record that is cut short or damaged gets an error, and never a panic.

use std::io::{Read, Write};

use flate2::Compression;
use flate2::read::ZlibDecoder;
use flate2::write::ZlibEncoder;
use profmill_analyzer::Result;
use profmill_analyzer::record::RecordFile;

const HEADER_BYTES: usize = 20;

fn stored() -> Vec<u8> {
    std::fs::read(profmill_tests::root().join("tests/stored/tested/records/1/tests.record"))
        .unwrap()
}

/// Asks a record all that it can answer, and returns how many tests ran line 2.
fn question(bytes: &[u8]) -> Result<usize> {
    let record = RecordFile::open(bytes)?.read()?;
    record.mappings();
    record.merges();
    record.minimize(|_, _| true)?;
    Ok(record.who_ran_lines(|_| true, 2..=2)?.unwrap_or_default().len())
}

fn plain_chunks(mut rest: &[u8]) -> Vec<Vec<u8>> {
    let mut chunks = Vec::new();
    while let Ok(size) = leb128::read::unsigned(&mut rest) {
        let mut plain = Vec::new();
        let packed = rest.split_off(..size as usize).unwrap();
        ZlibDecoder::new(packed).read_to_end(&mut plain).unwrap();
        chunks.push(plain);
    }
    chunks
}

fn with_chunks(header: &[u8], chunks: &[Vec<u8>]) -> Vec<u8> {
    let mut bytes = header.to_vec();
    for chunk in chunks {
        let mut encoder = ZlibEncoder::new(Vec::new(), Compression::none());
        encoder.write_all(chunk).unwrap();
        let packed = encoder.finish().unwrap();
        leb128::write::unsigned(&mut bytes, packed.len() as u64).unwrap();
        bytes.extend(packed);
    }
    bytes
}

#[test]
fn a_record_cut_anywhere_is_refused() {
    let whole = stored();
    assert_eq!(question(&whole).unwrap(), 2);
    for length in 0..whole.len() {
        assert!(question(&whole[..length]).is_err(), "{length} bytes were taken");
    }
}

/// The damage is inside the compression, where no checksum finds it.
#[test]
fn a_wrong_byte_gives_an_answer_or_an_error() {
    let whole = stored();
    let (header, rest) = whole.split_at(HEADER_BYTES);
    let chunks = plain_chunks(rest);
    assert_eq!(question(&with_chunks(header, &chunks)).unwrap(), 2);
    let mut refused = 0;
    // The first chunk is JSON, which a library parses.
    for (index, chunk) in chunks.iter().enumerate().skip(1) {
        for (offset, wrong) in (0..chunk.len()).flat_map(|at| [0, 3, 0x7f, 0xff].map(|b| (at, b))) {
            let mut damaged = chunks.clone();
            damaged[index][offset] = wrong;
            match question(&with_chunks(header, &damaged)) {
                Ok(tests) => assert!(tests <= 3),
                Err(_) => refused += 1,
            }
        }
    }
    assert!(refused > 0);
}
