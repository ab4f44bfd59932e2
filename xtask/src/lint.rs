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
    workflows(shell)?;
    viewer::lint(shell)
}

/// actionlint also checks the inputs of this repository's own actions where a workflow uses them.
fn workflows(shell: &Shell) -> Result<()> {
    let bin = service::prepare(shell)?;
    cmd!(shell, "{bin}/shellcheck action/install action/test").run()?;
    let workflows = shell.read_dir(".github/workflows")?;
    Ok(cmd!(shell, "{bin}/actionlint -shellcheck {bin}/shellcheck {workflows...}").run()?)
}
