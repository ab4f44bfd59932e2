//! Writes while a service runs: on a timer, or on a signal. Both are off unless asked for.

use core::ffi::CStr;
use core::sync::atomic::{AtomicU64, Ordering};

use crate::error::{Error, Result};
use crate::sys::process;
use crate::text::{Short, Text};
use crate::{bytes, session, sys};

/// By then, a service has usually given up whatever rights it is going to.
const SETTLING_NS: u64 = 5_000_000_000;

static STARTED_AT: AtomicU64 = AtomicU64::new(0);

pub fn has_settled() -> bool {
    process::clock_ns().wrapping_sub(STARTED_AT.load(Ordering::Relaxed)) >= SETTLING_NS
}

/// Returns whether the environment asks for either.
pub fn start() -> bool {
    let started = start_if_set(c"PROFMILL_DUMP_INTERVAL", |text| {
        sys::repeat_dump(interval_in_milliseconds(text)?)
    }) | start_if_set(c"PROFMILL_DUMP_SIGNAL", sys::dump_on_signal);
    if started {
        STARTED_AT.store(process::clock_ns(), Ordering::Relaxed);
        sys::keep_loaded();
    }
    started
}

fn start_if_set(name: &CStr, start: fn(&[u8]) -> Result) -> bool {
    let value: &mut Text = &mut Short::new();
    sys::variable(name, value)
        && start(value).inspect_err(|error| error.report("ignoring", name.to_bytes())).is_ok()
}

/// What the timer and the signal handler do.
pub fn dump() {
    #[cfg(all(feature = "timers", not(feature = "profiles")))]
    return crate::timers::write_periodically();
    session::with(session::Session::write_periodically);
}

fn interval_in_milliseconds(text: &[u8]) -> Result<u32> {
    let (number, unit) = bytes::leading_number(text).unwrap_or_default();
    let factor = match unit {
        b"ms" => 1,
        b"" | b"s" => 1000,
        b"m" => 60_000,
        b"h" => 3_600_000,
        _ => 0,
    };
    number.checked_mul(factor).filter(|&milliseconds| milliseconds != 0).ok_or(Error::BAD_INTERVAL)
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
