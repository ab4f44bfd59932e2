//! Tells the binaries of the present source from those that earlier builds left behind.

use foldhash::HashSet;

use super::mappings::{Mappings, Provenance};
use super::survey::Evidence;
use crate::binary::build_id::BuildId;

/// The files that one binary defines functions in.
struct Homes {
    fitting: HashSet<usize>,
    changed: HashSet<usize>,
    has_deleted: bool,
}

/// For each binary, whether it is old. `homes` has each record's file, and `ran` the builds that
/// left a profile.
///
/// A binary is old if it does not fit a file that another does fit. If none fits, it is the source
/// that is too new, and that is for its user to hear.
pub(super) fn find(
    mappings: &Mappings,
    homes: &[Option<usize>],
    evidence: &[Evidence],
    ran: &HashSet<&BuildId>,
) -> Vec<bool> {
    if mappings.binaries.len() == 1 {
        return vec![false];
    }
    let misfits: HashSet<u32> = evidence.iter().flat_map(|file| &file.misfits).copied().collect();
    let homes_of = |(index, records): (usize, &[u32])| {
        let home = |record: &u32| homes[*record as usize];
        let mut all: Vec<usize> = records.iter().filter_map(home).collect();
        all.dedup();
        let by_checksum =
            (0..).zip(evidence).filter(|(_, file)| file.other_checksums.contains(&index));
        let by_shape = records.iter().filter(|record| misfits.contains(record)).filter_map(home);
        let changed: HashSet<usize> = by_shape.chain(by_checksum.map(|(file, _)| file)).collect();
        let fits = |file: &usize| evidence[*file].is_read && !changed.contains(file);
        Homes {
            has_deleted: all.iter().any(|&file| evidence[file].is_deleted),
            fitting: all.into_iter().filter(fits).collect(),
            changed,
        }
    };
    let records = mappings.binaries.iter().map(|binary| &binary.records[..]);
    let all: Vec<Homes> = records.enumerate().map(homes_of).collect();
    let fitted: HashSet<usize> = all.iter().flat_map(|homes| &homes.fitting).copied().collect();
    let is_any_whole =
        all.iter().any(|it| !it.fitting.is_empty() && it.changed.is_empty() && !it.has_deleted);
    let each = mappings.binaries.iter().zip(&all).map(|(binary, homes)| {
        let may_have_run = binary.ids.is_empty() || binary.ids.iter().any(|id| ran.contains(id));
        let has_no_source = homes.fitting.is_empty() && homes.changed.is_empty();
        let is_orphan = homes.has_deleted || (has_no_source && !may_have_run);
        !homes.changed.is_disjoint(&fitted)
            || (binary.provenance == Provenance::Found
                && !binary.records.is_empty()
                && is_any_whole
                && is_orphan)
    });
    each.collect()
}
