//! Keeps what an input inflates to in proportion to its size.

use std::borrow::Cow;
use std::io::{self, Read};

use flate2::bufread::MultiGzDecoder;

use crate::error::{Error, Result, bail, error};
use crate::format::{DETECT_BYTES, GZIP_MAGIC, check_input_size};
use crate::limits::{ANY_INFLATION_BYTES, MAX_INFLATION, MAX_INPUT_BYTES};

/// What one input has inflated to so far.
pub(crate) struct Inflation {
    most: u64,
    gunzipped: u64,
    names: u64,
}

impl Inflation {
    pub fn of(stored: &[u8]) -> Self {
        Self::of_size(stored.len())
    }

    pub fn of_size(stored: usize) -> Self {
        let most = (stored as u64 * MAX_INFLATION).max(ANY_INFLATION_BYTES);
        Self { most, gunzipped: 0, names: 0 }
    }

    /// The bytes that were inflated, also if the input was then refused.
    pub fn total(&self) -> u64 {
        self.gunzipped + self.names
    }

    /// Undoes any gzip compression. `detect` sees the first bytes, so that a large file of
    /// the wrong sort is refused before it is inflated.
    pub fn gunzip<'a, T>(
        &mut self,
        bytes: &'a [u8],
        detect: impl Fn(&[u8]) -> Result<T>,
    ) -> Result<(Cow<'a, [u8]>, T)> {
        if !bytes.starts_with(GZIP_MAGIC) {
            return Ok((bytes.into(), detect(bytes)?));
        }
        let mut decoder = MultiGzDecoder::new(bytes);
        let mut plain = Vec::new();
        decoder.by_ref().take(DETECT_BYTES as u64).read_to_end(&mut plain).map_err(gzip_error)?;
        if plain.starts_with(GZIP_MAGIC) {
            bail!(NotAProfile, "not a profile: it is gzipped twice");
        }
        let format = detect(&plain)?;
        let read = decoder.take(self.most.min(MAX_INPUT_BYTES)).read_to_end(&mut plain);
        self.gunzipped = plain.len() as u64;
        read.map_err(gzip_error)?;
        check_input_size(self.gunzipped)?;
        self.check(self.gunzipped, "it")?;
        Ok((plain.into(), format))
    }

    /// Asks to inflate `size` more bytes of names.
    pub fn add_names(&mut self, size: u64) -> Result<()> {
        self.check(self.names.saturating_add(size), "its names")?;
        self.names += size;
        Ok(())
    }

    fn check(&self, size: u64, what: &str) -> Result<()> {
        if size > self.most {
            bail!(
                TooLarge,
                "{what} would inflate over {MAX_INFLATION} times, to more than {} MiB",
                ANY_INFLATION_BYTES >> 20
            );
        }
        Ok(())
    }
}

fn gzip_error(cause: io::Error) -> Error {
    match cause.kind() {
        io::ErrorKind::UnexpectedEof => error!(Truncated, "truncated: its gzip stream ends early"),
        io::ErrorKind::OutOfMemory => error!(TooLarge, "it does not fit in memory once inflated"),
        _ => error!(Damaged, "damaged: its gzip stream does not decompress ({cause})"),
    }
}
