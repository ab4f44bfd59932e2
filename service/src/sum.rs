//! What the service asks of the analyzer's merger, beyond merging.

use std::io;

use profmill_analyzer::input::identify;
use profmill_analyzer::{Cause, Family, Fate, Kind, Merged, Merger, Remedy, Result};

use crate::error::refusal;

/// The first release whose indexed version holds binary IDs.
const LLVM_WITH_BINARY_IDS: u32 = 16;

/// Adds all of a decompressed profile or none of it, and returns its kind. Only one kind survives
/// the end of the merge, so the caller must see to it that all agree.
pub(crate) fn add(merger: &Merger, plain: &[u8], stored_size: usize) -> Result<Option<Kind>> {
    // Samples that can be read but not written would fail each later merge of their build.
    if matches!(identify("", plain).format(plain), Ok(Some(format)) if format.family() == Family::Samples)
    {
        let alone = Merger::default();
        kind_of(alone.add_decompressed(plain, stored_size, 1))?;
        let written = alone.finish()?.into_one().usual_output().write(&mut io::sink());
        written.map_err(|error| refusal(Cause::Unsupported, error.to_string()))?;
    }
    kind_of(merger.add_decompressed(plain, stored_size, 1))
}

/// The kind of the counts that were added, if there were any.
pub(crate) fn kind_of(fate: Fate) -> Result<Option<Kind>> {
    match fate {
        Fate::Merged(counted) => Ok(counted.kind),
        Fate::Rejected(error) if error.remedy() == Some(Remedy::NameTheBuild) => {
            Err(refusal(error.cause(), format!("{error}; give a key with `build=`")))
        }
        Fate::Rejected(error) => Err(error),
        _ => Err(refusal(
            Cause::Truncated,
            "it is empty: its program was probably killed before it wrote anything",
        )),
    }
}

/// In hex, the binary IDs that the usual output of `merged` has no room for. An upload of it
/// carries them in its query.
pub fn unwritten_binary_ids(merged: &Merged) -> Vec<String> {
    match merged {
        Merged::Counters(merge) if merge.version.oldest_llvm() < LLVM_WITH_BINARY_IDS => {
            merge.profile.binary_ids.iter().map(|id| hex::encode(id.as_bytes())).collect()
        }
        _ => Vec::new(),
    }
}
