//! `profmill test` and `cov who` beside their peers, and the check that `--changed` misses nothing.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, ensure};
use profmill_analyzer::record::{Catalog, RecordFile, Recorder};
use profmill_tests::seeded_edits::Subject;
use profmill_tests::tools_dir;
use wait4::Wait4;
use xshell::cmd;

use super::race::Bench;
use super::table::{Figure, Row};
use super::tested::{
    self, CJSON, DOUBLE_CONVERSION, GLAM, GLOBSET, PULLDOWN_CMARK, Project, SEMVER,
};

const TIMED: [Project; 3] = [GLOBSET, PULLDOWN_CMARK, GLAM];
const EDITED: [Project; 4] = [SEMVER, GLOBSET, CJSON, DOUBLE_CONVERSION];

const ROUNDS: usize = 3;

/// A script that takes longer than this varies little, and is timed once after its first build.
const LONG: Duration = Duration::from_secs(20);

/// LLVM's tools take the same time for each test, so they are timed on this many and scaled up.
const SAMPLED_TESTS: usize = 40;

/// How many edits `--changed` is timed after. The median counts.
const TIMED_EDITS: usize = 5;

const LLVM_COV: &str =
    "cargo llvm-cov nextest --tests --no-fail-fast --lcov --output-path target/theirs.info";

/// The same build and the same settings of nextest as ours, with the profiles written and not read.
const BARE_TESTS: &str = "rm -rf target/bare; LLVM_PROFILE_FILE=$PWD/target/bare/%p-%m.profraw \
    NEXTEST_DOUBLE_SPAWN=0 CARGO_TARGET_DIR=$PWD/target/profmill/target \
    RUSTC_WORKSPACE_WRAPPER=$(ls -t $PWD/target/profmill/hooks/*/profmill-rustc | head -1) \
    cargo nextest run --tests";

/// One project, ready to run things in.
struct Checkout<'a> {
    bench: &'a Bench<'a>,
    project: &'a Project,
    folder: PathBuf,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Spent {
    wall: Duration,
    /// Of the command and all that it started.
    cpu: Duration,
}

pub fn run(bench: &Bench, edits: usize) -> Result<()> {
    type Job = fn(&Checkout, &str) -> Result<()>;
    let jobs: [(&str, Job); 4] = [
        ("second run", second_run),
        ("after an edit", after_an_edit),
        ("recording", recording),
        ("who", who),
    ];
    for project in &TIMED {
        for (job, time) in jobs {
            let name = format!("tests of {}: {job}", project.name);
            if bench.wants(&name) {
                time(&Checkout::new(bench, project)?, &name)?;
            }
        }
    }
    for project in &EDITED {
        let name = format!("seeded edits to {}", project.name);
        if bench.wants(&name) {
            prove(&Checkout::new(bench, project)?, &name, edits)?;
        }
    }
    Ok(())
}

fn second_run(checkout: &Checkout, name: &str) -> Result<()> {
    let [ours, bare, theirs] = checkout.race([&checkout.test(""), BARE_TESTS, LLVM_COV])?;
    checkout.report(&format!("{name}, beside the tests alone"), bare, ours, 0.91)?;
    checkout.report(&format!("{name}, beside cargo-llvm-cov"), theirs, ours, 2.5)?;
    let stored = checkout.last_record()?;
    let tests = RecordFile::open(&stored)?.read()?.tests().len();
    let size = Figure::new((stored.len() / tests) as f64, "bytes a test");
    let row = Row::alone(&format!("{name}, its record"), size).target(20_000.0);
    checkout.bench.add(row.note(format!("{tests} tests")))
}

fn after_an_edit(checkout: &Checkout, name: &str) -> Result<()> {
    // It builds the workspace anew each time, so an edit makes no difference to it.
    let [theirs] = checkout.race([LLVM_COV])?;
    checkout.as_subject(|subject| {
        subject.record();
        let (mut random, mut rounds) = (fastrand::Rng::with_seed(1), Vec::new());
        while rounds.len() < TIMED_EDITS {
            // An edit that does not compile, or that breaks tests, would time something else.
            let time = || {
                let (changed, start) = (checkout.test("--changed"), SystemTime::now());
                let ours = checkout.time(&changed)?;
                Ok((ours, checkout.last_link()?.duration_since(start)?))
            };
            let timed: Result<_> = subject.with_edit(&subject.random_edit(&mut random), time);
            rounds.extend(timed);
        }
        let ours = median(&rounds, |it| it.0);
        let building = median(&rounds, |it| it.1);
        checkout.report(&format!("{name}, beside cargo-llvm-cov"), theirs, ours, 4.0)?;
        checkout.bench.add(Row::alone(&format!("{name}, of which building"), building))
    })
}

fn median<Round, T: Ord + Copy>(rounds: &[Round], figure: impl Fn(&Round) -> T) -> T {
    let mut figures: Vec<T> = rounds.iter().map(figure).collect();
    *figures.select_nth_unstable(rounds.len() / 2).1
}

fn recording(checkout: &Checkout, name: &str) -> Result<()> {
    let (shell, tools) = (checkout.bench.shell, tools_dir());
    cmd!(shell, "cargo install --quiet --locked --root {tools} cargo-affected@0.4.1").run()?;
    let [ours, theirs] = checkout.race([&checkout.test(""), "cargo affected collect"])?;
    checkout.report(&format!("{name}, beside cargo-affected"), theirs, ours, 3.0)
}

/// Asks about the first line of the function that the median number of tests ran.
fn who(checkout: &Checkout, name: &str) -> Result<()> {
    checkout.time(&checkout.test(""))?;
    checkout.time(BARE_TESTS)?;
    let stored = checkout.last_record()?;
    let record = RecordFile::open(&stored)?.read()?;
    let mut shared: Vec<_> =
        record.functions().iter().filter(|it| it.tests().count() > 1).collect();
    shared.sort_by_key(|function| function.tests().count());
    let function = shared[shared.len() / 2];
    let extent = function.shape.extent().context("a function with no code")?;
    let (file, line) = (String::from_utf8_lossy(extent.file), extent.start.0);
    let test = &record.tests()[function.tests().next().context("no test")?];
    let program = &record.programs()[test.programs[0]].path;

    let each = format!(
        "for run in $(ls target/bare/* | head -{SAMPLED_TESTS}); do llvm-profdata-22 merge -sparse $run -o target/one.profdata &&
         llvm-cov-22 export -format=lcov -skip-functions {program} -instr-profile target/one.profdata {file}; done"
    );
    let share = record.tests().len() as f64 / SAMPLED_TESTS as f64;
    let Spent { wall, cpu } = checkout.time(&each)?;
    let theirs = Spent { wall: wall.mul_f64(share), cpu: cpu.mul_f64(share) };
    let who = format!("profmill cov who {file}:{line}");
    let [from_runs, from_record] =
        checkout.race([&format!("{who} {program} target/bare"), &who])?;
    checkout.report(&format!("{name}, from raw profiles"), theirs, from_runs, 200.0)?;
    checkout.report(&format!("{name}, from the record"), theirs, from_record, 200.0)?;

    let many = checkout.folder.join("target/many");
    write_large_record(
        checkout,
        record.programs().iter().map(|it| it.path.clone()).collect(),
        &many,
    )?;
    let [Spent { wall, .. }] =
        checkout.race([&format!("PROFMILL_BUILD_DIR={} {who}", many.display())])?;
    checkout
        .bench
        .add(Row::alone(&format!("{name}, from a record of 10,000 tests"), wall).target(100.0))
}

fn write_large_record(checkout: &Checkout, programs: Vec<String>, folder: &Path) -> Result<()> {
    let shell = checkout.bench.shell;
    let mut recorder = Recorder::default();
    for (index, run) in
        shell.read_dir(checkout.folder.join("target/bare"))?.iter().cycle().take(10_000).enumerate()
    {
        recorder.add(&format!("suite::module::test_number_{index}"), &fs::read(run)?)?;
    }
    let record = recorder.finish(&Catalog::read(programs, |path| File::open(path))?);
    let path = shell.create_dir(folder.join("records/1"))?.join("tests.record");
    Ok(record.write(&[], &mut File::create(path)?)?)
}

fn prove(checkout: &Checkout, name: &str, edits: usize) -> Result<()> {
    checkout.as_subject(|subject| {
        let tests = subject.record();
        let (mut random, mut selected, mut breaking, mut identical) =
            (fastrand::Rng::with_seed(1), Vec::new(), 0, 0);
        while selected.len() < edits {
            let edit = subject.random_edit(&mut random);
            let Some(trial) = subject.try_edit(&edit) else { continue };
            println!("{edit}: {} selected, {} failed", trial.selected.len(), trial.failed.len());
            ensure!(
                trial.missed().is_empty(),
                "{edit}: these failed and were not selected: {:?}",
                trial.missed()
            );
            let [changed, whole] = trial.reports.each_ref().map(|lcov| covered(lcov));
            ensure!(changed == whole, "{edit}: the report differs from a whole run's");
            selected.push(trial.selected.len());
            breaking += usize::from(!trial.failed.is_empty());
            let [changed, whole] = trial.reports.each_ref().map(|lcov| lcov.lines());
            match changed.zip(whole).find(|(one, other)| one != other) {
                Some((changed, whole)) => {
                    println!("  counts differ, first at {changed} for {whole}")
                }
                None => identical += 1,
            }
        }
        selected.sort_unstable();
        let median = Figure::new(*selected.get(edits / 2).unwrap_or(&0) as f64, "tests selected");
        let note = format!(
            "the median, of {tests}; {breaking} of {edits} edits broke tests, and none was missed; \
             all cover the same, and {identical} have the same counts"
        );
        checkout.bench.add(Row::alone(name, median).note(note))
    })
}

/// Whether each line and branch ran. How often may differ, where an edit made a loop endless.
fn covered(lcov: &str) -> Vec<(&str, bool)> {
    let counted =
        lcov.lines().filter(|line| ["SF:", "DA:", "BRDA:"].iter().any(|it| line.starts_with(it)));
    counted
        .map(|line| {
            line.rsplit_once(',')
                .map_or((line, true), |(place, count)| (place, count != "0" && count != "-"))
        })
        .collect()
}

impl<'a> Checkout<'a> {
    fn new(bench: &'a Bench<'a>, project: &'a Project) -> Result<Self> {
        crate::coverage::prepare_tests(bench.shell)?;
        crate::testing::prepare_tests(bench.shell)?;
        Ok(Self { bench, project, folder: project.checkout(bench.shell)? })
    }

    fn test(&self, scope: &str) -> String {
        format!("profmill test {} {scope} -o target/ours.info", self.project.options)
    }

    fn report(&self, name: &str, theirs: Spent, ours: Spent, target: f64) -> Result<()> {
        let note = format!("{:.2}x in CPU time", theirs.cpu.div_duration_f64(ours.cpu));
        self.bench.add(Row::beside(name, theirs.wall, ours.wall).target(target).note(note))
    }

    fn as_subject<T>(&self, work: impl FnOnce(&Subject) -> T) -> T {
        work(&Subject {
            shell: &|script| tested::script(&self.bench.profmill, &self.folder, script),
            options: self.project.options,
            records: self.project.records(),
            sources: self.project.sources(&self.folder),
        })
    }

    fn last_record(&self) -> Result<Vec<u8>> {
        let folders = self.bench.shell.read_dir(self.folder.join(self.project.records()))?;
        Ok(fs::read(folders.last().context("there is no record")?.join("tests.record"))?)
    }

    fn last_link(&self) -> Result<SystemTime> {
        let built =
            self.bench.shell.read_dir(self.folder.join("target/profmill/target/debug/deps"))?;
        built.iter().flat_map(|file| file.metadata()?.modified()).max().context("nothing was built")
    }

    /// The best time of each script. A first build is slower than the rest, and so does not count.
    fn race<const N: usize>(&self, scripts: [&str; N]) -> Result<[Spent; N]> {
        let mut best = [Spent { wall: Duration::MAX, cpu: Duration::MAX }; N];
        for round in 0..ROUNDS {
            let pending = scripts.iter().zip(&mut best);
            for (script, best) in pending.filter(|(_, best)| round < 2 || best.cpu < LONG) {
                let Spent { wall, cpu } = self.time(script)?;
                *best = Spent { wall: wall.min(best.wall), cpu: cpu.min(best.cpu) };
            }
        }
        Ok(best)
    }

    fn time(&self, script: &str) -> Result<Spent> {
        // An edit may make a loop endless.
        let limited = format!("ulimit -t 300 -v 16000000; {script}");
        let mut command = tested::script(&self.bench.profmill, &self.folder, &limited);
        let start = Instant::now();
        let usage = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn()?.wait4()?;
        ensure!(usage.status.success(), "in {}, {script}: {}", self.folder.display(), usage.status);
        Ok(Spent { wall: start.elapsed(), cpu: usage.rusage.utime + usage.rusage.stime })
    }
}
