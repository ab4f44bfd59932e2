mod timers;

use std::env::consts::{ARCH, OS};
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{BufWriter, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use bstr::ByteSlice;
use regex::bytes::Regex;

use self::timers::Additions;
use crate::args::installation::Installation;
use crate::io::platform::require_linux;

const RUNTIME: &str = "libprofmill_rt_jit.so";
const RUNTIME_WITH_TIMERS: &str = "libprofmill_rt_jit_timers.so";
/// An older lli does not tell a module the bounds of its sections.
const OLDEST_RELEASE: u32 = 19;
const SHIM: &str = include_str!("shim.ll");

#[derive(clap::Args)]
pub struct Args {
    /// The program's modules, as .bc or .ll files
    #[arg(required = true, value_name = "BITCODE")]
    modules: Vec<PathBuf>,

    /// The lli to run; the llvm-link beside it is used too
    #[arg(long, default_value = "lli", value_name = "PROGRAM")]
    lli: PathBuf,

    /// A shared library that the program calls
    #[arg(long, value_name = "LIBRARY")]
    dlopen: Vec<PathBuf>,

    /// One more option for lli
    #[arg(long, value_name = "OPTION", allow_hyphen_values = true)]
    lli_arg: Vec<OsString>,

    #[command(flatten)]
    installation: Installation,

    /// The program's arguments
    #[arg(last = true)]
    args: Vec<OsString>,
}

impl Args {
    pub fn run(self) -> Result<()> {
        require_linux("`profmill jit`")?;
        let platform = format!("{ARCH}-{OS}");
        let lib = self.installation.prefix_with(&platform, RUNTIME)?.join("lib").join(platform);
        self.check_release()?;
        let module = self.link()?;
        let timers = Additions::to(&module, &self.modules[0])?;
        ensure!(
            timers.has_timers || module.contains_str("section \"__llvm_prf_cnts\""),
            "{}: it has no counters and no timers; compile it with -fprofile-instr-generate, \
             -fprofile-generate or -finstrument-functions",
            self.modules[0].display()
        );
        ensure!(!timers.has_timers || ARCH == "x86_64", "function timers need x86-64");
        let runtime = if timers.has_timers { RUNTIME_WITH_TIMERS } else { RUNTIME };
        let program = prepare(&module, &timers).context("cannot write a temporary file")?;
        let mut lli = Command::new(&self.lli);
        for library in [&lib.join(runtime)].into_iter().chain(&self.dlopen) {
            // The loader would not look for a bare name in the working directory.
            let here = library.is_file().then(|| Path::new(".").join(library));
            lli.arg("--dlopen").arg(here.as_ref().unwrap_or(library));
        }
        lli.arg("--fake-argv0").arg(&self.modules[0]).args(&self.lli_arg);
        become_lli(lli, &program, &self.args).with_context(|| cannot_run(&self.lli))
    }

    fn check_release(&self) -> Result<()> {
        let about = Command::new(&self.lli).arg("--version").output();
        let about = about.with_context(|| cannot_run(&self.lli))?.stdout;
        let number =
            about.split_once_str("LLVM version ").and_then(|(_, it)| it.split_once_str("."));
        let release = number.and_then(|(major, _)| major.to_str().ok()?.parse::<u32>().ok());
        ensure!(
            release.is_some_and(|release| release >= OLDEST_RELEASE),
            "{} is not the lli of LLVM {OLDEST_RELEASE} or later; name one with --lli",
            self.lli.display()
        );
        Ok(())
    }

    /// All modules and the shim, as one text.
    fn link(&self) -> Result<Vec<u8>> {
        let name = self.lli.file_name().and_then(OsStr::to_str).unwrap_or_default();
        ensure!(
            name.contains("lli"),
            "--lli {}: expected a name such as lli-22",
            self.lli.display()
        );
        let linker = self.lli.with_file_name(name.replacen("lli", "llvm-link", 1));
        let mut shim = tempfile::tempfile()?;
        shim.write_all(SHIM.as_bytes())?;
        shim.rewind()?;
        let mut link = Command::new(&linker);
        link.args(["-S", "--", "-"]).args(&self.modules).stdin(shim).stderr(Stdio::inherit());
        let linked = link.output().with_context(|| cannot_run(&linker))?;
        ensure!(linked.status.success(), "{} could not link the modules", linker.display());
        Ok(linked.stdout)
    }
}

fn cannot_run(tool: &Path) -> String {
    format!("cannot run {} (install LLVM, or name its lli with --lli)", tool.display())
}

fn prepare(module: &[u8], timers: &Additions) -> Result<File> {
    // lli drops what only these two lists refer to, so each becomes an ordinary array.
    let list = Regex::new(
        r#"(?-u)^@llvm(\.(?:compiler\.)?used = )appending (.*), section "llvm.metadata""#,
    )?;
    // lli lays out COMDAT groups in another order in each run, so no two runs would share a pool.
    // This takes the profile's sections out of their groups.
    let group = Regex::new(r#"(?-u)(, section "__llvm_prf_\w+"), comdat(\(\$("[^"]*"|[^)]*)\))?"#)?;
    let mut out = BufWriter::new(tempfile::tempfile()?);
    for line in module.lines_with_terminator().filter(|line| !timers.replaced.is_match(line)) {
        out.write_all(&group.replace(&list.replace(line, b"@profmill$1$2"), b"$1"))?;
    }
    out.write_all(timers.definitions.as_bytes())?;
    Ok(out.into_inner()?)
}

/// Replaces this process, so that signals and the exit status are the program's own.
#[cfg(target_os = "linux")]
fn become_lli(mut lli: Command, program: &File, args: &[OsString]) -> Result<()> {
    use std::os::fd::AsRawFd;
    use std::os::unix::process::CommandExt;

    let inherited = rustix::io::dup(program)?;
    Err(lli.arg(format!("/proc/self/fd/{}", inherited.as_raw_fd())).args(args).exec().into())
}

#[cfg(not(target_os = "linux"))]
fn become_lli(_: Command, _: &File, _: &[OsString]) -> Result<()> {
    unreachable!("it was refused")
}
