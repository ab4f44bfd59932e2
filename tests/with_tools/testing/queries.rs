//! `cov who`, `cov --test` and `cov minimize` on a folder of runs, with llvm-cov as the oracle.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;

use profmill_analyzer::record::{Catalog, RecordFile, Recorder};
use profmill_tests::Sandbox;

const TESTS: [&str; 5] = ["1", "2", "4", "9", "pair"];

fn runs() -> Sandbox {
    let sandbox = Sandbox::default();
    sandbox.run(
        "cp -r $PROGRAMS/covered/* .
         clang-22 -fprofile-instr-generate -fcoverage-mapping -fcoverage-mcdc -Wl,--build-id main.c decide.c -o program
         for n in 1 2 4 9; do LLVM_PROFILE_FILE=runs/$n.profraw ./program $n; done
         for n in 3 5; do LLVM_PROFILE_FILE=runs/pair/%p.profraw ./program $n; done
         echo passed > runs/test.log",
    );
    sandbox
}

/// llvm-cov's lcov for some tests.
fn oracle(sandbox: &Sandbox, tests: &[&str]) -> String {
    let runs: Vec<String> = tests.iter().map(|test| format!("runs/{test}*")).collect();
    let merge = format!("llvm-profdata-22 merge {} -o merged", runs.join(" "));
    sandbox
        .run(&format!("{merge}; llvm-cov-22 export -format=lcov program -instr-profile merged"))
        .stdout
}

/// Each file and line of an lcov report, with its count.
fn lines(lcov: &str) -> BTreeMap<(String, u32), u64> {
    let (mut file, mut lines) = ("", BTreeMap::new());
    for line in lcov.lines() {
        file = line.strip_prefix("SF:").map_or(file, |path| path.rsplit('/').next().unwrap());
        if let Some((number, count)) = line.strip_prefix("DA:").and_then(|it| it.split_once(',')) {
            lines.insert((file.to_owned(), number.parse().unwrap()), count.parse().unwrap());
        }
    }
    lines
}

#[test]
fn a_stored_record_says_of_every_line_what_llvm_cov_says_of_each_test() {
    let sandbox = runs();
    let mut recorder = Recorder::default();
    for path in sandbox.run("find runs -name '*.profraw'").stdout.lines() {
        recorder.add(path.split(['/', '.']).nth(1).unwrap(), &sandbox.read(path)).unwrap();
    }
    let catalog =
        Catalog::read(vec!["program".into()], |path| File::open(sandbox.path(path))).unwrap();
    let (record, mut stored) = (recorder.finish(&catalog), Vec::new());
    record.write(b"notes", &mut stored).unwrap();
    assert_eq!(RecordFile::open(&stored).unwrap().notes().unwrap(), b"notes");
    assert_eq!(RecordFile::open(&stored).unwrap().read().unwrap(), record);

    let each = TESTS.map(|test| lines(&oracle(&sandbox, &[test])));
    let mut answers = BTreeSet::new();
    for place @ (file, line) in each[0].keys() {
        let is_file = |path: &[u8]| path.ends_with(format!("/{file}").as_bytes());
        let part = RecordFile::open(&stored).unwrap().read_files(is_file).unwrap();
        let ours = part
            .who_ran_lines(is_file, *line..=*line)
            .unwrap()
            .unwrap_or_else(|| panic!("{place:?}"));
        let theirs: Vec<&str> = TESTS
            .into_iter()
            .zip(&each)
            .filter(|(_, it)| it[place] > 0)
            .map(|(test, _)| test)
            .collect();
        assert_eq!(ours.iter().map(|test| &*test.name).collect::<Vec<_>>(), theirs, "{place:?}");
        answers.insert(theirs);
    }
    assert!(answers.len() > 3, "{answers:?}");
}

#[test]
fn a_folder_of_runs_is_a_set_of_tests() {
    let sandbox = runs();
    assert_eq!(
        sandbox.run("profmill cov who main.c:20 program runs runs/pair").stdout,
        "2\n4\n9\npair\n"
    );
    let ours = sandbox
        .run("profmill cov export --format lcov --test pair --test '^[12]' program runs")
        .stdout;
    let mut theirs = lines(&oracle(&sandbox, &["1", "2", "pair"]));
    // llvm-cov counts a line past the end of this file.
    theirs.remove(&("cases.inc".into(), 6));
    assert_eq!(lines(&ours), theirs);
    sandbox.fails("profmill cov report --test none program runs", &["finds none of the tests"]);

    sandbox.run("mv runs/9.profraw 'runs/<b>.profraw'; profmill cov html --test . program runs -o site; mv runs/'<b>'* runs/9.profraw");
    let page = sandbox.run("cat $(find site -name main.c.html)").stdout;
    assert!(
        page.contains(">4 tests</button>")
            && page.contains("<li>4</li><li>&lt;b&gt;</li><li>pair</li>"),
        "{page}"
    );

    let few = sandbox.run("profmill cov minimize program runs").stdout;
    let few: Vec<&str> = few.lines().collect();
    let totals = |tests: &[&str]| {
        oracle(&sandbox, tests);
        sandbox.run("llvm-cov-22 report -show-mcdc-summary program -instr-profile merged").stdout
    };
    assert!(few.len() < TESTS.len() && totals(&few) == totals(&TESTS), "{few:?}");

    sandbox
        .run("touch runs/killed.profraw; profmill cov who walk program runs")
        .says(&["killed.profraw is empty"]);
    sandbox.fails(
        "head -c 300 runs/1.profraw > runs/cut.profraw; profmill cov who walk program runs",
        &["cut.profraw", "truncated"],
    );
    sandbox.fails(
        "rm runs/cut.profraw; clang-22 -O1 -fprofile-instr-generate -fcoverage-mapping -Wl,--build-id main.c decide.c -o program
         profmill cov who walk program runs",
        &["probably rebuilt"],
    );
}
