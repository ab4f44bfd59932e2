//! Pipes and devices, which are written from start to end.
//!
//! A reader may keep a writer waiting for ever, and the runtime writes with signals blocked. So no
//! call here blocks, and a wait ends when someone has asked the program to end.

use core::ffi::CStr;
use core::sync::atomic::{AtomicBool, Ordering};

use libc::c_int;

use super::triggers::is_asked_to_end;
use super::{File, retry, status_at};
use crate::bytes::after;
use crate::error::{Error, Result};
use crate::sys::FileKind;

const WOULD_BLOCK: Error = Error::system(libc::EAGAIN as u16);
const NO_READER: Error = Error::system(libc::ENXIO as u16);
const WHOLE: core::ops::Range<usize> = 0..1;

const PAUSE_MS: c_int = 5;
/// How many pauses without progress a reader gets, once the program should end.
const GRACE: u32 = 100;

pub struct Pipe(File);

impl Pipe {
    /// `None` for a regular file, or where there is none. Opens only for writing: a program that
    /// could read its own pipe would neither wait for a reader nor notice one leaving.
    pub fn open(path: &CStr) -> Result<Option<Self>> {
        let kind = status_at(path).map_or(FileKind::Regular, |status| status.kind);
        let open = || File::open_with(path, libc::O_WRONLY | libc::O_NONBLOCK);
        match kind {
            FileKind::Regular => return Ok(None),
            FileKind::Other => return open().map(|file| Some(Self(file))),
            FileKind::Pipe => {}
        }
        let mut wait = Wait::default();
        let file = loop {
            match open() {
                Err(NO_READER) => wait.pause(None)?,
                result => break result?,
            }
        };
        // The pieces of racing writers would mix.
        while file.try_lock(WHOLE) == Err(WOULD_BLOCK) {
            wait.pause(None)?;
        }
        // A reader would take the end of the first write for the end of the process's output.
        static KEPT_OPEN: AtomicBool = AtomicBool::new(false);
        if !KEPT_OPEN.swap(true, Ordering::Relaxed) {
            _ = file.keep();
        }
        Ok(Some(Self(file)))
    }

    pub fn write(&self, mut bytes: &[u8]) -> Result {
        let mut wait = Wait::default();
        while !bytes.is_empty() {
            let (start, len) = (bytes.as_ptr().cast(), bytes.len());
            // SAFETY: the pointer and the length are a slice's.
            match retry(|| unsafe { libc::write(self.0.descriptor, start, len) }) {
                Err(WOULD_BLOCK) => wait.pause(Some(&self.0))?,
                Ok(0) => return Err(Error::SHORT_WRITE),
                written => (bytes, wait) = (after(bytes, written?), Wait::default()),
            }
        }
        Ok(())
    }
}

impl Drop for Pipe {
    fn drop(&mut self) {
        self.0.unlock(WHOLE);
    }
}

#[derive(Default)]
struct Wait {
    pauses_since_asked_to_end: u32,
}

impl Wait {
    /// Waits a moment, or until `file` has room.
    fn pause(&mut self, file: Option<&File>) -> Result {
        let fd = file.map_or(-1, |file| file.descriptor);
        let mut room = libc::pollfd { fd, events: libc::POLLOUT, revents: 0 };
        // SAFETY: the pointer is to one `pollfd`.
        unsafe { libc::poll(&mut room, 1, PAUSE_MS) };
        self.pauses_since_asked_to_end += u32::from(is_asked_to_end());
        (self.pauses_since_asked_to_end < GRACE).then_some(()).ok_or(Error::UNREAD)
    }
}
