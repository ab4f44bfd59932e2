//! What the command says on stderr. A closed stderr must not fail the job, so errors are dropped.

use std::fmt::Display;
use std::io::{self, Write};

pub use profmill_analyzer::words::{count, some_of};

fn say(prefix: &str, message: impl Display) {
    // One write, so that the lines of parallel jobs do not mix.
    let _ = io::stderr().write_all(format!("{prefix}: {message}\n").as_bytes());
}

pub fn status(message: impl Display) {
    say("profmill", message);
}

pub fn warning(message: impl Display) {
    say("warning", message);
}

pub fn error(message: impl Display) {
    say("error", message);
}
