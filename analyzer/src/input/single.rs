//! One file that is wanted as it stands, and not as part of a merge.

use std::borrow::Cow;
use std::io::{BufReader, Read};

use super::buffer::read_error;
use super::identify::{Content, HEAD_BYTES, identify};
use crate::account::format::Format;
use crate::account::kind::Family;
use crate::counters::profile::ProfileFile;
use crate::counters::raw::correlate::Correlators;
use crate::error::{Result, bail};
use crate::limits::check_input_size;
use crate::samples::{SampleFormat, Samples};
use crate::support::inflation::Inflation;
use crate::{counters, samples};

/// How much is decompressed between two looks at the size.
const STEP_BYTES: u64 = 1 << 20;

/// As [`identify`], but of a compressed file this says what is inside.
///
/// # Errors
///
/// Its first bytes cannot be read, or do not decompress.
pub fn sniff(path: &str, mut file: impl Read) -> Result<Content> {
    let head = read_head(&mut file)?;
    let content = identify(path, &head);
    let Content::Compressed(compression) = content else { return Ok(content) };
    let mut stored = BufReader::new(head.chain(file));
    Ok(identify(path, &read_head(&mut compression.decoder(&mut stored))?))
}

fn read_head(reader: &mut dyn Read) -> Result<Vec<u8>> {
    let mut head = Vec::with_capacity(HEAD_BYTES);
    reader.take(HEAD_BYTES as u64).read_to_end(&mut head).map_err(read_error)?;
    Ok(head)
}

/// The bytes of a profile that may be compressed.
///
/// # Errors
///
/// It does not decompress, is past the [`limits`](crate::limits), or has no profile inside.
pub fn decompress(stored: &[u8]) -> Result<Cow<'_, [u8]>> {
    let limit = Inflation::of(stored);
    decompress_within(stored, |size| check_input_size(size).and(limit.check(size, "it")))
}

/// As [`decompress`], but `allow` sets the limit. It hears of the size so far after each MiB.
///
/// # Errors
///
/// As [`decompress`], or what `allow` returns.
pub fn decompress_within(
    stored: &[u8],
    mut allow: impl FnMut(u64) -> Result<()>,
) -> Result<Cow<'_, [u8]>> {
    let Some(compression) = super::Compression::of(stored) else { return Ok(stored.into()) };
    let mut rest = stored;
    let mut decoder = compression.decoder(&mut rest);
    let mut plain = read_head(&mut decoder)?;
    // A large file of the wrong sort is refused before it is inflated. Text may yet prove right,
    // and the service takes lcov files.
    match identify("", &plain) {
        Content::Text | Content::Lcov => {}
        content => _ = content.format(&plain)?,
    }
    while decoder.by_ref().take(STEP_BYTES).read_to_end(&mut plain).map_err(read_error)? > 0 {
        allow(plain.len() as u64)?;
    }
    Ok(plain.into())
}

/// The bytes and the format of a profile that may be compressed, or `None` if it is empty.
///
/// # Errors
///
/// As [`decompress`], or it is of none of `families`.
pub fn open<'a>(stored: &'a [u8], families: &[Family]) -> Result<Option<(Cow<'a, [u8]>, Format)>> {
    let plain = decompress(stored)?;
    match identify("", &plain).format(&plain)? {
        Some(format) if !families.contains(&format.family()) => {
            Err(format.family().instead_of(families))
        }
        format => Ok(format.map(|format| (plain, format))),
    }
}

/// Reads an instrumentation profile of any format. A correlated one needs its binary.
///
/// # Errors
///
/// It is empty, damaged, past the [`limits`](crate::limits), or some other sort of file.
pub fn read(stored: &[u8], correlators: impl Into<Correlators>) -> Result<ProfileFile> {
    let Some((plain, format)) = open(stored, &[Family::Counters])? else {
        bail!(
            Truncated,
            "the file is empty: its program was probably killed before it wrote anything"
        );
    };
    counters::read(format, &plain, correlators.into(), &mut Inflation::of(stored))
}

/// Reads a sample profile of any format.
///
/// # Errors
///
/// It is damaged, past the [`limits`](crate::limits), or some other sort of file.
pub fn read_samples(stored: &[u8]) -> Result<(Samples, SampleFormat)> {
    let plain = decompress(stored)?;
    let format = match identify("", &plain) {
        // The reader names the line that is wrong.
        Content::Text | Content::Empty => Format::SampleText,
        content => content.format(&plain)?.unwrap_or(Format::SampleText),
    };
    if format.family() != Family::Samples {
        return Err(format.family().instead_of(&[Family::Samples]));
    }
    samples::read(format, &plain, &mut Inflation::of(stored))
}
