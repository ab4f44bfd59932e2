/// The size of a pointer in the instrumented program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum PointerWidth {
    /// Four bytes.
    Bits32,
    /// Eight bytes.
    Bits64,
}

impl PointerWidth {
    /// Bytes per pointer.
    pub const fn bytes(self) -> usize {
        match self {
            Self::Bits32 => 4,
            Self::Bits64 => 8,
        }
    }

    /// The first header word.
    pub const fn magic(self) -> u64 {
        match self {
            Self::Bits32 => u64::from_be_bytes(*b"\xfflprofR\x81"),
            Self::Bits64 => u64::from_be_bytes(*b"\xfflprofr\x81"),
        }
    }

    /// Bytes per vtable record: a 64-bit name hash, a pointer and a 32-bit size, padded.
    pub const fn vtable_record_size(self) -> usize {
        (8 + self.bytes() + 4).next_multiple_of(8)
    }
}

/// The byte order of every integer in a raw profile.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ByteOrder {
    /// Least significant byte first.
    Little,
    /// Most significant byte first.
    Big,
}

impl ByteOrder {
    /// Decodes a 16-bit integer.
    pub const fn u16(self, bytes: [u8; 2]) -> u16 {
        match self {
            Self::Little => u16::from_le_bytes(bytes),
            Self::Big => u16::from_be_bytes(bytes),
        }
    }

    /// Decodes a 32-bit integer.
    pub const fn u32(self, bytes: [u8; 4]) -> u32 {
        match self {
            Self::Little => u32::from_le_bytes(bytes),
            Self::Big => u32::from_be_bytes(bytes),
        }
    }

    /// Decodes a 64-bit integer.
    pub const fn u64(self, bytes: [u8; 8]) -> u64 {
        match self {
            Self::Little => u64::from_le_bytes(bytes),
            Self::Big => u64::from_be_bytes(bytes),
        }
    }
}

/// What the magic number says of the machine that wrote a raw profile.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    /// Its pointer size.
    pub width: PointerWidth,
    /// Its byte order.
    pub order: ByteOrder,
}

impl Target {
    /// Every target that a raw profile can name.
    pub const ALL: [Self; 4] = [
        Self { width: PointerWidth::Bits64, order: ByteOrder::Little },
        Self { width: PointerWidth::Bits32, order: ByteOrder::Little },
        Self { width: PointerWidth::Bits64, order: ByteOrder::Big },
        Self { width: PointerWidth::Bits32, order: ByteOrder::Big },
    ];

    /// The target whose raw profiles start with `magic`.
    pub fn from_magic(magic: [u8; 8]) -> Option<Self> {
        Self::ALL.into_iter().find(|target| target.order.u64(magic) == target.width.magic())
    }
}
