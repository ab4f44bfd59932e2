//! Settles the raw version where the records leave a choice, from the compilers' names that the
//! linker kept in the binary's `.comment` section.

use core::ops::RangeInclusive;
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use profmill_layout::Flags;

use super::File;
use super::image::{HEADER, open_binary};
use crate::bytes::{self, u32_at, u64_at};
use crate::sys::version_word;

/// The first release of each compiler to write raw versions 8, 9, 10 and 11, and then the first
/// that may have an LLVM after 23, whose version is not known.
const FIRST_RELEASES: [(&[u8], [u32; 5]); 2] =
    [(b"clang version ", [14, 18, 19, 23, 24]), (b"rustc version 1.", [60, 78, 82, 99, 103])];

/// The bit of [`versions`] for those last releases.
const TOO_NEW: u32 = 1 << 12;

/// The raw version of the compiler that built this module, if just one is `possible`.
pub fn compiler_version(possible: RangeInclusive<u32>) -> Option<u32> {
    sole_version(versions(), possible)
}

pub fn is_compiler_too_new() -> bool {
    versions() & TOO_NEW != 0
}

/// Reads the binary now, for a write that may come when it cannot be read.
pub fn note_compiler() {
    if Flags::split(version_word()).0 == 0 {
        versions();
    }
}

/// A bit for each raw version whose compiler the binary names.
fn versions() -> u32 {
    static NAMED: AtomicU32 = AtomicU32::new(0);
    if NAMED.load(Relaxed) == 0 {
        NAMED.store(read_versions().unwrap_or(0), Relaxed);
    }
    NAMED.load(Relaxed)
}

fn read_versions() -> Option<u32> {
    let buffer = &mut [0; _];
    let file = open_binary(buffer)?;
    let (start, len) = comment_section(&file, buffer)?;
    Some(versions_named(file.read_at(start, buffer.get_mut(..len)?)))
}

fn versions_named(mut comments: &[u8]) -> u32 {
    let mut versions = 0;
    while let [_, rest @ ..] = comments {
        for (name, releases) in &FIRST_RELEASES {
            if let Some((release, _)) = comments.strip_prefix(*name).and_then(bytes::leading_number)
            {
                versions |= 1 << (7 + releases.iter().filter(|&&first| first <= release).count());
            }
        }
        comments = rest;
    }
    versions
}

fn sole_version(named: u32, possible: RangeInclusive<u32>) -> Option<u32> {
    let candidates = named & ((2 << possible.end()) - (1 << possible.start()));
    (candidates.is_power_of_two() && named & TOO_NEW == 0).then(|| candidates.trailing_zeros())
}

/// Its offset and size. Linkers put it near the end, so only the last headers are read.
fn comment_section(file: &File, buffer: &mut [u8; 2048]) -> Option<(u64, usize)> {
    // Of an `Elf64_Shdr`.
    const SIZE: usize = 64;
    let [name_field, flags_field, offset_field, size_field] = [0, 8, 24, 32];
    const MERGED_STRINGS: u64 = 0x30;

    let header_at = |index: usize| HEADER.e_shoff + (index * SIZE) as u64;
    let names = u64_at(file.read_at(header_at(HEADER.e_shstrndx.into()), buffer), offset_field);
    let first = usize::from(HEADER.e_shnum).saturating_sub(buffer.len() / SIZE);
    let headers = file.read_at(header_at(first), buffer).as_chunks::<SIZE>().0;
    let comment = headers.iter().find(|&header| {
        let name = names.wrapping_add(u32_at(header, name_field) as u64);
        u64_at(header, flags_field) == MERGED_STRINGS
            && file.read_at(name, &mut [0; 9]) == b".comment\0"
    })?;
    Some((u64_at(comment, offset_field), u64_at(comment, size_field) as usize))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_name_the_version_only_if_they_agree() {
        let gcc = "GCC: (Debian 12.2.0-14) 12.2.0\0Linker: LLD 22.1.8\0";
        let version = |more: &str, possible| {
            sole_version(versions_named(format!("{gcc}{more}").as_bytes()), possible)
        };
        assert_eq!(version("", 8..=11), None);
        assert_eq!(version("Ubuntu clang version 18.1.3 (1)", 9..=10), Some(9));
        assert_eq!(version("rustc version 1.81.0 (eeb90cda1)", 9..=10), Some(9));
        assert_eq!(version("rustc version 1.82.0\0clang version 22.1.8", 8..=11), Some(10));
        assert_eq!(version("clang version 14.0.6\0clang version 18.1.8", 9..=10), Some(9));
        assert_eq!(version("clang version 14.0.6\0clang version 23.1.3", 8..=11), None);
        assert_eq!(version("clang version 23.1.3", 8..=11), Some(11));
        assert_eq!(version("clang version 24.0.0git", 8..=11), None);
        assert_eq!(version("rustc version 1.103.0\0clang version 22.1.8", 8..=11), None);
    }
}
