//! What an interactive viewer asks of profiles: to take files and archives one at a time, then to
//! answer queries a page at a time. All the answers serialize.
//!
//! ```
//! use profmill_analyzer::explore::{Explorer, Loader, Query};
//!
//! let mut loader = Loader::default();
//! loader.add_bytes("run.proftext", b"main\n1\n1\n1\nparse\n2\n1\n40\n");
//! let loaded = loader.finish()?;
//!
//! let query = Query { search: "PARSE".into(), ..Query::default() };
//! let page = Explorer::new(&loaded.download).functions(query, 0, 50);
//! assert_eq!((page.total, page.rows[0].max_count), (1, 40));
//! # Ok::<(), profmill_analyzer::Error>(())
//! ```

mod answers;
mod comparison;
mod coverage_inputs;
mod covered;
mod detail;
mod download;
mod given_sources;
mod handover;
mod hotness;
mod loader;
mod reviewed;
#[cfg(feature = "schema")]
pub mod schemas;
mod scopes;
mod search;
mod sources;
mod survey;
mod table;
mod timed;
mod treemap;

use std::cell::OnceCell;

use serde::Serialize;

pub use answers::{FileTotals, FitAnswer, SourceMatch, SummaryAnswer};
pub use comparison::{ChangeQuery, ChangeRow, Comparison, ComparisonSummary, SectionName};
pub use coverage_inputs::{CoverageInputs, TestRow};
pub use covered::{CoverageFormat, Covered, FileQuery, Location};
pub use detail::{Detail, FunctionRecord, SampledLine, SizeRange};
pub use download::{Download, Encoding, Preview};
pub use given_sources::GivenSources;
pub use handover::Handover;
pub use hotness::Hotness;
pub use loader::{Build, Keep, Loaded, Loader, Members};
pub use reviewed::{Reviewed, ReviewedFile};
pub use scopes::Scoping;
pub use sources::match_sources;
pub use survey::{Found, Verdict, is_read_whole};
pub use table::{Column, Query, Row};
pub use timed::{
    Flame, FlameQuery, Frame, Timed, TimedRow, TimesColumn, TimesFormat, TimesOutline, TimesQuery,
};
pub use treemap::{Tile, TileGroup, Treemap};

use self::table::FunctionTable;
use crate::account::kind::CounterKind;
use crate::counters::profile::NamesByMd5;
use crate::report::{Grouping, Ranking, clamped};
use crate::samples::Samples;
use crate::symbols::demangle::is_rust;

/// How many functions tell the language of a program.
const HOTTEST: usize = 1000;

/// One merged profile, ready for questions. Each index is made when first needed.
pub struct Explorer<'a> {
    ranking: Ranking<'a>,
    /// What the ranking's profile was made from, if it is of samples.
    samples: Option<&'a Samples>,
    table: FunctionTable,
    symbols: OnceCell<NamesByMd5<'a>>,
}

/// A profile in a few figures.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Outline {
    /// What the counters mean; `None` for a sample profile.
    pub kind: Option<CounterKind>,
    /// Whether it is of GPU code, whose counts may be sampled.
    pub on_gpu: bool,
    /// Whether it says how often functions were called.
    pub knows_calls: bool,
    /// Whether any of its hottest functions is Rust's.
    pub has_rust: bool,
    /// The sum of all counters.
    pub total_counts: u64,
    /// How many functions there are, with clones folded.
    pub total_functions: usize,
    /// How many of them ran.
    pub functions_run: usize,
}

/// Some consecutive rows of an answer.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(rename = "Page"))]
pub struct Page<T> {
    /// How many rows the whole answer has.
    pub total: usize,
    /// Those that were asked for.
    pub rows: Vec<T>,
}

impl<'a> Explorer<'a> {
    /// Ranks the functions of a merged profile.
    pub fn new(merge: &'a Download) -> Self {
        let ranking = Ranking::new(merge.profile(), Grouping::default());
        Self {
            ranking,
            samples: merge.samples(),
            table: FunctionTable::default(),
            symbols: OnceCell::new(),
        }
    }

    /// See [`Outline`].
    pub fn outline(&self) -> Outline {
        let Ranking { profile, groups, total, .. } = &self.ranking;
        Outline {
            kind: self.samples.is_none().then(|| profile.kind()),
            on_gpu: profile.kind().device().is_some(),
            knows_calls: self.ranking.knows_calls(),
            has_rust: groups.iter().take(HOTTEST).any(|group| is_rust(group.name)),
            total_counts: clamped(*total),
            total_functions: groups.len(),
            functions_run: groups.partition_point(|group| group.counts > 0),
        }
    }
}

impl<T> Page<T> {
    fn of<Item>(items: &[Item], offset: usize, limit: usize, row: impl Fn(&Item) -> T) -> Self {
        Self { total: items.len(), rows: items.iter().skip(offset).take(limit).map(row).collect() }
    }
}
