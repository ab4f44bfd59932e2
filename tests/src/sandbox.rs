use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use profmill_analyzer::ProfileFile;
use tempfile::TempDir;

use crate::{command_folder, root, tools_dir};

/// A scratch folder in which shell commands run as a user would type them. `profmill` and the
/// project's tools are on the `PATH`, and `$PROGRAMS` is the folder of test programs.
pub struct Sandbox(TempDir);

#[derive(Debug)]
pub struct Outcome {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Default for Sandbox {
    fn default() -> Self {
        // Tests may count on the command being built from here on.
        command_folder();
        Self(TempDir::new().expect("a scratch folder"))
    }
}

impl Sandbox {
    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().expect("a file in the sandbox")).expect("a folder");
        fs::write(path, contents).expect("a writable sandbox");
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    #[track_caller]
    pub fn json(&self, name: &str) -> serde_json::Value {
        serde_json::from_slice(&self.read(name)).expect("valid JSON")
    }

    #[track_caller]
    pub fn profile(&self, name: &str) -> ProfileFile {
        profmill_analyzer::read(&self.read(name), Vec::new())
            .unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    /// The command that runs `script`, stopping at the first failure.
    pub fn command(&self, script: &str) -> Command {
        let inherited = std::env::var_os("PATH").unwrap_or_default();
        let first = [command_folder().into(), tools_dir().join("bin")];
        let path = std::env::join_paths(first.into_iter().chain(std::env::split_paths(&inherited)));
        let mut command = Command::new("bash");
        command
            .args(["-e", "-o", "pipefail", "-c", script])
            .current_dir(self.0.path())
            .stdin(Stdio::null());
        command
            .env("PATH", path.expect("a valid PATH"))
            .env("PROGRAMS", root().join("tests/programs"));
        for (name, _) in std::env::vars_os() {
            if name.to_str().is_some_and(|name| name.starts_with("PROFMILL_")) {
                command.env_remove(name);
            }
        }
        // Under `profmill test`, this is how a test gets the counts of the commands that it starts.
        if !cfg!(coverage) {
            command.env_remove("LLVM_PROFILE_FILE");
        }
        command
    }

    pub fn try_run(&self, script: &str) -> Outcome {
        let output = self.command(script).output().expect("bash runs");
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Outcome {
            code: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }

    /// Runs `script`, which must succeed.
    #[track_caller]
    pub fn run(&self, script: &str) -> Outcome {
        let outcome = self.try_run(script);
        assert_eq!(outcome.code, Some(0), "{script}\n{}{}", outcome.stdout, outcome.stderr);
        outcome
    }

    /// Runs `script`, which must exit with 1 and say each of `expected` on stderr.
    #[track_caller]
    pub fn fails(&self, script: &str, expected: &[&str]) -> Outcome {
        let outcome = self.try_run(script);
        assert_eq!(outcome.code, Some(1), "{script}\n{}{}", outcome.stdout, outcome.stderr);
        outcome.says(expected);
        outcome
    }
}

impl Outcome {
    /// Checks that stderr has each of `expected`.
    #[track_caller]
    pub fn says(&self, expected: &[&str]) {
        // The command for Windows has backslashes in its paths.
        let with_slashes = self.stderr.replace('\\', "/");
        for text in expected {
            let is_there = self.stderr.contains(text) || with_slashes.contains(text);
            assert!(is_there, "{text:?} is not in:\n{}", self.stderr);
        }
    }
}
