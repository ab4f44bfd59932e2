//! Merges of any kind.

pub(crate) mod output;
