//! Raw profiles. All runs of one binary share everything but their counts and load addresses,
//! so reading is split in the same way:
//!
//! - a [`Part`] is one binary's profile within a file, cut into its sections;
//! - a [`Signature`] proves by comparing bytes that a part has a layout seen before;
//! - a [`Layout`] says which function owns which counters, and is decoded once;
//! - a [`Run`] is what one part counted, checked and ready to add;
//! - a [`RunSum`] adds up the runs of one layout, and joins them to names at the end.
//!
//! LLVM defines the format in `compiler-rt/include/profile/InstrProfData.inc`, and reads it in
//! `llvm/lib/ProfileData/InstrProfReader.cpp`.

pub mod correlate;
mod layout;
mod part;
mod placement;
mod records;
mod run;
pub(crate) mod series;
mod signature;
mod sum;
mod targets;

pub(crate) use layout::{Context, Layout};
pub(crate) use part::Part;
pub(crate) use placement::{NameIndex, Placement};
pub(crate) use records::Records;
pub(crate) use run::{Run, trace};
pub(crate) use signature::Signature;
pub(crate) use sum::RunSum;

use profmill_layout::ByteOrder;

use crate::counters::profile::Profile;
use crate::error::Result;
use crate::support::cursor::Cursor;
use crate::support::inflation::Inflation;

/// Reads every part of a file, and returns the first one's format version with them.
pub(crate) fn read(
    bytes: &[u8],
    context: &Context,
    inflation: &mut Inflation,
) -> Result<(Profile, u32)> {
    let mut cursor = Cursor::new(bytes, ByteOrder::Little);
    let mut profile = Profile::default();
    let mut first_calls = Vec::new();
    let mut version = None;
    while let Some(part) = Part::next(&mut cursor, inflation)? {
        version.get_or_insert(part.version.number);
        let layout = Layout::decode(&part, context, inflation)?;
        let run = Run::read(&part, &layout, &mut cursor, inflation)?;
        profile.flags |= layout.flags;
        profile.functions.extend(RunSum::of(&run, 1).functions(&layout));
        profile.binary_ids.extend(layout.binary_ids.iter().cloned());
        profile.vtable_names.extend(layout.vtable_names.iter().cloned());
        first_calls.extend(run.first_calls);
    }
    profile.traces.extend(trace(first_calls, 1));
    profile.traces_seen = profile.traces.len() as u64;
    Ok((profile, version.unwrap_or_default()))
}
