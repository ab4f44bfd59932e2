//! Times profmill beside its peer on the profiles of real programs.

mod coverage;
mod hip;
mod merging;
mod package;
mod pgo;
mod programs;
mod race;
mod reports;
mod runtime;
mod samples;
mod scale;
mod serial;
mod service;
mod table;
mod tested;
mod testing;
mod timers;
mod viewer;
mod wasm;

use anyhow::Result;
use xshell::Shell;

use self::race::Bench;
use crate::platform::Platform;
use crate::{dist, tools};

#[derive(clap::Args)]
pub struct Args {
    /// Run only the cases whose names contain one of these
    filters: Vec<String>,

    /// Put each new figure into its row of docs/performance.md
    #[arg(long)]
    write: bool,

    /// Time the optimized command and the page that were built last, and do not build them again
    #[arg(long)]
    no_build: bool,

    /// How many seeded edits to make to each project, to check `profmill test --changed`
    #[arg(long, value_name = "N", default_value_t = 50)]
    edits: usize,
}

pub fn run(shell: &Shell, args: &Args) -> Result<()> {
    tools::debian(shell, &tools::llvm_packages(22))?;
    let profmill = profmill_tests::target_dir().join("release/profmill");
    let page = args.write.then(|| profmill_tests::root().join("docs/performance.md"));
    let bench = &Bench::new(shell, profmill, &args.filters, page);
    if !args.no_build {
        if bench.wants(viewer::NAME) || package::is_wanted(bench) {
            crate::viewer::build(shell)?;
        }
        // Built as the package has it. Where cargo leaves it, it finds the runtime in `target/lib`.
        let package = shell.create_temp_dir()?;
        dist::commands(shell, Platform::HOST, "release", "wasmtime", package.path())?;
    }
    let _inside = shell.push_dir(shell.create_dir(profmill_tests::target_dir().join("bench"))?);
    merging::run(bench)?;
    serial::run(bench)?;
    reports::run(bench)?;
    scale::run(bench)?;
    coverage::run(bench)?;
    testing::run(bench, args.edits)?;
    package::run(bench)?;
    pgo::run(bench)?;
    runtime::run(bench)?;
    hip::run(bench)?;
    timers::run(bench)?;
    service::run(bench)?;
    viewer::run(bench)?;
    wasm::run(bench)?;
    bench.print()
}
