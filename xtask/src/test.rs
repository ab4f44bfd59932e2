use anyhow::Result;
use xshell::{Shell, cmd};

use crate::{tools, viewer};

pub fn run(shell: &Shell) -> Result<()> {
    tools::rust_components(shell)?;
    let mut packages = [14, 16, 19, 22].map(tools::llvm_packages).concat();
    packages.extend(["lld-22", "libomp-22-dev", "g++-multilib"].map(String::from));
    tools::debian(shell, &packages)?;
    tools::clang_23(shell)?;
    crate::runtime::prepare_tests(shell)?;
    crate::service::prepare_tests(shell)?;
    crate::coverage::prepare_tests(shell)?;

    // First, because the command holds the page, and would otherwise be built twice.
    viewer::build(shell)?;

    cmd!(shell, "cargo fmt --all --check").run()?;
    cmd!(shell, "cargo clippy --locked --workspace --all-targets --all-features -- -D warnings")
        .run()?;
    cmd!(
        shell,
        "cargo doc --locked --no-deps --package profmill-analyzer --package profmill-layout"
    )
    .env("RUSTDOCFLAGS", "-D warnings")
    .run()?;

    if shell.var_os("PROFMILL_PUBLIC_PROFILES").is_none() {
        println!("PROFMILL_PUBLIC_PROFILES is not set, so LLVM's own test profiles are not tried.");
    }
    // Without wasmtime, which is built once, for the tests of the package.
    let features = "profmill-tests/tools,profmill-rt/hip,profmill-rt/timers";
    cmd!(shell, "cargo test --no-fail-fast --locked --workspace --features {features}").run()?;
    viewer::test(shell)?;
    crate::demo::show(shell)
}
