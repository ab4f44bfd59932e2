//! Failures, and the lines on stderr that tell of them.

use crate::sys;
use crate::text::{Long, Short, Text};

/// Fits in a register, which keeps the code for `?` small.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Error {
    /// `errno`, or the result of `GetLastError`.
    System(u16),
    OutOfMemory,
    UnsupportedVersion,
    MixedLayouts,
    UnknownVersion,
    NameTooLong,
    RepeatedSpecifier,
    NoHostName,
    NoTemporaryFolder,
    NoBuildId,
    NotAFile,
    NotForMerging,
    ShortWrite,
    #[cfg(windows)]
    LockKept,
    Incompatible,
    Damaged,
    DamagedAndInUse,
    CannotMap,
    BadInterval,
    BadSignal,
    #[cfg(feature = "hip")]
    Device(crate::hip::Fault),
    /// A `hipError_t`.
    #[cfg(feature = "hip")]
    Hip(u16),
}

pub type Result<T = ()> = core::result::Result<T, Error>;

impl Error {
    pub fn reason(self) -> &'static str {
        match self {
            Self::System(code) => sys::describe_error(code),
            Self::OutOfMemory => "out of memory",
            Self::UnsupportedVersion => "its compiler needs a raw version other than 8 to 11",
            Self::MixedLayouts => {
                "its records fit no one layout; build all its objects with one compiler version"
            }
            Self::UnknownVersion => {
                "nothing in the binary tells its raw version; set PROFMILL_RAW_VERSION"
            }
            Self::NameTooLong => "the name is too long",
            Self::RepeatedSpecifier => "it has %m or %c twice",
            Self::NoHostName => "there is no host name",
            Self::NoTemporaryFolder => "TMPDIR is not set",
            Self::NoBuildId => "the binary has no build ID",
            Self::NotAFile => "it is not a regular file",
            Self::NotForMerging => "continuous mode needs a file to merge into",
            Self::ShortWrite => "it did not take all the bytes",
            #[cfg(windows)]
            Self::LockKept => "it has been locked for over a minute",
            Self::Incompatible => "it holds something other than this module's profile",
            Self::Damaged => "the pool was damaged, and starts afresh",
            Self::DamagedAndInUse => "it is damaged, and in use by a running process",
            Self::CannotMap => sys::WHY_NOT_MAPPED,
            #[cfg(feature = "hip")]
            Self::Device(fault) => fault.reason(),
            #[cfg(feature = "hip")]
            Self::Hip(_) => "a HIP call failed",
            Self::BadInterval => "expected a time such as 500ms, 30s, 5m or 1h",
            Self::BadSignal if cfg!(windows) => "Windows has no such signals",
            Self::BadSignal => "expected USR1, USR2, HUP, INT, QUIT, TERM or a real-time number",
        }
    }

    fn number(self) -> Option<u16> {
        match self {
            Self::System(number) => Some(number),
            #[cfg(feature = "hip")]
            Self::Hip(number) => Some(number),
            _ => None,
        }
    }

    /// Prints `profmill: WHAT SUBJECT: REASON`.
    #[cold]
    pub fn report(self, what: &str, subject: &[u8]) {
        let code: &mut Text = &mut Short::new();
        if let Some(number) = self.number() {
            code.push(b" (error ").push_decimal(number.into()).push(b")");
        }
        print(&[what.as_bytes(), b" ", subject, b": ", self.reason().as_bytes(), code]);
    }
}

/// Prints one line, in one write, so that it does not mix with other processes' lines.
#[cold]
#[inline(never)]
pub fn print(pieces: &[&[u8]]) {
    let line: &mut Text = &mut Long::new();
    line.push(b"profmill: ");
    for piece in pieces {
        // A name that is too long must leave room for the rest.
        line.push(piece.get(..2048).unwrap_or(piece));
    }
    sys::print(line.push(b"\n"));
}
