use std::env::consts;
use std::io::{self, Write};

use anyhow::{Result, bail, ensure};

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

impl Args {
    pub fn run(self) -> Result<()> {
        let (arch, system) = self.platform()?;
        ensure!(
            !self.timers || (system == "linux" && !matches!(self.compiler, Compiler::Rustc)),
            "function timers are for clang and GCC on Linux"
        );
        let flags = if arch == "wasm32" { self.wasm(system)? } else { self.native(arch, system)? };
        Ok(writeln!(io::stdout(), "{flags}")?)
    }

    fn native(&self, arch: &str, system: &str) -> Result<String> {
        let variant = if matches!(self.compiler, Compiler::Hip) { "_hip" } else { "" };
        let archive = format!("libprofmill_rt{variant}.a");
        let (prefix, lib) = self.folders(&format!("{arch}-{system}"), &archive)?;

        let timers = if self.timers { ",-u,__profmill_timers" } else { "" };
        // Without the `-u`, a coverage build would link and then write nothing.
        let clang = format!(
            "-I{prefix}/include -noprofilelib -Wl,-u,__llvm_profile_runtime{timers} {lib}/{archive}"
        );
        let (flags, on_linux) = match self.compiler {
            Compiler::Clang => (clang, " -lpthread".into()),
            Compiler::Gcc => (clang.replace(" -noprofilelib", ""), " -lpthread".into()),
            // Libraries that are opened later note their launches in the program's table.
            Compiler::Hip => (
                clang,
                " -Wl,--export-dynamic-symbol=__profmill_hip_launches -lpthread -ldl".into(),
            ),
            // Only a `-l` comes before rustc's own runtime, and only a link argument comes last.
            Compiler::Rustc => (
                format!("-Lnative={lib} -lstatic:-bundle=profmill_rt"),
                format!(" -Clink-arg={lib}/profmill_rt_end.o"),
            ),
        };
        Ok(if system == "linux" { flags + &on_linux } else { flags })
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

    /// The architecture and the operating system, as the runtime's folders name them.
    fn platform(&self) -> Result<(&str, &'static str)> {
        let Some(triple) = &self.target else { return Ok((consts::ARCH, consts::OS)) };
        Ok(match triple.split_once('-').unwrap_or((triple, "")) {
            ("wasm32", rest) if rest.contains("wasi") => ("wasm32", "wasi"),
            ("wasm32" | "wasm32v1", "" | "unknown-unknown" | "none") => ("wasm32", "unknown"),
            (arch, rest) if rest.contains("linux") => (arch, "linux"),
            (arch, rest) if rest.contains("windows") || rest.contains("mingw") => (arch, "windows"),
            _ => bail!(
                "{triple}: expected a triple for Linux or Windows, such as x86_64-w64-mingw32, \
                 or wasm32-wasip1 or wasm32-unknown-unknown"
            ),
        })
    }
}
