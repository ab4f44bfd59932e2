//! Turns arguments, folders and list files into a list of weighted files.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use bstr::ByteSlice;
use profmill_analyzer::{content_lines, is_hidden_clutter};
use profmill_viewer::SKIPPED_FOLDERS;
use walkdir::{DirEntry, WalkDir};

use crate::io::messages::{self, count};
use crate::io::output::TEMPORARY_PREFIX;
use crate::io::read::STDIO;
use crate::io::stamp::Stamp;
use crate::io::text_file;

#[derive(Default, clap::Args)]
#[group(skip)]
pub struct InputArgs {
    /// Profiles, or folders of them; `-` is stdin
    #[arg(value_name = "INPUT")]
    pub paths: Vec<PathBuf>,

    /// An input that counts WEIGHT times
    #[arg(long, value_name = "WEIGHT,INPUT")]
    weighted_input: Vec<PathBuf>,

    /// A file with one [WEIGHT,]INPUT on each line; `-` is stdin
    #[arg(long, short = 'f', value_name = "LIST")]
    input_files: Vec<PathBuf>,
}

pub struct Source {
    pub path: PathBuf,
    pub weight: u64,
    /// Whether it was found by walking a folder, and not named.
    pub found: bool,
    /// Its size, if the file system has been asked already.
    pub size: Option<u64>,
}

impl Source {
    pub fn stamped(path: &Path, stamp: &Stamp) -> Self {
        Self { path: path.into(), weight: 1, found: true, size: Some(stamp.size) }
    }
}

impl InputArgs {
    pub fn is_empty(&self) -> bool {
        self.paths.is_empty() && self.weighted_input.is_empty() && self.input_files.is_empty()
    }

    pub fn sources(self) -> Result<Vec<Source>> {
        let mut named: Vec<(u64, PathBuf)> = self.paths.into_iter().map(|path| (1, path)).collect();
        for argument in &self.weighted_input {
            let weighted = split_weight(argument.as_os_str().as_encoded_bytes());
            named.push(weighted.with_context(|| {
                format!(
                    "--weighted-input {}: expected WEIGHT,INPUT with a whole WEIGHT of 1 or more",
                    argument.display()
                )
            })?);
        }
        for list in &self.input_files {
            for (number, line) in content_lines(&text_file::read(list)?) {
                named.push(
                    list_entry(line)
                        .with_context(|| format!("{}, line {number}", list.display()))?,
                );
            }
        }
        expand(named)
    }
}

/// Replaces each folder by the files under it.
pub fn expand(named: Vec<(u64, PathBuf)>) -> Result<Vec<Source>> {
    ensure!(!named.is_empty(), "no inputs were given");
    let mut sources = Vec::with_capacity(named.len());
    let mut folders = Vec::new();
    let mut missing = 0;
    for (weight, path) in named {
        match (path.as_os_str() != STDIO).then(|| fs::metadata(&path)).transpose() {
            Ok(Some(metadata)) if metadata.is_dir() => {
                sources.extend(walk(&path, Search::Inputs)?.into_iter().map(|path| Source {
                    path,
                    weight,
                    found: true,
                    size: None,
                }));
                folders.push(path.display().to_string());
            }
            Ok(metadata) => {
                let size = Some(metadata.map_or(0, |metadata| metadata.len()));
                sources.push(Source { path, weight, found: false, size });
            }
            Err(cause) => {
                messages::error(format_args!("{}: {cause}", path.display()));
                missing += 1;
            }
        }
    }
    ensure!(missing == 0, "{} could not be found", count(missing, "input"));
    ensure!(!sources.is_empty(), "there are no files in {}", messages::some_of(&folders));
    Ok(sources)
}

/// Whether this is where the runtime put the bytes of a damaged `%m` file.
pub fn is_set_aside(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "damaged")
}

pub fn warn_of_set_aside(path: &Path) {
    messages::warning(format_args!(
        "{}: the runtime set this damaged pool aside, and the runs in it are lost",
        path.display()
    ));
}

/// How a folder is searched.
#[derive(Clone, Copy, PartialEq)]
pub enum Search {
    /// All in it may be an input, so a link that leads nowhere is an error.
    Inputs,
    /// The same, but links are passed over.
    WithoutLinks,
    /// A whole project, which has folders of no interest and may well have such links.
    Project,
}

/// The files under `folder`, sorted.
pub fn walk(folder: &Path, search: Search) -> Result<Vec<PathBuf>> {
    let is_skipped = |entry: &DirEntry| {
        let name = entry.file_name();
        name.as_encoded_bytes().starts_with(TEMPORARY_PREFIX.as_bytes())
            || search == Search::Project && SKIPPED_FOLDERS.lines().any(|skipped| name == skipped)
    };
    let entries = WalkDir::new(folder).follow_links(search != Search::WithoutLinks).into_iter();
    let mut files = Vec::new();
    for entry in entries.filter_entry(|entry| entry.depth() == 0 || !is_skipped(entry)) {
        match entry {
            Ok(entry) if is_hidden_clutter(entry.file_name().as_encoded_bytes()) => {}
            Ok(entry) => files.extend(entry.file_type().is_file().then(|| entry.into_path())),
            Err(error) => match error.path().filter(|_| error.depth() > 0) {
                Some(link) if link.is_symlink() && search == Search::Project => {
                    let link = link.display();
                    messages::warning(format_args!(
                        "{link}: passed over, as it leads nowhere or in a circle"
                    ));
                }
                // A running workload may remove a folder between its listing and its reading.
                Some(path) if !path.is_symlink() && matches!(path.try_exists(), Ok(false)) => {}
                _ => return Err(error.into()),
            },
        }
    }
    files.sort_unstable_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    Ok(files)
}

fn list_entry(line: &[u8]) -> Result<(u64, PathBuf)> {
    let whole = to_path(line);
    let Some((weight, rest)) = line.split_once_str(",") else { return Ok((1, whole)) };
    // A comma may be part of the path, even after digits.
    match split_weight(line) {
        Some(weighted) if weighted.1.exists() || !whole.exists() => Ok(weighted),
        None if !whole.exists() && to_path(rest.trim_ascii()).exists() => {
            bail!("the weight {:?} is not a whole number of 1 or more", weight.as_bstr())
        }
        _ => Ok((1, whole)),
    }
}

fn split_weight(text: &[u8]) -> Option<(u64, PathBuf)> {
    let (weight, path) = text.split_once_str(",")?;
    let weight = weight.trim_ascii().to_str().ok()?.parse().ok().filter(|&weight| weight > 0)?;
    Some((weight, to_path(path.trim_ascii_start())))
}

/// No shell has seen this path, so `~/` is still in it.
fn to_path(text: &[u8]) -> PathBuf {
    match text.strip_prefix(b"~/").zip(std::env::home_dir()) {
        Some((rest, home)) => home.join(rest.to_path_lossy()),
        None => text.to_path_lossy().into_owned(),
    }
}
