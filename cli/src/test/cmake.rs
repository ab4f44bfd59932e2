//! The tests of a CMake project, built with clang and run by ctest.

use std::collections::{BTreeSet, HashSet};
use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use walkdir::WalkDir;

use super::project::Project;
use super::runs::{DISCARD, PATTERN_VARIABLE, Runs, Writing};
use super::suite::{self, Build, Choice, Grain, Listed, Suite};
use super::{clang, dep_info, on_disk};
use crate::io::platform::RealPath;

const WRITING: Writing =
    if cfg!(target_os = "linux") { Writing::Continuous } else { Writing::AtExit };

/// Ends the list of tests that CMake wrote. ctest has read every folder's tests by then.
const INCLUDE: &str = "include(\"CMakeFiles/profmill-tests.cmake\" OPTIONAL)\n";
const INCLUDED: &str = "CMakeFiles/profmill-tests.cmake";

const FAILURES: &str = "Testing/Temporary/LastTestsFailed.log";

/// The variables that CMake reads only when it first configures a folder.
const FIRST_RUN_VARIABLES: [&str; 8] = [
    "CC",
    "CXX",
    "CFLAGS",
    "CXXFLAGS",
    "LDFLAGS",
    "CMAKE_BUILD_TYPE",
    "CMAKE_GENERATOR",
    "CMAKE_TOOLCHAIN_FILE",
];

#[derive(clap::Args, Default, PartialEq)]
#[group(skip)]
#[command(next_help_heading = "CMake")]
pub struct CmakeArgs {
    /// Set a variable of CMake's
    #[arg(long, short = 'D', value_name = "NAME=VALUE")]
    define: Vec<String>,

    /// Build this target too, for tests that are not part of `all`
    #[arg(long, value_name = "NAME")]
    build_target: Vec<String>,
}

pub struct Cmake<'a> {
    project: &'a Project,
    args: &'a CmakeArgs,
    filters: &'a [String],
    /// CMake's build folder, within ours.
    folder: PathBuf,
    /// The files of every target.
    artifacts: BTreeSet<PathBuf>,
    /// In the order of ctest's numbers.
    tests: Vec<Case>,
}

/// The parts of CMake's file API and of `ctest --show-only=json-v1` that matter here.
#[derive(Deserialize)]
struct Target {
    #[serde(rename = "type")]
    kind: String,
    #[serde(default)]
    artifacts: Vec<Artifact>,
}

#[derive(Deserialize)]
struct Artifact {
    path: PathBuf,
}

#[derive(Deserialize)]
struct Cases {
    tests: Vec<Case>,
}

#[derive(Deserialize)]
struct Case {
    name: String,
    #[serde(default)]
    properties: Vec<Property>,
}

#[derive(Deserialize)]
struct Property {
    name: String,
    value: serde_json::Value,
}

#[derive(Deserialize)]
struct Compilation {
    directory: PathBuf,
    command: String,
}

impl<'a> Cmake<'a> {
    pub fn new(project: &'a Project, args: &'a CmakeArgs, filters: &'a [String]) -> Self {
        let folder = project.folder.join("cmake");
        Self { project, args, filters, folder, artifacts: BTreeSet::new(), tests: Vec::new() }
    }

    /// Configures anew if anything that decides it has changed, and returns all that.
    fn configure(&self) -> Result<String> {
        let (script, stamp) =
            (self.project.folder.join("counters.cmake"), self.project.folder.join("configured"));
        let (text, compilers) = (self.script(), clang::compilers());
        let inherited = FIRST_RUN_VARIABLES.map(std::env::var_os);
        let settings =
            format!("{:?}", (&self.project.root, &self.args.define, &compilers, inherited, &text));
        if fs::read(&stamp).is_ok_and(|old| old == settings.as_bytes())
            && self.folder.join("CMakeCache.txt").exists()
        {
            return Ok(settings);
        }
        _ = fs::remove_file(&stamp);
        _ = fs::remove_dir_all(&self.folder);
        let query = self.folder.join(".cmake/api/v1/query");
        fs::create_dir_all(&query)?;
        fs::write(query.join("codemodel-v2"), "")?;
        fs::write(&script, text)?;
        let mut cmake = Command::new("cmake");
        cmake.arg("-S").arg(&self.project.root).arg("-B").arg(&self.folder).envs(compilers);
        cmake.args(["--no-warn-unused-cli", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON"]);
        cmake.args(self.args.define.iter().map(|define| format!("-D{define}")));
        cmake.arg(format!("-DCMAKE_PROJECT_INCLUDE={}", script.display()));
        suite::run_aside(cmake.env(PATTERN_VARIABLE, DISCARD))?;
        fs::write(stamp, &settings)?;
        Ok(settings)
    }

    /// What CMake runs after each `project`. Options of a folder stay, whatever flags a project sets.
    fn script(&self) -> String {
        let generate = clang::generate_flag(&self.project.folder, WRITING);
        let relocate =
            (WRITING == Writing::Continuous).then_some("SHELL:-mllvm -runtime-counter-relocation");
        let compile = [&*generate].into_iter().chain(clang::COMPILE_FLAGS).chain(relocate);
        let link = [&*generate].into_iter().chain(clang::LINK_FLAGS.iter().copied());
        let compile: Vec<_> =
            compile.map(|flag| quoted(&format!("$<$<COMPILE_LANGUAGE:C,CXX>:{flag}>"))).collect();
        let own = self
            .args
            .define
            .iter()
            .filter_map(|define| define.strip_prefix("CMAKE_PROJECT_INCLUDE="));
        format!(
            "{}foreach(profmill_id IN ITEMS ${{CMAKE_C_COMPILER_ID}} ${{CMAKE_CXX_COMPILER_ID}})\n\
             \x20 if(NOT profmill_id MATCHES \"Clang|IntelLLVM\")\n\
             \x20   message(FATAL_ERROR \"profmill test needs clang, and the compiler is ${{profmill_id}}: install clang, or set CC and CXX to it\")\n\
             \x20 endif()\n\
             endforeach()\n\
             include_guard(GLOBAL)\n\
             add_compile_options({})\n\
             add_link_options({})\n",
            own.map(|file| format!("include({})\n", quoted(file))).collect::<String>(),
            compile.join(" "),
            link.map(quoted).collect::<Vec<_>>().join(" ")
        )
    }

    /// The programs of the targets that the project has now. Those of earlier ones stay on disk.
    fn read_targets(&mut self) -> Result<Vec<PathBuf>> {
        let mut programs = Vec::new();
        for entry in fs::read_dir(self.folder.join(".cmake/api/v1/reply"))? {
            let path = entry?.path();
            if path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"target-"))
            {
                let target: Target = serde_json::from_slice(&fs::read(path)?)?;
                let files =
                    target.artifacts.iter().flat_map(|it| self.folder.join(&it.path).real_path());
                let files: Vec<PathBuf> = files.collect();
                programs.extend(files.first().filter(|_| target.kind != "OBJECT_LIBRARY").cloned());
                self.artifacts.extend(files);
            }
        }
        Ok(programs)
    }

    /// Ninja keeps these in a file of its own, and then only the files with code are known.
    fn inputs(&self) -> Vec<PathBuf> {
        let json = fs::read(self.folder.join("compile_commands.json")).unwrap_or_default();
        let compilations: Vec<Compilation> = serde_json::from_slice(&json).unwrap_or_default();
        let inputs = |Compilation { directory, command }: &Compilation| {
            let words = shlex::split(command)?;
            let object = &words.windows(2).find(|pair| pair[0] == "-o")?[1];
            Some(dep_info::inputs(
                &fs::read_to_string(directory.join(format!("{object}.d"))).ok()?,
                directory,
            ))
        };
        compilations.iter().filter_map(inputs).flatten().collect()
    }

    fn ctest(&self) -> Command {
        let mut ctest = Command::new("ctest");
        ctest.current_dir(&self.folder).env(PATTERN_VARIABLE, DISCARD);
        ctest
    }

    fn is_wanted(&self, test: &Case) -> bool {
        let is_disabled =
            test.properties.iter().any(|it| it.name == "DISABLED" && it.value == true);
        !is_disabled
            && (self.filters.is_empty()
                || self.filters.iter().any(|filter| test.name.contains(filter)))
    }
}

impl Case {
    /// The tests that it comes after. ctest adds those that set up its fixtures.
    fn needs(&self) -> Vec<String> {
        let lists = self
            .properties
            .iter()
            .filter(|it| it.name == "DEPENDS")
            .filter_map(|it| it.value.as_array());
        lists.flatten().filter_map(|name| Some(name.as_str()?.to_owned())).collect()
    }
}

impl Suite for Cmake<'_> {
    fn build(&mut self) -> Result<Build> {
        let mut build = Build::default();
        build.set("CMake's configuration", self.configure()?);
        let mut cmake = Command::new("cmake");
        cmake.arg("--build").arg(&self.folder).env(PATTERN_VARIABLE, DISCARD);
        if !self.args.build_target.is_empty() {
            cmake.args(["--target", "all"]).args(&self.args.build_target);
        }
        if std::env::var_os("CMAKE_BUILD_PARALLEL_LEVEL").is_none() {
            cmake.arg("--parallel").arg(std::thread::available_parallelism()?.to_string());
        }
        suite::run_aside(&mut cmake)?;
        build.programs = self.read_targets().context("cannot read CMake's list of targets")?;
        build.inputs.extend(self.inputs());

        _ = fs::remove_file(self.folder.join(INCLUDED));
        let json = suite::output_of(self.ctest().arg("--show-only=json-v1"))?;
        self.tests =
            serde_json::from_slice::<Cases>(&json).map(|cases| cases.tests).unwrap_or_default();
        ensure!(
            !self.tests.is_empty(),
            "ctest finds no tests: turn them on with -D NAME=ON, or name a command after `--`"
        );
        let list = self.folder.join("CTestTestfile.cmake");
        let text = fs::read(&list).with_context(|| list.display().to_string())?;
        if !text.ends_with(INCLUDE.as_bytes()) {
            fs::write(list, [&text, INCLUDE.as_bytes()].concat())?;
        }
        Ok(build)
    }

    fn list(&self) -> Result<Vec<Listed>> {
        let wanted = self.tests.iter().filter(|test| self.is_wanted(test));
        Ok(wanted.map(|test| Listed { name: test.name.clone(), needs: test.needs() }).collect())
    }

    fn run(&self, only: Option<&Choice>, runs: &Runs) -> Result<ExitStatus> {
        let (mut script, mut numbers, mut tries) =
            (String::new(), String::from("0,0,0"), Vec::new());
        let mut names = HashSet::new();
        for (number, test) in (1..).zip(&self.tests) {
            if !self.is_wanted(test)
                || only.is_some_and(|choice| !choice.chosen.contains(&test.name))
            {
                continue;
            }
            write!(numbers, ",{number}")?;
            if names.insert(&test.name) {
                let attempt = runs.start(&test.name, WRITING)?;
                // Here, unlike in a CMakeLists.txt, this adds to the variables that the test has.
                let variable = quoted(&format!("{PATTERN_VARIABLE}={}", attempt.pattern.display()));
                writeln!(
                    script,
                    "set_tests_properties({} PROPERTIES ENVIRONMENT {variable})",
                    quoted(&test.name)
                )?;
                tries.push((&test.name, attempt));
            }
        }
        ensure!(!tries.is_empty(), "no test has that in its name");
        fs::write(self.folder.join(INCLUDED), script)?;
        _ = fs::remove_file(self.folder.join(FAILURES));
        let mut ctest = self.ctest();
        runs.hand_to(ctest.arg("--output-on-failure"), WRITING);
        if only.is_some() || !self.filters.is_empty() {
            let file = runs.folder().join("numbers");
            fs::write(&file, numbers + "\n")?;
            ctest.arg("-I").arg(file);
        }
        let status = suite::status_of(&mut ctest)?;

        // Each line is `NUMBER:NAME`. If ctest failed and lists none, no test is known to have passed.
        let log = fs::read_to_string(self.folder.join(FAILURES)).unwrap_or_default();
        let failed: HashSet<&str> =
            log.lines().filter_map(|line| Some(line.split_once(':')?.1)).collect();
        for (name, attempt) in tries {
            if status.success() || !(failed.is_empty() || failed.contains(&**name)) {
                attempt.pass()?;
            }
        }
        Ok(status)
    }

    fn generated(&self) -> Vec<PathBuf> {
        let is_own = |path: &Path| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            ["CMakeFiles", "Testing", ".cmake", ".git"].contains(&&*name)
                || name.starts_with(".ninja_")
        };
        let entries =
            WalkDir::new(&self.folder).into_iter().filter_entry(|entry| !is_own(entry.path()));
        let files = entries
            .flatten()
            .filter(|entry| entry.file_type().is_file())
            .flat_map(|it| it.path().real_path());
        files.filter(|file| !self.artifacts.contains(file)).collect()
    }

    fn possible_programs(&self) -> BTreeSet<PathBuf> {
        on_disk::files_under(self.project, [&self.folder], &["CMakeFiles"])
    }

    fn grain(&self) -> Grain {
        Grain::Test
    }
}

/// `text` as one argument of a CMake command, in which nothing has a meaning.
fn quoted(text: &str) -> String {
    let mut fence = String::from("=");
    while text.contains(&format!("]{fence}")) {
        fence.push('=');
    }
    format!("[{fence}[{text}]{fence}]")
}
