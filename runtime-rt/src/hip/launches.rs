//! Which devices have run which kernels. Reading any other would make HIP load code onto it.

use core::ffi::c_int;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicI32, AtomicU32, AtomicU64, AtomicUsize};

use super::api::Opaque;
use crate::sys::process;

const SLOTS: usize = 4096;
const MODULES: usize = 1024;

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
    /// Whether anything was launched since counts were last taken.
    uncollected: AtomicBool,
    by_kernel: [AtomicU64; SLOTS],
    /// For each module with device code, a function to call after the first launch, or zero.
    listeners: [AtomicUsize; MODULES],
}

/// Exported, so that on Linux all modules share the first: one may launch another's kernel.
/// A change to the layout needs a new name, here and in `profmill flags`.
#[unsafe(export_name = "__profmill_hip_launches_2")]
static LAUNCHES: Launches = Launches {
    process: AtomicU32::new(0),
    devices: AtomicI32::new(0),
    used: AtomicU64::new(0),
    unnamed: AtomicU64::new(0),
    uncollected: AtomicBool::new(false),
    by_kernel: [const { AtomicU64::new(0) }; SLOTS],
    listeners: [const { AtomicUsize::new(0) }; MODULES],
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

/// For a launch that has succeeded.
pub fn note(kernel: Option<Opaque>, device: c_int) {
    if device < 0 {
        return;
    }
    note_process();
    if LAUNCHES.devices.load(Relaxed) <= device {
        LAUNCHES.devices.fetch_max(device.saturating_add(1), Relaxed);
    }
    if !LAUNCHES.uncollected.load(Relaxed) {
        LAUNCHES.uncollected.store(true, Relaxed);
    }
    if LAUNCHES.used.load(Relaxed) == 0 {
        for listener in LAUNCHES.listeners.iter().map(|it| it.load(Relaxed)).filter(|&it| it != 0) {
            // SAFETY: a module takes its function out before it is unloaded.
            unsafe { core::mem::transmute::<usize, extern "C" fn()>(listener)() };
        }
    }
    for set in [slot(kernel), &LAUNCHES.used] {
        if !has(set, device) {
            set.fetch_or(1 << (device & 63), Relaxed);
        }
    }
}

/// Has `listener` called after the first launch by any module. A module that starts later has no
/// need of that: its destructor is added after HIP's static objects, and so runs before theirs.
pub fn call_after_first(listener: extern "C" fn()) {
    if LAUNCHES.used.load(Relaxed) == 0 {
        replace_listener(0, listener as usize);
    }
}

pub fn stop_calling(listener: extern "C" fn()) {
    replace_listener(listener as usize, 0);
}

fn replace_listener(old: usize, new: usize) {
    _ = LAUNCHES.listeners.iter().any(|it| it.compare_exchange(old, new, Relaxed, Relaxed).is_ok());
}

/// Returns whether anything was launched since the last time.
pub fn note_collection() -> bool {
    LAUNCHES.uncollected.swap(false, Relaxed)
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

pub fn has_run_unnamed(device: c_int) -> bool {
    has(slot(None), device)
}

pub fn has_run_one_of(kernels: &[Opaque], device: c_int) -> bool {
    kernels.iter().any(|&kernel| has(slot(Some(kernel)), device))
}
