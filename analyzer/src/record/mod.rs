//! Each test's coverage, which a merge would throw away.
//!
//! 1. A [`Recorder`] takes in profiles as tests end, and keeps only the functions that ran.
//! 2. A [`Catalog`] lists the functions of the programs that were tested.
//! 3. The two make a [`TestRecord`]. It says which tests ran a line, finds a small set of tests that
//!    covers as much as all, and adds up any of them. It is written and read as one file.
//!
//! ```no_run
//! use profmill_analyzer::record::{Catalog, Recorder};
//!
//! let mut recorder = Recorder::default();
//! for test in ["empty", "nested"] {
//!     recorder.add(test, &std::fs::read(format!("{test}.profraw"))?)?;
//! }
//! let catalog = Catalog::read(vec!["parser".into()], |path| std::fs::File::open(path))?;
//! let record = recorder.finish(&catalog);
//! for test in record.who_ran_lines(|file| file.ends_with(b"parser.c"), 12..=12)?.unwrap_or_default() {
//!     println!("{}", test.name);
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod catalog;
mod column;
mod file;
mod minimize;
mod model;
mod naming;
mod recorder;
mod report;
mod uncounted;
mod who;

pub use catalog::{Catalog, Program};
pub use file::RecordFile;
pub use model::{RecordedFunction, Test, TestRecord, Verdict};
pub use recorder::Recorder;
pub use who::LineIndex;

pub use crate::coverage::shape::{Extent, Shape};
