//! The formatters' checks and the linters, quickest first.

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::{runtime, service, tools, viewer};

pub fn run(shell: &Shell) -> Result<()> {
    tools::rust_components(shell)?;
    cmd!(shell, "cargo fmt --all --check").run()?;
    cmd!(shell, "cargo clippy --locked --workspace --all-targets --all-features -- -D warnings")
        .run()?;
    let libraries = ["--package", "profmill-analyzer", "--package", "profmill-layout"];
    cmd!(shell, "cargo doc --locked --no-deps {libraries...}")
        .env("RUSTDOCFLAGS", "-D warnings")
        .run()?;
    runtime::lint(shell)?;
    service::lint(shell)?;
    viewer::lint(shell)
}
