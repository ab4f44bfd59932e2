//! A project whose source a viewer was given under other paths than it was compiled at.

use bstr::ByteSlice;
use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use super::sources::match_sources;
use crate::coverage::{SourceTree, without_dots};

/// Files that declare Rust modules may have no code, and so be in no mapping.
const MODULE_ROOTS: [&str; 3] = ["/mod.rs", "/lib.rs", "/main.rs"];

/// The text of some files, by the paths that they were compiled at.
#[derive(Default)]
pub struct GivenSources {
    texts: HashMap<Vec<u8>, Vec<u8>>,
    /// All files and folders that were given, where it is known where they were compiled.
    present: HashSet<Vec<u8>>,
    root: Option<Vec<u8>>,
}

impl GivenSources {
    /// Finds the `compiled` files among the `given` paths, and has `read` give their bytes by
    /// index. `root` is the given folder that is a repository, if any is.
    pub fn new(
        compiled: &[&[u8]],
        given: &[String],
        root: Option<&str>,
        mut read: impl FnMut(usize) -> Option<Vec<u8>>,
    ) -> Self {
        let matches = compiled.iter().zip(match_sources(compiled, given));
        let pairs = matches.filter_map(|(path, found)| Some((without_dots(path), found.ok()?)));
        let mut wanted: HashMap<Vec<u8>, usize> = pairs.collect();
        // The folder that most files have moved from, and the one that they have moved to.
        let moves =
            wanted.iter().map(|(from, &to)| moved_folders(from, given[to].as_bytes(), root));
        let commonest =
            moves.flatten().counts().into_iter().max_by_key(|&(folders, files)| (files, folders));
        let Some((from, to)) = commonest.map(|((from, to), _)| (from.to_vec(), to)) else {
            return Self { texts: read_all(wanted, &mut read), ..Self::default() };
        };
        let moved = given.iter().enumerate().filter_map(|(index, path)| {
            Some(([&from, path.as_bytes().strip_prefix(to)?].concat(), index))
        });
        let moved = moved.collect_vec();
        let mut present = HashSet::default();
        for (path, _) in &moved {
            present.extend(path.find_iter("/").chain([path.len()]).map(|end| path[..end].to_vec()));
        }
        for (path, index) in moved {
            let has_folder = path.strip_suffix(b".rs").is_some_and(|stem| present.contains(stem));
            if has_folder || MODULE_ROOTS.iter().any(|name| path.ends_with_str(name)) {
                wanted.entry(path).or_insert(index);
            }
        }
        Self { texts: read_all(wanted, &mut read), present, root: root.map(|_| from) }
    }

    /// Where the repository was when it was compiled.
    pub(super) fn root(&self) -> Option<&[u8]> {
        self.root.as_deref()
    }
}

fn read_all(
    wanted: HashMap<Vec<u8>, usize>,
    read: &mut impl FnMut(usize) -> Option<Vec<u8>>,
) -> HashMap<Vec<u8>, Vec<u8>> {
    wanted.into_iter().filter_map(|(path, index)| Some((path, read(index)?))).collect()
}

/// What comes before the end that two paths of one file share, or before its path from `root`.
fn moved_folders<'a, 'b>(
    from: &'a [u8],
    to: &'b [u8],
    root: Option<&str>,
) -> Option<(&'a [u8], &'b [u8])> {
    let end = match root {
        Some(root) => to.strip_prefix(root.trim_end_matches('/').as_bytes())?,
        None => to.find_iter("/").map(|at| &to[at..]).find(|end| from.ends_with(end))?,
    };
    Some((from.strip_suffix(end).filter(|_| end.starts_with(b"/"))?, &to[..to.len() - end.len()]))
}

impl SourceTree for GivenSources {
    fn read(&self, path: &[u8]) -> Option<Vec<u8>> {
        self.texts.get(path).cloned()
    }

    /// A folder is not said to exist with its last separator, so that a file which was merely not
    /// given is never taken for deleted.
    fn exists(&self, path: &[u8]) -> bool {
        self.present.contains(path)
    }
}
