//! Reads what `cargo test --no-run --message-format=json` says that it built.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use serde::Deserialize;

use crate::test::dep_info;
use crate::test::project::Workspace;
use crate::test::suite::Build;

#[derive(Deserialize)]
#[serde(tag = "reason", rename_all = "kebab-case")]
enum CargoMessage {
    CompilerArtifact(CargoArtifact),
    BuildScriptExecuted(serde_json::Value),
}

#[derive(Deserialize)]
struct CargoArtifact {
    package_id: String,
    target: CargoTarget,
    profile: CargoProfile,
    filenames: Vec<PathBuf>,
    executable: Option<PathBuf>,
}

#[derive(Deserialize)]
struct CargoTarget {
    name: String,
    kind: Vec<String>,
    #[serde(default)]
    doctest: bool,
}

#[derive(Deserialize)]
struct CargoProfile {
    test: bool,
}

/// What a build made besides its programs.
#[derive(Default)]
pub struct Artifacts {
    /// Each test binary, with the name that nextest has for it.
    pub labels: BTreeMap<PathBuf, String>,
    pub has_doc_tests: bool,
    /// Code of the user's that has no counters: build scripts, macros and other workspaces' crates.
    pub uncounted: Vec<PathBuf>,
}

pub fn read(messages: &[u8], workspace: &Workspace, root: &Path) -> (Build, Artifacts) {
    let (mut build, mut made, mut counted) = (Build::default(), Artifacts::default(), Vec::new());
    // Macros may print, and cargo has other messages too.
    for message in messages.split(|&byte| byte == b'\n').flat_map(serde_json::from_slice) {
        let artifact = match message {
            CargoMessage::CompilerArtifact(artifact) => artifact,
            CargoMessage::BuildScriptExecuted(output) => {
                build.set("the output of a build script", output.to_string());
                continue;
            }
        };
        let is_tool =
            artifact.is("custom-build") || (artifact.is("proc-macro") && !artifact.profile.test);
        match workspace.packages.iter().find(|package| package.id == artifact.package_id) {
            Some(package) => {
                if let Some(binary) = artifact.executable.as_ref().filter(|_| artifact.profile.test)
                {
                    made.labels.insert(binary.clone(), artifact.label(&package.name));
                }
                artifact.add_inputs(&mut build, root);
                if is_tool {
                    made.uncounted.extend(artifact.filenames.iter().cloned());
                }
                counted.push((artifact, is_tool));
            }
            None if artifact.package_id.starts_with("path+") => {
                made.uncounted.extend(artifact.filenames)
            }
            None => {
                artifact.filenames.iter().for_each(|file| build.set("a dependency", stamp(file)))
            }
        }
    }

    let tests = || counted.iter().map(|(it, _)| it).filter(|it| it.profile.test);
    let tested: HashSet<&str> = tests().map(|it| &*it.package_id).collect();
    let with_unit_tests: HashSet<&str> =
        tests().filter(|it| it.is_library()).map(|it| &*it.package_id).collect();
    made.has_doc_tests =
        counted.iter().any(|(it, _)| it.target.doctest && tested.contains(&*it.package_id));
    for (artifact, _) in
        counted.iter().filter(|(it, is_tool)| !is_tool && (it.profile.test || !it.is("example")))
    {
        // A linker leaves out what nothing calls, but a library's own tests have all of it.
        let is_whole_elsewhere = with_unit_tests.contains(&*artifact.package_id);
        let is_library = |file: &&PathBuf| match file.extension().and_then(|it| it.to_str()) {
            Some("so" | "dylib" | "dll") => true,
            extension => extension == Some("rlib") && !is_whole_elsewhere,
        };
        let libraries = artifact.filenames.iter().filter(is_library);
        build.programs.extend(artifact.executable.iter().chain(libraries).cloned());
    }
    (build, made)
}

impl CargoArtifact {
    fn is(&self, kind: &str) -> bool {
        self.target.kind.iter().any(|own| own == kind)
    }

    fn is_library(&self) -> bool {
        !["bin", "test", "bench", "example", "custom-build"].iter().any(|kind| self.is(kind))
    }

    fn label(&self, package: &str) -> String {
        let CargoTarget { name, kind, .. } = &self.target;
        match () {
            _ if self.is_library() => package.into(),
            _ if self.is("test") => format!("{package}::{name}"),
            _ => format!("{package}::{}/{name}", kind.join("-")),
        }
    }

    fn add_inputs(&self, build: &mut Build, root: &Path) {
        let Some(text) = self.filenames.iter().find_map(|file| read_dep_info(file)) else { return };
        build.inputs.extend(dep_info::inputs(&text, root));
        for (name, value) in dep_info::variables(&text) {
            // Once for each crate that reads it would make a new test binary look like a change.
            build.settings.remove(&format!("the variable {name} of {}", self.package_id));
            build.set(format!("the variable {name} of {}", self.package_id), value);
        }
    }
}

/// rustc writes `NAME-HASH.d` beside `NAME-HASH` and `libNAME-HASH.rlib`.
fn read_dep_info(file: &Path) -> Option<String> {
    let stem = file.file_stem()?.to_str()?;
    let read = |stem: &str| fs::read_to_string(file.with_file_name(format!("{stem}.d"))).ok();
    read(stem).or_else(|| read(stem.strip_prefix("lib")?))
}

/// Whole seconds are all that some caches of CI keep.
fn stamp(file: &Path) -> Option<(&Path, u64, u64)> {
    let metadata = file.metadata().ok()?;
    Some((
        file,
        metadata.len(),
        metadata.modified().ok()?.duration_since(UNIX_EPOCH).ok()?.as_secs(),
    ))
}
