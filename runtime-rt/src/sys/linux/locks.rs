//! Locks on ranges of a file.
//!
//! Linux has two kinds, which conflict with each other. A lock of the *open file* also keeps apart
//! the modules of one process, and is the usual one here. But processes that share a descriptor
//! share that lock, and it outlives one that is killed. So on a borrowed descriptor, a writer
//! takes a lock of the *process*, once its module has had its turn among those of that process.

use core::ops::Range;

use libc::{
    F_GETLK, F_OFD_GETLK, F_OFD_SETLK, F_OFD_SETLKW, F_RDLCK, F_SETLK, F_SETLKW, F_UNLCK, F_WRLCK,
    c_int,
};

use super::triggers::sleep;
use super::{File, retry};
use crate::error::{Error, Result};

/// Offsets far past those that callers lock. Each module has one byte here, by its address.
const TURNS: Range<usize> = 3 << 61..isize::MAX as usize;

fn own_turn() -> Range<usize> {
    let byte = TURNS.start + 1 + own_turn as *const () as usize % (1 << 60);
    byte..byte + 1
}

impl File {
    fn control(&self, command: c_int, kind: c_int, range: Range<usize>) -> Result<c_int> {
        let mut lock = libc::flock {
            l_type: kind as _,
            l_whence: libc::SEEK_SET as _,
            l_start: range.start as _,
            l_len: range.len() as _,
            l_pid: 0,
        };
        // SAFETY: each command used here takes a pointer to a `flock`.
        retry(|| unsafe { libc::fcntl(self.descriptor, command, &raw mut lock) } as isize)?;
        Ok(lock.l_type.into())
    }

    pub fn lock(&self, range: Range<usize>) -> Result {
        if !self.borrowed {
            return self.control(F_OFD_SETLKW, F_WRLCK, range).map(drop);
        }
        self.wait_for_turn()?;
        self.lock_for_process(range)
    }

    /// Burns's algorithm: give way to the modules with lower bytes, and outwait those with higher.
    fn wait_for_turn(&self) -> Result {
        let own = own_turn();
        self.lock_for_process(own.clone())?;
        while self.is_locked_for(F_OFD_GETLK, TURNS.start..own.start) {
            self.control(F_SETLK, F_UNLCK, own.clone())?;
            sleep(1);
            self.lock_for_process(own.clone())?;
        }
        while self.is_locked_for(F_OFD_GETLK, own.end..TURNS.end) {
            sleep(1);
        }
        Ok(())
    }

    fn lock_for_process(&self, range: Range<usize>) -> Result {
        loop {
            match self.control(F_SETLKW, F_WRLCK, range.clone()) {
                // The kernel takes the threads of a process for one, and so sees false deadlocks.
                Err(error) if error == Error::system(libc::EDEADLK as u16) => sleep(1),
                result => return result.map(drop),
            }
        }
    }

    /// Fails with `EAGAIN` where [`Self::lock`] would wait.
    pub(super) fn try_lock(&self, range: Range<usize>) -> Result {
        self.control(F_OFD_SETLK, F_WRLCK, range).map(drop)
    }

    pub fn unlock(&self, range: Range<usize>) {
        if self.borrowed {
            _ = self.control(F_SETLK, F_UNLCK, range);
            _ = self.control(F_SETLK, F_UNLCK, own_turn());
        } else {
            _ = self.control(F_OFD_SETLK, F_UNLCK, range);
        }
    }

    /// Whether a byte in `range` is held. The open file's own locks count if others may share it.
    pub fn is_locked(&self, range: Range<usize>) -> bool {
        self.is_locked_for(if self.borrowed { F_GETLK } else { F_OFD_GETLK }, range)
    }

    fn is_locked_for(&self, command: c_int, range: Range<usize>) -> bool {
        self.control(command, F_WRLCK, range).is_ok_and(|kind| kind != F_UNLCK)
    }

    /// Takes a shared lock on one byte. It outlives the descriptor for as long as a mapping does.
    pub fn hold(&mut self, offset: usize) {
        _ = self.control(F_OFD_SETLK, F_RDLCK, offset..offset + 1);
    }
}
