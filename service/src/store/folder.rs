use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use bytes::Bytes;
use tempfile::NamedTempFile;
use walkdir::WalkDir;

use super::{Entry, Store, Tag};

/// Holds the lock, and files until they are whole.
const SCRATCH: &str = ".profmill-scratch";
const UNFINISHED_PREFIX: &str = "unfinished-";
const ABANDONED_AFTER: Duration = Duration::from_secs(3600);

/// A store in a folder, which several processes may share. A tag is the contents themselves.
pub struct Folder {
    root: PathBuf,
    scratch: PathBuf,
}

impl Folder {
    pub fn open(root: &Path) -> Result<Self> {
        let root = std::path::absolute(root)?;
        let scratch = root.join(SCRATCH);
        create_folder(&scratch)?;
        for entry in fs::read_dir(&scratch)?.flatten() {
            let age = entry.metadata().and_then(|file| file.modified()).map(|time| time.elapsed());
            if entry.file_name().to_string_lossy().starts_with(UNFINISHED_PREFIX)
                && matches!(age, Ok(Ok(age)) if age > ABANDONED_AFTER)
            {
                unless_missing(fs::remove_file(entry.path()))?;
            }
        }
        Ok(Self { root, scratch })
    }

    /// Has `write` put a file at the path of `key`, and makes that last.
    fn place(&self, key: &str, write: impl FnOnce(&Path) -> io::Result<bool>) -> Result<bool> {
        let path = self.root.join(key);
        let folder = path.parent().unwrap_or(&self.root);
        let written = create_folder(folder).and_then(|()| write(&path));
        // Also when another wrote it, for they may not have come this far.
        written
            .and_then(|written| sync_folder(folder).map(|()| written))
            .with_context(|| format!("cannot write {}", path.display()))
    }
}

impl Store for Folder {
    fn get_tagged(&self, key: &str) -> Result<Option<(Bytes, Tag)>> {
        let bytes = unless_missing(fs::read(self.root.join(key)));
        let bytes = bytes.with_context(|| format!("cannot read {key}"))?.map(Bytes::from);
        Ok(bytes.map(|bytes| (bytes.clone(), Tag(bytes))))
    }

    fn size(&self, key: &str) -> Result<Option<u64>> {
        Ok(unless_missing(fs::metadata(self.root.join(key)))?.map(|file| file.len()))
    }

    fn put_if(&self, key: &str, bytes: Bytes, tag: Option<&Tag>) -> Result<bool> {
        self.place(key, |path| {
            let mut file = NamedTempFile::with_prefix_in(UNFINISHED_PREFIX, &self.scratch)?;
            file.write_all(&bytes)?;
            file.as_file().sync_data()?;
            let Some(Tag(expected)) = tag else {
                return created(file.persist_noclobber(path).map(drop).map_err(io::Error::from));
            };
            let lock = File::create(self.scratch.join("lock"))?;
            lock.lock()?;
            let unchanged = unless_missing(fs::read(path))?.is_some_and(|now| now == *expected);
            if unchanged {
                file.persist(path)?;
            }
            Ok(unchanged)
        })
    }

    fn copy(&self, from: &str, to: &str) -> Result<()> {
        let link = |to: &Path| unless_missing(fs::hard_link(self.root.join(from), to)).map(drop);
        self.place(to, |to| created(link(to))).map(drop)
    }

    fn delete(&self, keys: &[String]) -> Result<()> {
        keys.iter().try_for_each(|key| {
            let deleted = unless_missing(fs::remove_file(self.root.join(key)));
            deleted.map(drop).with_context(|| format!("cannot delete {key}"))
        })
    }

    fn list(&self, folder: &str, after: Option<&str>, limit: usize) -> Result<Vec<Entry>> {
        let mut keys = Vec::new();
        let walk = WalkDir::new(self.root.join(folder)).into_iter();
        let is_ours = |name: &std::ffi::OsStr| name != SCRATCH && name != "lost+found";
        for entry in walk.filter_entry(|entry| is_ours(entry.file_name())) {
            let entry = unless_missing(entry.map_err(io::Error::from))?;
            let Some(file) = entry.filter(|entry| !entry.file_type().is_dir() && entry.depth() > 0)
            else {
                continue;
            };
            let key = file.path().strip_prefix(&self.root)?.to_string_lossy().replace('\\', "/");
            if after.is_none_or(|after| *key > *after) {
                keys.push(key);
            }
        }
        keys.sort_unstable();
        let describe = |key: String| -> Result<Option<Entry>> {
            let Some(file) = unless_missing(fs::metadata(self.root.join(&key)))? else {
                return Ok(None);
            };
            Ok(Some(Entry { key, size: file.len(), modified: file.modified()?.into() }))
        };
        keys.into_iter().filter_map(|key| describe(key).transpose()).take(limit).collect()
    }
}

fn unless_missing<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

fn created(result: io::Result<()>) -> io::Result<bool> {
    match result {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
        result => result.map(|()| true),
    }
}

/// Like `create_dir_all`, but the new folders survive a loss of power.
fn create_folder(folder: &Path) -> io::Result<()> {
    let Some(parent) = folder.parent().filter(|_| !folder.is_dir()) else { return Ok(()) };
    create_folder(parent)?;
    created(fs::create_dir(folder))?;
    sync_folder(parent)
}

/// Makes the names in `folder` survive a loss of power. Windows has no such call.
pub fn sync_folder(folder: &Path) -> io::Result<()> {
    if cfg!(unix) { File::open(folder)?.sync_all() } else { Ok(()) }
}
