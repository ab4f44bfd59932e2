//! An AMDGPU code object, which is a 64-bit ELF shared object.

use core::ops::Range;

use super::bundle::First;
use crate::bytes::{after, part, u16_at, u32_at, u64_at, until_zero};

pub const MAGIC: &[u8] = b"\x7fELF";

const HEADER_SIZE: usize = 64;
const SHT_RELA: usize = 4;
const SHT_NOBITS: usize = 8;
const SHT_DYNSYM: usize = 11;
const SHF_ALLOC: u64 = 2;

fn word(bytes: &[u8], offset: usize) -> usize {
    u64_at(bytes, offset) as usize
}

fn span(start: usize, len: usize) -> Range<usize> {
    start..start.saturating_add(len)
}

#[derive(Clone, Copy)]
struct Section<'a>(&'a [u8; 64]);

impl Section<'_> {
    fn kind(self) -> usize {
        u32_at(self.0, 4)
    }

    fn in_file(self) -> Range<usize> {
        span(word(self.0, 24), if self.kind() == SHT_NOBITS { 0 } else { word(self.0, 32) })
    }

    fn in_memory(self) -> Range<usize> {
        let loaded = u64_at(self.0, 8) & SHF_ALLOC != 0;
        span(word(self.0, 16), if loaded { word(self.0, 32) } else { 0 })
    }
}

fn section_table(header: &[u8]) -> Range<usize> {
    span(word(header, 40), u16_at(header, 60) * 64)
}

fn sections(file: &[u8]) -> impl Iterator<Item = Section<'_>> {
    part(file, section_table(file)).as_chunks().0.iter().map(Section)
}

pub fn size(first: First) -> usize {
    let table_end = section_table(first(HEADER_SIZE)).end;
    sections(first(table_end)).map(|section| section.in_file().end).fold(table_end, usize::max)
}

pub struct Symbol<'a> {
    pub name: &'a [u8],
    pub addresses: Range<usize>,
}

pub struct Elf<'a> {
    file: &'a [u8],
    symbols: &'a [[u8; 24]],
    names: &'a [u8],
}

impl<'a> Elf<'a> {
    pub fn parse(file: &'a [u8]) -> Option<Self> {
        let symbols = sections(file).find(|section| section.kind() == SHT_DYNSYM)?;
        let names = sections(file).nth(u32_at(symbols.0, 40))?;
        let symbols = file.get(symbols.in_file())?.as_chunks().0;
        Some(Self { file, symbols, names: file.get(names.in_file())? })
    }

    /// The symbols that HIP can resolve, among those that start at an address that is `wanted`.
    pub fn symbols(&self, wanted: impl Fn(usize) -> bool) -> impl Iterator<Item = Symbol<'a>> {
        self.symbols.iter().filter(move |symbol| wanted(word(*symbol, 8))).map(|symbol| Symbol {
            name: until_zero(after(self.names, u32_at(symbol, 0))),
            addresses: span(word(symbol, 8), word(symbol, 16)),
        })
    }

    /// What loading puts at `addresses`, before any relocation.
    pub fn bytes(&self, addresses: Range<usize>) -> Option<&'a [u8]> {
        if addresses.start == addresses.end {
            return Some(&[]);
        }
        let section = sections(self.file).find(|it| it.in_memory().contains(&addresses.start))?;
        let offset = addresses.start - section.in_memory().start;
        self.file.get(section.in_file())?.get(span(offset, addresses.len()))
    }

    /// The addresses that loading puts in the `N` pointers at `address`.
    pub fn pointers<const N: usize>(&self, address: usize) -> [usize; N] {
        let mut pointers = [0; N];
        for section in sections(self.file).filter(|section| section.kind() == SHT_RELA) {
            for relocation in part(self.file, section.in_file()).as_chunks::<24>().0 {
                if let Some(pointer) =
                    pointers.get_mut(word(relocation, 0).wrapping_sub(address) / 8)
                {
                    let symbol = self.symbols.get(u32_at(relocation, 12));
                    *pointer =
                        symbol.map_or(0, |it| word(it, 8)).wrapping_add(word(relocation, 16));
                }
            }
        }
        pointers
    }
}
