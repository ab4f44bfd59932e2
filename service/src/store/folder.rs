use std::collections::{BTreeSet, HashSet};
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use bytes::Bytes;
use parking_lot::Mutex;
use profmill_analyzer::threads;
use tempfile::NamedTempFile;

use super::syncs::{FolderSyncs, sync_folder};
use super::{Entry, Store, Tag};

/// Holds the lock, and files until they are whole.
const SCRATCH: &str = ".profmill-scratch";
const UNFINISHED_PREFIX: &str = "unfinished-";
const ABANDONED_AFTER: Duration = Duration::from_secs(3600);

/// Many folders are synced on several threads, since the disk can take those writes together.
const FOLDERS_PER_THREAD: usize = 16;
const MOST_THREADS: usize = 16;
const LASTING_FOLDERS_KEPT: usize = 10_000;

/// A store in a folder, which several processes may share. A tag is the contents themselves.
pub struct Folder {
    root: PathBuf,
    scratch: PathBuf,
    syncs: FolderSyncs,
    /// Some of the folders whose own names are known to be synced. No folder is ever deleted.
    lasting: Mutex<HashSet<PathBuf>>,
}

impl Folder {
    /// # Errors
    /// If the folder cannot be made or read.
    pub fn open(root: &Path) -> Result<Self> {
        create_folder(&std::path::absolute(root)?.join(SCRATCH))?;
        // On Windows, `tempfile` takes long paths only in this form.
        let root = root.canonicalize()?;
        let scratch = root.join(SCRATCH);
        for entry in fs::read_dir(&scratch)?.flatten() {
            let age = entry.metadata().and_then(|file| file.modified()).map(|time| time.elapsed());
            if entry.file_name().to_string_lossy().starts_with(UNFINISHED_PREFIX)
                && matches!(age, Ok(Ok(age)) if age > ABANDONED_AFTER)
            {
                unless_missing(fs::remove_file(entry.path()))?;
            }
        }
        Ok(Self { root, scratch, syncs: FolderSyncs::default(), lasting: Mutex::default() })
    }

    fn write_aside(&self, bytes: &[u8]) -> io::Result<NamedTempFile> {
        let mut file = NamedTempFile::with_prefix_in(UNFINISHED_PREFIX, &self.scratch)?;
        file.write_all(bytes)?;
        file.as_file().sync_data().map(|()| file)
    }

    /// Adds the objects under `folder` to `found`, in order of key, until there are `limit`.
    /// `folder` is empty or ends with a slash.
    fn walk(
        &self,
        folder: &str,
        after: &str,
        limit: usize,
        found: &mut Vec<Entry>,
    ) -> io::Result<()> {
        let mut keys = Vec::new();
        for entry in unless_missing(fs::read_dir(self.root.join(folder)))?.into_iter().flatten() {
            let entry = entry?;
            let name = entry.file_name();
            let slash = if entry.file_type()?.is_dir() { "/" } else { "" };
            let key = format!("{folder}{}{slash}", name.to_string_lossy());
            let is_ahead = *key > *after || !slash.is_empty() && after.starts_with(&key);
            if is_ahead && name != SCRATCH && name != "lost+found" {
                keys.push(key);
            }
        }
        keys.sort_unstable();
        for key in keys {
            if found.len() >= limit {
                break;
            } else if key.ends_with('/') {
                self.walk(&key, after, limit, found)?;
            } else if let Some(file) = unless_missing(fs::metadata(self.root.join(&key)))? {
                found.push(Entry { key, size: file.len(), modified: file.modified()?.into() });
            }
        }
        Ok(())
    }

    /// Has `write` put a file at the path of `key`, and makes that last.
    fn place(&self, key: &str, write: impl FnOnce(&Path) -> io::Result<bool>) -> Result<bool> {
        let path = self.root.join(key);
        let folder = path.parent().unwrap_or(&self.root);
        let written = create_folder(folder).and_then(|()| write(&path));
        // Also when another wrote it, for they may not have come this far.
        written
            .and_then(|written| self.syncs.sync(folder).map(|()| written))
            .with_context(|| format!("cannot write {}", path.display()))
    }
}

impl Store for Folder {
    fn get_tagged(&self, key: &str) -> Result<Option<(Bytes, Tag)>> {
        let bytes = unless_missing(fs::read(self.root.join(key)));
        let bytes = bytes.with_context(|| format!("cannot read {key}"))?.map(Bytes::from);
        Ok(bytes.map(|bytes| (bytes.clone(), Tag(bytes))))
    }

    fn get_range(&self, key: &str, range: Range<u64>) -> Result<Option<Bytes>> {
        let read = |mut file: File| {
            let size = range.end.min(file.metadata()?.len()).saturating_sub(range.start);
            let mut bytes = Vec::with_capacity(size as usize);
            file.seek(SeekFrom::Start(range.start))?;
            file.take(size).read_to_end(&mut bytes).map(|_| bytes.into())
        };
        let bytes = unless_missing(File::open(self.root.join(key)).and_then(read));
        bytes.with_context(|| format!("cannot read {key}"))
    }

    /// The folders are synced last, so that the disk takes all the new names in one write.
    fn create_all(&self, objects: Vec<(String, Bytes)>) -> Result<()> {
        let (mut folders, mut new_folders) = (BTreeSet::new(), Vec::new());
        let mut empty_file = None;
        for (key, bytes) in objects {
            let path = self.root.join(&key);
            let folder = path.parent().unwrap_or(&self.root);
            let mut write = || match bytes.is_empty() {
                true => create_empty(&path, &mut empty_file),
                false => Ok(self.write_aside(&bytes)?.persist_noclobber(&path).map(drop)?),
            };
            let written = fs::create_dir_all(folder).and_then(|()| created(write()));
            written.with_context(|| format!("cannot write {key}"))?;
            folders.insert(folder.to_owned());
            // Another process may have made any of these, and not yet synced it.
            let lasting = self.lasting.lock();
            let above = folder.ancestors().take(key.matches('/').count());
            for folder in above.take_while(|folder| !lasting.contains(*folder)) {
                folders.extend(folder.parent().map(Path::to_owned));
                new_folders.push(folder.to_owned());
            }
        }
        let threads = (folders.len() / FOLDERS_PER_THREAD).clamp(1, MOST_THREADS);
        threads::map(threads, &Vec::from_iter(folders), |folder| self.syncs.sync(folder))?;
        let mut lasting = self.lasting.lock();
        if lasting.len() > LASTING_FOLDERS_KEPT {
            lasting.clear();
        }
        lasting.extend(new_folders);
        Ok(())
    }

    fn size(&self, key: &str) -> Result<Option<u64>> {
        Ok(unless_missing(fs::metadata(self.root.join(key)))?.map(|file| file.len()))
    }

    fn put_if(&self, key: &str, bytes: Bytes, tag: Option<&Tag>) -> Result<bool> {
        self.place(key, |path| {
            let file = self.write_aside(&bytes)?;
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
        let folder = if folder.is_empty() { String::new() } else { format!("{folder}/") };
        let mut found = Vec::new();
        self.walk(&folder, after.unwrap_or_default(), limit, &mut found)?;
        Ok(found)
    }
}

/// Makes `path` another name of `earlier` if it can, which costs far less than a new file.
fn create_empty(path: &Path, earlier: &mut Option<PathBuf>) -> io::Result<()> {
    if earlier.as_ref().is_none_or(|earlier| fs::hard_link(earlier, path).is_err()) {
        File::create_new(path)?;
        *earlier = Some(path.into());
    }
    Ok(())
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
