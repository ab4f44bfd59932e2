//! Lists the files under a folder.

use std::path::{Path, PathBuf};

use anyhow::Result;
use profmill_analyzer::input::{Content, OWN_PREFIX, is_clutter, is_skipped_folder};
use walkdir::{DirEntry, WalkDir};

use super::messages;
use super::read::sniff;

/// How a folder is searched.
#[derive(Clone, Copy, PartialEq)]
pub enum Search {
    /// By the analyzer's rules, and through symbolic links.
    Usual,
    /// The same, but links are passed over.
    WithoutLinks,
    /// Through links and through every folder but profmill's own, as llvm-profdata does.
    AsLlvm,
}

pub struct FoundFile {
    pub path: PathBuf,
    /// Whether a symbolic link under the folder leads to it.
    pub is_linked: bool,
}

/// The files under `folder`, sorted.
pub fn walk(folder: &Path, search: Search) -> Result<Vec<PathBuf>> {
    Ok(find(folder, search)?.into_iter().map(|file| file.path).collect())
}

/// As [`walk`]. A running workload may remove any folder meanwhile, which then has no files.
pub fn find(folder: &Path, search: Search) -> Result<Vec<FoundFile>> {
    let is_skipped = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        match (entry.file_type().is_dir(), search) {
            (true, Search::AsLlvm) => name.starts_with(OWN_PREFIX),
            (true, _) => is_skipped_folder(&name),
            // LLVM counts a hidden profile, whatever its name.
            (false, Search::AsLlvm) if is_clutter(&name) => {
                name.starts_with(OWN_PREFIX)
                    || !matches!(sniff(entry.path()), Some(Content::Profile(_)))
            }
            (false, _) => is_clutter(&name),
        }
    };
    let entries = WalkDir::new(folder).follow_links(search != Search::WithoutLinks).into_iter();
    let (mut files, mut link_depth) = (Vec::new(), None);
    for entry in entries.filter_entry(|entry| entry.depth() == 0 || !is_skipped(entry)) {
        match entry {
            Ok(entry) => {
                let depth = entry.depth();
                let own_link = (depth > 0 && entry.path_is_symlink()).then_some(depth);
                link_depth = link_depth.filter(|&above| above < depth).or(own_link);
                if entry.file_type().is_file() {
                    files.push(FoundFile {
                        path: entry.into_path(),
                        is_linked: link_depth.is_some(),
                    });
                }
            }
            // All that such a link leads to is being listed already.
            Err(error) if error.loop_ancestor().is_some() => {}
            Err(error) => match error.path() {
                Some(path) if path.is_symlink() && !path.exists() => warn_of_dangling(path),
                Some(path) if matches!(path.try_exists(), Ok(false)) => {}
                _ => return Err(error.into()),
            },
        }
    }
    files.sort_unstable_by(|a, b| a.path.as_os_str().cmp(b.path.as_os_str()));
    Ok(files)
}

/// Editors leave hidden ones, such as `.#app.c`, as locks.
fn warn_of_dangling(link: &Path) {
    if !is_clutter(&link.to_string_lossy()) {
        messages::warning_once(format!("{}: passed over, as it leads nowhere", link.display()));
    }
}
