//! What a file is, and what a folder or an archive gives.

pub(crate) mod archive;
pub(crate) mod format;
