//! Reads, merges, compares and writes LLVM profiles. Bytes go in, and bytes or values come out:
//! this crate opens no file, reads no clock and prints nothing, so it runs anywhere, wasm too.
//!
//! | Module | Job |
//! |---|---|
//! | [`input`] | Says what a file is, and decides what folders and archives give |
//! | `merge` | [`Merger`] adds up profiles of any [`Family`], and [`Output`] writes the result |
//! | `account` | [`Account`] says what became of each input |
//! | [`counters`] | Instrumentation profiles. [`show`] and [`overlap`] print what `llvm-profdata` prints |
//! | [`samples`] | Sample profiles |
//! | [`timers`] | The call trees of function timers |
//! | [`report`] | The hottest functions, diffs and staleness checks, with clones folded |
//! | [`coverage`] | Joins profiles to binaries, and reports which lines ran |
//! | [`record`] | Keeps each test's coverage, and says which tests ran a line |
//! | [`explore`] | Answers the queries of the viewer |
//!
//! No input makes it panic, and [`limits`] lists the sizes past which one is refused.
//!
//! ```
//! use profmill_analyzer::{Cause, Input, Merger};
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
//! let account = merge.account(inputs);
//! assert_eq!(account.tally().to_string(), "2 of 3 inputs (1 rejected)");
//! let (input, error) = account.rejected().next().unwrap();
//! assert_eq!((&*input.path, error.cause()), ("test.log", Cause::NotAProfile));
//!
//! let merged = merge.into_one();
//! let profdata = merged.usual_output().to_bytes()?;
//! assert_eq!(merged.into_counters()?.profile.functions[0].counters, [12]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![deny(missing_docs, clippy::missing_errors_doc)]

mod account;
mod binary;
pub mod counters;
pub mod coverage;
mod error;
pub mod explore;
pub mod input;
pub mod limits;
mod merge;
pub mod record;
pub mod report;
pub mod samples;
mod support;
mod symbols;
pub mod threads;
pub mod timers;
pub mod words;

pub use account::fate::{Conflict, Counted, Fate, Input, Mismatch, Repeat, Role};
pub use account::format::Format;
pub use account::kind::{CounterKind, Family, Kind, SampleKind};
pub use account::{Account, Tally};
pub use binary::build_id::{BuildId, Builds};
pub use binary::device::Device;
pub use binary::is_binary;
pub use binary::probe_list::ProbeList;
pub use counters::merge::{CounterMerge, CounterOptions, TraceLimits};
pub use counters::order::FunctionOrder;
pub use counters::overlap::{OverlapOptions, overlap};
pub use counters::profile::{Extras, Function, NamesByMd5, Profile, ProfileFile, Trace, Uniform};
pub use counters::raw::correlate::{Correlator, Correlators};
pub use counters::raw::series::{SeriesSpan, raw_series};
pub use counters::show::{ShowJson, ShowOptions, show, show_indexed};
pub use counters::summary::Cutoff;
pub use counters::values::{SiteValue, Sites};
pub use error::{Cause, Error, Remedy, Result};
pub use input::single::{read, read_samples};
pub use merge::merged::{Merge, Merged};
pub use merge::output::{Output, OutputFormat};
pub use merge::{MergeOptions, Merger};
pub use profmill_layout::{Flags, Series, ValueKind};
pub use support::lines::content_lines;
pub use symbols::clones::Origin;
pub use symbols::demangle::Demangled;
pub use symbols::name::Name;
