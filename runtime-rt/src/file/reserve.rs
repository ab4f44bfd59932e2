//! Opens the file when the program starts, in case it no longer can when it has to write: it may
//! have given up root, or entered a chroot or a sandbox.
//!
//! The descriptor is only a last resort. A file that is opened by name has locks of its own, and
//! is the right one after a tool has taken the first away. Keeping the folder open would serve
//! more cases, but would give a jailed process a way out.

use core::ffi::CStr;

use super::locked::{self, Earlier, Locked, Opened, open};
use crate::error::{Error, Result};
use crate::pattern::Pattern;
use crate::sys::{self, Access, File, FileId, FileKind, Status, process};
use crate::text::{LONGEST_PATH, Text};

pub struct Reserve {
    /// Zero if there is none.
    descriptor: u32,
    file: FileId,
    /// What the pattern's folder was. If that changes, the name leads somewhere else.
    folder: FileId,
    /// The process that made the file, or zero if it was there already.
    maker: u32,
    was_needed: bool,
}

impl Reserve {
    pub const fn none() -> Self {
        Self { descriptor: 0, file: (0, 0), folder: (0, 0), maker: 0, was_needed: false }
    }

    /// Returns whether the file is now empty. Whatever is wrong with it is left to be reported
    /// when it is written.
    pub fn make(&mut self, pattern: &Pattern, path: &CStr, earlier: Earlier) -> Result<bool> {
        let existing = sys::status_at(path);
        if existing.as_ref().is_ok_and(|status| status.kind != FileKind::Regular) {
            return Ok(false);
        }
        let mut is_empty = existing.as_ref().map_or(true, |status| status.len == 0);
        if !is_empty && earlier == Earlier::Discard {
            // Closed at once: ext4 flushes an emptied file at its next close, if it has data by then.
            is_empty = Locked::new(locked::create(path)?)?.cut(0).is_ok();
        }
        // The modules of a JIT come and go, and each may have a file of its own.
        if cfg!(all(feature = "jit", feature = "profiles")) {
            return Ok(false);
        }
        let file = locked::create(path)?;
        let maker = if existing.is_ok() { 0 } else { process::id() };
        let id = existing.or_else(|_| file.status())?.id;
        let (descriptor, folder) = (file.keep()?, folder_of(pattern));
        *self = Self { descriptor, file: id, folder, maker, was_needed: false };
        Ok(is_empty)
    }

    /// The file at `path` if the program can still reach it, and else the one that was reserved.
    /// For a forked child under `%p`, that is its parent's.
    pub fn open(&mut self, pattern: &Pattern, path: &CStr) -> Result<Opened> {
        if self.descriptor == 0 {
            return open(path);
        }
        if let Ok(named) = File::open(path, Access::Update)
            && named.status().is_ok_and(|status| status.id == self.file)
            && let Some(file) = Locked::while_named(named, self.file, path)?
        {
            return Ok(Opened::File(file));
        }
        if folder_of(pattern) != self.folder
            && let Some(file) = self.lock()
        {
            return Ok(Opened::File(file));
        }
        open(path).or_else(|error| self.lock().map(Opened::File).ok_or(error))
    }

    fn lock(&mut self) -> Option<Locked> {
        let locked = Locked::new(self.checked()?.0).ok()?;
        self.was_needed = true;
        self.checked().filter(|(_, status)| !status.deleted).map(|_| locked)
    }

    /// The program may have closed the descriptor, and given its number to another file.
    fn checked(&self) -> Option<(File, Status)> {
        let file = (self.descriptor != 0).then(|| File::borrow(self.descriptor))?;
        let status = file.status().ok().filter(|status| status.id == self.file)?;
        Some((file, status))
    }

    /// Closes the file, which was reserved as `path`. Deletes it if it was made in vain.
    pub fn give_up(&mut self, path: &CStr) {
        if self.checked().is_some_and(|(_, status)| status.len == 0)
            && self.maker == process::id()
            && let Some(locked) = self.lock()
            && locked.len() == 0
            && sys::status_at(path).is_ok_and(|named| named.id == self.file)
        {
            sys::delete(path);
        }
        self.close();
    }

    /// For a service that has settled, and has just written. Watchers leave an open file alone.
    pub fn close_unless_needed(&mut self) {
        if !self.was_needed {
            self.close();
        }
    }

    fn close(&mut self) {
        if let Some((file, _)) = self.checked() {
            file.close();
        }
        self.descriptor = 0;
    }
}

/// A long name gets a page of stack, whose fault would show in the cost of a small program.
fn folder_of(pattern: &Pattern) -> FileId {
    #[inline(never)]
    fn with_room<const N: usize>(pattern: &Pattern) -> Result<Status> {
        let folder: &mut Text = &mut Text::<[_; N]>::new();
        pattern.fixed_folder(folder);
        sys::status_at(folder.c_str()?)
    }
    let status = match with_room::<256>(pattern) {
        Err(Error::NAME_TOO_LONG) => with_room::<LONGEST_PATH>(pattern),
        status => status,
    };
    status.map_or((0, 0), |status| status.id)
}
