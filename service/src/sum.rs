//! Adds up files in memory: profiles with the analyzer's merger, and lcov files beside it.

use std::collections::BTreeSet;
use std::io::{self, Read, Write};

use flate2::Compression;
use flate2::bufread::GzDecoder;
use flate2::write::GzEncoder;
use parking_lot::Mutex;
use profmill_analyzer::coverage::{LineCoverage, is_lcov};
use profmill_analyzer::{Cause, Counted, Fate, Merged, Merger, Result};
use serde::{Deserialize, Serialize};

use crate::error::refusal;
use crate::kind::StoredKind;

/// The first release whose indexed version holds binary IDs.
const LLVM_WITH_BINARY_IDS: u32 = 16;

/// How many mismatched functions are kept, and how much of each name.
pub(crate) const EXAMPLES_KEPT: usize = 100;
const EXAMPLE_CHARS: usize = 600;

#[derive(Default)]
pub(crate) struct Sum {
    profiles: Merger,
    lines: Mutex<Option<LineCoverage>>,
    notes: Mutex<Notes>,
}

/// What is known of a sum, and would be lost by writing it as a standard file.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Notes {
    pub mismatches: BTreeSet<String>,
    /// In hex.
    pub binary_ids: BTreeSet<String>,
}

/// A finished sum.
pub(crate) enum Total {
    Profile(Box<Merged>),
    Lines(LineCoverage),
}

impl Sum {
    /// Adds all of a file or none of it, and returns its kind. Only one kind survives
    /// [`Self::finish`], so the caller must see to it that all agree. The file may grow as far
    /// as one that was sent in `sent_size` bytes.
    pub fn add(&self, plain: &[u8], sent_size: usize) -> Result<Option<StoredKind>> {
        if is_lcov(plain) {
            let lines = LineCoverage::read(plain)?;
            self.lines.lock().get_or_insert_default().add(lines);
            return Ok(Some(StoredKind::Lines));
        }
        let counted = counted(self.profiles.add_decompressed(plain, sent_size, 1))?;
        Ok(counted.kind.map(StoredKind::Profile))
    }

    pub fn note(&self, notes: Notes) {
        self.notes.lock().add(notes);
    }

    pub fn finish(self) -> Result<(Total, Notes)> {
        let mut notes = self.notes.into_inner();
        if let Some(lines) = self.lines.into_inner() {
            return Ok((Total::Lines(lines), notes));
        }
        let merged = self.profiles.finish()?.into_one();
        let names = merged.mismatches().iter().map(|mismatch| mismatch.function.to_string());
        notes.add(Notes {
            mismatches: names.map(|name| name.chars().take(EXAMPLE_CHARS).collect()).collect(),
            binary_ids: unwritten_binary_ids(&merged).into_iter().collect(),
        });
        Ok((Total::Profile(Box::new(merged)), notes))
    }
}

impl Notes {
    fn add(&mut self, other: Self) {
        self.binary_ids.extend(other.binary_ids);
        self.mismatches.extend(other.mismatches);
    }
}

impl Total {
    /// As a standard file, which its compiler reads. Adding that again loses only the [`Notes`].
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        match self {
            Self::Profile(merged) => merged.usual_output().to_bytes(),
            Self::Lines(lines) => {
                let mut bytes = Vec::new();
                lines.write(&mut bytes).expect("a vector takes every write");
                Ok(bytes)
            }
        }
    }
}

/// What a file held, if it could be added.
pub(crate) fn counted(fate: Fate) -> Result<Counted> {
    match fate {
        Fate::Merged(counted) => Ok(counted),
        Fate::Rejected(error) => Err(error),
        _ => Err(refusal(
            Cause::Truncated,
            "it is empty: its program was probably killed before it wrote anything",
        )),
    }
}

/// In hex: the binary IDs that a merge's usual output has no room for.
pub fn unwritten_binary_ids(merged: &Merged) -> Vec<String> {
    match merged {
        Merged::Counters(merge) if merge.version.oldest_llvm() < LLVM_WITH_BINARY_IDS => {
            merge.profile.binary_ids.iter().map(|id| hex::encode(id.as_bytes())).collect()
        }
        _ => Vec::new(),
    }
}

/// Compresses quickly.
pub fn gzip(plain: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(plain).and_then(|()| encoder.finish()).expect("a vector takes every write")
}

/// Undoes [`gzip`]. It has no limit, so it is not for uploads.
pub(crate) fn gunzip(packed: &[u8]) -> io::Result<Vec<u8>> {
    let mut plain = Vec::new();
    GzDecoder::new(packed).read_to_end(&mut plain).map(|_| plain)
}
