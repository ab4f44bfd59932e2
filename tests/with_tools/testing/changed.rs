//! `--changed` never misses a test that fails, and reports what a whole run does.

use profmill_tests::seeded_edits::{Edit, Subject, Trial};

use super::Project;

/// A file, a line, its new text, and the tests that it must select if those are not all that ran
/// the program. Each makes some test fail.
type Case<'a> = (&'a str, usize, &'a str, Option<&'a [&'a str]>);

fn check(project: &Project, options: &str, records: &str, cases: &[Case]) {
    let path = |file: &str| project.0.path("a project").join(file);
    let mut sources: Vec<_> = cases.iter().map(|case| path(case.0)).collect();
    sources.dedup();
    let subject = Subject { shell: &|script| project.command(script), options, records, sources };
    subject.record();
    let judge = |edit: &Edit, trial: &Trial| {
        assert!(trial.missed().is_empty(), "{edit} missed {:?}", trial.missed());
        assert_eq!(trial.reports[0], trial.reports[1], "{edit}");
    };
    for &(file, line, text, expected) in cases {
        let edit = Edit { file: path(file), line, text: text.into() };
        let trial = subject.try_edit(&edit).unwrap_or_else(|| panic!("{edit} does not compile"));
        assert!(!trial.failed.is_empty(), "{edit} made no test fail");
        judge(&edit, &trial);
        assert!(
            expected.is_none_or(|it| trial.selected.iter().eq(it)),
            "{edit} selected {:?}",
            trial.selected
        );
    }
    let mut random = fastrand::Rng::with_seed(16);
    let edits = (0..20).map(|_| subject.random_edit(&mut random));
    let trials = edits.filter_map(|edit| Some((subject.try_edit(&edit)?, edit)));
    assert_eq!(trials.take(2).map(|(trial, edit)| judge(&edit, &trial)).count(), 2);
}

#[test]
fn edits_to_rust_select_every_test_that_fails() {
    let killed = "calc::cli serves_until_killed";
    let cases: [Case; 7] = [
        ("src/lib.rs", 28, "    a + b", Some(&["calc tests::times", "calc::cli prints"])),
        ("src/lib.rs", 1, "pub const LIMIT: u32 = 9;", None),
        ("src/lib.rs", 3, "pub type Small = u16;", None),
        ("src/lib.rs", 7, "        $value * 3", None),
        ("src/lib.rs", 12, "    4", None),
        ("src/lib.rs", 36, "    5\n", None),
        ("src/main.rs", 2, "    println!(\"{}\", calc::add(2, 3));", Some(&[killed])),
    ];
    check(&Project::copy_of("calc"), "--tests", "target/profmill/records", &cases);
}

#[test]
fn edits_to_cxx_select_every_test_that_fails() {
    let cases: [Case; 7] = [
        ("shapes.cpp", 10, "  return HALF(base + height);", Some(&["triangle"])),
        ("shapes.cpp", 14, "  return 1;", Some(&["after", "set_up"])),
        ("shapes.h", 2, "#define HALF(value) ((value) / 3)", None),
        ("shapes.h", 4, "const int LIMIT = 200;", None),
        ("shapes.h", 7, "  return 5;", None),
        ("shapes.h", 11, "  return a < b ? a : b;", Some(&["odd [name]"])),
        ("checks/second.cpp", 4, "  return square(2) - 5;", Some(&["second"])),
    ];
    check(&Project::copy_of("shapes"), "", "build-profmill/records", &cases);
}

#[test]
fn what_coverage_cannot_place_selects_all_and_says_why() {
    let project = Project::copy_of("calc");
    project.run(
        r#"echo 'fn main() { println!("cargo::rerun-if-changed=build.rs") }' > build.rs
        echo '#[test] fn set() { assert!(option_env!("MODE").is_none()) }' > tests/mode.rs"#,
    );
    let first = "sed -i s/2021/2024/ Cargo.toml; profmill test --changed -o lcov.info > test.log";
    let outcome = project.run(&format!("{first}; cat test.log >&2"));
    outcome.says(&["there is no record yet", "merged doctests"]);
    assert!(!outcome.stderr.contains("same process"), "{outcome:?}");
    let record = "cat target/profmill/records/*/tests.record | cksum";
    let before = project.lines(record);
    let selected = |before: &str, expected: &str| {
        let outcome = project.run(&format!("{before} profmill test --changed --list"));
        outcome.says(&[expected]);
        outcome.stdout.lines().map(String::from).collect::<Vec<_>>()
    };
    assert_eq!(selected("", "selected 0 of 10"), [""; 0]);
    assert_eq!(selected("echo hi > greeting.txt;", "greeting.txt changed").len(), 10);
    assert_eq!(selected("echo hello > greeting.txt; MODE=x", "the variable MODE").len(), 10);
    assert_eq!(selected("echo x > NOTES; PROFMILL_IGNORE_CHANGES=NOTES", "selected 0 of"), [""; 0]);
    let added = selected("rm NOTES; echo '#[test] fn new() {}' >> tests/cli.rs;", "had no record");
    assert_eq!(added, ["calc::cli new", "doc tests"]);
    assert_eq!(
        selected("sed -i 's/^fn main() {/& println!();/' build.rs;", "every test is selected")
            .len(),
        11
    );
    assert_eq!(selected("RUSTFLAGS=-Cdebug-assertions=off", "configuration changed").len(), 11);
    assert_eq!(project.lines(record), before);
}

#[test]
fn a_failed_test_runs_until_it_passes() {
    let project = Project::copy_of("calc");
    project
        .run(r#"echo '#[test] fn flaky() { std::fs::read("../fixed").unwrap(); }' >> src/lib.rs"#);
    assert_eq!(project.try_run("profmill test --lib").code, Some(100));
    assert_eq!(project.try_run("profmill test --lib --changed").code, Some(100));
    project
        .run("touch ../fixed; profmill test --lib --changed")
        .says(&["1 test failed last time", "1 passed"]);
    project.run("profmill test --lib --changed").says(&["selected 0 of 6"]);
    assert_eq!(project.who("mul"), ["calc tests::times"]);
}
