//! Failures, and the lines on stderr that tell of them.

use core::num::NonZeroUsize;

use crate::sys;
use crate::text::{Long, Short, Text};

/// A [`Kind`] in the low byte, and a number above it. As one word, it lets most results travel in
/// registers, and the runtime is 1.6 kB smaller than with an enum.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Error(NonZeroUsize);

pub type Result<T = ()> = core::result::Result<T, Error>;

macro_rules! errors {
    ($($(#[$condition:meta])* $name:ident: $reason:expr;)*) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms, reason = "as the constants are")]
        enum Kind {
            System = 1,
            #[cfg(feature = "hip")]
            Hip,
            $($(#[$condition])* $name,)*
        }

        impl Error {
            $($(#[$condition])* pub const $name: Self = Self::new(Kind::$name, 0);)*

            pub fn reason(self) -> &'static str {
                match self {
                    $($(#[$condition])* Self::$name => $reason,)*
                    _ if cfg!(feature = "hip") && !self.is_system() => "a HIP call failed",
                    _ => sys::describe_error(self.number()),
                }
            }
        }
    };
}

errors! {
    OUT_OF_MEMORY: "out of memory";
    COMPILER_TOO_OLD: "its compiler is too old; this runtime serves LLVM 14 to 23";
    COMPILER_TOO_NEW: "its compiler is too new; this runtime serves LLVM 14 to 23";
    MIXED_LAYOUTS: "its records fit no one layout; build all its objects with one compiler version";
    UNKNOWN_VERSION: "nothing in the binary tells its raw version; set PROFMILL_RAW_VERSION";
    NAME_TOO_LONG: "the name is too long";
    REPEATED_SPECIFIER: "it has %m or %c twice";
    NO_HOST_NAME: "there is no host name";
    NO_TEMPORARY_FOLDER: "TMPDIR is not set";
    NO_BUILD_ID: "the binary has no build ID";
    NOT_A_FILE: "it is not a regular file";
    NOT_FOR_MERGING: "continuous mode needs a file to merge into";
    SHORT_WRITE: "it did not take all the bytes";
    #[cfg(target_os = "linux")]
    UNREAD: "nothing reads the pipe, and the program has been told to end";
    #[cfg(windows)]
    LOCK_KEPT: "it has been locked for over a minute";
    INCOMPATIBLE: "it holds something other than this module's profile";
    DAMAGED: "the pool was damaged, and starts afresh";
    DAMAGED_AND_IN_USE: "it is damaged, and in use by a running process";
    CANNOT_MAP: sys::WHY_NOT_MAPPED;
    BAD_VERSION: "expected 8, 9, 10 or 11";
    BAD_INTERVAL: "expected a time such as 500ms, 30s, 5m or 1h";
    BAD_SIGNAL: match cfg!(windows) {
        true => "Windows has no such signals",
        false => "expected USR1, USR2, HUP, INT, QUIT, TERM or a real-time number",
    };
    #[cfg(feature = "hip")]
    NO_HIP: "the amdhip64 library is missing, or lacks a function";
    #[cfg(feature = "hip")]
    INTERRUPTED: "another collection was cut short";
    #[cfg(feature = "hip")]
    TOO_LATE:
        "HIP's threads have ended; call __llvm_profile_hip_collect_device_data before exiting";
    #[cfg(feature = "hip")]
    NOT_INSTRUMENTED: "the code has no counters";
    #[cfg(feature = "hip")]
    UNKNOWN_IMAGE: "the image has no AMDGPU code object for this device";
    #[cfg(feature = "hip")]
    NO_DECOMPRESSOR:
        "the image is compressed, and there is no libzstd or libz; build without --offload-compress";
    #[cfg(feature = "hip")]
    UNKNOWN_DEVICE_VERSION: "the code needs a raw version other than 11";
    #[cfg(feature = "hip")]
    HIDDEN_COUNTERS: "the code object does not export all its __profc_ symbols";
    #[cfg(feature = "hip")]
    OTHER_CODE_OBJECT: "HIP chose another code object from the image";
}

impl Error {
    #[inline(always)]
    const fn new(kind: Kind, number: u16) -> Self {
        Self(NonZeroUsize::MIN.saturating_add(kind as usize - 1 + ((number as usize) << 8)))
    }

    /// From `errno`, or the result of `GetLastError`.
    #[inline(always)]
    pub const fn system(number: u16) -> Self {
        Self::new(Kind::System, number)
    }

    /// From a `hipError_t`.
    #[cfg(feature = "hip")]
    pub const fn hip(number: u16) -> Self {
        Self::new(Kind::Hip, number)
    }

    pub fn is_system(self) -> bool {
        self.0.get() as u8 == Kind::System as u8
    }

    fn number(self) -> u16 {
        (self.0.get() >> 8) as u16
    }

    /// Prints `profmill: WHAT SUBJECT: REASON`.
    pub fn report(self, what: &str, subject: &[u8]) {
        self.report_after("", what, subject);
    }

    /// The same for counts that are lost, with the words that build scripts look for in the output
    /// of compiler-rt.
    pub fn report_loss(self, what: &str, subject: &[u8]) {
        self.report_after("LLVM Profile Error: ", what, subject);
    }

    #[cold]
    #[inline(never)]
    fn report_after(self, label: &str, what: &str, subject: &[u8]) {
        let code: &mut Text = &mut Short::new();
        if self.number() != 0 {
            code.push(b" (error ").push_decimal(self.number().into()).push(b")");
        }
        print(&[
            label.as_bytes(),
            what.as_bytes(),
            b" ",
            subject,
            b": ",
            self.reason().as_bytes(),
            code,
        ]);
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
