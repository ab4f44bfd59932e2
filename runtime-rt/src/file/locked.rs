//! Opens a profile file and keeps other writers out of it.

use core::ffi::CStr;
use core::ops::Range;
use core::sync::atomic::{AtomicU32, Ordering};

use crate::error::{Error, Result};
use crate::sys::{self, Access, File, FileId, FileKind, Pipe, View};
use crate::text::{Long, Text};

pub static DIRECTORY_MODE: AtomicU32 = AtomicU32::new(0o755);

/// Writers lock every offset below this one, and a `%c` process marks its profile with a shared
/// lock on that profile's offset plus this one. So the two never wait for each other, while a tool
/// that locks the whole file waits for both.
const MARKS: usize = 1 << 62;

/// What a run does with a file that an earlier one left.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Earlier {
    Keep,
    /// Empties it, unless a running program has it mapped.
    Discard,
}

pub enum Opened {
    File(Locked),
    Pipe(Pipe),
}

/// Creates the file and its folders as needed.
pub fn open(path: &CStr) -> Result<Opened> {
    #[cfg(target_os = "linux")]
    if let Some(pipe) = Pipe::open(path)? {
        return Ok(Opened::Pipe(pipe));
    }
    loop {
        let file = create(path)?;
        let opened = file.status()?;
        if opened.kind != FileKind::Regular {
            #[cfg(windows)]
            return Ok(Opened::Pipe(Pipe::of(file)));
            #[cfg(not(windows))]
            return Err(Error::NOT_A_FILE);
        }
        if let Some(locked) = Locked::while_named(file, opened.id, path)? {
            return Ok(Opened::File(locked));
        }
    }
}

pub(super) fn create(path: &CStr) -> Result<File> {
    File::open(path, Access::Create).or_else(|_| {
        create_parents(path.to_bytes());
        File::open(path, Access::Create)
    })
}

#[inline(never)]
pub fn create_parents(path: &[u8]) {
    let parent: &mut Text = &mut Long::new();
    for &byte in path {
        if sys::is_separator(byte)
            && let Ok(parent) = parent.c_str()
        {
            sys::create_directory(parent, DIRECTORY_MODE.load(Ordering::Relaxed));
        }
        parent.push(&[byte]);
    }
}

pub struct Locked {
    file: File,
    len: usize,
}

impl Locked {
    pub fn new(file: File) -> Result<Self> {
        let mut locked = Self::wait_for(file, b"the profile")?;
        locked.len = locked.file.status()?.len;
        Ok(locked)
    }

    /// `None` if the file, whose ID is `id`, was moved from `path` or deleted during the wait.
    pub(super) fn while_named(file: File, id: FileId, path: &CStr) -> Result<Option<Self>> {
        let mut locked = Self::wait_for(file, path.to_bytes())?;
        Ok(sys::status_at(path).ok().filter(|named| named.id == id).map(|named| {
            locked.len = named.len;
            locked
        }))
    }

    fn wait_for(file: File, name: &[u8]) -> Result<Self> {
        match file.lock(0..MARKS) {
            // Some file systems have no locks, and most runs race with nothing.
            Err(error) if error.is_system() => error.report("writing without a lock to", name),
            other => other?,
        }
        Ok(Self { file, len: 0 })
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn view(&self) -> Result<View> {
        self.file.view(self.len)
    }

    pub fn write(&mut self, offset: usize, bytes: &[u8]) -> Result {
        if bytes.is_empty() {
            return Ok(());
        }
        self.len = self.len.max(offset + bytes.len());
        self.file.write_at(offset, bytes)
    }

    pub fn extend_to(&mut self, len: usize) -> Result {
        if len > self.len { self.set_len(len) } else { Ok(()) }
    }

    /// Windows cannot shorten a file while it has a [`View`].
    pub fn set_len(&mut self, len: usize) -> Result {
        self.file.set_len(len)?;
        self.len = len;
        Ok(())
    }

    /// Shortens the file, unless that would take the counters from under a running process.
    pub fn cut(&mut self, len: usize) -> Result {
        self.require_idle_from(len)?;
        self.set_len(len)
    }

    pub fn require_idle_from(&self, start: usize) -> Result {
        match self.is_marked(start..self.len) {
            true => Err(Error::DAMAGED_AND_IN_USE),
            false => Ok(()),
        }
    }

    /// Whether a running `%c` process has a profile that starts in `range`.
    pub fn is_marked(&self, range: Range<usize>) -> bool {
        !range.is_empty() && self.file.is_locked(MARKS + range.start..MARKS + range.end)
    }

    /// Marks the profile at `start` as in use, for as long as it is mapped.
    pub fn mark(&mut self, start: usize) {
        self.file.hold(MARKS + start);
    }

    pub fn share(&self, range: Range<usize>) -> Result<sys::Shared> {
        self.file.share(range)
    }
}

impl Drop for Locked {
    fn drop(&mut self) {
        // Closing would not do: a mapping or a forked child may keep the file open.
        self.file.unlock(0..MARKS);
    }
}
