//! `profmill cov`, with llvm-cov 22 as the oracle.

mod binaries;
mod callers;
mod equality;
mod explanations;
mod generated;
mod pages;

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
