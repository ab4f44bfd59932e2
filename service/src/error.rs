use chrono::{DateTime, Utc};
use profmill_analyzer::Cause;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a request was not carried out.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    BadRequest(String),
    #[error("{0}")]
    Unauthorized(String),
    #[error("{0}")]
    Forbidden(String),
    #[error("{0}")]
    NotFound(String),
    /// The request is sound, but does not fit what is stored.
    #[error("{0}")]
    Conflict(String),
    /// The upload itself is bad.
    #[error(transparent)]
    Refused(#[from] profmill_analyzer::Error),
    /// Ask again. With `before`, uploads that arrive meanwhile will not prolong the wait.
    #[error("{reason}")]
    NotReady { reason: String, before: Option<DateTime<Utc>> },
    /// The store failed. This never says anything about an upload.
    #[error("{0:#}")]
    Store(#[from] anyhow::Error),
}

pub(crate) fn refusal(cause: Cause, reason: impl Into<String>) -> profmill_analyzer::Error {
    profmill_analyzer::Error::new(cause, reason.into())
}

/// The analyzer's name for the cause of `error`.
pub(crate) fn cause_of(error: &profmill_analyzer::Error) -> String {
    let cause = serde_json::to_value(error.cause()).unwrap_or_default();
    cause.as_str().unwrap_or_default().into()
}

impl Error {
    pub(crate) fn not_ready(reason: impl Into<String>) -> Self {
        Self::NotReady { reason: reason.into(), before: None }
    }

    /// Tells a caller that must ask again to leave out the uploads after `before`.
    pub(crate) fn waiting_for(self, before: DateTime<Utc>) -> Self {
        match self {
            Self::NotReady { reason, .. } => Self::NotReady { reason, before: Some(before) },
            other => other,
        }
    }
}
