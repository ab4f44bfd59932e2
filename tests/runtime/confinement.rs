//! Programs that can no longer open their file when they come to write it.

use std::fs;
use std::process::Stdio;

use crate::program::{FRONT_END, IR, Project, complaint, paused, succeed, wait_until};

const CONFINEMENTS: [&str; 3] = ["jail jail", "give-up-root", "sandbox"];

#[test]
fn a_confined_program_and_its_children_keep_their_counts() {
    let project = Project::new(22, &[IR]).with_driver().with_library();
    fs::create_dir(project.path("jail")).unwrap();
    for confinement in CONFINEMENTS {
        for pattern in ["plain", "%m", "%p", "%p/x", "%m%c", "%c%p"] {
            let words = format!("open ./library {confinement} fork tick 1 call 0 write tick 20");
            (0..2).for_each(|_| _ = project.run(pattern, &words));
            let (counts, runs) = (project.take_counts(), if pattern == "plain" { 2 } else { 4 });
            let found =
                (counts.of("tick"), counts.of("library_work"), counts.values("call").join(" "));
            assert_eq!(
                found,
                (21 * runs, runs, format!("first:{runs}")),
                "{confinement} {pattern}"
            );
        }
    }
    assert_eq!(fs::read_dir(project.path("jail")).unwrap().count(), 0);
}

#[test]
fn a_confined_program_still_knows_its_compiler() {
    let project = Project::new(18, &[FRONT_END]).with_driver();
    project.run("plain", "sandbox tick 3");
    assert_eq!(project.counts().of("tick"), 3);
}

#[test]
fn writers_that_share_a_descriptor_take_turns() {
    let project = Project::new(22, &[IR, "-DWIDE"]).with_driver().with_library();
    let race = format!("sandbox forks 8 {}", "sweep 0 write ".repeat(5));
    project.run("unused", &format!("update-stream stream {race}"));
    assert_eq!(project.counts_in("stream").sweeps(), 40);
    project.run("%m", &race);
    assert_eq!(project.take_counts().sweeps(), 40);

    // So do two modules of one process, each on a timer of its own.
    let words = format!("open ./library sandbox {}", "tick 400000 sweep 1 ".repeat(30));
    succeed(project.driver("plain", &words).env("PROFMILL_DUMP_INTERVAL", "1ms"));
    let counts = project.counts();
    assert_eq!([counts.sweeps(), counts.of("library_work")], [30, 1]);
}

#[test]
fn a_descriptor_that_the_program_has_taken_over_is_left_alone() {
    let project = Project::new(22, &[FRONT_END]).with_driver();
    project.run("plain", "reuse-descriptors notes tick 1");
    assert_eq!(project.counts().of("tick"), 1);
    let line = complaint(&mut project.driver("plain", "reuse-descriptors notes sandbox"));
    assert!(line.contains("LLVM Profile Error: cannot write"), "{line}");
    assert_eq!(fs::read(project.path("notes")).unwrap(), b"");
}

#[test]
fn a_folder_that_was_deleted_is_made_again() {
    let project = Project::new(22, &[FRONT_END]).with_driver();
    succeed(project.driver("%m", "tick 1 run").arg("rm -r out"));
    assert_eq!(project.counts().of("tick"), 1);
}

#[test]
fn an_unloaded_library_and_a_settled_service_close_their_files() {
    let project = Project::new(22, &[FRONT_END]).with_driver().with_library();
    let out = project.path(".").canonicalize().unwrap().join("out");
    // A program also inherits files from whatever started the tests.
    let open_files = |process: u32| {
        let descriptors = fs::read_dir(format!("/proc/{process}/fd")).unwrap().flatten();
        let files = descriptors.filter_map(|descriptor| fs::read_link(descriptor.path()).ok());
        files.filter(|file| file.starts_with(&out)).count()
    };
    let mut program =
        paused(&mut project.driver("%m", "open ./library close open ./library close pause"));
    assert_eq!(open_files(program.id()), 1);
    assert!(program.wait().unwrap().success());

    let mut service = project.driver("%m", "pause");
    let mut service = paused(service.env("PROFMILL_DUMP_INTERVAL", "200ms").stderr(Stdio::null()));
    wait_until(|| open_files(service.id()) == 0);
    assert!(service.wait().unwrap().success());
}
