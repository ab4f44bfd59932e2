//! How the function timers are built. They are an object of their own in each of the Linux archives.

use crate::platform::Platform;

/// With these, `cargo rustc` builds the timers and leaves out the profile runtime. Their hooks run
/// at every call, so they are built for speed.
pub const CARGO_FLAGS: [&str; 3] = [
    "--no-default-features",
    "--features=timers",
    "--config=profile.runtime.package.profmill-rt.opt-level=2",
];

/// They read an x86 clock, from x86 assembly.
pub const PLATFORM: Platform = Platform::Linux("x86_64");

/// Whether they run on this machine.
pub fn are_supported() -> bool {
    Platform::HOST == PLATFORM
}
