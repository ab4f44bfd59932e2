//! Naming the timer file, and what races and failures leave of it.

use profmill_tests::times::by_function;

use super::{CLANG, Rig};

impl Rig {
    /// How many runs these inputs hold, each whole: `recursion` calls `leaf` twice.
    #[track_caller]
    fn runs(&self, inputs: &str) -> u64 {
        let tree = self.read(inputs);
        let runs = tree["runs"].as_u64().unwrap();
        assert_eq!(by_function(&tree, "calls").get("leaf").copied().unwrap_or(0), 2 * runs);
        runs
    }

    fn files(&self, folder: &str) -> usize {
        std::fs::read_dir(self.folder.path(folder)).unwrap().count()
    }
}

#[test]
fn patterns_are_those_of_profiles() {
    let rig = Rig::new(CLANG, "").with_cases();
    for (folder, pattern, files, runs) in
        [("a", "plain", 1, 1), ("b", "%p", 3, 3), ("c", "%m", 1, 3), ("d", "%h/%b-%m", 1, 3)]
    {
        let run = format!("PROFMILL_TIMES_FILE={folder}/{pattern} ./cases recursion $depth");
        rig.run(&format!("for depth in 5 900 1; do {run}; done"));
        assert_eq!((rig.files(folder), rig.runs(folder)), (files, runs), "{pattern}");
    }
    rig.run("PROFMILL_TIMES_FILE=/dev/stdout ./cases recursion 1 | cat > piped");
    assert_eq!(rig.runs("piped"), 1);
    rig.run("PROFMILL_TIMES_FILE=%m%m ./cases recursion 1").says(&["using default.proftimes"]);
    assert_eq!(rig.runs("default.proftimes"), 1);
}

#[test]
fn racing_runs_all_count_and_a_pool_stays_small() {
    let rig = Rig::new(CLANG, "").with_cases();
    rig.run(
        "PROFMILL_TIMES_FILE=one ./cases recursion 2000
         for run in {1..30}; do PROFMILL_TIMES_FILE=pool/%m ./cases recursion 2000 & done; wait
         cat pool/* > all",
    );
    assert_eq!(rig.runs("pool"), 30);
    assert!(rig.folder.read("all").len() <= 2 * rig.folder.read("one").len());
}

#[test]
fn a_kill_or_a_full_disk_leaves_whole_runs() {
    let rig = Rig::new(CLANG, "");
    rig.run("clang-22 -c $S/../faults.c; $CXX $S/cases.cpp faults.o $LINK -o cases");
    let run = "PROFMILL_TIMES_FILE=pool/%m ./cases recursion 500";
    // The body goes at the start of a new file, then after the old body, then before it.
    for (fault, earlier) in ["kill", "full"].iter().flat_map(|it| (0..3).map(move |n| (it, n))) {
        for step in 1.. {
            let before = format!("rm -rf pool; for run in $(seq {earlier}); do {run}; done");
            let victim = format!("FAULT={fault} FAULT_AT={step} {run} || echo killed >&2");
            let said = rig.run(&format!("{before}; {victim}")).stderr;
            let runs = rig.runs("pool");
            // A kill may come after the run has been counted, but an error never does.
            let counted = said.is_empty() || said.contains("killed") && runs > earlier;
            assert_eq!(runs, earlier + u64::from(counted), "{fault} at {step}: {said}");
            assert_eq!(rig.run(run).stderr, "");
            assert_eq!((rig.runs("pool"), rig.files("pool")), (runs + 1, 1));
            if said.is_empty() {
                assert!(step > 3, "no write was caught");
                break;
            }
        }
    }
    let runs = rig.runs("pool");
    rig.run(&format!("ulimit -f 4; {run}")).says(&["over the file size limit"]);
    assert_eq!(rig.runs("pool"), runs);
}

#[test]
fn a_damaged_pool_is_set_aside() {
    let rig = Rig::new(CLANG, "").with_cases();
    let run = "PROFMILL_TIMES_FILE=pool/%m ./cases recursion 9";
    rig.run(&format!(
        "{run}; truncate -s -1 pool/*; cat pool/* > cut; {run}; cmp cut pool/*.damaged"
    ))
    .says(&["no whole timer file"]);
    assert_eq!(rig.runs("pool"), 1);
}

#[test]
fn a_pool_keeps_to_the_limit_on_paths() {
    let rig = Rig::new(CLANG, "").with_cases();
    rig.run(
        "export PROFMILL_TIMES_FILE=pool/%m PROFMILL_TIMES_MAX_PATHS=12
         ./cases recursion 5; ./cases frames",
    );
    rig.run("PROFMILL_TIMES_MAX_PATHS=50000001 ./cases frames").says(&["from 1 to 50000000"]);
    assert_eq!(rig.run("PROFMILL_TIMES_MAX_PATHS=50000000 ./cases frames").stderr, "");
    let tree = rig.read("pool");
    assert_eq!(tree["nodes"].as_array().unwrap().len(), 11);
    assert_eq!(tree["calls"].as_u64().unwrap() + tree["folded_calls"].as_u64().unwrap(), 8 + 13);
}

#[test]
fn a_program_in_a_sandbox_keeps_its_times() {
    let rig = Rig::new(CLANG, "");
    rig.run("clang-22 -w -finstrument-functions $S/../driver.c $LINK -o driver");
    let tree = rig.tree("./driver sandbox fork tick 3; test ! -e default.profraw");
    assert_eq!(by_function(&tree, "calls")["tick"], 6);
}

#[test]
fn dumps_add_only_what_is_new() {
    let rig = Rig::new(CLANG, "").with_cases();
    rig.run("./cases serves 2 || true; test ! -s default.proftimes");
    for (settings, rounds) in [
        ("PROFMILL_DUMP_SIGNAL=USR1", 3),
        ("PROFMILL_DUMP_SIGNAL=TERM", 4),
        ("PROFMILL_DUMP_SIGNAL=TERM PROFMILL_DUMP_INTERVAL=1ms", 4),
    ] {
        rig.run(&format!("trap '' USR1; {settings} ./cases serves 2 || test $? = 143"));
        let tree = rig.read("default.proftimes");
        let calls = by_function(&tree, "calls");
        assert_eq!([calls["serves"], calls["descend"]], [1, 2 * rounds], "{settings}");
        assert_eq!(tree["runs"], 1);
    }
}
