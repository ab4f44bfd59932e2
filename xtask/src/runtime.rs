//! Builds the runtime into `target/lib` and `target/include`, where `profmill flags` looks.

use std::env::consts::ARCH;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use profmill_tests::{target_dir, tools_dir};
use xshell::{Cmd, Shell, cmd};

use crate::{timers, tools};

/// Its code needs nothing of MSVC's, so MinGW links it too.
const WINDOWS: &str = "x86_64-pc-windows-msvc";

/// Its code imports nothing, so it serves WASI too.
const WASM: &str = "wasm32-unknown-unknown";

/// Each WebAssembly object's features and folder.
const WASM_VARIANTS: [(&str, &str); 2] = [("", "wasm32-unknown"), ("wasi", "wasm32-wasi")];

/// What builds C and C++ programs for WASI.
pub const WASI_PACKAGES: [&str; 5] = [
    "lld-22",
    "wasi-libc",
    "libclang-rt-22-dev-wasm32",
    "libc++-22-dev-wasm32",
    "libc++abi-22-dev-wasm32",
];

/// What builds HIP programs with clang 23, and a real HIP library.
pub const HIP_PACKAGES: [&str; 3] = ["lld-22", "clang-tools-22", "libamdhip64-5"];

/// Each archive's features and name.
const VARIANTS: [(&str, &str); 2] = [("", "libprofmill_rt.a"), ("hip", "libprofmill_rt_hip.a")];

#[derive(clap::Args)]
pub struct Args {
    /// Build it for Windows too
    #[arg(long)]
    windows: bool,

    /// Build it for WebAssembly too
    #[arg(long)]
    wasm: bool,
}

impl Args {
    pub const EVERY_TARGET: Self = Self { windows: true, wasm: true };
}

pub fn run(shell: &Shell, args: &Args) -> Result<()> {
    build_for_linux(shell)?;
    for (features, name) in VARIANTS.into_iter().filter(|_| args.windows) {
        let built = target_dir().join("cross").join(WINDOWS).join("runtime/profmill_rt.lib");
        let cargo = cross(shell, WINDOWS, "rustc")?.args(["--features", features]);
        archive(shell, build(shell, cargo, built, "x86_64-windows")?, name)?;
    }
    if args.wasm { build_for_wasm(shell) } else { Ok(()) }
}

/// These stay objects, since `ar` cannot index WebAssembly's symbols.
pub fn build_for_wasm(shell: &Shell) -> Result<()> {
    for (features, platform) in WASM_VARIANTS {
        let built = target_dir().join("cross").join(WASM).join("runtime/libprofmill_rt.a");
        let cargo = cross(shell, WASM, "rustc")?.args(["--features", features]);
        let object = build(shell, cargo, built, platform)?;
        shell.copy_file("runtime-rt/src/sys/wasm.imports", object.with_extension("imports"))?;
    }
    Ok(shell.copy_file("runtime-rt/host/profmill_capture.mjs", target_dir().join("lib"))?)
}

pub fn build_for_linux(shell: &Shell) -> Result<()> {
    let platform = format!("{ARCH}-linux");
    let object_with = |features: &str| {
        let built = target_dir().join("runtime/libprofmill_rt.a");
        let cargo = cmd!(shell, "cargo rustc --features={features}");
        let object = build(shell, cargo, built, &platform)?;
        trim_and_align(shell, &object).map(|()| object)
    };
    for (features, name) in VARIANTS {
        archive(shell, object_with(features)?, name)?;
    }
    if timers::are_supported() {
        let cargo = cmd!(shell, "cargo rustc").args(timers::CARGO_FLAGS);
        let object = build(shell, cargo, target_dir().join("runtime/libprofmill_rt.a"), &platform)?;
        trim_and_align(shell, &object)?;
        timers::add_to_archives(shell, &object, &VARIANTS.map(|(_, name)| name))?;
    }
    share(shell, object_with("jit")?)?;
    let end = target_dir().join("lib").join(platform).join("profmill_rt_end.o");
    cmd!(shell, "cc -c -Wa,--noexecstack runtime-rt/src/sys/linux/pages.s -o {end}").run()?;
    for (file, folder) in
        [("include/profmill_rt.h", "include"), ("device/profmill_device.c", "lib")]
    {
        shell.copy_file(
            format!("runtime-rt/{file}"),
            shell.create_dir(target_dir().join(folder))?,
        )?;
    }
    Ok(())
}

fn trim_and_align(shell: &Shell, object: &Path) -> Result<()> {
    // The runtime reads `.comment` to learn the program's compiler, so ours must not be in it.
    // Nothing unwinds through the runtime, and the tables for that are a sixth of its size.
    cmd!(shell, "objcopy --strip-debug -R .comment -R .eh_frame -R .llvmbc -R .llvmcmd {object}")
        .run()?;
    // Optimizing for size aligns nothing, and these loops are slower when they cross a cache line.
    for hot in ["target", "memop"] {
        let section = format!(".text.__llvm_profile_instrument_{hot}");
        cmd!(shell, "objcopy --set-section-alignment {section}=64 {object}").run()?;
    }
    Ok(())
}

/// Gets the tools of the runtime's tests.
pub fn prepare_tests(shell: &Shell) -> Result<()> {
    let packages = ["cmake", "make", "wine", "wine64", "gcc-mingw-w64-x86-64-win32"];
    tools::debian(shell, &packages)?;
    tools::debian(shell, &HIP_PACKAGES)?;
    tools::debian(shell, &WASI_PACKAGES)?;
    if !tools_dir().join("wine/system.reg").exists() {
        println!("Setting up Wine in {}", tools_dir().join("wine").display());
        cmd!(shell, "setarch --addr-no-randomize wine wineboot --init")
            .envs(profmill_tests::wine_settings())
            .ignore_stderr()
            .run()?;
    }
    Ok(())
}

/// Lints the builds that the workspace leaves out.
pub fn lint(shell: &Shell) -> Result<()> {
    let lint = ["--package", "profmill-rt", "--all-targets", "--", "-D", "warnings"];
    cross(shell, WASM, "clippy")?.args(["--features", "wasi"]).args(lint).run()?;
    for (features, _) in VARIANTS {
        cross(shell, WINDOWS, "clippy")?.args(["--features", features]).args(lint).run()?;
    }
    // The workspace is linted with all features.
    Ok(cmd!(shell, "cargo clippy {lint...}").run()?)
}

fn cross<'a>(shell: &'a Shell, target: &str, subcommand: &str) -> Result<Cmd<'a>> {
    let cargo = tools::cargo_for(shell, target)?.args([subcommand, "--target", target]);
    Ok(cargo.arg("--target-dir").arg(target_dir().join("cross")))
}

/// Has `cargo_rustc` build the library `built`, and takes the runtime's one object out of it. The
/// other members are Rust's arithmetic helpers, which would clash with the program's own.
fn build(shell: &Shell, cargo_rustc: Cmd, built: PathBuf, platform: &str) -> Result<PathBuf> {
    let library = ["--package", "profmill-rt", "--crate-type", "staticlib"];
    cargo_rustc.args(["--locked", "--profile", "runtime"]).args(library).run()?;
    let members = cmd!(shell, "ar t {built}").read()?;
    let member = members.lines().find(|member| member.contains("profmill_rt"));
    let member = member.context("the library has no object of the runtime")?;
    let object = target_dir().join("lib").join(platform).join("profmill_rt.o");
    shell.write_file(&object, cmd!(shell, "ar p {built} {member}").output()?.stdout)?;
    Ok(object)
}

/// With a build ID, it would pass that off as the JIT's code's.
fn share(shell: &Shell, object: PathBuf) -> Result<()> {
    let library = object.with_file_name("libprofmill_rt_jit.so");
    cmd!(shell, "cc -shared -s -Wl,--build-id=none,-Bsymbolic {object} -lpthread -o {library}")
        .run()?;
    Ok(shell.remove_path(object)?)
}

fn archive(shell: &Shell, object: PathBuf, name: &str) -> Result<()> {
    let archive = object.with_file_name(name);
    cmd!(shell, "ar rcsD {archive} {object}").run()?;
    Ok(shell.remove_path(object)?)
}
