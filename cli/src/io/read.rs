//! Reads one file that is wanted as it stands.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use profmill_analyzer::input::{self, Content, HEAD_BYTES, identify};
use profmill_analyzer::limits::{MAX_INPUT_BYTES, check_input_size};
use profmill_analyzer::{Error, Format, Result};

pub const STDIO: &str = "-";

/// `path`, or stdin for `-`.
pub fn open(path: &Path) -> io::Result<Box<dyn Read>> {
    Ok(if path.as_os_str() == STDIO { Box::new(io::stdin()) } else { Box::new(File::open(path)?) })
}

/// The bytes of `path`, or of stdin for `-`. Of a file that is of no use to any command, such as
/// `/dev/zero`, there are only the first, which are enough to say so.
pub fn whole(path: &Path) -> Result<Vec<u8>> {
    let unreadable = |cause| Error::unreadable(&cause);
    let (mut file, mut bytes) = (open(path).map_err(unreadable)?, Vec::new());
    file.by_ref().take(HEAD_BYTES as u64).read_to_end(&mut bytes).map_err(unreadable)?;
    if !matches!(identify("", &bytes), Content::Zeros | Content::Other(_) | Content::BadProfile(_))
    {
        let size = path.metadata().map_or(0, |metadata| metadata.len());
        check_input_size(size)?;
        bytes.reserve(size as usize);
        file.take(MAX_INPUT_BYTES).read_to_end(&mut bytes).map_err(unreadable)?;
        check_input_size(bytes.len() as u64)?;
    }
    Ok(bytes)
}

/// A pipe can be read only once, so it is not looked at. Whoever reads a whole file reports why it
/// cannot be read.
fn peek(path: &Path) -> Option<File> {
    (path.as_os_str() != STDIO && path.is_file()).then(|| File::open(path).ok())?
}

/// The bytes that tell what a file is.
pub fn start(path: &Path) -> Vec<u8> {
    let mut head = Vec::with_capacity(HEAD_BYTES);
    _ = peek(path).map(|file| file.take(HEAD_BYTES as u64).read_to_end(&mut head));
    head
}

/// What a file is or, if it is compressed, what is inside.
pub fn sniff(path: &Path) -> Option<Content> {
    input::sniff(&path.to_string_lossy(), peek(path)?).ok()
}

/// Whether `path` is an executable or a library.
pub fn is_binary(path: &Path) -> bool {
    profmill_analyzer::is_binary(&start(path))
}

/// The file at `path` and its size, if it is an indexed profile, which need not be read at once.
pub fn open_indexed(path: &Path) -> Option<(File, u64)> {
    let is_indexed = identify("", &start(path)) == Content::Profile(Format::Indexed);
    let file = is_indexed.then(|| File::open(path).ok())??;
    let size = file.metadata().ok()?.len();
    Some((file, size))
}
