//! A whole [`Diff`], to be searched and read a page at a time.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::scopes::segments;
use super::search::NameSearch;
use super::{Explorer, Page};
use crate::error::{Result, bail};
use crate::report::{Change, Diff};

/// The sections of a [`Diff`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "each is the field of that name")]
pub enum SectionName {
    #[default]
    Hotter,
    Colder,
    Appeared,
    Vanished,
    ChangedHash,
    ReachedOnlyByNew,
    ReachedOnlyByBase,
}

/// Which changes to list.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct ChangeQuery {
    /// The way in which they changed.
    pub section: SectionName,
    /// As [`Query::search`](super::Query::search).
    pub search: String,
}

/// A [`Diff`] without its functions.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct ComparisonSummary {
    /// The sum of the base's counters.
    pub base_counts: u64,
    /// The sum of the new profile's counters.
    pub new_counts: u64,
    /// The share of counts that falls in the same functions in both.
    pub overlap: f64,
    /// How many functions each section has.
    pub sections: BTreeMap<SectionName, usize>,
}

/// A [`Change`] in a list.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(rename = "Change"))]
pub struct ChangeRow {
    /// The function and its counts.
    #[serde(flatten)]
    pub change: Change,
    /// See [`Row::segments`](super::Row::segments).
    pub segments: [String; 3],
}

/// Two profiles, compared.
pub struct Comparison {
    /// The figures of the whole.
    pub summary: ComparisonSummary,
    sections: BTreeMap<SectionName, (Vec<Change>, NameSearch)>,
}

impl Comparison {
    /// Compares `new` with `base`.
    ///
    /// # Errors
    ///
    /// The profiles' counters are of different kinds.
    pub fn new(base: &Explorer, new: &Explorer) -> Result<Self> {
        if base.samples.is_some() != new.samples.is_some() {
            bail!(Incompatible, "samples cannot be compared with instrumentation counts");
        }
        let diff = Diff::new(&base.ranking, &new.ranking, usize::MAX)?;
        let sections = [
            (SectionName::Hotter, diff.hotter),
            (SectionName::Colder, diff.colder),
            (SectionName::Appeared, diff.appeared),
            (SectionName::Vanished, diff.vanished),
            (SectionName::ChangedHash, diff.changed_hash),
            (SectionName::ReachedOnlyByNew, diff.reached_only_by_new),
            (SectionName::ReachedOnlyByBase, diff.reached_only_by_base),
        ];
        let summary = ComparisonSummary {
            base_counts: diff.base_counts,
            new_counts: diff.new_counts,
            overlap: diff.overlap,
            sections: sections.iter().map(|(name, section)| (*name, section.total)).collect(),
        };
        let sections = sections.map(|(name, section)| {
            let search = NameSearch::new(section.functions.iter().map(|f| &f.label.demangled));
            (name, (section.functions, search))
        });
        Ok(Self { summary, sections: sections.into() })
    }

    /// Up to `limit` of the changes that `query` asks for, from `offset` on, largest first.
    pub fn changes(&self, query: &ChangeQuery, offset: usize, limit: usize) -> Page<ChangeRow> {
        let (changes, search) = &self.sections[&query.section];
        let found = changes.iter().zip(search.matches(&query.search));
        let found: Vec<_> = found.filter_map(|(change, found)| found.then_some(change)).collect();
        Page::of(&found, offset, limit, |&change| ChangeRow {
            change: change.clone(),
            segments: segments(&change.label.demangled),
        })
    }
}
