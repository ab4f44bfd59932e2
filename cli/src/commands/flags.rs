use std::env::consts;
use std::io::{self, Write};

use anyhow::{Context, Result, bail, ensure};

use crate::args::installation::{Installation, plain_name};

/// What a host needs to take the profile out of a WebAssembly module.
const WASM_EXPORTS: [&str; 3] =
    ["--export=__profmill_capture", "--export=__stack_pointer", "--export-table"];

#[derive(clap::Args)]
pub struct Args {
    /// The compiler that will link the program
    compiler: Compiler,

    /// The target triple of the program [default: this machine]
    #[arg(long)]
    target: Option<String>,

    /// Link the function timers under LTO too, and when these flags come first, as with CMake
    #[arg(long)]
    timers: bool,

    #[command(flatten)]
    installation: Installation,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Compiler {
    Clang,
    Rustc,
    /// For function timers
    Gcc,
    /// clang, for a program with HIP device code
    Hip,
}

/// What runs a program, as far as the runtime tells that apart.
#[derive(Clone, Copy, PartialEq)]
enum System {
    Linux,
    /// Windows, with GCC's libraries. rustc has no profile runtime of its own there.
    WindowsGnu,
    /// Windows, with MinGW's headers and LLVM's libraries.
    WindowsGnuLlvm,
    WindowsMsvc,
    Wasi,
    BareWasm,
}

/// The 64-bit little-endian architectures, each with its other spellings.
const LINUX_ARCHITECTURES: [&[&str]; 4] =
    [&["x86_64", "amd64"], &["aarch64", "arm64"], &["riscv64", "riscv64gc"], &["loongarch64"]];

/// The architecture, as the runtime's folders name it, and the system. `None` if there is no runtime for them.
fn platform_of(triple: &str) -> Option<(&'static str, System)> {
    let (arch, rest) = triple.split_once('-').unwrap_or((triple, ""));
    let words = Vec::from_iter(rest.split('-'));
    let system = match (arch, &words[..]) {
        ("wasm32", _) if rest.contains("wasi") => return Some(("wasm32", System::Wasi)),
        ("wasm32" | "wasm32v1", [""] | ["unknown", "unknown"] | ["none"]) => {
            return Some(("wasm32", System::BareWasm));
        }
        (_, [.., "linux"] | [.., "linux", "gnu" | "musl"]) => System::Linux,
        (_, [.., "mingw32"] | [.., "windows", "gnu"]) => System::WindowsGnu,
        (_, [.., "windows", "gnullvm"]) => System::WindowsGnuLlvm,
        (_, [.., "windows" | "win32"]) => System::WindowsMsvc,
        // clang adds the version of MSVC.
        (_, [.., "windows", abi]) if abi.starts_with("msvc") => System::WindowsMsvc,
        _ => return None,
    };
    let arch = LINUX_ARCHITECTURES.iter().find(|names| names.contains(&arch))?[0];
    (system == System::Linux || arch == "x86_64").then_some((arch, system))
}

impl Args {
    pub fn run(self) -> Result<()> {
        let (arch, system) = self.platform()?;
        ensure!(
            !self.timers || (system == System::Linux && !matches!(self.compiler, Compiler::Rustc)),
            "function timers are for clang and GCC on Linux"
        );
        let flags = match system {
            System::Linux => self.linux(arch)?,
            System::WindowsGnu | System::WindowsGnuLlvm => self.mingw(system)?,
            System::WindowsMsvc => self.msvc()?,
            System::Wasi => self.wasm("wasi")?,
            System::BareWasm => self.wasm("unknown")?,
        };
        Ok(writeln!(io::stdout(), "{flags}")?)
    }

    fn library_name(&self) -> &'static str {
        if matches!(self.compiler, Compiler::Hip) { "profmill_rt_hip" } else { "profmill_rt" }
    }

    /// For a compiler that drives a linker as GCC does.
    fn gnu_style(&self, platform: &str) -> Result<String> {
        let archive = format!("lib{}.a", self.library_name());
        let (prefix, lib) = self.folders(platform, &archive)?;
        let only_ours = if matches!(self.compiler, Compiler::Gcc) { "" } else { " -noprofilelib" };
        let timers = if self.timers { ",-u,__profmill_timers" } else { "" };
        // Without the `-u`, a coverage build would link and then write nothing.
        Ok(format!(
            "-I{prefix}/include{only_ours} -Wl,-u,__llvm_profile_runtime{timers} {lib}/{archive}"
        ))
    }

    fn linux(&self, arch: &str) -> Result<String> {
        let platform = format!("{arch}-linux");
        Ok(match self.compiler {
            Compiler::Clang | Compiler::Gcc => self.gnu_style(&platform)? + " -lpthread",
            // Libraries that are opened later note their launches in the program's table.
            Compiler::Hip => {
                self.gnu_style(&platform)?
                    + " -Wl,--export-dynamic-symbol=__profmill_hip_launches_2 -lpthread -ldl"
            }
            // rustdoc takes these too. The options lead calls past rustc's own runtime.
            Compiler::Rustc => {
                let (_, lib) = self.folders(&platform, "profmill_rt_rustc.o")?;
                let stem = format!("{lib}/profmill_rt_rustc");
                format!("-Clink-arg={stem}.o -Clink-arg=-Wl,@{stem}.args")
            }
        })
    }

    fn mingw(&self, system: System) -> Result<String> {
        if !matches!(self.compiler, Compiler::Rustc) {
            return self.gnu_style("x86_64-windows");
        }
        let (_, lib) = self.folders("x86_64-windows", "libprofmill_rt.a")?;
        let no_own = if system == System::WindowsGnu { "-Zno-profiler-runtime " } else { "" };
        // Only a `-l` comes before the C library, and before any runtime of rustc's own. Nothing
        // refers to the coverage map, so collecting unused sections would drop it.
        Ok(format!(
            "{no_own}-Lnative={lib} -lstatic:-bundle=profmill_rt -Clink-arg=-Wl,--build-id,--no-gc-sections"
        ))
    }

    fn msvc(&self) -> Result<String> {
        let name = self.library_name();
        let (prefix, lib) = self.folders("x86_64-windows", &format!("{name}.lib"))?;
        // An incremental link pads the sections, so that their records cannot be read.
        Ok(match self.compiler {
            // Each object names compiler-rt's library, in one of these two ways.
            Compiler::Clang | Compiler::Hip => format!(
                "-I{prefix}/include -noprofilelib -Wl,-include:__llvm_profile_runtime,-incremental:no,\
                 -nodefaultlib:clang_rt.profile.lib,-nodefaultlib:clang_rt.profile-x86_64.lib \
                 {lib}/{name}.lib"
            ),
            Compiler::Rustc => {
                format!("-Lnative={lib} -lstatic:-bundle={name} -Clink-arg=-incremental:no")
            }
            Compiler::Gcc => bail!("the MSVC target is for clang and rustc"),
        })
    }

    fn wasm(&self, system: &str) -> Result<String> {
        let (prefix, lib) = self.folders(&format!("wasm32-{system}"), "profmill_rt.o")?;
        let runtime = [
            format!("{lib}/profmill_rt.o"),
            format!("--allow-undefined-file={lib}/profmill_rt.imports"),
        ];
        let linker = [&runtime.each_ref().map(String::as_str)[..], &WASM_EXPORTS].concat();
        Ok(match self.compiler {
            // A stack that overflows must trap, and not run into the counters. rustc's does.
            Compiler::Clang => {
                format!("-I{prefix}/include -noprofilelib -Wl,--stack-first,{}", linker.join(","))
            }
            Compiler::Rustc => {
                format!("-Zno-profiler-runtime -Clink-arg={}", linker.join(" -Clink-arg="))
            }
            Compiler::Hip | Compiler::Gcc => bail!("WebAssembly is for clang and rustc"),
        })
    }

    /// The prefix, and the folder in it that has `library`.
    fn folders(&self, platform: &str, library: &str) -> Result<(String, String)> {
        let prefix = plain_name(&self.installation.prefix_with(platform, library)?)?;
        let lib = format!("{prefix}/lib/{platform}");
        Ok((prefix, lib))
    }

    fn platform(&self) -> Result<(&'static str, System)> {
        let host = format!("{}-{}", consts::ARCH, consts::OS);
        let triple = match &self.target {
            Some(triple) => triple,
            None if cfg!(target_os = "linux") => return Ok((consts::ARCH, System::Linux)),
            None if cfg!(all(windows, target_env = "gnu")) => "x86_64-windows-gnu",
            None => &host,
        };
        platform_of(triple).with_context(|| {
            format!(
                "there is no runtime for {triple}; it serves 64-bit Linux with glibc or musl, \
                 x86_64-w64-mingw32, x86_64-pc-windows-msvc, wasm32-wasip1 and wasm32-unknown-unknown"
            )
        })
    }
}
