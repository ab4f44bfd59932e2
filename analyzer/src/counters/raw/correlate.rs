//! Correlated profiles: the raw file has only counters, and the binary says whose they are.
//!
//! LLVM joins the two in `llvm/lib/ProfileData/InstrProfCorrelator.cpp`.

use foldhash::HashSet;
use object::ObjectSection;
use profmill_layout::{Flags, RecordLayout};

use crate::binary::build_id::BuildId;
use crate::binary::{Binary, SectionName, damaged, dwarf};
use crate::counters::raw::{NameIndex, Part, Placement, Records};
use crate::error::{Remedy, Result, bail, error};
use crate::support::inflation::Inflation;
use crate::symbols::name::Name;
use crate::symbols::name_section;

/// The function records of one binary that was built with `-profile-correlate`.
pub struct Correlator {
    id: Option<BuildId>,
    counters_start: u64,
    /// Unknown on Windows, where the section is padded.
    counters_size: Option<u64>,
    source: Source,
}

enum Source {
    /// The records stay undecoded until a profile says which version they are.
    Records {
        records: Vec<u8>,
        names: Vec<Name>,
        bitmap_start: Option<u64>,
    },
    DebugInfo(Vec<dwarf::Probe>),
}

impl Correlator {
    /// Reads a binary built with `-profile-correlate=binary`.
    ///
    /// # Errors
    ///
    /// It is no binary, is damaged, or was not built so.
    pub fn from_binary(bytes: &[u8]) -> Result<Self> {
        let binary = Binary::parse(bytes)?;
        let data = |name| match binary.section(name) {
            Some(section) => section.data().map_err(damaged),
            None => bail!(
                NeedsBinary,
                "it has no profile records: give the unstripped binary, \
                 built with -mllvm -profile-correlate=binary"
            ),
        };
        let source = Source::Records {
            records: data(SectionName::CORRELATED_RECORDS)?.to_vec(),
            names: name_section::decode(
                data(SectionName::CORRELATED_NAMES)?,
                &mut Inflation::of(bytes),
            )?,
            bitmap_start: binary.section_start(SectionName::BITMAP),
        };
        Self::new(&binary, source)
    }

    /// Reads the DWARF of a binary built with `-profile-correlate=debug-info`.
    ///
    /// # Errors
    ///
    /// It is no binary, is damaged, or was not built so.
    pub fn from_debug_info(bytes: &[u8]) -> Result<Self> {
        let binary = Binary::parse(bytes)?;
        let probes = dwarf::probes(&binary)?;
        if probes.is_empty() {
            bail!(
                NeedsBinary,
                "its debug information has no profile records: give the unstripped binary, \
                 built with -g -mllvm -profile-correlate=debug-info and without -gsplit-dwarf"
            );
        }
        Self::new(&binary, Source::DebugInfo(probes))
    }

    fn new(binary: &Binary, source: Source) -> Result<Self> {
        let counters_start = binary.section_start(SectionName::COUNTERS).ok_or_else(|| {
            error!(NeedsBinary, "it has no counter section: it is not instrumented")
        })?;
        let counters = binary.section(SectionName::COUNTERS).filter(|_| !binary.is_windows());
        let counters_size = counters.map(|section| section.size());
        Ok(Self { id: binary.id()?, counters_start, counters_size, source })
    }

    /// Whether `part` came from this binary, as far as can be told.
    fn wrote(&self, part: &Part, ids: &[BuildId]) -> bool {
        match &self.id {
            Some(id) if !ids.is_empty() => ids.contains(id),
            _ => {
                part.is_correlated()
                    && self.counters_size.is_none_or(|size| size == part.counters.len() as u64)
            }
        }
    }

    fn placements(&self, part: &Part) -> Result<Vec<Placement>> {
        // The linker leaves the records of functions that it discarded, pointing elsewhere.
        let counters_offset = |address: u64| {
            let offset = address.checked_sub(self.counters_start)?;
            (offset < part.counters.len() as u64).then_some(offset as u32)
        };
        let mut functions = Vec::new();
        match &self.source {
            Source::DebugInfo(probes) => functions.extend(probes.iter().filter_map(|probe| {
                let offset = counters_offset(probe.address)?;
                Some(Placement::new(probe.name.clone(), probe.hash, offset, probe.num_counters))
            })),
            Source::Records { records, names, bitmap_start } => {
                let names = NameIndex::new([&names[..]].into_iter());
                let records = Records::new(records, part.version, part.target);
                for record in records.iter() {
                    let address = record.pointer(RecordLayout::COUNTER_POINTER);
                    let Some(counters_offset) = counters_offset(address) else { continue };
                    let bitmap = records.layout.bitmap_pointer.zip(*bitmap_start);
                    let bitmap_offset = bitmap
                        .map_or(0, |(field, start)| record.pointer(field).wrapping_sub(start));
                    functions.push(Placement {
                        counters_offset,
                        bitmap_offset: bitmap_offset as u32,
                        ..Placement::unplaced(&record, &names)?
                    });
                }
            }
        }
        let mut offsets = HashSet::default();
        functions.retain(|function| offsets.insert(function.counters_offset));
        Ok(functions)
    }
}

/// The functions of `part` whose records were left in its binary.
pub(crate) fn placements(
    correlators: &[Correlator],
    part: &Part,
    ids: &[BuildId],
) -> Result<Vec<Placement>> {
    let mut matching = correlators.iter().filter(|correlator| correlator.wrote(part, ids));
    let build = || ids.first().map(|id| format!(" (build ID {id})")).unwrap_or_default();
    match (matching.next(), matching.next()) {
        (Some(first), Some(second))
            if ids.is_empty() || first.id.is_none() || second.id.is_none() =>
        {
            bail!(
                NeedsBinary,
                "several of the binaries given could have written it; link them with -Wl,--build-id"
            )
        }
        (Some(correlator), _) => correlator.placements(part),
        (None, _) if !part.is_correlated() => Ok(Vec::new()),
        (None, _) if correlators.is_empty() => {
            let error = error!(
                NeedsBinary,
                "it has counters but not their functions, which are in the binary{}",
                build()
            );
            let debug_info = part.flags.has(Flags::DEBUG_INFO_CORRELATED);
            Err(error.with_remedy(if debug_info {
                Remedy::GiveDebugInfo
            } else {
                Remedy::GiveBinary
            }))
        }
        (None, _) => {
            let error =
                error!(NeedsBinary, "the binary that wrote it{} is not the one given", build());
            Err(error.with_remedy(Remedy::GiveBinary))
        }
    }
}
