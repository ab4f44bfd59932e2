//! What `profmill upload` has sent to one store, so that each run counts once.
//!
//! One atomic write both marks files as sent and puts their sum in the outbox, under a random
//! idempotency key. A payload leaves the outbox when it is acknowledged. So after a crash it is
//! either made anew and was never sent, or sent again with the same key and bytes.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, bail, ensure};
use profmill_analyzer::timers;
use profmill_service::api::{Receipt, UploadQuery};
use serde::{Deserialize, Serialize};

use super::answers::Answers;
use super::sent::{Batch, Contents, Destination, Sent, hash};
use super::snapshots::{Snapshot, Snapshots};
use super::tracker::{Held, Tracker, file_at};
use crate::io::lock;
use crate::io::output::sync_folder;
use crate::io::random::random_name;
use crate::io::stamp::Stamp;

const FORMAT: u32 = 2;
const STATE: &str = "journal.json";
/// Holds payloads, receipts and snapshots, and nothing else.
const DATA: &str = "data";
const RECEIPT: &str = ".receipt";

/// A file that is missing may only be on a disk that is not mounted, or in a cache. All such files
/// are remembered for this long.
const REMEMBER_MISSING: Duration = Duration::from_hours(7 * 24);
/// After that, the latest so many are still known by their bytes.
const LONG_MISSING_KEPT: usize = 10_000;

pub struct Journal {
    folder: PathBuf,
    state: JournalState,
    /// The name of this run's batch.
    batch: String,
    _lock: File,
}

#[derive(Serialize, Deserialize)]
struct JournalState {
    format: u32,
    /// Tells this journal from those of other jobs.
    id: String,
    /// By real path.
    files: BTreeMap<String, Sent>,
    batches: BTreeMap<String, Batch>,
    /// A list for each batch, to be sent in order.
    outbox: Vec<Vec<Parcel>>,
}

/// One upload. It has been acknowledged if its payload is gone.
#[derive(Serialize, Deserialize)]
pub struct Parcel {
    /// The idempotency key, and the name of the payload.
    pub key: String,
    pub query: UploadQuery,
}

#[derive(Deserialize)]
struct StateOfFormat1 {
    files: BTreeMap<String, SentOfFormat1>,
    outbox: Vec<Vec<Parcel>>,
}

#[derive(Deserialize)]
struct SentOfFormat1 {
    time: SystemTime,
    stamp: Stamp,
    size: usize,
    hash: String,
    snapshot: Option<Snapshot>,
}

/// Where journals are kept unless the user says otherwise.
pub fn default_home() -> Result<PathBuf> {
    let state = std::env::var_os("XDG_STATE_HOME").filter(|path| !path.is_empty());
    let state =
        state.map(PathBuf::from).or_else(|| Some(std::env::home_dir()?.join(".local/state")));
    Ok(state.context("there is no home folder; give --journal")?.join("profmill"))
}

impl Journal {
    /// Waits until no other process has the journal for this store open.
    pub fn open(home: &Path, store: &str) -> Result<Self> {
        let is_plain = !store.is_empty() && store.bytes().all(|byte| byte.is_ascii_alphanumeric());
        ensure!(is_plain, "the service gave no proper ID for its store");
        let folder = home.join(format!(".profmill-uploads-{store}"));
        Self::open_in(folder.clone())
            .with_context(|| format!("cannot use the journal in {}", folder.display()))
    }

    fn open_in(folder: PathBuf) -> Result<Self> {
        #[derive(Deserialize)]
        struct JournalFormat {
            format: u32,
        }
        fs::create_dir_all(folder.join(DATA))?;
        let lock = lock::wait_for(&folder, "another upload from this machine")?;
        let state = match fs::read(folder.join(STATE)) {
            Err(error) if error.kind() == ErrorKind::NotFound => JournalState::new(),
            bytes => {
                let bytes = bytes?;
                match serde_json::from_slice::<JournalFormat>(&bytes)?.format {
                    FORMAT => serde_json::from_slice(&bytes)?,
                    1 => JournalState::migrated(serde_json::from_slice(&bytes)?, folder.join(DATA)),
                    format => bail!("it has format {format}; use a newer profmill"),
                }
            }
        };
        Ok(Self { folder, state, batch: random_name(), _lock: lock })
    }

    /// It lasts once the journal is saved.
    pub fn id(&self) -> &str {
        &self.state.id
    }

    /// Tells this journal from its copies too, which a cache may have given to other machines.
    pub fn place(&self) -> Result<String> {
        Ok(hash(&serde_json::to_vec(&Stamp::of(&self.folder)?.identity)?))
    }

    pub fn tracker<'a>(
        &'a self,
        answers: Answers,
        destination: &'a Destination,
        held: &'a HashMap<u64, Vec<Held>>,
    ) -> Tracker<'a> {
        let (JournalState { files, batches, .. }, data) = (&self.state, self.folder.join(DATA));
        Tracker::new(files, batches, held, data, answers, (&self.batch, destination))
    }

    /// The latest batch that any of `files` went in, unless that is this run's.
    pub fn latest_batch(&self, files: &[(String, Sent)]) -> Option<&Batch> {
        let batches =
            files.iter().filter_map(|(_, sent)| self.state.batches.get(sent.batch.as_ref()?));
        batches.max_by_key(|batch| batch.time)
    }

    /// A file that was sent to `destination` and is still as it was then, but is not among `files`.
    pub fn left_behind(&self, destination: &Destination, files: &[(String, Sent)]) -> Option<&str> {
        let taken = HashSet::<&String>::from_iter(files.iter().map(|(path, _)| path));
        let is_left = |(path, sent): &(&String, &Sent)| {
            let batch = sent.batch.as_ref().and_then(|batch| self.state.batches.get(batch));
            batch.is_some_and(|batch| batch.destination == *destination)
                && !taken.contains(path)
                && file_at(path).is_some_and(|file| Stamp::of(file).ok() == sent.stamp)
        };
        self.state.files.iter().find(is_left).map(|(path, _)| path.as_str())
    }

    pub fn payload(&self, parcel: &Parcel) -> PathBuf {
        self.folder.join(DATA).join(&parcel.key)
    }

    /// Writes a payload, which is not in the outbox until [`Self::commit`].
    pub fn wrap(&self, query: UploadQuery, payload: &[u8]) -> Result<Parcel> {
        let parcel = Parcel { key: random_name(), query };
        write_durably(&self.payload(&parcel), payload)?;
        Ok(parcel)
    }

    /// Takes a parcel out of the outbox. Its receipt only serves to ask after it later.
    pub fn acknowledge(&self, parcel: &Parcel, receipt: &Receipt) -> Result<()> {
        fs::write(self.receipt_path(&parcel.key), serde_json::to_vec(receipt)?)?;
        Ok(fs::remove_file(self.payload(parcel))?)
    }

    pub fn receipt(&self, key: &str) -> Option<Receipt> {
        serde_json::from_slice(&fs::read(self.receipt_path(key)).ok()?).ok()
    }

    fn receipt_path(&self, key: &str) -> PathBuf {
        self.folder.join(DATA).join(format!("{key}{RECEIPT}"))
    }

    pub fn commit(
        &mut self,
        destination: &Destination,
        seen: Vec<(String, Sent)>,
        parcels: Vec<Parcel>,
    ) -> Result<()> {
        let data = self.folder.join(DATA);
        let JournalState { files, batches, outbox, .. } = &mut self.state;
        files.extend(seen);
        forget_long_missing(files);
        let keys = parcels.iter().map(|parcel| parcel.key.clone()).collect();
        let batch =
            Batch { time: SystemTime::now(), destination: destination.clone(), parcels: keys };
        batches.insert(self.batch.clone(), batch);
        let used = HashSet::<&String>::from_iter(files.values().flat_map(|sent| &sent.batch));
        batches.retain(|name, _| used.contains(name));
        outbox.push(parcels);
        for parcels in outbox.iter_mut() {
            parcels.retain(|parcel| !matches!(data.join(&parcel.key).try_exists(), Ok(false)));
        }
        outbox.retain(|parcels| !parcels.is_empty());
        self.save()
    }

    pub fn save(&self) -> Result<()> {
        sync_folder(&self.folder.join(DATA))?;
        let unfinished = self.folder.join("unfinished.json");
        write_durably(&unfinished, &serde_json::to_vec(&self.state)?)?;
        fs::rename(unfinished, self.folder.join(STATE))?;
        self.folder.ancestors().take(2).try_for_each(sync_folder)?;
        self.delete_unused_data()
    }

    /// The parcels of each batch that are not yet acknowledged.
    pub fn outbox(&self) -> &[Vec<Parcel>] {
        &self.state.outbox
    }

    fn delete_unused_data(&self) -> Result<()> {
        let JournalState { files, batches, outbox, .. } = &self.state;
        let payloads = outbox.iter().flatten().map(|parcel| parcel.key.clone());
        let receipts = batches.values().flat_map(|batch| &batch.parcels);
        let snapshots = files.values().flat_map(|sent| &sent.contents).flat_map(|it| &it.snapshot);
        let used: HashSet<String> = payloads
            .chain(receipts.map(|key| format!("{key}{RECEIPT}")))
            .chain(snapshots.map(|snapshot| snapshot.pack.clone()))
            .collect();
        for entry in fs::read_dir(self.folder.join(DATA))? {
            let entry = entry?;
            if !used.contains(&*entry.file_name().to_string_lossy()) {
                fs::remove_file(entry.path())?;
            }
        }
        Ok(())
    }
}

impl JournalState {
    fn new() -> Self {
        let (files, batches, outbox) = Default::default();
        Self { format: FORMAT, id: random_name(), files, batches, outbox }
    }

    /// Nothing is written until the next save, which replaces the old state in one step.
    fn migrated(old: StateOfFormat1, data: PathBuf) -> Self {
        let snapshots = Snapshots::new(data);
        let migrate = |SentOfFormat1 { time, stamp, size, hash, snapshot }| {
            // Only timer files had a series then.
            let bytes = snapshot.as_ref().and_then(|snapshot| snapshots.load(snapshot).ok());
            let series = bytes.and_then(|bytes| timers::series(&bytes));
            let contents = vec![Contents { series, size, hash, time, snapshot }];
            Sent { time, stamp: Some(stamp), weight: 1, batch: None, contents, former: Vec::new() }
        };
        let files = old.files.into_iter().map(|(path, sent)| (path, migrate(sent))).collect();
        Self { files, outbox: old.outbox, ..Self::new() }
    }
}

fn forget_long_missing(files: &mut BTreeMap<String, Sent>) {
    let is_recent = |time: SystemTime| time.elapsed().unwrap_or_default() < REMEMBER_MISSING;
    let missing =
        files.extract_if(.., |path, sent| !is_recent(sent.time) && file_at(path).is_none());
    let mut missing = Vec::from_iter(missing);
    missing.sort_by_key(|(_, sent)| Reverse(sent.time));
    for (path, mut sent) in missing.into_iter().take(LONG_MISSING_KEPT) {
        sent.contents.iter_mut().for_each(|contents| contents.snapshot = None);
        files.insert(path, sent);
    }
}

fn write_durably(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = |mut file: File| file.write_all(bytes).and_then(|()| file.sync_data());
    File::create(path).and_then(write).with_context(|| format!("cannot write {}", path.display()))
}
