//! Fills `target/dist/profmill/` with what a release ships for one platform, and packs it.

mod lambda;
mod wheel;
mod zip_file;

use std::path::{Path, PathBuf};

use anyhow::Result;
use profmill_tests::{build_program, target_dir};
use xshell::{Shell, cmd};

use self::zip_file::ZipFile;
use crate::platform::Platform;
use crate::{runtime, viewer};

const VERSION: &str = env!("CARGO_PKG_VERSION");

#[derive(clap::Args)]
pub struct Args {
    /// x86_64-linux, aarch64-linux or x86_64-windows [default: this machine]
    platform: Option<Platform>,

    /// For the tests: a debug build without the Lambda zips, in target/dist/unoptimized
    #[arg(long)]
    unoptimized: bool,
}

pub fn run(shell: &Shell, args: &Args) -> Result<()> {
    let platform = args.platform.unwrap_or(Platform::HOST);
    let is_linux = platform != Platform::Windows;
    let folder = target_dir().join(if args.unoptimized { "dist/unoptimized" } else { "dist" });
    let dist = folder.join("profmill");
    shell.remove_path(&dist)?;
    // The command and the Lambda hold the page, so this comes first.
    viewer::package(shell, &dist)?;
    libraries(shell, platform, &dist)?;
    let profile = if args.unoptimized { "dev" } else { "release" };
    // Only there do tests run wasmtime.
    let features = if platform == Platform::Linux("x86_64") { "wasmtime" } else { "" };
    let mut profmill = commands(shell, platform, profile, features, &dist)?;
    if platform != Platform::HOST {
        build_program("profmill");
        profmill = target_dir().join("debug/profmill");
    }
    completions(shell, &profmill, &dist)?;
    if args.unoptimized && !features.is_empty() {
        analyzer_for_wasi(shell, &profmill)?;
    } else if !args.unoptimized && is_linux {
        lambda::build(shell, &shell.create_dir(dist.join("lambda"))?)?;
    }
    cmd!(shell, "cp -R LICENSE README.md CHANGELOG.md CONTRIBUTING.md docs {dist}").run()?;

    let level = if args.unoptimized { 1 } else { 9 };
    let archive = archive(shell, platform, &folder, level)?;
    for package in [archive, wheel::write(platform, &dist, &folder, level)?] {
        write_checksum(shell, &package)?;
        println!("Wrote {}", package.display());
    }
    Ok(())
}

/// Adds the runtime, for programs of this platform and of those that it can compile for.
fn libraries(shell: &Shell, platform: Platform, dist: &Path) -> Result<()> {
    let folders = ["lib", "include"].map(|name| target_dir().join(name));
    folders.iter().try_for_each(|stale| shell.remove_path(stale))?;
    runtime::build_for(shell, platform)?;
    if platform != Platform::Windows {
        runtime::build_for(shell, Platform::Windows)?;
    }
    runtime::build_for_wasm(shell)?;
    Ok(cmd!(shell, "cp -R {folders...} {dist}").run()?)
}

/// Builds the command into `dist` under each of its names, and returns its path.
pub fn commands(
    shell: &Shell,
    platform: Platform,
    profile: &str,
    features: &str,
    dist: &Path,
) -> Result<PathBuf> {
    platform.install_c_tools(shell)?;
    let (bin, strip) = (shell.create_dir(dist.join("bin"))?, platform.binutil("strip"));
    for name in ["profmill", "cargo-profmill"] {
        // Only the last step gets the flags, so the libraries are shared with other builds.
        platform
            .cargo(shell, "rustc")?
            .args(["--locked", "--package", "profmill", "--bin", name, "--profile", profile])
            .args(["--features", features, "--"])
            .args(platform.link_flags())
            .run()?;
        let file = platform.program_file(name);
        let built = platform.built(profile).join(&file);
        cmd!(shell, "{strip} {built} -o {bin}/{file}").run()?;
    }
    // Apart from `bin`, so that they shadow LLVM's tools only for those who want that.
    let others = shell.create_dir(dist.join("llvm-bin"))?;
    for name in ["llvm-profdata", "llvm-cov"] {
        match platform {
            Platform::Linux(_) => cmd!(shell, "ln -sf ../bin/profmill {others}/{name}").run()?,
            // Not every user may make links there.
            Platform::Windows => cmd!(shell, "cp {bin}/profmill.exe {others}/{name}.exe").run()?,
        }
    }
    Ok(bin.join(platform.program_file("profmill")))
}

/// `profmill` is a command that runs on this machine.
fn completions(shell: &Shell, profmill: &Path, dist: &Path) -> Result<()> {
    for (kind, file) in [
        ("bash", "profmill.bash"),
        ("zsh", "_profmill"),
        ("fish", "profmill.fish"),
        ("powershell", "profmill.ps1"),
    ] {
        let script = cmd!(shell, "{profmill} completions {kind}").output()?.stdout;
        shell.write_file(dist.join("share/completions").join(file), script)?;
    }
    Ok(())
}

/// The module by which the tests run the analyzer under the package's wasmtime.
fn analyzer_for_wasi(shell: &Shell, profmill: &Path) -> Result<()> {
    let flags = cmd!(shell, "{profmill} flags rustc --target wasm32-unknown-unknown");
    let flags = flags.env_remove("PROFMILL_PREFIX").read()?;
    let for_linker = flags.split_whitespace().filter(|flag| flag.starts_with("-Clink-arg"));
    let cargo = viewer::wasm_cargo(shell, "rustc")?.args(["--example", "merge_each", "--"]);
    Ok(cargo.args(for_linker).run()?)
}

/// Packs the `profmill` that is in `folder`, with this `level` of compression.
fn archive(shell: &Shell, platform: Platform, folder: &Path, level: u8) -> Result<PathBuf> {
    let extension = if platform == Platform::Windows { "zip" } else { "tar.gz" };
    let archive = folder.join(format!("profmill-{VERSION}-{platform}.{extension}"));
    if platform == Platform::Windows {
        let mut zip = ZipFile::create(&archive, level)?;
        zip.add_folder("profmill", &folder.join("profmill"))?;
        zip.finish()?;
    } else {
        let gzip = format!("gzip -{level}");
        cmd!(shell, "tar -cf {archive} -I {gzip} --owner=0 --group=0 -C {folder} profmill")
            .run()?;
    }
    Ok(archive)
}

/// Each package has a file of its own, so that several machines can each build one.
fn write_checksum(shell: &Shell, package: &Path) -> Result<()> {
    let _inside = shell.push_dir(package.with_file_name(""));
    let name = package.file_name().unwrap_or_default();
    let line = cmd!(shell, "sha256sum {name}").output()?.stdout;
    Ok(shell.write_file(package.with_added_extension("sha256"), line)?)
}
