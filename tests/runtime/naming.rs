//! Which file a profile goes to.

use std::fs;
use std::process::Command;

use object::Object;

use crate::program::{FRONT_END, IR, Project, complaint, succeed};

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

#[test]
fn patterns_expand() {
    let project = Project::new(22, &[FRONT_END, "-Wl,--build-id"]).with_driver();
    let binary = fs::read(project.path("driver")).unwrap();
    let id = hex(object::File::parse(&*binary).unwrap().build_id().unwrap().unwrap());
    let host = fs::read_to_string("/proc/sys/kernel/hostname").unwrap();
    let mut driver = project.driver("", "tick 1");
    driver.env("LLVM_PROFILE_FILE", "%t/%h-%p-%b").env("TMPDIR", project.path("out"));
    let mut child = driver.spawn().unwrap();
    assert!(child.wait().unwrap().success());
    assert_eq!(project.files(), [format!("{}-{}-{id}", host.trim(), child.id())]);

    let mut show = crate::tools::profdata(22);
    assert!(succeed(show.args(["show", "--binary-ids"]).arg(project.only_file())).contains(&id));
}

#[test]
fn a_pattern_that_cannot_be_filled_falls_back_to_the_default() {
    let project = Project::new(22, &[FRONT_END, "-Wl,--build-id=none"]).with_driver();
    let long = format!("%c{}", "a/".repeat(2500));
    for (pattern, reason) in
        [("%b", "no build ID"), ("%t", "TMPDIR"), ("%m%m", "twice"), (&long, "too long")]
    {
        assert!(complaint(project.driver(pattern, "tick 2").env_remove("TMPDIR")).contains(reason));
        assert_eq!(project.counts_in("default.profraw").of("tick"), 2);
        fs::remove_file(project.path("default.profraw")).unwrap();
    }
}

#[test]
fn the_program_outranks_the_environment_which_outranks_the_compiler() {
    let project = Project::new(22, &["-fprofile-instr-generate=out/compiler"]).with_driver();
    succeed(project.driver("", "tick 1").env("LLVM_PROFILE_FILE", ""));
    project.run("environment", "tick 2");
    project.run("unused", "tick 3 name out/deep/er/program");
    project.run("unused", "tick 4 default-name");
    let files = ["out/compiler", "out/environment", "out/deep/er/program", "default.profraw"];
    assert_eq!(files.map(|file| project.counts_in(file).of("tick")), [1, 2, 3, 4]);
    assert_eq!(project.files(), ["compiler", "deep", "environment"]);
}

#[test]
fn a_relative_name_survives_chdir() {
    let project = Project::new(22, &[FRONT_END]).with_driver();
    fs::create_dir(project.path("elsewhere")).unwrap();
    project.run("plain", "tick 1 chdir elsewhere");
    assert_eq!(project.counts().of("tick"), 1);
}

#[test]
fn a_forked_child_keeps_its_counts_and_gets_its_own_file() {
    let project = Project::new(22, &[IR]).with_driver();
    project.run("%p", "tick 1 call 0 write fork tick 20");
    assert_eq!(project.files().len(), 2);
    for name in project.files() {
        let counts = project.counts_in(&format!("out/{name}"));
        assert_eq!((counts.of("tick"), counts.values("call")), (21, vec!["first:1"]));
    }
}

#[test]
fn a_run_replaces_the_last_but_joins_the_program_that_started_it() {
    let project = Project::new(22, &[FRONT_END]).with_driver();
    project.run("plain", "tick 1");
    succeed(project.driver("plain", "tick 20 write run").arg("./driver tick 300"));
    assert_eq!(project.counts().of("tick"), 320);
}

/// The mark that says so is added to the environment, by a program or by a library.
#[test]
fn the_environment_stays_whole() {
    let check = r#"test "$BEFORE $AFTER ${__LLVM_PROFILE_RT_INIT_ONCE+set}" = "yes yes set""#;
    let project = Project::new(22, &[FRONT_END]).with_driver().with_library();
    let plain = Project::new(22, &[]).with_driver();
    fs::copy(project.path("library"), plain.path("library")).unwrap();
    for project in [project, plain] {
        let mut driver = project.driver("plain", "open ./library close set AFTER run");
        succeed(driver.arg(check).env("BEFORE", "yes"));
    }
}

#[test]
fn a_process_id_that_comes_round_again_loses_no_run() {
    let project = Project::new(22, &[FRONT_END]).with_driver();
    project.run("earlier", "tick 1");
    let mut shell = Command::new("sh");
    shell.args(["-c", "mv out/earlier out/$$ && LLVM_PROFILE_FILE=out/%p exec ./driver tick 20"]);
    succeed(shell.current_dir(project.path(".")));
    assert_eq!((project.files().len(), project.counts().of("tick")), (1, 21));
}
