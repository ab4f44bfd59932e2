//! `profmill cov`. llvm-cov 22 is the oracle for each function's counts and for the command under
//! that name, and programs that log the lines which they run are the oracle for the rest.

mod binaries;
mod callers;
mod changes;
mod current;
mod equality;
mod explanations;
mod generated;
mod own_code;
mod pages;
mod truth;

use std::collections::BTreeMap;

use profmill_tests::Sandbox;

const COVERAGE: &str = "-fprofile-instr-generate -fcoverage-mapping";

/// A folder with the programs of `covered/`, and profmill in `as/` under LLVM's names.
fn sources() -> Sandbox {
    let sandbox = Sandbox::default();
    sandbox.run(
        "cp -r $PROGRAMS/covered/* $PROGRAMS/words.rs .; mkdir as
         for name in llvm-cov llvm-profdata; do ln -s \"$(which profmill)\" as/$name; done",
    );
    sandbox
}

/// Builds `program` with `compile`, and leaves three runs in `runs/` and LLVM's merge in `merged`.
fn built(compile: &str, release: u32) -> Sandbox {
    let sandbox = sources();
    sandbox.run(&format!(
        "{compile} -o program; {}; llvm-profdata-{release} merge -sparse runs -o merged",
        crate::THREE_RUNS
    ));
    sandbox
}

fn c_program() -> Sandbox {
    built(&format!("clang-22 {COVERAGE} -fcoverage-mcdc -Wl,--build-id main.c decide.c"), 22)
}

/// Checks that both tools print the same for `arguments`, and returns that.
#[track_caller]
fn assert_same_text(sandbox: &Sandbox, arguments: &str) -> String {
    sandbox.run(&format!(
        "llvm-cov-22 {arguments} > theirs; as/llvm-cov {arguments} > ours; diff theirs ours | cut -c -200 | head -40"
    ));
    String::from_utf8_lossy(&sandbox.read("ours")).into_owned()
}

/// Checks lcov, JSON and the table against llvm-cov's, and returns the lcov.
#[track_caller]
fn assert_same_exports(sandbox: &Sandbox, inputs: &str) -> String {
    assert_same_text(sandbox, &format!("export {inputs}"));
    assert_same_text(
        sandbox,
        &format!("report -show-mcdc-summary -show-instantiation-summary {inputs}"),
    );
    let lcov = assert_same_text(sandbox, &format!("export -format=lcov {inputs}"));
    assert!(lcov.contains("\nLF:"), "{lcov}");
    lcov
}

/// The count of each line in an lcov file, by the name of its file and its number.
fn counts(lcov: &str) -> BTreeMap<(String, u32), u64> {
    let (mut counts, mut file) = (BTreeMap::new(), "");
    for line in lcov.lines() {
        if let Some(path) = line.strip_prefix("SF:") {
            file = path.rsplit('/').next().unwrap();
        } else if let Some((number, count)) =
            line.strip_prefix("DA:").and_then(|it| it.split_once(','))
        {
            counts.insert((file.to_owned(), number.parse().unwrap()), count.parse().unwrap());
        }
    }
    counts
}

/// Each file of the report on `arguments`, with its lines that ran and those that did not,
/// as in `a.c 1 2 !3`.
#[track_caller]
fn outline(sandbox: &Sandbox, arguments: &str) -> String {
    let lcov = sandbox.run(&format!("profmill cov export --format lcov {arguments}")).stdout;
    let folder = format!("SF:{}/", sandbox.path("").canonicalize().unwrap().display());
    let words = lcov.lines().filter_map(|line| match line.strip_prefix("DA:") {
        Some(entry) => entry
            .split_once(',')
            .map(|(number, count)| format!("{}{number}", if count == "0" { "!" } else { "" })),
        None => line.strip_prefix(&folder).or(line.strip_prefix("SF:")).map(String::from),
    });
    words.collect::<Vec<_>>().join(" ")
}
