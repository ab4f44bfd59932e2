//! The sections that the compiler fills, as loaded.

use super::platform;
use crate::bytes::u64_at;

/// Memory that stays mapped for as long as this module is. Only `sys` makes one.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Section {
    pub start: usize,
    pub end: usize,
}

impl Section {
    pub fn len(self) -> usize {
        self.end.saturating_sub(self.start)
    }

    /// Other threads may go on counting in these bytes, with plain stores that no reader can
    /// synchronize with. So a count is only ever copied or added, and never trusted to stay.
    #[inline(never)]
    pub fn bytes(self) -> &'static [u8] {
        if self.len() == 0 {
            return &[];
        }
        // SAFETY: the range is mapped and initialized, and no index depends on a byte that changes.
        unsafe { core::slice::from_raw_parts(self.start as *const u8, self.len()) }
    }

    /// Changes counters or bitmaps, under the session's lock. As with the program's own
    /// increments, a race with them can lose a count but do no other harm.
    pub fn update(self, change: impl FnOnce(&mut [u8])) {
        if self.len() != 0 {
            // SAFETY: the range is mapped and writable, and the lock keeps the runtime out of it.
            change(unsafe { core::slice::from_raw_parts_mut(self.start as *mut u8, self.len()) });
        }
    }

    /// Follows the relative pointer at `field` of a loaded `record` to `size` bytes in here.
    #[inline(always)]
    pub fn offset_of(self, record: &[u8], field: usize, size: usize) -> Option<usize> {
        let distance = platform::widen_pointer(u64_at(record, field));
        let offset = (record.as_ptr() as usize).wrapping_add(distance).wrapping_sub(self.start);
        (size != 0 && offset <= self.len().checked_sub(size)?).then_some(offset)
    }
}

/// In the order of the table in `sections.s`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Sections {
    pub records: Section,
    pub counters: Section,
    pub bitmap: Section,
    pub names: Section,
    pub value_nodes: Section,
    pub vtables: Section,
    pub vtable_names: Section,
}
