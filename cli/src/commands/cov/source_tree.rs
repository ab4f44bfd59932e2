//! The source files on this machine, and in the archives that were given.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use bstr::ByteSlice;
use profmill_analyzer::coverage::{File, Rules, SourceTree, without_dots};

use crate::io::platform::{IGNORES_CASE, RealPath};

/// Look in the second folder for what was compiled in the first.
pub type Equivalence = (PathBuf, PathBuf);

pub struct LocalSources {
    equivalences: Vec<Equivalence>,
    /// Where a relative path may start from, the likeliest first.
    starts: Vec<PathBuf>,
    /// The copies of sources that came in an archive, by located path.
    pub unpacked: HashMap<Vec<u8>, PathBuf>,
    /// Each folder's path without links, if it is there.
    real_folders: Mutex<HashMap<PathBuf, Option<PathBuf>>>,
}

pub fn to_bytes(path: &Path) -> Vec<u8> {
    let bytes = path.as_os_str().as_encoded_bytes();
    if cfg!(windows) { bytes.replace("\\", "/") } else { bytes.to_vec() }
}

/// With `.` and `..` worked out.
pub fn plain(path: &[u8]) -> PathBuf {
    without_dots(path).to_path_lossy().into_owned()
}

impl LocalSources {
    pub fn new(equivalences: Vec<Equivalence>, starts: Vec<PathBuf>) -> Self {
        Self { equivalences, starts, unpacked: HashMap::new(), real_folders: Mutex::default() }
    }

    /// Where the file is that was compiled at `path`.
    pub fn moved(&self, path: &[u8]) -> PathBuf {
        let compiled = plain(&path.replace("\\", "/"));
        let moved = |(from, to): &Equivalence| Some(to.join(compiled.strip_prefix(from).ok()?));
        let moved = self.equivalences.iter().find_map(moved);
        moved.unwrap_or_else(|| path.to_path_lossy().into_owned())
    }

    /// Where to read a file of a report.
    pub fn local(&self, file: &File, rules: Rules) -> PathBuf {
        match rules {
            Rules::Llvm => self.moved(file.path()),
            Rules::Profmill => self.copy_of(file.path()),
        }
    }

    fn copy_of(&self, path: &[u8]) -> PathBuf {
        self.unpacked.get(path).cloned().unwrap_or_else(|| path.to_path_lossy().into_owned())
    }

    /// `path` without links, if it is there. Files share their folders, so those are kept.
    fn real(&self, path: &Path) -> Option<PathBuf> {
        let is_plain = !IGNORES_CASE && !fs::symlink_metadata(path).ok()?.is_symlink();
        let Some((folder, name)) = path.parent().zip(path.file_name()).filter(|_| is_plain) else {
            return path.real_path().ok();
        };
        let folders = || self.real_folders.lock().expect("no panic");
        let known = folders().get(folder).cloned();
        let real = known.unwrap_or_else(|| {
            let real = folder.real_path().ok();
            folders().insert(folder.into(), real.clone());
            real
        });
        Some(real?.join(name))
    }
}

impl SourceTree for LocalSources {
    fn locate(&self, path: &[u8]) -> Vec<u8> {
        let moved = self.moved(path);
        // A path that was moved starts where the user typed it.
        let is_moved = moved != path.to_path_lossy();
        let mut starts = self.starts.iter().skip(if is_moved { self.starts.len() - 1 } else { 0 });
        match starts.find_map(|start| self.real(&start.join(&moved))) {
            Some(real) => to_bytes(&real),
            None => without_dots(&to_bytes(&moved).replace("\\", "/")),
        }
    }

    fn read(&self, path: &[u8]) -> Option<Vec<u8>> {
        read(&self.copy_of(path)).ok()
    }

    fn exists(&self, path: &[u8]) -> bool {
        path.to_path_lossy().exists()
    }
}

/// A mapping may name anything, `/dev/stdin` too, and only a plain file can be read again.
pub fn read(path: &Path) -> Result<Vec<u8>, String> {
    match fs::metadata(path) {
        Ok(metadata) if !metadata.is_file() => Err("it is not a plain file".to_owned()),
        _ => fs::read(path).map_err(|cause| cause.to_string()),
    }
}
