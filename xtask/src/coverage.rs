//! What the coverage tests need besides compilers.

use anyhow::Result;
use xshell::Shell;

use crate::tools;

pub fn prepare_tests(shell: &Shell) -> Result<()> {
    tools::debian(shell, &["grcov", "libxml2-utils"])?;
    let prefix = tools::conda(shell, "cargo-llvm-cov", &["cargo-llvm-cov=0.8.5"])?;
    tools::link(shell, &prefix.join("bin/cargo-llvm-cov"), "cargo-llvm-cov")
}
