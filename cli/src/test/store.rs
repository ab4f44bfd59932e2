//! Keeps the last record whole.
//!
//! Each run has a numbered folder. Its record is written there last, so the newest folder that has
//! one is the last run that ended.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use bstr::ByteSlice;
use profmill_analyzer::record::{Catalog, RecordFile, TestRecord};

use super::changed::Earlier;
use super::changed::baseline::Baseline;
use super::project::Project;
use super::runs::{self, Runs};
use crate::io::{lock, output};

const RECORDS: &str = "records";
const RECORD: &str = "tests.record";

/// Keeps the folder out of backups, out of reports and out of the search for edits.
const CACHE_TAG: &str = "Signature: 8a477f597d28d172789f06886806bc55\n";

/// Our folder, which no other `profmill test` uses meanwhile.
pub struct Store {
    folder: PathBuf,
    _lock: File,
}

/// The record of a run that ended.
pub struct LastRecord {
    folder: PathBuf,
}

/// The folder of the run that is going on.
pub struct NextRecord {
    folder: PathBuf,
    pub runs: Runs,
}

impl Store {
    pub fn lock(folder: &Path) -> Result<Self> {
        let shown = folder.display();
        ensure!(
            folder.to_str().is_some_and(|path| !path.contains('%')),
            "{shown} cannot be part of a profile's name, which must be text without a %: \
             set PROFMILL_BUILD_DIR to another folder"
        );
        let is_ours = folder.join(RECORDS).is_dir();
        ensure!(
            is_ours || fs::read_dir(folder).map_or(true, |mut files| files.next().is_none()),
            "{shown} holds other files: set PROFMILL_BUILD_DIR to a new or empty folder"
        );
        let lock = || -> Result<File> {
            fs::create_dir_all(folder.join(RECORDS))?;
            let lock = lock::wait_for(folder, format_args!("another `profmill test` in {shown}"))?;
            fs::write(folder.join(".gitignore"), "*\n")?;
            fs::write(folder.join("CACHEDIR.TAG"), CACHE_TAG)?;
            Ok(lock)
        };
        Ok(Self { folder: folder.into(), _lock: lock().with_context(|| shown.to_string())? })
    }

    /// Starts a run, with no profile of any earlier one in sight.
    pub fn begin(&self) -> Result<NextRecord> {
        let earlier = numbered(&self.folder);
        let number = earlier.last().map_or(1, |(number, _)| number + 1);
        let folder = self.folder.join(RECORDS).join(number.to_string());
        let runs = Runs::create(folder.join("runs"))?;
        for (_, unfinished) in earlier.iter().filter(|(_, folder)| !folder.join(RECORD).exists()) {
            // The tests of a run that was killed may still be writing there.
            _ = fs::remove_dir_all(unfinished);
        }
        let strays = runs::strays(&self.folder);
        _ = fs::remove_dir_all(&strays);
        fs::create_dir_all(&strays).with_context(|| strays.display().to_string())?;
        Ok(NextRecord { folder, runs })
    }

    /// Makes `record` the last one. A command of the user's has no `baseline`.
    pub fn publish(
        &self,
        next: NextRecord,
        record: &TestRecord,
        baseline: Option<&Baseline>,
    ) -> Result<()> {
        let notes = serde_json::to_vec(&baseline)?;
        output::write(&next.folder.join(RECORD), |out| record.write(&notes, out))?;
        let earlier = numbered(&self.folder).into_iter().map(|(_, folder)| folder);
        for spent in earlier.filter(|it| *it != next.folder).chain([next.runs.folder().into()]) {
            // What stays is removed by the next run.
            _ = fs::remove_dir_all(spent);
        }
        Ok(())
    }
}

/// Reads `programs`, and notes the text that their source has now.
pub fn catalog(programs: &[PathBuf]) -> Result<Catalog> {
    catalog_after(None, programs)
}

/// The same, but a file that was edited since the `earlier` catalog still shows as edited.
pub fn catalog_after(earlier: Option<Catalog>, programs: &[PathBuf]) -> Result<Catalog> {
    let mut catalog = Catalog::read(labels(programs), |path| File::open(path))?;
    if let Some(earlier) = earlier {
        catalog.keep_sources_of(earlier);
    }
    catalog.note_sources(|path| fs::read(path.to_path_lossy()).ok());
    Ok(catalog)
}

impl LastRecord {
    /// The record of the project that the current folder is in, if it has one.
    pub fn find() -> Result<Option<Self>> {
        Self::in_folder(&Project::find_folder()?)
    }

    /// The same, for a command that cannot do without.
    pub fn of_project() -> Result<Self> {
        Self::find()?.context(
            "no binary or profile was given, and there is no record of this project's tests: \
             run `profmill test`, or name binaries and profiles",
        )
    }

    pub fn in_folder(project_folder: &Path) -> Result<Option<Self>> {
        let mut folders = numbered(project_folder).into_iter().map(|(_, folder)| folder);
        let Some(folder) = folders.rfind(|folder| folder.join(RECORD).exists()) else {
            return Ok(None);
        };
        Ok(Some(Self { folder }))
    }

    pub fn path(&self) -> PathBuf {
        self.folder.join(RECORD)
    }

    /// Opens the file for `read`.
    pub fn read<T>(&self, read: impl FnOnce(RecordFile) -> Result<T>) -> Result<T> {
        let path = self.path();
        let bytes = fs::read(&path).with_context(|| path.display().to_string())?;
        let file = RecordFile::open(&bytes).with_context(|| {
            format!("{} cannot be read, and `profmill test` makes a new one", path.display())
        });
        read(file?)
    }

    pub fn with_baseline(&self) -> Result<Earlier> {
        self.read(|file| {
            let baseline: Option<Baseline> = serde_json::from_slice(&file.notes()?)?;
            Ok(Earlier {
                baseline: baseline.context("the last record is of a command of your own")?,
                record: file.read()?,
            })
        })
    }
}

fn labels(programs: &[PathBuf]) -> Vec<String> {
    programs.iter().map(|path| path.display().to_string()).collect()
}

/// The folders of runs, oldest first.
fn numbered(project_folder: &Path) -> Vec<(u64, PathBuf)> {
    let entries = fs::read_dir(project_folder.join(RECORDS)).into_iter().flatten().flatten();
    let number =
        |entry: fs::DirEntry| Some((entry.file_name().to_str()?.parse().ok()?, entry.path()));
    let mut folders: Vec<_> = entries.filter_map(number).collect();
    folders.sort_unstable();
    folders
}
