use core::ops::{Index, IndexMut};

use crate::PointerWidth;

/// A 64-bit header word. The names are LLVM's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HeaderField {
    /// See [`PointerWidth::magic`].
    Magic,
    /// See [`Flags::split`](crate::Flags::split).
    Version,
    /// Bytes of binary IDs, each a 64-bit length and that many bytes, padded.
    BinaryIdsSize,
    /// Function records.
    NumData,
    /// Bytes between the records and the counters.
    PaddingBeforeCounters,
    /// Counters, of [`Flags::counter_size`](crate::Flags::counter_size) bytes each.
    NumCounters,
    /// Bytes after the counters.
    PaddingAfterCounters,
    /// Bytes of MC/DC bitmaps.
    NumBitmapBytes,
    /// Bytes after the bitmaps.
    PaddingAfterBitmap,
    /// 64-bit counts of GPU executions with the whole wave active.
    NumUniformCounters,
    /// Bytes after the uniform counters.
    PaddingAfterUniform,
    /// Where the uniform counters were, as for `CountersDelta`.
    UniformCountersDelta,
    /// Bytes of names, before padding.
    NamesSize,
    /// The address of the counters, less that of the first record if pointers are relative.
    CountersDelta,
    /// Where the bitmaps were, as for `CountersDelta`. Meaningless without bitmaps.
    BitmapDelta,
    /// The address of the names. Readers have no use for it, so it may hold a [`Series`](crate::Series).
    NamesDelta,
    /// Vtable records.
    NumVTables,
    /// Bytes of vtable names, before padding.
    VNamesSize,
    /// The number of the last value kind.
    ValueKindLast,
}

/// The words of a header of any version. One that the version lacks is zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Header([u64; HeaderField::ValueKindLast as usize + 1]);

impl Index<HeaderField> for Header {
    type Output = u64;
    fn index(&self, field: HeaderField) -> &u64 {
        &self.0[field as usize]
    }
}

impl IndexMut<HeaderField> for Header {
    fn index_mut(&mut self, field: HeaderField) -> &mut u64 {
        &mut self.0[field as usize]
    }
}

/// Byte offsets of the fields of a function record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RecordLayout {
    /// Pointer to the uniform counters.
    pub uniform_pointer: Option<usize>,
    /// Pointer to the MC/DC bitmap.
    pub bitmap_pointer: Option<usize>,
    /// The function's address, or null if it was not recorded.
    pub function_pointer: usize,
    /// Pointer to the value sites of the running program.
    pub values_pointer: usize,
    /// The number of counters, 32 bits.
    pub num_counters: usize,
    /// The number of sites of each value kind, 16 bits each.
    pub num_value_sites: usize,
    /// Lanes per GPU wave, 16 bits.
    pub wave_size: Option<usize>,
    /// The size of the bitmap, 32 bits.
    pub num_bitmap_bytes: Option<usize>,
    /// Bytes from one record to the next.
    pub stride: usize,
}

impl RecordLayout {
    /// The low 64 bits of the MD5 of the function's name.
    pub const NAME_REF: usize = 0;
    /// The hash of the function's control flow, 64 bits.
    pub const FUNC_HASH: usize = 8;
    /// Pointer to the counters.
    pub const COUNTER_POINTER: usize = 16;
}

/// One version of the raw format.
#[derive(Debug, PartialEq, Eq)]
pub struct RawVersion {
    /// The low half of the version word.
    pub number: u32,
    /// The header's words, in file order.
    pub header: &'static [HeaderField],
    /// Whether counter, bitmap and uniform pointers count from their own record.
    pub relative_pointers: bool,
    /// How many value kinds a record has sites for.
    pub value_kinds: usize,
    /// Whether records point at MC/DC bitmaps.
    pub bitmaps: bool,
    /// Whether records point at GPU uniform counters.
    pub uniform_counters: bool,
}

impl RawVersion {
    /// The entry of [`VERSIONS`] with this number.
    pub fn find(number: u32) -> Option<&'static Self> {
        VERSIONS.iter().find(|version| version.number == number)
    }

    /// Bytes in the header.
    pub const fn header_size(&self) -> usize {
        self.header.len() * 8
    }

    /// Lays out the record as a C compiler does, but always padded to eight bytes.
    pub const fn record(&self, width: PointerWidth) -> RecordLayout {
        let pointer = width.bytes();
        let mut end = FieldEnd(RecordLayout::COUNTER_POINTER + pointer);
        RecordLayout {
            uniform_pointer: end.optional(self.uniform_counters, pointer),
            bitmap_pointer: end.optional(self.bitmaps, pointer),
            function_pointer: end.field(pointer, 1),
            values_pointer: end.field(pointer, 1),
            num_counters: end.field(4, 1),
            num_value_sites: end.field(2, self.value_kinds),
            wave_size: end.optional(self.uniform_counters, 2),
            num_bitmap_bytes: end.optional(self.bitmaps, 4),
            stride: end.field(8, 0),
        }
    }
}

/// Where the last field that was placed ends.
struct FieldEnd(usize);

impl FieldEnd {
    const fn field(&mut self, size: usize, count: usize) -> usize {
        let start = self.0.next_multiple_of(size);
        self.0 = start + size * count;
        start
    }

    const fn optional(&mut self, present: bool, size: usize) -> Option<usize> {
        if present { Some(self.field(size, 1)) } else { None }
    }
}

/// Every raw version, oldest first.
#[rustfmt::skip]
pub const VERSIONS: [RawVersion; 8] = {
    use HeaderField::*;
    const V4: RawVersion = RawVersion {
        number: 4,
        header: &[Magic, Version, NumData, NumCounters, NamesSize, CountersDelta, NamesDelta,
            ValueKindLast],
        relative_pointers: false,
        value_kinds: 2,
        bitmaps: false,
        uniform_counters: false,
    };
    const V5: RawVersion = RawVersion {
        number: 5,
        header: &[Magic, Version, NumData, PaddingBeforeCounters, NumCounters,
            PaddingAfterCounters, NamesSize, CountersDelta, NamesDelta, ValueKindLast],
        ..V4
    };
    const V6: RawVersion = RawVersion {
        number: 6,
        header: &[Magic, Version, NumData, PaddingBeforeCounters, NumCounters,
            PaddingAfterCounters, NamesSize, CountersDelta, NamesDelta, ValueKindLast,
            BinaryIdsSize],
        ..V5
    };
    const V7: RawVersion = RawVersion {
        number: 7,
        header: &[Magic, Version, BinaryIdsSize, NumData, PaddingBeforeCounters, NumCounters,
            PaddingAfterCounters, NamesSize, CountersDelta, NamesDelta, ValueKindLast],
        ..V6
    };
    const V8: RawVersion = RawVersion { number: 8, relative_pointers: true, ..V7 };
    const V9: RawVersion = RawVersion {
        number: 9,
        header: &[Magic, Version, BinaryIdsSize, NumData, PaddingBeforeCounters, NumCounters,
            PaddingAfterCounters, NumBitmapBytes, PaddingAfterBitmap, NamesSize, CountersDelta,
            BitmapDelta, NamesDelta, ValueKindLast],
        bitmaps: true,
        ..V8
    };
    const V10: RawVersion = RawVersion {
        number: 10,
        header: &[Magic, Version, BinaryIdsSize, NumData, PaddingBeforeCounters, NumCounters,
            PaddingAfterCounters, NumBitmapBytes, PaddingAfterBitmap, NamesSize, CountersDelta,
            BitmapDelta, NamesDelta, NumVTables, VNamesSize, ValueKindLast],
        value_kinds: 3,
        ..V9
    };
    const V11: RawVersion = RawVersion {
        number: 11,
        header: &[Magic, Version, BinaryIdsSize, NumData, PaddingBeforeCounters, NumCounters,
            PaddingAfterCounters, NumBitmapBytes, PaddingAfterBitmap, NumUniformCounters,
            PaddingAfterUniform, UniformCountersDelta, NamesSize, CountersDelta, BitmapDelta,
            NamesDelta, NumVTables, VNamesSize, ValueKindLast],
        uniform_counters: true,
        ..V10
    };
    [V4, V5, V6, V7, V8, V9, V10, V11]
};

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_those_of_llvm() {
        let sizes = VERSIONS.map(|version| {
            let stride = |width| version.record(width).stride;
            (version.header_size(), stride(PointerWidth::Bits64), stride(PointerWidth::Bits32))
        });
        let (v7, v9) = ((88, 48, 40), (112, 64, 48));
        assert_eq!(
            sizes,
            [(64, 48, 40), (80, 48, 40), v7, v7, v7, v9, (128, 64, 48), (152, 72, 56)]
        );
    }

    #[test]
    fn fields_after_the_value_sites_are_aligned() {
        let bitmap_size =
            |number, width| RawVersion::find(number).unwrap().record(width).num_bitmap_bytes;
        assert_eq!(
            [8, 9, 10, 11].map(|n| bitmap_size(n, PointerWidth::Bits64)),
            [None, Some(56), Some(60), Some(68)]
        );
        assert_eq!(
            [9, 10, 11].map(|n| bitmap_size(n, PointerWidth::Bits32)),
            [Some(40), Some(44), Some(48)]
        );
    }
}
