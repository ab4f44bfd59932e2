//! Tells what is new in a file. A profile does not say which run wrote it, so this goes by how
//! runtimes write: a run replaces a file's contents or appends to them, but adds to the counts in
//! a `%m` file. A timer file is always added to, and says itself whether it was started anew.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::{LazyLock, Mutex};
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use profmill_analyzer::input::Opened;
use profmill_analyzer::{Cause, Error, Fate, timers};
use regex::Regex;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use super::snapshots::{Snapshot, Snapshots};
use super::subtract::has_grown;
use crate::io::stamp::{Identity, Stamp};

/// `%m` becomes the binary's signature, which is a large number, and a pool number.
static POOL_NAME: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("([0-9]{10,})_[0-9]").expect("a valid pattern"));

/// A file as it was when it was last sent.
#[derive(Clone, Serialize, Deserialize)]
pub struct Sent {
    pub(super) time: SystemTime,
    stamp: Stamp,
    size: usize,
    hash: String,
    /// For a `%m` file or a timer file.
    snapshot: Option<Snapshot>,
    #[serde(skip)]
    pub(super) moved_from: Option<String>,
}

pub enum Change {
    None,
    /// All of it is new from this byte on.
    From(usize),
    /// It holds the counts of this earlier file, and more.
    Grown(Vec<u8>),
}

/// What a file's bytes and stamp cannot say.
pub(super) struct Circumstances {
    /// A `%m` file that was replaced may be a later copy of the same file.
    pub copies: bool,
    /// The last upload did not finish, so the same bytes from a pipe are the same run.
    pub is_retry: bool,
}

/// Where a profile came from.
pub enum Place {
    /// The real path of the file or of its archive, and that file's stamp.
    File(PathBuf, Stamp),
    Pipe,
}

pub struct Tracker<'a> {
    known: &'a BTreeMap<String, Sent>,
    by_identity: Mutex<HashMap<Identity, Vec<&'a String>>>,
    snapshots: Snapshots,
    circumstances: Circumstances,
    /// Each under the path that the account has, and the one that the journal has.
    seen: Mutex<Vec<(String, (String, Sent))>>,
}

impl Sent {
    pub(super) fn pack(&self) -> Option<&str> {
        self.snapshot.as_ref().map(|snapshot| snapshot.pack.as_str())
    }
}

impl<'a> Tracker<'a> {
    pub(super) fn new(
        known: &'a BTreeMap<String, Sent>,
        data: PathBuf,
        circumstances: Circumstances,
    ) -> Self {
        let mut by_identity: HashMap<Identity, Vec<&String>> = HashMap::new();
        for (path, sent) in known {
            by_identity.entry(sent.stamp.identity).or_default().push(path);
        }
        let (by_identity, snapshots) = (Mutex::new(by_identity), Snapshots::new(data));
        Self { known, by_identity, snapshots, circumstances, seen: Mutex::default() }
    }

    /// Hands what is new in a file to `add`, and remembers the file if that was merged.
    pub fn track(
        &self,
        place: &Place,
        profile: Opened,
        add: impl FnOnce(Opened, Change) -> Result<Fate>,
    ) -> Result<Fate> {
        let Opened { path: label, bytes, was_packed, .. } = profile;
        let member = &label[profile.arrival.path.len()..];
        let (file, stamp) = match place {
            Place::File(path, stamp) => (path.to_str(), *stamp),
            Place::Pipe => (Some("-"), Stamp::default()),
        };
        let Some(name) = &file.map(|file| format!("{file}{member}")) else {
            let reason = "its path is not UTF-8, so the journal cannot hold it; rename it";
            return Ok(Fate::Rejected(Error::new(Cause::Unsupported, reason.into())));
        };
        let pool = POOL_NAME.captures(name.rsplit(['/', '\\']).next().unwrap_or(name));
        let pool =
            timers::series(bytes).map(|it| it.to_string()).or(pool.map(|it| it[1].to_owned()));
        let hash = hash(bytes);
        let may_have_moved = member.is_empty() && matches!(place, Place::File(..));
        let moved_from = may_have_moved.then(|| self.old_path(name, stamp, &hash)).flatten();
        let earlier = self.known.get(moved_from.unwrap_or(name));
        let change = match (earlier, place) {
            (Some(earlier), Place::Pipe) if self.circumstances.is_retry && earlier.hash == hash => {
                Change::None
            }
            (None, _) | (_, Place::Pipe) => Change::From(0),
            // No program writes a packed file in place, and packing a run again makes no new run.
            (Some(earlier), _) if was_packed && earlier.stamp == stamp => Change::None,
            (Some(earlier), _) if !member.is_empty() && earlier.hash == hash => Change::None,
            (Some(earlier), _) => self.change(earlier, stamp, bytes, &hash)?,
        };
        let unchanged = earlier.filter(|_| matches!(change, Change::None));
        let fate = add(profile, change)?;
        if !matches!(fate, Fate::Merged(_)) {
            return Ok(fate);
        }
        let snapshot = match (unchanged, pool) {
            (Some(earlier), _) => earlier.snapshot.clone(),
            (None, Some(pool)) => Some(self.snapshots.save(&pool, bytes)?),
            (None, None) => None,
        };
        let (time, size, moved_from) = (SystemTime::now(), bytes.len(), moved_from.cloned());
        let sent = Sent { time, stamp, size, hash, snapshot, moved_from };
        self.seen.lock().expect("no panic").push((label.into(), (name.into(), sent)));
        Ok(fate)
    }

    /// The path under which this file was sent, if it has been moved since.
    fn old_path(&self, name: &str, stamp: Stamp, hash: &str) -> Option<&'a String> {
        let is_it = |path: &&String| {
            let earlier = &self.known[*path];
            // Inodes are reused, so one with no time of birth proves nothing.
            let proven =
                stamp.identity.born.is_some() || (earlier.stamp, &*earlier.hash) == (stamp, hash);
            proven && !Stamp::of(path.as_ref()).is_ok_and(|now| now.identity == stamp.identity)
        };
        if self.known.get(name).is_some_and(|earlier| earlier.stamp.identity == stamp.identity) {
            return None;
        }
        let mut by_identity = self.by_identity.lock().expect("no panic");
        let paths = by_identity.get_mut(&stamp.identity)?;
        Some(paths.swap_remove(paths.iter().position(is_it)?))
    }

    fn change(&self, earlier: &Sent, stamp: Stamp, bytes: &[u8], hash_now: &str) -> Result<Change> {
        let same_file = earlier.stamp.identity == stamp.identity
            || self.circumstances.copies
            || timers::series(bytes).is_some();
        let pool = earlier.snapshot.as_ref().filter(|_| same_file);
        if earlier.hash == hash_now {
            // Another run may write the same bytes, but never to a `%m` file that has counts.
            let rewritten = pool.is_none() && earlier.stamp.modified != stamp.modified;
            return Ok(if rewritten { Change::From(0) } else { Change::None });
        }
        if let Some(snapshot) = pool {
            let old = self.snapshots.load(snapshot).context("cannot read its earlier counts")?;
            ensure!(
                hash(&old) == earlier.hash,
                "the journal's copy of its earlier counts is damaged"
            );
            if has_grown(&old, bytes) {
                return Ok(Change::Grown(old));
            }
        }
        let appended =
            same_file && bytes.get(..earlier.size).is_some_and(|start| hash(start) == earlier.hash);
        Ok(Change::From(if appended { earlier.size } else { 0 }))
    }

    /// The files to remember, whose snapshots are now safely stored.
    pub fn finish(self, was_counted: impl Fn(&str) -> bool) -> Result<Vec<(String, Sent)>> {
        self.snapshots.finish()?;
        let seen = self.seen.into_inner().expect("no panic").into_iter();
        Ok(seen.filter(|(path, _)| was_counted(path)).map(|(_, sent)| sent).collect())
    }
}

fn hash(bytes: &[u8]) -> String {
    format!("{:032x}", xxh3_128(bytes))
}
