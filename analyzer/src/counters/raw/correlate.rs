//! Correlated profiles: the raw file has only counters, and the binary says whose they are.
//!
//! LLVM joins the two in `llvm/lib/ProfileData/InstrProfCorrelator.cpp`.

use std::sync::Arc;

use foldhash::HashSet;
use object::ObjectSection;
use profmill_layout::{Flags, RecordLayout};

use crate::binary::build_id::BuildId;
use crate::binary::{Binary, SectionName, damaged, dwarf};
use crate::counters::raw::{NameIndex, Part, Placement, Records};
use crate::error::{Cause, Error, Remedy, Result, bail, error};
use crate::support::inflation::Inflation;
use crate::symbols::name::Name;
use crate::symbols::name_section;

/// The function records of one binary that was built with `-profile-correlate`.
pub struct Correlator {
    id: Option<BuildId>,
    counters_start: u64,
    /// Unknown on Windows, where the section is padded.
    counters_size: Option<u64>,
    source: RecordSource,
}

/// Where the functions of correlated profiles come from.
#[derive(Clone, Default)]
pub struct Correlators {
    given: Arc<[Correlator]>,
    finder: Option<Arc<CorrelatorSearch>>,
}

type CorrelatorSearch = dyn Fn(&BuildId) -> Result<Option<Correlator>> + Send + Sync;

enum RecordSource {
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
        let source = RecordSource::Records {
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
        Self::new(&binary, RecordSource::DebugInfo(probes))
    }

    /// Reads a binary that was built with either kind of `-profile-correlate`.
    ///
    /// # Errors
    ///
    /// It is no binary, is damaged, or was not built so.
    pub fn from_either(bytes: &[u8]) -> Result<Self> {
        if Binary::parse(bytes)?.section(SectionName::CORRELATED_RECORDS).is_some() {
            Self::from_binary(bytes)
        } else {
            Self::from_debug_info(bytes)
        }
    }

    fn new(binary: &Binary, source: RecordSource) -> Result<Self> {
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
            RecordSource::DebugInfo(probes) => {
                functions.extend(probes.iter().filter_map(|probe| {
                    let offset = counters_offset(probe.address)?;
                    Some(Placement::new(probe.name.clone(), probe.hash, offset, probe.num_counters))
                }))
            }
            RecordSource::Records { records, names, bitmap_start } => {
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

impl From<Vec<Correlator>> for Correlators {
    fn from(given: Vec<Correlator>) -> Self {
        Self { given: given.into(), finder: None }
    }
}

impl Correlators {
    /// Has `finder` look for the binary of each build that none of these is of. An error with
    /// [`Cause::NeedsBinary`] says that the binary has no records, which only some profiles need.
    pub fn with_finder(
        self,
        finder: impl Fn(&BuildId) -> Result<Option<Correlator>> + Send + Sync + 'static,
    ) -> Self {
        Self { finder: Some(Arc::new(finder)), ..self }
    }

    /// The functions of `part` whose records were left in its binary.
    pub(crate) fn placements(&self, part: &Part, ids: &[BuildId]) -> Result<Vec<Placement>> {
        let mut matching = self.given.iter().filter(|correlator| correlator.wrote(part, ids));
        match (matching.next(), matching.next()) {
            (Some(first), Some(second))
                if ids.is_empty() || first.id.is_none() || second.id.is_none() =>
            {
                bail!(
                    NeedsBinary,
                    "several of the binaries given could have written it; link them with -Wl,--build-id"
                )
            }
            (Some(correlator), _) => return correlator.placements(part),
            (None, _) => {}
        }
        // A profile with records of its own may be of a binary that has more.
        let found = self.finder.as_ref().zip(ids.first()).map_or(Ok(None), |(find, id)| find(id));
        match found {
            Ok(Some(correlator)) => correlator.placements(part),
            Err(error) if part.is_correlated() || error.cause() != Cause::NeedsBinary => Err(error),
            _ if part.is_correlated() => Err(self.lack(part, ids)),
            _ => Ok(Vec::new()),
        }
    }

    fn lack(&self, part: &Part, ids: &[BuildId]) -> Error {
        let build = ids.first().map(|id| format!(" (build ID {id})")).unwrap_or_default();
        let problem = match () {
            _ if self.finder.is_some() && ids.is_empty() => {
                "it has no build ID to find its binary by".into()
            }
            _ if self.finder.is_some() => format!("the binary that wrote it{build} was not found"),
            _ if !self.given.is_empty() => {
                format!("the binary that wrote it{build} is not the one given")
            }
            _ => format!("it has counters but not their functions, which are in the binary{build}"),
        };
        let needs_debug_info = part.flags.has(Flags::DEBUG_INFO_CORRELATED);
        let remedy = if needs_debug_info { Remedy::GiveDebugInfo } else { Remedy::GiveBinary };
        Error::new(Cause::NeedsBinary, problem).with_remedy(remedy)
    }
}
