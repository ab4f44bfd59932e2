//! Tests the command of another platform on this machine: under Wine, under qemu, or, for macOS, as
//! far as the compiler's checks go.
//!
//! The suites themselves are built for this machine. Only the `profmill` that they find differs.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::Result;
use profmill_tests::{COMMAND_FOLDER_VARIABLE, target_dir, wine_settings};
use xshell::{Cmd, Shell, cmd};

use crate::platform::Platform;
use crate::{dist, runtime, test, tools};

const NOT_UNDER_WINE: &str = include_str!("../skipped/windows.txt");
const NOT_UNDER_QEMU: &str = include_str!("../skipped/aarch64.txt");

/// Debian's Wine fails to start whenever the kernel happens to put its heap at an address that
/// Windows reserves, so addresses are not randomized. A link's name says which program it is.
const WINE_SCRIPT: &str = r#"#!/bin/sh
name=${0##*/} folder=llvm-bin
case $name in *profmill) folder=bin;; esac
exec setarch --addr-no-randomize wine "$WINDOWS_PACKAGE/$folder/$name.exe" "$@"
"#;

/// Has the kernel start Arm programs with qemu, within a user namespace alone. That needs Linux 6.7.
/// There, clang 22 also finds Arm's compiler-rt in place of its own.
const QEMU_SCRIPT: &str = r#"mount -t binfmt_misc none /proc/sys/fs/binfmt_misc
cat /usr/lib/binfmt.d/qemu-aarch64.conf > /proc/sys/fs/binfmt_misc/register
mount --bind "$ARM_COMPILER_RT/lib/clang/22/lib/linux" "$(clang-22 -print-resource-dir)/lib/linux"
exec "$@""#;

pub fn test_windows(shell: &Shell, archive: Option<&Path>, filter: Option<&str>) -> Result<()> {
    tools::wine(shell)?;
    Platform::Windows.install_c_tools(shell)?;
    let package = package(shell, Platform::Windows, archive)?;
    let scripts = package.with_file_name("scripts");
    shell.write_file(scripts.join("profmill"), WINE_SCRIPT)?;
    cmd!(shell, "chmod +x {scripts}/profmill").run()?;
    let (gcc, library) = (Platform::Windows.c_compiler(), "bcryptprimitives");
    cmd!(shell, "{gcc} -shared tests/windows/{library}.c -o {scripts}/{library}.dll").run()?;

    // Wine takes seconds to start unless one of its programs is running. This one ends with its input.
    let mut idle = Command::new("setarch");
    idle.args(["--addr-no-randomize", "wine", "cmd"]).envs(wine_settings());
    let mut idle =
        idle.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
    let tests = test::cargo_test(shell)
        .args(["--features", "profmill-tests/wine", "--test", "windows", "--test", "standalone"])
        .envs(wine_settings())
        .env("WINDOWS_PACKAGE", &package)
        .env(COMMAND_FOLDER_VARIABLE, &scripts)
        .env("WINEPATH", format!("Z:{}", scripts.display()))
        // Wine reads the names of files in the locale's encoding.
        .env("LC_ALL", "C.UTF-8");
    let result = choose(tests, NOT_UNDER_WINE, filter).run();
    idle.wait()?;
    Ok(result?)
}

pub fn test_aarch64(shell: &Shell, archive: Option<&Path>, filter: Option<&str>) -> Result<()> {
    let platform = Platform::AARCH64;
    platform.install_c_tools(shell)?;
    tools::debian(shell, &["qemu-user-static", "libstdc++-12-dev-arm64-cross"])?;
    let compiler_rt = tools::conda(shell, "compiler-rt-aarch64", &["compiler-rt22_linux-aarch64"])?;
    let package = package(shell, platform, archive)?;
    let run = |page_size: &str, suites: &[&str], filter: Option<&str>| {
        println!("With pages of {page_size} bytes:");
        let cargo = Command::from(test::cargo_test(shell).args(suites));
        let tests = cmd!(shell, "unshare --map-root-user --mount sh -ec {QEMU_SCRIPT} sh")
            .arg(cargo.get_program())
            .args(cargo.get_args())
            .env(COMMAND_FOLDER_VARIABLE, package.join("bin"))
            .env("ARM_COMPILER_RT", &compiler_rt)
            .env("QEMU_LD_PREFIX", "/usr/aarch64-linux-gnu")
            .env("QEMU_PAGESIZE", page_size)
            // Every clang reads this. A test's own target comes later, and wins.
            .env("CCC_OVERRIDE_OPTIONS", "#^--target=aarch64-linux-gnu");
        choose(tests, NOT_UNDER_QEMU, filter).run()
    };
    run("65536", &["--test", "standalone", "--test", "runtime"], filter)?;
    if filter.is_none() {
        run("4096", &["--test", "runtime"], Some("continuous::"))?;
    }
    Ok(())
}

/// Apple's headers and libraries are not here, so the dependencies' C is left out and nothing is linked.
pub fn check_macos(shell: &Shell) -> Result<()> {
    let nothing = shell.create_temp_dir()?;
    Ok(tools::cross_cargo(shell, "aarch64-apple-darwin", "check")?
        .args(["--locked", "--package", "profmill"])
        .envs(["CC", "CXX", "AR"].map(|tool| (format!("{tool}_aarch64_apple_darwin"), "true")))
        .env("SDKROOT", nothing.path())
        .run()?)
}

/// Unpacks `archive`, or else builds the command and the runtime, and returns the folder that has them.
fn package(shell: &Shell, platform: Platform, archive: Option<&Path>) -> Result<PathBuf> {
    let folder = target_dir().join("ports").join(platform.to_string());
    shell.remove_path(&folder)?;
    let package = shell.create_dir(folder.join("profmill"))?;
    if let Some(archive) = archive {
        tools::debian(shell, &["libarchive-tools"])?;
        cmd!(shell, "bsdtar -xf {archive} -C {folder}").run()?;
    } else {
        dist::commands(shell, platform, "dev", "", &package)?;
        runtime::build_for(shell, platform)?;
        let folders = ["lib", "include"].map(|name| target_dir().join(name));
        cmd!(shell, "cp -R {folders...} {package}").run()?;
    }
    Ok(package)
}

fn choose<'a>(cargo_test: Cmd<'a>, skipped: &str, filter: Option<&str>) -> Cmd<'a> {
    let names = skipped.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    cargo_test.arg("--").args(filter).args(names.flat_map(|name| ["--skip", name]))
}
