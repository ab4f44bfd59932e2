//! Value profiles: the callees, copy sizes and vtables seen at each site.

pub mod addresses;
pub mod blocks;
pub mod live;

/// How often a site saw a value. Lists of these are in order of record and site.
#[derive(Clone, Copy)]
pub struct Entry {
    /// The record's index.
    pub record: usize,
    /// The site's index in its record, counted through all kinds.
    pub site: usize,
    /// The number of its [`profmill_layout::ValueKind`].
    pub kind: usize,
    pub value: u64,
    pub count: u64,
    /// Where the running program counts it.
    pub node: Option<&'static live::Node>,
}

impl Entry {
    /// The kind of `site` in a record with this many `sites` of each kind.
    fn kind_of(site: usize, [calls, sizes, _]: [usize; 3]) -> usize {
        usize::from(site >= calls) + usize::from(site >= calls + sizes)
    }
}
