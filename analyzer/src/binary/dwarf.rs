//! Finds the counter variables that `-profile-correlate=debug-info` describes in DWARF.
//!
//! LLVM reads them in `llvm/lib/ProfileData/InstrProfCorrelator.cpp`.

use std::borrow::Cow;

use gimli::{AttributeValue, DwTag, EndianSlice, Operation, RunTimeEndian, UnitOffset, UnitRef};
use object::{Object, ObjectSection};

use crate::binary::{Binary, damaged};
use crate::error::Result;
use crate::support::inflation::Inflation;
use crate::symbols::name::Name;

const DW_TAG_LLVM_ANNOTATION: DwTag = DwTag(0x6000);

pub(super) type Slice<'a> = EndianSlice<'a, RunTimeEndian>;
type DwarfEntry<'a> = gimli::DebuggingInformationEntry<Slice<'a>>;

/// One function's counters.
pub(crate) struct Probe<N = Name> {
    pub name: N,
    pub hash: u64,
    pub address: u64,
    pub num_counters: u32,
}

/// A variable, and what its annotations have said so far.
#[derive(Default)]
struct Variable<'a> {
    location: Option<gimli::Expression<Slice<'a>>>,
    name: Option<&'a [u8]>,
    hash: Option<u64>,
    num_counters: Option<u64>,
}

pub(crate) fn probes(binary: &Binary) -> Result<Vec<Probe>> {
    let mut probes = Vec::new();
    each_probe(binary, &mut |Probe { name, hash, address, num_counters }, _, inflation| {
        inflation.hold(1, name.len())?;
        probes.push(Probe { name: Name::new(name.to_vec()), hash, address, num_counters });
        Ok(())
    })?;
    Ok(probes)
}

/// The entry of the function that a probe is in.
pub(super) type Owner<'u, 'a> = (UnitRef<'u, Slice<'a>>, UnitOffset);

type ProbeVisitor<'v> = dyn FnMut(Probe<&[u8]>, Owner, &mut Inflation) -> Result<()> + 'v;

pub(super) fn each_probe(binary: &Binary, visit: &mut ProbeVisitor) -> Result<()> {
    let mut inflation = binary.1;
    let sections = gimli::DwarfSections::load(|id| {
        let Some(section) = binary.0.section_by_name(id.name()) else { return Ok(Cow::default()) };
        let stored = section.compressed_data().map_err(damaged)?;
        inflation.hold(stored.uncompressed_size, 1)?;
        stored.decompress().map_err(damaged)
    })?;
    let endian =
        if binary.0.is_little_endian() { RunTimeEndian::Little } else { RunTimeEndian::Big };
    let dwarf = sections.borrow(|bytes| EndianSlice::new(bytes, endian));
    let mut headers = dwarf.units();
    while let Some(header) = headers.next().map_err(damaged)? {
        let unit = dwarf.unit(header).map_err(damaged)?;
        let unit = unit.unit_ref(&dwarf);
        for (probe, owner) in read_unit(unit).map_err(damaged)? {
            visit(probe, (unit, owner), &mut inflation)?;
        }
    }
    Ok(())
}

type OwnedProbe<'a> = (Probe<&'a [u8]>, UnitOffset);

/// Annotations are the children of their variable, so they directly follow it.
fn read_unit<'a>(unit: UnitRef<'_, Slice<'a>>) -> gimli::Result<Vec<OwnedProbe<'a>>> {
    let (mut probes, mut variable, mut ancestors) = (Vec::new(), Variable::default(), Vec::new());
    let mut entries = unit.entries();
    while let Some(entry) = entries.next_dfs()? {
        if entry.tag() != DW_TAG_LLVM_ANNOTATION {
            ancestors.truncate(entry.depth().try_into().unwrap_or(0));
            ancestors.push(entry.offset());
            let location = entry.attr_value(gimli::DW_AT_location);
            let location = location.and_then(|location| location.exprloc_value());
            variable = Variable { location, ..Variable::default() };
            continue;
        }
        variable.annotate(entry, unit)?;
        if let Variable {
            location: Some(location),
            name: Some(name),
            hash: Some(hash),
            num_counters: Some(count),
        } = variable
            && let Some(address) = address(location, unit)?
        {
            let num_counters = u32::try_from(count).unwrap_or(u32::MAX);
            let owner = ancestors[ancestors.len().saturating_sub(2)];
            probes.push((Probe { name, hash, address, num_counters }, owner));
        }
    }
    Ok(probes)
}

impl<'a> Variable<'a> {
    fn annotate(
        &mut self,
        entry: &DwarfEntry<'a>,
        unit: UnitRef<'_, Slice<'a>>,
    ) -> gimli::Result<()> {
        let key = entry.attr_value(gimli::DW_AT_name);
        let Some((key, value)) = key.zip(entry.attr_value(gimli::DW_AT_const_value)) else {
            return Ok(());
        };
        let number = match value {
            AttributeValue::Sdata(signed) => Some(signed as u64),
            _ => value.udata_value(),
        };
        match unit.attr_string(key)?.slice() {
            b"Function Name" => self.name = Some(unit.attr_string(value)?.slice()),
            b"CFG Hash" => self.hash = number,
            b"Num Counters" => self.num_counters = number,
            _ => {}
        }
        Ok(())
    }
}

fn address<'a>(
    location: gimli::Expression<Slice<'a>>,
    unit: UnitRef<'_, Slice<'a>>,
) -> gimli::Result<Option<u64>> {
    Ok(match location.operations(unit.encoding()).next()? {
        Some(Operation::Address { address }) => Some(address),
        Some(Operation::AddressIndex { index }) => Some(unit.address(index)?),
        _ => None,
    })
}
