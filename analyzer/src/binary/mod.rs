//! Instrumented executables and shared libraries: ELF, PE and Mach-O.

pub mod build_id;
pub mod device;
pub mod dwarf;
pub mod probe_list;

use foldhash::HashSet;
use itertools::Itertools;
use object::{FileKind, Object, ObjectSection, ObjectSymbol, ReadRef};
use profmill_layout::{ByteOrder, Flags};

use crate::binary::build_id::BuildId;
use crate::error::{Error, Result, bail, error};
use crate::support::inflation::Inflation;

pub(crate) const WASM_MAGIC: &[u8] = b"\0asm";

/// A section that instrumentation adds, under its usual name and its name on Windows.
#[derive(Clone, Copy)]
pub(crate) struct SectionName(&'static str, &'static str);

impl SectionName {
    pub const COUNTERS: Self = Self("__llvm_prf_cnts", ".lprfc");
    pub const RECORDS: Self = Self("__llvm_prf_data", ".lprfd");
    pub const BITMAP: Self = Self("__llvm_prf_bits", ".lprfb");
    pub const CORRELATED_RECORDS: Self = Self("__llvm_covdata", ".lcovd");
    pub const CORRELATED_NAMES: Self = Self("__llvm_covnames", ".lcovn");
    pub const NAMES: Self = Self("__llvm_prf_names", ".lprfn");
    pub const FILE_LISTS: Self = Self("__llvm_covmap", ".lcovmap");
    pub const MAPPED_FUNCTIONS: Self = Self("__llvm_covfun", ".lcovfun");

    /// In a Windows object, what follows a `$` only orders the sections for the linker.
    pub fn is(self, name: &str) -> bool {
        name == self.0 || name.split('$').next() == Some(self.1)
    }
}

/// A parsed binary, and what its compressed sections may become.
pub(crate) struct Binary<'a, R: ReadRef<'a> = &'a [u8]>(pub object::File<'a, R>, pub Inflation);

impl<'a, R: ReadRef<'a>> Binary<'a, R> {
    pub fn parse(bytes: R) -> Result<Self> {
        object::File::parse(bytes)
            .map(|file| Self(file, Inflation::of_size(bytes.len().unwrap_or_default())))
            .map_err(|cause| error!(Unsupported, "it is not an ELF, PE or Mach-O binary ({cause})"))
    }

    /// The ID that its profiles carry, if the linker made one.
    pub fn id(&self) -> Result<Option<BuildId>> {
        let elf = self.0.build_id().map_err(damaged)?.map(BuildId::new);
        let mach_o = self.0.mach_uuid().map_err(damaged)?;
        // `__buildid` points at the GUID of the CodeView record.
        let pe = self.0.pdb_info().map_err(damaged)?.map(|code_view| code_view.guid());
        Ok(elf.or(mach_o.or(pe).filter(|id| *id != [0; 16]).map(|id| BuildId::new(&id))))
    }

    pub fn order(&self) -> ByteOrder {
        if self.0.is_little_endian() { ByteOrder::Little } else { ByteOrder::Big }
    }

    pub fn section(&self, name: SectionName) -> Option<object::Section<'a, '_, R>> {
        self.0.section_by_name(name.0).or_else(|| self.0.section_by_name(name.1))
    }

    /// The bytes of every section of this name, of which an object file has many.
    pub fn all(&self, name: SectionName) -> Result<Vec<&'a [u8]>> {
        let sections = self.0.sections().filter(|found| found.name().is_ok_and(|own| name.is(own)));
        sections.map(|section| section.data().map_err(damaged)).collect()
    }
}

impl Binary<'_> {
    /// The address that a raw profile's offsets into this section count from.
    pub fn section_start(&self, name: SectionName) -> Option<u64> {
        Some(self.section(name)?.address() + u64::from(self.is_windows()))
    }

    /// The name MD5 and hash of each instrumented function that has one of `names`.
    ///
    /// A binary does not say how long its records are, but in every version they are aligned
    /// and start with those two words. So this looks for the names, and takes what follows.
    pub fn hashes_of(&self, names: &HashSet<u64>) -> Result<Vec<(u64, u64)>> {
        let order = self.order();
        let mut pairs = Vec::new();
        let mut instrumented = false;
        for section in [SectionName::RECORDS, SectionName::CORRELATED_RECORDS]
            .map(|name| self.section(name))
            .iter()
            .flatten()
        {
            let words =
                section.data().map_err(damaged)?.as_chunks().0.iter().map(|&word| order.u64(word));
            instrumented |= words.clone().any(|word| word != 0);
            pairs.extend(words.tuple_windows().filter(|(name, _)| names.contains(name)));
        }
        if !instrumented {
            pairs.extend(dwarf::probes(self)?.iter().map(|probe| (probe.name.md5(), probe.hash)));
            if pairs.is_empty() {
                bail!(
                    NeedsBinary,
                    "the binary has no profile records: build it with the instrumentation that made the profile"
                );
            }
        }
        Ok(pairs)
    }

    /// The flags that its profiles will have, unless it has been stripped of its symbols.
    pub fn profile_flags(&self) -> Option<Flags> {
        let symbol = self.0.symbol_by_name("__llvm_profile_raw_version")?;
        let section = self.0.section_by_index(symbol.section_index()?).ok()?;
        let word = section.data_range(symbol.address(), 8).ok()??;
        Some(Flags::split(self.order().u64(*word.first_chunk()?)).1)
    }

    /// On Windows, the runtime puts a marker at each end of every section.
    pub fn is_windows(&self) -> bool {
        self.0.format() == object::BinaryFormat::Pe
    }
}

pub(crate) fn damaged(cause: impl std::fmt::Display) -> Error {
    error!(Damaged, "the binary is damaged: {cause}")
}

/// Whether a file that starts with `head` is an executable or library, and so not a profile.
pub fn is_binary(head: &[u8]) -> bool {
    // A text profile may start with "MZ" too, but has no zero bytes.
    let is_pe = head.starts_with(b"MZ") && head.iter().take(64).any(|&byte| byte == 0);
    is_pe
        || FileKind::parse(head).is_ok_and(|kind| {
            use object::FileKind::*;
            matches!(kind, Elf32 | Elf64 | MachO32 | MachO64 | MachOFat32 | MachOFat64)
        })
}

/// Whether a file that starts with `head` is of a kind that can hold a coverage mapping.
pub(crate) fn may_have_mapping(head: &[u8]) -> bool {
    let is_object = |kind| matches!(kind, FileKind::Archive | FileKind::Coff | FileKind::CoffBig);
    // Of a COFF object, two bytes are all the magic there is, and text may start with those.
    is_binary(head)
        || head.starts_with(WASM_MAGIC)
        || FileKind::parse(head)
            .is_ok_and(|kind| is_object(kind) && (kind == FileKind::Archive || head.contains(&0)))
}

impl BuildId {
    /// The ID that the profiles of this ELF, PE or Mach-O binary carry.
    ///
    /// # Errors
    ///
    /// It is no such binary, is damaged, or has no ID.
    pub fn of_binary(bytes: &[u8]) -> Result<Self> {
        Binary::parse(bytes)?.id()?.ok_or_else(|| {
            error!(NeedsBinary, "it has no build ID: link it with -Wl,--build-id, or on Windows with lld's /build-id")
        })
    }
}
