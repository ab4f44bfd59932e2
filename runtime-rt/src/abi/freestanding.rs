//! What takes the place of `files` in a module that has none.

use core::sync::atomic::Ordering;

use super::compiler::TIMESTAMPS_GIVEN;
use crate::counts;
use crate::module::Module;
use crate::values::live;

define! {
    fn reset_counters() {
        if let Ok(module) = Module::own() {
            counts::restore(module, &[], &[]);
            live::reset(module);
        }
        TIMESTAMPS_GIVEN.store(0, Ordering::Relaxed);
    }
}
