//! Value profiles: the callees, copy sizes and vtables seen at each site.

pub mod addresses;
pub mod blocks;
pub mod live;

/// How often a site saw a value. Lists of these are in order of record and site.
#[derive(Clone, Copy)]
pub struct Entry {
    /// The record's index.
    pub record: u32,
    /// The site's index in its record, counted through all kinds.
    pub site: u32,
    pub value: u64,
    pub count: u64,
    /// Where the running program counts it.
    pub node: Option<&'static live::ValueNode>,
}

/// How many sites of each kind a record has, in 16 bits each. An array would cost calls to the C
/// library in each pass over the records, since the runtime is optimized for size.
#[derive(Clone, Copy)]
pub struct Sites(pub u64);

impl Sites {
    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    #[inline(always)]
    pub fn of(self, kind: usize) -> usize {
        usize::from((self.0 >> (16 * kind)) as u16)
    }

    #[inline(always)]
    pub fn total(self) -> usize {
        self.of(0) + self.of(1) + self.of(2)
    }

    /// Whether the site with this number counts callees or vtables, and not sizes.
    #[inline(always)]
    fn counts_addresses(self, site: u32) -> bool {
        (site as usize).wrapping_sub(self.of(0)) >= self.of(1)
    }
}
