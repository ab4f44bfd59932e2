//! Turns the paths that were given into files, each of which counts once.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::fs::{self, File};
use std::io::Cursor;
use std::path::{self, Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use profmill_analyzer::input::{Arrival, Buffer, Intake, Receiver};
use profmill_analyzer::{Error, Input};

use super::folders::{self, Search};
use super::messages::{self, count, some_of};
use super::own_name::is_llvm_profdata;
use super::platform::{IGNORES_CASE, RealPath, expand_wildcards};
use super::read::{self, STDIO};

/// A file or a pipe.
pub struct Source {
    pub path: PathBuf,
    pub weight: u64,
    /// `None` if it was named.
    pub found_in: Option<Arc<GivenFolder>>,
    /// Its size, if the file system has been asked already.
    pub size: Option<u64>,
    /// All that a pipe gave, since a merge may have to start again.
    pub piped: Option<Vec<u8>>,
    /// Whether a symbolic link is its last step, or any step after its folder.
    is_linked: bool,
}

/// A folder that was named.
pub struct GivenFolder {
    pub path: PathBuf,
    /// Itself, or the outermost of the other given folders that it is in.
    pub outermost: PathBuf,
    real: PathBuf,
}

impl Source {
    /// A file that the caller found in `folder`.
    pub fn found(path: &Path, size: u64, folder: &Path) -> Self {
        let folder =
            GivenFolder { path: folder.into(), outermost: folder.into(), real: folder.into() };
        Self { size: Some(size), found_in: Some(Arc::new(folder)), ..Self::named(path.into(), 1) }
    }

    /// What the caller has read from a pipe.
    pub fn piped(path: &Path, bytes: Vec<u8>) -> Self {
        Self { size: Some(bytes.len() as u64), piped: Some(bytes), ..Self::named(path.into(), 1) }
    }

    /// Bytes that came from elsewhere than a file.
    pub fn in_memory(name: PathBuf, bytes: Vec<u8>) -> Self {
        Self { size: Some(bytes.len() as u64), piped: Some(bytes), ..Self::named(name, 1) }
    }

    fn named(path: PathBuf, weight: u64) -> Self {
        Self { path, weight, found_in: None, size: None, piped: None, is_linked: false }
    }

    /// Whether it was found under the given `folder`.
    pub fn is_under(&self, folder: &Path) -> bool {
        self.found_in.as_ref().is_some_and(|own| own.path == folder || own.outermost == folder)
    }

    /// Gives it to `intake`, and returns its fate or those of its members.
    pub fn offer(
        &self,
        intake: &Intake,
        buffer: &mut Buffer,
        receiver: &dyn Receiver,
    ) -> Vec<Input> {
        // To LLVM a folder stands for its files, as if each were named.
        let folder = self.found_in.as_ref().filter(|_| !is_llvm_profdata());
        let folder = folder.map(|folder| folder.outermost.to_string_lossy());
        let path = self.path.to_string_lossy();
        let arrival = Arrival { path: &path, weight: self.weight, folder: folder.as_deref() };
        if let Some(bytes) = &self.piped {
            return intake.take(
                arrival,
                || Ok((Cursor::new(bytes), bytes.len() as u64)),
                buffer,
                receiver,
            );
        }
        let open = || {
            let file = File::open(&self.path)?;
            file.metadata().map(|metadata| (file, metadata.len()))
        };
        intake.take(arrival, || open().map_err(|cause| Error::unreadable(&cause)), buffer, receiver)
    }

    /// Its path with no link in it. `folders` remembers those of the folders of named files.
    fn resolved<'a>(&'a self, folders: &mut HashMap<&'a Path, PathBuf>) -> Option<PathBuf> {
        if self.is_linked || IGNORES_CASE && self.found_in.is_none() {
            return self.path.real_path().ok();
        }
        if let Some(folder) = &self.found_in {
            return Some(folder.real.join(self.path.strip_prefix(&folder.path).ok()?));
        }
        let parent = self.path.parent()?;
        let real = match folders.entry(parent) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(Path::new(".").join(parent).real_path().ok()?),
        };
        Some(real.join(self.path.file_name()?))
    }

    /// Of several ways to one file, the highest decides its weight: the most particular one.
    fn precedence(&self) -> (usize, bool) {
        let depth = self.found_in.as_ref().map(|folder| folder.real.components().count());
        (depth.unwrap_or(usize::MAX), !self.is_linked)
    }
}

/// The files that `paths` stand for, each with a weight of 1.
pub fn list_paths(paths: &[impl AsRef<Path>]) -> Result<Vec<Source>> {
    list(paths.iter().map(|path| (1, path.as_ref().to_owned())).collect())
}

/// Replaces each folder by the files under it, and reads each pipe.
pub fn list(given: Vec<(u64, PathBuf)>) -> Result<Vec<Source>> {
    ensure!(!given.is_empty(), "no inputs were given");
    let described = describe(given)?;
    let real_folders =
        described.iter().filter_map(|(source, real)| Some((real.clone()?, source.path.clone())));
    let real_folders: HashMap<PathBuf, PathBuf> = real_folders.collect();
    let search = if is_llvm_profdata() { Search::AsLlvm } else { Search::Usual };

    let (mut sources, may_overlap) = (Vec::new(), described.len() > 1);
    for (source, real) in described {
        let Some(real) = real else {
            sources.push(source);
            continue;
        };
        let outermost = real.ancestors().filter_map(|above| real_folders.get(above)).last();
        let outermost = outermost.unwrap_or(&source.path).clone();
        let folder = Arc::new(GivenFolder { path: source.path, outermost, real });
        sources.extend(folders::find(&folder.path, search)?.into_iter().map(|file| Source {
            found_in: Some(folder.clone()),
            is_linked: file.is_linked,
            ..Source::named(file.path, source.weight)
        }));
    }
    let mut names =
        Vec::from_iter(real_folders.values().map(|folder| folder.display().to_string()));
    names.sort();
    ensure!(!sources.is_empty(), "there are no files in {}", some_of(&names));
    let may_overlap = may_overlap || sources.iter().any(|source| source.is_linked);
    if may_overlap && search != Search::AsLlvm {
        drop_repeats(&mut sources)?;
    }
    Ok(sources)
}

/// Each path as a source and, if it is a folder, with its real path.
fn describe(given: Vec<(u64, PathBuf)>) -> Result<Vec<(Source, Option<PathBuf>)>> {
    let describe = |source: &mut Source| {
        if source.path.as_os_str() != STDIO {
            let mut metadata = fs::symlink_metadata(&source.path)?;
            source.is_linked = metadata.is_symlink();
            if source.is_linked {
                metadata = fs::metadata(&source.path)?;
            }
            if metadata.is_dir() {
                return source.path.real_path().map(Some);
            }
            source.size = metadata.is_file().then_some(metadata.len());
        }
        Ok(None)
    };
    let (mut described, mut missing) = (Vec::with_capacity(given.len()), 0);
    let named = |(weight, path)| {
        expand_wildcards(path).into_iter().map(move |path| Source::named(path, weight))
    };
    for mut source in given.into_iter().flat_map(named) {
        match describe(&mut source) {
            Ok(real) => described.push((source, real)),
            Err(cause) => {
                messages::error(format_args!("{}: {cause}", source.path.display()));
                missing += 1;
            }
        }
    }
    ensure!(missing == 0, "{} could not be found", count(missing, "input"));
    for (pipe, _) in
        described.iter_mut().filter(|(source, real)| source.size.is_none() && real.is_none())
    {
        let bytes = read::whole(&pipe.path).with_context(|| pipe.path.display().to_string())?;
        (pipe.size, pipe.piped) = (Some(bytes.len() as u64), Some(bytes));
    }
    Ok(described)
}

/// Keeps one way to each file. Only naming the file twice, by one path, counts it twice.
fn drop_repeats(sources: &mut Vec<Source>) -> Result<()> {
    let (mut folders, mut kept) = (HashMap::new(), vec![true; sources.len()]);
    let mut order = Vec::from_iter(0..sources.len());
    order.sort_by_cached_key(|&index| std::cmp::Reverse(sources[index].precedence()));
    let mut by_real_path: HashMap<_, &Source> = HashMap::with_capacity(sources.len());
    for index in order {
        let source = &sources[index];
        let Some(real) = source.piped.is_none().then(|| source.resolved(&mut folders)).flatten()
        else {
            continue;
        };
        let first = *by_real_path.entry(real.into_os_string()).or_insert(source);
        let is_named_again = || {
            source.found_in.is_none()
                && path::absolute(&source.path).ok() == path::absolute(&first.path).ok()
        };
        if std::ptr::eq(first, source) || is_named_again() {
            continue;
        }
        ensure!(
            first.precedence().0 != source.precedence().0 || first.weight == source.weight,
            "{} is reached twice, with the weights {} and {}; give it once",
            source.path.display(),
            first.weight,
            source.weight
        );
        kept[index] = false;
    }
    let mut kept = kept.into_iter();
    sources.retain(|_| kept.next() == Some(true));
    Ok(())
}
