//! The answers that people want from a merged profile. All of them serialize, and all start
//! from a [`Ranking`].
//!
//! ```
//! use profmill_analyzer::read;
//! use profmill_analyzer::report::{Diff, Grouping, Ranking, Top};
//!
//! let old = read(b"_Z5parsev\n1\n1\n10\nmain\n2\n1\n30\n", Vec::new())?.profile;
//! let new = read(b"_Z5parsev\n1\n1\n90\nmain\n2\n1\n10\n", Vec::new())?.profile;
//! let [old, new] = [&old, &new].map(|profile| Ranking::new(profile, Grouping::default()));
//!
//! let hottest = &Top::new(&new, 1).functions[0];
//! assert_eq!((&*hottest.label.demangled, hottest.share), ("parse()", 0.9));
//! assert_eq!(Diff::new(&old, &new, 10)?.colder.functions[0].label.name, "main");
//! # Ok::<(), profmill_analyzer::Error>(())
//! ```

mod diff;
mod loss;
mod ranking;
mod staleness;
mod top;

pub use diff::{Change, Diff, Section};
pub use loss::Loss;
pub(crate) use ranking::Group;
pub use ranking::{Grouping, Ranking};
pub use staleness::{Match, Matcher, Stale, Staleness};
pub use top::{CloneRow, Target, Top, TopRow, Uniformity};

pub use crate::symbols::label::Label;

/// `part` of `whole`, or zero of nothing.
pub(crate) fn share(part: u128, whole: u128) -> f64 {
    part as f64 / whole.max(1) as f64
}

/// A sum as reports give it.
pub(crate) fn clamped(sum: u128) -> u64 {
    sum.try_into().unwrap_or(u64::MAX)
}
