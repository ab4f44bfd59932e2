//! One module for each subcommand: its arguments, and a `run` method on them.

pub mod builds;
pub mod check;
pub mod completions;
pub mod cov;
pub mod diff;
pub mod download;
pub mod flags;
pub mod jit;
pub mod merge;
pub mod order;
pub mod overlap;
pub mod run;
pub mod serve;
pub mod show;
pub mod test;
pub mod times;
pub mod top;
pub mod upload;
pub mod uploads;
pub mod view;
