//! How `profmill run` is to run a WebAssembly module.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

#[derive(clap::Args)]
#[group(skip)]
pub struct GuestArgs {
    /// A module that was linked with `profmill flags`
    #[arg(value_name = "MODULE.wasm")]
    pub module: PathBuf,

    /// The profile. `%p` and `%m` stand for a name that no other run has
    #[arg(short, long, env = "LLVM_PROFILE_FILE", default_value = "default_%p.profraw")]
    pub output: String,

    /// Call this function and print its results, rather than `_start`
    #[arg(long, value_name = "EXPORT")]
    pub invoke: Option<String>,

    /// Let the module read and write a folder, under its own name or another
    #[arg(long, value_name = "HOST[::GUEST]")]
    pub dir: Vec<String>,

    /// Let the module see a variable, or set one
    #[arg(long, value_name = "NAME[=VALUE]")]
    pub env: Vec<String>,

    /// Stop the module after this long
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub timeout: Option<Duration>,

    /// The most memory that the module may have
    #[arg(long, value_name = "MIB", default_value_t = 1024)]
    pub max_memory: u32,

    /// The program's arguments, or the function's if it has parameters
    #[arg(last = true)]
    pub args: Vec<String>,
}

fn seconds(text: &str) -> Result<Duration> {
    let seconds = text.strip_suffix('s').unwrap_or(text).parse().context("expected seconds")?;
    ensure!(seconds > 0.0, "expected more than zero seconds");
    Ok(Duration::try_from_secs_f64(seconds)?)
}
