//! Finds the coverage sections in executables, objects, archives and wasm modules. Only those
//! sections are read, which in a debug build are a small part of the file.

use std::io::{Read, Seek};

use itertools::Itertools;
use object::read::archive::ArchiveFile;
use object::read::macho::{FatArch, MachOFatFile};
use object::{
    Architecture, BinaryFormat, FileKind, Object, ObjectKind, ObjectSection, ReadCache, ReadRef,
    archive, macho,
};
use profmill_layout::ByteOrder;
use wasmparser::{KnownCustom, Parser, Payload};

use super::checksums::{self, Checksums};
use crate::binary::build_id::BuildId;
use crate::binary::{Binary, SectionName, WASM_MAGIC, damaged, may_have_mapping};
use crate::error::{Result, bail, error};

/// What one executable, object or archive member has.
pub(super) struct CoverageSections<'a> {
    pub order: ByteOrder,
    pub id: Option<BuildId>,
    pub has_counters: bool,
    pub names: Vec<&'a [u8]>,
    pub file_lists: Vec<&'a [u8]>,
    pub functions: Vec<&'a [u8]>,
    pub checksums: Checksums,
}

/// The IDs that the profiles of a linked binary may carry: one for each architecture in it.
pub fn build_ids(binary: impl Read + Seek) -> Vec<BuildId> {
    let cache = ReadCache::new(binary);
    let linked_id = |(offset, size)| {
        let binary = Binary::parse(cache.range(offset, size)).ok()?;
        binary.id().ok().filter(|_| binary.0.kind() != ObjectKind::Relocatable)?
    };
    let slices = slices(&cache).unwrap_or_default();
    slices.into_iter().filter_map(|(_, range)| linked_id(range)).collect()
}

/// The sections of each object in the file. `architecture` picks from a universal binary.
pub(super) fn find<'a, R: Read + Seek>(
    cache: &'a ReadCache<R>,
    architecture: Option<&str>,
) -> Result<Vec<CoverageSections<'a>>> {
    let slices = slices(cache)?;
    let (offset, size) = match &slices[..] {
        [(_, only)] => *only,
        _ => slices.iter().find(|(name, _)| Some(*name) == architecture).map_or_else(
            || {
                let names = slices.iter().map(|(name, _)| name).join(", ");
                bail!(
                    NeedsBinary,
                    "it is a universal binary of {names}: take one out with `lipo -thin`"
                )
            },
            |(_, range)| Ok(*range),
        )?,
    };
    let data = cache.range(offset, size);
    if FileKind::parse(data) != Ok(FileKind::Archive) {
        return Ok(vec![of_object(data)?]);
    }
    let archive = ArchiveFile::parse(data).map_err(damaged)?;
    if archive.is_thin() {
        bail!(Unsupported, "it is a thin archive inside another file");
    }
    let mut found = Vec::new();
    for member in archive.members() {
        let (start, size) = member.map_err(damaged)?.file_range();
        let member = cache.range(offset.saturating_add(start), size);
        if is_object(member) {
            found.push(of_object(member)?);
        }
    }
    Ok(found)
}

/// The paths of the members of a thin archive, or `None` for any other file.
pub(super) fn thin_members<'a>(file: impl ReadRef<'a>) -> Result<Option<Vec<&'a [u8]>>> {
    if file.read_bytes_at(0, 8) != Ok(&archive::THIN_MAGIC) {
        return Ok(None);
    }
    let members = ArchiveFile::parse(file).map_err(damaged)?.members();
    members.map_ok(|member| member.name()).try_collect().map(Some).map_err(damaged)
}

/// An archive may hold other things, such as bitcode and rustc's metadata.
pub(super) fn is_object<'a>(member: impl ReadRef<'a>) -> bool {
    member.len().and_then(|size| member.read_bytes_at(0, size.min(64))).is_ok_and(may_have_mapping)
}

type UniversalSlice = (&'static str, (u64, u64));

/// The architectures of a universal binary with their offsets and sizes, or else the whole file.
fn slices<'a>(data: impl ReadRef<'a>) -> Result<Vec<UniversalSlice>> {
    fn of_universal<'a, Fat: FatArch>(data: impl ReadRef<'a>) -> Result<Vec<UniversalSlice>> {
        let name = |slice: &Fat| match (slice.architecture(), slice.cpusubtype().id()) {
            (Architecture::X86_64, macho::CPU_SUBTYPE_X86_64_H) => "x86_64h",
            (Architecture::X86_64, _) => "x86_64",
            (Architecture::Aarch64, macho::CPU_SUBTYPE_ARM64E) => "arm64e",
            (Architecture::Aarch64, _) => "arm64",
            (Architecture::I386, _) => "i386",
            _ => "other",
        };
        let file = MachOFatFile::<Fat>::parse(data).map_err(damaged)?;
        Ok(file.arches().iter().map(|slice| (name(slice), slice.file_range())).collect())
    }
    match FileKind::parse(data) {
        Ok(FileKind::MachOFat32) => of_universal::<macho::FatArch32>(data),
        Ok(FileKind::MachOFat64) => of_universal::<macho::FatArch64>(data),
        _ => Ok(vec![("", (0, data.len().map_err(|()| unreadable())?))]),
    }
}

fn of_object<'a>(data: impl ReadRef<'a>) -> Result<CoverageSections<'a>> {
    if data.read_bytes_at(0, 4) == Ok(WASM_MAGIC) {
        let module = data.len().and_then(|size| data.read_bytes_at(0, size));
        return of_wasm(module.map_err(|()| unreadable())?).map_err(damaged);
    }
    let binary = Binary::parse(data)?;
    let file_lists = binary.all(SectionName::FILE_LISTS)?;
    // GNU ld drops most of the functions, and puts the mapping where Windows allows no section.
    let addresses = binary.0.sections().map(|section| section.address());
    if binary.0.format() == BinaryFormat::Pe && !file_lists.is_empty() && !addresses.is_sorted() {
        bail!(Damaged, "GNU ld has dropped most of its coverage mapping: link it with lld");
    }
    let checksums = (!file_lists.is_empty()).then(|| checksums::of_binary(&binary, data));
    let names = [SectionName::NAMES, SectionName::CORRELATED_NAMES].map(|name| binary.all(name));
    Ok(CoverageSections {
        order: binary.order(),
        id: binary.id()?,
        has_counters: binary.section(SectionName::COUNTERS).is_some(),
        names: names.into_iter().flatten_ok().collect::<Result<_>>()?,
        file_lists,
        checksums: checksums.unwrap_or_default(),
        functions: binary.all(SectionName::MAPPED_FUNCTIONS)?,
    })
}

/// The names are a data segment, and `object` does not give the names of those.
fn of_wasm(module: &[u8]) -> wasmparser::Result<CoverageSections<'_>> {
    let (mut file_lists, mut functions) = (Vec::new(), Vec::new());
    let (mut segments, mut labels) = (Vec::new(), Vec::new());
    for payload in Parser::new(0).parse_all(module) {
        match payload? {
            Payload::DataSection(section) => {
                segments = section.into_iter().map_ok(|segment| segment.data).try_collect()?;
            }
            Payload::CustomSection(section) => match section.as_known() {
                KnownCustom::Name(subsections) => {
                    for subsection in subsections {
                        if let wasmparser::Name::Data(names) = subsection? {
                            labels = names.into_iter().try_collect()?;
                        }
                    }
                }
                _ if SectionName::FILE_LISTS.is(section.name()) => file_lists.push(section.data()),
                _ if SectionName::MAPPED_FUNCTIONS.is(section.name()) => {
                    functions.push(section.data());
                }
                _ => {}
            },
            _ => {}
        }
    }
    let named = |name: SectionName| -> Vec<&[u8]> {
        let labels = labels.iter().filter(|label: &&wasmparser::Naming| name.is(label.name));
        labels.filter_map(|label| segments.get(label.index as usize).copied()).collect()
    };
    Ok(CoverageSections {
        order: ByteOrder::Little,
        id: None,
        has_counters: !named(SectionName::COUNTERS).is_empty(),
        names: named(SectionName::NAMES),
        file_lists,
        functions,
        checksums: Checksums::default(),
    })
}

fn unreadable() -> crate::Error {
    error!(Unreadable, "cannot read it")
}
