//! The functions of `profmill_rt.h`.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::program::{FRONT_END, IR, Project, complaint, source, succeed};

#[test]
fn each_count_is_written_once() {
    let project = Project::new(22, &[IR]).with_driver();
    for pattern in ["plain", "%m"] {
        for (words, expected) in [
            ("tick 1 write tick 20 write tick 300", 321),
            ("tick 1 dump tick 20", 1),
            ("tick 1 dump reset tick 20", 21),
            ("tick 1 write tick 20 reset tick 300", 301),
            ("tick 1 write tick 20 set-dumped", 1),
        ] {
            project.run(pattern, words);
            assert_eq!(project.take_counts().of("tick"), expected, "{pattern}: {words}");
        }
        project.run(pattern, "call 0 reset call 1 write call 1 call 2");
        assert_eq!(project.take_counts().values("call"), ["second:2", "third:1"]);
    }
}

#[test]
fn a_reset_uncovers_single_byte_counters() {
    let project = Project::new(22, &[IR, "-mllvm", "-pgo-block-coverage"]).with_driver();
    project.run("plain", "tick 1 reset call 0");
    let counts = project.counts();
    assert_eq!(["tick", "first", "second"].map(|function| counts.of(function)), [0, 1, 0]);
}

#[test]
fn a_newly_named_file_gets_all_counts_since_the_reset() {
    let project = Project::new(22, &[FRONT_END]).with_driver();
    project.run("a", "tick 1 write name out/b tick 20 dump reset name out/c tick 300");
    let ticks = ["out/a", "out/b", "out/c"].map(|file| project.counts_in(file).of("tick"));
    assert_eq!(ticks, [1, 21, 300]);
}

#[test]
fn a_program_can_pass_its_own_file() {
    let project = Project::new(22, &[IR]).with_driver();
    for _ in 0..3 {
        project.run("unused", "stream plain tick 1 call 0");
        project.run("unused", "merge-stream merged tick 1 call 0");
    }
    assert_eq!(project.counts_in("plain").values("call"), ["first:1"]);
    assert_eq!(project.counts_in("merged").values("call"), ["first:3"]);
    assert!(project.files().is_empty());

    fs::write(project.path("notes"), "not to be lost").unwrap();
    assert!(complaint(&mut project.driver("unused", "merge-stream notes")).contains("other than"));
    assert_eq!(fs::read(project.path("notes")).unwrap(), b"not to be lost");
}

#[test]
fn profiles_go_to_and_from_buffers() {
    let project = Project::new(22, &[IR]).with_driver();
    project.run("../written", "tick 1 call 2 save saved");
    assert_eq!(project.counts_in("saved").of("tick"), 1);
    project.run("sum", "tick 20 call 2 load saved load written");
    let counts = project.counts();
    assert_eq!((counts.of("tick"), counts.values("call")), (22, vec!["third:2"]));
}

#[test]
fn a_program_can_ask_about_its_profile() {
    for (llvm, flag, version) in [(14, FRONT_END, "8"), (22, IR, "10000000000000a")] {
        let project = Project::new(llvm, &[flag]).with_driver();
        let answer = project.run("%c%m", "describe");
        let (name, records) = (&project.files()[0], project.counts().functions.len());
        assert_eq!(answer, format!("out/{name} out/ ff6c70726f667281 {version} {records} 1\n"));
    }
}

#[test]
fn folders_get_the_mode_that_was_set() {
    let project = Project::new(22, &[FRONT_END]).with_driver();
    project.run("plain", "dir-mode 700 name own/plain");
    assert_eq!(fs::metadata(project.path("own")).unwrap().permissions().mode() & 0o777, 0o700);
}

#[test]
fn a_program_that_defines_the_runtime_symbol_starts_it_itself() {
    let project = Project::new(22, &[FRONT_END, "-DMANUAL"]).with_driver();
    project.run("plain", "tick 1");
    assert!(project.files().is_empty());
    project.run("plain", "tick 1 initialize tick 20");
    assert_eq!(project.counts().of("tick"), 21);
}

#[test]
fn another_collector_gets_what_compiler_rt_gives_it() {
    for llvm in [22, 23] {
        let project = Project::new(llvm, &[IR]);
        let object = project.compile("collector.c");
        succeed(project.clang().arg(&object).args(["-o", "theirs"]));
        project.link("ours", &[&object]);
        let [theirs, ours] = ["theirs", "ours"].map(|program| {
            succeed(&mut project.command(program, "p"));
            let sizes = succeed(&mut project.command(program, "p"));
            // compiler-rt 22 leaves the names out of the file, so that nothing can read it.
            let is_readable = (llvm, program) != (22, "theirs");
            assert!(!is_readable || project.counts_in("out/nvptx64.p").of("tick") == 2);
            let observed = (sizes, project.files());
            project.clear();
            observed
        });
        assert_eq!(ours, theirs);
        (0..2).for_each(|_| _ = succeed(&mut project.command("ours", "%m")));
        assert_eq!(project.counts_in(&format!("out/{}", project.files()[1])).of("tick"), 4);
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_program_without_a_c_library_writes_to_a_buffer() {
    for (llvm, flags) in [
        (14, &[FRONT_END][..]),
        (22, &[FRONT_END, "-fcoverage-mapping", "-fcoverage-mcdc", "-fuse-ld=lld-22"]),
        (22, &[IR, "-DOWN_VALUES"]),
    ] {
        let project =
            Project::new(llvm, &[flags, &["-ffreestanding", "-nostdlib", "-static"]].concat());
        project.link("bare", &[source("bare.c")]);
        let output = project.command("bare", "unused").output().unwrap();
        assert!(output.status.success());
        fs::write(project.path("printed"), output.stdout).unwrap();
        assert_eq!(project.counts_in("printed").of("tick"), 6);
    }
}
