//! The programs that were tested, and their functions.

use std::io::{self, Read, Seek};
use std::sync::Arc;

use foldhash::fast::RandomState;
use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;
use itertools::Itertools;
use md5::{Digest, Md5};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::binary::build_id::BuildId;
use crate::coverage::shape::{Shape, SourceSums};
use crate::coverage::{Mapping, Mappings, build_ids};
use crate::error::{Cause, Error, Result, error};

/// Each binary that is being read holds its sections in memory.
const BINARIES_AT_ONCE: usize = 8;

/// An executable, a shared library or an archive.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Program {
    /// Where it was built.
    pub path: String,
    /// Its build ID in hex, if its linker made one.
    pub id: Option<String>,
    /// Whether it has a coverage mapping.
    pub is_mapped: bool,
}

/// The MD5 of a function's name, and its hash: all that a profile says of which function it is.
pub(super) type Key = (u64, u64);

/// Every distinct function of some programs.
pub struct Catalog {
    pub(super) programs: Vec<Program>,
    /// Each with the index of the first program that has it.
    pub(super) shapes: IndexMap<Shape, usize, RandomState>,
    by_key: HashMap<Key, Vec<usize>>,
    /// Which function a program means by a key that several have, as small `main`s do.
    namesakes: HashMap<(usize, Key), usize>,
    pub(super) checksums: SourceSums,
}

impl Catalog {
    /// Reads the programs at `paths`, which `open` opens.
    ///
    /// # Errors
    ///
    /// If a program cannot be opened or is damaged. The error names it.
    pub fn read<R: Read + Seek>(
        paths: Vec<String>,
        open: impl Fn(&str) -> io::Result<R> + Sync,
    ) -> Result<Self> {
        let read = |mappings: &Mappings, path: &String| -> Result<(Program, Mapping)> {
            let mut file = open(path).map_err(|cause| error!(Unreadable, "{path}: {cause}"))?;
            let id = build_ids(&mut file).first().map(ToString::to_string);
            let (mapping, is_mapped) = match mappings.read(file) {
                Ok(mapping) => (mapping, true),
                Err(error) if error.cause() == Cause::NoMapping => (Mapping::default(), false),
                Err(error) => return Err(Error::new(error.cause(), format!("{path}: {error}"))),
            };
            Ok((Program { path: path.clone(), id, is_mapped }, mapping))
        };
        let (mut mappings, mut programs) = (Mappings::default(), Vec::new());
        for batch in paths.chunks(rayon::current_num_threads().min(BINARIES_AT_ONCE)) {
            let batch: Result<Vec<_>> =
                batch.par_iter().map(|path| read(&mappings, path)).collect();
            for (program, mapping) in batch? {
                mappings.add(program.path.clone(), mapping);
                programs.push(program);
            }
        }
        let (mut shapes, mut of_record) = (IndexMap::default(), Vec::new());
        for (program, shape) in mappings.shapes()? {
            let entry = shapes.entry(shape);
            of_record.push(entry.index());
            entry.or_insert(program);
        }
        let by_key = by_key(&shapes);
        let shared: HashSet<usize> =
            by_key.values().filter(|all| all.len() > 1).flatten().copied().collect();
        let owned = mappings.owners().map(|(program, record)| (program, of_record[record]));
        let namesakes = owned.filter(|(_, shape)| shared.contains(shape));
        let namesakes = namesakes
            .map(|(program, shape)| ((program, key(&shapes.keys()[shape])), shape))
            .collect();
        let mut catalog =
            Self { programs, shapes, by_key, namesakes, checksums: mappings.source_sums() };
        let files: HashSet<Arc<[u8]>> = catalog.files().cloned().collect();
        catalog.checksums.retain(|path, _| files.contains(path));
        Ok(catalog)
    }

    /// Notes the text that each source file has now, unless a program says what it had. A report
    /// can then tell that it has been edited.
    pub fn note_sources(&mut self, read: impl Fn(&[u8]) -> Option<Vec<u8>> + Sync) {
        let files: HashSet<&Arc<[u8]>> =
            self.files().filter(|it| !self.checksums.contains_key(*it)).collect();
        let sum = |path: &Arc<[u8]>| Some((path.clone(), Md5::digest(read(path)?).into()));
        let sums: Vec<_> = Vec::from_iter(files).into_par_iter().filter_map(sum).collect();
        self.checksums.extend(sums);
    }

    /// Takes over what `earlier` knows of the source files' text, unless a program says otherwise.
    pub fn keep_sources_of(&mut self, earlier: Self) {
        let own = std::mem::replace(&mut self.checksums, earlier.checksums);
        self.checksums.extend(own);
    }

    /// Adds those of `shapes` that are further instantiations of its functions, from programs that
    /// are gone by the time that they could be read.
    pub fn add_instantiations<'a>(&mut self, shapes: impl Iterator<Item = &'a Shape>) {
        let new: HashSet<&Shape> = shapes.filter(|shape| !self.has(shape)).collect();
        let files: HashSet<&[u8]> = new.iter().flat_map(|shape| shape.files()).collect();
        let near =
            self.shapes.iter().filter(|(shape, _)| shape.files().any(|file| files.contains(file)));
        let start = |shape: &Shape| shape.extent().map(|at| (at.file.to_vec(), at.start));
        let known: HashMap<_, usize> =
            near.filter_map(|(shape, &program)| Some((start(shape)?, program))).collect();
        for shape in new.into_iter().sorted_by_key(|shape| (&shape.name, shape.hash)) {
            if let Some(&program) = start(shape).and_then(|start| known.get(&start)) {
                self.shapes.insert(shape.clone(), program);
            }
        }
        self.by_key = by_key(&self.shapes);
    }

    /// The programs, in the order given.
    pub fn programs(&self) -> &[Program] {
        &self.programs
    }

    /// Whether one of the programs is this build.
    pub fn has_build(&self, build: &BuildId) -> bool {
        let id = Some(build.to_string());
        self.programs.iter().any(|program| program.id == id)
    }

    /// Every function.
    pub fn shapes(&self) -> impl Iterator<Item = &Shape> + Clone {
        self.shapes.keys()
    }

    /// Whether some program has this very function, at the same place in its source.
    pub fn has(&self, shape: &Shape) -> bool {
        self.shapes.contains_key(shape)
    }

    fn files(&self) -> impl Iterator<Item = &Arc<[u8]>> {
        self.shapes.keys().flat_map(|shape| &shape.files)
    }

    /// The index of the function that a run of `program` means by `key`, unless that is in doubt.
    pub(super) fn find(&self, program: Option<usize>, key: Key) -> Option<usize> {
        match self.by_key.get(&key)?[..] {
            [only] => Some(only),
            _ => self.namesakes.get(&(program?, key)).copied(),
        }
    }
}

fn key(shape: &Shape) -> Key {
    (shape.name.md5(), shape.hash)
}

fn by_key(shapes: &IndexMap<Shape, usize, RandomState>) -> HashMap<Key, Vec<usize>> {
    let mut by_key: HashMap<Key, Vec<usize>> = HashMap::default();
    for (index, shape) in shapes.keys().enumerate() {
        by_key.entry(key(shape)).or_default().push(index);
    }
    for namesakes in by_key.values_mut().filter(|namesakes| namesakes.len() > 1) {
        namesakes.retain(|&index| shapes.keys()[index].uses_counters());
    }
    by_key
}
