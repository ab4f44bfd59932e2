//! Builds the function timers, which are a second object in each of the Linux archives.

use std::env::consts::ARCH;
use std::path::Path;

use anyhow::Result;
use xshell::{Shell, cmd};

/// With these, `cargo rustc` builds the timers and leaves out the profile runtime. Their hooks run
/// at every call, so they are built for speed.
pub const CARGO_FLAGS: [&str; 3] = [
    "--no-default-features",
    "--features=timers",
    "--config=profile.runtime.package.profmill-rt.opt-level=2",
];

/// They read an x86 clock, from x86 assembly.
pub fn are_supported() -> bool {
    ARCH == "x86_64"
}

/// Moves `object` into each of the `archives` beside it, under a name of its own.
pub fn add_to_archives(shell: &Shell, object: &Path, archives: &[&str]) -> Result<()> {
    let member = object.with_file_name("profmill_timers.o");
    std::fs::rename(object, &member)?;
    for archive in archives.iter().map(|name| object.with_file_name(name)) {
        cmd!(shell, "ar rcsD {archive} {member}").run()?;
    }
    Ok(shell.remove_path(member)?)
}
