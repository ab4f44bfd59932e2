//! All that a profile has on one function.

use bstr::ByteSlice;
use itertools::Itertools;
use profmill_layout::ValueKind;
use serde::Serialize;

use super::{Explorer, Row};
use crate::counters::profile::Function;
use crate::counters::values::SiteValue;
use crate::report::{Label, Target};
use crate::samples::{Body, Samples};
use crate::support::short_sort::ShortSort;
use crate::symbols::clones::Origin;
use crate::symbols::name::{Name, md5};

/// One function, with its clones.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Detail {
    /// Its row of the table.
    #[serde(flatten)]
    pub row: Row,
    /// What it called through pointers, commonest first.
    pub targets: Vec<Target>,
    /// One for each clone and each shape of control flow. A sample profile has none.
    pub records: Vec<FunctionRecord>,
    /// In a sample profile, its own lines and inlined calls, in the order of the source.
    pub lines: Vec<SampledLine>,
}

/// The samples at one place in a function.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct SampledLine {
    /// Lines since the function's first, then any discriminator.
    pub location: String,
    /// The function that was inlined here, if these are its samples.
    pub inlined: Option<Label>,
    /// How many there are.
    pub count: u64,
}

/// The counts of one record.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct FunctionRecord {
    /// Its whole name.
    pub name: Name,
    /// The hash of its control flow, in hex.
    pub hash: String,
    /// Its counters.
    pub counters: Vec<u64>,
    /// For each `memcpy` or the like, the sizes that it saw, smallest first.
    pub sizes: Vec<Vec<SizeRange>>,
}

/// One bar of a histogram of sizes in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct SizeRange {
    /// The smallest size.
    pub from: u64,
    /// The largest, unless there is no bound.
    pub to: Option<u64>,
    /// How often it was seen.
    pub count: u64,
}

impl Explorer<'_> {
    /// The function with this [`Row::name`], or its parent if that is a clone's.
    pub fn function(&self, name: &str) -> Option<Detail> {
        let parent = Origin::of(name.as_bytes()).parent;
        let key = md5(parent);
        let mut groups = self.ranking.groups.iter();
        // A name that is not UTF-8 has reached the caller with replacement characters.
        let rank = groups
            .clone()
            .position(|group| group.key == key)
            .or_else(|| groups.position(|group| group.name.to_str_lossy().as_bytes() == parent))?;
        let group = &self.ranking.groups[rank];
        let symbols = self.symbols.get_or_init(|| self.ranking.profile.symbols());
        let records = group.records.iter().filter(|_| self.samples.is_none());
        Some(Detail {
            row: self.row(rank as u32),
            targets: self.ranking.targets(group, symbols),
            records: records.copied().map(FunctionRecord::new).collect(),
            lines: self.samples.map(|samples| lines(samples, group.name)).unwrap_or_default(),
        })
    }
}

fn lines(samples: &Samples, name: &[u8]) -> Vec<SampledLine> {
    let is_named = |body: &&Body| match (name.strip_suffix(&*body.symbol.name), &body.symbol.file) {
        (Some(prefix), Some(file)) => prefix.strip_suffix(b";") == Some(file),
        (prefix, None) => prefix == Some(b""),
        (None, _) => false,
    };
    let Some(body) = samples.functions.iter().find(is_named) else { return Vec::new() };
    let own = body.lines.iter().map(|line| (line.location, None, line.count));
    let inlined = body
        .inlined
        .iter()
        .map(|call| (call.location, Some(Label::new(&call.body.symbol.name)), call.body.total));
    let lines = own.merge_by(inlined, |a, b| a.0 <= b.0);
    lines
        .map(|(at, inlined, count)| SampledLine { location: at.to_string(), inlined, count })
        .collect()
}

impl FunctionRecord {
    fn new(function: &Function) -> Self {
        let histogram = |site: &[SiteValue]| {
            let mut ranges: Vec<_> = site.iter().map(SizeRange::new).collect();
            ranges.short_sort_by_key(|range| range.from);
            ranges
        };
        Self {
            name: function.name.clone(),
            hash: format!("{:016x}", function.hash),
            counters: function.counts().to_vec(),
            sizes: function.sites(ValueKind::MemorySize).iter().map(histogram).collect(),
        }
    }
}

impl SizeRange {
    /// The runtime keeps sizes up to 8 and powers of two up to 512. It records any other as
    /// one more than the last of those below it.
    fn new(&SiteValue { value: from, count, .. }: &SiteValue) -> Self {
        let to = match from {
            513.. => None,
            9.. if (from - 1).is_power_of_two() => Some(2 * (from - 1) - 1),
            _ => Some(from),
        };
        Self { from, to, count }
    }
}
