use serde::Serialize;

/// The result of anything that reads users' bytes.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an input cannot be used: the place, the likely cause and what to do.
/// The caller adds the file's name.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", .0.1)]
pub struct Error(Box<(Cause, String)>);

/// The class of an [`Error`], for programs to act on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// The caller could not get the bytes.
    Unreadable,
    /// It is some other sort of file.
    NotAProfile,
    /// It is a profile of a format or version that is not read.
    Unsupported,
    /// It ends early.
    Truncated,
    /// It contradicts itself or its format.
    Damaged,
    /// A raw counter is above 2^56.
    CorruptCounter,
    /// Its records are in a binary that was not given.
    NeedsBinary,
    /// It is a binary that cannot say which source its counters are of.
    NoMapping,
    /// Its counts cannot be added to those of the other inputs.
    Incompatible,
    /// It is past a stated limit.
    TooLarge,
}

impl Error {
    /// An error with this message.
    #[cold]
    pub fn new(cause: Cause, message: String) -> Self {
        Self(Box::new((cause, message)))
    }

    /// The class of this error.
    pub fn cause(&self) -> Cause {
        self.0.0
    }
}

/// Makes an [`Error`] from a [`Cause`] variant and a format string.
macro_rules! error {
    ($cause:ident, $($message:tt)+) => {
        $crate::Error::new($crate::Cause::$cause, format!($($message)+))
    };
}

/// Returns an [`error!`].
macro_rules! bail {
    ($($error:tt)+) => { return Err($crate::error::error!($($error)+)) };
}

pub(crate) use {bail, error};
