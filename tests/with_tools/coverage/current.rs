//! Code that never ran counts as unrun, and only current code counts.

use profmill_tests::Sandbox;

use super::{COVERAGE, outline};

const RUNS: &str = "export LLVM_PROFILE_FILE=$PWD/runs/%p.profraw";

fn compiler() -> String {
    format!("clang-22 {COVERAGE} -Wl,--build-id")
}

/// `build/a` has run. `build/b`, whose `main` has the same hash, has not, nor has a library.
fn two_programs() -> Sandbox {
    let sandbox = Sandbox::default();
    sandbox.write("src/a.c", "int main(void) {\n}\n");
    sandbox.write("src/b.c", "\nint main(void) {\n}\n");
    sandbox.write("src/spare.c", "void spare(void) {}\n");
    sandbox.run(&format!(
        "mkdir build; cc='{}'; $cc src/a.c -o build/a; $cc src/b.c -o build/b
         $cc -w -c src/spare.c; ar rc build/libspare.a spare.o; cp /bin/true build; {RUNS}; build/a",
        compiler()
    ));
    sandbox
}

#[test]
fn a_program_that_never_ran_is_unrun_and_takes_no_other_mains_counts() {
    let sandbox = two_programs();
    let expected = "src/a.c 1 2 src/b.c !2 !3 src/spare.c !1";
    sandbox.run("profmill merge runs -o a.profdata");
    for inputs in [
        "build runs",
        "build runs src",
        "build/b build/a build/libspare.a runs",
        "build a.profdata",
    ] {
        assert_eq!(outline(&sandbox, inputs), expected, "{inputs}");
    }
    sandbox.run(&format!(
        "{RUNS}; build/b; build/b; : > runs/crashed.profraw; profmill merge runs -o both.profdata"
    ));
    let both = sandbox.run("profmill cov export build runs --format lcov");
    both.says(&["1 empty profile", "runs/crashed.profraw"]);
    assert!(both.stdout.contains("FNDA:1,main\n") && both.stdout.contains("FNDA:2,main\n"));

    // A merge of both cannot say whose the three calls are.
    sandbox
        .run("profmill cov report build both.profdata")
        .says(&["cannot be told from a namesake", "main"]);
    assert_eq!(outline(&sandbox, "build both.profdata src/a.c"), "src/a.c !1 !2");

    sandbox.write("src/unbuilt.c", "int unbuilt(void) { return 1; }\n");
    sandbox.fails(
        "profmill cov report build runs src/a.c src/unbuilt.c",
        &["no covered source is at src/unbuilt.c"],
    );
    sandbox.run("rm src/b.c");
    assert_eq!(outline(&sandbox, "build runs"), "src/a.c 1 2 src/spare.c !1");
}

#[test]
fn a_stray_profile_does_not_change_what_a_source_folder_means() {
    let sandbox = two_programs();
    sandbox.run("mkdir lib; mv src/spare.c lib; cd src; ../build/b; : > torn.profraw; echo x >> torn.profraw");
    sandbox.run(&format!("{} -shared lib/spare.c -o build/libspare.so; rm build/*.a", compiler()));
    assert_eq!(outline(&sandbox, "build runs src"), "src/a.c 1 2 src/b.c !2 !3");
    sandbox.run("profmill cov report build runs src").says(&["src/default.profraw"]);
    // With no other profile, these are the ones that are meant.
    sandbox.run("rm src/torn.profraw");
    assert_eq!(outline(&sandbox, "build src"), "src/a.c !1 !2 src/b.c 2 3");
}

#[test]
fn the_runs_of_an_earlier_build_are_left_out() {
    let sandbox = Sandbox::default();
    sandbox.write(
        "m.c",
        "int f(int x) {\n  if (x > 0)\n    return 1;\n  return 0;\n}\nint main(void) { f(1); }\n",
    );
    let cc = compiler();
    sandbox.run(&format!(
        "{cc} m.c -o app; LLVM_PROFILE_FILE=runs/old.profraw ./app; sed -i 's/x > 0/x > 9/' m.c
         {cc} m.c -o app; LLVM_PROFILE_FILE=runs/new.profraw ./app; profmill merge runs -o both.profdata"
    ));
    assert_eq!(outline(&sandbox, "app runs"), "m.c 1 2 !3 4 5 6");
    sandbox
        .run("profmill cov report app runs --fail-under-lines 80")
        .says(&["were left out", "runs/old.profraw"]);
    assert_eq!(outline(&sandbox, "app runs --any-build"), "m.c 1 2 3 4 5 6");
    sandbox.fails(
        "profmill cov report app both.profdata --fail-under-lines 100",
        &["runs of other builds"],
    );
}

#[test]
fn a_binary_that_cargo_left_behind_is_left_out() {
    let sandbox = Sandbox::default();
    sandbox.write(
        "Cargo.toml",
        "[package]\nname = \"g\"\nedition = \"2021\"\n[features]\nx = []\n[workspace]\n",
    );
    let test = format!(
        "unset CARGO_TARGET_DIR; {RUNS}; RUSTFLAGS=-Cinstrument-coverage cargo test -q --lib"
    );
    // Each region has the same place in both, so only the name tells them apart.
    sandbox.write("src/lib.rs", "pub fn old() -> i32 {\n    1\n}\n#[test] fn t() { old(); }\n");
    sandbox.run(&format!("{test} --features x"));
    sandbox.write("src/lib.rs", "pub fn new() -> i32 {\n    2\n}\n#[test] fn t() { {  } ; }\n");
    sandbox.run(&test);
    assert_eq!(outline(&sandbox, "target runs"), "src/lib.rs !1 !2 !3");
    sandbox
        .run("profmill cov report target runs --fail-under-lines 0")
        .says(&["old builds", "target/debug/deps/g-"]);
}

#[test]
fn an_edited_source_has_no_counts_and_fails_a_gate() {
    let sandbox = super::c_program();
    sandbox.run(&format!("{} -g main.c decide.c -o debug; LLVM_PROFILE_FILE=debug.profraw ./debug 3; cp decide.c kept", compiler()));
    let gate = |inputs: &str| format!("profmill cov report {inputs} --fail-under-lines 1");
    for (edit, inputs) in [
        ("1i // A new line", "program runs"),
        ("18d", "program runs"),
        ("s/sum/total/g", "program runs"),
        // Only the checksum in the debug information shows this one.
        ("s/sum = 0/sum = 1/", "debug debug.profraw"),
    ] {
        sandbox.run(&format!("sed '{edit}' kept > decide.c; touch -r kept decide.c"));
        let table = sandbox.fails(&gate(inputs), &["changed after the build (decide.c)"]).stdout;
        assert!(table.contains("changed since the build"), "{table}");
        assert!(!outline(&sandbox, inputs).contains("decide.c"));
        let shown = sandbox.run(&format!("profmill cov show {inputs}; profmill cov html {inputs}; cat coverage/coverage/$PWD/decide.c.html"));
        assert!(shown.stdout.contains("has changed since") && !shown.stdout.contains("untried"));
    }
    sandbox.run(r"sed 's/$/\r/' kept > decide.c");
    assert_eq!(sandbox.run(&gate("debug debug.profraw")).stderr, "");
}

#[test]
fn source_is_read_out_of_an_archive() {
    let sandbox = Sandbox::default();
    sandbox.write(
        "ci/src/a.c",
        "int main(int n, char **v) {\n  if (n > 5)\n    return 7; // LCOV_EXCL_LINE\n}\n",
    );
    sandbox.run(&format!(
        "cd ci; {} src/a.c -o app; ./app; profmill cov export app default.profraw -o old.info
         cd ..; tar czf ci.tgz ci; tar czf lcov.tgz ci/old.info; rm -r ci",
        compiler()
    ));
    assert_eq!(outline(&sandbox, "ci.tgz"), "ci/src/a.c 1 2 4");
    assert!(sandbox.run("profmill cov show ci.tgz").stdout.contains("2|      1|  if (n > 5)"));
    assert_eq!(outline(&sandbox, "lcov.tgz"), "ci/src/a.c 1 2 4");
}
