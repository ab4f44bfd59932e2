use serde::Serialize;

/// The result of anything that reads users' bytes.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an input cannot be used: the place, the likely cause and what to do.
/// The caller adds the file's name.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", .0.message)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Details {
    cause: Cause,
    message: String,
    offset: Option<u64>,
    remedy: Option<Remedy>,
}

/// The class of an [`Error`], for programs to act on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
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

/// What a user could do about an [`Error`]. Each front end words it in its own terms.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Remedy {
    /// Merge each build apart.
    KeepBuildsApart,
    /// Ask for one family of profile.
    ChooseFamily,
    /// Leave out the functions with impossible counters alone.
    DropCorruptRecords,
    /// Give the binary, which has the function records in a section or in its debug information.
    GiveBinary,
    /// Give the binary, which has the function records in its debug information.
    GiveDebugInfo,
    /// Say which build the input is of.
    NameTheBuild,
    /// Read it as an instrumentation profile.
    ReadAsCounters,
    /// Read it as a sample profile.
    ReadAsSamples,
    /// Read it as a timer file.
    ReadAsTimers,
}

impl Error {
    /// An error with this message.
    #[cold]
    pub fn new(cause: Cause, message: String) -> Self {
        Self(Box::new(Details { cause, message, offset: None, remedy: None }))
    }

    /// The error for an input whose bytes cannot be had.
    pub fn unreadable(cause: &std::io::Error) -> Self {
        Self::new(Cause::Unreadable, format!("cannot read it: {cause}"))
    }

    /// The class of this error.
    pub fn cause(&self) -> Cause {
        self.0.cause
    }

    /// The byte at which reading stopped, counted in the input once decompressed. An error about
    /// an input as a whole has none, and one about text has its line in the message.
    pub fn offset(&self) -> Option<u64> {
        self.0.offset
    }

    /// What a user could do, if the message does not say.
    pub fn remedy(&self) -> Option<Remedy> {
        self.0.remedy
    }

    pub(crate) fn at(mut self, offset: usize) -> Self {
        self.0.offset = Some(offset as u64);
        self
    }

    pub(crate) fn with_remedy(mut self, remedy: Remedy) -> Self {
        self.0.remedy = Some(remedy);
        self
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
