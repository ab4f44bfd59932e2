use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

use anyhow::{Context, Result, bail, ensure};

use crate::commands::cov::report::ReportArgs;
use crate::io::read::STDIO;
use crate::io::{messages, output};
use crate::test::cargo::{Cargo, CargoArgs};
use crate::test::cmake::{Cmake, CmakeArgs};
use crate::test::hooks;
use crate::test::project::Project;
use crate::test::script::ScriptArgs;
use crate::test::session::{Scope, Session, Tested};
use crate::test::store::Store;
use crate::test::suite::{Grain, Suite, ToolFailure};

#[derive(clap::Args)]
pub struct Args {
    /// Run only the tests whose names contain one of these
    #[arg(value_name = "FILTER", conflicts_with = "command")]
    filters: Vec<String>,

    #[command(flatten)]
    script: ScriptArgs,

    /// Run only the tests that the edits since the last run can affect, with new and failed ones
    #[arg(long)]
    changed: bool,

    /// Print the tests that would run, and run none
    #[arg(long, conflicts_with = "command")]
    list: bool,

    /// A file or folder that no test reads, so that changing it selects none
    #[arg(long, value_name = "PATH", env = "PROFMILL_IGNORE_CHANGES", value_delimiter = ',')]
    ignore_changes: Vec<PathBuf>,

    /// What runs the tests [default: nextest if it is installed, else cargo; ctest for CMake]
    #[arg(long, value_name = "TOOL", env = "PROFMILL_RUNNER")]
    runner: Option<Runner>,

    /// In a script that is under `profmill test`: run COMMAND as the test of this name
    #[arg(long = "as", value_name = "NAME", requires = "command")]
    name: Option<String>,

    #[command(flatten)]
    cargo: CargoArgs,

    #[command(flatten)]
    cmake: CmakeArgs,

    #[command(flatten)]
    report: ReportArgs,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Runner {
    Nextest,
    Cargo,
    Ctest,
}

impl Args {
    /// Ends with the status of the tool that failed, if one did.
    pub fn run(self) -> Result<()> {
        if let Some(name) = &self.name {
            match hooks::run_as(name, &self.script.command)? {}
        }
        let (status, result) = match self.test() {
            Ok(None) => return Ok(()),
            Ok(Some(Tested { record, status })) => (status, self.report.report(record)),
            Err(error) => (
                error.downcast_ref().map_or(ExitStatus::default(), |it: &ToolFailure| it.status),
                Err(error),
            ),
        };
        if status.success() {
            return result;
        }
        match result {
            Err(error) if !output::is_closed_pipe(&error) => {
                messages::error(format_args!("{error:#}"))
            }
            _ => messages::error(format_args!("the tests failed ({status})")),
        }
        hooks::exit_as(status)
    }

    /// `None` if the tests were only listed.
    fn test(&self) -> Result<Option<Tested>> {
        let project = Project::find()?;
        let runner = self.runner(&project)?;
        let unwatched = [self.ignore_changes.clone(), self.report.output_paths()?].concat();
        let session =
            Session { project: &project, store: Store::lock(&project.folder)?, unwatched };
        let mut suite: Box<dyn Suite> = match (runner, &project.workspace) {
            _ if !self.script.command.is_empty() => {
                return session.run_script(&self.script, self.cargo.target.as_deref()).map(Some);
            }
            (Some(Runner::Ctest), _) => Box::new(Cmake::new(&project, &self.cmake, &self.filters)),
            (runner, workspace) => {
                let workspace = workspace
                    .as_ref()
                    .context("there is no Cargo.toml here or in a folder above")?;
                let grain = runner
                    .map(|it| if it == Runner::Nextest { Grain::Test } else { Grain::Binary });
                Box::new(Cargo::new(&project, workspace, &self.cargo, &self.filters, grain)?)
            }
        };
        let scope = if self.changed { Scope::Changed } else { Scope::All };
        if !self.list {
            return session.run(&mut *suite, scope).map(Some);
        }
        let tests = session.list(&mut *suite, scope)?;
        output::write(Path::new(STDIO), |out| {
            tests.iter().try_for_each(|test| writeln!(out, "{test}"))
        })?;
        Ok(None)
    }

    /// The runner, unless that is for cargo or the command to settle. It refuses options that would
    /// have no effect.
    fn runner(&self, project: &Project) -> Result<Option<Runner>> {
        let is_plain_cmake = self.cmake == CmakeArgs::default();
        if !self.script.command.is_empty() {
            ensure!(
                !self.changed,
                "--changed cannot choose among the tests of a command: leave out one of the two"
            );
            ensure!(
                is_plain_cmake && self.cargo.has_only_target(),
                "options for cargo and CMake do not reach a command: give them to the command itself"
            );
            return Ok(None);
        }
        let runner = match (self.runner, project.workspace.is_some(), project.has_cmake) {
            (Some(runner), ..) => Some(runner),
            (None, true, false) => None,
            (None, false, true) => Some(Runner::Ctest),
            (None, true, true) => bail!(
                "{} has both Cargo.toml and CMakeLists.txt: choose with --runner",
                project.root.display()
            ),
            (None, false, false) => bail!(
                "there is no cargo workspace or CMake project here: name a command, as in `profmill test -- make check`"
            ),
        };
        if runner == Some(Runner::Ctest) {
            ensure!(
                self.cargo == CargoArgs::default(),
                "options for cargo do not apply to a CMake project"
            );
        } else {
            ensure!(is_plain_cmake, "options for CMake do not apply to a cargo workspace");
        }
        Ok(runner)
    }
}
