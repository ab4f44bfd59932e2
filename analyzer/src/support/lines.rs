//! Line-based text as people save it.

use std::io::{self, Write};

use bstr::ByteSlice;

use crate::error::{Error, error};

/// A line of text, after its number.
pub type NumberedLine<'a> = (usize, &'a [u8]);

/// How many leading bytes must be printable in a file of text.
const START_BYTES: usize = 64;

/// Files that are not lines of text, though they start so: static libraries and a memory profile.
const LOOKALIKES: [&[u8]; 3] = [b"!<arch>\n", b"!<thin>\n", b"---\nHeapProfileRecords"];

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// Whether a file that starts with `head` is text, in any encoding that has ASCII in it.
pub(crate) fn is_text(head: &[u8]) -> bool {
    let is_printable = |&byte: &u8| byte != 0xff && (byte >= b' ' || byte.is_ascii_whitespace());
    head.first() != Some(&0x81)
        && head.iter().take(START_BYTES).all(is_printable)
        && !LOOKALIKES.iter().any(|start| head.starts_with(start))
}

/// The lines of `text` that say something, trimmed, with their numbers.
/// Blank lines, `#` comments and byte-order marks are passed over.
pub fn content_lines(text: &[u8]) -> impl Iterator<Item = NumberedLine<'_>> {
    let lines = numbered_lines(text).map(|(number, line)| (number, line.trim_ascii_start()));
    lines.filter(|(_, line)| !line.is_empty() && !line.starts_with(b"#"))
}

/// Every line of `text` with its number, less any white space at its end.
pub(crate) fn numbered_lines(text: &[u8]) -> impl Iterator<Item = NumberedLine<'_>> {
    let ends =
        memchr::memchr2_iter(b'\n', b'\r', text).filter(|&at| !text[at..].starts_with(b"\r\n"));
    let mut start = 0;
    let line = move |end: usize| text[std::mem::replace(&mut start, end + 1)..end].trim_ascii_end();
    // Files that were joined with `cat` have a mark each.
    let lines = ends.chain([text.len()]).map(line);
    (1..).zip(lines.map(|mut line| {
        while let Some(rest) = line.strip_prefix(BYTE_ORDER_MARK) {
            line = rest;
        }
        line
    }))
}

/// The text formats have no quoting, so a name that would be read back as something else is
/// refused. `misread` says whether it would be in the place where it is to stand.
pub(crate) fn check_name(name: &[u8], misread: bool) -> io::Result<()> {
    if misread
        || name.first().is_none_or(u8::is_ascii_whitespace)
        || memchr::memchr2(b'\n', b'\r', name).is_some()
    {
        let message = format!("the text format cannot hold the name {:?}", name.as_bstr());
        return Err(io::Error::other(message));
    }
    Ok(())
}

/// Whether a reader would pass over some of `name` if it started a line.
pub(crate) fn is_passed_over(name: &[u8]) -> bool {
    name.starts_with(b"#") || name.starts_with(BYTE_ORDER_MARK)
}

/// Formats are told by their first bytes. If those that `write_start` writes would not pass for
/// text, as with a name that has a control character, this puts a comment in their place.
pub(crate) fn guard_start(
    out: &mut impl Write,
    write_start: impl FnOnce(&mut &mut [u8]) -> io::Result<()>,
) -> io::Result<()> {
    let mut head = [b' '; START_BYTES];
    // The write fails once `head` is full. Any other error comes again in the real write.
    let _ = write_start(&mut &mut head[..]);
    if !is_text(&head) {
        out.write_all(
            b"# This comment lets the file start as text, whatever bytes its names have.\n",
        )?;
    }
    Ok(())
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
pub(crate) fn unexpected((number, line): NumberedLine, expected: &str) -> Error {
    let start = String::from_utf8_lossy(&line[..line.len().min(60)]);

    error!(Damaged, "line {number}: expected {expected}, found {start:?}")
}
