//! Source coverage: which lines, regions and branches ran.
//!
//! A binary's *mapping* says how each region of source is counted, and a profile has the counters.
//!
//! 1. [`Mappings`] reads any number of binaries, and keeps each distinct function record once.
//! 2. [`Coverage::new`] joins those to a merged profile, and explains each [`Mismatch`].
//! 3. [`Coverage::select`] totals the files that are wanted.
//! 4. The [`Selection`] writes lcov, JSON, Cobertura and tables. [`Listing`] writes source with
//!    its counts, as text or through the components in [`html`].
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
//! let all = coverage.select(coverage.files());
//! all.write_lcov(ExportOptions::default(), &mut std::io::stdout())?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod cobertura;
mod decode;
mod explain;
mod expressions;
pub mod html;
mod join;
mod json;
mod lcov;
mod lines;
mod listing;
mod llvm_lcov;
mod mappings;
mod mcdc;
mod model;
mod paint;
mod paths;
mod sections;
mod segments;
mod share;
mod table;
mod text;
mod totals;
mod view;

pub use explain::Mismatches;
pub use join::{Coverage, Fit, Mismatch, MismatchKind};
pub use lcov::is_lcov;
pub use lines::{FileLines, LineCoverage};
pub use listing::{BranchStyle, Listing, ListingOptions, SourceProblem};
pub use mappings::{Mapping, Mappings};
pub use model::{File, Function};
pub use paths::without_dots;
pub use sections::build_ids;
pub use share::{Share, Totals};
pub use table::TableOptions;
pub use totals::Selection;

/// What to leave out of an export. The default is everything that llvm-cov writes.
#[derive(Clone, Copy, Debug, Default)]
pub struct ExportOptions {
    /// Write each file's totals alone.
    pub summary_only: bool,
    /// Write no list of functions.
    pub skip_functions: bool,
    /// Write no macro expansions to JSON.
    pub skip_expansions: bool,
    /// Write no branches to lcov or Cobertura.
    pub skip_branches: bool,
    /// List a branch once for each instantiation in lcov, and not as their sum.
    pub split_instantiations: bool,
}
