//! Merges the counts that have not been sent.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Mutex;

use anyhow::{Context, Result, anyhow, ensure};
use profmill_analyzer::input::{Opened, Purpose, Receiver};
use profmill_analyzer::{
    Builds, Cause, Counted, Error, Family, Fate, Format, Input, Merge, MergeOptions, Merged, Merger,
};
use profmill_service::BuildKey;

use super::found::Found;
use super::subtract::subtract;
use super::totals::{self, PackedTotal, PackingMerger};
use super::tracker::{Tracked, Tracker};
use crate::args::load::LoadArgs;
use crate::io::feed::feed;
use crate::io::platform::RealPath;
use crate::io::sources::Source;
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
    pub totals: Vec<PackedTotal>,
    pub new_files: usize,
    pub old_files: usize,
    pub tracked: Tracked,
}

/// A file's real path, and its stamp from before it was read. A pipe has neither.
type Place = Option<(PathBuf, Stamp)>;

struct NewsReceiver<'a, 'b> {
    /// By the path that the intake knows.
    places: &'b HashMap<String, Place>,
    tracker: Tracker<'a>,
    /// Takes the files that go whole, unless all builds are added together.
    by_build: Option<PackingMerger>,
    now: Merger,
    /// What was sent of the files that have grown.
    earlier: Merger,
    earlier_inputs: Mutex<Vec<Input>>,
    /// Why the journal cannot tell what is new in some inputs, which is no fault of theirs.
    doubts: Mutex<BTreeMap<String, anyhow::Error>>,
}

impl Receiver for NewsReceiver<'_, '_> {
    fn add(&self, profile: Opened) -> Fate {
        let Opened { path: label, arrival, format, bytes, .. } = profile;
        let place = match &self.places[arrival.path] {
            None => None,
            Some((file, stamp)) => {
                let Some(file) = file.to_str() else {
                    let reason = "its path is not UTF-8, so the journal cannot hold it; rename it";
                    return Fate::Rejected(Error::new(Cause::Unsupported, reason.into()));
                };
                Some((format!("{file}{}", &label[arrival.path.len()..]), *stamp))
            }
        };
        let found = Found { label, place, weight: arrival.weight, format, bytes };
        match self.tracker.track(&found, |now, earlier| self.add_change(profile, now, earlier)) {
            Ok(fate) => fate.unwrap_or(SENT_BEFORE),
            Err(doubt) => {
                self.doubts.lock().expect("no panic").insert(label.into(), doubt);
                Fate::Empty
            }
        }
    }
}

impl NewsReceiver<'_, '_> {
    fn add_change(&self, profile: Opened, now: &[u8], earlier: &[u8]) -> Result<Fate> {
        let (path, size, weight) = (profile.path, profile.bytes.len(), profile.arrival.weight);
        let add = |merger: &Merger| match now.len() == size {
            true => Receiver::add(merger, profile),
            false => merger.add_decompressed(now, size, weight),
        };
        let fate = match &self.by_build {
            Some(by_build) if earlier.is_empty() => by_build.add(add),
            _ => add(&self.now),
        };
        if matches!(fate, Fate::Merged(_)) && !earlier.is_empty() {
            let fate = self.earlier.add(earlier, weight);
            if let Fate::Rejected(error) = fate {
                return Err(anyhow!(error).context("its earlier counts"));
            }
            let input = Input { path: path.into(), weight, fate };
            self.earlier_inputs.lock().expect("no panic").push(input);
        }
        Ok(fate)
    }
}

impl News {
    /// With `key`, all builds are added together.
    pub fn gather<'a>(
        sources: &[Source],
        tracker: impl Fn() -> Tracker<'a>,
        key: Option<&BuildKey>,
        load: &LoadArgs,
    ) -> Result<Self> {
        let places = sources.iter().map(place).collect::<Result<_>>()?;
        let builds = if key.is_some() { Builds::Together } else { Builds::Apart };
        let options = MergeOptions { builds, ..load.options()? };
        let start = || {
            Ok(NewsReceiver {
                places: &places,
                tracker: tracker(),
                by_build: key.is_none().then(|| PackingMerger::new(options.clone())),
                now: Merger::new(options.clone()),
                earlier: Merger::new(options.clone()),
                earlier_inputs: Mutex::default(),
                doubts: Mutex::default(),
            })
        };
        let intake = &mut load.intake(Family::ALL, Purpose::Profiles);
        let (receiver, fates) = feed(sources, intake, load.threads(), start)?;
        let mut doubts = receiver.doubts.into_inner().expect("no panic");
        if let Some((path, doubt)) = doubts.pop_first() {
            let others = (!doubts.is_empty()).then(|| format!(" (and {} more)", doubts.len()));
            return Err(
                doubt.context(format!("nothing was sent: {path}{}", others.unwrap_or_default()))
            );
        }
        let (now, earlier) = (receiver.now.finish()?, receiver.earlier.finish()?);
        let mut account = now.account(fates.into_iter().flatten().collect());
        let whole = receiver.by_build.map(|by_build| by_build.finish(&mut account)).transpose()?;
        load.judge_for_writing(&account)?;
        let earlier_account =
            earlier.account(receiver.earlier_inputs.into_inner().expect("no panic"));
        ensure!(
            earlier_account.tally().rejected == 0,
            "the inputs are of several kinds; upload them apart"
        );

        let counted: HashSet<&str> = account.merged().map(|(input, _)| &*input.path).collect();
        let tracked = receiver.tracker.finish(|path| counted.contains(path))?;
        let old_files = account.inputs.iter().filter(|input| input.fate == SENT_BEFORE).count();
        let new_files = account.tally().merged - old_files;
        let mut totals = totals::pack(difference(now, &earlier), key)?;
        totals.extend(whole.into_iter().flatten());
        Ok(Self { totals: totals::joined(totals)?, new_files, old_files, tracked })
    }
}

fn place(source: &Source) -> Result<(String, Place)> {
    let path = source.path.to_string_lossy().into_owned();
    if source.piped.is_some() {
        return Ok((path, None));
    }
    let file = source.path.real_path().and_then(|real| Ok(Some((real, Stamp::of(&source.path)?))));
    Ok((path.clone(), file.context(path)?))
}

fn difference(mut now: Merge, earlier: &Merge) -> Vec<Merged> {
    let identity = |merged: &Merged| (merged.build().cloned(), merged.kind());
    let earlier: BTreeMap<_, _> = earlier.results.iter().map(|old| (identity(old), old)).collect();
    for merged in &mut now.results {
        if let Some(old) = earlier.get(&identity(merged)) {
            subtract(merged, old);
        }
    }
    now.results
}
