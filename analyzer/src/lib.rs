//! Reads, merges, compares and writes LLVM profiles. Bytes go in, and bytes or values come out:
//! this crate opens no file, reads no clock and prints nothing, so it runs anywhere, wasm too.
//!
//! - [`Merger`] adds up any number of inputs, and [`Account`] says what became of each.
//! - [`read`] gives one file's [`Profile`] as it stands.
//! - [`Output`] writes a merge, in the format that its compiler reads or in another.
//! - [`show`] and [`overlap`] print what `llvm-profdata` prints.
//! - [`samples`] reads, merges and writes sample profiles.
//! - [`report`] has the hottest functions, diffs and staleness checks, with clones folded.
//! - [`coverage`] joins profiles to binaries, and reports which lines ran.
//! - [`timers`] merges and names the call trees of function timers.
//! - [`explore`] takes archives too, and answers the queries of the viewer.
//!
//! No input makes it panic, and [`limits`] lists the sizes past which one is refused.
//!
//! ```
//! use profmill_analyzer::{Account, Cause, Input, Merger};
//!
//! let files: [(&str, &[u8]); 3] = [
//!     ("a.proftext", b"main\n0x1234\n1\n5\n"),
//!     ("b.proftext", b"main\n0x1234\n1\n7\n"),
//!     ("test.log", b"all tests passed\n"),
//! ];
//! let merger = Merger::default();
//! let add = |(path, bytes): (&str, &[u8])| {
//!     Input { path: path.into(), weight: 1, fate: merger.add(bytes, 1) }
//! };
//! let inputs = files.map(add).into();
//! let merge = merger.finish()?;
//!
//! let account = Account::new(inputs, &merge);
//! assert_eq!(account.tally().to_string(), "2 of 3 inputs (1 rejected)");
//! let (input, error) = account.rejected().next().unwrap();
//! assert_eq!((&*input.path, error.cause()), ("test.log", Cause::NotAProfile));
//!
//! let merged = merge.into_one();
//! assert_eq!(merged.profile.functions[0].counters, [12]);
//! let mut profdata = Vec::new();
//! merged.output(false, None).write(&mut profdata)?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![deny(missing_docs)]

mod account;
mod binary;
pub mod counters;
pub mod coverage;
mod error;
pub mod explore;
mod input;
pub mod limits;
mod merge;
pub mod report;
pub mod samples;
mod support;
mod symbols;
pub mod timers;
pub mod words;

pub use account::kind::Kind;
pub use account::{Account, Counted, Fate, Input, Tally};
pub use binary::build_id::BuildId;
pub use binary::device::Device;
pub use binary::is_binary;
pub use counters::merge::{Conflict, Merge, MergeOptions, Merged, Merger, Mismatch, TraceLimits};
pub use counters::overlap::{OverlapOptions, overlap};
pub use counters::profile::{Extras, Function, Profile, Symbols, Trace, Uniform};
pub use counters::raw::correlate::Correlator;
pub use counters::raw::series::{SeriesSpan, raw_series};
pub use counters::read::{ProfileFile, read};
pub use counters::show::{ShowJson, ShowOptions, show, show_indexed};
pub use counters::summary::Cutoff;
pub use counters::values::{SiteValue, Sites};
pub use error::{Cause, Error, Result};
pub use input::archive::is_hidden_clutter;
pub use input::format::{DETECT_BYTES, Format, check_input_size, check_input_start};
pub use merge::output::Output;
pub use profmill_layout::{Flags, Series, ValueKind};
pub use support::lines::content_lines;
pub use symbols::clones::Origin;
pub use symbols::demangle::Demangled;
pub use symbols::name::Name;
