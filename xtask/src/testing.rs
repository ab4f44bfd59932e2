//! What `profmill test` drives.

use anyhow::Result;
use xshell::Shell;

use crate::tools;

pub fn prepare_tests(shell: &Shell) -> Result<()> {
    tools::debian(shell, &["cmake", "make", "g++"])?;
    if which::which("cargo-nextest").is_err() {
        let prefix = tools::conda(shell, "cargo-nextest", &["cargo-nextest>=0.9.120"])?;
        tools::link(shell, &prefix.join("bin/cargo-nextest"), "cargo-nextest")?;
    }
    Ok(())
}
