//! Profiles that go down a pipe.

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Stdio};

use crate::program::{IR, Project, succeed, wait_until};

/// Its profile is larger than a pipe holds, and `out/pipe` is a named one.
fn project() -> Project {
    let project = Project::new(22, &[IR, "-DWIDE"]).with_driver().with_library();
    fs::create_dir(project.path("out")).unwrap();
    succeed(Command::new("mkfifo").arg(project.path("out/pipe")));
    project
}

/// Starts the driver, and waits until it is waiting to write.
fn stalled(project: &Project, words: &str) -> Child {
    let writer = project.driver("pipe", words).stderr(Stdio::piped()).spawn().unwrap();
    let status = || fs::read_to_string(format!("/proc/{}/status", writer.id())).unwrap();
    wait_until(|| {
        let status = status();
        status.contains("State:\tS") && !status.contains("SigBlk:\t0000000000000000")
    });
    writer
}

#[test]
fn a_reader_gets_every_profile_whole() {
    let project = project();
    let mut driver = project.driver("", "sweep 0");
    let output = driver.env("LLVM_PROFILE_FILE", "/dev/stdout").output();
    fs::write(project.path("piped"), output.unwrap().stdout).unwrap();
    assert_eq!(project.counts_in("piped").sweeps(), 1);

    // The reader comes late, and the library and the program both write.
    let mut writer = stalled(&project, "open ./library close sweep 0");
    fs::write(project.path("late"), fs::read(project.path("out/pipe")).unwrap()).unwrap();
    assert!(writer.wait().unwrap().success());
    let counts = project.counts_in("late");
    assert_eq!([counts.sweeps(), counts.of("library_work")], [1, 1]);

    let mut race = Command::new("bash");
    race.env("LLVM_PROFILE_FILE", "out/pipe").current_dir(project.path(".")).args([
        "-c",
        "cat out/pipe > raced & exec 3> out/pipe
         for run in {1..6}; do ./driver sweep 0 & done; exec 3>&-; wait",
    ]);
    succeed(&mut race);
    assert_eq!(project.counts_in("raced").sweeps(), 6);
}

#[test]
fn a_writer_ends_when_its_reader_leaves_or_it_is_told_to() {
    let project = project();
    let writer = stalled(&project, "exit 7");
    File::open(project.path("out/pipe")).unwrap().read_exact(&mut [0; 10]).unwrap();
    let output = writer.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(7));
    assert!(String::from_utf8_lossy(&output.stderr).contains("its reader has left"));

    for has_idle_reader in [false, true] {
        let writer = stalled(&project, "");
        let _reader = has_idle_reader.then(|| File::open(project.path("out/pipe")).unwrap());
        succeed(Command::new("sh").args(["-c", &format!("kill {}", writer.id())]));
        let output = writer.wait_with_output().unwrap();
        assert_eq!(output.status.signal(), Some(libc::SIGTERM));
        assert!(String::from_utf8_lossy(&output.stderr).contains("nothing reads the pipe"));
    }
}
