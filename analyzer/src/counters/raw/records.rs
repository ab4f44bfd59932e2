use profmill_layout::{PointerWidth, RawVersion, RecordLayout, Target};

use crate::support::cursor::array_at;

/// A section of function records, read in place.
#[derive(Clone, Copy)]
pub(crate) struct Records<'a> {
    pub bytes: &'a [u8],
    pub layout: RecordLayout,
    version: &'static RawVersion,
    target: Target,
}

/// One function record.
pub(crate) struct RawRecord<'a> {
    section: &'a Records<'a>,
    index: usize,
    bytes: &'a [u8],
}

impl<'a> Records<'a> {
    pub fn new(bytes: &'a [u8], version: &'static RawVersion, target: Target) -> Self {
        Self { bytes, layout: version.record(target.width), version, target }
    }

    #[inline]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = RawRecord<'_>> {
        let records = self.bytes.chunks_exact(self.layout.stride).enumerate();
        records.map(|(index, bytes)| RawRecord { section: self, index, bytes })
    }
}

/// The pointer at `offset`.
#[inline]
pub(super) fn pointer_at(bytes: &[u8], offset: usize, target: Target) -> u64 {
    match target.width {
        PointerWidth::Bits32 => target.order.u32(array_at(bytes, offset)).into(),
        PointerWidth::Bits64 => target.order.u64(array_at(bytes, offset)),
    }
}

impl RawRecord<'_> {
    #[inline]
    pub fn name_md5(&self) -> u64 {
        self.section.target.order.u64(array_at(self.bytes, RecordLayout::NAME_REF))
    }

    pub fn hash(&self) -> u64 {
        self.section.target.order.u64(array_at(self.bytes, RecordLayout::FUNC_HASH))
    }

    pub fn num_counters(&self) -> u32 {
        self.section.target.order.u32(array_at(self.bytes, self.section.layout.num_counters))
    }

    pub fn num_bitmap_bytes(&self) -> u32 {
        let order = self.section.target.order;
        self.section.layout.num_bitmap_bytes.map_or(0, |at| order.u32(array_at(self.bytes, at)))
    }

    pub fn num_value_sites(&self) -> [u16; 3] {
        let Records { layout, version, target, .. } = self.section;
        let sites =
            |kind| target.order.u16(array_at(self.bytes, layout.num_value_sites + 2 * kind));
        std::array::from_fn(|kind| if kind < version.value_kinds { sites(kind) } else { 0 })
    }

    #[inline]
    pub fn function_address(&self) -> u64 {
        self.pointer(self.section.layout.function_pointer)
    }

    #[inline]
    pub fn pointer(&self, field: usize) -> u64 {
        pointer_at(self.bytes, field, self.section.target)
    }

    /// Where the pointer at `field` points within the section that the header's `delta` locates.
    /// Only 32 bits count: sections are smaller than that, and 64-bit Windows stores no more.
    pub fn offset(&self, field: usize, delta: u64) -> u32 {
        let relative = self.section.version.relative_pointers;
        let own_offset = if relative { self.index * self.section.layout.stride } else { 0 };
        self.pointer(field).wrapping_add(own_offset as u64).wrapping_sub(delta) as u32
    }
}
