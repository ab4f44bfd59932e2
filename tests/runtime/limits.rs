//! The limits that `docs/runtime.md` and the header state.

use std::fs::{self, File};
use std::os::unix::process::ExitStatusExt;

use crate::counts::Counts;
use crate::program::{FRONT_END, IR, Project, complaint, paused, source, succeed, wait_until};

fn limits(llvm: u32, mode: &str) -> Project {
    let project = Project::new(llvm, &[mode]);
    project.link("limits", &[project.compile("limits.c")]);
    project
}

#[test]
fn a_site_keeps_24_values_unless_told_and_never_over_255() {
    let project = limits(22, IR);
    for (setting, expected) in [("", 24), ("100", 100), ("1000", 255)] {
        let mut command = project.command("limits", "plain");
        succeed(command.arg("spread").env("LLVM_VP_MAX_NUM_VALS_PER_SITE", setting));
        assert_eq!(project.counts().values("spread").len(), expected, "{setting}");
    }
}

#[test]
fn every_kind_of_write_fits_16_kib_of_stack() {
    for mode in [FRONT_END, IR] {
        let project = limits(22, mode);
        let write = || {
            let mut command = project.command("limits", "%m");
            command.arg("small-stack");
            command
        };
        (0..3).for_each(|_| _ = succeed(&mut write()));
        assert_eq!(project.counts().of("target299"), 3);
        let pool = project.only_file();
        fs::write(&pool, "damaged").unwrap();
        assert!(complaint(&mut write()).contains("set aside"));
        assert_eq!(Counts::read(22, &pool).of("target299"), 1);
    }
}

#[test]
fn the_timer_goes_on_after_the_last_thread_of_the_program() {
    let project = limits(22, FRONT_END);
    let mut command = project.command("limits", "plain");
    let mut child =
        command.arg("end-thread").env("PROFMILL_DUMP_INTERVAL", "10ms").spawn().unwrap();
    let status = format!("/proc/{}/status", child.id());
    wait_until(|| fs::read_to_string(&status).unwrap().contains("zombie"));
    let is_alive = child.try_wait().unwrap().is_none();
    child.kill().unwrap();
    assert!(is_alive && child.wait().unwrap().signal() == Some(libc::SIGKILL));
}

#[test]
fn truncating_a_mapped_file_ends_its_process() {
    let project = Project::new(22, &[FRONT_END]).with_driver();
    let mut service = paused(&mut project.driver("%cplain", "pause tick 1"));
    File::create(project.only_file()).unwrap();
    assert_eq!(service.wait().unwrap().signal(), Some(libc::SIGBUS));
}

#[test]
fn gcov_builds_do_not_link() {
    let project = Project::new(22, &["--coverage"]);
    let mut clang = project.clang();
    clang.args(["work.c", "library.c"].map(source)).args(project.runtime_flags());
    let output = clang.output().unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    // clang adds compiler-rt all the same, and the two clash.
    assert!(!output.status.success() && stderr.contains("multiple definition"), "{stderr}");
}
