//! Looks for programs on disk, where they were built by something that does not list them for us.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::{Path, PathBuf};

use profmill_analyzer::BuildId;
use profmill_analyzer::coverage::build_ids;
use rayon::prelude::*;
use walkdir::{DirEntry, WalkDir};

use super::project::Project;
use crate::io::read;

/// The files under `folders`, but for those in ours, in hidden ones and in those that are `passed_over`.
pub fn files_under<'a>(
    project: &Project,
    folders: impl IntoIterator<Item = &'a PathBuf>,
    passed_over: &[&str],
) -> BTreeSet<PathBuf> {
    let is_searched = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        // libtool builds in `.libs`.
        let is_hidden = name.starts_with('.') && name != ".libs";
        entry.depth() == 0
            || !(entry.path() == project.folder || is_hidden || passed_over.contains(&&*name))
    };
    let entries =
        folders.into_iter().flat_map(|it| WalkDir::new(it).into_iter().filter_entry(is_searched));
    entries.flatten().filter(|entry| entry.file_type().is_file()).map(DirEntry::into_path).collect()
}

/// The programs among `files`, in their order, each with its build ID if it has one.
pub fn programs_among(files: impl IntoIterator<Item = PathBuf>) -> Vec<(Option<BuildId>, PathBuf)> {
    let identify = |path: PathBuf| {
        let file =
            (!is_object(&path) && read::is_binary(&path)).then(|| File::open(&path).ok())??;
        Some((build_ids(file).into_iter().next(), path))
    };
    Vec::from_iter(files).into_par_iter().filter_map(identify).collect()
}

pub fn is_object(path: &Path) -> bool {
    path.extension().is_some_and(|it| it == "o" || it == "obj")
}
