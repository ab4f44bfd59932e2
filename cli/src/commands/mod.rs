//! One module for each subcommand: its arguments, and a `run` method on them.

pub mod merge;
pub mod overlap;
pub mod show;
