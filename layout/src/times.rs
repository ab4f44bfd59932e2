//! The timer file (`.proftimes`): call trees, by build ID and offset. All of it is little-endian.
//!
//! A [`Header`] says where the *body* is. The body is a [`Body`], then each binary as a [`Binary`]
//! with its ID and its path, then the [`Path`]s. In version 2, each binary's [`Names`] follow.
//! Whatever else lies within the header's `size` is
//! padding, so a writer can store a new body beside the old one, and then change the header alone.
//! Zeros may follow, and then another file.

/// The first bytes of a timer file.
pub const MAGIC: [u8; 8] = *b"\x89pmtimes";

/// The version of a file without [`Names`].
pub const VERSION: u64 = 1;

/// The version of a file that may have them.
pub const VERSION_WITH_NAMES: u64 = 2;

/// The `parent` of a [`Path`] that stands for a program.
pub const NO_PARENT: u32 = u32::MAX;

/// Declares a record whose fields lie on disk in order, with nothing between them.
macro_rules! record {
    ($(#[$doc:meta])* $name:ident { $($(#[$field_doc:meta])* $field:ident: $type:ty,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        pub struct $name { $($(#[$field_doc])* pub $field: $type,)* }

        impl $name {
            /// Its size on disk.
            pub const SIZE: usize = 0 $(+ size_of::<$type>())*;

            /// The record with these bytes.
            #[inline]
            pub fn decode(bytes: &[u8; Self::SIZE]) -> Self {
                let mut rest = &bytes[..];
                Self { $($field: <$type>::from_le_bytes(take(&mut rest)),)* }
            }

            /// Its bytes.
            #[inline]
            pub fn encode(&self) -> [u8; Self::SIZE] {
                let mut bytes = [0; Self::SIZE];
                let mut rest = bytes.iter_mut();
                $(self.$field.to_le_bytes().into_iter().zip(&mut rest).for_each(|(from, to)| *to = from);)*
                bytes
            }
        }
    };
}

#[inline]
fn take<const N: usize>(rest: &mut &[u8]) -> [u8; N] {
    let (taken, left) = rest.split_first_chunk().unwrap_or((&[0; N], &[]));
    *rest = left;
    *taken
}

record! {
    /// The start of the file.
    Header {
        /// [`MAGIC`].
        magic: u64,
        /// [`VERSION`] or [`VERSION_WITH_NAMES`].
        version: u64,
        /// Where the body starts, from the start of this header.
        body_start: u64,
        /// Zero before the first run is stored.
        body_size: u64,
        /// Where the padding ends. The file may end sooner, though not before the body does.
        size: u64,
        /// Picked at random when a runtime starts the file, and kept as it adds runs. So a file
        /// that has grown can be told from a new one. Zero if nothing will be added.
        series: u64,
    }
}

impl Header {
    /// The header of a file that ends with its body.
    pub const fn new(body_start: usize, body_size: usize) -> Self {
        Self {
            magic: u64::from_le_bytes(MAGIC),
            version: VERSION,
            body_start: body_start as u64,
            body_size: body_size as u64,
            size: (body_start + body_size) as u64,
            series: 0,
        }
    }
}

record! {
    /// The start of the body.
    Body {
        /// How many binaries follow.
        binaries: u32,
        /// How many paths follow those.
        paths: u32,
    }
}

record! {
    /// An executable or a shared library. Its ID and its path follow, without padding.
    Binary {
        /// The size of its build ID, or else of its [`fingerprint`]. Zero for code of no binary.
        id_size: u32,
        /// The size of the path that it was loaded from, which is only a hint of where it is.
        path_size: u32,
    }
}

record! {
    /// A function as reached by one chain of calls, or a program, from which such chains start.
    Path {
        /// The index of the caller's path, which comes earlier, or [`NO_PARENT`].
        parent: u32,
        /// The index of the binary that has the function, or that is the program.
        binary: u32,
        /// The function's place in that binary, as its symbol table gives it. Zero for a program.
        /// If the binary has [`Names`], it is one more than where the function's name starts.
        offset: u64,
        /// How often it was called. For a program, how many processes ran.
        calls: u64,
        /// The time in it that no longer path accounts for.
        self_ns: u64,
        /// Calls below it that got no path for lack of room. Their time is in `self_ns`.
        pathless_calls: u64,
    }
}

record! {
    /// The names of the functions of code that a JIT loaded, which has no file to name them. They
    /// follow, each ending in a zero. A body has one of these for each binary, or none at all.
    Names {
        /// Their size. Zero for a binary that is a file.
        size: u32,
    }
}

/// Stands in for a build ID where the linker made none: a hash of the executable segments.
pub fn fingerprint<'a>(segments: impl Iterator<Item = &'a [u8]>) -> [u8; 16] {
    // FNV-1a's 128-bit prime, taken a word at a time.
    const PRIME: u128 = (1 << 88) + 0x13b;
    let mix = |hash: u128, word: u64| (hash ^ u128::from(word)).wrapping_mul(PRIME).rotate_left(29);
    let hash = segments.fold(PRIME, |hash, segment| {
        let (words, rest) = segment.as_chunks();
        let words = words.iter().map(|&word| u64::from_le_bytes(word));
        words.chain(rest.iter().map(|&byte| byte.into())).fold(hash, mix)
    });
    hash.to_le_bytes()
}
