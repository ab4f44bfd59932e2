//! Value sites, and the block that holds a function's in raw and indexed files.
//!
//! LLVM defines that block as `ValueProfData`, in `compiler-rt/include/profile/InstrProfData.inc`.

use std::cmp::{Ordering, Reverse};
use std::io::{self, Write};

use itertools::{EitherOrBoth, Itertools};
use profmill_layout::{ByteOrder, MAX_VALUES_PER_SITE, ValueKind, padding};

use crate::error::Result;
use crate::support::cursor::Cursor;
use crate::support::inflation::Inflation;

/// The memory that one value takes on its way into a sum.
pub(crate) const VALUE_BYTES: usize = 64;

/// A function's value sites of one kind.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Sites {
    /// How many sites there are, including those that saw nothing.
    pub count: u32,
    /// What they saw, in order of site. After a merge, each site's commonest value is first.
    pub values: Vec<SiteValue>,
}

/// How often one site saw one value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SiteValue {
    /// The site's index among those of its kind.
    pub site: u32,
    /// A size bucket, or the MD5 of a name. Zero stands for any uninstrumented target,
    /// so a site may have it several times.
    pub value: u64,
    /// How often it was seen.
    pub count: u64,
}

impl SiteValue {
    pub(crate) fn key(&self) -> (u32, u64) {
        (self.site, self.value)
    }
}

impl Sites {
    pub(crate) const NONE: Self = Self { count: 0, values: Vec::new() };

    /// The values of each site in turn.
    pub fn iter(&self) -> impl Iterator<Item = &[SiteValue]> + Clone {
        let mut rest = &self.values[..];
        (0..self.count).map(move |site| {
            let seen = rest.iter().take_while(|value| value.site == site).count();
            rest.split_off(..seen).unwrap_or_default()
        })
    }

    /// As [`Self::iter`], cut to what a file can hold.
    pub(crate) fn iter_cut(&self) -> impl Iterator<Item = &[SiteValue]> + Clone {
        self.iter().map(|site| &site[..site.len().min(MAX_VALUES_PER_SITE)])
    }

    pub(crate) fn scale(&mut self, weight: u64) {
        for value in &mut self.values {
            value.count = value.count.saturating_mul(weight);
        }
    }

    pub(crate) fn sort_by_value(&mut self) {
        self.values.sort_unstable_by_key(|value| (value.key(), Reverse(value.count)));
    }

    /// Adds sites of the same number. Repeats of one value stand for different targets, so
    /// they stay apart: the largest is paired with the largest, whatever the order of inputs.
    pub(crate) fn add(&mut self, mut other: Self) {
        self.sort_by_value();
        other.sort_by_value();
        if self.values.iter().map(SiteValue::key).eq(other.values.iter().map(SiteValue::key)) {
            for (mine, theirs) in self.values.iter_mut().zip(other.values) {
                mine.count = mine.count.saturating_add(theirs.count);
            }
            return;
        }
        let by_key = |a: &SiteValue, b: &SiteValue| -> Ordering { a.key().cmp(&b.key()) };
        let pairs = self.values.drain(..).merge_join_by(other.values, by_key);
        self.values = pairs
            .map(|pair: EitherOrBoth<SiteValue>| {
                pair.reduce(|a, b| SiteValue { count: a.count.saturating_add(b.count), ..a })
            })
            .collect();
    }

    /// Puts the sites in the order that compilers expect. Ties keep their order, as in LLVM.
    pub(crate) fn settle(&mut self, kind: ValueKind) {
        // Racing threads can enter one size twice, which LLVM calls an invalid profile.
        let repeats =
            |site: &[SiteValue]| site.len() > 1 && !site.iter().map(|v| v.value).all_unique();
        if kind == ValueKind::MemorySize && self.iter().any(repeats) {
            self.sort_by_value();
            self.values.dedup_by(|repeat, first| {
                let same = repeat.key() == first.key();
                if same {
                    first.count = first.count.saturating_add(repeat.count);
                }
                same
            });
        }
        self.values.sort_by_key(|value| (value.site, Reverse(value.count)));
    }
}

/// The sites of one kind as a value block stores them.
pub(crate) struct StoredSites<'a> {
    pub kind: ValueKind,
    /// How many values each site has.
    pub sizes: &'a [u8],
    pairs: &'a [[u8; 8]],
    order: ByteOrder,
}

impl StoredSites<'_> {
    #[inline]
    pub fn for_each(&self, mut visit: impl FnMut(SiteValue)) {
        let mut pairs = self.pairs.as_chunks().0.iter();
        for (site, &size) in (0..).zip(self.sizes) {
            if pairs.len() == 0 {
                break;
            }
            for &[value, count] in pairs.by_ref().take(size.into()) {
                visit(SiteValue {
                    site,
                    value: self.order.u64(value),
                    count: self.order.u64(count),
                });
            }
        }
    }

    pub fn decode(&self) -> Sites {
        let mut values = Vec::with_capacity(self.pairs.len() / 2);
        self.for_each(|value| values.push(value));
        Sites { count: self.sizes.len() as u32, values }
    }
}

/// Reads one value block, handing over each kind of site that it has.
#[inline]
pub(crate) fn read_block<'a>(
    cursor: &mut Cursor<'a>,
    inflation: &mut Inflation,
    mut visit: impl FnMut(StoredSites<'a>),
) -> Result<()> {
    let size = cursor.u32("value data")?;
    if size < 8 || size % 8 != 0 {
        return Err(cursor.damaged("a block of value data has an impossible size"));
    }
    let mut block = cursor.nested(u64::from(size) - 4, "value data")?;
    let mut seen = [false; ValueKind::ALL.len()];
    for _ in 0..block.u32("the number of value kinds")? {
        let number = block.u32("a value kind")? as usize;
        let Some(&kind) = ValueKind::ALL.get(number).filter(|_| !seen[number]) else {
            return Err(block.damaged("a value kind is unknown or repeated"));
        };
        seen[number] = true;
        let sites = block.u32("the number of value sites")?;
        let sizes = block.padded(sites.into(), "the value sites")?;
        let values: u64 = sizes.iter().map(|&size| u64::from(size)).sum();
        let pairs = block.words(2 * values, "the values")?;
        inflation.hold(values, VALUE_BYTES)?;
        visit(StoredSites { kind, sizes, pairs, order: block.order });
    }
    Ok(())
}

/// The size of the block that [`write_block`] writes.
#[inline]
pub(crate) fn block_size(kinds: &[Sites]) -> usize {
    let kind_size = |sites: &Sites| {
        let values: usize = sites.iter_cut().map(<[_]>::len).sum();
        8 + (sites.count as usize).next_multiple_of(8) + 16 * values
    };
    8 + kinds.iter().filter(|sites| sites.count > 0).map(kind_size).sum::<usize>()
}

/// The same, for this many sites of each kind, none of which saw a value.
#[inline]
pub(crate) fn empty_block_size(sites: [u16; 3]) -> usize {
    let kind_size = |count: u16| 8 * (usize::from(count > 0) + usize::from(count).div_ceil(8));
    8 + kind_size(sites[0]) + kind_size(sites[1]) + kind_size(sites[2])
}

pub(crate) fn write_block(kinds: &[Sites], out: &mut impl Write) -> io::Result<()> {
    let present = (0u32..).zip(kinds).filter(|(_, sites)| sites.count > 0);
    let size = u32::try_from(block_size(kinds)).map_err(io::Error::other)?;
    out.write_all(&size.to_le_bytes())?;
    out.write_all(&(present.clone().count() as u32).to_le_bytes())?;
    for (kind, sites) in present {
        out.write_all(&kind.to_le_bytes())?;
        out.write_all(&sites.count.to_le_bytes())?;
        for site in sites.iter_cut() {
            out.write_all(&[site.len() as u8])?;
        }
        out.write_all(&[0; 8][..padding(sites.count as usize)])?;
        for value in sites.iter_cut().flatten() {
            out.write_all(&value.value.to_le_bytes())?;
            out.write_all(&value.count.to_le_bytes())?;
        }
    }
    Ok(())
}
