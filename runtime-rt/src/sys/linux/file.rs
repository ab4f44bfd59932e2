//! Files, their locks and their mappings.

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
use crate::sys::{Access, Status};
use crate::text::{Short, Text};

/// Owns a descriptor, which is all that the system calls on it need to be sound.
pub struct File(c_int);

impl File {
    pub fn open(path: &CStr, access: Access) -> Result<Self> {
        let flags = match access {
            Access::Read => libc::O_RDONLY,
            Access::Update => libc::O_RDWR,
            Access::Create => libc::O_RDWR | libc::O_CREAT,
        } | libc::O_CLOEXEC
            | libc::O_NOCTTY;
        // SAFETY: the path is a C string.
        let file = retry(|| unsafe { libc::open(path.as_ptr(), flags, 0o666) } as isize)?;
        let file = Self(file as c_int);
        // If the program closed stderr, its messages and ours must not land in the profile.
        if file.0 <= 2 { file.duplicate() } else { Ok(file) }
    }

    pub fn reopen(descriptor: u32) -> Result<Self> {
        let path: &mut Text = &mut Short::new();
        path.push(b"/proc/self/fd/").push_decimal(descriptor.into());
        Self::open(path.c_str()?, Access::Update).or_else(|error| {
            // A sandbox may hide /proc. A copy will do, unless it writes only at the end.
            let copy = mem::ManuallyDrop::new(Self(descriptor as c_int)).duplicate()?;
            // SAFETY: this command takes no argument.
            let appends = unsafe { libc::fcntl(copy.0, libc::F_GETFL) } & libc::O_APPEND != 0;
            if appends { Err(error) } else { Ok(copy) }
        })
    }

    fn duplicate(&self) -> Result<Self> {
        // SAFETY: this command takes a number.
        let copy = retry(|| unsafe { libc::fcntl(self.0, libc::F_DUPFD_CLOEXEC, 3) } as isize);
        copy.map(|copy| Self(copy as c_int))
    }

    pub fn status(&self) -> Result<Status> {
        status(self.0, c"", libc::AT_EMPTY_PATH)
    }

    pub fn write(&self, bytes: &[u8]) -> Result {
        self.write_all(None, bytes)
    }

    pub fn write_at(&self, offset: usize, bytes: &[u8]) -> Result {
        self.write_all(Some(offset), bytes)
    }

    fn write_all(&self, offset: Option<usize>, bytes: &[u8]) -> Result {
        let mut done = 0;
        while done < bytes.len() {
            let (rest, len) = (after(bytes, done).as_ptr().cast(), bytes.len() - done);
            // SAFETY: the pointer and the length are a slice's.
            let written = retry(|| unsafe {
                match offset {
                    Some(offset) => libc::pwrite(self.0, rest, len, (offset + done) as libc::off_t),
                    None => libc::write(self.0, rest, len),
                }
            })?;
            if written == 0 {
                return Err(Error::system(libc::ENOSPC as u16));
            }
            done += written;
        }
        Ok(())
    }

    /// As much as there is to read, which is nothing on failure.
    pub fn read_at<'a>(&self, offset: u64, buffer: &'a mut [u8]) -> &'a [u8] {
        let (start, len) = (buffer.as_mut_ptr().cast(), buffer.len());
        // SAFETY: the pointer and the length are a slice's.
        let read = retry(|| unsafe { libc::pread(self.0, start, len, offset as libc::off_t) });
        part(buffer, 0..read.unwrap_or(0))
    }

    pub fn set_len(&self, len: usize) -> Result {
        // SAFETY: takes no pointer.
        retry(|| unsafe { libc::ftruncate(self.0, len as libc::off_t) } as isize).map(drop)
    }

    /// These locks belong to the open file, so they also keep apart the modules of one process.
    /// They conflict with classic `fcntl` locks.
    fn control(&self, command: c_int, kind: c_int, range: Range<usize>) -> Result<c_int> {
        let mut lock = libc::flock {
            l_type: kind as _,
            l_whence: libc::SEEK_SET as _,
            l_start: range.start as _,
            l_len: range.len() as _,
            l_pid: 0,
        };
        // SAFETY: each command used here takes a pointer to a `flock`.
        retry(|| unsafe { libc::fcntl(self.0, command, &raw mut lock) } as isize)?;
        Ok(lock.l_type.into())
    }

    pub fn lock(&self, range: Range<usize>) -> Result {
        self.control(libc::F_OFD_SETLKW, libc::F_WRLCK, range).map(drop)
    }

    pub fn unlock(&self, range: Range<usize>) {
        _ = self.control(libc::F_OFD_SETLK, libc::F_UNLCK, range);
    }

    pub fn is_locked(&self, range: Range<usize>) -> bool {
        self.control(libc::F_OFD_GETLK, libc::F_WRLCK, range)
            .is_ok_and(|kind| kind != libc::F_UNLCK)
    }

    /// Takes a shared lock on one byte. It outlives the descriptor for as long as a mapping does.
    pub fn hold(&mut self, offset: usize) {
        _ = self.control(libc::F_OFD_SETLK, libc::F_RDLCK, offset..offset + 1);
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
            libc::mmap(ptr::null_mut(), len, protection, libc::MAP_SHARED, self.0, offset)
        };
        let start = NonNull::new(start.cast()).filter(|_| start != libc::MAP_FAILED);
        Ok(Mapping { start: start.ok_or_else(last_error)?, len })
    }
}

impl Drop for File {
    fn drop(&mut self) {
        // SAFETY: the descriptor is this value's own.
        unsafe { libc::close(self.0) };
    }
}

fn status(from: c_int, path: &CStr, flags: c_int) -> Result<Status> {
    let mut stat = MaybeUninit::uninit();
    // SAFETY: the path is a C string, and the other pointer is to room for a `stat`.
    retry(|| unsafe { libc::fstatat(from, path.as_ptr(), stat.as_mut_ptr(), flags) } as isize)?;
    // SAFETY: the call succeeded, so it filled `stat`.
    let stat = unsafe { stat.assume_init() };
    let regular = stat.st_mode & libc::S_IFMT == libc::S_IFREG;
    Ok(Status { len: stat.st_size as usize, regular, id: (stat.st_dev, stat.st_ino) })
}

pub fn status_at(path: &CStr) -> Result<Status> {
    status(libc::AT_FDCWD, path, 0)
}

pub fn create_directory(path: &CStr, mode: u32) {
    // SAFETY: the path is a C string.
    unsafe { libc::mkdir(path.as_ptr(), mode) };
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
