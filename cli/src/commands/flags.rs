use std::env::{self, consts};
use std::io::{self, Write};
use std::path::{self, PathBuf};

use anyhow::{Context, Result, bail, ensure};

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

    /// The folder that has the runtime's `lib` and `include` [default: the one above profmill's]
    #[arg(long, env = "PROFMILL_PREFIX", value_name = "FOLDER")]
    prefix: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Compiler {
    Clang,
    /// For function timers
    Gcc,
    Rustc,
    /// clang, for a program with HIP device code
    Hip,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let (arch, system) = self.platform()?;
        let prefix = match self.prefix {
            Some(prefix) => path::absolute(prefix)?,
            None => {
                env::current_exe()?.ancestors().nth(2).context("profmill is in no folder")?.into()
            }
        };
        let prefix = prefix
            .to_str()
            .filter(|text| !text.contains(char::is_whitespace))
            .with_context(|| {
                format!(
                    "{}: a shell would split this path; pass a link to it as --prefix",
                    prefix.display()
                )
            })?;
        let lib = format!("{prefix}/lib/{arch}-{system}");
        ensure!(
            !self.timers || (system == "linux" && !matches!(self.compiler, Compiler::Rustc)),
            "function timers are for clang and GCC on Linux"
        );
        let variant = if matches!(self.compiler, Compiler::Hip) { "_hip" } else { "" };
        let archive = format!("{lib}/libprofmill_rt{variant}.a");
        ensure!(
            path::Path::new(&archive).is_file(),
            "{archive}: there is no runtime here; build it with `cargo xtask runtime`, or say where it is with --prefix"
        );

        let timers = if self.timers { ",-u,__profmill_timers" } else { "" };
        // Without the `-u`, a coverage build would link and then write nothing.
        let clang = format!(
            "-I{prefix}/include -noprofilelib -Wl,-u,__llvm_profile_runtime{timers} {archive}"
        );
        let (mut flags, on_linux) = match self.compiler {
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
        if system == "linux" {
            flags += &on_linux;
        }
        Ok(writeln!(io::stdout(), "{flags}")?)
    }

    /// The architecture and the operating system, as the runtime's folders name them.
    fn platform(&self) -> Result<(String, &'static str)> {
        let Some(triple) = &self.target else { return Ok((consts::ARCH.into(), consts::OS)) };
        let system = match triple.split_once('-') {
            Some((_, rest)) if rest.contains("linux") => "linux",
            Some((_, rest)) if rest.contains("windows") || rest.contains("mingw") => "windows",
            _ => bail!(
                "{triple}: expected a triple for Linux or Windows, such as x86_64-w64-mingw32"
            ),
        };
        Ok((triple.split('-').next().unwrap_or_default().into(), system))
    }
}
