//! Which raw version is written where the records fit more than one.

use std::fs;

use crate::counts::Counts;
use crate::program::{FRONT_END, Project, complaint, succeed};

/// The raw version of each file in `out`, which is left empty.
fn take_versions(project: &Project) -> Vec<u8> {
    let version = |name: &String| fs::read(project.path("out").join(name)).unwrap()[8];
    let versions = project.files().iter().map(version).collect();
    project.clear();
    versions
}

#[test]
fn a_library_knows_its_version_after_its_name_has_gone_stale() {
    let project = Project::new(18, &[FRONT_END]).with_driver().with_library();
    project.run("%m", "open ./library chdir ..");
    assert_eq!(take_versions(&project), [9, 9]);
    succeed(project.driver("%m", "open ./library run").arg("rm library"));
    assert_eq!(take_versions(&project), [9, 9]);
}

#[test]
fn a_program_takes_no_version_from_a_build_that_has_replaced_it() {
    let [old, new] = [18, 22].map(|llvm| Project::new(llvm, &[FRONT_END]).with_driver());
    succeed(old.driver("plain", "run").arg(format!("mv {:?} driver", new.path("driver"))));
    assert_eq!(take_versions(&old), [9]);
}

#[test]
fn a_version_that_cannot_be_told_must_be_given() {
    let project =
        Project::new(22, &[FRONT_END, "-mllvm", "-profile-correlate=binary", "-fno-ident"]);
    project.link("main", &[project.compile("work.c"), project.compile("library.c")]);
    assert!(complaint(&mut project.command("main", "plain")).contains("PROFMILL_RAW_VERSION"));
    assert!(project.files().is_empty());
    succeed(project.command("main", "plain").env("PROFMILL_RAW_VERSION", "10"));
    let binary = format!("--binary-file={}", project.path("main").display());
    assert_eq!(Counts::read_with(22, &project.path("out"), &[&binary]).of("library_work"), 900);
}

#[test]
fn a_compiler_that_is_too_new_is_refused() {
    let project =
        Project::new(22, &[FRONT_END, "-mllvm", "-profile-correlate=binary"]).with_driver();
    let mut binary = fs::read(project.path("driver")).unwrap();
    let name = binary.windows(16).position(|window| window == b"clang version 22").unwrap();
    binary[name + 15] = b'4';
    fs::write(project.path("driver"), binary).unwrap();
    assert!(complaint(&mut project.driver("plain", "tick 1")).contains("its compiler is too new"));
    assert!(project.files().is_empty());
}

#[test]
fn records_of_llvm_18_without_its_name_are_version_10_unless_told() {
    let project = Project::new(18, &[FRONT_END, "-fno-ident"]).with_driver();
    project.run("plain", "tick 3");
    assert_eq!(Counts::read_with_profmill(&project.path("out"), &[]).of("tick"), 3);
    assert_eq!(take_versions(&project), [10]);
    succeed(project.driver("plain", "").env("PROFMILL_RAW_VERSION", "9"));
    assert_eq!(take_versions(&project), [9]);
    for wrong in ["18", "nine"] {
        let line = complaint(project.driver("plain", "").env("PROFMILL_RAW_VERSION", wrong));
        assert!(line.contains("ignoring PROFMILL_RAW_VERSION: expected 8, 9, 10 or 11"), "{line}");
    }
}
