//! The tests of a cargo workspace, under nextest or `cargo test`.

mod artifacts;
pub mod environment;
mod nextest;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::{Command, ExitStatus};

use anyhow::Result;

use self::artifacts::Artifacts;
use self::environment::{Environment, TARGET};
use super::doc_tests::DOC_TESTS;
use super::hooks::Plan;
use super::on_disk;
use super::project::{self, Project, Workspace};
use super::runs::Runs;
use super::suite::{self, Build, Choice, Grain, Listed, Suite};

/// Past this many bytes of filters, the command line could be too long, and all tests run.
const MOST_FILTER_BYTES: usize = 1 << 20;

const DOUBLE_SPAWN: &str = "NEXTEST_DOUBLE_SPAWN";

/// nextest's exit code when tests have failed.
const TESTS_FAILED: i32 = 100;

#[derive(clap::Args, Default, PartialEq)]
#[group(skip)]
#[command(next_help_heading = "Cargo")]
pub struct CargoArgs {
    /// Test this package
    #[arg(long, short, value_name = "SPEC")]
    package: Vec<String>,

    /// Test every package of the workspace
    #[arg(long)]
    workspace: bool,

    /// With --workspace, leave out this package
    #[arg(long, value_name = "SPEC")]
    exclude_package: Vec<String>,

    /// Turn on these features
    #[arg(long, short = 'F', value_name = "FEATURES")]
    features: Vec<String>,

    /// Turn on every feature
    #[arg(long)]
    all_features: bool,

    /// Turn off the default features
    #[arg(long)]
    no_default_features: bool,

    /// Build with the release profile
    #[arg(long)]
    release: bool,

    /// Build with this cargo profile
    #[arg(long, value_name = "NAME")]
    profile: Option<String>,

    /// Build for this target
    #[arg(long, value_name = "TRIPLE")]
    pub target: Option<String>,

    /// Run the library's unit tests alone
    #[arg(long)]
    lib: bool,

    /// Run this integration test alone
    #[arg(long, value_name = "NAME")]
    test: Vec<String>,

    /// Run all tests but doc tests
    #[arg(long)]
    tests: bool,

    /// Fail if Cargo.lock would change
    #[arg(long)]
    locked: bool,

    /// Use no network
    #[arg(long)]
    offline: bool,
}

impl CargoArgs {
    /// These arguments for a tool whose option for cargo's profile is `profile`.
    fn words(&self, profile: &str) -> Vec<String> {
        let switches = [
            ("workspace", self.workspace),
            ("all-features", self.all_features),
            ("no-default-features", self.no_default_features),
            ("release", self.release),
            ("lib", self.lib),
            ("tests", self.tests),
            ("locked", self.locked),
            ("offline", self.offline),
        ];
        let options = [
            ("package", &self.package[..]),
            ("exclude", &self.exclude_package),
            ("features", &self.features),
            (profile, self.profile.as_slice()),
            ("target", self.target.as_slice()),
            ("test", &self.test),
        ];
        let switches =
            switches.iter().filter(|(_, is_on)| *is_on).map(|(name, _)| format!("--{name}"));
        let options = options
            .iter()
            .flat_map(|(name, all)| all.iter().map(move |value| format!("--{name}={value}")));
        switches.chain(options).collect()
    }

    pub fn has_only_target(&self) -> bool {
        *self == Self { target: self.target.clone(), ..Self::default() }
    }

    fn names_targets(&self) -> bool {
        self.lib || self.tests || !self.test.is_empty()
    }
}

pub struct Cargo<'a> {
    project: &'a Project,
    workspace: &'a Workspace,
    args: &'a CargoArgs,
    filters: &'a [String],
    environment: Environment,
    grain: Grain,
    artifacts: Artifacts,
}

impl<'a> Cargo<'a> {
    /// Without a `grain`, it is each test where nextest is installed.
    pub fn new(
        project: &'a Project,
        workspace: &'a Workspace,
        args: &'a CargoArgs,
        filters: &'a [String],
        grain: Option<Grain>,
    ) -> Result<Self> {
        let environment = Environment::new(&project.folder, args.target.as_deref())?;
        let grain =
            grain.unwrap_or(if environment.has_nextest { Grain::Test } else { Grain::Binary });
        Ok(Self {
            project,
            workspace,
            args,
            filters,
            environment,
            grain,
            artifacts: Artifacts::default(),
        })
    }

    fn cargo_test(&self) -> Command {
        let mut command = project::cargo();
        self.environment.apply_to(command.arg("test").args(self.args.words("profile")));
        command
    }

    fn nextest(&self, task: &str) -> Command {
        let mut command = project::cargo();
        command.args(["nextest", task, "--cargo-quiet"]).args(self.args.words("cargo-profile"));
        self.environment.apply_to_nextest(command.args(self.filters));
        command
    }

    fn has_doc_tests(&self) -> bool {
        self.artifacts.has_doc_tests && !self.args.names_targets() && self.filters.is_empty()
    }

    /// The command that runs the test binaries, unless none is chosen.
    fn binaries_command(&self, only: Option<&Choice>) -> Option<Command> {
        if self.artifacts.labels.is_empty()
            || only.is_some_and(|it| it.chosen.iter().all(|test| test == DOC_TESTS))
        {
            return None;
        }
        if self.grain == Grain::Binary {
            let mut command = self.cargo_test();
            command.arg("--no-fail-fast").args((!self.args.names_targets()).then_some("--tests"));
            command.arg("--").args(self.filters);
            return Some(command);
        }
        let mut command = self.nextest("run");
        command.arg("--no-fail-fast");
        let filters = only.map(|choice| nextest::filters(choice, self.artifacts.labels.values()));
        let fitting =
            filters.filter(|all| all.iter().map(String::len).sum::<usize>() < MOST_FILTER_BYTES);
        command.args(fitting.iter().flatten().flat_map(|filter| ["-E", filter]));
        if self.filters.is_empty() && std::env::var_os("NEXTEST_NO_TESTS").is_none() {
            // A crate may have only doc tests.
            command.env("NEXTEST_NO_TESTS", "warn");
        }
        // nextest starts each test through a copy of itself, which guards against Ctrl-Z alone.
        if std::env::var_os(DOUBLE_SPAWN).is_none() && std::fs::File::open("/dev/tty").is_err() {
            command.env(DOUBLE_SPAWN, "0");
        }
        Some(command)
    }
}

impl Suite for Cargo<'_> {
    fn build(&mut self) -> Result<Build> {
        let mut command = self.cargo_test();
        command.args(["--no-run", "--message-format=json-render-diagnostics"]);
        let (mut build, artifacts) =
            artifacts::read(&suite::output_of(&mut command)?, self.workspace, &self.project.root);
        self.artifacts = artifacts;
        build.set("cargo's configuration", &self.environment.own_settings);
        let CargoArgs { features, all_features, no_default_features, .. } = self.args;
        build.set("the choice of features", (features, all_features, no_default_features));
        // A binary of which only some tests ran must not pass for a whole one later.
        build.set("the runner", (self.grain == Grain::Binary).then_some(self.filters));
        Ok(build)
    }

    fn list(&self) -> Result<Vec<Listed>> {
        let mut names = match self.grain {
            Grain::Test if !self.artifacts.labels.is_empty() => nextest::names(&suite::output_of(
                self.nextest("list").arg("--message-format=json"),
            )?)?,
            _ => self.artifacts.labels.values().cloned().collect(),
        };
        names.extend(self.has_doc_tests().then(|| DOC_TESTS.into()));
        Ok(names.into_iter().map(|name| Listed { name, needs: Vec::new() }).collect())
    }

    fn run(&self, only: Option<&Choice>, runs: &Runs) -> Result<ExitStatus> {
        let is_chosen = |name: &str| only.is_none_or(|choice| choice.chosen.contains(name));
        let (labels, writing) = (&self.artifacts.labels, self.environment.writing);
        labels.iter().try_for_each(|(binary, label)| runs.set_label(binary, label))?;
        let skipped =
            labels.iter().filter(|(_, label)| self.grain == Grain::Binary && !is_chosen(label));
        let skipped = skipped.map(|(binary, _)| binary.clone()).collect();
        Plan { writing, skipped }.write(runs)?;

        let mut status = ExitStatus::default();
        if let Some(mut command) = self.binaries_command(only) {
            runs.hand_to(&mut command, writing);
            status = suite::status_of(&mut command)?;
            if self.grain == Grain::Test && status.code() == Some(TESTS_FAILED) {
                runs.blame_all_unless_one_failed()?;
            }
        }
        if self.has_doc_tests() && is_chosen(DOC_TESTS) && status.code().is_some() {
            // One that does not compile never reaches the runner, so cargo's status is the verdict.
            let attempt = runs.start(DOC_TESTS, writing)?;
            let mut command = self.cargo_test();
            runs.hand_to(command.args(["--doc", "--no-fail-fast"]), writing);
            match suite::status_of(&mut command)? {
                passed if passed.success() => attempt.pass()?,
                failed if status.success() => status = failed,
                _ => {}
            }
        }
        Ok(status)
    }

    fn generated(&self) -> Vec<PathBuf> {
        let lock = self.project.root.join("Cargo.lock");
        self.artifacts.uncounted.iter().cloned().chain([lock]).collect()
    }

    fn possible_programs(&self) -> BTreeSet<PathBuf> {
        let target = self.project.folder.join(TARGET);
        let mut files = on_disk::files_under(self.project, [&target], &["incremental", "examples"]);
        // These are most of the files, and none can run.
        files.retain(|it| {
            !it.extension().is_some_and(|it| it == "d" || it == "rlib" || it == "rmeta")
        });
        files
    }

    fn grain(&self) -> Grain {
        self.grain
    }
}
