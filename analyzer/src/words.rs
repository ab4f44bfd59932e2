//! Numbers, lists and names as messages word them.

use std::fmt::Display;

/// How many names a message lists before it only counts the rest.
const NAMES_LISTED: usize = 5;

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

/// `bytes` as text, with control characters replaced so that a name cannot act on a terminal.
pub fn printable(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).replace(char::is_control, "\u{fffd}")
}
