//! The names of a binary's functions.

use std::io::{Read, Seek};

use object::elf::{PF_X, PT_LOAD};
use object::read::elf::ProgramHeader;
use object::{Object, ObjectSymbol, ReadCache, ReadRef, SymbolKind};
use profmill_layout::times::fingerprint;

use crate::binary::build_id::BuildId;
use crate::binary::{Binary, damaged};
use crate::error::{Result, bail};

/// The symbol table of an executable, a shared library or the debug file of either.
pub struct SymbolTable<'a> {
    id: BuildId,
    /// Each offset once, in order.
    functions: Vec<(u64, &'a [u8])>,
}

impl<'a> SymbolTable<'a> {
    /// Reads a 64-bit ELF file.
    ///
    /// # Errors
    /// If it is another kind of file, or damaged.
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let (id, binary) = (id_of(bytes)?, Binary::parse(bytes)?);
        // An undefined function has an address too, if a program that is not a PIE takes it.
        let symbols = binary.0.symbols().chain(binary.0.dynamic_symbols());
        let symbols = symbols.filter(|it| it.kind() == SymbolKind::Text && it.address() != 0);
        let mut functions: Vec<_> = symbols
            .filter_map(|symbol| Some((symbol.address(), symbol.name_bytes().ok()?)))
            .collect();
        // Of a function's aliases, the shortest has no `.localalias` and no version.
        functions.sort_unstable_by_key(|&(offset, name)| (offset, name.len(), name));
        functions.dedup_by_key(|&mut (offset, _)| offset);
        Ok(Self { id, functions })
    }

    /// What timer files call a binary: its build ID, or without one a hash of its code.
    ///
    /// # Errors
    /// As for [`Self::parse`].
    pub fn id_of(bytes: &[u8]) -> Result<BuildId> {
        id_of(bytes)
    }

    /// The same, reading no more of a file than that takes.
    ///
    /// # Errors
    /// As for [`Self::parse`], or if it cannot be read.
    pub fn read_id(binary: impl Read + Seek) -> Result<BuildId> {
        id_of(&ReadCache::new(binary))
    }

    /// As [`Self::id_of`] gives it.
    pub fn id(&self) -> &BuildId {
        &self.id
    }

    /// The function that starts at `offset`. A nearby one would be a guess, as the table of a
    /// stripped library has gaps.
    pub(super) fn name(&self, offset: u64) -> Option<&'a [u8]> {
        let index = self.functions.binary_search_by_key(&offset, |&(start, _)| start).ok()?;
        Some(self.functions[index].1)
    }
}

fn id_of<'a>(bytes: impl ReadRef<'a>) -> Result<BuildId> {
    let binary = Binary::parse(bytes)?;
    let object::File::Elf64(elf) = &binary.0 else {
        bail!(Unsupported, "it is not a 64-bit ELF binary, as those that have timers are");
    };
    if let Some(id) = binary.id()? {
        return Ok(id);
    }
    let (order, mut unread) = (elf.endian(), bytes.len().unwrap_or_default());
    let code = elf.elf_program_headers().iter().filter(|segment| {
        segment.p_type(order) == PT_LOAD && segment.p_flags(order).contains(PF_X)
    });
    let code = code.map(|segment| {
        unread = unread.checked_sub(segment.p_filesz(order))?;
        segment.data(order, bytes).ok()
    });
    let code: Vec<_> =
        code.collect::<Option<_>>().ok_or_else(|| damaged("its code does not fit in it"))?;
    Ok(BuildId::new(&fingerprint(code.into_iter())))
}
