//! Picks the series of a new profile or timer file.

use core::sync::atomic::{AtomicU64, Ordering};

use profmill_layout::Series;

use crate::hash::mix;
use crate::sys::process;

/// Asks the system for no random bytes, which a sandbox may answer by ending the process.
pub fn fresh() -> Series {
    static PICKED: AtomicU64 = AtomicU64::new(0);
    // The address tells apart the modules of one process, and containers that start together.
    let module = &raw const PICKED as u64;
    let sources =
        [process::clock_ns(), process::id().into(), module, PICKED.fetch_add(1, Ordering::Relaxed)];
    Series::from_random(sources.into_iter().fold(0, mix))
}
