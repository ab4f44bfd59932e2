//! What HIP loads code from: a code object, a bundle of them, or a compressed bundle.

use core::ffi::{c_int, c_ulong};

use super::function::{Function, call};
use super::{bundle, elf};
use crate::buffer::Buffer;
use crate::bytes::{after, u16_at, u32_at, u64_at};
use crate::error::{Error, Result};
use crate::sys::library::Library;

const COMPRESSED: &[u8] = b"CCOB";

#[derive(Clone, Copy)]
pub struct Image<'a>(&'a [u8]);

impl<'a> Image<'a> {
    pub fn of(bytes: &'a [u8]) -> Self {
        Self(bytes)
    }

    /// HIP passes images without their size, so this follows their headers to the end.
    /// An unknown kind of image comes out empty.
    ///
    /// # Safety
    /// `start` is a whole image that HIP accepts, and outlives the result.
    pub unsafe fn at(start: *const u8) -> Self {
        // SAFETY: each size is one that the headers so far say the image has.
        let first = |size| unsafe { core::slice::from_raw_parts(start, size) };
        Self(first(match first(4) {
            elf::MAGIC => elf::size(&first),
            COMPRESSED => {
                Compressed::parse(first(Compressed::LARGEST_HEADER)).map_or(0, |it| it.end)
            }
            b"__CL" if first(bundle::MAGIC.len()) == bundle::MAGIC => bundle::size(&first),
            _ => 0,
        }))
    }

    /// Finds the system's decompressor if it will be needed. See [`super::api::prepare`].
    pub fn prepare(self) {
        if let Some(header) = Compressed::parse(self.0).filter(|_| self.0.starts_with(COMPRESSED)) {
            header.decompressor().address();
        }
    }

    /// The code object that HIP picks for `architecture`. It may lie in `room`.
    pub fn code_object<'b>(self, architecture: &[u8], room: &'b mut Buffer<u8>) -> Result<&'b [u8]>
    where
        'a: 'b,
    {
        let mut bytes: &[u8] = self.0;
        if bytes.starts_with(COMPRESSED) {
            Compressed::parse(bytes).ok_or(Error::UNKNOWN_IMAGE)?.expand(bytes, room)?;
            bytes = room;
        }
        if bytes.starts_with(bundle::MAGIC) {
            bytes = bundle::entry_for(bytes, architecture).ok_or(Error::UNKNOWN_IMAGE)?;
        }
        bytes.starts_with(elf::MAGIC).then_some(bytes).ok_or(Error::UNKNOWN_IMAGE)
    }
}

/// The header that `--offload-compress` writes.
struct Compressed {
    zstd: bool,
    start: usize,
    end: usize,
    plain_size: usize,
}

impl Compressed {
    const LARGEST_HEADER: usize = 32;

    fn parse(bytes: &[u8]) -> Option<Self> {
        let (start, end, plain_size) = match u16_at(bytes, 4) {
            2 => (24, u32_at(bytes, 8), u32_at(bytes, 12)),
            3 => (32, u64_at(bytes, 8) as usize, u64_at(bytes, 16) as usize),
            _ => return None,
        };
        Some(Self { zstd: u16_at(bytes, 6) == 1, start, end, plain_size })
    }

    fn decompressor(&self) -> &'static Function {
        static ZSTD: Function = Function::new(|| Library::decompressor(true), "ZSTD_decompress\0");
        static ZLIB: Function = Function::new(|| Library::decompressor(false), "uncompress\0");
        if self.zstd { &ZSTD } else { &ZLIB }
    }

    fn expand(&self, bytes: &[u8], out: &mut Buffer<u8>) -> Result {
        let packed = after(bytes.get(..self.end).ok_or(Error::UNKNOWN_IMAGE)?, self.start);
        out.resize(self.plain_size, 0)?;
        let (to, room, from, size) = (out.as_mut_ptr(), out.len(), packed.as_ptr(), packed.len());
        // SAFETY: the types are those of the libraries' headers, and the sizes those of the slices.
        let whole = unsafe {
            if self.zstd {
                call!(self.decompressor(), (to => *mut u8, room => usize,
                    from => *const u8, size => usize) -> usize)
                .map(|filled| filled == room)
            } else {
                call!(self.decompressor(), (to => *mut u8, &mut (room as _) => &mut c_ulong,
                    from => *const u8, size as _ => c_ulong) -> c_int)
                .map(|status| status == 0)
            }
        };
        whole.or(Err(Error::NO_DECOMPRESSOR))?.then_some(()).ok_or(Error::UNKNOWN_IMAGE)
    }
}
