//! The tools that the service's tests need, and the linters of `infra/`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use crate::tools;

/// AWS ships its emulator of Lambda inside this package.
const SAM_CLI: &str = "aws-sam-cli==1.170.0";

/// Installs MinIO, the emulator and the linters, and returns the folder of their programs.
pub fn prepare(shell: &Shell) -> Result<PathBuf> {
    tools::debian(shell, &["curl", "openssl"])?;
    let packages = ["minio-server=2025.01.20", "python=3.13", "pip", "shellcheck", "actionlint"];
    let bin = tools::conda(shell, "service", &packages)?.join("bin");
    let emulator = bin.join("aws-lambda-rie");
    if !emulator.exists() {
        println!(
            "Installing in {}, with pip: cfn-lint, and the emulator from {SAM_CLI}",
            bin.display()
        );
        let (python, scratch) = (bin.join("python"), shell.create_temp_dir()?);
        let _inside = shell.push_dir(scratch.path());
        tools::pip(shell, &bin, "cfn-lint")?;
        cmd!(shell, "{python} -m pip download --quiet --no-deps {SAM_CLI}").run()?;
        let wheel = shell.read_dir(".")?.pop().context("pip got nothing")?;
        cmd!(shell, "{python} -m zipfile --extract {wheel} .").run()?;
        let machine = if cfg!(target_arch = "aarch64") { "arm64" } else { "x86_64" };
        cmd!(shell, "install samcli/local/rapid/aws-lambda-rie-{machine} {emulator}").run()?;
    }
    tools::link(shell, &emulator, "aws-lambda-rie")?;
    tools::link(shell, &bin.join("minio"), "minio")?;
    Ok(bin)
}

pub fn prepare_tests(shell: &Shell) -> Result<()> {
    // One test opens the page that the function serves.
    tools::debian(shell, &["chromium"])?;
    if !shell.path_exists(profmill_tests::root().join("web/node_modules")) {
        crate::viewer::build(shell)?;
    }
    prepare(shell).map(drop)
}

pub fn lint(shell: &Shell) -> Result<()> {
    let bin = prepare(shell)?;
    cmd!(shell, "{bin}/cfn-lint infra/template.yaml").run()?;
    cmd!(shell, "{bin}/shellcheck infra/deploy infra/smoke-test").run()?;
    Ok(cmd!(shell, "{bin}/actionlint -shellcheck {bin}/shellcheck infra/github-actions.yml")
        .run()?)
}
