//! Collects the counters of HIP device code. Only `libprofmill_rt_hip.a` has this.
//!
//! HIP copies from a device only within one symbol that it has resolved, and the compiler
//! registers no symbols for `__device__` functions. So the collector takes all that is constant
//! from the host's copy of the code object, and reads just the counters, symbol by symbol.
//!
//! - `wrappers` stand between the program and HIP, which `function` finds and `api` calls.
//! - `launches` knows which devices ran what, and `collector` which code there is.
//! - `bundle` and `elf` find a device's code object, and `catalog` lists what is in it.
//! - `source` reads one code object on one device, and `files` stores what it read.

mod api;
mod bundle;
mod catalog;
mod collector;
mod elf;
mod files;
mod function;
mod image;
mod launches;
mod list;
mod lock;
mod source;
mod wrappers;

pub use wrappers::{register_module, unregister_module};

use crate::error::Result;

/// Notes how this run began. The host's file has been emptied by now, if it is going to be.
pub fn start() {
    _ = lock::with(|collector| collector.files.start_run());
}

/// Writes what the devices have counted since the last time.
pub fn collect() -> Result {
    lock::with(|collector| collector.collect_all())?
}

/// Whether the wrappers have seen this module's load.
pub fn knows(module: usize) -> bool {
    lock::with(|collector| collector.knows(module)) == Ok(true)
}

/// Stops writes until the next [`reset`].
pub fn set_dumped() {
    _ = lock::with(|collector| collector.dumped = true);
}

/// Forgets what the devices have counted so far.
pub fn reset() {
    _ = lock::with(|collector| collector.reset());
}
