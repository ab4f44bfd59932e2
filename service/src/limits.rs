//! The sizes and counts past which a request is refused.

/// Bytes in one upload, both as sent and once inflated, however much memory there is.
pub const MAX_UPLOAD_BYTES: u64 = 2 << 30;

/// Bytes in a request or response that Lambda carries: its 6 MiB, less base64 and headers.
pub const MAX_LAMBDA_BODY_BYTES: u64 = 4 << 20;

pub const MAX_BUILDS_PER_UPLOAD: usize = 1000;
pub const MAX_LABELS_PER_UPLOAD: usize = 16;
pub const MAX_BINARY_IDS_PER_BUILD: usize = 64;

/// The records of all the uploads that a request selects are in memory together.
pub const MAX_UPLOADS_PER_REQUEST: usize = 1_000_000;

/// Bytes in a build's key, a label, a shard's name or an idempotency key.
pub const MAX_NAME_BYTES: usize = 250;

/// Bytes in one source file. Compressed, it must also fit in [`MAX_LAMBDA_BODY_BYTES`].
pub const MAX_SOURCE_FILE_BYTES: u64 = 32 << 20;

/// A build's register keeps the series of this many of its latest uploads.
pub const MAX_REGISTERED_UPLOADS: usize = 1000;
/// Series in one register, and in one request to register some.
pub const MAX_REGISTERED_SERIES: usize = 100_000;

/// Rows in one answer: builds, uploads or functions.
pub const MAX_ROWS: usize = 1000;
