//! Reads inputs into memory. Mapping them is no faster, and a mapped file that shrinks
//! kills the process.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::Context;
use profmill_analyzer::counters::indexed;
use profmill_analyzer::limits::MAX_INPUT_BYTES;
use profmill_analyzer::{
    Cause, Correlator, DETECT_BYTES, Error, Format, ProfileFile, Result, check_input_size,
    check_input_start,
};

pub const STDIO: &str = "-";

/// Looks at the first bytes of a file, to refuse it before the rest is read.
pub type StartCheck = fn(&[u8]) -> Result<()>;

/// Memory that serves one input after another.
#[derive(Default)]
pub struct Buffer(Vec<u8>);

impl Buffer {
    /// The bytes of `path`, or of stdin for `-`.
    pub fn read(&mut self, path: &Path, check_start: StartCheck) -> Result<&[u8]> {
        if path.as_os_str() == STDIO {
            return self.read_stream(io::stdin(), check_start);
        }
        let file = File::open(path).map_err(unreadable)?;
        let metadata = file.metadata().map_err(unreadable)?;
        if metadata.is_file() {
            self.read_sized(file, metadata.len(), check_start)
        } else {
            self.read_stream(file, check_start)
        }
    }

    fn read_stream(&mut self, mut stream: impl Read, check_start: StartCheck) -> Result<&[u8]> {
        self.0.clear();
        stream.by_ref().take(DETECT_BYTES as u64).read_to_end(&mut self.0).map_err(unreadable)?;
        check_start(&self.0)?;
        stream.take(MAX_INPUT_BYTES + 1).read_to_end(&mut self.0).map_err(unreadable)?;
        check_input_size(self.0.len() as u64)?;
        Ok(&self.0)
    }

    /// Asks for one byte more than `size`, so that one call also shows that the file has not grown.
    fn read_sized(
        &mut self,
        mut file: impl Read,
        size: u64,
        check_start: StartCheck,
    ) -> Result<&[u8]> {
        check_input_size(size)?;
        let size = size as usize;
        let mut filled = 0;
        if self.0.len() <= size {
            let mut head = Vec::new();
            filled = file
                .by_ref()
                .take(DETECT_BYTES.min(size) as u64)
                .read_to_end(&mut head)
                .map_err(unreadable)?;
            check_start(&head)?;
            // The spare room saves growing again for each slightly larger run of one program.
            self.0 = vec![0; size + size / 16 + 1];
            self.0[..filled].copy_from_slice(&head);
        }
        while filled < size {
            match file.read(&mut self.0[filled..=size]).map_err(unreadable)? {
                0 => break,
                count => filled += count,
            }
        }
        if filled != size {
            let change = if filled < size { "shrank" } else { "grew" };
            let message =
                format!("it {change} while it was being read; wait for its program to end");
            return Err(Error::new(Cause::Truncated, message));
        }
        Ok(&self.0[..size])
    }
}

/// The bytes of `path`, or of stdin for `-`.
pub fn whole(path: &Path, check_start: StartCheck) -> Result<Vec<u8>> {
    let mut buffer = Buffer::default();
    let size = buffer.read(path, check_start)?.len();
    buffer.0.truncate(size);
    Ok(buffer.0)
}

/// The bytes that tell a file's format. There are none for a pipe, which is left unread.
pub fn start(path: &Path) -> Vec<u8> {
    let mut head = Vec::new();
    if path.as_os_str() != STDIO && path.is_file() {
        // Whoever reads the whole file reports why it cannot be read.
        _ = File::open(path).and_then(|file| file.take(DETECT_BYTES as u64).read_to_end(&mut head));
    }
    head
}

/// Whether `path` is an executable or a library.
pub fn is_binary(path: &Path) -> bool {
    profmill_analyzer::is_binary(&start(path))
}

/// The file at `path` and its size, if it is an indexed profile, which need not be read at once.
pub fn open_indexed(path: &Path) -> Option<(File, u64)> {
    let is_indexed = Format::detect(&start(path)) == Ok(Some(Format::Indexed));
    let file = is_indexed.then(|| File::open(path).ok())??;
    let size = file.metadata().ok()?.len();
    Some((file, size))
}

/// One profile as it stands in its file.
pub fn profile(path: &Path, correlators: Vec<Correlator>) -> anyhow::Result<ProfileFile> {
    let read = match open_indexed(path) {
        Some((file, size)) => indexed::read_in_parallel(file, size),
        None => whole(path, check_input_start)
            .and_then(|bytes| profmill_analyzer::read(&bytes, correlators)),
    };
    read.with_context(|| path.display().to_string())
}

fn unreadable(cause: io::Error) -> Error {
    Error::new(Cause::Unreadable, format!("cannot read it: {cause}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_changes_size_after_it_was_measured_is_an_error() {
        let file = tempfile::NamedTempFile::new().unwrap();
        for (new_size, expected) in [(10, "shrank"), (5000, "shrank"), (9001, "grew")] {
            file.as_file().set_len(new_size).unwrap();
            let error = Buffer::default()
                .read_sized(file.reopen().unwrap(), 9000, |_| Ok(()))
                .map(drop)
                .unwrap_err();
            assert!(error.to_string().contains(expected), "{error}");
        }
    }
}
