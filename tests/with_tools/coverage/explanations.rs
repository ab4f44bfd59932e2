//! What is said when binaries, profiles and sources do not go together, and the gates.

use super::{COVERAGE, assert_same_exports, c_program, sources};

#[test]
fn a_function_that_changed_is_named_and_fails_a_gate() {
    let sandbox = c_program();
    sandbox.run(&format!(
        "sed -i 's/  int sum = 0;/  int sum = n ? 0 : 1;/' decide.c
         clang-22 {COVERAGE} -fcoverage-mcdc -Wl,--build-id main.c decide.c -o rebuilt"
    ));
    assert_same_exports(&sandbox, "rebuilt -instr-profile merged");
    sandbox.fails("profmill cov report rebuilt runs", &["was rebuilt", "--any-build"]);
    let command = "profmill cov report rebuilt runs --any-build";
    sandbox.run(command).says(&["rebuilt: 1 function changed after the run", "  decide"]);
    sandbox.fails(&format!("{command} --fail-under-lines 1"), &["1 stale function"]);
}

#[test]
fn unused_copies_and_namesakes_are_told_from_stale_code() {
    let sandbox = sources();
    sandbox.write(
        "idle.cpp",
        "#include \"generic.h\"\nint main(int n, char **) { return n > 5 && n < 9; }\n",
    );
    sandbox.run(&format!(
        "build='clang++-22 -std=c++17 {COVERAGE}'; $build generic.cpp other.cpp -o program; $build idle.cpp -o idle
         {}; llvm-profdata-22 merge runs -o merged",
        crate::THREE_RUNS
    ));
    assert_same_exports(&sandbox, "idle -object program -instr-profile merged");
    assert_eq!(sandbox.run("profmill cov report idle program runs").stderr, "");
    let command = "as/llvm-cov report idle program runs --fail-under-lines 1";
    sandbox.run(command).says(&[
        "1 function left out as an unused copy",
        "idle: 1 function cannot be told from a namesake",
        "  main",
    ]);
    sandbox.run(&format!("{command} --list-mismatches")).says(&["used_by_one(int)"]);
}

#[test]
fn a_binary_that_cannot_serve_gets_its_cause() {
    let sandbox = c_program();
    sandbox.run(
        "clang-22 main.c decide.c -o plain; clang-22 -fprofile-instr-generate main.c decide.c -o counted
         clang-22 -fprofile-generate main.c decide.c -o pgo; LLVM_PROFILE_FILE=pgo.profraw ./pgo
         rustc -Cinstrument-coverage words.rs; head -c 5000 program > torn; mkdir bad; cp runs/* bad
         truncate -s 200 bad/7.profraw",
    );
    for (inputs, expected) in [
        ("plain runs", "plain: it has no coverage mapping"),
        ("plain program runs", "plain: it has no coverage mapping"),
        ("plain program runs", "leave it out or name its folder"),
        ("counted runs", "counted: it has counters but no coverage mapping"),
        ("words runs", "the profile is not from words"),
        ("program pgo.profraw", "PGO build"),
        ("torn runs", "torn: "),
        ("main.c --instr-profile merged", "main.c: it is not an ELF"),
        ("program", "no profile was given"),
        ("runs", "no binary was given"),
        ("program runs typo", "typo: No such file"),
        ("program bad", "7.profraw: truncated"),
    ] {
        sandbox.fails(&format!("profmill cov export {inputs} -o out.info"), &[expected]);
        assert!(!sandbox.path("out.info").exists());
    }
    sandbox
        .run("as/llvm-cov report plain program bad --failure-mode all")
        .says(&["plain: it has no", "7.profraw"]);
}

#[test]
fn missing_and_changed_sources_are_named() {
    let sandbox = c_program();
    sandbox.run("rm decide.c; sed -i 20,40d main.c");
    let outcome =
        sandbox.run("profmill cov html program runs; cat coverage/coverage/$PWD/decide.c.html");
    outcome.says(&[
        "no source for 1 file",
        "decide.c: No such file",
        "after the build; build and run again: main.c",
    ]);
    sandbox.run("as/llvm-cov show program runs").says(&["main.c: it is shorter"]);
    assert!(outcome.stdout.contains("No such file"));
}

#[test]
fn gates_compare_with_the_totals() {
    let sandbox = c_program();
    sandbox.run("profmill cov export program runs -o all.json");
    let totals = &sandbox.json("all.json")["data"][0]["totals"];
    for measure in ["lines", "functions", "regions", "branches", "mcdc"] {
        let percent = totals[measure]["percent"].as_f64().unwrap();
        let gate = |least: f64| {
            format!("profmill cov export program runs -o out.info --fail-under-{measure} {least}")
        };
        sandbox.run(&gate(percent));
        sandbox.run("rm out.info");
        sandbox.fails(&gate(percent + 0.01), &[&format!("only {} of", totals[measure]["covered"])]);
        assert!(sandbox.read("out.info").starts_with(b"SF:"));
    }
    sandbox.fails("profmill cov report program runs --fail-under-file-lines 90%", &["main.c"]);
    sandbox.fails(
        "profmill cov report program runs --ignore-filename-regex . --fail-under-lines 1",
        &["none to cover"],
    );
    sandbox.fails(
        "PROFMILL_FAIL_UNDER_LINES=100 as/llvm-cov show program -instr-profile merged | true",
        &["only"],
    );
}
