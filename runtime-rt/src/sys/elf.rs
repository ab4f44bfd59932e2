//! The loaded headers and notes of an ELF file.

use libc::{Elf64_Ehdr, Elf64_Phdr};

use super::Section;
use crate::bytes::{part, round_up, u32_at};

pub const NT_GNU_BUILD_ID: usize = 3;

pub fn segments(header: &'static Elf64_Ehdr) -> &'static [Elf64_Phdr] {
    let table = (&raw const *header as usize + header.e_phoff as usize) as *const Elf64_Phdr;
    // SAFETY: linkers load the program headers with the ELF header.
    unsafe { core::slice::from_raw_parts(table, header.e_phnum.into()) }
}

pub fn build_id(header: &'static Elf64_Ehdr) -> &'static [u8] {
    let of_kind = |kind| segments(header).iter().filter(move |segment| segment.p_type == kind);
    let first = of_kind(libc::PT_LOAD).next().map_or(0, |segment| segment.p_vaddr as usize);
    let mut ids = of_kind(libc::PT_NOTE).filter_map(|segment| {
        let start = (&raw const *header as usize) - first + segment.p_vaddr as usize;
        let notes = Section { start, end: start + segment.p_memsz as usize };
        let alignment = if segment.p_align == 8 { 8 } else { 4 };
        note_among(notes.bytes(), alignment, b"GNU\0", NT_GNU_BUILD_ID)
    });
    ids.next().unwrap_or_default()
}

pub fn note_among<'a, const N: usize>(
    mut notes: &'a [u8],
    alignment: usize,
    of: &[u8; N],
    kind: usize,
) -> Option<&'a [u8]> {
    while !notes.is_empty() {
        let name = 12..12 + u32_at(notes, 0);
        let start = round_up(name.end, alignment);
        let end = start + u32_at(notes, 4);
        if u32_at(notes, 8) == kind && part(notes, name) == of {
            return notes.get(start..end);
        }
        notes = notes.get(round_up(end, alignment)..)?;
    }
    None
}
