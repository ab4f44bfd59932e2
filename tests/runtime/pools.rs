//! `%m`, and files that several writers share.

use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::os::unix::process::ExitStatusExt;
use std::process::Command;
use std::time::Duration;

use profmill_analyzer::{Fate, Merger};

use crate::counts::Counts;
use crate::program::{FRONT_END, IR, Project, complaint, paused, succeed, wait_until};
use crate::tools;

/// Starts `count` drivers, and lets them all exit at once.
fn race(project: &Project, count: usize, pattern: &str, words: impl Fn(usize) -> String) {
    let start = |index| paused(&mut project.driver(pattern, &format!("{} pause", words(index))));
    let mut children: Vec<_> = (0..count).map(start).collect();
    children.iter_mut().for_each(|child| drop(child.stdin.take()));
    for mut child in children {
        assert!(child.wait().unwrap().success());
    }
}

#[test]
fn two_hundred_racing_processes_sum_exactly() {
    let project = Project::new(22, &[IR, "-DWIDE"]).with_driver();
    race(&project, 200, "%2m", |index| format!("tick {index} sweep {}", index % 3));
    assert!(project.files().len() <= 2);
    let counts = project.counts();
    assert_eq!((counts.of("tick"), counts.sweeps()), (199 * 200 / 2, 200));
    assert_eq!(counts.values("wide1999"), ["first:67", "second:67", "third:66"]);
}

#[test]
fn racing_writers_of_a_plain_name_lose_nothing() {
    let project = Project::new(22, &[IR, "-DWIDE"]).with_driver();
    race(&project, 12, "plain", |_| "sweep 0".into());
    assert_eq!(project.counts().sweeps(), 12);
}

#[test]
fn random_runs_in_a_pool_equal_their_separate_files() {
    let project = Project::new(22, &[IR, "-DWIDE"]).with_driver();
    let mut state = 0x2545_f491_4f6c_dd1d_u64;
    let mut below = |bound: u64| {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 33) % bound
    };
    let mut runs = Vec::new();
    for _ in 0..40 {
        let word = |_| match below(8) {
            0 => format!("sweep {} ", below(3)),
            1 => "write ".into(),
            2 | 3 => format!("call {} ", below(3)),
            _ => format!("tick {} ", below(1000)),
        };
        runs.push((0..4).map(word).collect::<String>());
    }
    let [separate, pooled] = ["%p", "%m"].map(|pattern| {
        runs.iter().for_each(|words| _ = project.run(pattern, words));
        let counts = project.take_counts();
        assert!(counts.sweeps() > 3);
        counts
    });
    pooled.assert_equals(&separate, "pooled");
}

#[test]
fn a_pool_does_not_grow_with_its_runs() {
    let mcdc = [FRONT_END, "-fcoverage-mapping", "-fcoverage-mcdc"];
    for (llvm, flags) in [(22, &[IR][..]), (22, &mcdc), (14, &[FRONT_END])] {
        let project = Project::new(llvm, &[flags, &["-DWIDE"]].concat()).with_driver();
        let size_after = |words| {
            project.run("%m", words);
            project.run("../separate/%p", words);
            project.size()
        };
        let first = size_after("sweep 0");
        for words in ["tick 1", "sweep 0", "describe", "sweep 0", "tick 2", "sweep 0"] {
            assert!(size_after(words) < 2 * first);
        }
        project.counts().assert_equals(&project.counts_in("separate"), "pooled");
    }
}

#[test]
fn no_value_is_dropped_for_want_of_nodes() {
    let project = Project::new(22, &[IR, "-DWIDE"]).with_driver();
    project.run("plain", "sweep 0 sweep 1 sweep 2");
    assert_eq!(project.take_counts().sweeps(), 3);

    let mut limited = project.driver("plain", "call 0 call 0 call 0 call 1 call 1 call 2");
    succeed(limited.env("LLVM_VP_MAX_NUM_VALS_PER_SITE", "2"));
    assert_eq!(project.counts().values("call"), ["first:3", "second:1"]);
}

#[test]
fn a_damaged_pool_is_set_aside() {
    let damages: [fn(&mut Vec<u8>); 5] = [
        |bytes| bytes.truncate(bytes.len() - 8),
        |bytes| bytes.truncate(20),
        |bytes| bytes.fill(0),
        // In a record's hash or counter pointer, under either layout.
        |bytes| bytes[232] ^= 1,
        |bytes| *bytes = b"not a profile at all".to_vec(),
    ];
    for llvm in [14, 22] {
        let project = Project::new(llvm, &[IR]).with_driver();
        project.run("%m", "tick 1");
        let pool = project.only_file();
        for damage in damages {
            let mut bytes = fs::read(&pool).unwrap();
            damage(&mut bytes);
            fs::write(&pool, &bytes).unwrap();
            assert!(complaint(&mut project.driver("%m", "tick 2")).contains("set aside"));
            project.run("%m", "tick 3");
            assert_eq!(Counts::read(llvm, &pool).of("tick"), 5);
            let aside = pool.with_extension("damaged");
            succeed(tools::profdata(llvm).args(["merge", "-o", "/dev/null"]).args([&pool, &aside]));
            let kept = fs::read(aside).unwrap();
            assert!(kept.windows(bytes.len()).any(|window| window == bytes));
            assert_eq!(Merger::default().add(&kept, 1), Fate::Empty);
        }
    }
}

/// A classic lock on the whole file, as compiler-rt and `merge --watch` take.
pub fn try_lock(file: &File) -> bool {
    let lock =
        libc::flock { l_type: libc::F_WRLCK as _, l_whence: 0, l_start: 0, l_len: 0, l_pid: 0 };
    // SAFETY: the command takes a pointer to a `flock`.
    unsafe { libc::fcntl(file.as_raw_fd(), libc::F_SETLK, &lock) == 0 }
}

#[test]
fn a_writer_that_waited_for_a_pool_which_was_taken_starts_another() {
    let project = Project::new(22, &[FRONT_END]).with_driver();
    project.run("%m", "tick 1");
    let pool = project.only_file();
    let held = File::options().write(true).open(&pool).unwrap();
    assert!(try_lock(&held));
    let start_writer = || {
        let writer = project.driver("%m", "die-with-parent tick 20").spawn().unwrap();
        let files = || fs::read_dir(format!("/proc/{}/fd", writer.id())).unwrap().flatten();
        let is_pool = |file: &fs::DirEntry| fs::read_link(file.path()).is_ok_and(|to| to == pool);
        let is_blocked = || {
            let status = fs::read_to_string(format!("/proc/{}/status", writer.id())).unwrap();
            status.contains("State:\tS")
        };
        // It opens the pool once at its start, and again to write.
        wait_until(|| is_blocked() && files().filter(is_pool).count() == 2);
        writer
    };
    // The thread is the writer's parent, whose end must not stop a write that has begun.
    let mut writer = std::thread::scope(|scope| scope.spawn(start_writer).join().unwrap());
    fs::rename(&pool, project.path("taken")).unwrap();
    succeed(Command::new("sh").args(["-c", &format!("kill {}", writer.id())]));
    drop(held);
    // Nor does a signal, which waits until it is over.
    assert_eq!(writer.wait().unwrap().signal(), Some(libc::SIGTERM));
    assert_eq!((project.counts_in("taken").of("tick"), project.counts().of("tick")), (1, 20));
}

#[test]
fn a_watch_that_takes_files_away_counts_each_run_once() {
    let project = Project::new(22, &[IR]).with_driver();
    project.run("%m", "tick 1");
    let mut watch = tools::profmill();
    watch.args(["merge", "--quiet", "--watch", "out", "--watch-interval", "0.01"]);
    watch.args(["--delete-inputs", "-o", "sum"]).current_dir(project.path("."));
    let mut watch = watch.spawn().unwrap();
    let mut service = paused(&mut project.driver("%cservice", "tick 1000 pause tick 1000"));
    for round in 0..20 {
        race(&project, 3, if round % 2 == 0 { "%m" } else { "%m%c" }, |_| "tick 1".into());
        std::thread::sleep(Duration::from_millis(round * 2));
    }
    assert!(service.wait().unwrap().success());
    wait_until(|| project.files().is_empty());
    succeed(Command::new("sh").args(["-c", &format!("kill {}", watch.id())]));
    assert!(watch.wait().unwrap().success());
    assert_eq!(project.counts_in("sum").of("tick"), 2061);
}
