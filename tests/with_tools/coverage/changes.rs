//! Coverage of a change, baselines, lcov files as inputs, and the outputs for a pull request.

use profmill_tests::Sandbox;

use super::{COVERAGE, outline};

const GIT: &str = "git -c user.name=test -c user.email=test@example.com";

fn build() -> String {
    format!("clang-22 {COVERAGE} src/*.c -o app; ./app")
}

/// A branch with a commit, an edit that is not committed, a new file, and a file that was moved
/// without telling git. `base.info` is the coverage of where it started.
fn pull_request() -> Sandbox {
    let sandbox = Sandbox::default();
    sandbox.write(".gitignore", "app\n*.profraw\n*.info\n");
    sandbox.write("src/main.c", "int f(int);\nint main(void) {\n  return f(1) > 9;\n}\n");
    let f = "int f(int x) {\n  if (x == 1)\n    return 1;\n  x *= 2;\n  x *= 3;\n  x *= 4;\n  return x;\n}\n";
    sandbox.write("src/old.c", f);
    sandbox.run(&format!(
        "git init -q -b main; git add .; {GIT} commit -qm base; {}; profmill cov export app default.profraw -o base.info
         git switch -qc topic; sed -i 's/f(1)/f(0)/' src/main.c; {GIT} commit -qam zero
         git switch -q main; echo '// later' >> src/main.c; {GIT} commit -qam later; git switch -q topic
         mv src/old.c 'src/é, new.c'; sed -i '1a\\  if (x < 0)\\n    return -1;' src/é*
         echo 'void g(void) {{}}' > src/added.c; {}",
        build(),
        build()
    ));
    sandbox
}

/// The rows after the last heading, with single spaces.
fn last_table(text: &str) -> String {
    let rows = text.rsplit("\n\n").next().unwrap().lines().skip(1);
    Vec::from_iter(rows.map(|row| Vec::from_iter(row.split_whitespace()).join(" "))).join("\n")
}

#[test]
fn the_changed_lines_are_those_that_a_pull_request_would_show() {
    let sandbox = pull_request();
    let status = || sandbox.run("git status --short").stdout;
    let (before, report) = (status(), "profmill cov report $PWD/app $PWD/default.profraw");
    let expected =
        "src/added.c 0/1 0.0% 1\nsrc/main.c 1/1 100.0%\nsrc/é, new.c 1/2 50.0% 3\nTOTAL 2/4 50.0%";
    let from_below = "cd src; profmill cov report ../app ../default.profraw --diff main";
    assert_eq!(last_table(&sandbox.run(from_below).stdout), expected);
    assert_eq!(status(), before);

    sandbox.run(&format!("{report} --diff main --fail-under-changed-lines 50"));
    sandbox.fails(&format!("{report} --diff main --fail-under-changed-lines 51"), &["only 2 of 4"]);
    sandbox.fails(&format!("{report} --fail-under-changed-lines 1"), &["needs --diff"]);
    sandbox
        .fails(&format!("{report} --diff mian"), &["--diff mian: it is no file, nor one revision"]);
    sandbox.fails(&format!("{report} --diff base.info"), &["not a unified diff"]);
    let annotations = sandbox.run(&format!("{report} --diff main --format github")).stdout;
    assert_eq!(
        annotations,
        "::warning file=src/added.c,line=1,endLine=1,title=Not covered::Line 1 never ran\n\
         ::warning file=src/é%2C new.c,line=3,endLine=3,title=Not covered::Line 3 never ran\n"
    );

    sandbox.run(&format!(
        r"git add .; {GIT} commit -qm rest; git diff main... > one.patch; git format-patch --stdout main > series.patch
          sed 's/$/\r/' one.patch > windows.patch; sed 's|/src/|/other/|' one.patch | grep -v rename > elsewhere.patch"
    ));
    for patch in ["one.patch", "series.patch", "windows.patch", "- < one.patch"] {
        assert_eq!(
            last_table(&sandbox.run(&format!("{report} --diff {patch}")).stdout),
            expected,
            "{patch}"
        );
    }
    sandbox.fails(&format!("{report} --diff elsewhere.patch"), &["none of its files"]);
    sandbox.run(&format!("{report} --diff HEAD --fail-under-changed-lines 100"));
}

#[test]
fn a_baseline_shows_what_was_lost_and_gained() {
    let sandbox = pull_request();
    sandbox.run("sed 's|SF:|SF:/ci/checkout/|' base.info > elsewhere.info");
    for baseline in ["base.info", "elsewhere.info"] {
        let text = sandbox
            .run(&format!(
                "profmill cov report app default.profraw --diff main --baseline {baseline}"
            ))
            .stdout;
        let expected = "src/added.c 0/1 0.0% -\nsrc/é, new.c 8/10 80.0% 50.0% +30.00; lost 5; gained 6-9\nTOTAL 11/14 78.5% 63.6% +14.94";
        assert_eq!(last_table(text.rsplit_once("\n\n").unwrap().0), expected);
    }
    let markdown = sandbox
        .run("profmill cov report app default.profraw --baseline base.info --format markdown")
        .stdout;
    assert!(
        markdown
            .starts_with("## Coverage: 78.5% of lines\n\n| File | Lines | Baseline | Change |\n")
    );
    assert!(markdown.contains("| <code>src/old.c</code> | - | 50.0% (4/8) |"), "{markdown}");
    assert!(markdown.contains("| <code>src/é&#44; new.c</code> | 80.0% (8/10) |"), "{markdown}");
}

#[test]
fn lcov_files_add_up_with_each_other_and_with_profiles() {
    let sandbox = super::c_program();
    let export = "profmill cov export --format lcov";
    sandbox.run(&format!(
        "git init -q; mkdir shards; for run in 7 40 300; do {export} program runs/$run.profraw -o shards/$run.info; done
         llvm-profdata-22 merge runs/7.profraw -o 7.profdata; llvm-cov-22 export -format=lcov program -instr-profile 7.profdata > llvm.info
         gzip < shards/7.info > 7.gz; iconv -t UTF-16 shards/40.info > windows.info; head -20 shards/7.info > torn.info"
    ));
    let whole = sandbox.run(&format!("{export} program runs")).stdout;
    for inputs in [
        "shards",
        "shards/*",
        "7.gz windows.info <(cat shards/300.info)",
        "shards/7.info program runs/{40,300}.profraw",
        "program runs shards",
    ] {
        let outcome = sandbox.try_run(&format!("{export} {inputs}"));
        match inputs {
            // Beside binaries, lcov files in a folder are earlier reports on them.
            "program runs shards" => outcome.says(&["no covered source is at shards"]),
            _ => assert_eq!((&outcome.stdout, &outcome.stderr[..]), (&whole, ""), "{inputs}"),
        }
    }
    assert_eq!(outline(&sandbox, "llvm.info"), outline(&sandbox, "shards/7.info"));
    let again = format!(
        "{export} shards -o shards/all.info; {export} shards -o shards/all.info; cat shards/all.info"
    );
    assert_eq!(sandbox.run(&again).stdout, whole);
    sandbox.fails(
        ": > none.info; profmill cov report shards/7.info none.info",
        &["none.info: it is empty"],
    );
    sandbox.fails("profmill cov report shards/7.info torn.info", &["torn.info: truncated"]);
    assert!(
        sandbox
            .run("profmill cov show shards/7.info main.c")
            .stdout
            .contains("1|static int walk(int n) {")
    );
}

#[test]
fn an_output_of_no_known_format_is_refused_before_any_is_written() {
    let sandbox = super::c_program();
    sandbox
        .fails("profmill cov export program runs -o a.info -o a.cov", &["-o a.cov", "lcov=a.cov"]);
    assert!(!sandbox.path("a.info").exists());
    sandbox.run(
        "profmill cov export program runs -o a.info -o lcov=a.cov -o sonar=s.xml; cmp a.info a.cov",
    );
    let line = "//file[contains(@path, \"main.c\")]/lineToCover[@lineNumber=29]";
    let found = sandbox.run(&format!("xmllint --xpath '/coverage[@version=1]{line}' s.xml")).stdout;
    assert_eq!(
        found.trim(),
        r#"<lineToCover lineNumber="29" covered="true" branchesToCover="2" coveredBranches="1"/>"#
    );
}
