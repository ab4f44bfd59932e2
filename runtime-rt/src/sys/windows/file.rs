//! Files, their locks and their mappings.

use core::ffi::{CStr, c_int};
use core::mem;
use core::ops::{Deref, Range};
use core::ptr;
use core::sync::atomic::{AtomicPtr, Ordering};

use windows_sys::Win32::Foundation::{
    CloseHandle, ERROR_LOCK_VIOLATION, GENERIC_READ, GENERIC_WRITE, HANDLE, INVALID_HANDLE_VALUE,
};
use windows_sys::Win32::Globalization::CP_UTF8;
use windows_sys::Win32::Storage::FileSystem::*;
use windows_sys::Win32::System::IO::{OVERLAPPED, OVERLAPPED_0, OVERLAPPED_0_0};
use windows_sys::Win32::System::Memory::{
    CreateFileMappingW, FILE_MAP_READ, FILE_MAP_WRITE, MEMORY_MAPPED_VIEW_ADDRESS, MapViewOfFile,
    PAGE_READONLY, PAGE_READWRITE, UnmapViewOfFile,
};
use windows_sys::Win32::System::Threading::Sleep;

use super::{check, last_error, widen};
use crate::bytes::after;
use crate::error::{Error, Result};
use crate::sys::{Access, FileKind, Status};

const LOCK_TAKEN: Error = Error::system(ERROR_LOCK_VIOLATION as u16);
const SHARE_ALL: u32 = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;
/// A view starts on a multiple of this.
const VIEW_ALIGNMENT: usize = 65536;
/// `ExitProcess` stops other threads wherever they are, and their locks stay. So the wait for a
/// lock must have an end.
const LOCK_PATIENCE_MS: u32 = 60_000;

/// The file that this module has locked, for [`release_abandoned`].
static LOCKED: AtomicPtr<core::ffi::c_void> = AtomicPtr::new(ptr::null_mut());

/// Owns a handle, which is all that the system calls on it need to be sound.
pub struct File {
    handle: HANDLE,
    /// Closing would release a lock that should last.
    held: bool,
}

impl File {
    pub fn open(path: &CStr, access: Access) -> Result<Self> {
        let path = &widen(path, CP_UTF8)?;
        let rights = GENERIC_READ | if access == Access::Read { 0 } else { GENERIC_WRITE };
        let how = if access == Access::Create { OPEN_ALWAYS } else { OPEN_EXISTING };
        // SAFETY: the path ends in a zero, and the other pointers may be null.
        Self::from_handle(unsafe {
            CreateFileW(path.as_ptr(), rights, SHARE_ALL, ptr::null(), how, 0, ptr::null_mut())
        })
    }

    pub fn reopen(descriptor: u32) -> Result<Self> {
        unsafe extern "C" {
            fn _get_osfhandle(descriptor: c_int) -> HANDLE;
        }
        // SAFETY: the descriptor is an open `FILE`'s.
        Self::from_handle(unsafe {
            ReOpenFile(
                _get_osfhandle(descriptor as c_int),
                GENERIC_READ | GENERIC_WRITE,
                SHARE_ALL,
                0,
            )
        })
    }

    fn from_handle(handle: HANDLE) -> Result<Self> {
        if handle == INVALID_HANDLE_VALUE {
            Err(last_error())
        } else {
            Ok(Self { handle, held: false })
        }
    }

    pub fn status(&self) -> Result<Status> {
        let mut info = BY_HANDLE_FILE_INFORMATION::default();
        // SAFETY: takes no pointer.
        let regular = unsafe { GetFileType(self.handle) } == FILE_TYPE_DISK;
        if regular {
            // SAFETY: the pointer is to the structure asked for.
            check(unsafe { GetFileInformationByHandle(self.handle, &mut info) })?;
        }
        let join = |high: u32, low: u32| u64::from(high) << 32 | u64::from(low);
        let id = (info.dwVolumeSerialNumber.into(), join(info.nFileIndexHigh, info.nFileIndexLow));
        let len = join(info.nFileSizeHigh, info.nFileSizeLow) as usize;
        let kind = if regular { FileKind::Regular } else { FileKind::Other };
        Ok(Status { len, kind, id })
    }

    pub fn write_at(&self, offset: usize, bytes: &[u8]) -> Result {
        self.write_all(Some(offset), bytes)
    }

    fn write_all(&self, offset: Option<usize>, bytes: &[u8]) -> Result {
        let mut done = 0;
        while done < bytes.len() {
            let mut place = offset.map(|offset| at(offset + done));
            let place = place.as_mut().map_or(ptr::null_mut(), ptr::from_mut);
            let (rest, mut written) = (after(bytes, done), 0);
            let size = rest.len().min(1 << 30) as u32;
            // SAFETY: the bytes are a slice's, and the handle is not asynchronous.
            check(unsafe { WriteFile(self.handle, rest.as_ptr(), size, &mut written, place) })?;
            check(written as c_int)?;
            done += written as usize;
        }
        Ok(())
    }

    pub fn set_len(&self, len: usize) -> Result {
        let info = FILE_END_OF_FILE_INFO { EndOfFile: len as i64 };
        let (pointer, size) = ((&raw const info).cast(), size_of_val(&info) as u32);
        // SAFETY: the pointer and the size are those of the structure asked for.
        check(unsafe { SetFileInformationByHandle(self.handle, FileEndOfFileInfo, pointer, size) })
    }

    fn try_lock(&self, kind: u32, range: &Range<usize>) -> Result {
        let (flags, [high, low]) = (kind | LOCKFILE_FAIL_IMMEDIATELY, halves(range.len()));
        // SAFETY: the call returns at once, so it does not keep the pointer.
        check(unsafe { LockFileEx(self.handle, flags, 0, low, high, &mut at(range.start)) })
    }

    pub fn lock(&self, range: Range<usize>) -> Result {
        for _ in 0..LOCK_PATIENCE_MS {
            match self.try_lock(LOCKFILE_EXCLUSIVE_LOCK, &range) {
                // SAFETY: always safe to call.
                Err(LOCK_TAKEN) => unsafe { Sleep(1) },
                result => return result.inspect(|()| LOCKED.store(self.handle, Ordering::Relaxed)),
            }
        }
        Err(Error::LOCK_KEPT)
    }

    pub fn unlock(&self, range: Range<usize>) {
        let [high, low] = halves(range.len());
        // SAFETY: the call does not keep the pointer.
        unsafe { UnlockFileEx(self.handle, 0, low, high, &mut at(range.start)) };
    }

    pub fn is_locked(&self, range: Range<usize>) -> bool {
        let attempt = self.try_lock(LOCKFILE_EXCLUSIVE_LOCK, &range);
        attempt.map(|()| self.unlock(range)) == Err(LOCK_TAKEN)
    }

    /// Takes a shared lock on one byte, until the process ends.
    pub fn hold(&mut self, offset: usize) {
        self.held = self.try_lock(0, &(offset..offset + 1)).is_ok();
    }

    pub fn view(&self, len: usize) -> Result<View> {
        self.map(0..len, PAGE_READONLY, FILE_MAP_READ).map(View)
    }

    pub fn share(&self, range: Range<usize>) -> Result<Shared> {
        self.map(range, PAGE_READWRITE, FILE_MAP_WRITE).map(Shared)
    }

    fn map(&self, range: Range<usize>, protection: u32, access: u32) -> Result<Mapping> {
        let skip = range.start % VIEW_ALIGNMENT;
        let [high, low] = halves(range.start - skip);
        // SAFETY: a new mapping disturbs nothing, and a view outlives the handle that it came from.
        unsafe {
            let whole = CreateFileMappingW(self.handle, ptr::null(), protection, 0, 0, ptr::null());
            check((!whole.is_null()).into())?;
            let view = MapViewOfFile(whole, access, high, low, skip + range.len());
            let mapped = check((!view.Value.is_null()).into());
            CloseHandle(whole);
            mapped.map(|()| Mapping { view, skip, len: range.len() })
        }
    }
}

impl Drop for File {
    fn drop(&mut self) {
        let order = Ordering::Relaxed;
        _ = LOCKED.compare_exchange(self.handle, ptr::null_mut(), order, order);
        if !self.held {
            // SAFETY: the handle is this value's own.
            unsafe { CloseHandle(self.handle) };
        }
    }
}

/// A pipe or a device, which is written from start to end.
pub struct Pipe(File);

impl Pipe {
    /// Only opening a name shows what it is, and a pipe's server would take that for a client.
    pub fn of(file: File) -> Self {
        Self(file)
    }

    pub fn write(&self, bytes: &[u8]) -> Result {
        self.0.write_all(None, bytes)
    }
}

/// Closes the file of a thread that was stopped while it wrote.
pub fn release_abandoned() {
    let handle = LOCKED.swap(ptr::null_mut(), Ordering::Relaxed);
    if !handle.is_null() {
        drop(File { handle, held: false });
    }
}

fn halves(number: usize) -> [u32; 2] {
    [(number >> 32) as u32, number as u32]
}

fn at(offset: usize) -> OVERLAPPED {
    let [high, low] = halves(offset);
    let offset = OVERLAPPED_0 { Anonymous: OVERLAPPED_0_0 { Offset: low, OffsetHigh: high } };
    OVERLAPPED { Anonymous: offset, ..OVERLAPPED::default() }
}

pub fn status_at(path: &CStr) -> Result<Status> {
    File::open(path, Access::Read)?.status()
}

pub fn create_directory(path: &CStr, _mode: u32) {
    if let Ok(path) = &widen(path, CP_UTF8) {
        // SAFETY: the path ends in a zero.
        unsafe { CreateDirectoryW(path.as_ptr(), ptr::null()) };
    }
}

/// Windows has no limit on file size for a process.
pub fn check_size_limit(_end: usize) -> Result {
    Ok(())
}

struct Mapping {
    view: MEMORY_MAPPED_VIEW_ADDRESS,
    /// How far into the view the bytes that were asked for start.
    skip: usize,
    len: usize,
}

impl Mapping {
    fn start(&self) -> *const u8 {
        self.view.Value.cast::<u8>().wrapping_add(self.skip)
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the view is this value's own.
        unsafe { UnmapViewOfFile(self.view) };
    }
}

/// A file's bytes, for reading under its lock.
pub struct View(Mapping);

impl Deref for View {
    type Target = [u8];
    fn deref(&self) -> &[u8] {
        // SAFETY: the view is readable. The lock keeps other writers out, and this one does not
        // read again what it has written.
        unsafe { core::slice::from_raw_parts(self.0.start(), self.0.len) }
    }
}

/// Part of a file, for the program to count in.
pub struct Shared(Mapping);

impl Shared {
    /// Leaves it mapped for good, and returns its address.
    pub fn keep(self) -> usize {
        mem::ManuallyDrop::new(self).0.start() as usize
    }

    /// # Safety
    /// As on Linux, though here it always fails.
    pub unsafe fn cover(self, _address: usize) -> Result {
        Err(Error::CANNOT_MAP)
    }
}
