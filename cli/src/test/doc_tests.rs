//! rustdoc deletes each doc test's program once it has run. The generic functions that were
//! instantiated for it alone are counted by mappings in that program, so those are saved first.

use std::fs::{self, File};
use std::path::Path;

use anyhow::Result;
use profmill_analyzer::record::{
    Catalog, RecordFile, RecordedFunction, Recorder, Shape, TestRecord,
};

use super::runs::Runs;
use crate::io::output;
use crate::io::random::random_name;

/// rustdoc does not say which doc test it starts, so all count as one.
pub const DOC_TESTS: &str = "doc tests";

/// The name of the program, and of the crate of a doc test that is compiled alone.
const PROGRAM: &str = "rust_out";

/// How the name of the crate of doc tests that are compiled together starts.
const BUNDLE: &str = "doctest_bundle";

const FOLDER: &str = "doc-tests";

pub fn is_program(path: &Path) -> bool {
    path.file_stem().is_some_and(|name| name == PROGRAM)
}

/// Saves the functions that were compiled for `program`, as a record of no tests.
pub fn save(program: &Path, runs: &Runs) -> Result<()> {
    let catalog = Catalog::read(vec![program.display().to_string()], |path| File::open(path))?;
    let mut record = Recorder::default().finish(&catalog);
    record.retain_functions(is_own);
    let folder = runs.folder().join(FOLDER);
    fs::create_dir_all(&folder)?;
    output::write(&folder.join(random_name()), |out| record.write(&[], out))
}

/// All that [`save`] has saved.
pub fn read(runs: &Runs) -> Result<Vec<TestRecord>> {
    let files = fs::read_dir(runs.folder().join(FOLDER)).into_iter().flatten();
    files.map(|file| Ok(RecordFile::open(&fs::read(file?.path())?)?.read()?)).collect()
}

/// The functions of `record` that were compiled for doc tests.
pub fn functions_in(record: &TestRecord) -> impl Iterator<Item = &RecordedFunction> {
    record.functions().iter().filter(|function| is_own(&function.shape))
}

/// The symbol of an instantiation names the crate that it was made in.
fn is_own(function: &Shape) -> bool {
    [PROGRAM, BUNDLE].iter().any(|name| function.name().to_text().contains(name))
}
