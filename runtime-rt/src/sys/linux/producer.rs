//! Settles the raw version where the records leave a choice, from the compilers' names that the
//! linker kept in the binary's `.comment` section.

use core::ops::RangeInclusive;

use super::File;
use super::image::{HEADER, binary_path};
use crate::bytes::{self, u32_at, u64_at};
use crate::sys::Access;

/// The first release of each compiler to write raw versions 8, 9, 10 and 11.
const FIRST_RELEASES: [(&[u8], [u32; 4]); 2] =
    [(b"clang version ", [14, 18, 19, 23]), (b"rustc version 1.", [60, 78, 82, 99])];

/// The raw version of the compiler that built this module, if just one is `possible`.
pub fn compiler_version(possible: RangeInclusive<u32>) -> Option<u32> {
    let file = File::open(binary_path()?, Access::Read).ok()?;
    let buffer = &mut [0; _];
    let (start, len) = comment_section(&file, buffer)?;
    sole_version(file.read_at(start, buffer.get_mut(..len)?), possible)
}

fn sole_version(comments: &[u8], possible: RangeInclusive<u32>) -> Option<u32> {
    let mut versions = (0..comments.len())
        .filter_map(|start| version_named(bytes::after(comments, start)))
        .filter(|version| possible.contains(version));
    let first = versions.next()?;
    versions.all(|other| other == first).then_some(first)
}

fn version_named(text: &[u8]) -> Option<u32> {
    FIRST_RELEASES.iter().find_map(|(name, releases)| {
        let (release, _) = bytes::leading_number(text.strip_prefix(*name)?)?;
        Some(7 + releases.iter().filter(|&&first| first <= release).count() as u32)
    })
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
        let version =
            |more: &str, possible| sole_version(format!("{gcc}{more}").as_bytes(), possible);
        assert_eq!(version("", 8..=11), None);
        assert_eq!(version("Ubuntu clang version 18.1.3 (1)", 9..=10), Some(9));
        assert_eq!(version("rustc version 1.81.0 (eeb90cda1)", 9..=10), Some(9));
        assert_eq!(version("rustc version 1.82.0\0clang version 22.1.8", 8..=11), Some(10));
        assert_eq!(version("clang version 14.0.6\0clang version 18.1.8", 9..=10), Some(9));
        assert_eq!(version("clang version 14.0.6\0clang version 23.1.3", 8..=11), None);
    }
}
