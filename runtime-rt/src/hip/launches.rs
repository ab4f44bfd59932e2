//! Which devices have run which kernels. Reading any other would make HIP load code onto it.

use core::ffi::c_int;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicI32, AtomicU32, AtomicU64};

use super::api::Opaque;
use crate::sys::process;

const SLOTS: usize = 4096;

/// A set of devices has one bit for each, and a kernel has one slot. Both wrap around, which can
/// cost a needless read but never loses one, and lets a launch be noted without a lock.
#[repr(C)]
struct Launches {
    /// The process that first used a device, or zero.
    process: AtomicU32,
    /// One more than the highest device that was used.
    devices: AtomicI32,
    used: AtomicU64,
    /// The devices that ran a graph or a `hipFunction_t`, which may hold any kernel.
    unnamed: AtomicU64,
    by_kernel: [AtomicU64; SLOTS],
}

/// Exported, so that on Linux all modules share the first: one may launch another's kernel.
/// A change to the layout needs a new name, here and in `profmill flags`.
#[unsafe(export_name = "__profmill_hip_launches")]
static LAUNCHES: Launches = Launches {
    process: AtomicU32::new(0),
    devices: AtomicI32::new(0),
    used: AtomicU64::new(0),
    unnamed: AtomicU64::new(0),
    by_kernel: [const { AtomicU64::new(0) }; SLOTS],
};

fn slot(kernel: Option<Opaque>) -> &'static AtomicU64 {
    // A module's kernel handles are words that lie side by side.
    kernel
        .and_then(|kernel| LAUNCHES.by_kernel.get(kernel / 8 % SLOTS))
        .unwrap_or(&LAUNCHES.unnamed)
}

fn has(set: &AtomicU64, device: c_int) -> bool {
    set.load(Relaxed) >> (device & 63) & 1 != 0
}

pub fn note(kernel: Option<Opaque>, device: c_int) {
    if device < 0 {
        return;
    }
    note_process();
    if LAUNCHES.devices.load(Relaxed) <= device {
        LAUNCHES.devices.fetch_max(device.saturating_add(1), Relaxed);
    }
    for set in [slot(kernel), &LAUNCHES.used] {
        if !has(set, device) {
            set.fetch_or(1 << (device & 63), Relaxed);
        }
    }
}

pub fn note_process() {
    if LAUNCHES.process.load(Relaxed) == 0 {
        LAUNCHES.process.store(process::id(), Relaxed);
    }
}

/// False in a forked child: the devices' counts are its parent's, and HIP does not survive a fork.
pub fn are_ours() -> bool {
    LAUNCHES.process.load(Relaxed) == process::id()
}

pub fn used_devices() -> impl Iterator<Item = c_int> {
    (0..LAUNCHES.devices.load(Relaxed)).filter(|&device| has(&LAUNCHES.used, device))
}

pub fn may_have_run(kernels: &[Opaque], device: c_int) -> bool {
    has(slot(None), device) || kernels.iter().any(|&kernel| has(slot(Some(kernel)), device))
}
