//! What `profmill upload` has sent to one store, so that each file counts once.
//!
//! One atomic write both marks files as sent and puts their sum in the outbox, under a random
//! idempotency key. A payload leaves the outbox when it is acknowledged. So after a crash it is
//! either made anew and was never sent, or sent again with the same key and bytes.

mod change;
mod news;
mod snapshots;
mod subtract;

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, File, TryLockError};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use profmill_service::api::UploadQuery;
use serde::{Deserialize, Serialize};

pub use self::news::News;

use self::change::{Circumstances, Sent, Tracker};
use crate::io::messages;
use crate::io::output::sync_folder;
use crate::io::random::random_name;

const FORMAT: u32 = 1;
const STATE: &str = "journal.json";
/// Holds payloads and snapshots, and nothing else.
const DATA: &str = "data";

/// A file that is missing may only be on a disk that is not mounted.
const REMEMBER_MISSING: Duration = Duration::from_secs(7 * 24 * 3600);

pub struct Journal {
    folder: PathBuf,
    state: State,
    _lock: File,
}

#[derive(Default, Serialize, Deserialize)]
struct State {
    format: u32,
    /// By real path.
    files: BTreeMap<String, Sent>,
    /// A list for each run, to be sent in order.
    outbox: Vec<Vec<Parcel>>,
}

/// One upload. It has been acknowledged if its payload is gone.
#[derive(Serialize, Deserialize)]
pub struct Parcel {
    /// The idempotency key, and the name of the payload.
    pub key: String,
    pub query: UploadQuery,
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
        struct Head {
            format: u32,
        }
        fs::create_dir_all(folder.join(DATA))?;
        let lock = File::create(folder.join("lock"))?;
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            messages::status("waiting for another upload from this machine");
        }
        lock.lock()?;
        let state = match fs::read(folder.join(STATE)) {
            Err(error) if error.kind() == ErrorKind::NotFound => State::default(),
            bytes => {
                let bytes = bytes?;
                let Head { format } = serde_json::from_slice(&bytes)?;
                ensure!(format == FORMAT, "it has format {format}; use a newer profmill");
                serde_json::from_slice(&bytes)?
            }
        };
        Ok(Self { folder, state: State { format: FORMAT, ..state }, _lock: lock })
    }

    /// With `copies`, a `%m` file that was replaced may be a later copy of the same file.
    pub fn tracker(&self, copies: bool) -> Tracker<'_> {
        let mut parcels = self.state.outbox.iter().flatten();
        let is_retry = parcels.any(|parcel| self.payload(parcel).exists());
        Tracker::new(&self.state.files, self.folder.join(DATA), Circumstances { copies, is_retry })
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

    pub fn commit(&mut self, news: News, parcels: Vec<Parcel>) -> Result<()> {
        let data = self.folder.join(DATA);
        let State { files: known, outbox, .. } = &mut self.state;
        for old_path in news.sent.iter().filter_map(|(_, sent)| sent.moved_from.as_ref()) {
            known.remove(old_path);
        }
        known.extend(news.sent);
        let is_recent = |time: SystemTime| time.elapsed().unwrap_or_default() < REMEMBER_MISSING;
        // The path of a member of an archive goes on from that of a file.
        known.retain(|path, sent| {
            is_recent(sent.time) || Path::new(path).ancestors().any(Path::is_file)
        });
        outbox.push(parcels);
        for run in outbox.iter_mut() {
            run.retain(|parcel| !matches!(data.join(&parcel.key).try_exists(), Ok(false)));
        }
        outbox.retain(|run| !run.is_empty());

        sync_folder(&data)?;
        let unfinished = self.folder.join("unfinished.json");
        write_durably(&unfinished, &serde_json::to_vec(&self.state)?)?;
        fs::rename(unfinished, self.folder.join(STATE))?;
        self.folder.ancestors().take(2).try_for_each(sync_folder)?;
        self.delete_unused_data()
    }

    /// The parcels of each run that are not yet acknowledged.
    pub fn outbox(&self) -> &[Vec<Parcel>] {
        &self.state.outbox
    }

    fn delete_unused_data(&self) -> Result<()> {
        let payloads = self.state.outbox.iter().flatten().map(|parcel| parcel.key.as_str());
        let packs = self.state.files.values().filter_map(Sent::pack);
        let used: HashSet<&str> = payloads.chain(packs).collect();
        for entry in fs::read_dir(self.folder.join(DATA))? {
            let entry = entry?;
            if !used.contains(&*entry.file_name().to_string_lossy()) {
                fs::remove_file(entry.path())?;
            }
        }
        Ok(())
    }
}

fn write_durably(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = |mut file: File| file.write_all(bytes).and_then(|()| file.sync_data());
    File::create(path).and_then(write).with_context(|| format!("cannot write {}", path.display()))
}
