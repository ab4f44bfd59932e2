//! Files and their mappings.

use core::ffi::CStr;
use core::mem::{self, MaybeUninit};
use core::ops::{Deref, Range};
use core::ptr::{self, NonNull};

use libc::{MADV_POPULATE_READ, c_int};

use super::{free, last_error, page_size, retry};
use crate::block;
use crate::buffer::Buffer;
use crate::bytes::{after, part, round_up};
use crate::error::{Error, Result};
use crate::sys::{Access, FileKind, Status};
use crate::text::{Short, Text};

/// Descriptors below this are left to the program, which may count on getting the lowest. From 64
/// on, the kernel would have to grow its table.
const FIRST_KEPT: c_int = 48;

/// An open descriptor, which is all that the system calls on it need to be sound.
pub struct File {
    pub(super) descriptor: c_int,
    /// It is not this value's to close, and other processes may have it too.
    pub(super) borrowed: bool,
}

impl File {
    pub fn open(path: &CStr, access: Access) -> Result<Self> {
        let flags = match access {
            Access::Read => libc::O_RDONLY,
            Access::Update => libc::O_RDWR,
            Access::Create => libc::O_RDWR | libc::O_CREAT,
        };
        Self::open_with(path, flags)
    }

    pub(super) fn open_with(path: &CStr, flags: c_int) -> Result<Self> {
        let flags = flags | libc::O_CLOEXEC | libc::O_NOCTTY;
        // SAFETY: the path is a C string.
        let file =
            Self::own(retry(|| unsafe { libc::open(path.as_ptr(), flags, 0o666) } as isize)?);
        // If the program closed stderr, its messages and ours must not land in the profile.
        if file.descriptor <= 2 { file.duplicate(3) } else { Ok(file) }
    }

    pub fn reopen(descriptor: u32) -> Result<Self> {
        let path: &mut Text = &mut Short::new();
        path.push(b"/proc/self/fd/").push_decimal(descriptor.into());
        Self::open(path.c_str()?, Access::Update).or_else(|error| {
            // A sandbox may hide /proc. The descriptor will do, unless it writes only at the end.
            let file = Self::borrow(descriptor);
            // SAFETY: this command takes no argument.
            let flags = unsafe { libc::fcntl(file.descriptor, libc::F_GETFL) };
            if flags & libc::O_APPEND != 0 { Err(error) } else { Ok(file) }
        })
    }

    fn own(descriptor: usize) -> Self {
        Self { descriptor: descriptor as c_int, borrowed: false }
    }

    pub fn borrow(descriptor: u32) -> Self {
        Self { descriptor: descriptor as c_int, borrowed: true }
    }

    /// A descriptor of this file that stays open until [`Self::close`].
    pub fn keep(&self) -> Result<u32> {
        let copy = self.duplicate(FIRST_KEPT).or_else(|_| self.duplicate(3))?;
        Ok(mem::ManuallyDrop::new(copy).descriptor as u32)
    }

    /// Closes even a borrowed descriptor.
    pub fn close(mut self) {
        self.borrowed = false;
    }

    fn duplicate(&self, lowest: c_int) -> Result<Self> {
        // SAFETY: this command takes a number.
        retry(|| unsafe { libc::fcntl(self.descriptor, libc::F_DUPFD_CLOEXEC, lowest) } as isize)
            .map(Self::own)
    }

    pub fn status(&self) -> Result<Status> {
        status(self.descriptor, c"", libc::AT_EMPTY_PATH)
    }

    pub fn write_at(&self, mut offset: usize, mut bytes: &[u8]) -> Result {
        while !bytes.is_empty() {
            let (start, len, at) = (bytes.as_ptr().cast(), bytes.len(), offset as libc::off_t);
            // SAFETY: the pointer and the length are a slice's.
            match retry(|| unsafe { libc::pwrite(self.descriptor, start, len, at) })? {
                0 => return Err(Error::system(libc::ENOSPC as u16)),
                written => (offset, bytes) = (offset + written, after(bytes, written)),
            }
        }
        Ok(())
    }

    /// As much as there is to read, which is nothing on failure.
    pub fn read_at<'a>(&self, offset: u64, buffer: &'a mut [u8]) -> &'a [u8] {
        let (start, len) = (buffer.as_mut_ptr().cast(), buffer.len());
        // SAFETY: the pointer and the length are a slice's.
        let read =
            retry(|| unsafe { libc::pread(self.descriptor, start, len, offset as libc::off_t) });
        part(buffer, 0..read.unwrap_or(0))
    }

    pub fn set_len(&self, len: usize) -> Result {
        // SAFETY: takes no pointer.
        retry(|| unsafe { libc::ftruncate(self.descriptor, len as libc::off_t) } as isize).map(drop)
    }

    pub fn view(&self, len: usize) -> Result<View> {
        if len <= block::SMALL {
            let mut copy = Buffer::new();
            copy.resize(len, 0)?;
            if self.read_at(0, &mut copy).len() == len {
                return Ok(View::Copied(copy));
            }
        }
        let mapping = self.map(0..len, libc::PROT_READ)?;
        // A page that cannot be read, such as a hole in a full tmpfs, would raise SIGBUS when
        // touched. This makes it an error, on Linux 5.14 and later.
        // SAFETY: the range is the mapping, and this advice changes none of its bytes.
        let result =
            unsafe { libc::madvise(mapping.start.as_ptr().cast(), len, MADV_POPULATE_READ) };
        if result != 0 && last_error() == Error::system(libc::EFAULT as u16) {
            return Err(Error::system(libc::EIO as u16));
        }
        Ok(View::Mapped(mapping))
    }

    /// `range` starts on a page.
    pub fn share(&self, range: Range<usize>) -> Result<Shared> {
        self.map(range, libc::PROT_READ | libc::PROT_WRITE).map(Shared)
    }

    fn map(&self, range: Range<usize>, protection: c_int) -> Result<Mapping> {
        let (offset, len) = (range.start as libc::off_t, range.len());
        // SAFETY: a new mapping disturbs nothing.
        let start = unsafe {
            libc::mmap(ptr::null_mut(), len, protection, libc::MAP_SHARED, self.descriptor, offset)
        };
        let start = NonNull::new(start.cast()).filter(|_| start != libc::MAP_FAILED);
        Ok(Mapping { start: start.ok_or_else(last_error)?, len })
    }
}

impl Drop for File {
    fn drop(&mut self) {
        if !self.borrowed {
            // SAFETY: the descriptor is this value's own.
            unsafe { libc::close(self.descriptor) };
        }
    }
}

fn status(from: c_int, path: &CStr, flags: c_int) -> Result<Status> {
    let mut stat = MaybeUninit::uninit();
    // SAFETY: the path is a C string, and the other pointer is to room for a `stat`.
    retry(|| unsafe { libc::fstatat(from, path.as_ptr(), stat.as_mut_ptr(), flags) } as isize)?;
    // SAFETY: the call succeeded, so it filled `stat`.
    let stat = unsafe { stat.assume_init() };
    let kind = match stat.st_mode & libc::S_IFMT {
        libc::S_IFREG => FileKind::Regular,
        libc::S_IFIFO => FileKind::Pipe,
        _ => FileKind::Other,
    };
    let (len, deleted) = (stat.st_size as usize, stat.st_nlink == 0);
    Ok(Status { len, kind, deleted, id: (stat.st_dev, stat.st_ino) })
}

pub fn status_at(path: &CStr) -> Result<Status> {
    status(libc::AT_FDCWD, path, 0)
}

pub fn create_directory(path: &CStr, mode: u32) {
    // SAFETY: the path is a C string.
    unsafe { libc::mkdir(path.as_ptr(), mode) };
}

pub fn delete(path: &CStr) {
    // SAFETY: the path is a C string.
    unsafe { libc::unlink(path.as_ptr()) };
}

/// Unlike a kill, `RLIMIT_FSIZE` cuts a write short at any byte.
pub fn check_size_limit(end: usize) -> Result {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
    // SAFETY: the pointer is to an `rlimit`.
    unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
    (end as u64 <= limit.rlim_cur).then_some(()).ok_or(Error::system(libc::EFBIG as u16))
}

pub struct Mapping {
    start: NonNull<u8>,
    len: usize,
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the mapping is this value's own.
        unsafe { free(self.start, self.len) };
    }
}

/// A file's bytes, for reading under its lock.
pub enum View {
    /// Cheaper for a small file.
    Copied(Buffer<u8>),
    Mapped(Mapping),
}

impl Deref for View {
    type Target = [u8];
    fn deref(&self) -> &[u8] {
        match self {
            Self::Copied(bytes) => bytes,
            // SAFETY: the mapping is readable. The lock keeps other writers out, and this one does
            // not read again what it has written.
            Self::Mapped(Mapping { start, len }) => unsafe {
                core::slice::from_raw_parts(start.as_ptr(), *len)
            },
        }
    }
}

/// Part of a file, for the program to count in.
pub struct Shared(Mapping);

impl Shared {
    /// Leaves it mapped for good, and returns its address.
    pub fn keep(self) -> usize {
        mem::ManuallyDrop::new(self).0.start.as_ptr() as usize
    }

    /// Moves it to `address`, in place of what is there.
    ///
    /// # Safety
    /// Those pages hold nothing but counts.
    pub unsafe fn cover(self, address: usize) -> Result {
        let (start, len) = (self.0.start.as_ptr().cast(), round_up(self.0.len, page_size()));
        let flags = libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED;
        // SAFETY: the source is this mapping, and the caller vouches for the target.
        if unsafe { libc::mremap(start, len, len, flags, address) } == libc::MAP_FAILED {
            return Err(last_error());
        }
        mem::forget(self);
        Ok(())
    }
}
