//! Finds each source file, decides whether it is reported on, and reads what its text tells.

use bstr::ByteSlice;
use foldhash::HashSet;
use itertools::Itertools;
use rayon::prelude::*;

use super::lines::LineCoverage;
use super::mappings::Mappings;
use super::model::{File, Function, Standing};
use super::paths::{common_folder, folder_of, is_absolute, is_under, with_separator, without_dots};
use super::project::{Ownership, Project};
use super::source::markers::Marked;
use super::source::rust_tests::{TestCode, TestModule};
use super::source::text::SourceText;
use super::source::tokens::Language;

/// The files that declare the modules of their own folder.
const MODULE_ROOTS: [&[u8]; 3] = [b"mod.rs", b"lib.rs", b"main.rs"];

/// Every file that the inputs name.
pub(super) struct Survey<'a> {
    project: &'a Project<'a>,
    /// In order of path. They have no functions yet.
    pub files: Vec<File>,
    /// For each of the mappings' paths, the index of its file.
    pub places: Vec<u32>,
    /// For each of the mappings' records, the index of its first file.
    pub homes: Vec<Option<u32>>,
    /// The folder that names start from, with its last separator.
    pub root: Vec<u8>,
    /// Whether that is the project's root.
    is_in_repository: bool,
}

/// What a file's text says of the binaries that map it.
#[derive(Default)]
pub(super) struct Evidence {
    pub is_read: bool,
    /// Its folder is there, and it is not.
    pub is_deleted: bool,
    /// The records that cannot have been compiled from it.
    pub misfits: Vec<u32>,
    /// The binaries that have another checksum for it.
    pub other_checksums: Vec<usize>,
}

impl<'a> Survey<'a> {
    pub fn new(mappings: &Mappings, imported: LineCoverage, project: &'a Project<'a>) -> Self {
        let given = mappings.paths().chain(imported.files().map(|(path, _)| path)).collect_vec();
        let located: Vec<Vec<u8>> =
            given.par_iter().with_min_len(64).map(|path| project.tree.locate(path)).collect();
        let paths = located.iter().map(Vec::as_slice).sorted_unstable().dedup().collect_vec();
        let place = |path: &Vec<u8>| paths.partition_point(|other| *other < &path[..]) as u32;
        let mut places = located.iter().map(place).collect_vec();
        let mut files = paths.iter().map(|&path| File::new(path.into())).collect_vec();
        let imported_places = places.split_off(mappings.paths.len());
        let mut has_code = vec![false; files.len()];
        for (place, lines) in imported_places.into_iter().zip(imported.0.into_values()) {
            files[place as usize].imported.add(lines);
            has_code[place as usize] = true;
        }
        let home = |record| Some(places[mappings.home_of(record)? as usize]);
        let homes: Vec<_> = mappings.records.par_iter().with_min_len(4096).map(home).collect();
        homes.iter().flatten().for_each(|&home| has_code[home as usize] = true);

        let with_code = || paths.iter().zip(&has_code).filter(|(_, has)| **has).map(|at| *at.0);
        let repository = project.root.as_deref().map(with_separator).filter(|root| {
            let mut ownership = Ownership::new(project.tree, root);
            with_code().any(|path| !ownership.is_dependency(path))
        });
        let here = project.here.as_deref().map(with_separator);
        let here = here.filter(|here| with_code().any(|path| path.starts_with(here)));
        let is_in_repository = repository.is_some();
        let root = repository.or(here).unwrap_or_else(|| common_folder(with_code()).to_vec());
        let mut survey = Self { project, files, places, homes, root, is_in_repository };
        survey.settle_standings(&paths);
        survey
    }

    fn settle_standings(&mut self, paths: &[&[u8]]) {
        let Project { tree, named, filter, keep, .. } = self.project;
        let mut ownership = Ownership::new(*tree, &self.root);
        let named: HashSet<&[u8]> = named.iter().map(Vec::as_slice).collect();
        for (file, &path) in self.files.iter_mut().zip(paths) {
            file.name_start = if path.starts_with(&self.root) { self.root.len() } else { 0 };
            file.is_in_repository = self.is_in_repository;
            let mut is_dependency = |path| self.is_in_repository && ownership.is_dependency(path);
            let mut above = path.rfind_iter("/").map(|end| &path[..end.max(1)]);
            let nearest = named.get(path).or_else(|| above.find_map(|folder| named.get(folder)));
            let is_asked_for = (named.is_empty() || nearest.is_some())
                && filter.is_none_or(|wants| wants(file.name(), path));
            // To name a dependency or a test is to want it, but not to name a folder above it.
            file.is_dependency = is_dependency(path);
            file.is_named_test = nearest
                .is_some_and(|named| is_in_tests(named.get(file.name_start..).unwrap_or(&[])));
            let is_kept = keep.dependencies || nearest.is_some_and(|named| is_dependency(named));
            file.standing = match () {
                _ if !is_asked_for => Standing::NotAskedFor,
                _ if file.is_dependency && !is_kept => Standing::Dependency,
                _ => Standing::Reported,
            };
        }
    }

    /// Reads each file that matters. `functions` has one entry for each of the mappings' records.
    pub fn read(&mut self, mappings: &Mappings, functions: &[Option<&Function>]) -> Vec<Evidence> {
        let mut defined = vec![Vec::new(); self.files.len()];
        for (record, function) in (0..).zip(functions) {
            function.inspect(|&function| defined[function.file()].push((record, function)));
        }
        let mut checksums = vec![Vec::new(); self.files.len()];
        for (index, binary) in mappings.binaries.iter().enumerate() {
            for (path, md5) in &binary.checksums {
                checksums[self.places[*path as usize] as usize].push((md5, index));
            }
        }
        let project = self.project;
        let each = self.files.par_iter_mut().zip(defined).zip(checksums);
        let read = each.map(|((file, defined), mut checksums)| {
            if file.is_dependency && file.standing != Standing::Reported {
                return Default::default();
            }
            let (language, tree) = (Language::of(&file.path), project.tree);
            let Some(text) = tree.read(&file.path).map(SourceText::new) else {
                let is_deleted = is_absolute(&file.path) && tree.exists(folder_of(&file.path));
                return (Evidence { is_deleted, ..Evidence::default() }, Vec::new());
            };
            checksums.sort_unstable();
            let others =
                checksums.chunk_by(|a, b| a.0 == b.0).filter(|same| !text.has_md5(same[0].0));
            let misfits = defined.iter().filter(|(_, one)| !text.can_be_source_of(one, language));
            let evidence = Evidence {
                is_read: true,
                is_deleted: false,
                misfits: misfits.map(|&(record, _)| record).collect(),
                other_checksums: others.flatten().map(|&(_, binary)| binary).collect(),
            };
            (evidence, read_exclusions(file, &text, project))
        });
        let (evidence, modules): (Vec<Evidence>, Vec<Vec<Vec<u8>>>) = read.unzip();
        if !project.keep.tests {
            self.leave_out_test_files(modules.concat());
        }
        evidence
    }

    /// `modules` are the paths, less `.rs`, of the test modules that the reported files declare.
    fn leave_out_test_files(&mut self, mut modules: Vec<Vec<u8>>) {
        let is_candidate = |file: &File| {
            file.standing == Standing::Reported
                && file.path.ends_with(b".rs")
                && !file.is_named_test
        };
        // A file that only declares modules has no code, so no input names it.
        let paths = self.files.iter().filter(|file| is_candidate(file)).map(File::path);
        let known: HashSet<&[u8]> = paths.clone().collect();
        let folders = paths.flat_map(|path| {
            let is_crate =
                |folder: &[u8]| folder.ends_with(b"/src") || folder.len() < self.root.len();
            let folders = path.rfind_iter("/").map(move |end| &path[..end]);
            folders.take_while_inclusive(move |folder| !is_crate(folder))
        });
        let parents = folders.unique().flat_map(|folder| {
            let inside = MODULE_ROOTS.map(|name| [folder, b"/", name].concat());
            inside.into_iter().chain([[folder, b".rs"].concat()])
        });
        let parents = parents.filter(|path| !known.contains(&path[..])).collect_vec();
        modules.par_extend(parents.par_iter().flat_map_iter(|path| {
            let text = self.project.tree.read(path).map(SourceText::new);
            module_paths(path, text.map(|text| TestCode::find(&text).modules).unwrap_or_default())
        }));

        let modules: HashSet<Vec<u8>> = modules.into_iter().collect();
        for file in self.files.iter_mut().filter(|file| is_candidate(file)) {
            let stem = &file.path[..file.path.len() - ".rs".len()];
            let mut owners = stem.find_iter("/").map(|end| &stem[..end]).chain([stem]);
            let is_own = !is_absolute(file.name());
            if owners.any(|owner| modules.contains(owner)) || (is_own && is_in_tests(file.name())) {
                file.tests = [1..=u32::MAX].into_iter().collect();
            }
        }
    }
}

/// Notes in `file` what its text leaves out, and returns the test modules that it declares.
fn read_exclusions(file: &mut File, text: &SourceText, project: &Project) -> Vec<Vec<u8>> {
    let language = Language::of(&file.path);
    file.last_line = Some(text.line_count());
    if file.standing != Standing::Reported {
        return Vec::new();
    }
    if !project.keep.marked {
        file.marked = Marked::find(text, language);
    }
    if project.keep.tests || file.is_named_test || language != Some(Language::Rust) {
        return Vec::new();
    }
    let TestCode { lines, modules } = TestCode::find(text);
    file.tests = lines;
    module_paths(&file.path, modules)
}

fn is_in_tests(name: &[u8]) -> bool {
    name.split_str("/").any(|step| step == b"tests")
}

/// Where rustc looks for the `modules` of the file at `path`, less any `.rs`.
fn module_paths(path: &[u8], modules: Vec<TestModule>) -> Vec<Vec<u8>> {
    let (folder, name) = path.split_at(folder_of(path).len());
    let stem = |path: &[u8]| path.strip_suffix(b".rs").unwrap_or(path).to_vec();
    let place = |module| match module {
        TestModule::At(own) => stem(&without_dots(&[folder, &own].concat())),
        TestModule::Named(own) if MODULE_ROOTS.contains(&name) => [folder, &own].concat(),
        TestModule::Named(own) => [stem(path), own].join(&b'/'),
    };
    modules.into_iter().map(place).collect()
}

impl Project<'_> {
    /// Whether `folder` has source of the project's own that `mappings` have functions from.
    pub fn has_own_code(&self, mappings: &Mappings, folder: &[u8]) -> bool {
        let survey = Survey::new(mappings, LineCoverage::default(), self);
        let mut files = survey.homes.iter().flatten().map(|&home| &survey.files[home as usize]);
        files.any(|file| !file.is_dependency && is_under(file.path(), folder))
    }
}
