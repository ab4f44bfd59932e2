//! Source coverage: which lines, regions and branches ran.
//!
//! A binary's *mapping* says how each region of source is counted, and a profile has the counters.
//!
//! 1. [`Mappings`] reads any number of binaries, and keeps each distinct function record once.
//!    [`LineCoverage`] reads lcov files.
//! 2. [`Coverage::of_project`] joins those to the profiles and to the source of a [`Project`]. Its
//!    [`Fit`] says what did not go together.
//! 3. [`Coverage::report`] totals the files. Every output has the figures of `counting.rs`.
//! 4. The [`Selection`] writes lcov, JSON, XML, tables and Markdown, and a [`Review`] compares it with
//!    a [`Patch`] or a baseline. [`Listing`] writes source with its counts, as text or as [`html`].
//!
//! [`Coverage::as_llvm_cov`] and the `llvm_*` modules give llvm-cov's own answers instead.
//!
//! ```no_run
//! use profmill_analyzer::Merger;
//! use profmill_analyzer::coverage::{Coverage, ExportOptions, Mappings};
//!
//! let merger = Merger::default();
//! merger.add(&std::fs::read("default.profraw")?, 1);
//! let mut mappings = Mappings::default();
//! let mapping = mappings.read(std::fs::File::open("program")?)?;
//! mappings.add("program".into(), mapping);
//!
//! let coverage = Coverage::new(mappings, &merger.finish()?.into_one().into_counters()?)?;
//! coverage.report().write_lcov(ExportOptions::default(), &mut std::io::stdout())?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod attribution;
mod checksums;
mod config;
mod counting;
mod decode;
mod expressions;
mod fit;
mod group;
pub mod html;
mod join;
mod json;
mod lcov;
mod lines;
mod listing;
mod llvm_join;
mod llvm_lcov;
mod llvm_table;
mod llvm_totals;
mod mappings;
mod mcdc;
mod model;
mod old_binaries;
mod options;
mod paint;
mod patch;
mod paths;
mod project;
mod pull_request;
mod ranges;
mod reconcile;
mod review;
mod sections;
mod segments;
mod selection;
pub(crate) mod shape;
mod share;
mod sheet;
mod source;
mod survey;
mod table;
mod text;
mod view;
mod xml;

pub use config::{CONFIG_FILE, Config, Kept, Pattern};
pub use fit::{Fit, Mismatch, MismatchKind, Mismatches};
pub use lcov::is_lcov;
pub use lines::{FileLines, LineCoverage};
pub use listing::{BranchStyle, Listing, ListingOptions, SourceProblem, TestsByLine};
pub use mappings::{Mapping, Mappings};
pub use model::{Coverage, File, Function, Rules, Standing};
pub use options::{ExportOptions, TableOptions};
pub use patch::Patch;
pub use paths::{is_under, without_dots};
pub use project::{FileFilter, Keep, Project, SourceTree};
pub use ranges::LineRanges;
pub use review::{FileMovement, Movement, Review};
pub use sections::build_ids;
pub use selection::Selection;
pub use share::{Excluded, Share, Totals};
pub use text::Title;
