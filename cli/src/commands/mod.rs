//! One module for each subcommand: its arguments, and a `run` method on them.

pub mod check;
pub mod diff;
pub mod flags;
pub mod merge;
pub mod overlap;
pub mod show;
pub mod top;
