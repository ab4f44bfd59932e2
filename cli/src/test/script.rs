//! Any command as the tests. It does its own building, so its programs are looked for afterwards.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;
use std::process::{Command, ExitStatus};

use anyhow::{Result, ensure};
use profmill_analyzer::BuildId;
use profmill_analyzer::record::{Catalog, Recorder};
use rayon::prelude::*;

use super::cargo::environment::{Environment, TARGET};
use super::hooks::{self, Plan};
use super::on_disk::{files_under, is_object, programs_among};
use super::project::Project;
use super::runs::{Runs, Writing};
use super::{clang, suite};
use crate::io::messages::some_of;
use crate::io::platform::RealPath;

#[derive(clap::Args)]
#[group(skip)]
pub struct ScriptArgs {
    /// A command that builds and runs the tests, in place of cargo or ctest
    #[arg(value_name = "COMMAND", last = true)]
    pub command: Vec<OsString>,

    /// A program of COMMAND's outside the project, or a folder of them
    #[arg(long, value_name = "BINARY", requires = "command")]
    object: Vec<PathBuf>,

    /// An object file that COMMAND is meant to build without counters, or a folder of them
    #[arg(long, value_name = "PATH", requires = "command")]
    without_counters: Vec<PathBuf>,
}

impl ScriptArgs {
    pub fn run(&self, project: &Project, target: Option<&str>, runs: &Runs) -> Result<ExitStatus> {
        let mut command = hooks::command_of(self.command.iter())?;
        if project.workspace.is_some() {
            let environment = Environment::new(&project.folder, target)?;
            environment.apply_to(&mut command);
            Plan { writing: environment.writing, skipped: BTreeSet::new() }.write(runs)?;
        } else {
            set_clang_flags(&mut command);
        }
        // The command may run programs that were not built for continuous mode.
        runs.hand_to(&mut command, Writing::AtExit);
        suite::status_of(&mut command)
    }

    /// Fails if the build has objects without counters, as it does after an ordinary build.
    pub fn check_objects(&self, project: &Project, catalog: &Catalog) -> Result<()> {
        if project.workspace.is_some() {
            return Ok(());
        }
        let meant: Vec<PathBuf> =
            self.without_counters.iter().flat_map(|it| it.real_path()).collect();
        let is_uncounted = catalog.is_uncounted();
        let is_missed = |path: &PathBuf| {
            is_object(path)
                && !meant.iter().any(|it| path.starts_with(it))
                && fs::read(path).is_ok_and(|bytes| is_uncounted(&bytes))
        };
        let shown =
            |path: PathBuf| path.strip_prefix(&project.root).unwrap_or(&path).display().to_string();
        let files = files_under(project, [&project.root], &[]);
        let missed: Vec<String> = files.into_par_iter().filter(is_missed).map(shown).collect();
        ensure!(
            missed.is_empty(),
            "the report would lack code that was compiled without counters, in {}: \
             clean the build and run this again, or name what is meant to have none with --without-counters",
            some_of(&missed)
        );
        Ok(())
    }

    /// The programs in the project and in each `--object` that the command built or ran.
    ///
    /// Cargo leaves old builds behind, so of its programs only those count that ran or that it started.
    pub fn programs(
        &self,
        project: &Project,
        runs: &Runs,
        recorder: &Recorder,
    ) -> Result<Vec<PathBuf>> {
        let ran: HashSet<&BuildId> = recorder.builds().collect();
        let own = if project.workspace.is_some() {
            project.folder.join(TARGET)
        } else {
            project.root.clone()
        };
        let files =
            files_under(project, self.object.iter().chain([&own]), &["incremental", "CMakeFiles"]);
        let started = runs.binaries()?;
        let mut seen = HashSet::new();
        let is_wanted = |(id, path): &(Option<BuildId>, PathBuf)| {
            let has_run = id.as_ref().is_some_and(|id| ran.contains(id));
            let is_cargos = project.workspace.is_some() && path.starts_with(&own);
            (has_run || !is_cargos || started.contains(path))
                && id.clone().is_none_or(|id| seen.insert(id))
        };
        let mut found: Vec<_> = programs_among(files).into_iter().filter(is_wanted).collect();
        // Where two programs disagree about a function, the first counts.
        found.sort_by_key(|(id, _)| !id.as_ref().is_some_and(|id| ran.contains(id)));
        Ok(found.into_iter().map(|(_, path)| path).collect())
    }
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
