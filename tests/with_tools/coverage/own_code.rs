//! What is left out, what files are called, and `profmill.toml`.

use profmill_tests::Sandbox;

use super::{COVERAGE, outline};

/// A repository in `tests/repo`, with a program that has code from five kinds of place.
fn repository() -> Sandbox {
    let sandbox = Sandbox::default();
    let headers = ["../outside.h", "build/generated.h", "extern/lib/module.h", "tests/check.h"];
    for (index, path) in headers.iter().enumerate() {
        sandbox.write(&format!("tests/repo/{path}"), format!("static void f{index}(void) {{}}\n"));
    }
    let includes = headers.map(|path| format!("#include \"../{path}\"\n")).concat();
    sandbox.write("tests/repo/src/main.c", includes + "int main(void) {}\n");
    sandbox.run(&format!(
        "cd tests/repo; git init -q; touch build/CMakeCache.txt extern/lib/.git
         cd build; clang-22 {COVERAGE} ../src/main.c -o app; ./app"
    ));
    sandbox
}

#[test]
fn in_a_repository_only_its_own_code_counts_and_paths_start_at_its_root() {
    let sandbox = repository();
    let run = |arguments: &str| {
        sandbox
            .try_run(&format!("cd tests/repo/build; profmill cov {arguments} app default.profraw"))
    };
    let files = |arguments: &str| {
        let lcov = run(&format!("export --format lcov {arguments}")).stdout;
        let root = format!("{}/", sandbox.path("").canonicalize().unwrap().display());
        Vec::from_iter(lcov.lines().filter_map(|line| line.strip_prefix("SF:")))
            .join(" ")
            .replace(&root, "/")
    };
    for (arguments, expected) in [
        ("", "src/main.c tests/check.h"),
        ("..", "src/main.c tests/check.h"),
        ("../extern/lib ../../outside.h", "/tests/outside.h extern/lib/module.h"),
        (
            "--keep dependencies --include-filename-regex '^(build|src)/'",
            "build/generated.h src/main.c",
        ),
        // The folder above the repository has this name too.
        ("--ignore-filename-regex /tests/", "src/main.c"),
        ("--absolute-paths ../src", "/tests/repo/src/main.c"),
    ] {
        assert_eq!(files(arguments), expected, "{arguments}");
    }
    assert!(run("report").stdout.ends_with("Excluded: 3 files of dependencies.\n"));
    let xml = run("export --format cobertura ../src/main.c").stdout;
    assert!(
        xml.contains("/tests/repo</source>") && xml.contains("filename=\"src/main.c\""),
        "{xml}"
    );

    let config = |text: &str| {
        sandbox.write("tests/repo/profmill.toml", format!("\u{feff}[coverage]\r\n{text}"))
    };
    config("fail-under.lines = 60\r\n");
    run("report").says(&["--fail-under-lines 60: only 1 of 2"]);
    for passing in ["report --fail-under-lines 50", "report --no-config", "show"] {
        assert_eq!(run(passing).code, Some(0), "{passing}");
    }
    config(
        "ignore-filename-regex = ['^tests/']\nkeep = ['dependencies']\ninclude-filename-regex = ['[dk]\\.h']",
    );
    assert_eq!(files(""), "build/generated.h");
    for (text, problem) in
        [("fail-under.line = 6", "unknown field `line`"), ("fail-under.lines = 600", "0 to 100")]
    {
        config(text);
        run("report").says(&["profmill.toml", "line 2", problem]);
    }
}

#[test]
fn markers_leave_out_lines_and_branches() {
    let sandbox = Sandbox::default();
    sandbox.write(
        "a.c",
        r#"#define FAIL() do { return -1; } while (0)
int f(int x) {
  if (x > 100) { // LCOV_EXCL_START
    FAIL();
  }
  x++; // GCOVR_EXCL_STOP
  if (x == 7) /* GRCOV_EXCL_BR_LINE */
    x = sizeof "LCOV_EXCL_LINE";
  if (x == 8) { // GCOVR_EXCL_LINE
    x = 0;
  } // LCOV_EXCL_BR_START
  x = x ? 1 : 2; // LCOV_EXCL_LINES is no marker
  // LCOV_EXCL_BR_STOP LCOV_EXCL_START
  return x > 3 && x < 5;
}
int main(void) { f(0); }
"#,
    );
    sandbox.run(&format!("clang-22 {COVERAGE} a.c -o a; ./a"));
    assert_eq!(outline(&sandbox, "a default.profraw"), "a.c 2 6 7 !8 !10 !11 12 14 15 16");
    let report = sandbox.run("profmill cov report a default.profraw -o a.info");
    report.says(&["a.c:13: this _START marker has no _STOP"]);
    assert!(
        report.stdout.contains("Excluded: 4 lines by markers, 4 branch sides by markers."),
        "{}",
        report.stdout
    );
    assert!(String::from_utf8(sandbox.read("a.info")).unwrap().contains("\nBRF:4\nBRH:1\n"));
    assert!(outline(&sandbox, "a default.profraw --keep marked").starts_with("a.c !1 2 3 !4 !5 6"));
}

#[test]
fn rusts_tests_are_left_out_wherever_they_are() {
    let sandbox = Sandbox::default();
    for (path, text) in [
        ("Cargo.toml", "[package]\nname = \"g\"\nedition = \"2021\"\n[workspace]\n"),
        ("src/lib.rs", "pub mod sum;\n#[cfg(test)]\nmod helpers;\n"),
        ("src/helpers/mod.rs", "pub mod deep;\n"),
        ("src/helpers/deep.rs", "pub fn help() {}\n"),
        (
            "src/sum.rs",
            "pub fn used() {}\n#[cfg(test)]\nmod checks;\n#[test]\nfn one() {\n    used();\n}\npub fn unused() {\n    [1].map(|x| x);\n}\n",
        ),
        ("src/sum/checks.rs", "fn helper() {}\n"),
        ("tests/whole.rs", "fn helper() {}\n#[test]\nfn two() {\n    helper()\n}\n"),
    ] {
        sandbox.write(path, text);
    }
    sandbox.run(
        "unset CARGO_TARGET_DIR; export LLVM_PROFILE_FILE=$PWD/runs/%p.profraw
         RUSTFLAGS=-Cinstrument-coverage cargo test -q --tests",
    );
    assert_eq!(outline(&sandbox, "target runs"), "src/sum.rs 1 !8 !9 !10");
    let report = sandbox.run("profmill cov report target runs --fail-under-functions 50").stdout;
    assert!(report.contains("Excluded: 9 lines of tests."), "{report}");
    assert_eq!(outline(&sandbox, "target runs tests"), "tests/whole.rs 1 3 4 5");
    assert_eq!(outline(&sandbox, "target runs --keep tests").matches(".rs").count(), 4);
    sandbox.fails("profmill cov report target runs src/helpers", &["src/helpers is excluded"]);
}

#[test]
fn the_table_fits_its_terminal() {
    let sandbox = Sandbox::default();
    let lines: String = (1..=60).map(|line| format!("DA:{line},{}\n", line % 3 / 2)).collect();
    let long = "folder/".repeat(9);
    sandbox.write("a.info", format!("SF:{long}a.c\nFN:1,f\n{lines}BRDA:2,0,0,1\nend_of_record\nSF:b.c\nDA:1,1\nend_of_record\n"));
    let expected = "\
File                              Lines  Functions  Missing
b.c                          1/1 100.0%          -
…folder/folder/folder/a.c  20/60  33.3%       0.0%  1, 3-4, 6-7, …
TOTAL                      21/61  34.4%       0.0%
";
    assert_eq!(sandbox.run("COLUMNS=66 profmill cov report a.info").stdout, expected);
    let whole = sandbox.run("unset COLUMNS; profmill cov report a.info --use-color").stdout;
    assert!(
        whole.contains(&long) && whole.contains("57-58, 60\n") && whole.contains("\x1b[31m 33.3%"),
        "{whole}"
    );
}
