//! The sizes and counts past which a request is refused.

/// Bytes in one upload, both as sent and once inflated.
pub const MAX_UPLOAD_BYTES: u64 = 2 << 30;

/// Bytes in a request or response that Lambda carries: its 6 MiB, less base64 and headers.
pub const MAX_LAMBDA_BODY_BYTES: u64 = 4 << 20;

/// An upload may inflate to this many times its size, or to [`LARGE_BYTES`] if that is more.
pub use profmill_analyzer::limits::MAX_INFLATION;

/// A process works on one upload above this size at a time.
pub const LARGE_BYTES: u64 = 64 << 20;

pub const MAX_BUILDS_PER_UPLOAD: usize = 1000;
pub const MAX_LABELS_PER_UPLOAD: usize = 16;
pub const MAX_BINARY_IDS_PER_UPLOAD: usize = 64;

/// A manifest keeps the ID of every upload for good, to know a retry however late it comes.
pub const MAX_UPLOADS_PER_BUILD: u64 = 1_000_000;
pub const MAX_LABELS_PER_BUILD: usize = 10_000;

/// Bytes in a build's key, a label or an idempotency key.
pub const MAX_NAME_BYTES: usize = 250;

/// Rows in one answer: builds or functions.
pub const MAX_ROWS: usize = 1000;
