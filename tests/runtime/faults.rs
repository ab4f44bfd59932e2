//! Kills, full disks and size limits, at each step of each kind of write.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};

use crate::counts::Counts;
use crate::program::{FRONT_END, IR, Project, complaint, paused, succeed};

/// Runs `victim` once for each write that it makes, with `fault` at that write, each time after
/// a fresh `prepare`. Then `check` gets whether it failed.
fn at_each_write(
    project: &Project,
    fault: &str,
    prepare: &dyn Fn(),
    victim: &dyn Fn() -> Command,
    check: &dyn Fn(bool),
) {
    for step in 1.. {
        prepare();
        let output =
            victim().env("FAULT", fault).env("FAULT_AT", step.to_string()).output().unwrap();
        let killed = output.status.signal() == Some(libc::SIGKILL);
        let stderr = String::from_utf8(output.stderr).unwrap();
        assert!(killed || output.status.success());
        assert!(stderr.is_empty() || stderr.ends_with("no space left (error 28)\n"), "{stderr}");
        let failed = killed || !stderr.is_empty();
        check(failed);
        project.clear();
        if !failed {
            return assert!(step > 1, "no write was caught");
        }
    }
}

/// As runs go by, a write takes each of its paths. A new target makes the value data grow.
fn pool_survives(llvm: u32, mode: &str, fault: &str) {
    let project = Project::new(llvm, &[mode, "-DWIDE"]).with_faulty_driver();
    for (earlier, words) in
        [(0, "sweep 1"), (1, "sweep 1"), (2, "sweep 0"), (2, "sweep 1"), (3, "sweep 0")]
    {
        let prepare = || (0..earlier).for_each(|_| _ = project.run("%m", "sweep 0"));
        at_each_write(&project, fault, &prepare, &|| project.driver("%m", words), &|failed| {
            let counts = project.counts();
            let sweeps = counts.sweeps();
            assert!(llvm == 14 || !counts.functions.contains_key("profmill.filler"));
            assert_eq!(counts.of("profmill.filler"), 0);
            // A kill may come after the run has been counted, but an error never does.
            let counted = !failed || fault == "kill" && sweeps > earlier;
            assert_eq!(sweeps, earlier + u64::from(counted));
            project.run("%m", "sweep 2");
            let counts = project.counts();
            assert_eq!(counts.sweeps(), sweeps + 1);
            assert!(!counts.functions.contains_key("profmill.filler"));
            project.only_file();
        });
    }
}

#[test]
fn a_kill_leaves_a_pool_with_whole_runs() {
    pool_survives(22, IR, "kill");
    pool_survives(22, FRONT_END, "kill");
}

#[test]
fn a_kill_leaves_a_pool_that_llvm_14_reads() {
    pool_survives(14, IR, "kill");
}

#[test]
fn a_full_disk_leaves_a_pool_as_it_was() {
    pool_survives(22, IR, "full");
    pool_survives(22, FRONT_END, "full");
}

/// Its spare copy is zeroed and stays, where a larger pool's is cut off.
#[test]
fn a_small_pool_survives_too() {
    for (llvm, fault) in [(22, "kill"), (22, "full"), (14, "kill")] {
        let project = Project::new(llvm, &[IR]);
        let faults = Project::new(llvm, &[]);
        project.link("limits", &[project.compile("limits.c"), faults.compile("faults.c")]);
        let run = || {
            let mut command = project.command("limits", "%m");
            command.arg("spread").env("LLVM_VP_MAX_NUM_VALS_PER_SITE", "255");
            command
        };
        for earlier in 1..=3 {
            let prepare = || (0..earlier).for_each(|_| _ = succeed(&mut run()));
            at_each_write(&project, fault, &prepare, &run, &|failed| {
                let runs = project.counts().of("target000");
                assert!(runs == earlier + 1 || failed && runs == earlier);
                succeed(&mut run());
                let counts = project.counts();
                assert_eq!([counts.of("target000"), counts.of("target299")], [runs + 1; 2]);
            });
        }
    }
}

#[test]
fn a_kill_leaves_a_correlated_pool_that_profmill_reads() {
    let flags = [IR, "-DWIDE", "-mllvm", "-profile-correlate=binary", "-mllvm", "-disable-vp"];
    let project = Project::new(22, &flags).with_faulty_driver();
    let binary = format!("--binary-file={}", project.path("driver").display());
    for earlier in 0..3 {
        let prepare = || (0..earlier).for_each(|_| _ = project.run("%m", "sweep 0"));
        at_each_write(&project, "kill", &prepare, &|| project.driver("%m", "sweep 0"), &|_| {
            let counts = Counts::read_with_profmill(&project.path("out"), &[&binary]);
            let sweeps = counts.of("wide0000");
            assert!([earlier, earlier + 1].contains(&sweeps) && counts.of("wide1999") == sweeps);
            project.run("%m", "sweep 0");
            let counts = Counts::read_with(22, &project.path("out"), &[&binary]);
            assert_eq!(counts.of("wide1999"), sweeps + 1);
        });
    }
}

#[test]
fn a_kill_spares_the_other_profiles_of_a_file() {
    let project = Project::new(22, &[IR, "-DWIDE"]).with_faulty_driver().with_library();
    let victim = || {
        // With a timer set, the first write leaves room, and later ones merge into it.
        let words = "sweep 0 write open ./library close sweep 1 write sweep 1 write sweep 1";
        let mut driver = project.driver("plain", words);
        driver.env("PROFMILL_DUMP_INTERVAL", "1h").env("__LLVM_PROFILE_RT_INIT_ONCE", "1");
        driver
    };
    let prepare = || _ = project.run("plain", "open ./library sweep 2");
    let most = std::cell::Cell::new(1);
    at_each_write(&project, "kill", &prepare, &victim, &|failed| {
        let counts = project.counts();
        assert!(counts.of("library_work") >= 1);
        assert!(most.replace(counts.sweeps()) <= most.get() && (failed || most.get() == 5));
    });
}

#[test]
fn real_kills_during_a_stream_of_writes_lose_no_finished_run() {
    let project = Project::new(22, &[IR, "-DWIDE"]).with_driver();
    let words = format!("tick 1 write pause {}", "sweep 0 write sweep 1 write ".repeat(500));
    for round in 1..=25 {
        let mut child = paused(&mut project.driver("%m", &words));
        drop(child.stdin.take());
        std::thread::sleep(std::time::Duration::from_micros(round * 170));
        child.kill().unwrap();
        child.wait().unwrap();
        let counts = project.counts();
        counts.sweeps();
        assert_eq!(counts.of("tick"), round);
    }
}

#[test]
fn a_file_size_limit_loses_no_earlier_run() {
    for flags in [&[IR, "-DWIDE"][..], &[FRONT_END]] {
        let project = Project::new(22, flags).with_driver();
        for runs in 1..=3 {
            project.run("%m", "tick 1 sweep 0");
            let before = project.counts();
            for limit in [0, 100, project.size() / 2, project.size() * 3 / 5] {
                let words = format!("tick 50 sweep 1 limit {limit}");
                let line = complaint(&mut project.driver("%m", &words));
                assert!(line.contains("over the file size limit"), "{line}");
                assert_eq!(project.counts(), before);
            }
            assert_eq!(before.of("tick"), runs);
        }
    }
}

/// Once runs cover nothing new, a write changes only the header.
#[test]
fn a_file_size_limit_cannot_cut_a_header_short() {
    let single_byte = ["-mllvm", "-pgo-block-coverage", "-mllvm", "-disable-vp"];
    let project = Project::new(22, &[&[IR, "-DWIDE"][..], &single_byte].concat()).with_driver();
    (0..3).for_each(|_| _ = project.run("%m", "sweep 0 limit 99999999"));
    let before = project.counts();
    assert!(complaint(&mut project.driver("%m", "sweep 0 limit 50")).contains("size limit"));
    project.counts().assert_equals(&before, "after the limit");
}

#[test]
fn a_failed_write_changes_no_exit_status() {
    let project = Project::new(22, &[FRONT_END]).with_driver();
    fs::write(project.path("out"), "in the way").unwrap();
    assert!(
        complaint(&mut project.driver("x", "tick 1")).contains("out/x: its folder cannot be made")
    );

    // The complaint itself raises SIGPIPE.
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let status = project.driver("x", "exit 7").stderr(Stdio::from(writer)).status().unwrap();
    assert_eq!(status.code(), Some(7));

    assert!(
        complaint(project.driver("", "").env("LLVM_PROFILE_FILE", "/dev/full"))
            .contains("no space")
    );
    succeed(project.driver("", "").env("LLVM_PROFILE_FILE", "/dev/null"));
}

#[test]
fn threads_and_forks_that_contend_for_the_runtime_all_finish() {
    let project = Project::new(22, &[IR, "-fprofile-update=atomic"]).with_driver();
    let mut driver = project.driver("%p", "contend").spawn().unwrap();
    assert!(driver.wait().unwrap().success());
    assert_eq!(project.files().len(), 11);
    assert_eq!(project.counts_in(&format!("out/{}", driver.id())).of("call"), 300);
}
