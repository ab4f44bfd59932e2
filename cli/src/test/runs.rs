//! The folder through which tests, in processes of their own, hand over their profiles.
//!
//! | In it | Holds |
//! |---|---|
//! | `profiles/KEY-PID-SIGNATURE.profraw` | What one process of the test with this key counted |
//! | `names/KEY` | That test's name |
//! | `tries/KEY-PID` | Nothing. It is there from a test's start until it passes |
//! | `seen/KEY` | The path of a test binary that cargo started |

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use profmill_analyzer::record::Verdict;
use xxhash_rust::xxh3::xxh3_128;

/// Stands in the record for all that ran without being part of a known test.
pub const OUTSIDE: &str = "(outside any test)";

pub const PATTERN_VARIABLE: &str = "LLVM_PROFILE_FILE";

/// For programs whose counts are not wanted, such as those that a build runs.
pub const DISCARD: &str = if cfg!(windows) { "NUL" } else { "/dev/null" };

/// Tells a hook where the folder is.
const FOLDER_VARIABLE: &str = "PROFMILL_TEST_RUNS";

/// When a program's counts reach its file.
#[derive(Clone, Copy, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum Writing {
    AtExit,
    /// At once, so that a program that crashes or is killed loses none. It must be built for that.
    Continuous,
}

pub struct Runs(PathBuf);

/// One try of a test. It counts as failed unless it is told otherwise.
pub struct Try {
    marker: PathBuf,
    /// For [`PATTERN_VARIABLE`].
    pub pattern: OsString,
}

impl Runs {
    pub fn create(folder: PathBuf) -> Result<Self> {
        for part in ["profiles", "names", "tries", "seen"] {
            fs::create_dir_all(folder.join(part)).with_context(|| folder.display().to_string())?;
        }
        Ok(Self(folder))
    }

    /// The folder of the `profmill test` that this process is under, unless it is inside a test.
    pub fn inherited() -> Option<Self> {
        std::env::var_os(FOLDER_VARIABLE).map(|folder| Self(folder.into()))
    }

    /// Lets the hooks under `command` start tests.
    pub fn hand_to(&self, command: &mut std::process::Command, writing: Writing) {
        command
            .env(FOLDER_VARIABLE, &self.0)
            .env(PATTERN_VARIABLE, outside(&self.profiles(), writing));
    }

    pub fn folder(&self) -> &Path {
        &self.0
    }

    pub fn profiles(&self) -> PathBuf {
        self.0.join("profiles")
    }

    pub fn start(&self, test: &str, writing: Writing) -> Result<Try> {
        let key = key(test);
        write_once(&self.0.join("names").join(&key), test)?;
        let marker = self.0.join("tries").join(format!("{key}-{}", std::process::id()));
        write_once(&marker, "")?;
        Ok(Try { marker, pattern: pattern(&self.profiles(), &key, writing) })
    }

    pub fn note_binary(&self, binary: &Path) -> Result<()> {
        let path = binary.to_string_lossy();
        write_once(&self.0.join("seen").join(key(&path)), &path)
    }

    pub fn binaries(&self) -> Result<Vec<PathBuf>> {
        let read = |entry: io::Result<fs::DirEntry>| Ok(fs::read_to_string(entry?.path())?.into());
        fs::read_dir(self.0.join("seen"))?.map(read).collect()
    }

    /// The test that wrote `profile`.
    pub fn test_of(&self, profile: &Path) -> String {
        let name = fs::read_to_string(self.0.join("names").join(field(profile, 0)));
        name.unwrap_or_else(|_| OUTSIDE.into())
    }

    /// Each test that started, and how it ended.
    pub fn verdicts(&self) -> Result<Vec<(String, Verdict)>> {
        let paths = |part| -> io::Result<Vec<PathBuf>> {
            fs::read_dir(self.0.join(part))?.map(|entry| Ok(entry?.path())).collect()
        };
        let failed = paths("tries")?;
        let failed: std::collections::HashSet<&str> =
            failed.iter().map(|it| field(it, 0)).collect();
        let verdict = |path: &PathBuf| {
            let has_failed = failed.contains(field(path, 0));
            Ok((
                fs::read_to_string(path)?,
                if has_failed { Verdict::Failed } else { Verdict::Passed },
            ))
        };
        paths("names")?.iter().map(verdict).collect()
    }
}

impl Try {
    /// Makes `command` this test. Whatever it starts is part of it, other tests too.
    pub fn apply_to(&self, command: &mut std::process::Command) {
        command.env(PATTERN_VARIABLE, &self.pattern).env_remove(FOLDER_VARIABLE);
    }

    pub fn pass(self) -> Result<()> {
        fs::remove_file(&self.marker).with_context(|| self.marker.display().to_string())
    }
}

/// Where a program of ours writes if its test cleared the environment. It is built into the program.
pub fn strays(project_folder: &Path) -> PathBuf {
    project_folder.join("strays")
}

/// The pattern for profiles in `folder` that are of no test.
pub fn outside(folder: &Path, writing: Writing) -> OsString {
    pattern(folder, "outside", writing)
}

/// The ID of the process that wrote `profile`.
pub fn process_of(profile: &Path) -> Option<u32> {
    field(profile, 1).parse().ok()
}

/// With `%m`, each library has its own file, and the processes of a fork take turns at it.
fn pattern(folder: &Path, key: &str, writing: Writing) -> OsString {
    let continuous = if writing == Writing::Continuous { "%c" } else { "" };
    folder.join(format!("{key}-%p-%m{continuous}.profraw")).into()
}

fn key(name: &str) -> String {
    format!("{:032x}", xxh3_128(name.as_bytes()))
}

fn field(path: &Path, index: usize) -> &str {
    let name = path.file_name().and_then(|name| name.to_str());
    name.and_then(|name| name.split('-').nth(index)).unwrap_or_default()
}

fn write_once(path: &Path, text: &str) -> Result<()> {
    match File::create_new(path) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        file => file.and_then(|mut file| file.write_all(text.as_bytes())),
    }
    .with_context(|| format!("cannot write {}", path.display()))
}
