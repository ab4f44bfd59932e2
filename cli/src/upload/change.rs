//! Tells what is new in a file. A profile does not say which run wrote it, so this goes by how
//! runtimes write: a run replaces a file's contents or appends to them, but adds to the counts in
//! a `%m` file. A timer file is always added to, and says itself whether it was started anew.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex};
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use profmill_analyzer::{Fate, timers};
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

pub struct Tracker<'a> {
    known: &'a BTreeMap<String, Sent>,
    by_identity: Mutex<HashMap<Identity, Vec<&'a String>>>,
    snapshots: Snapshots,
    copies: bool,
    seen: Mutex<Vec<(String, Sent)>>,
}

impl Sent {
    pub(super) fn pack(&self) -> Option<&str> {
        self.snapshot.as_ref().map(|snapshot| snapshot.pack.as_str())
    }
}

impl<'a> Tracker<'a> {
    pub(super) fn new(known: &'a BTreeMap<String, Sent>, data: PathBuf, copies: bool) -> Self {
        let mut by_identity: HashMap<Identity, Vec<&String>> = HashMap::new();
        for (path, sent) in known {
            by_identity.entry(sent.stamp.identity).or_default().push(path);
        }
        let (by_identity, snapshots) = (Mutex::new(by_identity), Snapshots::new(data));
        Self { known, by_identity, snapshots, copies, seen: Mutex::default() }
    }

    /// Hands what is new in a file to `add`, and remembers the file if that was merged.
    pub fn track(
        &self,
        path: &Path,
        stamp: Stamp,
        bytes: &[u8],
        add: impl FnOnce(Change) -> Result<Fate>,
    ) -> Result<Fate> {
        let name = path.to_str().context("its path is not UTF-8; rename it")?;
        let pool = POOL_NAME.captures(name.rsplit(['/', '\\']).next().unwrap_or(name));
        let pool =
            timers::series(bytes).map(|it| it.to_string()).or(pool.map(|it| it[1].to_owned()));
        let hash = hash(bytes);
        let moved_from = self.old_path(name, stamp, &hash);
        let earlier = self.known.get(moved_from.map_or(name, String::as_str));
        let change = match earlier {
            Some(earlier) => self.change(earlier, stamp, bytes, &hash)?,
            None => Change::From(0),
        };
        let unchanged = earlier.filter(|_| matches!(change, Change::None));
        let fate = add(change)?;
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
        self.seen.lock().expect("no panic").push((name.into(), sent));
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
            || self.copies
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
    pub fn finish(self) -> Result<Vec<(String, Sent)>> {
        self.snapshots.finish()?;
        Ok(self.seen.into_inner().expect("no panic"))
    }
}

fn hash(bytes: &[u8]) -> String {
    format!("{:032x}", xxh3_128(bytes))
}
