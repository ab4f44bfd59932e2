//! Joins binaries, profiles, lcov files and source into one [`Coverage`].

use bstr::ByteSlice;
use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use memchr::memmem::Finder;
use rayon::prelude::*;

use super::attribution::{Attribution, Identities, OtherBuilds, OwnCounts};
use super::decode::{CounterStyle, Decoded, decode};
use super::fit::{Fit, Mismatch, MismatchKind};
use super::lines::LineCoverage;
use super::mappings::{Mappings, Record};
use super::mcdc::Bitmap;
use super::model::{Coverage, Function, Rules};
use super::old_binaries;
use super::project::Project;
use super::survey::{Evidence, Survey};
use crate::counters::merge::CounterMerge;
use crate::error::Result;
use crate::symbols::demangle::Demangled;

/// The crates that rustdoc makes of examples. Their columns are not those of the source.
const DOC_TEST_CRATES: [&str; 2] = ["rust_out", "doctest_bundle"];

impl Coverage {
    /// As [`Self::of_project`], for one profile and with no source to read.
    ///
    /// # Errors
    ///
    /// The same.
    pub fn new(mappings: Mappings, merge: &CounterMerge) -> Result<Self> {
        let merges = std::slice::from_ref(merge);
        Self::of_project(&mappings, merges, LineCoverage::default(), &Project::default())
    }

    /// Counts the project's current code. What no profile has counts for has not run.
    ///
    /// Give a merge for each build where you can: in a sum of several, the runs of an old build
    /// cannot be left out, nor can one program's `main` be told from another's.
    ///
    /// # Errors
    ///
    /// A profile is from a PGO build, or a function's mapping is damaged or past a limit.
    pub fn of_project(
        mappings: &Mappings,
        merges: &[CounterMerge],
        imported: LineCoverage,
        project: &Project,
    ) -> Result<Self> {
        let style = CounterStyle::of(merges)?;
        let mut survey = Survey::new(mappings, imported, project);
        let identities = Identities::new(mappings, &survey.homes);
        let others = if project.takes_any_build { OtherBuilds::Add } else { OtherBuilds::LeaveOut };
        let places = survey.places.clone();
        let counter = Counter { mappings, identities: &identities, places: &places, style: &style };

        let mut attribution =
            identities.attribute(merges, &vec![false; mappings.binaries.len()], others);
        let mut decoded = counter.count_all(&attribution)?;
        let functions = decoded.iter().map(|it| it.function.as_ref()).collect_vec();
        let evidence = survey.read(mappings, &functions);
        let homes = functions.iter().map(|it| it.map(Function::file)).collect_vec();
        let ran = merges.iter().flat_map(|merge| &merge.profile.binary_ids).collect();
        let is_old = old_binaries::find(mappings, &homes, &evidence, &ran);
        if is_old.contains(&true) {
            attribution = identities.attribute(merges, &is_old, others);
            decoded = counter.count_all(&attribution)?;
        }

        let is_wanted = wanted_records(mappings, &homes, &evidence, &is_old);
        for (file, evidence) in survey.files.iter_mut().zip(&evidence) {
            let last_imported = file.imported.stretches.last().map(|stretch| stretch.last - 1);
            file.is_changed = evidence.misfits.iter().any(|&record| is_wanted[record as usize])
                || evidence.other_checksums.iter().any(|&binary| !is_old[binary])
                || file.last_line.is_some_and(|last| last_imported > Some(last));
        }
        let chosen = counter.choose(&decoded, &is_wanted);
        let fit = counter.fit(merges, attribution, (&decoded, &chosen), &is_old);
        let functions = decoded.into_iter().zip(chosen).filter(|(_, is_chosen)| *is_chosen);
        let functions = functions.filter_map(|(decoded, _)| decoded.function).collect();
        let Survey { files, root, .. } = survey;
        let coverage = Self::index(Rules::Profmill, functions, files);
        Ok(Self { fit, root, single_byte: style.single_byte, ..coverage })
    }
}

/// For each record, whether it belongs in the report. That of an old binary does only if its file
/// is still there and no current binary has it, so that a program does not vanish for being old.
fn wanted_records(
    mappings: &Mappings,
    homes: &[Option<usize>],
    evidence: &[Evidence],
    is_old: &[bool],
) -> Vec<bool> {
    let mut is_current = vec![false; homes.len()];
    for (binary, _) in mappings.binaries.iter().zip(is_old).filter(|(_, is_old)| !**is_old) {
        binary.records.iter().for_each(|&record| is_current[record as usize] = true);
    }
    let mut is_mapped = vec![false; evidence.len()];
    for (home, _) in homes.iter().zip(&is_current).filter(|(_, is_current)| **is_current) {
        home.inspect(|&file| is_mapped[file] = true);
    }
    let is_left_over = |file: usize| evidence[file].is_read && !is_mapped[file];
    homes
        .iter()
        .zip(is_current)
        .map(|(home, is_current)| is_current || home.is_some_and(is_left_over))
        .collect()
}

struct Counter<'a> {
    mappings: &'a Mappings,
    identities: &'a Identities<'a>,
    /// The file of each of the mappings' paths.
    places: &'a [u32],
    style: &'a CounterStyle,
}

impl Counter<'_> {
    /// One entry for each record.
    fn count_all(&self, attribution: &Attribution) -> Result<Vec<Decoded>> {
        let doc_tests = DOC_TEST_CRATES.map(Finder::new);
        let records = self.mappings.records.par_iter().zip(&self.identities.of_record);
        let decoded = records.with_min_len(256).map(|(record, &identity)| {
            let decoded = self.count(record, &attribution.own_counts[identity as usize]);
            let mut decoded = decoded.map_err(|error| self.mappings.blame(record, &error))?;
            decoded.function.take_if(|function| is_doc_test(function.name(), &doc_tests));
            Ok(decoded)
        });
        decoded.collect::<Vec<Result<Decoded>>>().into_iter().collect()
    }

    fn count(&self, record: &Record, own: &OwnCounts) -> Result<Decoded> {
        let (files, counts) = (&self.mappings.units[&record.unit], own.counts.as_deref());
        let bytes = counts.map_or(&[][..], |counts| &counts.extras().bitmap);
        let bitmap = Bitmap { bytes, by_mask: self.style.by_mask };
        let mut decoded = decode(record, files, counts.map(|it| &it.counters[..]), bitmap)?;
        if decoded.lacks_counter {
            let unrun = decode(record, files, None, Bitmap { bytes: &[], ..bitmap })?;
            decoded = Decoded { lacks_counter: true, ..unrun };
        }
        if let Some(function) = &mut decoded.function {
            function.hide_prefix(&self.mappings.paths[function.parts[0] as usize]);
            function.parts.iter_mut().for_each(|file| *file = self.places[*file as usize]);
        }
        Ok(decoded)
    }

    /// For each record, whether it is the copy that stands for its function: the first that has
    /// counters, or else the first.
    fn choose(&self, decoded: &[Decoded], is_wanted: &[bool]) -> Vec<bool> {
        let mut best: Vec<Option<usize>> = vec![None; self.identities.count()];
        for record in
            (0..decoded.len()).filter(|&at| is_wanted[at] && decoded[at].function.is_some())
        {
            let best = best[self.identities.of_record[record] as usize].get_or_insert(record);
            if decoded[record].uses_counters && !decoded[*best].uses_counters {
                *best = record;
            }
        }
        let place = |record: usize| {
            let file = decoded[record].function.as_ref().map(Function::file);
            (self.mappings.records[record].name.md5(), file)
        };
        let (used, unused): (Vec<usize>, Vec<usize>) =
            best.into_iter().flatten().partition(|&record| decoded[record].uses_counters);
        let mut unused: HashMap<_, usize> = unused.into_iter().map(|at| (place(at), at)).collect();
        used.iter().for_each(|&record| _ = unused.remove(&place(record)));
        let mut is_chosen = vec![false; decoded.len()];
        used.into_iter().chain(unused.into_values()).for_each(|record| is_chosen[record] = true);
        is_chosen
    }

    fn fit(
        &self,
        merges: &[CounterMerge],
        Attribution { own_counts, left_out, mixed_in }: Attribution,
        (decoded, is_chosen): (&[Decoded], &[bool]),
        is_old: &[bool],
    ) -> Fit {
        let Mappings { records, binaries, .. } = self.mappings;
        let mismatch = |index: usize| {
            let (record, decoded) = (&records[index], &decoded[index]);
            let own = &own_counts[self.identities.of_record[index] as usize];
            let kind = match own {
                OwnCounts { counts: None, has_other_shape: true, .. } => MismatchKind::Stale,
                _ if decoded.lacks_counter => MismatchKind::Stale,
                _ if decoded.has_negative => MismatchKind::Negative,
                _ if own.is_ambiguous && decoded.uses_counters => MismatchKind::Namesake,
                _ => return None,
            };
            let binary = binaries[record.binary].label.clone();
            Some(Mismatch { function: record.name.clone(), binary, kind })
        };
        let is_any_known = own_counts.iter().any(|it| it.counts.is_some() || it.is_ambiguous);
        let is_wrong_binary =
            !is_any_known && merges.iter().any(|merge| !merge.profile.functions.is_empty());
        let others: HashSet<_> = left_out.iter().collect();
        let mut ids = merges.iter().flat_map(|merge| &merge.profile.binary_ids);
        let old = binaries.iter().zip(is_old).filter(|(_, is_old)| **is_old);
        Fit {
            is_wrong_binary,
            is_other_build: is_wrong_binary
                && !others.is_empty()
                && ids.all(|id| others.contains(id)),
            missing_builds: mixed_in,
            old_binaries: old.map(|(binary, _)| binary.label.clone()).collect(),
            mismatches: (0..records.len())
                .filter(|&at| is_chosen[at])
                .filter_map(mismatch)
                .collect(),
            left_out_builds: left_out,
        }
    }
}

/// The name of a library's generic function has the crate that used it, so a search is not enough.
fn is_doc_test(name: &[u8], crates: &[Finder]) -> bool {
    crates.iter().filter(|finder| finder.find(name).is_some()).any(|finder| {
        Demangled::new(name)
            .name
            .trim_start_matches('<')
            .as_bytes()
            .starts_with_str(finder.needle())
    })
}
