//! What instrumented code calls.

use core::sync::atomic::{AtomicU64, Ordering};

use crate::counts::is_timestamp;
#[cfg(any(not(freestanding), target_arch = "wasm32"))]
use crate::values::live::{observe, observe_many, size_bucket};

pub static TIMESTAMPS_GIVEN: AtomicU64 = AtomicU64::new(0);

// Values need memory, which a program without a C library has no way to give.
#[cfg(any(not(freestanding), target_arch = "wasm32"))]
define! {
    fn instrument_target(value: u64, record: *const u8, site: u32) {
        // SAFETY: the compiler passes a record of this module and one of its sites.
        unsafe { observe(value, record, site, 1) }
    }

    fn instrument_memop(size: u64, record: *const u8, site: u32) {
        // SAFETY: the compiler passes a record of this module and one of its sites.
        unsafe { observe(size_bucket(size), record, site, 1) }
    }

    fn instrument_target_value(value: u64, record: *const u8, site: u32, count: u64) {
        if !record.is_null() {
            // SAFETY: the header asks the caller for a record of this module and one of its sites.
            unsafe { observe_many(value, record, site, count) }
        }
    }

    fn hip_collect_device_data() -> core::ffi::c_int {
        super::status(crate::hip::collect())
    }
}

define! {
    fn set_timestamp(slot: *mut u64) {
        // SAFETY: the compiler passes the first eight bytes of a function's counters.
        unsafe {
            if !is_timestamp(slot.read_unaligned()) {
                slot.write_unaligned(TIMESTAMPS_GIVEN.fetch_add(1, Ordering::Relaxed) + 1);
            }
        }
    }
}
