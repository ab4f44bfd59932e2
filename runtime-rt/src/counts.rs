//! Counters and MC/DC bitmaps: how they add up, and which of them a file still lacks.

use profmill_layout::{Flags, RecordLayout};

use crate::buffer::Buffer;
use crate::bytes::{self, part, u64_at};
use crate::error::Result;
use crate::module::Module;
use crate::sys::{self, Section};

/// How two runs' bytes become one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Combine {
    Add,
    /// Single-byte counters are zero once covered.
    And,
    /// Bitmaps.
    Or,
}

impl Combine {
    pub fn counters(flags: Flags) -> Self {
        if flags.has(Flags::SINGLE_BYTE) { Self::And } else { Self::Add }
    }

    /// For [`Counts::bitmap`].
    pub fn bitmap(module: &Module) -> Self {
        if module.device().is_some() { Self::Add } else { Self::Or }
    }

    /// The byte that a program which ran nothing is filled with.
    pub fn neutral(self) -> u8 {
        if self == Self::And { 0xff } else { 0 }
    }

    pub fn is_neutral(self, bytes: &[u8]) -> bool {
        // Comparing the bytes with their neighbors gets the C library's vector code.
        bytes
            .split_last()
            .is_none_or(|(&last, most)| last == self.neutral() && most == bytes::after(bytes, 1))
    }

    pub fn apply(self, sum: &mut [u8], more: &[u8]) {
        let pairs = sum.iter_mut().zip(more);
        match self {
            Self::Add => zip_words(sum, more, u64::saturating_add),
            Self::And => pairs.for_each(|(sum, more)| *sum &= more),
            Self::Or => pairs.for_each(|(sum, more)| *sum |= more),
        }
    }
}

pub fn zip_words(left: &mut [u8], right: &[u8], operation: impl Fn(u64, u64) -> u64) {
    for (left, right) in left.as_chunks_mut().0.iter_mut().zip(right.as_chunks().0) {
        *left = operation(u64::from_le_bytes(*left), u64::from_le_bytes(*right)).to_le_bytes();
    }
}

/// The counts of a run. Empty slices stand for a run that counted nothing.
#[derive(Clone, Copy, Default)]
pub struct Counts<'a> {
    pub counters: &'a [u8],
    /// Device code has no bitmaps, and its uniform counters take their place.
    pub bitmap: &'a [u8],
}

impl Counts<'static> {
    pub fn live(module: &Module) -> Self {
        let [counters, bitmap] = live_sections(module).map(Section::bytes);
        Self { counters, bitmap }
    }
}

impl Counts<'_> {
    /// Adds these counts to the running program's.
    pub fn add_to_live(self, module: &Module) {
        let [counters, bitmap] = live_sections(module);
        counters.update(|live| Combine::counters(module.shape.flags).apply(live, self.counters));
        bitmap.update(|live| Combine::Or.apply(live, self.bitmap));
    }
}

/// Where the program now keeps its counters and its bitmaps.
pub fn live_sections(module: &Module) -> [Section; 2] {
    let [counters, bitmap] = sys::count_sections();
    [counters.live(module.shape.counters_size), bitmap.live(module.shape.bitmap_size)]
}

/// Replaces the running program's counts. An empty slice stands for none.
pub fn restore(module: &Module, to_counters: &[u8], to_bitmap: &[u8]) {
    let [counters, bitmap] = live_sections(module);
    let unrun = Combine::counters(module.shape.flags).neutral();
    for (section, saved, unrun) in [(counters, to_counters, unrun), (bitmap, to_bitmap, 0)] {
        section.update(|live| match saved.is_empty() {
            true => live.fill(unrun),
            false => _ = bytes::put(live, 0, saved),
        });
    }
}

/// The counters as far as files already hold them.
///
/// Zeroing the counters after a write would not do: increments are not atomic, so a thread could
/// put an old count back, or lose a new one.
pub struct Written(Buffer<u8>);

impl Written {
    pub const fn nothing() -> Self {
        Self(Buffer::new())
    }

    pub fn is_nothing(&self) -> bool {
        self.0.is_empty()
    }

    /// A copy of the live counters, less what was written.
    pub fn remainder(&mut self, module: &Module) -> Result<Buffer<u8>> {
        let mut counters = Buffer::copy_of(Counts::live(module).counters)?;
        // Single-byte counters can be written any number of times.
        if Combine::counters(module.shape.flags) == Combine::Add {
            // Allocates now, so that `add` cannot fail once the file has changed.
            self.0.resize(counters.len(), 0)?;
            zip_words(&mut counters, &self.0, u64::saturating_sub);
        }
        Ok(counters)
    }

    pub fn add(&mut self, remainder: &[u8]) {
        Combine::Add.apply(&mut self.0, remainder);
    }
}

/// Timestamps do not add up: clears those in `later` that `earlier` has already.
pub fn keep_first_timestamps(module: &Module, earlier: &[u8], later: &mut [u8]) {
    let neutral = [Combine::counters(module.shape.flags).neutral(); 8];
    let section = sys::sections().counters;
    for record in module.each(module.records) {
        if let Some(slot) = section.offset_of(record, RecordLayout::COUNTER_POINTER, 8)
            && is_timestamp(u64_at(part(earlier, slot..slot + 8), 0))
        {
            bytes::put(later, slot, &neutral);
        }
    }
}

/// Whether a timestamp slot has been set.
pub fn is_timestamp(slot: u64) -> bool {
    slot != 0 && slot != u64::MAX
}
