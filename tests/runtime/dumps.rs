//! Writes on a timer or a signal.

use std::fs;
use std::os::unix::process::ExitStatusExt;

use crate::counts::Counts;
use crate::program::{FRONT_END, IR, Project, complaint, paused, succeed, wait_until};

const INTERVAL: &str = "PROFMILL_DUMP_INTERVAL";
const SIGNAL: &str = "PROFMILL_DUMP_SIGNAL";

#[test]
fn by_default_there_is_no_thread_and_no_handler() {
    let project = Project::new(22, &[FRONT_END]).with_driver();
    let mut service = paused(&mut project.driver("%m", "pause"));
    let status = fs::read_to_string(format!("/proc/{}/status", service.id())).unwrap();
    assert!(status.contains("Threads:\t1\n") && status.contains("SigCgt:\t0000000000000000\n"));
    assert!(service.wait().unwrap().success());
}

#[test]
fn a_timer_takes_no_count_twice() {
    let project = Project::new(22, &[IR, "-DWIDE"]).with_driver().with_library();
    let words = format!("open ./library close {}", "tick 400000 sweep 1 ".repeat(100));
    for pattern in ["%m", "plain"] {
        succeed(project.driver(pattern, &words).env(INTERVAL, "1ms"));
        let counts = project.take_counts();
        assert_eq!(
            [counts.of("tick"), counts.sweeps(), counts.of("library_work")],
            [40_000_000, 100, 1]
        );
    }
}

#[test]
fn a_timer_writes_while_the_program_runs_even_as_a_daemon() {
    let project = Project::new(22, &[FRONT_END]).with_driver();
    let mut service =
        paused(project.driver("%p", "daemon tick 7 pause die").env(INTERVAL, "200ms"));
    let keep_waiting = service.stdin.take();
    assert!(service.wait().unwrap().success());
    let out = project.path("out");
    let written = |name: &String| fs::metadata(out.join(name)).is_ok_and(|file| file.len() != 0);
    wait_until(|| {
        project.files().iter().any(written) && Counts::read_with_profmill(&out, &[]).of("tick") == 7
    });
    drop(keep_waiting);
}

#[test]
fn a_signal_reaches_every_module_and_does_not_grow_the_file() {
    let project = Project::new(22, &[IR, "-DWIDE"]).with_driver().with_library();
    let size_after = |dumps: u64| {
        let rounds = "sweep 0 open ./library close raise 10 ".repeat(dumps as usize);
        let mut driver = project.driver("plain", &format!("{rounds} die"));
        assert_eq!(driver.env(SIGNAL, "USR1").status().unwrap().signal(), Some(libc::SIGKILL));
        let counts = project.counts();
        assert_eq!([counts.sweeps(), counts.of("library_work")], [dumps; 2]);
        project.size()
    };
    assert_eq!(size_after(5), size_after(25));
}

#[test]
fn a_signal_that_ends_the_program_still_does() {
    let project = Project::new(22, &[FRONT_END]).with_driver().with_library();
    let run = |words| project.driver("%m", words).env(SIGNAL, "SIGTERM").status().unwrap();
    assert_eq!(run("open ./library tick 1 raise 15 tick 20").signal(), Some(libc::SIGTERM));
    let counts = project.take_counts();
    assert_eq!([counts.of("tick"), counts.of("library_work")], [1, 1]);

    assert!(run("handle-term open ./library tick 1 raise 15 tick 20").success());
    assert_eq!(project.counts().of("tick"), 21);
}

#[test]
fn a_bad_setting_is_reported() {
    let project = Project::new(22, &[FRONT_END]).with_driver();
    for (name, value) in [(INTERVAL, "soon"), (SIGNAL, "KILL"), (SIGNAL, "11")] {
        assert!(complaint(project.driver("%m", "tick 1").env(name, value)).contains(name));
    }
    assert_eq!(project.counts().of("tick"), 3);
}
