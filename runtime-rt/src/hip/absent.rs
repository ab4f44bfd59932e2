//! The collector's place in the runtime for programs without device code.

use crate::error::Result;

pub fn start() {}

pub fn collect() -> Result {
    Ok(())
}

pub fn set_dumped() {}

pub fn reset() {}
