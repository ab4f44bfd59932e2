//! Joins mappings to one profile as llvm-cov does, in `CoverageMapping.cpp`: by name and hash alone.

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use rayon::prelude::*;

use super::decode::{CounterStyle, Decoded, decode};
use super::fit::{Fit, Mismatch, MismatchKind};
use super::mappings::{Mappings, Record};
use super::mcdc::Bitmap;
use super::model::{Coverage, File, Function, Rules};
use super::paths::common_folder;
use crate::binary::build_id::BuildId;
use crate::counters::merge::CounterMerge;
use crate::counters::profile;
use crate::error::Result;
use crate::symbols::name::md5;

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
    /// What llvm-cov makes of these inputs, with its totals, its paths and nothing left out. It is
    /// for programs that parse llvm-cov's output. Only impossible counts are set right.
    ///
    /// # Errors
    ///
    /// The profile is from a PGO build, or a function's mapping is damaged or past a limit.
    pub fn as_llvm_cov(mappings: &Mappings, merge: &CounterMerge) -> Result<Self> {
        let style = CounterStyle::of(std::slice::from_ref(merge))?;
        let by_name = merge.profile.by_name().map(|run| (run[0].name.md5(), run)).collect();
        let counts = Counts { by_name, by_mask: style.by_mask };
        let Mappings { records, paths, units, .. } = mappings;
        let join = |record: &Record| {
            counts
                .join(record, &units[&record.unit])
                .map_err(|error| mappings.blame(record, &error))
        };
        let joined: Vec<Result<Joined>> = records.par_iter().with_min_len(256).map(join).collect();
        let joined: Vec<Joined> = joined.into_iter().try_collect()?;

        let fit = Fit::new(mappings, &joined, &merge.profile);
        let functions = without_repeats(joined, |index| &paths[index as usize]);
        let files = paths.iter().map(|path| File::new(path.clone())).collect();
        let mut coverage = Self::index(Rules::Llvm, functions, files);
        let root = common_folder(coverage.files.iter().map(File::path)).to_vec();
        coverage.files.iter_mut().for_each(|file| file.name_start = root.len());
        Ok(Self { fit, root, single_byte: style.single_byte, ..coverage })
    }
}

impl Fit {
    fn new(mappings: &Mappings, joined: &[Joined], profile: &profile::Profile) -> Self {
        let all = || mappings.records.iter().zip(joined);
        let found = || all().filter(|(_, joined)| joined.found);
        let is_negative = |joined: &Joined| joined.found && joined.decoded.has_negative;
        let mut mismatched = all().filter(|(_, it)| it.mismatched || is_negative(it)).peekable();
        let explained: HashSet<u64> = match mismatched.peek() {
            Some(_) => found().map(|(record, _)| record.name.md5()).collect(),
            None => HashSet::default(),
        };
        let mismatch = |(record, joined): (&Record, &Joined)| Mismatch {
            function: record.name.clone(),
            binary: mappings.binaries[record.binary].label.clone(),
            kind: match () {
                _ if joined.found => MismatchKind::Negative,
                _ if record.hash == 0 && !joined.decoded.uses_counters => MismatchKind::UnusedCopy,
                _ if explained.contains(&record.name.md5()) => MismatchKind::Namesake,
                _ => MismatchKind::Stale,
            },
        };
        let ids: HashSet<&BuildId> =
            mappings.binaries.iter().flat_map(|binary| &binary.ids).collect();
        let missing = profile.binary_ids.iter().filter(|id| !ids.is_empty() && !ids.contains(id));
        let missing_builds: Vec<BuildId> = missing.cloned().collect();
        Self {
            is_wrong_binary: found().next().is_none() && !profile.functions.is_empty(),
            is_other_build: !missing_builds.is_empty()
                && missing_builds.len() == profile.binary_ids.len(),
            missing_builds,
            mismatches: mismatched.map(mismatch).collect(),
            ..Self::default()
        }
    }
}

/// Keeps one function for each name and list of files: the first that has counts, or else the first.
fn without_repeats<'a>(joined: Vec<Joined>, path: impl Fn(u32) -> &'a [u8]) -> Vec<Function> {
    let keep = |joined: Joined| {
        let mut function = joined.decoded.function.filter(|_| joined.kept)?;
        function.hide_prefix(path(function.parts[0]));
        Some((function, joined.found))
    };
    let functions: Vec<(Function, bool)> = joined.into_iter().filter_map(keep).collect();
    let mut chosen: HashMap<(u64, &[u32]), usize> = HashMap::default();
    chosen.reserve(functions.len());
    for (index, (function, found)) in functions.iter().enumerate() {
        let name = if function.prefix == 0 { function.name.md5() } else { md5(function.name()) };
        let first = chosen.entry((name, &function.parts)).or_insert(index);
        if *found && !functions[*first].1 {
            *first = index;
        }
    }
    let mut is_chosen = vec![false; functions.len()];
    chosen.into_values().for_each(|index| is_chosen[index] = true);
    let functions = functions.into_iter().zip(is_chosen);
    functions.filter_map(|((function, _), is_chosen)| is_chosen.then_some(function)).collect()
}
