//! Merges the counts that have not been sent.

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;
use std::sync::{Mutex, OnceLock};

use anyhow::{Result, anyhow, ensure};
use profmill_analyzer::samples::{self, SampleMerger};
use profmill_analyzer::timers::{self, Times};
use profmill_analyzer::{Account, Counted, Fate, Format, Merge, MergeOptions, Merged, Merger};
use profmill_service::{BuildKey, Total, check_start, samples_need_a_key};

use super::change::{Change, Sent, Tracker};
use super::subtract::subtract;
use crate::args::inputs::{self, Source};
use crate::args::load::LoadArgs;
use crate::io::stamp::Stamp;

/// The fate of a file that was sent before. It counts towards `--expect-inputs`.
const SENT_BEFORE: Fate = Fate::Merged(Counted {
    format: Format::Raw,
    version: 0,
    kind: None,
    builds: Vec::new(),
    total: 0,
    dropped: Vec::new(),
});

pub struct News {
    pub totals: Vec<(BuildKey, Total)>,
    pub new_files: usize,
    pub old_files: usize,
    pub(super) sent: Vec<(String, Sent)>,
}

/// The files at or under `paths`, each once, by real path.
pub fn files(paths: &[PathBuf]) -> Result<BTreeMap<PathBuf, Stamp>> {
    let sources = inputs::expand(paths.iter().map(|path| (1, path.clone())).collect())?;
    let describe = |Source { path, .. }: Source| {
        ensure!(path.is_file(), "{} is no file, so a rerun could not know it", path.display());
        Ok((path.canonicalize()?, Stamp::of(&path)?))
    };
    sources.into_iter().map(describe).collect()
}

struct Mergers {
    now: Merger,
    /// What was sent of the files that have grown.
    earlier: Merger,
    /// Only with a key to count them under.
    samples: Option<SampleMerger>,
    /// Likewise now and earlier.
    times: Mutex<[Times; 2]>,
}

impl Mergers {
    fn add(&self, bytes: &[u8], change: Change) -> Result<Fate> {
        let is_timed = timers::recognizes(bytes);
        let add = |bytes: &[u8], is_earlier: bool| match (is_timed, is_earlier) {
            (true, _) => {
                self.times.lock().expect("no panic")[usize::from(is_earlier)].add(bytes, 1)
            }
            (false, true) => self.earlier.add(bytes, 1),
            (false, false) => self.now.add(bytes, 1),
        };
        Ok(match change {
            Change::None => SENT_BEFORE,
            _ if samples::recognizes(bytes) => match &self.samples {
                Some(samples) => samples.add(bytes, 1),
                None => Fate::Rejected(samples_need_a_key()),
            },
            Change::From(start) => add(&bytes[start..], false),
            Change::Grown(old) => {
                let fate = add(bytes, false);
                if matches!(fate, Fate::Merged(_))
                    && let Fate::Rejected(error) = add(&old, true)
                {
                    return Err(anyhow!(error).context("its earlier counts"));
                }
                fate
            }
        })
    }
}

impl News {
    /// With `key`, all builds are added together.
    pub fn gather(
        files: &BTreeMap<PathBuf, Stamp>,
        tracker: Tracker,
        key: Option<&BuildKey>,
        load: &LoadArgs,
    ) -> Result<Self> {
        let merger = || {
            let builds = key.is_none().then(String::new);
            load.options().map(|options| Merger::new(MergeOptions { builds, ..options }))
        };
        let samples = key.map(|_| SampleMerger::new(false));
        let mergers =
            Mergers { now: merger()?, earlier: merger()?, samples, times: Mutex::default() };
        let trouble = OnceLock::new();
        let sources = files.iter().map(|(path, stamp)| Source::stamped(path, stamp));
        let inputs = load.read_all(sources.collect(), check_start, |bytes, source| {
            let add = |change| mergers.add(bytes, change);
            tracker.track(&source.path, files[&source.path], bytes, add).unwrap_or_else(|error| {
                trouble.get_or_init(|| error.context(source.path.display().to_string()));
                Fate::Empty
            })
        });
        trouble.into_inner().map_or(Ok(()), Err)?;
        let old_files = inputs.iter().filter(|input| input.fate == SENT_BEFORE).count();
        let (now, earlier) = (mergers.now.finish()?, mergers.earlier.finish()?);
        let account = Account::new(inputs, &now);
        load.judge(&account)?;

        let mut sent = tracker.finish()?;
        let outvoted: HashSet<&String> = account.rejected().map(|(input, _)| &input.path).collect();
        sent.retain(|(path, _)| !outvoted.contains(path));
        let new_files = account.tally().merged - old_files;
        let mut totals = difference(now, &earlier, key)?;
        let samples = mergers.samples.map(SampleMerger::finish).transpose()?;
        if let Some((key, merge)) = key.zip(samples.filter(|sum| !sum.samples.functions.is_empty()))
        {
            ensure!(
                totals.is_empty(),
                "samples cannot be added to counters; give each their own key"
            );
            totals.push((key.clone(), Total::Sampled(merge)));
        }
        let [mut times, earlier] = mergers.times.into_inner().expect("no panic");
        times.subtract(&earlier);
        match key {
            Some(key) if !times.is_empty() => {
                ensure!(
                    totals.is_empty(),
                    "times cannot be added to counts; give each their own key"
                );
                totals.push((key.clone(), Total::Timed(times)));
            }
            _ => {
                for (program, times) in times.by_program().into_iter().filter(|it| !it.1.is_blank())
                {
                    totals.push((BuildKey::of_times(&program)?, Total::Timed(times)));
                }
            }
        }
        Ok(Self { totals, new_files, old_files, sent })
    }
}

fn difference(
    now: Merge,
    earlier: &Merge,
    key: Option<&BuildKey>,
) -> Result<Vec<(BuildKey, Total)>> {
    ensure!(earlier.winning_kind.is_none(), "the inputs are of several kinds; upload them apart");
    let identity = |merged: &Merged| (merged.build.clone(), merged.profile.kind());
    let earlier: BTreeMap<_, _> = earlier.results.iter().map(|old| (identity(old), old)).collect();
    let total = |mut merged: Merged| {
        if let Some(old) = earlier.get(&identity(&merged)) {
            subtract(&mut merged.profile, &old.profile);
        }
        let key = match key {
            Some(key) => key.clone(),
            None => BuildKey::of(&merged)?,
        };
        Ok((key, Total::Instrumented(merged)))
    };
    now.results.into_iter().map(total).collect()
}
