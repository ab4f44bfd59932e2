//! What a watch must remember, in a hidden folder beside its output: the counts of the files that
//! it has deleted, and what it left in the output.
//!
//! The file is one line of JSON, the [`JournalHeader`], and then a profile.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use bstr::ByteSlice;
use profmill_analyzer::Merge;
use profmill_analyzer::input::OWN_PREFIX;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use super::subtotal::{ALL_TRACES, Subtotal, merge};
use crate::io::output::{self, Staged};

const FORMAT_VERSION: u32 = 2;

#[derive(Default, Serialize, Deserialize)]
struct JournalHeader {
    version: u32,
    /// The names of the last files that were counted, which may not have been deleted yet.
    #[serde(default)]
    counted: BTreeSet<String>,
    /// The digests of the output before and after the last change, since a kill may come between
    /// this file and that one. Version 1 has none.
    #[serde(default)]
    outputs: Vec<String>,
}

/// What an earlier watch left.
#[derive(PartialEq)]
pub enum Legacy {
    Nothing,
    /// A journal that does not say what was in the output.
    CountsAlone,
    Whole,
}

pub struct Journal {
    path: PathBuf,
    output: PathBuf,
    header: JournalHeader,
    pub deleted: Subtotal,
    _lock: File,
}

impl Journal {
    /// Whoever removed the output wants a fresh start, so the journal counts only beside it.
    pub fn open(output: &Path) -> Result<Self> {
        let name = output.file_name().unwrap_or_default().to_string_lossy();
        let folder = output.with_file_name(format!("{OWN_PREFIX}watch-{name}"));
        fs::create_dir_all(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
        let mut journal = Self {
            path: folder.join("journal"),
            output: output.into(),
            header: JournalHeader::default(),
            deleted: Subtotal::of(&Merge::default().into_one())?,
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
        self.header = serde_json::from_slice(header)?;
        let version = self.header.version;
        ensure!(version <= FORMAT_VERSION, "it has format {version}, from a newer profmill");
        ensure!(version > 0 && !profile.is_empty(), "it is damaged");
        self.deleted = Subtotal::of(&merge(&[profile], ALL_TRACES)?.into_one())?;
        Ok(())
    }

    pub fn legacy(&self) -> Legacy {
        match self.header.version {
            0 => Legacy::Nothing,
            1 => Legacy::CountsAlone,
            _ => Legacy::Whole,
        }
    }

    /// Takes the output as it is now for one that may be replaced.
    pub fn adopt_output(&mut self) -> Result<()> {
        self.header.outputs = Vec::from_iter(digest(&self.output)?);
        Ok(())
    }

    /// Whether the output has something in it that no watch put there.
    pub fn is_output_foreign(&self) -> Result<bool> {
        Ok(digest(&self.output)?.is_some_and(|now| !self.header.outputs.contains(&now)))
    }

    /// Makes `deleted` the journal's, and then `staged` the output. `deleted` includes the `claimed`
    /// files, whose names are never reused.
    pub fn commit(&mut self, deleted: Subtotal, claimed: &[PathBuf], staged: Staged) -> Result<()> {
        let outputs = [Some(&*self.output), staged.path()].into_iter().flatten().map(digest);
        let header = JournalHeader {
            version: FORMAT_VERSION,
            counted: claimed.iter().map(|path| name(path)).collect(),
            outputs: outputs.filter_map(Result::transpose).collect::<Result<_>>()?,
        };
        let journal = output::stage(&self.path, |out| {
            serde_json::to_writer(&mut *out, &header)?;
            out.write_all(b"\n")?;
            out.write_all(&deleted.bytes)
        });
        journal?.publish_durably()?;
        (self.header, self.deleted) = (header, deleted);
        staged.publish_durably()
    }

    /// Makes its folder again, which goes when a watched folder that holds it is cleaned.
    pub fn restore_folder(&self) -> io::Result<()> {
        self.path.parent().map_or(Ok(()), fs::create_dir_all)
    }

    /// Whether the last commit counted this file.
    pub fn has_counted(&self, file: &Path) -> bool {
        self.header.counted.contains(&name(file))
    }

    /// Deletes those of `files` that the last commit counted. The next one will not list them,
    /// so they must be gone for good first.
    pub fn delete_counted(&self, files: &[PathBuf]) -> Result<()> {
        let unless_gone = |done: io::Result<()>| match done {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            done => done,
        };
        let mut folders = BTreeSet::new();
        for file in files.iter().filter(|file| self.has_counted(file)) {
            unless_gone(fs::remove_file(file))
                .with_context(|| format!("cannot delete {}", file.display()))?;
            folders.extend(file.parent());
        }
        folders.into_iter().try_for_each(|folder| Ok(unless_gone(output::sync_folder(folder))?))
    }
}

/// `None` if there is nothing in it to lose.
fn digest(file: &Path) -> Result<Option<String>> {
    if !file.is_file() {
        return Ok(None);
    }
    let bytes = fs::read(file).with_context(|| file.display().to_string())?;
    Ok((!bytes.is_empty()).then(|| format!("{:032x}", xxh3_128(&bytes))))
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
