//! Builds the service's zips for AWS Lambda.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use profmill_tests::{root, target_dir};
use xshell::{Shell, cmd};

use crate::tools;

/// Lambda's names for its processors, and Rust's.
const ARCHITECTURES: [(&str, &str); 2] =
    [("x86_64", "x86_64-unknown-linux-gnu"), ("arm64", "aarch64-unknown-linux-gnu")];

/// Lambda's `provided.al2023` has glibc 2.34.
const GLIBC_MINOR: u32 = 34;

/// zig links for any processor and any release of glibc.
pub fn build(shell: &Shell, out: &Path) -> Result<()> {
    tools::debian(shell, &["binutils"])?;
    let bin = tools::conda(shell, "zig", &["python=3.13", "pip"])?.join("bin");
    let python = bin.join("python");
    tools::pip(shell, &bin, "cargo-zigbuild")?;
    let _path = shell.push_env("PATH", format!("{}:{}", bin.display(), shell.var("PATH")?));
    let cross = target_dir().join("cross");
    for (architecture, target) in ARCHITECTURES {
        tools::cargo_for(shell, target)?
            .args(["zigbuild", "--release", "--locked", "--package", "profmill-lambda"])
            .args(["--target", &format!("{target}.2.{GLIBC_MINOR}"), "--target-dir"])
            .arg(&cross)
            .env("CARGO_PROFILE_RELEASE_STRIP", "true")
            .run()?;
        let bootstrap = cross.join(target).join("release/bootstrap");
        let needed = newest_glibc(&cmd!(shell, "readelf --version-info {bootstrap}").read()?)?;
        ensure!(needed <= GLIBC_MINOR, "{} needs glibc 2.{needed}", bootstrap.display());
        cmd!(shell, "{python} -m zipfile --create {out}/lambda-{architecture}.zip {bootstrap}")
            .run()?;
        println!("lambda-{architecture}.zip needs glibc 2.{needed}");
    }
    shell.read_dir(root().join("infra"))?.iter().try_for_each(|file| shell.copy_file(file, out))?;
    Ok(())
}

fn newest_glibc(versions: &str) -> Result<u32> {
    let minor = |rest: &str| rest.split(|next: char| !next.is_ascii_digit()).next()?.parse().ok();
    versions.split("GLIBC_2.").skip(1).filter_map(minor).max().context("it names no glibc")
}
