//! Builds the runtime into `target/lib` and `target/include`, where `profmill flags` looks.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use profmill_tests::target_dir;
use xshell::{Cmd, Shell, cmd};

use crate::platform::Platform;
use crate::{timers, tools};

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

/// What builds HIP programs with clang 23, and the library of HIP 5.
pub const HIP_PACKAGES: [&str; 3] = ["lld-22", "clang-tools-22", "libamdhip64-5"];

/// Each archive's features and name.
const VARIANTS: [(&str, &str); 2] = [("", "profmill_rt"), ("hip", "profmill_rt_hip")];

/// With these, rustc builds the runtime for a module that has no operating system.
const FREESTANDING: [&str; 2] = ["--cfg", "freestanding"];

#[derive(clap::Args)]
pub struct Args {
    /// Build it for Windows too
    #[arg(long)]
    windows: bool,

    /// Build it for 64-bit Arm on Linux too
    #[arg(long)]
    aarch64: bool,

    /// Build it for WebAssembly too
    #[arg(long)]
    wasm: bool,
}

pub fn run(shell: &Shell, args: &Args) -> Result<()> {
    build_for_linux(shell)?;
    for (is_wanted, platform) in
        [(args.windows, Platform::Windows), (args.aarch64, Platform::AARCH64)]
    {
        if is_wanted {
            build_for(shell, platform)?;
        }
    }
    if args.wasm { build_for_wasm(shell) } else { Ok(()) }
}

/// For this machine's processor.
pub fn build_for_linux(shell: &Shell) -> Result<()> {
    build_for(shell, Platform::HOST)
}

pub fn build_for(shell: &Shell, platform: Platform) -> Result<()> {
    match platform {
        Platform::Linux(_) => build_elf(shell, platform)?,
        Platform::Windows => build_coff(shell)?,
    }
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

/// The code is built for MSVC's target, but needs nothing of MSVC's, so MinGW links it too.
fn build_coff(shell: &Shell) -> Result<()> {
    let platform = Platform::Windows;
    let folder = lib_folder(shell, &platform.to_string())?;
    let object = |name: &str, cargo_flags: &[&str]| {
        let built = platform.built("runtime").join("profmill_rt.lib");
        let cargo = staticlib(platform.cargo(shell, "rustc")?).args(cargo_flags);
        build(shell, cargo, &built, folder.join(name))
    };
    let start = object("profmill_start.o", &["--no-default-features"])?;
    for (features, name) in VARIANTS {
        for (linker, file) in [("", format!("lib{name}.a")), ("msvc", format!("{name}.lib"))] {
            let runtime = object("profmill_rt.o", &["--features", features, "--features", linker])?;
            archive(shell, &folder.join(file), &[&start, &runtime])?;
            shell.remove_path(runtime)?;
        }
    }
    Ok(shell.remove_path(start)?)
}

/// These stay objects, since `ar` cannot index WebAssembly's symbols.
pub fn build_for_wasm(shell: &Shell) -> Result<()> {
    for (features, platform) in WASM_VARIANTS {
        let built = target_dir().join("cross").join(WASM).join("runtime/libprofmill_rt.a");
        let cargo = staticlib(tools::cross_cargo(shell, WASM, "rustc")?).args([
            "--features",
            features,
            "--",
        ]);
        let object = lib_folder(shell, platform)?.join("profmill_rt.o");
        let object = build(shell, cargo.args(FREESTANDING), &built, object)?;
        let imports = "runtime-rt/src/sys/freestanding/wasm.imports";
        shell.copy_file(imports, object.with_extension("imports"))?;
    }
    Ok(shell.copy_file("runtime-rt/host/profmill_capture.mjs", target_dir().join("lib"))?)
}

fn build_elf(shell: &Shell, platform: Platform) -> Result<()> {
    platform.install_c_tools(shell)?;
    let (cc, objcopy) = (platform.c_compiler(), platform.binutil("objcopy"));
    let folder = lib_folder(shell, &platform.to_string())?;
    let objects = shell.create_temp_dir()?;
    let object = |name: &str, cargo_flags: &[&str]| {
        let cargo = staticlib(platform.cargo(shell, "rustc")?).args(cargo_flags);
        let built = platform.built("runtime").join("libprofmill_rt.a");
        let object = build(shell, cargo, &built, objects.path().join(name))?;
        trim_and_align(shell, &objcopy, &object).map(|()| object)
    };
    let timers = |features: &str| {
        let flags = [&timers::CARGO_FLAGS[..], &["--features", features]].concat();
        (platform == timers::PLATFORM).then(|| object("profmill_timers.o", &flags)).transpose()
    };

    // An interrupt in a kernel overwrites what lies below the stack pointer.
    let flags = [&["--", "-Cno-redzone"][..], &FREESTANDING].concat();
    let freestanding = object("profmill_bare.o", &flags)?;
    cmd!(shell, "{objcopy} --wildcard --keep-global-symbol=__llvm_profile_* {freestanding}")
        .run()?;
    cmd!(shell, "{objcopy} --wildcard --weaken-symbol=__llvm_profile_* {freestanding}").run()?;
    let linked_timers = timers("")?;
    for (features, name) in VARIANTS {
        let runtime = object("profmill_rt.o", &["--features", features])?;
        let members = Vec::from_iter([&freestanding, &runtime].into_iter().chain(&linked_timers));
        archive(shell, &folder.join(format!("lib{name}.a")), &members)?;
        if features.is_empty() {
            wrap_for_rustc(shell, &objcopy, &runtime, &folder)?;
        }
    }

    let jit = object("profmill_rt.o", &["--features", "jit"])?;
    share(shell, &cc, &folder.join("libprofmill_rt_jit.so"), &[&jit])?;
    if let Some(timers) = timers("jit")? {
        share(shell, &cc, &folder.join("libprofmill_rt_jit_timers.so"), &[&jit, &timers])?;
    }

    let end = folder.join("profmill_rt_end.o");
    let pages = shell.read_file("runtime-rt/src/sys/linux/pages.s")?;
    // As `LARGEST_PAGE` in the `image.rs` beside it.
    let pages =
        pages.replace("{page}", if platform == Platform::AARCH64 { "65536" } else { "4096" });
    Ok(cmd!(shell, "{cc} -c -Wa,--noexecstack -x assembler - -o {end}").stdin(pages).run()?)
}

/// rustdoc takes no `-l`, and a link argument comes after rustc's own runtime, which would win. So
/// this copy of the `runtime` has its functions under the names to which the linker's `--wrap`
/// leads their callers. A file beside it has those options.
fn wrap_for_rustc(shell: &Shell, objcopy: &str, runtime: &Path, folder: &Path) -> Result<()> {
    let (mut renames, mut options) = (Vec::new(), String::new());
    for line in cmd!(shell, "nm --portability --extern-only {runtime}").read()?.lines() {
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            [name, "T", ..] => {
                renames.push(format!("--redefine-sym={name}=__wrap_{name}"));
                options += &format!("--wrap={name}\n");
            }
            // The C library has come by then too, and GNU ld does not go back to an archive.
            [name, "U", ..] if !["__ehdr_start", "_GLOBAL_OFFSET_TABLE_"].contains(&name) => {
                options += &format!("--undefined={name}\n");
            }
            _ => {}
        }
    }
    let object = folder.join("profmill_rt_rustc.o");
    cmd!(shell, "{objcopy} {renames...} {runtime} {object}").quiet().run()?;
    Ok(shell.write_file(object.with_extension("args"), options)?)
}

fn trim_and_align(shell: &Shell, objcopy: &str, object: &Path) -> Result<()> {
    // The runtime reads `.comment` to learn the program's compiler, so ours must not be in it.
    // Nothing unwinds through the runtime, and the tables for that are a sixth of its size.
    cmd!(shell, "{objcopy} --strip-debug -R .comment -R .eh_frame -R .llvmbc -R .llvmcmd {object}")
        .run()?;
    // Optimizing for size aligns nothing, and these loops are slower when they cross a cache line.
    for hot in ["target", "memop"] {
        let section = format!(".text.__llvm_profile_instrument_{hot}");
        cmd!(shell, "{objcopy} --set-section-alignment {section}=64 {object}").run()?;
    }
    Ok(())
}

/// Gets the tools of the runtime's tests.
pub fn prepare_tests(shell: &Shell) -> Result<()> {
    let packages = ["cmake", "make", "gcc-mingw-w64-x86-64-win32"];
    tools::debian(shell, &packages)?;
    tools::debian(shell, &HIP_PACKAGES)?;
    tools::debian(shell, &WASI_PACKAGES)?;
    // The only packaged Rust that has a standard library for windows-gnu.
    let rust = ["rustc", "libstd-rust-1.63", "libstd-rust-dev-windows"];
    tools::debian_unpacked(shell, "rust-windows-gnu", &rust)?;
    tools::conda(shell, "hip", &["hip-runtime-amd=6.3.3"])?;
    tools::wine(shell)
}

/// Lints the builds that the workspace leaves out.
pub fn lint(shell: &Shell) -> Result<()> {
    let lint = ["--package", "profmill-rt", "--all-targets", "--", "-D", "warnings"];
    tools::cross_cargo(shell, WASM, "clippy")?
        .args(["--features", "wasi"])
        .args(lint)
        .args(FREESTANDING)
        .run()?;
    for (features, _) in VARIANTS {
        Platform::Windows
            .cargo(shell, "clippy")?
            .args(["--features", features])
            .args(lint)
            .run()?;
    }
    cmd!(shell, "cargo clippy --package profmill-rt -- -D warnings {FREESTANDING...}").run()?;
    // The workspace is linted with all features.
    Ok(cmd!(shell, "cargo clippy {lint...}").run()?)
}

fn lib_folder(shell: &Shell, platform: &str) -> Result<PathBuf> {
    Ok(shell.create_dir(target_dir().join("lib").join(platform))?)
}

fn staticlib(cargo_rustc: Cmd) -> Cmd {
    let library = ["--package", "profmill-rt", "--crate-type", "staticlib"];
    cargo_rustc.args(["--locked", "--profile", "runtime"]).args(library)
}

/// Has `cargo` build the library `built`, and copies the runtime's one member to `object`. The
/// other members are Rust's arithmetic helpers, which would clash with the program's own.
fn build(shell: &Shell, cargo: Cmd, built: &Path, object: PathBuf) -> Result<PathBuf> {
    cargo.run()?;
    let members = cmd!(shell, "ar t {built}").read()?;
    let member = members.lines().find(|member| member.contains("profmill_rt"));
    let member = member.context("the library has no object of the runtime")?;
    shell.write_file(&object, cmd!(shell, "ar p {built} {member}").output()?.stdout)?;
    Ok(object)
}

/// With a build ID, it would pass that off as the JIT's code's.
fn share(shell: &Shell, cc: &Path, library: &Path, objects: &[&PathBuf]) -> Result<()> {
    let options = "-Wl,--build-id=none,-Bsymbolic";
    Ok(cmd!(shell, "{cc} -shared -s {options} {objects...} -lpthread -o {library}").run()?)
}

/// A linker tries the `members` in this order.
fn archive(shell: &Shell, archive: &Path, members: &[&PathBuf]) -> Result<()> {
    shell.remove_path(archive)?;
    Ok(cmd!(shell, "ar rcsD {archive} {members...}").run()?)
}
