//! Joins mappings to a profile, and says what did not fit.

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use profmill_layout::Flags;
use rayon::prelude::*;
use serde::Serialize;

use super::decode::{Decoded, decode};
use super::mappings::{Mappings, Record};
use super::mcdc::Bitmap;
use super::model::{File, Function};
use crate::binary::build_id::BuildId;
use crate::counters::indexed::since;
use crate::counters::merge::CounterMerge;
use crate::counters::profile;
use crate::error::{Error, Result, bail};
use crate::symbols::name::Name;

/// The counts of every function in some binaries.
#[derive(Debug)]
pub struct Coverage {
    functions: Vec<Function>,
    files: Vec<File>,
    fit: Fit,
    pub(super) single_byte: bool,
}

/// How well the binaries and the profile agree.
#[derive(Debug, Default, Serialize)]
pub struct Fit {
    /// How many function records found their counts in the profile.
    pub matched: usize,
    /// Whether the profile has functions, and none of them is in the binaries.
    pub is_wrong_binary: bool,
    /// Whether both sides have build IDs, and they share none.
    pub is_other_build: bool,
    /// The builds that the profile has counts of, and that no binary is.
    pub missing_builds: Vec<BuildId>,
    /// The functions that the profile has in another shape, in the order of the binaries.
    pub mismatches: Vec<Mismatch>,
}

/// A function whose name is in the profile, but with another hash or too few counters.
#[derive(Debug, Serialize)]
pub struct Mismatch {
    /// Its name.
    pub function: Name,
    /// The first binary that has it.
    pub binary: String,
    /// What that means.
    pub kind: MismatchKind,
}

/// Why a function does not match the profile.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum MismatchKind {
    /// Harmless: this binary sees an inline function without using it, and another one ran it.
    UnusedCopy,
    /// Another binary's function of this name, such as its `main`, ran, and this one did not.
    Namesake,
    /// The code changed between the run and this build, so its counts are lost.
    Stale,
}

struct Joined {
    decoded: Decoded,
    found: bool,
    /// The profile has the name, but no counts that fit.
    mismatched: bool,
    kept: bool,
}

/// A profile's records by the MD5 of their name.
struct Counts<'a> {
    by_name: HashMap<u64, &'a [profile::Function]>,
    by_mask: bool,
}

impl Counts<'_> {
    fn join(&self, record: &Record, files: &[u32]) -> Result<Joined> {
        let namesakes = self.by_name.get(&record.name.md5()).copied().unwrap_or_default();
        let own = namesakes.iter().find(|function| function.hash == record.hash);
        let counters = own.map(|function| &function.counters[..]);
        let bytes = own.map_or(&[][..], |function| &function.extras().bitmap);
        let decoded = decode(record, files, counters, Bitmap { bytes, by_mask: self.by_mask })?;

        let found = own.is_some() && !decoded.lacks_counter;
        let kept = if let Some(counters) = counters {
            // An unused copy must not show as unrun what another unit ran.
            let is_lone = decoded.function.as_ref().is_some_and(|f| f.regions.len() == 1);
            found && !(is_lone && !decoded.uses_counters && counters.first() > Some(&0))
        } else {
            // llvm-cov overlooks a namesake that differs in this bit, and lists the function as unrun.
            namesakes.iter().all(|function| (function.hash ^ record.hash) >> 60 & 1 == 1)
        };
        Ok(Joined { decoded, found, mismatched: !found && !namesakes.is_empty(), kept })
    }
}

impl Coverage {
    /// Counts each function. One that the profile does not have has not run.
    pub fn new(mappings: Mappings, merged: &CounterMerge) -> Result<Self> {
        let profile = &merged.profile;
        if profile.flags.has(Flags::IR) {
            bail!(
                Incompatible,
                "the profile is from a PGO build (-fprofile-generate or -Cprofile-generate), \
                 whose counters do not map to source: run the coverage build"
            );
        }
        let counts = Counts {
            by_name: profile.by_name().map(|run| (run[0].name.md5(), run)).collect(),
            by_mask: merged.version.number() == since::BITMAPS,
        };
        let Mappings { binaries, records, paths, units, .. } = &mappings;
        let join = |record: &Record| {
            counts.join(record, &units[&record.unit]).map_err(|error| {
                let (binary, name) = (&binaries[record.binary].0, &record.name);
                Error::new(error.cause(), format!("{binary}: the mapping of {name}: {error}"))
            })
        };
        let joined: Vec<Result<Joined>> = records.par_iter().with_min_len(256).map(join).collect();
        let joined: Vec<Joined> = joined.into_iter().try_collect()?;

        let fit = Fit::new(&mappings, &joined, profile);
        let mut functions = without_repeats(joined, |index| &paths[index as usize]);
        let files = index_files(&mut functions, paths.iter());
        Ok(Self { functions, files, fit, single_byte: profile.flags.has(Flags::SINGLE_BYTE) })
    }

    /// Every function, in the order of the binaries.
    pub fn functions(&self) -> &[Function] {
        &self.functions
    }

    /// Every source file, in order of path.
    pub fn files(&self) -> &[File] {
        &self.files
    }

    /// How well the binaries and the profile agree.
    pub fn fit(&self) -> &Fit {
        &self.fit
    }

    /// The functions that `file` defines.
    pub fn functions_of<'a>(
        &'a self,
        file: &'a File,
    ) -> impl Iterator<Item = &'a Function> + Clone {
        self.touching(file).filter(|function| function.file() == file.index)
    }

    /// The functions that have any part in `file`.
    pub(super) fn touching<'a>(
        &'a self,
        file: &'a File,
    ) -> impl Iterator<Item = &'a Function> + Clone {
        file.functions.iter().map(|&index| &self.functions[index as usize])
    }
}

impl Fit {
    fn new(mappings: &Mappings, joined: &[Joined], profile: &profile::Profile) -> Self {
        let all = || mappings.records.iter().zip(joined);
        let found = || all().filter(|(_, joined)| joined.found);
        let mut mismatched = all().filter(|(_, joined)| joined.mismatched).peekable();
        let explained: HashSet<u64> = match mismatched.peek() {
            Some(_) => found().map(|(record, _)| record.name.md5()).collect(),
            None => HashSet::default(),
        };
        let mismatch = |(record, joined): (&Record, &Joined)| Mismatch {
            function: record.name.clone(),
            binary: mappings.binaries[record.binary].0.clone(),
            kind: match () {
                _ if record.hash == 0 && !joined.decoded.uses_counters => MismatchKind::UnusedCopy,
                _ if explained.contains(&record.name.md5()) => MismatchKind::Namesake,
                _ => MismatchKind::Stale,
            },
        };
        let ids: HashSet<&BuildId> = mappings.binaries.iter().flat_map(|(_, ids)| ids).collect();
        let missing = profile.binary_ids.iter().filter(|id| !ids.is_empty() && !ids.contains(id));
        let missing_builds: Vec<BuildId> = missing.cloned().collect();
        let matched = found().count();
        Self {
            matched,
            is_wrong_binary: matched == 0 && !profile.functions.is_empty(),
            is_other_build: !missing_builds.is_empty()
                && missing_builds.len() == profile.binary_ids.len(),
            missing_builds,
            mismatches: mismatched.map(mismatch).collect(),
        }
    }
}

/// Keeps one function for each name and list of files: the first that has counts, or else the first.
fn without_repeats<'a>(joined: Vec<Joined>, path: impl Fn(u32) -> &'a [u8]) -> Vec<Function> {
    let keep = |joined: Joined| {
        let mut function = joined.decoded.function.filter(|_| joined.kept)?;
        let (name, file) = (function.name.as_bytes(), path(function.parts[0]));
        if !file.is_empty() && name.starts_with(file) {
            function.prefix = name.len().min(file.len() + 1);
        }
        Some((function, joined.found))
    };
    let functions: Vec<(Function, bool)> = joined.into_iter().filter_map(keep).collect();
    let mut chosen: HashMap<(&[u8], &[u32]), usize> = HashMap::default();
    chosen.reserve(functions.len());
    for (index, (function, found)) in functions.iter().enumerate() {
        let first = chosen.entry((function.name(), &function.parts)).or_insert(index);
        if *found && !functions[*first].1 {
            *first = index;
        }
    }
    let mut is_chosen = vec![false; functions.len()];
    chosen.into_values().for_each(|index| is_chosen[index] = true);
    let functions = functions.into_iter().zip(is_chosen);
    functions.filter_map(|((function, _), is_chosen)| is_chosen.then_some(function)).collect()
}

/// Lists the files that are used, in order of path, and makes the functions refer to that list.
fn index_files<'a>(
    functions: &mut [Function],
    paths: impl ExactSizeIterator<Item = &'a Box<[u8]>>,
) -> Vec<File> {
    let mut users = vec![Vec::new(); paths.len()];
    for (index, function) in (0..).zip(&*functions) {
        for &file in &function.parts {
            let users = &mut users[file as usize];
            users.extend((users.last() != Some(&index)).then_some(index));
        }
    }
    let mut places = vec![0; paths.len()];
    let used = paths.zip(users).enumerate().filter(|(_, (_, users))| !users.is_empty());
    let mut files = Vec::new();
    for (old_index, (path, functions)) in used.sorted_unstable_by_key(|&(_, (path, _))| path) {
        places[old_index] = files.len() as u32;
        files.push(File { path: path.clone(), index: files.len(), functions });
    }
    for file in functions.iter_mut().flat_map(|function| &mut function.parts) {
        *file = places[*file as usize];
    }
    files
}
