//! The counts of the files that a watch has deleted, in a hidden folder beside its output.
//!
//! The file is one line of JSON, the [`Header`], and then an indexed profile.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use bstr::ByteSlice;
use profmill_analyzer::counters::indexed;
use profmill_analyzer::{Fate, Kind, MergeOptions, Merged, Merger, TraceLimits};
use serde::{Deserialize, Serialize};

use crate::io::output::{self, TEMPORARY_PREFIX};

const FORMAT_VERSION: u32 = 1;

const ALL_TRACES: TraceLimits = TraceLimits { traces: usize::MAX, length: usize::MAX };

#[derive(Serialize, Deserialize)]
struct Header {
    version: u32,
    /// The names of the last files that were counted, which may not have been deleted yet.
    #[serde(default)]
    counted: BTreeSet<String>,
}

/// A merge so far, as an indexed profile of the version that its compiler reads.
#[derive(Clone, Default)]
pub struct Sum {
    bytes: Vec<u8>,
    pub kind: Option<Kind>,
}

pub struct Journal {
    path: PathBuf,
    counted: BTreeSet<String>,
    pub sum: Sum,
    _lock: File,
}

impl Sum {
    fn of(merged: &Merged) -> Result<Self> {
        let mut bytes = Vec::new();
        indexed::write(&merged.profile, merged.version, &mut bytes)?;
        Ok(Self {
            bytes,
            kind: (!merged.profile.functions.is_empty()).then(|| merged.profile.kind()),
        })
    }

    fn merge(parts: &[&[u8]], traces: TraceLimits) -> Result<Merged> {
        let merger = Merger::new(MergeOptions { traces, ..MergeOptions::default() });
        for part in parts {
            if let Fate::Rejected(error) = merger.add(part, 1) {
                return Err(error.into());
            }
        }
        Ok(merger.finish()?.into_one())
    }

    pub fn merged(&self) -> Result<Merged> {
        Self::merge(&[&self.bytes], ALL_TRACES)
    }

    /// Adds `more`, which must be of this sum's kind, and returns the new sum.
    pub fn add(&mut self, more: Merged, traces: TraceLimits) -> Result<Merged> {
        let merged = Self::merge(&[&self.bytes, &Self::of(&more)?.bytes], traces)?;
        *self = Self::of(&merged)?;
        Ok(merged)
    }
}

impl Journal {
    fn folder(output: &Path) -> PathBuf {
        let name = output.file_name().unwrap_or_default().to_string_lossy();
        output.with_file_name(format!("{TEMPORARY_PREFIX}watch-{name}"))
    }

    pub fn exists_for(output: &Path) -> bool {
        Self::folder(output).exists()
    }

    /// Whoever removed the output wants a fresh start, so the journal counts only beside it.
    pub fn open(output: &Path) -> Result<Self> {
        let folder = Self::folder(output);
        fs::create_dir_all(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
        let mut journal = Self {
            path: folder.join("journal"),
            counted: BTreeSet::new(),
            sum: Sum::default(),
            _lock: lock(&folder)?,
        };
        for leftover in fs::read_dir(&folder)?.flatten().map(|entry| entry.path()) {
            if leftover != journal.path || !output.exists() {
                fs::remove_file(leftover)?;
            }
        }
        if journal.path.exists() {
            journal
                .read()
                .with_context(|| format!("cannot resume from {}", journal.path.display()))?;
        }
        Ok(journal)
    }

    fn read(&mut self) -> Result<()> {
        let bytes = fs::read(&self.path)?;
        let (header, profile) = bytes.split_once_str("\n").context("it is damaged")?;
        let header: Header = serde_json::from_slice(header)?;
        ensure!(
            header.version == FORMAT_VERSION,
            "it has format {}, from a newer profmill",
            header.version
        );
        ensure!(!profile.is_empty(), "it is damaged");
        (self.counted, self.sum) = (header.counted, Sum::of(&Sum::merge(&[profile], ALL_TRACES)?)?);
        Ok(())
    }

    /// Makes `sum` the journal's. It includes the `claimed` files, whose names are never reused.
    pub fn commit(&mut self, sum: Sum, claimed: &[PathBuf]) -> Result<()> {
        let header = Header {
            version: FORMAT_VERSION,
            counted: claimed.iter().map(|path| name(path)).collect(),
        };
        let staged = output::stage(&self.path, |out| {
            serde_json::to_writer(&mut *out, &header)?;
            out.write_all(b"\n")?;
            out.write_all(&sum.bytes)
        });
        staged?.publish_durably()?;
        (self.counted, self.sum) = (header.counted, sum);
        Ok(())
    }

    /// Deletes those of `files` that the last commit counted. The next one will not list them,
    /// so they must be gone for good first.
    pub fn delete_counted(&self, files: Vec<PathBuf>) -> Result<()> {
        let mut folders = BTreeSet::new();
        for file in files.iter().filter(|file| self.counted.contains(&name(file))) {
            fs::remove_file(file).with_context(|| format!("cannot delete {}", file.display()))?;
            folders.extend(file.parent());
        }
        folders.into_iter().try_for_each(|folder| Ok(File::open(folder)?.sync_all()?))
    }
}

fn name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// Keeps other watches off `folder` for as long as the result lives.
pub fn lock(folder: &Path) -> Result<File> {
    let file = File::open(folder)?;
    match file.try_lock() {
        Err(fs::TryLockError::WouldBlock) => bail!("another watch is using {}", folder.display()),
        locked => locked.with_context(|| format!("cannot lock {}", folder.display()))?,
    }
    Ok(file)
}
