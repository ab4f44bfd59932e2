use std::io::Read;
use std::process::{Command, Stdio};

const CALC: &str = env!("CARGO_BIN_EXE_calc");

#[test]
fn prints() {
    assert_eq!(Command::new(CALC).output().unwrap().stdout, b"20\n");
}

#[test]
fn serves_until_killed() {
    let mut command = Command::new(CALC);
    let mut server = command.arg("serve").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut answer = [0];
    server.stdout.as_mut().unwrap().read_exact(&mut answer).unwrap();
    server.kill().unwrap();
    server.wait().unwrap();
    assert_eq!(&answer, b"4");
}

#[test]
fn greets() {
    assert_eq!(std::fs::read_to_string("greeting.txt").unwrap(), "hello\n");
}
