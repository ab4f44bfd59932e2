//! What the command says on stderr. A closed stderr must not fail the job, so errors are dropped.

use std::fmt::Display;
use std::io::{self, Write};

/// How many names a message lists before it only counts the rest.
const NAMES_LISTED: usize = 5;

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

/// "1 file" or "2 files".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The first few of `items`, and how many more there are.
pub fn some_of<T: Display>(items: &[T]) -> String {
    let listed: Vec<String> = items.iter().take(NAMES_LISTED).map(T::to_string).collect();
    match items.len() - listed.len() {
        0 => listed.join(", "),
        more => format!("{} and {more} more", listed.join(", ")),
    }
}
