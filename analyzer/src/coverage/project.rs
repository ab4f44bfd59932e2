//! Which code is the user's own, and where its source is.

use bstr::ByteSlice;
use foldhash::HashMap;

use super::paths::{folder_of, is_absolute, is_under, without_dots};

/// A folder that has one of these holds a build, a download or another repository.
const FOREIGN_MARKS: [&str; 5] =
    ["CACHEDIR.TAG", "CMakeCache.txt", "meson-private", ".cargo-checksum.json", ".git"];

/// What CMake generates and fetches, even when it builds among the sources.
const FOREIGN_FOLDERS: [&str; 3] = ["CMakeFiles", "_deps", "vcpkg_installed"];

/// The caller's files. Paths have `/` between their steps.
pub trait SourceTree: Sync {
    /// Where the file that a binary or an lcov file calls `path` is. Two paths to one file must
    /// give the same.
    fn locate(&self, path: &[u8]) -> Vec<u8> {
        without_dots(path)
    }

    /// The bytes of a file, if it can be read.
    fn read(&self, _path: &[u8]) -> Option<Vec<u8>> {
        None
    }

    /// Whether there is a file or a folder at `path`.
    fn exists(&self, _path: &[u8]) -> bool {
        false
    }
}

struct NoSources;

impl SourceTree for NoSources {}

/// What to keep of the code that is usually left out.
#[derive(Clone, Copy, Debug, Default)]
pub struct Keep {
    /// Files outside the repository, or in its build folders, submodules and vendored crates.
    pub dependencies: bool,
    /// Rust's `#[cfg(test)]` items, `#[test]` functions and `tests/` folders.
    pub tests: bool,
    /// What `LCOV_EXCL_*` and its like mark.
    pub marked: bool,
}

/// Says whether a file is wanted, from its [name](super::File::name) and its whole path.
pub type FileFilter<'a> = dyn Fn(&[u8], &[u8]) -> bool + Sync + 'a;

/// What a report is of. The default has no source to read, and takes every file.
#[derive(Clone)]
pub struct Project<'a> {
    /// The source files.
    pub tree: &'a dyn SourceTree,
    /// The folder of the repository or workspace. It is ignored if it has none of the code.
    pub root: Option<Vec<u8>>,
    /// The folder that names start from if there is no root.
    pub here: Option<Vec<u8>>,
    /// If there are any, only the files at or under these are reported on.
    pub named: Vec<Vec<u8>>,
    /// Narrows the report further.
    pub filter: Option<&'a FileFilter<'a>>,
    /// What not to leave out.
    pub keep: Keep,
    /// Add the runs of builds whose binaries were not given, wherever their functions fit.
    pub takes_any_build: bool,
}

impl Default for Project<'_> {
    fn default() -> Self {
        Self {
            tree: &NoSources,
            root: None,
            here: None,
            named: Vec::new(),
            filter: None,
            keep: Keep::default(),
            takes_any_build: false,
        }
    }
}

/// Tells a repository's own files from those of others, and asks about each folder once.
pub(super) struct Ownership<'a> {
    tree: &'a dyn SourceTree,
    /// With its last separator.
    root: &'a [u8],
    is_foreign: HashMap<&'a [u8], bool>,
}

impl<'a> Ownership<'a> {
    pub fn new(tree: &'a dyn SourceTree, root: &'a [u8]) -> Self {
        Self { tree, root, is_foreign: HashMap::default() }
    }

    /// Whether `path`, or a folder between it and the root, is not the repository's own.
    pub fn is_dependency(&mut self, path: &'a [u8]) -> bool {
        if !is_under(path, self.root) {
            return is_absolute(path) && !is_under(self.root, path);
        }
        let folders = path.find_iter("/").filter(|&end| end > self.root.len());
        folders.map(|end| &path[..end]).chain([path]).any(|folder| {
            *self.is_foreign.entry(folder).or_insert_with(|| {
                let name = &folder[folder_of(folder).len()..];
                let has = |mark: &&str| self.tree.exists(&[folder, b"/", mark.as_bytes()].concat());
                let may_be_folder = folder.len() < path.len() || !name.contains(&b'.');
                FOREIGN_FOLDERS.iter().any(|foreign| foreign.as_bytes() == name)
                    || (may_be_folder && FOREIGN_MARKS.iter().any(has))
            })
        })
    }
}
