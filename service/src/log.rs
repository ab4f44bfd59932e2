//! The service's log.

/// Writes a line to stderr, which on Lambda is the function's log.
pub fn log(message: impl std::fmt::Display) {
    let line = format!("profmill: {}\n", printable(&message.to_string()));
    // A closed stderr must not stop the service.
    let _ = std::io::Write::write_all(&mut std::io::stderr(), line.as_bytes());
}

/// Text from elsewhere, made unable to act on a terminal or forge a line in a log.
pub fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}
