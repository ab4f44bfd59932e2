//! Merges the counts that have not been sent.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::{Mutex, OnceLock};

use anyhow::{Context, Result, anyhow, ensure};
use profmill_analyzer::input::{Opened, Purpose, Receiver};
use profmill_analyzer::{
    Builds, Counted, Family, Fate, Format, Input, Merge, MergeOptions, Merged, Merger,
};
use profmill_service::BuildKey;

use super::change::{Change, Place, Sent, Tracker};
use super::subtract::subtract;
use crate::args::load::LoadArgs;
use crate::io::feed::feed;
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
    pub totals: Vec<(BuildKey, Merged)>,
    pub new_files: usize,
    pub old_files: usize,
    pub(super) sent: Vec<(String, Sent)>,
}

struct NewsReceiver<'a, 'b> {
    /// By the path that the intake knows.
    places: &'b HashMap<String, Place>,
    tracker: Tracker<'a>,
    now: Merger,
    /// What was sent of the files that have grown.
    earlier: Merger,
    earlier_inputs: Mutex<Vec<Input>>,
    /// A failure of the journal, which is no fault of an input.
    trouble: OnceLock<anyhow::Error>,
}

impl Receiver for NewsReceiver<'_, '_> {
    fn add(&self, profile: Opened) -> Fate {
        let (path, place) = (profile.path, &self.places[profile.arrival.path]);
        let fate =
            self.tracker.track(place, profile, |profile, change| self.add_change(profile, change));
        fate.unwrap_or_else(|error| {
            self.trouble.get_or_init(|| error.context(path.to_owned()));
            Fate::Empty
        })
    }
}

impl NewsReceiver<'_, '_> {
    fn add_change(&self, profile: Opened, change: Change) -> Result<Fate> {
        let (path, bytes, weight) = (profile.path, profile.bytes, profile.arrival.weight);
        Ok(match change {
            Change::None => SENT_BEFORE,
            Change::From(0) => Receiver::add(&self.now, profile),
            Change::From(start) => self.now.add(&bytes[start..], weight),
            Change::Grown(old) => {
                let fate = Receiver::add(&self.now, profile);
                if matches!(fate, Fate::Merged(_)) {
                    let fate = self.earlier.add(&old, weight);
                    if let Fate::Rejected(error) = fate {
                        return Err(anyhow!(error).context("its earlier counts"));
                    }
                    self.earlier_inputs.lock().expect("no panic").push(Input {
                        path: path.into(),
                        weight,
                        fate,
                    });
                }
                fate
            }
        })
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
                now: Merger::new(options.clone()),
                earlier: Merger::new(options.clone()),
                earlier_inputs: Mutex::default(),
                trouble: OnceLock::new(),
            })
        };
        let intake = &mut load.intake(Family::ALL, Purpose::Profiles);
        let (receiver, fates) = feed(sources, intake, load.threads(), start)?;
        receiver.trouble.into_inner().map_or(Ok(()), Err)?;
        let (now, earlier) = (receiver.now.finish()?, receiver.earlier.finish()?);
        let account = now.account(fates.into_iter().flatten().collect());
        load.judge_for_writing(&account)?;
        let earlier_account =
            earlier.account(receiver.earlier_inputs.into_inner().expect("no panic"));
        ensure!(
            earlier_account.tally().rejected == 0,
            "the inputs are of several kinds; upload them apart"
        );

        let counted: HashSet<&str> = account.merged().map(|(input, _)| &*input.path).collect();
        let sent = receiver.tracker.finish(|path| counted.contains(path))?;
        let old_files = account.inputs.iter().filter(|input| input.fate == SENT_BEFORE).count();
        let new_files = account.tally().merged - old_files;
        Ok(Self { totals: difference(now, &earlier, key)?, new_files, old_files, sent })
    }
}

fn place(source: &Source) -> Result<(String, Place)> {
    let path = source.path.to_string_lossy().into_owned();
    if source.piped.is_some() {
        return Ok((path, Place::Pipe));
    }
    let file =
        source.path.canonicalize().and_then(|real| Ok(Place::File(real, Stamp::of(&source.path)?)));
    Ok((path.clone(), file.context(path)?))
}

fn difference(
    now: Merge,
    earlier: &Merge,
    key: Option<&BuildKey>,
) -> Result<Vec<(BuildKey, Merged)>> {
    let identity = |merged: &Merged| (merged.build().cloned(), merged.kind());
    let earlier: BTreeMap<_, _> = earlier.results.iter().map(|old| (identity(old), old)).collect();
    let mut totals = Vec::new();
    for mut merged in now.results {
        if let Some(old) = earlier.get(&identity(&merged)) {
            subtract(&mut merged, old);
        }
        // One timer file holds many programs, of which few may have run again.
        if !matches!(&merged, Merged::Timers { times, .. } if times.is_blank()) {
            totals.push((key.cloned().map_or_else(|| BuildKey::of(&merged), Ok)?, merged));
        }
    }
    Ok(totals)
}
