//! Fills `target/dist/profmill/` with what a release ships.

use std::env::consts::{ARCH, OS};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use profmill_tests::{root, target_dir};
use xshell::{Shell, cmd};

use crate::{runtime, tools, viewer};

/// Lambda's names for its processors, and Rust's.
const ARCHITECTURES: [(&str, &str); 2] =
    [("x86_64", "x86_64-unknown-linux-gnu"), ("arm64", "aarch64-unknown-linux-gnu")];

/// Lambda's `provided.al2023` has glibc 2.34.
const GLIBC_MINOR: u32 = 34;

#[derive(clap::Args)]
pub struct Args {
    /// For the tests: a debug build without the Lambda zips, in target/dist/unoptimized
    #[arg(long)]
    unoptimized: bool,
}

pub fn run(shell: &Shell, args: &Args) -> Result<()> {
    let folder = target_dir().join(if args.unoptimized { "dist/unoptimized" } else { "dist" });
    let dist = folder.join("profmill");
    shell.remove_path(&dist)?;
    // The command and the Lambda hold the page, so this comes first.
    viewer::package(shell, &dist)?;
    libraries(shell, &dist)?;
    let profmill = command(shell, &dist, if args.unoptimized { "dev" } else { "release" })?;
    if args.unoptimized {
        analyzer_for_wasi(shell, &profmill)?;
    } else {
        lambda(shell, &shell.create_dir(dist.join("lambda"))?)?;
    }
    cmd!(shell, "cp -R LICENSE README.md CHANGELOG.md docs {dist}").run()?;
    let archive = folder.join(format!("profmill-{}-{ARCH}-{OS}.tar.gz", env!("CARGO_PKG_VERSION")));
    let gzip = if args.unoptimized { "gzip -1" } else { "gzip -9" };
    cmd!(shell, "tar -cf {archive} -I {gzip} --owner=0 --group=0 -C {folder} profmill").run()?;
    println!("Wrote {} and {}", dist.display(), archive.display());
    Ok(())
}

fn libraries(shell: &Shell, dist: &Path) -> Result<()> {
    let folders = ["lib", "include"].map(|name| target_dir().join(name));
    folders.iter().try_for_each(|stale| shell.remove_path(stale))?;
    runtime::run(shell, &runtime::Args::EVERY_TARGET)?;
    Ok(cmd!(shell, "cp -R {folders...} {dist}").run()?)
}

/// Adds the command, its other names and its completions, and returns its path.
fn command(shell: &Shell, dist: &Path, profile: &str) -> Result<PathBuf> {
    cmd!(shell, "cargo build --locked --profile {profile} --package profmill --features wasmtime")
        .run()?;
    let built = target_dir().join(profile.replace("dev", "debug")).join("profmill");
    let profmill = dist.join("bin/profmill");
    cmd!(shell, "install -D --strip {built} {profmill}").run()?;
    // Apart from `bin`, so that they shadow LLVM's tools only for those who want that.
    let others = shell.create_dir(dist.join("llvm-bin"))?;
    for name in ["llvm-profdata", "llvm-cov"] {
        cmd!(shell, "ln -s ../bin/profmill {others}/{name}").run()?;
    }
    for (kind, file) in [("bash", "profmill.bash"), ("zsh", "_profmill"), ("fish", "profmill.fish")]
    {
        let script = cmd!(shell, "{profmill} completions {kind}").output()?.stdout;
        shell.write_file(dist.join("share/completions").join(file), script)?;
    }
    Ok(profmill)
}

/// The module by which the tests run the analyzer under the package's wasmtime.
fn analyzer_for_wasi(shell: &Shell, profmill: &Path) -> Result<()> {
    let flags = cmd!(shell, "{profmill} flags rustc --target wasm32-unknown-unknown");
    let flags = flags.env_remove("PROFMILL_PREFIX").read()?;
    let for_linker = flags.split_whitespace().filter(|flag| flag.starts_with("-Clink-arg"));
    let cargo = viewer::wasm_cargo(shell, "rustc")?.args(["--example", "merge_each", "--"]);
    Ok(cargo.args(for_linker).run()?)
}

/// zig links for any processor and any release of glibc.
fn lambda(shell: &Shell, out: &Path) -> Result<()> {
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
