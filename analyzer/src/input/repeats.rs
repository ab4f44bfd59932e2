//! Finds the files in a folder that may hold the runs of other files.
//!
//! Files come one at a time and in any order, so a merge may be counted before the runs beside it
//! are met. What is known only grows. A second pass with all of it is therefore right.

use foldhash::{HashMap, HashSet};

use crate::account::fate::Repeat;
use crate::account::format::Format;
use crate::account::kind::Family;
use crate::timers;

/// Whether a program wrote a profile or a merge did.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Maker {
    Program,
    Merge,
    /// A sample profile looks the same either way.
    Unknown,
}

/// A profile that was found in a folder, and wants to be counted.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Claim {
    pub family: Family,
    pub maker: Maker,
    /// If it is packed, the paths that unpacking it in place could give it.
    pub unpacked: Vec<String>,
}

#[derive(Default)]
pub(super) struct Findings {
    folders: HashMap<String, FolderFindings>,
    /// Whether a profile was named, where binaries are wanted too.
    has_named_profile: bool,
}

#[derive(Default)]
struct FolderFindings {
    families_with_runs: HashSet<Family>,
    has_binaries: bool,
    /// The paths of its profiles that are not packed.
    loose: HashSet<String>,
    granted: HashSet<Claim>,
}

impl Maker {
    pub fn of(format: Format, head: &[u8]) -> Self {
        match format {
            Format::Raw => Self::Program,
            Format::Indexed | Format::Text => Self::Merge,
            Format::SampleText
            | Format::SampleBinary
            | Format::SampleExtBinary
            | Format::AutoFdo => Self::Unknown,
            Format::Times if timers::series(head).is_some() => Self::Program,
            Format::Times => Self::Merge,
        }
    }
}

impl Findings {
    pub fn note_named_profile(&mut self) {
        self.has_named_profile = true;
    }

    pub fn note_binary(&mut self, folder: &str) {
        self.folder(folder).has_binaries = true;
    }

    /// Grants the claim of the profile at `path`, or says why not.
    pub fn admit(&mut self, folder: &str, path: &str, claim: Claim) -> Result<(), Repeat> {
        let has_named_profile = self.has_named_profile;
        let folder = self.folder(folder);
        if claim.maker == Maker::Program {
            folder.families_with_runs.insert(claim.family);
        }
        if claim.unpacked.is_empty() {
            folder.loose.insert(path.replace('\\', "/"));
        }
        if has_named_profile && folder.has_binaries {
            return Err(Repeat::BesideBinaries);
        }
        folder.check(&claim)?;
        folder.granted.insert(claim);
        Ok(())
    }

    /// Forgets what was granted, and tells whether any of that should not have been.
    pub fn take_back(&mut self) -> bool {
        let mut regrets = false;
        for folder in self.folders.values_mut() {
            let is_for_binaries = self.has_named_profile && folder.has_binaries;
            let granted = std::mem::take(&mut folder.granted);
            regrets |= granted.iter().any(|claim| is_for_binaries || folder.check(claim).is_err());
        }
        regrets
    }

    /// For a caller whose files may have gone since. It still knows where there were runs.
    pub fn forget_files(&mut self) {
        self.folders.values_mut().for_each(|folder| folder.loose.clear());
    }

    fn folder(&mut self, name: &str) -> &mut FolderFindings {
        self.folders.entry(name.to_owned()).or_default()
    }
}

impl FolderFindings {
    fn check(&self, claim: &Claim) -> Result<(), Repeat> {
        if claim.maker == Maker::Merge && self.families_with_runs.contains(&claim.family) {
            return Err(Repeat::MergeBesideRuns);
        }
        if claim.unpacked.iter().any(|path| self.loose.contains(path)) {
            return Err(Repeat::PackedCopy);
        }
        Ok(())
    }
}

/// Where a file at `path` goes when it is decompressed or, for an archive, which folder is named
/// after it.
fn stem(path: &str) -> &str {
    let endings = [".gz", ".zst", ".tar", ".tgz", ".tzst", ".zip"];
    endings.iter().fold(path, |path, ending| path.strip_suffix(ending).unwrap_or(path))
}

/// The paths that a compressed file gets in place.
pub(super) fn decompressed_paths(path: &str) -> Vec<String> {
    vec![stem(path).replace('\\', "/")]
}

/// The paths that a member gets if its archive is unpacked where it lies, or into a folder there
/// of its own name.
pub(super) fn unpacked_paths(archive: &str, member: &str) -> Vec<String> {
    let archive = archive.replace('\\', "/");
    let parent = &archive[..archive.rfind('/').map_or(0, |slash| slash + 1)];
    vec![format!("{parent}{member}"), format!("{}/{member}", stem(&archive))]
}
