//! Turns the addresses in a run's value data into names. Addresses move between runs,
//! so each run is resolved against its own records.

use foldhash::HashMap;
use profmill_layout::ValueKind;

use super::Part;
use super::records::pointer_at;
use crate::counters::values::SiteValue;
use crate::support::cursor::array_at;

#[derive(Clone, Copy)]
pub(crate) struct RunValue {
    /// An index into the layout's functions.
    pub function: u32,
    pub kind: ValueKind,
    pub seen: SiteValue,
}

/// The value of a target that has no record.
const UNKNOWN: u64 = 0;

const FILTER_SLOTS: usize = 16 << 10;

pub(super) fn resolve(values: &mut [RunValue], part: &Part) {
    resolve_calls(values, part);
    resolve_vtables(values, part);
}

fn of_kind(values: &mut [RunValue], kind: ValueKind) -> impl Iterator<Item = &mut u64> {
    values.iter_mut().filter(move |value| value.kind == kind).map(|value| &mut value.seen.value)
}

/// A run calls few functions through pointers, so the map is of those and not of all records.
fn resolve_calls(values: &mut [RunValue], part: &Part) {
    let mut names: HashMap<u64, Option<u64>> =
        of_kind(values, ValueKind::CallTarget).map(|address| (*address, None)).collect();
    if names.is_empty() {
        return;
    }
    // Nearly every record is no target, which this table tells several times sooner than the map.
    let slot = |address: u64| (address >> 4) as usize % FILTER_SLOTS;
    let mut maybe_target = [false; FILTER_SLOTS];
    names.keys().for_each(|&address| maybe_target[slot(address)] = true);
    for record in part.records.iter() {
        let address = record.function_address();
        if maybe_target[slot(address)]
            && address != 0
            && let Some(name) = names.get_mut(&address)
        {
            // Identical-code folding gives several functions one address; any fixed choice will do.
            *name = Some(record.name_md5().min(name.unwrap_or(u64::MAX)));
        }
    }
    for value in of_kind(values, ValueKind::CallTarget) {
        *value = names[value].unwrap_or(UNKNOWN);
    }
}

fn resolve_vtables(values: &mut [RunValue], part: &Part) {
    let target = part.target;
    let records = part.vtables.chunks_exact(target.width.vtable_record_size());
    let mut vtables: Vec<(u64, u32, u64)> = records
        .map(|record| {
            let size = target.order.u32(array_at(record, 8 + target.width.bytes()));
            (pointer_at(record, 8, target), size, target.order.u64(array_at(record, 0)))
        })
        .filter(|&(start, ..)| start != 0)
        .collect();
    vtables.sort_unstable();
    for value in of_kind(values, ValueKind::Vtable) {
        let address = *value;
        let before = &vtables[..vtables.partition_point(|&(start, ..)| start <= address)];
        let holder = before.last().filter(|&&(start, size, _)| address - start < size.into());
        *value = holder.map_or(UNKNOWN, |&(.., name)| name);
    }
}
