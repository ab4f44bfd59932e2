//! Each compiler's runs merge as its own llvm-profdata merges them, and it can use the result.

use profmill_tests::Sandbox;

use crate::{THREE_RUNS, assert_bytes_of_llvm_22, assert_same_records, shapes};

/// How each sort of instrumentation is turned on, and how its profile is used.
const MODES: [(&str, &str); 2] = [
    ("-fprofile-instr-generate", "-fprofile-instr-use"),
    ("-O1 -fno-inline -fprofile-generate", "-O1 -fno-inline -fprofile-use"),
];

/// Compiles with `ours`, which must match every function, and checks a count that the compiler saw.
#[track_caller]
fn assert_usable(sandbox: &Sandbox, release: u32, use_flag: &str) {
    let warnings =
        "-Wprofile-instr-out-of-date -Wprofile-instr-missing -mllvm -pgo-warn-missing-function";
    let compile =
        format!("clang++-{release} {use_flag}=ours {warnings} -S -emit-llvm shapes.cpp -o -");
    let outcome = sandbox.run(&compile);
    assert_eq!(outcome.stderr, "");
    assert!(outcome.stdout.contains(r#""function_entry_count", i64 347}"#));
}

fn clang(release: u32, versions: [u32; 2]) {
    for ((generate, use_flag), version) in MODES.into_iter().zip(versions) {
        let sandbox = shapes(&format!("clang++-{release} {generate}"));
        sandbox.run("profmill merge runs -o ours");
        assert_eq!(sandbox.profile("ours").version, version, "{generate}");
        assert_usable(&sandbox, release, use_flag);
        sandbox.run(&format!("profmill merge runs --llvm {release} -o ours"));
        assert_usable(&sandbox, release, use_flag);
        if release <= 22 {
            sandbox.run(&format!("llvm-profdata-{release} merge runs -o theirs"));
            assert_eq!(sandbox.profile("ours").version, sandbox.profile("theirs").version);
            assert_same_records(&sandbox, release);
        }
    }
}

#[test]
fn clang_14() {
    clang(14, [7, 7]);
}

#[test]
fn clang_16() {
    clang(16, [7, 7]);
}

#[test]
fn clang_19() {
    clang(19, [12, 12]);
}

#[test]
fn clang_22() {
    clang(22, [13, 12]);
}

#[test]
fn clang_23() {
    clang(23, [13, 13]);
}

#[test]
fn the_wrong_version_would_have_been_noticed() {
    let sandbox = shapes("clang++-22 -fprofile-instr-generate");
    sandbox.run("profmill merge runs --llvm 19 -o ours");
    sandbox.run("clang++-22 -fprofile-instr-use=ours -c shapes.cpp").says(&["out of date"]);
}

#[test]
fn text_keeps_the_version_that_its_compiler_needs() {
    for release in [14, 19, 22] {
        let sandbox = shapes(&format!("clang++-{release} -fprofile-instr-generate"));
        sandbox.run("profmill merge runs --text | profmill merge - -o ours");
        assert_usable(&sandbox, release, "-fprofile-instr-use");
    }
}

#[test]
fn clang_23_reads_bitmaps_and_uniformity_in_version_14() {
    let flags = "-fcoverage-mapping -fcoverage-mcdc";
    let sandbox = shapes(&format!("clang++-23 -fprofile-instr-generate {flags}"));
    sandbox.run("profmill merge runs -o plain");
    let mut profile = sandbox.profile("plain").profile;
    assert!(
        profile.functions.iter().any(|function| function
            .extras()
            .bitmap
            .iter()
            .any(|&byte| byte != 0))
    );
    for function in &mut profile.functions {
        let uniform = function
            .counters
            .iter()
            .map(|&all| profmill_analyzer::Uniform { whole_wave: all / 2, all });
        function.extras.get_or_insert_default().uniform = uniform.collect();
    }
    sandbox.write("gpu.profraw", profmill_tests::raw_writer::Machine::new(11).write(&profile));
    sandbox.run("profmill merge gpu.profraw -o ours");
    assert_eq!(sandbox.profile("ours").version, 14);
    assert_usable(&sandbox, 23, "-fprofile-instr-use");
}

#[test]
fn rustc() {
    for generate in ["-Cinstrument-coverage", "-O -Ccodegen-units=1 -Cprofile-generate"] {
        let sandbox = Sandbox::default();
        sandbox.run(&format!(
            "cp $PROGRAMS/words.rs .; rustc {generate} words.rs -o program; {THREE_RUNS}"
        ));
        sandbox.run("profmill merge runs -o ours; llvm-profdata-22 merge runs -o theirs");
        assert_eq!(sandbox.profile("ours").version, 12);
        assert_same_records(&sandbox, 22);
        if generate.contains("coverage") {
            let export = |file| {
                sandbox.run(&format!(
                    "llvm-cov-22 export --format=lcov program --instr-profile {file}"
                ))
            };
            assert_eq!(
                (export("ours").stdout, export("ours").stderr),
                (export("theirs").stdout, String::new())
            );
            assert_bytes_of_llvm_22(&sandbox, "runs");
        } else {
            let flags = "-O -Ccodegen-units=1 -Cprofile-use=$PWD/ours -Cllvm-args=-pgo-warn-missing-function";
            let outcome = sandbox.run(&format!("rustc {flags} words.rs --emit=llvm-ir -o -"));
            assert_eq!(outcome.stderr, "");
            assert!(outcome.stdout.contains(r#""function_entry_count", i64 347}"#));
        }
    }
}

#[test]
fn runs_of_every_release_merge_together() {
    let sandbox = Sandbox::default();
    sandbox.run(
        "for v in 14 16 19 22 23; do
           clang-$v -fprofile-instr-generate $PROGRAMS/library.c $PROGRAMS/uses_library.c -o program
           LLVM_PROFILE_FILE=runs/$v.profraw ./program $v
         done
         llvm-profdata-16 merge runs/16.profraw -o runs/16.profdata
         llvm-profdata-19 merge --text runs/19.profraw | gzip > runs/19.proftext.gz
         profmill merge --repeats add runs -o ours",
    );
    let shown = sandbox.run("llvm-profdata-22 show --function=from_library ours").stdout;
    assert!(
        shown.contains(&format!("Function count: {}\n", 14 + 2 * 16 + 2 * 19 + 22 + 23)),
        "{shown}"
    );
}
