//! Tells what is new in a file, or stops where its bytes cannot tell.
//!
//! Our runtime gives each profile a series, which it keeps while counts are added to it. So such a
//! profile is known wherever it lies, and only its gain counts. Any other file is known by its
//! bytes and its place. No file's name is taken to mean anything.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, bail, ensure};
use profmill_analyzer::{Family, Fate, Format};
use profmill_service::{SeriesVersion, UploadId};

use super::answers::{Answers, Equal, Rewritten};
use super::found::{Found, Unit, units};
use super::sent::{Batch, Contents, Destination, Sent, hash};
use super::snapshots::Snapshots;
use super::subtract::{Growth, growth};
use crate::io::stamp::{Identity, Stamp};

/// For each file. Older contents count again if they come back.
const FORMER_KEPT: usize = 1000;

/// A series as another journal sent it.
pub struct Held {
    pub upload: UploadId,
    /// Whether that upload has yet to come.
    pub pending: bool,
    pub destination: Destination,
    pub version: SeriesVersion,
}

/// What a tracker has found in the files that count.
pub struct Tracked {
    /// What the journal is to remember.
    pub seen: Vec<(String, Sent)>,
    /// The series that go with all their counts, each once for each build of its file.
    pub whole: Vec<(String, SeriesVersion)>,
}

enum Novelty<'a> {
    /// It was sent as this file.
    Old(&'a Sent),
    /// All is new from this byte on.
    From(usize),
    /// It has the counts of these bytes, which were sent, and more.
    Over(Vec<u8>),
}

pub struct Tracker<'a> {
    files: &'a BTreeMap<String, Sent>,
    batches: &'a BTreeMap<String, Batch>,
    held: &'a HashMap<u64, Vec<Held>>,
    by_hash: HashMap<&'a str, Vec<(&'a str, &'a Sent)>>,
    by_identity: HashMap<Identity, Vec<(&'a str, &'a Sent)>>,
    latest_of_series: HashMap<u64, &'a Contents>,
    snapshots: Snapshots,
    answers: Answers,
    destination: &'a Destination,
    batch: &'a str,
    /// The hash and the place of each series that has something new.
    claimed: Mutex<HashMap<u64, (String, String)>>,
    /// By the file's label.
    tracked: Mutex<Vec<(String, Tracked)>>,
}

impl<'a> Tracker<'a> {
    /// `batch` is the name for what is new.
    pub(super) fn new(
        files: &'a BTreeMap<String, Sent>,
        batches: &'a BTreeMap<String, Batch>,
        held: &'a HashMap<u64, Vec<Held>>,
        data: PathBuf,
        mut answers: Answers,
        (batch, destination): (&'a str, &'a Destination),
    ) -> Self {
        if answers.copies {
            answers.rewritten.get_or_insert(Rewritten::Grown);
            answers.equal.get_or_insert(Equal::Copy);
        }
        answers.again |= destination.shard.is_some();
        let mut tracker = Self {
            files,
            held,
            batches,
            by_hash: HashMap::new(),
            by_identity: HashMap::new(),
            latest_of_series: HashMap::new(),
            snapshots: Snapshots::new(data),
            answers,
            destination,
            batch,
            claimed: Mutex::default(),
            tracked: Mutex::default(),
        };
        for (path, sent) in files {
            for hash in sent.hashes() {
                tracker.by_hash.entry(hash).or_default().push((path, sent));
            }
            // Inodes are reused, so one with no time of birth proves nothing.
            if let Some(stamp) = sent.stamp.filter(|stamp| stamp.identity.born.is_some()) {
                tracker.by_identity.entry(stamp.identity).or_default().push((path, sent));
            }
            for contents in &sent.contents {
                let Some(series) = contents.series else { continue };
                let latest = tracker.latest_of_series.entry(series).or_insert(contents);
                *latest = std::cmp::max_by_key(*latest, contents, |contents| contents.time);
            }
        }
        tracker
    }

    /// Hands `add` the profiles that have something new, and what was sent of those. Remembers the
    /// file if they were merged. `None` means that it has nothing new.
    pub fn track(
        &self,
        file: &Found,
        add: impl FnOnce(&[u8], &[u8]) -> Result<Fate>,
    ) -> Result<Option<Fate>> {
        let (name, stamp) = file.place.clone().unzip();
        let name = name.unwrap_or_else(|| format!("a pipe with the hash {}", hash(file.bytes)));
        let here = self.files.get(&name);
        let units = units(file);
        let (mut now, mut earlier, mut old) = (Vec::new(), Vec::new(), None);
        let mut whole = Vec::new();
        for unit in &units {
            let verdict = match unit.series {
                Some(series) => self.judge_series(&name, series, unit, file)?,
                None => self.judge_bytes(&name, stamp, unit, file)?,
            };
            match verdict {
                Some(Novelty::Old(sent)) => old = Some(sent),
                Some(Novelty::From(start)) => {
                    now.push(&unit.bytes[start..]);
                    whole.extend(unit.version());
                }
                Some(Novelty::Over(bytes)) => {
                    now.push(&unit.bytes);
                    earlier.extend(bytes);
                }
                None => {}
            }
        }
        let fate = match &now[..] {
            [] => None,
            [only] => Some(add(only, &earlier)?),
            several => Some(add(&several.concat(), &earlier)?),
        };
        let (batch, weight) = match (&fate, old) {
            (None, Some(old)) => self
                .check_destination(old, file.weight)
                .map(|()| (old.batch.clone(), old.weight))?,
            (None | Some(Fate::Merged(_)), _) => (Some(self.batch.into()), file.weight),
            _ => return Ok(fate),
        };
        let contents = units.iter().map(|unit| self.remember(unit, here)).collect::<Result<_>>()?;
        let mut former = Vec::from_iter(here.into_iter().flat_map(Sent::hashes).cloned());
        former.retain(|hash| units.iter().all(|unit| unit.hash != *hash));
        former.drain(..former.len().saturating_sub(FORMER_KEPT));
        let sent = Sent { time: SystemTime::now(), stamp, weight, batch, contents, former };
        let builds = match &fate {
            Some(Fate::Merged(counted)) => &counted.builds[..],
            _ => &[],
        };
        let whole = whole.iter().flat_map(|&it| builds.iter().map(move |id| (id.to_string(), it)));
        let tracked = Tracked { seen: vec![(name, sent)], whole: whole.collect() };
        self.tracked.lock().expect("no panic").push((file.label.into(), tracked));
        Ok(fate)
    }

    /// `None` if another input has the same, or another machine has sent it.
    fn judge_series(
        &self,
        name: &str,
        series: u64,
        unit: &Unit,
        file: &Found,
    ) -> Result<Option<Novelty<'a>>> {
        let equal = self.by_hash.get(&*unit.hash).filter(|_| !self.answers.again);
        if let Some(equal) = equal {
            let latest = equal.iter().max_by_key(|(path, sent)| (*path == name, sent.time));
            return Ok(latest.map(|(_, sent)| Novelty::Old(sent)));
        }
        let claim = (unit.hash.clone(), name.to_owned());
        if let Some((hash, other)) = self.claimed.lock().expect("no panic").insert(series, claim) {
            ensure!(
                hash == unit.hash,
                "it and {other} were copies of one file, so they may share counts; upload only the \
                 later one, or `profmill merge` them first if they share none"
            );
            return Ok(None);
        }
        let Some(&latest) = self.latest_of_series.get(&series).filter(|_| !self.answers.again)
        else {
            return self.judge_held(series, unit);
        };
        let here = self.files.get(name).and_then(|sent| sent.contents_of(Some(series)));
        let base = here.unwrap_or(latest);
        if base.snapshot.is_none() {
            let doubt = "it has changed since it was sent, and was missing for over a week";
            return self.rewritten(doubt, file, || self.load(base)).map(Some);
        }
        let old = self.load(base)?;
        let doubt = if base.hash != latest.hash {
            "it has changed, and so has a copy of it that was sent since"
        } else if growth(&old, &unit.bytes) == Growth::Impossible {
            "it has lower counts than when it was sent: they were reset, or it is an older copy"
        } else {
            return Ok(Some(Novelty::Over(old)));
        };
        self.rewritten(doubt, file, || Ok(old)).map(Some)
    }

    /// For a series that this journal has not sent. `None` if it is to be left out.
    fn judge_held(&self, series: u64, unit: &Unit) -> Result<Option<Novelty<'a>>> {
        let is_equal = |held: &Held| Some(held.version) == unit.version();
        let is_for_here = |Held { destination: other, .. }: &Held| {
            (&other.build, &other.labels) == (&self.destination.build, &self.destination.labels)
        };
        let holders = self.held.get(&series).into_iter().flatten();
        let Some(held) = holders.max_by_key(|it| (!it.pending, is_equal(it), is_for_here(it)))
        else {
            return Ok(Some(Novelty::From(0)));
        };
        let (Answers { rewritten, equal, only_new, .. }, upload) = (self.answers, held.upload);
        match (is_equal(held), equal) {
            (true, Some(Equal::New)) => Ok(Some(Novelty::From(0))),
            (false, _) if rewritten == Some(Rewritten::New) => Ok(Some(Novelty::From(0))),
            (true, Some(Equal::Copy)) => Ok(None),
            (true, None) if held.pending => bail!(
                "another machine began to send it, and has not finished; run this again once it \
                 has, or count the file here with --equal new, or leave it out with --equal copy"
            ),
            (true, None) if is_for_here(held) || only_new => Ok(None),
            (true, None) => bail!(
                "another machine sent it in upload {upload}, with {}; send all of the inputs here \
                 too with --again, or leave such files out with --only-new",
                held.destination
            ),
            (false, _) if only_new => Ok(None),
            (false, _) => bail!(
                "another machine sent it with other counts in upload {upload}, and the two may \
                 share some; count all of it with --rewritten new, or leave it out with --only-new. \
                 To send only what such files gain, keep the journal with them (--journal)"
            ),
        }
    }

    fn judge_bytes(
        &self,
        name: &str,
        stamp: Option<Stamp>,
        unit: &Unit,
        file: &Found,
    ) -> Result<Option<Novelty<'a>>> {
        if self.answers.again {
            return Ok(Some(Novelty::From(0)));
        }
        let here = self.files.get(name);
        // Format 1 hashed a compressed file as it lay.
        let is_untouched = |sent: &&Sent| sent.batch.is_none() && sent.stamp == stamp;
        if let Some(sent) =
            here.filter(|it| it.hashes().any(|hash| *hash == unit.hash) || is_untouched(it))
        {
            let is_another_job =
                !self.is_for_here(sent) && stamp.is_some() && !has_time_of(stamp, sent);
            return Ok(Some(if is_another_job { Novelty::From(0) } else { Novelty::Old(sent) }));
        }
        let equal = self.by_hash.get(&*unit.hash).map_or(&[][..], Vec::as_slice);
        let is_its_origin =
            |(path, sent): &&(&str, &Sent)| has_time_of(stamp, sent) && has_left(path, sent);
        if let Some((_, sent)) = equal.iter().find(is_its_origin) {
            return Ok(Some(Novelty::Old(sent)));
        }
        if let Some((path, sent)) = equal.iter().find(|(_, sent)| self.is_for_here(sent)) {
            match self.answers.equal {
                Some(Equal::Copy) => return Ok(Some(Novelty::Old(sent))),
                Some(Equal::New) => {}
                None => bail!(
                    "it has the bytes of {path}, which was sent; say whether it is another run with \
                     --equal new, or a copy with --equal copy"
                ),
            }
        }
        let moved = stamp.and_then(|stamp| self.by_identity.get(&stamp.identity));
        let moved = moved.and_then(|all| match all[..] {
            [(path, sent)] if has_left(path, sent) => Some(sent),
            _ => None,
        });
        match moved.or(here).and_then(|sent| sent.contents_of(None)) {
            Some(base) => self.judge_change(base, unit, file).map(Some),
            None => Ok(Some(Novelty::From(0))),
        }
    }

    fn judge_change(&self, base: &Contents, unit: &Unit, file: &Found) -> Result<Novelty<'a>> {
        let start = unit.bytes.get(..base.size).filter(|start| hash(start) == base.hash);
        match (start, file.format) {
            (Some(_), Format::Raw) => return Ok(Novelty::From(base.size)),
            (Some([.., b'\n']), Format::SampleText) => return Ok(Novelty::From(base.size)),
            // The rest alone would lack the lines that say what kind it is.
            (Some(start @ [.., b'\n']), Format::Text) | (Some(start), Format::Times) => {
                return Ok(Novelty::Over(start.to_vec()));
            }
            _ => {}
        }
        let old = base.snapshot.as_ref().map(|_| self.load(base)).transpose()?;
        if old.as_ref().is_some_and(|old| growth(old, &unit.bytes) == Growth::Impossible) {
            return Ok(Novelty::From(0));
        }
        let doubt = "it was written again since it was sent, and may still hold those counts";
        self.rewritten(doubt, file, || {
            old.context("the journal has no copy of what was sent of it")
        })
    }

    fn rewritten(
        &self,
        doubt: &str,
        file: &Found,
        old: impl FnOnce() -> Result<Vec<u8>>,
    ) -> Result<Novelty<'a>> {
        match self.answers.rewritten {
            Some(Rewritten::New) => Ok(Novelty::From(0)),
            Some(Rewritten::Grown) if file.format.family() == Family::Samples => {
                bail!(
                    "what was sent of a sample profile cannot be taken from it; write each to a new file"
                )
            }
            Some(Rewritten::Grown) => old().map(Novelty::Over),
            None => bail!(
                "{doubt}; count all of it with --rewritten new, or only what it has gained with \
                 --rewritten grown, as LLVM's %m and %c files need"
            ),
        }
    }

    fn destination_of(&self, sent: &Sent) -> Option<&'a Destination> {
        Some(&self.batches.get(sent.batch.as_ref()?)?.destination)
    }

    fn is_for_here(&self, sent: &Sent) -> bool {
        self.destination_of(sent).is_none_or(|destination| destination == self.destination)
    }

    /// A corrected key, label or weight must not end as a success that sent nothing.
    fn check_destination(&self, sent: &Sent, weight: u64) -> Result<()> {
        let how = match self.destination_of(sent) {
            _ if self.answers.only_new => return Ok(()),
            Some(other) if other != self.destination => other.to_string(),
            _ if sent.weight != weight => format!("weight {}", sent.weight),
            _ => return Ok(()),
        };
        bail!(
            "it was sent before, with {how}; send all of the inputs here too with --again, or leave \
             such files out with --only-new. `profmill uploads` lists and deletes earlier uploads"
        )
    }

    fn load(&self, contents: &Contents) -> Result<Vec<u8>> {
        let snapshot = contents.snapshot.as_ref().context("the journal has no copy of it")?;
        let old = self.snapshots.load(snapshot).context("cannot read its earlier counts")?;
        ensure!(hash(&old) == contents.hash, "the journal's copy of its earlier counts is damaged");
        Ok(old)
    }

    fn remember(&self, unit: &Unit, here: Option<&Sent>) -> Result<Contents> {
        let holders = self.by_hash.get(&*unit.hash).into_iter().flatten().map(|(_, sent)| *sent);
        let mut known =
            here.into_iter().chain(holders).filter_map(|sent| sent.contents_of(unit.series));
        if let Some(same) = known.find(|it| it.hash == unit.hash && it.snapshot.is_some()) {
            return Ok(same.clone());
        }
        // An older copy that has come back must not become the latest of its series.
        let is_old = self.by_hash.contains_key(&*unit.hash) && !self.answers.again;
        Ok(Contents {
            series: unit.series,
            size: unit.bytes.len(),
            hash: unit.hash.clone(),
            time: if is_old { UNIX_EPOCH } else { SystemTime::now() },
            snapshot: Some(self.snapshots.save(&unit.bytes)?),
        })
    }

    /// The files to remember, whose snapshots are now safely stored. A file that was merged may
    /// yet have lost to others, so `counts` is asked of each by its label.
    pub fn finish(self, counts: impl Fn(&str) -> bool) -> Result<Tracked> {
        self.snapshots.finish()?;
        let mut all = Tracked { seen: Vec::new(), whole: Vec::new() };
        let files = self.tracked.into_inner().expect("no panic").into_iter();
        for (_, Tracked { seen, whole }) in files.filter(|(label, _)| counts(label)) {
            all.seen.extend(seen);
            all.whole.extend(whole);
        }
        Ok(all)
    }
}

/// Moving, packing and restoring keep a file's time, though tar drops the fraction of a second.
fn has_time_of(stamp: Option<Stamp>, sent: &Sent) -> bool {
    let time = |stamp: Option<Stamp>| stamp?.modified?.duration_since(UNIX_EPOCH).ok();
    time(stamp).zip(time(sent.stamp)).is_some_and(|(now, then)| {
        now == then || now.subsec_nanos() == 0 && now.as_secs() == then.as_secs()
    })
}

/// Whether the file that was sent from `path` is no longer there.
fn has_left(path: &str, sent: &Sent) -> bool {
    let identity = file_at(path).and_then(|file| Stamp::of(file).ok()).map(|now| now.identity);
    identity != sent.stamp.map(|stamp| stamp.identity)
}

/// The file at `path`, or the archive that `path` goes through.
pub(super) fn file_at(path: &str) -> Option<&Path> {
    Path::new(path).ancestors().find(|file| file.exists()).filter(|file| file.is_file())
}
