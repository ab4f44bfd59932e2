//! Inflates uploads within the limits, which are tighter than the analyzer's own.

use std::io::{ErrorKind, Read};

use bytes::Bytes;
use flate2::bufread::MultiGzDecoder;
use parking_lot::MutexGuard;
use profmill_analyzer::{Cause, DETECT_BYTES, Result};

use crate::Service;
use crate::error::refusal;
use crate::limits::{LARGE_BYTES, MAX_INFLATION, MAX_UPLOAD_BYTES};
use crate::sum::check_start;

const GZIP_MAGIC: &[u8] = b"\x1f\x8b";

/// The right to hold one upload in memory. Only one at a time may be large.
pub(crate) struct Room<'a> {
    service: &'a Service,
    large: Option<MutexGuard<'a, ()>>,
}

pub(crate) fn check_size(size: u64) -> Result<()> {
    if size > MAX_UPLOAD_BYTES {
        let reason = format!("it is over the limit of {} GiB", MAX_UPLOAD_BYTES >> 30);
        return Err(refusal(Cause::TooLarge, reason));
    }
    Ok(())
}

impl Service {
    pub(crate) fn room_for(&self, size: u64) -> Room<'_> {
        let mut room = Room { service: self, large: None };
        room.grow(size);
        room
    }
}

impl Room<'_> {
    fn grow(&mut self, size: u64) {
        if size > LARGE_BYTES && self.large.is_none() {
            self.large = Some(self.service.large_upload.lock());
        }
    }

    pub fn unpack(&mut self, upload: Bytes) -> Result<Bytes> {
        if !upload.starts_with(GZIP_MAGIC) {
            return Ok(upload);
        }
        let limit = (upload.len() as u64 * MAX_INFLATION).clamp(LARGE_BYTES, MAX_UPLOAD_BYTES);
        let mut decoder = MultiGzDecoder::new(&upload[..]);
        let mut plain = Vec::new();
        let mut inflate_to = |size: u64, plain: &mut Vec<u8>| {
            let read = decoder.by_ref().take(size - plain.len() as u64).read_to_end(plain);
            read.map_err(|error| {
                let cut = error.kind() == ErrorKind::UnexpectedEof;
                let cause = if cut { Cause::Truncated } else { Cause::Damaged };
                refusal(cause, format!("its gzip stream does not decompress: {error}"))
            })
        };
        inflate_to(DETECT_BYTES as u64, &mut plain)?;
        if plain.starts_with(GZIP_MAGIC) {
            return Err(refusal(Cause::NotAProfile, "it is gzipped twice"));
        }
        check_start(&plain)?;
        inflate_to(LARGE_BYTES + 1, &mut plain)?;
        self.grow(plain.len() as u64);
        inflate_to(limit + 1, &mut plain)?;
        check_size(plain.len() as u64)?;
        if plain.len() as u64 > limit {
            let reason = format!("it inflates more than {MAX_INFLATION} times; send it plain");
            return Err(refusal(Cause::TooLarge, reason));
        }
        Ok(plain.into())
    }
}
