//! gzip and zstd, as streams whose errors are this crate's.

use std::io::{self, BufRead, Read};

use flate2::bufread::GzDecoder;
use ruzstd::decoding::errors::{FrameDecoderError, ReadFrameHeaderError};
use ruzstd::decoding::{BlockDecodingStrategy, FrameDecoder};

use crate::error::{Error, error};

/// How a file may be compressed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    /// gzip, as RFC 1952 defines it.
    Gzip,
    /// zstd, as RFC 8878 defines it.
    Zstd,
}

impl Compression {
    pub(super) fn of(head: &[u8]) -> Option<Self> {
        match head {
            [0x1f, 0x8b, ..] => Some(Self::Gzip),
            // The second is a frame that decoders skip, which pzstd writes first.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Some(Self::Zstd),
            _ => None,
        }
    }

    pub(super) fn decoder<'a>(self, stored: &'a mut dyn BufRead) -> Decoder<'a> {
        let (name, stream): (_, Box<dyn Read>) = match self {
            Self::Gzip => ("gzip", Box::new(GzipMembers(Some(GzDecoder::new(stored))))),
            Self::Zstd => ("zstd", Box::new(Frames { stored, frame: None })),
        };
        Decoder { name, stream, failure: None }
    }
}

pub(super) struct Decoder<'a> {
    name: &'static str,
    stream: Box<dyn Read + 'a>,
    /// Given again on each later read, so that no caller takes a damaged stream for a whole one.
    failure: Option<Error>,
}

impl Read for Decoder<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if let Some(failure) = &self.failure {
            return Err(io::Error::other(failure.clone()));
        }
        self.stream.read(buffer).map_err(|cause| {
            let name = self.name;
            let failure = match (cause.kind(), cause.downcast::<Error>()) {
                (_, Ok(error)) => error,
                (io::ErrorKind::UnexpectedEof, _) => {
                    error!(Truncated, "truncated: its {name} stream ends early")
                }
                (_, Err(cause)) => {
                    error!(Damaged, "damaged: its {name} stream does not decompress ({cause})")
                }
            };
            io::Error::other(self.failure.insert(failure).clone())
        })
    }
}

/// Passes over the zeros with which tar pads what it writes to a pipe, and tells whether more follows.
fn has_more(stored: &mut dyn BufRead) -> io::Result<bool> {
    loop {
        let ready = stored.fill_buf()?;
        match ready.iter().take_while(|&&byte| byte == 0).count() {
            0 => return Ok(!ready.is_empty()),
            zeros => stored.consume(zeros),
        }
    }
}

/// All the members of a gzip file. The library's reader for those takes padding for a bad member.
struct GzipMembers<'a>(Option<GzDecoder<&'a mut dyn BufRead>>);

impl Read for GzipMembers<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = &mut self.0 {
            let count = member.read(buffer)?;
            if count > 0 || buffer.is_empty() {
                return Ok(count);
            }
            let is_followed = has_more(member.get_mut())?;
            self.0 =
                self.0.take().filter(|_| is_followed).map(|done| GzDecoder::new(done.into_inner()));
        }
        Ok(0)
    }
}

/// All the frames of a zstd file. The library's own reader stops after the first, and checks no sum.
struct Frames<'a> {
    stored: &'a mut dyn BufRead,
    frame: Option<FrameDecoder>,
}

impl Frames<'_> {
    fn start_frame(&mut self) -> io::Result<()> {
        let mut frame = FrameDecoder::new();
        match frame.init(&mut self.stored) {
            Ok(()) => self.frame = Some(frame),
            Err(FrameDecoderError::ReadFrameHeaderError(ReadFrameHeaderError::SkipFrame {
                length,
                ..
            })) => {
                if io::copy(&mut self.stored.take(length.into()), &mut io::sink())? < length.into()
                {
                    return Err(io::ErrorKind::UnexpectedEof.into());
                }
            }
            Err(cause) => return Err(self.explain(cause)),
        }
        Ok(())
    }

    fn explain(&mut self, cause: FrameDecoderError) -> io::Error {
        match self.stored.fill_buf() {
            Ok([]) => io::ErrorKind::UnexpectedEof.into(),
            Ok(_) => io::Error::other(cause),
            Err(error) => error,
        }
    }
}

impl Read for Frames<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            match &mut self.frame {
                None if !has_more(self.stored)? => return Ok(0),
                None => self.start_frame()?,
                Some(frame) if frame.can_collect() > 0 => return frame.read(buffer),
                Some(frame) if frame.is_finished() => {
                    let stored_sum = frame.get_checksum_from_data();
                    if stored_sum.is_some() && stored_sum != frame.get_calculated_checksum() {
                        return Err(io::Error::other("the checksum is wrong"));
                    }
                    self.frame = None;
                }
                Some(frame) => {
                    let one_block = BlockDecodingStrategy::UptoBlocks(1);
                    let decoded = frame.decode_blocks(&mut self.stored, one_block);
                    decoded.map_err(|cause| self.explain(cause))?;
                }
            }
        }
    }
}
