//! `%c`.

use std::fs::File;

use crate::equality::build_rust;
use crate::pools::try_lock;
use crate::program::{FRONT_END, IR, Project, complaint, paused, succeed};
use crate::tools;

fn run_until_killed(project: &Project, pattern: &str, words: &str) {
    let output = project.driver(pattern, &format!("{words} die")).output().unwrap();
    assert_eq!((output.status.success(), &output.stderr[..]), (false, &[][..]));
}

#[test]
fn a_killed_process_keeps_its_counts() {
    for (llvm, flags) in [
        (14, &[FRONT_END][..]),
        (22, &[FRONT_END, "-fuse-ld=lld-22", "-Wl,--gc-sections"]),
        (22, &[IR, "-Wl,--gc-sections"]),
        (22, &[IR, "-fprofile-continuous"]),
        (14, &[IR, "-mllvm", "-runtime-counter-relocation"]),
    ] {
        let project = Project::new(llvm, flags).with_driver().with_library();
        for _ in 0..2 {
            run_until_killed(&project, "%cplain", "tick 5 call 1 open ./library");
            let counts = project.counts();
            assert_eq!([counts.of("tick"), counts.of("library_work")], [5, 1], "{flags:?}");
        }
    }
}

#[test]
fn bitmaps_and_single_bytes_survive_too() {
    let mcdc = [FRONT_END, "-fcoverage-mapping", "-fcoverage-mcdc"];
    for (llvm, flags) in [
        (22, &mcdc[..]),
        (22, &[&mcdc[..], &["-fprofile-continuous"]].concat()),
        (19, &[&mcdc[..], &["-mllvm", "-runtime-counter-relocation"]].concat()),
        (22, &[FRONT_END, "-fcoverage-mapping", "-mllvm", "-enable-single-byte-coverage"]),
    ] {
        let project = Project::new(llvm, flags);
        project.link("main", &[project.compile("work.c"), project.compile("library.c")]);
        let [at_exit, mapped] = ["%m", "%m%c"].map(|pattern| {
            succeed(&mut project.command("main", pattern));
            succeed(project.command("main", pattern).arg("again"));
            project.take_counts()
        });
        assert_eq!(mapped, at_exit, "{flags:?}");
    }
}

#[test]
fn the_runtime_may_stand_anywhere_in_the_link() {
    for linker in ["-fuse-ld=bfd", "-fuse-ld=lld-22"] {
        let project =
            Project::new(22, &[FRONT_END, "-fcoverage-mapping", "-fcoverage-mcdc", linker]);
        let (driver, library) = (project.compile("driver.c"), project.compile("library.c"));
        let runtime = project.runtime_flags();
        succeed(project.clang().args(&runtime).args([&driver, &library]).args(["-o", "driver"]));
        run_until_killed(&project, "%cfirst", "tick 1");

        let between = || {
            let mut clang = project.clang();
            clang.arg(&library).args(&runtime).arg(&driver).args(["-o", "driver"]);
            clang
        };
        succeed(&mut between());
        assert!(complaint(&mut project.driver("%cbetween", "tick 20")).contains("written at exit"));

        let archive = runtime.iter().find(|flag| flag.ends_with(".a")).unwrap();
        succeed(between().arg(archive.replace("libprofmill_rt.a", "profmill_rt_end.o")));
        run_until_killed(&project, "%cend", "tick 300");
        assert_eq!(project.counts().of("tick"), 321);
    }
}

#[test]
fn a_rust_program_that_aborts_keeps_its_counts() {
    let project = Project::new(22, &[]);
    build_rust(
        &project,
        &[tools::flags(&["rustc"]), vec!["-Cinstrument-coverage".into()]].concat(),
    );
    let output = project.command("main", "%c%p").arg("abort").output().unwrap();
    assert_eq!((output.status.success(), &output.stderr[..]), (false, &[][..]));
    let counts = project.counts();
    assert_eq!(counts.of(counts.functions.keys().find(|name| name.contains("Halve")).unwrap()), 70);
}

#[test]
fn a_pool_sums_processes_that_run_at_once_and_reuses_their_places() {
    let project = Project::new(22, &[IR]).with_driver();
    let mut sizes = Vec::new();
    for round in 1..=3 {
        let start = |_| paused(&mut project.driver("%m%c", "pause tick 3000000 call 2"));
        let mut children: Vec<_> = (0..4).map(start).collect();
        assert!(!try_lock(&File::options().write(true).open(project.only_file()).unwrap()));
        children.iter_mut().for_each(|child| drop(child.stdin.take()));
        children.iter_mut().for_each(|child| assert!(child.wait().unwrap().success()));
        assert!(try_lock(&File::options().write(true).open(project.only_file()).unwrap()));
        let counts = project.counts();
        assert_eq!(counts.of("tick"), round * 12_000_000);
        assert_eq!(counts.values("call"), [format!("third:{}", round * 4)]);
        sizes.push(project.size());
    }
    assert_eq!(sizes, [sizes[0]; 3]);
}

#[test]
fn a_reset_spares_earlier_runs() {
    let project = Project::new(22, &[FRONT_END]).with_driver();
    run_until_killed(&project, "%m%c", "tick 1");
    run_until_killed(&project, "%m%c", "tick 20 write reset tick 300");
    assert_eq!(project.counts().of("tick"), 301);
}

#[test]
fn a_new_run_does_not_empty_a_file_that_is_mapped() {
    let project = Project::new(22, &[FRONT_END]).with_driver();
    let mut service = paused(&mut project.driver("%cplain", "tick 1 pause tick 20"));
    project.run("plain", "tick 300");
    assert!(service.wait().unwrap().success());
    assert_eq!(project.counts().of("tick"), 321);
}

#[test]
fn a_forked_child_counts_as_it_does_in_memory() {
    for flags in [&[IR][..], &[IR, "-fprofile-continuous"], &[FRONT_END]] {
        let project = Project::new(22, flags).with_driver().with_library();
        for pattern in ["plain", "%m", "%p", "%p%m"] {
            let [in_memory, mapped] = ["", "%c"].map(|mode| {
                // The second run takes over a profile with earlier counts.
                let words = "open ./library tick 1 call 0 fork tick 20 fork tick 300";
                (0..2).for_each(|_| _ = project.run(&format!("{pattern}{mode}"), words));
                project.take_counts()
            });
            assert_eq!(mapped.of("tick"), if pattern == "plain" { 4 * 321 } else { 8 * 321 });
            mapped.assert_equals(&in_memory, pattern);
        }
        project.run("%cunused", "update-stream stream tick 1 fork tick 20");
        assert_eq!(project.counts_in("stream").of("tick"), 42);
    }
}

#[test]
fn children_reuse_the_places_of_those_that_have_ended() {
    let project = Project::new(22, &[FRONT_END]).with_driver().with_library();
    let size_after = |children| {
        project.run("%cplain", &format!("open ./library {}", "spawn ".repeat(children)));
        assert_eq!(project.counts().of("library_work"), children as u64 + 1);
        project.size()
    };
    assert_eq!(size_after(1), size_after(9));
}

#[test]
fn a_program_can_turn_it_on() {
    let project = Project::new(22, &[FRONT_END]).with_driver();
    run_until_killed(&project, "unused", "tick 1 continuous name out/named tick 20");
    assert_eq!(project.take_counts().of("tick"), 21);
    run_until_killed(&project, "%cfirst", "tick 1 merge-stream out/second tick 20");
    assert_eq!((project.counts().of("tick"), project.counts_in("out/second").of("tick")), (21, 20));
}
