//! The folder through which tests, in processes of their own, hand over their profiles.
//!
//! | In it | Holds |
//! |---|---|
//! | `tries/KEY` | The name of a test that has started, and a NUL once this try has passed |
//! | `profiles/KEY-PID-SIGNATURE.profraw` | What one process of that try counted |
//! | `labels/BINARY` | The name that the tests of a known test binary start with |
//! | `seen/KEY` | The path of another test binary that cargo started |
//!
//! `cargo/linked_in.rs` writes there too.

use std::collections::BTreeMap;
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

/// Ends the file of a try that has passed.
const PASSED: &str = "\0";

pub struct Runs(PathBuf);

/// One try of a test. It counts as failed unless it is told otherwise.
pub struct Try {
    path: PathBuf,
    /// For [`PATTERN_VARIABLE`].
    pub pattern: OsString,
}

impl Runs {
    pub fn create(folder: PathBuf) -> Result<Self> {
        for part in ["tries", "profiles", "labels", "seen"] {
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
        let folder = self.0.join("tries");
        let create = || -> Result<PathBuf> {
            let (mut file, path) = tempfile::NamedTempFile::with_prefix_in("", &folder)?.keep()?;
            file.write_all(test.as_bytes())?;
            Ok(path)
        };
        let path = create().with_context(|| format!("cannot write in {}", folder.display()))?;
        Ok(Try { pattern: pattern(&self.profiles(), field(&path, 0), writing), path })
    }

    pub fn set_label(&self, binary: &Path, label: &str) -> Result<()> {
        write(&self.label_path(binary), label)
    }

    pub fn label(&self, binary: &Path) -> Option<String> {
        fs::read_to_string(self.label_path(binary)).ok()
    }

    fn label_path(&self, binary: &Path) -> PathBuf {
        self.0.join("labels").join(binary.file_name().unwrap_or_default())
    }

    pub fn note_binary(&self, binary: &Path) -> Result<()> {
        let path = binary.to_string_lossy();
        write(&self.0.join("seen").join(format!("{:x}", xxh3_128(path.as_bytes()))), &path)
    }

    pub fn binaries(&self) -> Result<Vec<PathBuf>> {
        let read = |entry: io::Result<fs::DirEntry>| Ok(fs::read_to_string(entry?.path())?.into());
        fs::read_dir(self.0.join("seen"))?.map(read).collect()
    }

    /// The test that wrote `profile`.
    pub fn test_of(&self, profile: &Path) -> String {
        read_try(&self.0.join("tries").join(field(profile, 0))).map_or(OUTSIDE.into(), |it| it.0)
    }

    /// Each test that started, and how it ended.
    pub fn verdicts(&self) -> Result<BTreeMap<String, Verdict>> {
        let mut verdicts = BTreeMap::new();
        for entry in fs::read_dir(self.0.join("tries"))? {
            let (test, verdict) = read_try(&entry?.path())?;
            let so_far = verdicts.entry(test).or_insert(verdict);
            if verdict == Verdict::Failed {
                *so_far = verdict;
            }
        }
        Ok(verdicts)
    }

    /// For a tool that says that some test failed. If each seemed to pass, it could be any.
    pub fn blame_all_unless_one_failed(&self) -> Result<()> {
        let verdicts = self.verdicts()?;
        if verdicts.values().all(|&verdict| verdict == Verdict::Passed) {
            verdicts.keys().try_for_each(|test| self.start(test, Writing::AtExit).map(drop))?;
        }
        Ok(())
    }
}

fn read_try(path: &Path) -> io::Result<(String, Verdict)> {
    let text = fs::read_to_string(path)?;
    Ok(match text.strip_suffix(PASSED) {
        Some(test) => (test.into(), Verdict::Passed),
        None => (text, Verdict::Failed),
    })
}

impl Try {
    /// Makes `command` this test. Whatever it starts is part of it, other tests too.
    pub fn apply_to(&self, command: &mut std::process::Command) {
        command.env(PATTERN_VARIABLE, &self.pattern).env_remove(FOLDER_VARIABLE);
    }

    pub fn pass(self) -> Result<()> {
        let mut file = File::options().append(true).open(&self.path)?;
        file.write_all(PASSED.as_bytes()).with_context(|| self.path.display().to_string())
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

fn field(path: &Path, index: usize) -> &str {
    let name = path.file_name().and_then(|name| name.to_str());
    name.and_then(|name| name.split('-').nth(index)).unwrap_or_default()
}

fn write(path: &Path, text: &str) -> Result<()> {
    fs::write(path, text).with_context(|| format!("cannot write {}", path.display()))
}
