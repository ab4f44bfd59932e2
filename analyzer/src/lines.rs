//! Line-based text as people save it.

use crate::error::{Error, error};

/// The lines of `text` that say something, trimmed, with their numbers.
/// Blank lines, `#` comments and a byte-order mark are passed over.
pub fn content_lines(text: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
    let lines = numbered_lines(text).map(|(number, line)| (number, line.trim_ascii_start()));
    lines.filter(|(_, line)| !line.is_empty() && !line.starts_with(b"#"))
}

/// Every line of `text` with its number, less any white space at its end.
pub(crate) fn numbered_lines(text: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
    let ends =
        memchr::memchr2_iter(b'\n', b'\r', text).filter(|&at| !text[at..].starts_with(b"\r\n"));
    let mut start = 0;
    let line = move |end: usize| text[std::mem::replace(&mut start, end + 1)..end].trim_ascii_end();
    (1..).zip(ends.chain([text.len()]).map(line))
}

/// A decimal number that is the whole of `text`.
pub(crate) fn decimal(text: &[u8]) -> Option<u64> {
    let digit = |number: u64, byte: &u8| {
        number.checked_mul(10)?.checked_add(char::from(*byte).to_digit(10)?.into())
    };
    text.iter().try_fold(0, digit).filter(|_| !text.is_empty())
}

/// An error for a line that is not what the format has there.
#[cold]
pub(crate) fn unexpected((number, line): (usize, &[u8]), expected: &str) -> Error {
    let start = String::from_utf8_lossy(&line[..line.len().min(60)]);

    error!(Damaged, "line {number}: expected {expected}, found {start:?}")
}
