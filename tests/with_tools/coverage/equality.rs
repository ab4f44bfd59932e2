//! Real compilers' programs give what llvm-cov 22 gives.

use profmill_tests::Sandbox;

use super::{COVERAGE, assert_same_exports, assert_same_text, built, c_program, counts};

const INPUTS: &str = "program -instr-profile merged";
const EVERYTHING: &str =
    "-show-line-counts-or-regions -show-expansions -show-branches=count -show-mcdc";

/// In every form, and also in one step from the raw files.
#[track_caller]
fn assert_all_the_same(sandbox: &Sandbox) -> String {
    let lcov = assert_same_exports(sandbox, INPUTS);
    assert_eq!(sandbox.run("as/llvm-cov export --format lcov program runs").stdout, lcov);
    // Our own rules differ here only by a line that the file does not have.
    let own = sandbox.run("profmill cov export --format lcov program runs");
    let mut expected = counts(&lcov);
    expected.retain(|(file, line), _| file != "cases.inc" || *line <= 5);
    assert_eq!((counts(&own.stdout), &own.stderr[..]), (expected, ""));
    assert_same_text(sandbox, &format!("show {INPUTS}"));
    assert_same_text(sandbox, &format!("show {EVERYTHING} {INPUTS}"))
}

#[test]
fn c_with_macros_and_mcdc() {
    let shown = assert_all_the_same(&c_program());
    for part in ["-Pair: covered", "-Pair: not covered", "constant folded", "None.", "Folded"] {
        assert!(shown.contains(part), "{part}");
    }
}

#[test]
fn cpp_with_templates() {
    let compile = format!("clang++-22 -std=c++17 {COVERAGE} -fcoverage-mcdc generic.cpp other.cpp");
    let sandbox = built(&compile, 22);
    assert!(
        assert_all_the_same(&sandbox).contains("Unexecuted instantiation: _Z6largerIcET_S0_S0_")
    );
    assert_same_text(
        &sandbox,
        &format!("export -format=lcov -unify-instantiations=false {INPUTS}"),
    );
    assert_same_text(
        &sandbox,
        &format!("show -Xdemangler llvm-cxxfilt-22 -Xdemangler -n {INPUTS}"),
    );
    let ours = sandbox.run("profmill cov report --show-functions program runs").stdout;
    assert!(ours.contains(" larger<"), "{ours}");
}

#[test]
fn rust() {
    assert_all_the_same(&built("rustc -Cinstrument-coverage words.rs", 22));
}

#[test]
fn older_and_newer_compilers() {
    for (release, mcdc) in [(14, ""), (16, ""), (19, "-fcoverage-mcdc")] {
        for sources in ["main.c decide.c", "-std=c++17 generic.cpp other.cpp -lstdc++"] {
            assert_all_the_same(&built(
                &format!("clang-{release} {COVERAGE} {mcdc} {sources}"),
                release,
            ));
        }
    }
    // No llvm-cov reads what clang 23 writes, but its lines must count as those of 22 do.
    let lines = "profmill cov export --format lcov program runs | grep -E '^(FN)?DA:'";
    let newest = super::sources();
    newest.run(&format!(
        "clang-23 {COVERAGE} -fcoverage-mcdc main.c decide.c -o program; {}",
        crate::THREE_RUNS
    ));
    assert_eq!(newest.run(lines).stdout, c_program().run(lines).stdout);
}

#[test]
fn mcdc_bitmaps_of_clang_18_have_their_own_numbering() {
    let compile =
        format!("$(readlink $(which clang-18)) {COVERAGE} -fcoverage-mcdc main.c decide.c");
    assert!(assert_all_the_same(&built(&compile, 18)).contains("-Pair: covered"));
}

#[test]
fn single_byte_counters() {
    let compile =
        format!("clang-22 {COVERAGE} -mllvm -enable-single-byte-coverage main.c decide.c");
    assert_all_the_same(&built(&compile, 22));
}

#[test]
fn each_option_means_what_it_does_in_llvm_cov() {
    let sandbox = c_program();
    sandbox.write(
        "allowed",
        "# Note\nallowlist_fun:*:v?t[a-e]\n[other]\nallowlist_fun:*\n[llvm*]\nallowlist_fun:{unt,zz}*\nfun:main\n",
    );
    for options in [
        "-summary-only",
        "-skip-functions -skip-expansions -skip-branches",
        "-ignore-filename-regex 'inc$' -ignore-filename-regex=/main",
        "-sources main.c decide.c",
        "./include/../main.c",
    ] {
        for format in ["lcov", "text"] {
            assert_same_text(&sandbox, &format!("export -format={format} {INPUTS} {options}"));
        }
    }
    for command in [
        "report -show-region-summary=false -show-branch-summary=0",
        "report -show-functions -show-mcdc-summary -sources main.c decide.c",
        "report -sources main.c",
        "show -show-regions -show-branches=percent -sources main.c",
        "show -binary-counters -show-branches count -use-color=0",
        "show -name=vote -name-regex '^wa|main:' -show-mcdc -show-expansions",
        "show -name-allowlist=allowed",
        "show -line-coverage-lt=100 -region-coverage-gt 99",
    ] {
        assert!(!assert_same_text(&sandbox, &format!("{command} -object {INPUTS}")).is_empty());
    }
    assert!(!assert_same_exports(&sandbox, "program -empty-profile").contains("FNH:1"));
}

#[test]
fn sources_are_found_where_they_were_moved_to() {
    let compile =
        format!("clang-22 {COVERAGE} -ffile-compilation-dir=/gone/out/.. main.c decide.c");
    let sandbox = built(&compile, 22);
    for options in
        ["-path-equivalence=/gone,$PWD main.c", "-compilation-dir=$PWD", "-compilation-dir=."]
    {
        assert!(
            assert_same_text(&sandbox, &format!("show {INPUTS} {options}")).contains("int walk")
        );
    }
    sandbox.fails(
        "profmill cov html program runs",
        &["/gone/main.c: No such file", "--path-equivalence"],
    );
    sandbox.fails(
        "profmill cov report program runs include",
        &["covered source is at include", "/gone/"],
    );
    let table =
        sandbox.run("profmill cov report program runs include --path-equivalence /gone,.").stdout;
    assert!(table.contains("inline.h") && !table.contains("main.c"), "{table}");
}

#[test]
fn sources_saved_on_windows() {
    let save = r"sed -i 's/$/\r/' main.c include/*; sed -i '1s/^/\xef\xbb\xbf/' main.c; truncate -s -1 decide.c";
    let sandbox = built(&format!("{save}; clang-22 {COVERAGE} main.c decide.c"), 22);
    assert!(!assert_all_the_same(&sandbox).contains('\r'));
    assert_eq!(sandbox.run("profmill cov show program runs").stderr, "");
}
