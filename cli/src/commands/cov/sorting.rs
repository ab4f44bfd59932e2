//! Sorts the arguments into binaries, profiles and sources.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use profmill_analyzer::Format;
use profmill_analyzer::coverage::may_have_mapping;
use rayon::prelude::*;

use crate::args::inputs;
use crate::io::messages::{self, some_of};
use crate::io::read;

#[derive(Clone, Copy, PartialEq)]
enum Sort {
    Binary,
    Raw,
    /// An indexed or text profile.
    Merged,
    Other,
}

#[derive(Default)]
pub struct Sorted {
    pub binaries: Vec<PathBuf>,
    pub profiles: Vec<PathBuf>,
    pub sources: Vec<PathBuf>,
    pub folders: Vec<Folder>,
}

/// A folder that may hold the profile's binaries.
pub struct Folder {
    pub path: PathBuf,
    pub binaries: Vec<PathBuf>,
    /// Whether it is meant as source if it holds none of them.
    pub may_be_source: bool,
}

impl Sorted {
    /// The first is the binary, and the rest are sources.
    pub fn add_as_llvm_cov(&mut self, paths: &[PathBuf]) -> Result<()> {
        for (index, path) in paths.iter().enumerate() {
            if index == 0 || sort_of(path) == Sort::Binary {
                self.add_object(path)?;
            } else {
                self.sources.push(path.clone());
            }
        }
        Ok(())
    }

    pub fn add_object(&mut self, path: &Path) -> Result<()> {
        if path.is_dir() {
            let [binaries, ..] = search(path)?;
            self.folders.push(Folder { path: path.into(), binaries, may_be_source: false });
        } else {
            self.binaries.push(path.into());
        }
        Ok(())
    }

    /// A merge often lies near the runs that it was made from, and must not be added to them.
    pub fn add_by_content(&mut self, paths: &[PathBuf]) -> Result<()> {
        let (folders, files): (Vec<&PathBuf>, Vec<_>) =
            paths.iter().partition(|path| path.is_dir());
        for path in files {
            match sort_of(path) {
                Sort::Binary => self.binaries.push(path.clone()),
                Sort::Raw | Sort::Merged => self.profiles.push(path.clone()),
                Sort::Other if path.exists() => self.sources.push(path.clone()),
                Sort::Other => bail!("{}: there is no such file or folder", path.display()),
            }
        }
        let named: HashSet<PathBuf> =
            self.profiles.iter().flat_map(|path| path.canonicalize()).collect();
        for path in folders {
            let [binaries, raw, merged] = search(path)?;
            let (taken, left) = match () {
                _ if !named.is_empty() && !binaries.is_empty() => {
                    (Vec::new(), [raw, merged].concat())
                }
                _ if raw.is_empty() => (merged, raw),
                _ => (raw, merged),
            };
            let is_named =
                |path: &PathBuf| path.canonicalize().is_ok_and(|path| named.contains(&path));
            let left: Vec<_> =
                left.iter().filter(|path| !is_named(path)).map(|path| path.display()).collect();
            if !left.is_empty() {
                messages::status(format_args!(
                    "left out so that no run counts twice, unless named: {}",
                    some_of(&left)
                ));
            }
            self.folders.push(Folder {
                path: path.clone(),
                binaries,
                may_be_source: taken.is_empty(),
            });
            self.profiles
                .extend(taken.into_iter().filter(|path| named.is_empty() || !is_named(path)));
        }
        Ok(())
    }
}

/// The binaries, raw profiles and other profiles under `folder`.
fn search(folder: &Path) -> Result<[Vec<PathBuf>; 3]> {
    let files = inputs::walk(folder, inputs::Search::Inputs)?.into_par_iter().with_min_len(64);
    let mut files: Vec<(Sort, PathBuf)> = files.map(|file| (sort_of(&file), file)).collect();
    Ok([Sort::Binary, Sort::Raw, Sort::Merged].map(|wanted| {
        files.extract_if(.., |(sort, _)| *sort == wanted).map(|(_, file)| file).collect()
    }))
}

/// A torn or empty profile is known only by its name, and must still be accounted for.
fn sort_of(path: &Path) -> Sort {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let ends_with = |end| name.trim_end_matches(".gz").ends_with(end);
    if ends_with(".profraw") || name == read::STDIO {
        return Sort::Raw;
    }
    let head = read::start(path);
    match Format::detect(&head) {
        Ok(Some(Format::Raw)) => Sort::Raw,
        Ok(Some(Format::Indexed)) => Sort::Merged,
        _ if ends_with(".profdata") || ends_with(".proftext") => Sort::Merged,
        _ if may_have_mapping(&head) => Sort::Binary,
        _ => Sort::Other,
    }
}
