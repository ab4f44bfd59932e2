//! Writes while a service runs: on a timer, or on a signal. Both are off unless asked for.

use crate::error::{Error, Result};
use crate::text::{Short, Text};
use crate::{bytes, session, sys};

/// Returns whether the environment asks for either.
pub fn start() -> bool {
    let timer = |text: &[u8]| sys::repeat_dump(interval_in_milliseconds(text)?);
    let mut started = false;
    for (name, start) in [
        (c"PROFMILL_DUMP_INTERVAL", &timer as &dyn Fn(&[u8]) -> Result),
        (c"PROFMILL_DUMP_SIGNAL", &sys::dump_on_signal),
    ] {
        let value: &mut Text = &mut Short::new();
        if sys::variable(name, value) {
            match start(value) {
                Ok(()) => started = true,
                Err(error) => error.report("ignoring", name.to_bytes()),
            }
        }
    }
    if started {
        sys::keep_loaded();
    }
    started
}

/// What the timer and the signal handler do.
pub fn dump() {
    #[cfg(not(feature = "profiles"))]
    return crate::timers::write();
    session::with(|session| _ = session.write(false));
}

fn interval_in_milliseconds(text: &[u8]) -> Result<u32> {
    let milliseconds = bytes::leading_number(text).and_then(|(number, unit)| match unit {
        b"ms" => Some(number),
        b"" | b"s" => number.checked_mul(1000),
        b"m" => number.checked_mul(60_000),
        b"h" => number.checked_mul(3_600_000),
        _ => None,
    });
    milliseconds.filter(|&milliseconds| milliseconds != 0).ok_or(Error::BadInterval)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn intervals_have_units() {
        let parse = |text: &str| interval_in_milliseconds(text.as_bytes()).ok();
        let expected = [250, 2000, 2000, 120_000, 7_200_000].map(Some);
        assert_eq!(["250ms", "2", "2s", "2m", "2h"].map(parse), expected);
        assert_eq!(["0", "-1", "1.5", "soon", "9999h"].map(parse), [None; 5]);
    }
}
