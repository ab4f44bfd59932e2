//! Windows programs, under Wine.

use std::fs;

use object::Object;

use crate::counts::Counts;
use crate::naming::hex;
use crate::program::{FRONT_END, IR, Project, complaint, paused, succeed, wait_until};
use crate::tools;

const LLD: [&str; 2] = ["-fuse-ld=lld-22", "-Wl,--build-id"];
const GNU_LD: [&str; 2] = ["-fuse-ld=bfd", "-Wl,--build-id"];

fn project(linker: [&str; 2], flags: &[&str]) -> Project {
    Project::for_windows(&[&linker, flags].concat()).with_driver()
}

fn assert_carries_its_id(project: &Project) {
    let binary = fs::read(project.binary("driver")).unwrap();
    let id = hex(&object::File::parse(&*binary).unwrap().pdb_info().unwrap().unwrap().guid());
    project.run("%b", "");
    assert_eq!(project.files(), [id.as_str()]);
    let shown =
        succeed(tools::profdata(22).args(["show", "--binary-ids"]).arg(project.only_file()));
    assert!(shown.contains(&id), "{shown}");
    project.clear();
}

fn profiles_merge(linker: [&str; 2]) {
    let project = project(linker, &[IR, "-DWIDE"]);
    assert_carries_its_id(&project);
    let project = project.with_library();
    let [separate, pooled] = ["%p", "%m"].map(|pattern| {
        for target in 0..3 {
            project.run(pattern, &format!("sweep {target} write sweep 0 open library.dll"));
        }
        project.take_counts()
    });
    assert_eq!([separate.sweeps(), separate.of("library_work")], [6, 3]);
    pooled.assert_equals(&separate, "pooled");

    let mut racers: Vec<_> =
        (0..8).map(|_| paused(&mut project.driver("%m", "sweep 1 pause"))).collect();
    racers.iter_mut().for_each(|racer| drop(racer.stdin.take()));
    racers.iter_mut().for_each(|racer| assert!(racer.wait().unwrap().success()));
    assert_eq!(project.counts().sweeps(), 8);
}

#[test]
fn lld() {
    profiles_merge(LLD);
}

#[test]
fn gnu_ld() {
    profiles_merge(GNU_LD);
}

#[test]
fn an_id_that_starts_with_zero_counts() {
    let project = project(LLD, &[FRONT_END]);
    let mut binary = fs::read(project.binary("driver")).unwrap();
    let record = binary.windows(4).rposition(|window| window == b"RSDS").unwrap();
    binary[record + 4..][..15].fill(0);
    // Leaves `__buildid` as the only way to the ID.
    binary[record] = b'X';
    let id = hex(&binary[record + 4..][..16]);
    fs::write(project.binary("driver"), binary).unwrap();
    project.run("%b", "");
    assert_eq!(project.files(), [id]);
}

#[test]
fn records_equal_those_of_linux() {
    // GNU ld cannot place the sections of a coverage map.
    let mcdc = [FRONT_END, "-fcoverage-mapping", "-fcoverage-mcdc"];
    for (linker, flags) in [(LLD, &mcdc[..]), (LLD, &[IR]), (GNU_LD, &[FRONT_END]), (GNU_LD, &[IR])]
    {
        let counts = |project: &Project| {
            project.link("main", &[project.compile("work.c"), project.compile("library.c")]);
            succeed(&mut project.command("main", "%m"));
            succeed(project.command("main", "%m").arg("again"));
            project.counts()
        };
        let windows = Project::for_windows(&[&linker, flags].concat());
        assert_eq!(counts(&windows), counts(&Project::new(22, flags)));
    }
}

#[test]
fn a_coverage_report_refuses_what_gnu_ld_left_of_a_mapping() {
    for (linker, is_refused) in [(LLD, false), (GNU_LD, true)] {
        let project =
            Project::for_windows(&[&linker[..], &[FRONT_END, "-fcoverage-mapping"]].concat());
        let objects = [project.compile("work.c"), project.compile("library.c")];
        // GNU ld warns, and goes on.
        let linked = project.clang().args(objects).args(project.runtime_flags()).output().unwrap();
        assert!(linked.status.success(), "{linked:?}");
        let report = ["cov", "report", "--empty-profile"];
        let report = tools::profmill().args(report).arg(project.path("a.exe")).output().unwrap();
        let names_the_cure = String::from_utf8_lossy(&report.stderr).contains("link it with lld");
        assert_eq!(
            [report.status.success(), names_the_cure],
            [!is_refused, is_refused],
            "{report:?}"
        );
    }
}

#[test]
fn a_correlation_build_matches_its_binary() {
    let project =
        project(LLD, &[IR, "-mllvm", "-profile-correlate=binary", "-mllvm", "-disable-vp"]);
    (0..2).for_each(|_| _ = project.run("%m", "tick 200"));
    let binary = format!("--binary-file={}", project.binary("driver").display());
    assert_eq!(Counts::read_with(22, &project.path("out"), &[&binary]).of("tick"), 400);
}

#[test]
fn continuous_mode_needs_the_bias_flag() {
    for linker in [LLD, GNU_LD] {
        let project = project(linker, &[IR, "-fprofile-continuous"]);
        (0..2).for_each(|_| {
            assert!(!project.driver("%m%c", "tick 2 die").status().unwrap().success())
        });
        assert_eq!(project.counts().of("tick"), 4);
    }
    let project = project(LLD, &[IR]);
    assert!(complaint(&mut project.driver("%cplain", "tick 2")).contains("-fprofile-continuous"));
    assert_eq!(project.counts().of("tick"), 2);
}

#[test]
fn timers_streams_and_names_work() {
    let project = project(LLD, &[FRONT_END]).with_library();
    let mut service = project.driver("größe/%h", "tick 1 open library.dll chdir / pause tick 20");
    let mut service = paused(service.env("PROFMILL_DUMP_INTERVAL", "5ms"));
    wait_until(|| project.files() == ["größe"]);
    assert!(service.wait().unwrap().success());
    let counts = project.take_counts();
    assert_eq!([counts.of("tick"), counts.of("library_work")], [21, 1]);

    (0..2).for_each(|_| _ = project.run("unused", "merge-stream merged tick 3"));
    assert_eq!(project.counts_in("merged").of("tick"), 6);
}

#[test]
fn a_program_may_define_the_runtime_symbol() {
    for linker in [LLD, GNU_LD] {
        let project = project(linker, &[IR, "-DMANUAL"]);
        project.run("plain", "tick 1");
        assert!(project.files().is_empty());
        project.run("plain", "tick 1 initialize tick 20");
        assert_eq!(project.counts().of("tick"), 21);
    }
}
