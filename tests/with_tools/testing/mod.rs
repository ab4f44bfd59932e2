//! `profmill test` on real projects, and what `profmill cov` says of each test.

mod cargo;
mod changed;
mod cmake;
mod queries;
mod script;

use std::process::Command;

use profmill_tests::{Outcome, Sandbox};

/// Keeps the settings of the cargo that runs these tests from the cargo that they run.
const SETUP: &str = "unset $(compgen -e | grep -E '^(CARGO_(TARGET|BUILD|ENCODED|PROFILE)|RUSTC_W|RUST(DOC)?FLAGS|NEXTEST)')
    export CC=clang-22 CXX=clang++-22; cd 'a project'";

/// A copy of one of `programs/tested`, in a repository whose path has a space.
struct Project(Sandbox);

impl Project {
    fn copy_of(name: &str) -> Self {
        let sandbox = Sandbox::default();
        sandbox.run(&format!("cp -r $PROGRAMS/tested/{name} 'a project'; mkdir 'a project/.git'"));
        Self(sandbox)
    }

    fn command(&self, script: &str) -> Command {
        self.0.command(&format!("{SETUP}\n{script}"))
    }

    #[track_caller]
    fn run(&self, script: &str) -> Outcome {
        self.0.run(&format!("{SETUP}\n{script}"))
    }

    fn try_run(&self, script: &str) -> Outcome {
        self.0.try_run(&format!("{SETUP}\n{script}"))
    }

    #[track_caller]
    fn fails(&self, script: &str, expected: &[&str]) {
        self.0.fails(&format!("{SETUP}\n{script}"), expected);
    }

    /// The lines that `script` prints.
    #[track_caller]
    fn lines(&self, script: &str) -> Vec<String> {
        self.run(script).stdout.lines().map(String::from).collect()
    }

    #[track_caller]
    fn who(&self, place: &str) -> Vec<String> {
        self.lines(&format!("profmill cov who '{place}'"))
    }

    /// The count of a line in the lcov file that is called `report`, beside the project.
    #[track_caller]
    fn count(&self, report: &str, file: &str, line: u32) -> u64 {
        let lcov = String::from_utf8(self.0.read(report)).unwrap();
        let is_it =
            |record: &&str| record.lines().any(|it| it.starts_with("SF:") && it.ends_with(file));
        let record = lcov
            .split("end_of_record")
            .find(is_it)
            .unwrap_or_else(|| panic!("no {file} in {lcov}"));
        let count = record.lines().find_map(|it| it.strip_prefix(&format!("DA:{line},")));
        count.unwrap_or_else(|| panic!("no line {line} in {record}")).parse().unwrap()
    }
}
