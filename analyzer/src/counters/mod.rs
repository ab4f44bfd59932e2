//! Instrumentation profiles: the counters that `-fprofile-generate` and coverage builds write.

mod builds;
pub mod indexed;
pub(crate) mod merge;
pub(crate) mod order;
pub(crate) mod overlap;
pub(crate) mod profile;
pub(crate) mod raw;
mod read;
pub(crate) mod show;
pub(crate) mod sort;
pub(crate) mod summary;
pub mod text;
pub(crate) mod values;

pub(crate) use read::read;
