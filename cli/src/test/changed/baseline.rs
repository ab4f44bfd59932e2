//! What the project was like when its tests ran. It is kept with the record, to find the next edit.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use walkdir::{DirEntry, WalkDir};
use xxhash_rust::xxh3::xxh3_64;

use crate::io::platform::RealPath;
use crate::test::project::Project;
use crate::test::suite::Build;

/// A larger file is known by its size and time, and is not read.
const LARGEST_READ: u64 = 64 << 20;

/// The folders of version control and of editors.
const UNWATCHED_FOLDERS: [&str; 7] = [".git", ".hg", ".jj", ".svn", ".idea", ".vs", ".vscode"];

/// A folder with one of these holds what some tool built.
const BUILD_MARKS: [&str; 2] = ["CACHEDIR.TAG", "CMakeCache.txt"];

#[derive(Clone, Copy, PartialEq)]
pub enum Language {
    Rust,
    C,
    /// Also for headers, which either may include.
    Cxx,
}

impl Language {
    pub fn of(path: &str) -> Option<Self> {
        match path.rsplit_once('.')?.1 {
            "rs" => Some(Self::Rust),
            "c" => Some(Self::C),
            "h" | "hh" | "hpp" | "hxx" | "ipp" | "cc" | "cpp" | "cxx" => Some(Self::Cxx),
            _ => None,
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct Baseline {
    /// By absolute path.
    pub files: BTreeMap<String, Content>,
    pub settings: BTreeMap<String, u64>,
    /// The files and folders whose changes select no test.
    pub unwatched: BTreeSet<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Content {
    pub hash: u64,
    /// Only for the project's own source files that the compiler read.
    pub source: Option<String>,
}

impl Baseline {
    /// Reads the project's files. It comes before the build, so that an edit meanwhile shows next time.
    pub fn of_tree(project: &Project, unwatched: &[PathBuf]) -> Self {
        // Whatever this command prints may go to a file in the project.
        let printed = ["/dev/stdout", "/dev/stderr"].map(PathBuf::from);
        let unwatched: Vec<PathBuf> =
            unwatched.iter().chain(&printed).filter_map(|it| real_path(it)).collect();
        let target = project.workspace.as_ref().and_then(|it| real_path(&it.target_directory));
        let is_watched = |entry: &DirEntry| {
            let (path, name) = (entry.path(), entry.file_name().to_string_lossy());
            let is_built = || {
                Some(path) == target.as_deref()
                    || BUILD_MARKS.iter().any(|it| path.join(it).exists())
            };
            let is_clutter =
                name.ends_with('~') || name.starts_with(".#") || name.ends_with(".swp");
            entry.depth() == 0
                || !(is_clutter
                    || UNWATCHED_FOLDERS.contains(&&*name)
                    || unwatched.iter().any(|it| it == path)
                    || entry.file_type().is_dir() && is_built())
        };
        let entries =
            WalkDir::new(&project.root).follow_links(true).into_iter().filter_entry(is_watched);
        let files =
            entries.flatten().filter(|entry| entry.file_type().is_file()).map(DirEntry::into_path);
        Self {
            files: files.collect::<Vec<_>>().par_iter().filter_map(|path| read(path)).collect(),
            settings: BTreeMap::new(),
            unwatched: unwatched.iter().map(|path| key(path)).collect(),
        }
    }

    /// Adds what the build read. `with_code` are the files that its programs have code in.
    pub fn add_build(&mut self, build: &Build, with_code: Vec<PathBuf>) {
        let inputs: Vec<PathBuf> = build.inputs.iter().cloned().chain(with_code).collect();
        let inputs: BTreeSet<String> =
            inputs.par_iter().flat_map_iter(|it| it.real_path()).map(|it| key(&it)).collect();
        for (_, content) in self.files.iter_mut().filter(|(path, _)| !inputs.contains(*path)) {
            content.source = None;
        }
        let others = inputs.iter().filter(|path| !self.files.contains_key(*path));
        self.add_generated(others.map(PathBuf::from).collect());
        self.settings = build.settings.clone();
    }

    /// Adds files that tools write, as they are now.
    pub fn add_generated(&mut self, files: Vec<PathBuf>) {
        let without_source = |(path, content)| (path, Content { source: None, ..content });
        self.files.par_extend(files.par_iter().filter_map(|path| read(path)).map(without_source));
    }

    /// The files that were added, changed or removed since `earlier`.
    pub fn changes_since<'a>(&'a self, earlier: &'a Self) -> BTreeSet<&'a str> {
        let hash =
            |baseline: &Self, path: &str| baseline.files.get(path).map(|content| content.hash);
        let unwatched = || self.unwatched.iter().chain(&earlier.unwatched);
        let paths = self.files.keys().chain(earlier.files.keys()).map(String::as_str);
        let changed = paths.filter(|path| hash(self, path) != hash(earlier, path));
        changed.filter(|path| !unwatched().any(|it| Path::new(path).starts_with(it))).collect()
    }

    pub fn source(&self, path: &str) -> Option<&str> {
        self.files.get(path)?.source.as_deref()
    }
}

pub fn key(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}

fn read(path: &Path) -> Option<(String, Content)> {
    let (key, metadata) = (key(path), path.metadata().ok()?);
    if metadata.len() > LARGEST_READ {
        let hash = xxh3_64(format!("{:?}", (metadata.len(), metadata.modified().ok())).as_bytes());
        return Some((key, Content { hash, source: None }));
    }
    let bytes = fs::read(path).ok()?;
    // A script that can no longer be started has changed too.
    #[cfg(unix)]
    let mode = std::os::unix::fs::MetadataExt::mode(&metadata) & 0o100;
    #[cfg(not(unix))]
    let mode = 0_u32;
    let hash = xxh3_64(&bytes) ^ u64::from(mode);
    let source = Language::of(&key).and_then(|_| String::from_utf8(bytes).ok());
    Some((key, Content { hash, source }))
}

/// `path` without links, though it may not exist yet.
fn real_path(path: &Path) -> Option<PathBuf> {
    path.real_path().ok().or_else(|| {
        let path = std::path::absolute(path).ok()?;
        Some(real_path(path.parent()?)?.join(path.file_name()?))
    })
}
