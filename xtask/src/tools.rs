//! Gets missing tools, saying what it installs. Debian's packages go on the system, through
//! apt. Those that Debian lacks come from conda-forge and stay in `target/tools`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use profmill_tests::{target_dir, tools_dir};
use xshell::{Shell, cmd};

/// The newest Rust for which conda-forge has every target that the project builds for.
const CROSS_RUST: &str = "1.94.0";

/// The packages for one release of clang, its profile runtime and llvm-profdata.
pub fn llvm_packages(release: u32) -> [String; 3] {
    [format!("clang-{release}"), format!("llvm-{release}"), format!("libclang-rt-{release}-dev")]
}

pub fn debian(shell: &Shell, packages: &[impl AsRef<str>]) -> Result<()> {
    let packages: Vec<&str> = packages.iter().map(AsRef::as_ref).collect();
    ensure!(
        has_program("dpkg-query"),
        "this task installs its tools with apt, so it needs Debian 12: {}",
        packages.join(" ")
    );
    let is_missing = |package: &&str| {
        let status = cmd!(shell, "dpkg-query --show '--showformat=${db:Status-Status}' {package}");
        !status
            .ignore_stderr()
            .read()
            .is_ok_and(|status| status.contains("installed") && status != "not-installed")
    };
    let missing: Vec<&str> = packages.into_iter().filter(is_missing).collect();
    if missing.is_empty() {
        return Ok(());
    }
    println!("Installing on this system, with apt: {}", missing.join(" "));
    apt_with_fresh_lists(shell)?
        .args(["install", "-y", "--no-install-recommends"])
        .args(missing)
        .ignore_stdout()
        .run()?;
    Ok(())
}

/// Unpacks Debian's packages in `target/tools/NAME`, for programs that must not shadow the system's.
pub fn debian_unpacked(shell: &Shell, name: &str, packages: &[&str]) -> Result<()> {
    let (prefix, list) = (tools_dir().join(name), packages.join(" "));
    let stamp = prefix.join("installed.txt");
    if shell.read_file(&stamp).is_ok_and(|installed| installed == list) {
        return Ok(());
    }
    println!("Unpacking in {}, from Debian: {list}", prefix.display());
    let downloads = shell.create_temp_dir()?;
    let _inside = shell.push_dir(downloads.path());
    apt_with_fresh_lists(shell)?.arg("download").args(packages).run()?;
    shell.create_dir(&prefix)?;
    for package in shell.read_dir(".")? {
        cmd!(shell, "dpkg --extract {package} {prefix}").run()?;
    }
    Ok(shell.write_file(stamp, list)?)
}

fn apt_with_fresh_lists(shell: &Shell) -> Result<xshell::Cmd<'_>> {
    let as_root = if cmd!(shell, "id -u").read()? == "0" { "env" } else { "sudo" };
    let apt = ["DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq", "-o", "DPkg::Lock::Timeout=300"];
    // One stale source fails the update; whether that matters shows in the install.
    cmd!(shell, "{as_root} {apt...} update").ignore_status().run()?;
    Ok(cmd!(shell, "{as_root} {apt...}"))
}

/// Installs conda-forge packages in `target/tools/NAME`, and returns that folder.
pub fn conda(shell: &Shell, name: &str, packages: &[impl AsRef<str>]) -> Result<PathBuf> {
    let packages: Vec<&str> = packages.iter().map(AsRef::as_ref).collect();
    let (prefix, list) = (tools_dir().join(name), packages.join(" "));
    let stamp = prefix.join("installed.txt");
    if shell.read_file(&stamp).is_ok_and(|installed| installed == list) {
        return Ok(prefix);
    }
    let client = ["micromamba", "mamba", "conda"].into_iter().find(|client| has_program(client));
    let client = client
        .with_context(|| format!("install micromamba, which this task uses to get: {list}"))?;
    println!("Installing in {}, from conda-forge: {list}", prefix.display());
    shell.remove_path(&prefix)?;
    cmd!(shell, "{client} create --quiet --yes --prefix {prefix} --override-channels --channel conda-forge {packages...}").run()?;
    shell.write_file(stamp, list)?;
    Ok(prefix)
}

/// Installs a Python package in the conda-forge folder whose programs are in `bin`.
pub fn pip(shell: &Shell, bin: &Path, package: &str) -> Result<()> {
    Ok(cmd!(shell, "{bin}/python -m pip install --quiet --root-user-action=ignore {package}")
        .run()?)
}

/// Puts the only release that writes raw version 9 on the tests' `PATH`.
pub fn clang_18(shell: &Shell) -> Result<()> {
    let prefix = conda(shell, "clang-18", &["clang=18", "compiler-rt=18", "llvm-tools=18"])?;
    for tool in ["clang", "llvm-profdata"] {
        link(shell, &prefix.join("bin").join(tool), &format!("{tool}-18"))?;
    }
    Ok(())
}

/// Puts `clang-23` and `clang++-23` on the tests' `PATH`.
pub fn clang_23(shell: &Shell) -> Result<()> {
    let prefix = conda(shell, "clang-23", &["clang=23", "clangxx=23", "compiler-rt=23"])?;
    for driver in ["clang", "clang++"] {
        link(shell, &prefix.join("bin").join(driver), &format!("{driver}-23"))?;
    }
    Ok(())
}

/// Puts `program` on the tests' `PATH` under `name`.
pub fn link(shell: &Shell, program: &Path, name: &str) -> Result<()> {
    let link = shell.create_dir(tools_dir().join("bin"))?.join(name);
    Ok(cmd!(shell, "ln -sf {program} {link}").quiet().run()?)
}

/// A cargo command that can build for `target`: the usual one if it can, or else conda-forge's.
pub fn cargo_for<'a>(shell: &'a Shell, target: &str) -> Result<xshell::Cmd<'a>> {
    if Path::new(&cmd!(shell, "rustc --print target-libdir --target {target}").read()?).is_dir() {
        return Ok(cmd!(shell, "cargo"));
    }
    let packages = [format!("rust={CROSS_RUST}"), format!("rust-std-{target}={CROSS_RUST}")];
    let bin = conda(shell, &format!("rust-{target}"), &packages)?.join("bin");
    // cargo looks for clippy on the `PATH`.
    let path = format!("{}:{}", bin.display(), shell.var("PATH")?);
    Ok(shell.cmd(bin.join("cargo")).env("RUSTC", bin.join("rustc")).env("PATH", path))
}

/// Runs a subcommand of [`cargo_for`] for `target`, and builds in `target/cross`.
pub fn cross_cargo<'a>(
    shell: &'a Shell,
    target: &str,
    subcommand: &str,
) -> Result<xshell::Cmd<'a>> {
    let cargo = cargo_for(shell, target)?.args([subcommand, "--target", target]);
    Ok(cargo.arg("--target-dir").arg(target_dir().join("cross")))
}

/// Installs Wine, and sets up its folder.
pub fn wine(shell: &Shell) -> Result<()> {
    debian(shell, &["wine", "wine64"])?;
    if !tools_dir().join("wine/system.reg").exists() {
        println!("Setting up Wine in {}", tools_dir().join("wine").display());
        cmd!(shell, "setarch --addr-no-randomize wine wineboot --init")
            .envs(profmill_tests::wine_settings())
            .ignore_stderr()
            .run()?;
    }
    Ok(())
}

pub fn rust_components(shell: &Shell) -> Result<()> {
    for (subcommand, component) in [("fmt", "rustfmt"), ("clippy", "clippy")] {
        if cmd!(shell, "cargo {subcommand} --version").ignore_stderr().read().is_err() {
            println!("Installing with rustup: {component}");
            cmd!(shell, "rustup component add {component}").run()?;
        }
    }
    Ok(())
}

fn has_program(name: &str) -> bool {
    which::which(name).is_ok()
}
