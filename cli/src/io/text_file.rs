//! The small text files that steer a command: lists, response files and remappings.

use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::read;

/// Room for the paths of a million files.
const MAX_BYTES: u64 = 256 << 20;

/// The text of `path`, or of stdin for `-`. A byte-order mark says that it is UTF-16, as from
/// PowerShell. Without one its bytes stay as they are, since paths need not be UTF-8.
pub fn read(path: &Path) -> Result<Vec<u8>> {
    read_up_to(path, MAX_BYTES)
}

/// As [`read`], for text that is an input, and may be as large as any.
pub fn read_large(path: &Path) -> Result<Vec<u8>> {
    read_up_to(path, profmill_analyzer::limits::MAX_INPUT_BYTES)
}

fn read_up_to(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let read = || {
        let mut decoder = DecodeReaderBytesBuilder::new();
        let decoder = decoder.utf8_passthru(true).strip_bom(true).build(read::open(path)?);
        let (mut decoder, mut text) = (BufReader::new(decoder).take(limit + 1), Vec::new());
        decoder.read_until(0, &mut text)?;
        ensure!(
            text.last() != Some(&0),
            "it is binary, or UTF-16 with no byte-order mark; save it as UTF-8"
        );
        ensure!(text.len() as u64 <= limit, "it is over the limit of {} MiB", limit >> 20);
        Ok(text)
    };
    read().with_context(|| path.display().to_string())
}
