//! Instrumented executables and shared libraries: ELF, PE and Mach-O.

use object::{Object, ObjectSection};

use crate::builds::BuildId;
use crate::error::{Error, Result, error};

/// A section that instrumentation adds, under its usual name and its name on Windows.
#[derive(Clone, Copy)]
pub(crate) struct SectionName(&'static str, &'static str);

impl SectionName {
    pub const COUNTERS: Self = Self("__llvm_prf_cnts", ".lprfc");
    pub const BITMAP: Self = Self("__llvm_prf_bits", ".lprfb");
    pub const CORRELATED_RECORDS: Self = Self("__llvm_covdata", ".lcovd");
    pub const CORRELATED_NAMES: Self = Self("__llvm_covnames", ".lcovn");
}

/// A parsed binary.
pub(crate) struct Binary<'a>(pub object::File<'a>);

impl<'a> Binary<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        object::File::parse(bytes)
            .map(Self)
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

    pub fn section(&self, name: SectionName) -> Option<object::Section<'a, '_>> {
        self.0.section_by_name(name.0).or_else(|| self.0.section_by_name(name.1))
    }

    /// The address that a raw profile's offsets into this section count from.
    pub fn section_start(&self, name: SectionName) -> Option<u64> {
        Some(self.section(name)?.address() + u64::from(self.is_windows()))
    }

    /// On Windows, the runtime puts a marker at each end of every section.
    pub fn is_windows(&self) -> bool {
        self.0.format() == object::BinaryFormat::Pe
    }
}

pub(crate) fn damaged(cause: impl std::fmt::Display) -> Error {
    error!(Damaged, "the binary is damaged: {cause}")
}
