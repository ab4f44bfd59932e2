//! Any command as the tests. It does its own building, so its programs are looked for afterwards.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsString;
use std::fs::File;
use std::path::PathBuf;
use std::process::{Command, ExitStatus};

use anyhow::Result;
use profmill_analyzer::BuildId;
use profmill_analyzer::coverage::build_ids;
use profmill_analyzer::record::Recorder;
use rayon::prelude::*;
use walkdir::{DirEntry, WalkDir};

use super::cargo::environment::{Environment, TARGET};
use super::hooks::{self, Plan};
use super::project::Project;
use super::runs::{Runs, Writing};
use super::{clang, suite};
use crate::io::read;

pub fn run(
    project: &Project,
    words: &[OsString],
    target: Option<&str>,
    runs: &Runs,
) -> Result<ExitStatus> {
    let mut command = hooks::command_of(words.iter())?;
    if project.workspace.is_some() {
        let environment = Environment::new(&project.folder, target)?;
        environment.apply_to(&mut command);
        let (labels, skipped) = Default::default();
        Plan { writing: environment.writing, labels, skipped }.write(runs)?;
    } else {
        set_clang_flags(&mut command);
    }
    // The command may run programs that were not built for continuous mode.
    runs.hand_to(&mut command, Writing::AtExit);
    suite::status_of(&mut command)
}

/// Sets the variables that make, configure, CMake and Meson read, unless the compiler is not clang.
fn set_clang_flags(command: &mut Command) {
    let compilers = clang::compilers();
    let is_clang =
        |variable| std::env::var(variable).is_ok_and(|compiler| compiler.contains("clang"));
    if !["CC", "CXX"]
        .into_iter()
        .all(|it| is_clang(it) || compilers.iter().any(|(own, _)| *own == it))
    {
        return;
    }
    command.envs(compilers);
    // These programs stay in the user's own build folder, so no path of ours is built into them.
    let compile = [&["-fprofile-instr-generate"][..], &clang::COMPILE_FLAGS].concat();
    let link = [&["-fprofile-instr-generate"], clang::LINK_FLAGS].concat();
    for (variable, flags) in [("CFLAGS", &compile), ("CXXFLAGS", &compile), ("LDFLAGS", &link)] {
        let mut value = OsString::from(flags.join(" "));
        value.extend(std::env::var_os(variable).iter().flat_map(|own| [" ".as_ref(), &**own]));
        command.env(variable, value);
    }
}

/// The programs under `named` and in the project that the command built or ran.
///
/// Cargo leaves old builds behind, so of its programs only those count that ran or that it started.
pub fn programs(
    project: &Project,
    named: &[PathBuf],
    runs: &Runs,
    recorder: &Recorder,
) -> Result<Vec<PathBuf>> {
    let ran: HashSet<&BuildId> = recorder.builds().collect();
    let own = if project.workspace.is_some() {
        project.folder.join(TARGET)
    } else {
        project.root.clone()
    };
    let is_searched = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        let is_passed_over =
            name.starts_with('.') || ["incremental", "CMakeFiles"].contains(&&*name);
        entry.depth() == 0 || !(entry.path() == project.folder || is_passed_over && name != ".libs")
    };
    let entries = named
        .iter()
        .chain([&own])
        .flat_map(|it| WalkDir::new(it).into_iter().filter_entry(is_searched));
    let is_object = |path: &PathBuf| path.extension().is_some_and(|it| it == "o" || it == "obj");
    let files =
        entries.flatten().filter(|entry| entry.file_type().is_file()).map(DirEntry::into_path);
    let files: BTreeSet<PathBuf> = files.filter(|path| !is_object(path)).collect();
    let identify = |path: PathBuf| {
        let file = read::is_binary(&path).then(|| File::open(&path).ok())??;
        Some((build_ids(file).into_iter().next(), path))
    };
    let started = runs.binaries()?;
    let mut seen = HashSet::new();
    let is_wanted = |(id, path): &(Option<BuildId>, PathBuf)| {
        let has_run = id.as_ref().is_some_and(|id| ran.contains(id));
        let is_cargos = project.workspace.is_some() && path.starts_with(&own);
        (has_run || !is_cargos || started.contains(path))
            && id.clone().is_none_or(|id| seen.insert(id))
    };
    let found: Vec<_> = files.into_par_iter().filter_map(identify).collect();
    let mut found: Vec<_> = found.into_iter().filter(is_wanted).collect();
    // Where two programs disagree about a function, the first counts.
    found.sort_by_key(|(id, _)| !id.as_ref().is_some_and(|id| ran.contains(id)));
    Ok(found.into_iter().map(|(_, path)| path).collect())
}
