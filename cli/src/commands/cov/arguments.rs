//! What each of `cov`'s arguments turned out to be for.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use profmill_analyzer::input::Content;
use profmill_analyzer::{Account, BuildId, Family, Merge, MergeOptions, Role};

use super::binaries;
use crate::args::load::{LoadArgs, ProjectInputs};
use crate::io::binary_search::{BinarySearch, Wanted, build_ids};
use crate::io::project::ProjectFile;
use crate::io::read;
use crate::io::sources::{Source, list_paths};

#[derive(Default)]
pub struct Arguments {
    pub merge: Merge,
    pub account: Account,
    /// The binaries that were named.
    pub binaries: Vec<ProjectFile>,
    /// The source files that were named.
    pub sources: Vec<PathBuf>,
    /// The lcov files that were named.
    pub lcov_files: Vec<ProjectFile>,
    pub folders: Vec<Folder>,
    /// The files that had counts, which were taken or lost.
    counted: Vec<Source>,
}

/// A folder or an archive, which may hold the profile's binaries.
pub struct Folder {
    pub path: PathBuf,
    /// The binaries, source files and lcov files in it.
    pub files: Vec<ProjectFile>,
    /// Whether it can be meant as source, if it holds none of those binaries.
    pub may_be_source: bool,
    /// Whether it holds profiles.
    pub has_counts: bool,
}

impl Arguments {
    /// Takes binaries, profiles and source, in any mix.
    pub fn by_content(paths: &[PathBuf], options: &MergeOptions, load: &LoadArgs) -> Result<Self> {
        if paths.is_empty() {
            return Ok(Self::default());
        }
        Self::read(paths, &[Family::Counters], options, load)
    }

    /// As llvm-cov has it, the first of `paths` is a binary and the rest are source. No profile is
    /// taken from them.
    pub fn as_llvm_cov(paths: &[PathBuf], load: &LoadArgs) -> Result<Self> {
        let is_binary = |path: &Path| matches!(read::sniff(path), Some(Content::Binary(_)));
        let (binaries, sources): (Vec<_>, Vec<_>) =
            paths.iter().enumerate().partition(|&(index, path)| index == 0 || is_binary(path));
        let sources = sources.into_iter().map(|(_, path)| path.clone()).collect();
        let mut arguments = Self { sources, ..Self::default() };
        arguments.add_objects(
            &Vec::from_iter(binaries.into_iter().map(|(_, path)| path.clone())),
            load,
        )?;
        Ok(arguments)
    }

    /// Adds binaries, and folders or archives of them.
    pub fn add_objects(&mut self, paths: &[PathBuf], load: &LoadArgs) -> Result<()> {
        let has_several = |path: &PathBuf| {
            path.is_dir() || matches!(read::sniff(path), Some(Content::Archive(_)))
        };
        let (folders, files): (Vec<_>, Vec<_>) = paths.iter().cloned().partition(has_several);
        // Whatever these are, reading them as binaries gives the error that llvm-cov's callers expect.
        self.binaries.extend(files.into_iter().map(|path| ProjectFile::named(Role::Binary, path)));
        if !folders.is_empty() {
            let found = Self::read(&folders, &[], &MergeOptions::default(), load)?;
            if let Some((input, error)) = found.account.rejected().next() {
                return Err(anyhow::Error::from(error.clone()).context(input.path.clone()));
            }
            self.folders
                .extend(found.folders.into_iter().map(|it| Folder { may_be_source: false, ..it }));
        }
        Ok(())
    }

    /// Adds the binary of each build that ran, unless it was given.
    pub fn find_binaries(&mut self, search: &BinarySearch) -> Result<()> {
        let found = self.folders.iter().flat_map(|folder| &folder.files);
        let given = self.binaries.iter().chain(found).filter(|file| file.role == Role::Binary);
        let given: HashSet<BuildId> = given.flat_map(|file| build_ids(&file.path)).collect();
        let ran: BTreeSet<&BuildId> =
            self.account.merged().flat_map(|(_, it)| &it.builds).collect();
        for id in ran.into_iter().filter(|id| !given.contains(id)) {
            let path = search.find(id, Wanted::Executable, binaries::with_mapping)?;
            self.binaries.extend(path.map(|path| ProjectFile::named(Role::Binary, path)));
        }
        Ok(())
    }

    /// Takes the profiles from `paths` alone.
    pub fn set_profiles(
        &mut self,
        paths: &[PathBuf],
        options: &MergeOptions,
        load: &LoadArgs,
    ) -> Result<()> {
        let (merge, inputs) = load.merge(&list_paths(paths)?, &[Family::Counters], options)?;
        (self.account, self.merge) = (merge.account(inputs), merge);
        Ok(())
    }

    /// Whether any profile is from somewhere else than `folders`.
    pub fn has_counts_outside(&self, folders: &[PathBuf]) -> bool {
        self.counted.iter().any(|source| !is_in(source, folders))
    }

    /// Merges again without the profiles in `source_folders`, unless there are no others, and
    /// returns their paths. A program that is run by hand leaves one wherever it starts.
    pub fn leave_out_strays(
        &mut self,
        source_folders: &[PathBuf],
        options: &MergeOptions,
        load: &LoadArgs,
    ) -> Result<Vec<String>> {
        if !self.has_counts_outside(source_folders) {
            return Ok(Vec::new());
        }
        let strays = self.counted.extract_if(.., |source| is_in(source, source_folders));
        let strays = Vec::from_iter(strays.map(|source| source.path.display().to_string()));
        if !strays.is_empty() {
            let ProjectInputs { merge, account, .. } =
                load.project(&self.counted, &[Family::Counters], options)?;
            (self.merge, self.account) = (merge, account);
        }
        Ok(strays)
    }

    fn read(
        paths: &[PathBuf],
        families: &'static [Family],
        options: &MergeOptions,
        load: &LoadArgs,
    ) -> Result<Self> {
        let sources = list_paths(paths)?;
        let ProjectInputs { merge, account, files, has_counts } =
            load.project(&sources, families, options)?;
        let mut arguments = Self { merge, account, ..Self::default() };
        for path in paths.iter().filter(|path| path.is_dir()) {
            let mut own =
                sources.iter().zip(&has_counts).filter(|(source, _)| source.is_under(path));
            let has_counts = own.any(|(_, &has_counts)| has_counts);
            arguments.folders.push(Folder {
                path: path.clone(),
                files: Vec::new(),
                may_be_source: true,
                has_counts,
            });
        }
        for file in files {
            let source = &sources[file.source];
            match (&source.found_in, file.role) {
                (Some(folder), _) => arguments.folder(&folder.path).files.push(file),
                (None, _) if file.label != source.path.to_string_lossy() => {
                    arguments.folder(&source.path).files.push(file)
                }
                (None, Role::Binary) => arguments.binaries.push(file),
                // One that is empty, damaged or in UTF-16 is known by its name.
                (None, role) if role == Role::Lcov || is_named_as_lcov(&source.path) => {
                    arguments.lcov_files.push(file)
                }
                (None, _) => arguments.sources.push(source.path.clone()),
            }
        }
        let counted = sources.into_iter().zip(has_counts).filter(|(_, has_counts)| *has_counts);
        arguments.counted = counted.map(|(source, _)| source).collect();
        Ok(arguments)
    }

    fn folder(&mut self, path: &Path) -> &mut Folder {
        let known = self.folders.iter().rposition(|folder| folder.path == path);
        let index = known.unwrap_or_else(|| {
            self.folders.push(Folder {
                path: path.into(),
                files: Vec::new(),
                may_be_source: false,
                has_counts: false,
            });
            self.folders.len() - 1
        });
        &mut self.folders[index]
    }
}

/// Whether one of `folders` is the innermost given folder that `source` was found in.
fn is_in(source: &Source, folders: &[PathBuf]) -> bool {
    source.found_in.as_ref().is_some_and(|folder| folders.contains(&folder.path))
}

fn is_named_as_lcov(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "info" || extension == "lcov")
}
