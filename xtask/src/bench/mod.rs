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
mod tested;
mod testing;
mod timers;
mod viewer;
mod wasm;

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

use self::race::Bench;
use crate::tools;

#[derive(clap::Args)]
pub struct Args {
    /// Run only the cases whose names contain this
    filter: Option<String>,

    /// Time the optimized command and the page that were built last, and do not build them again
    #[arg(long)]
    no_build: bool,

    /// How many seeded edits to make to each project, to check `profmill test --changed`
    #[arg(long, value_name = "N", default_value_t = 50)]
    edits: usize,
}

pub fn run(shell: &Shell, args: &Args) -> Result<()> {
    tools::debian(shell, &tools::llvm_packages(22))?;
    let filter = args.filter.clone().unwrap_or_default();
    if !args.no_build {
        if viewer::NAME.contains(&filter) || package::is_wanted(&filter) {
            crate::viewer::build(shell)?;
        }
        // As the package has it.
        cmd!(shell, "cargo build --release --locked --package profmill --features wasmtime")
            .run()?;
    }
    let profmill = profmill_tests::target_dir().join("release/profmill");
    let _inside = shell.push_dir(shell.create_dir(profmill_tests::target_dir().join("bench"))?);
    let mut bench = Bench::new(shell, profmill, filter);
    merging::run(&mut bench)?;
    serial::run(&mut bench)?;
    reports::run(&mut bench)?;
    scale::run(&mut bench)?;
    coverage::run(&mut bench)?;
    let proved = testing::run(&bench, args.edits)?;
    package::run(&mut bench)?;
    pgo::run(&mut bench)?;
    let timed_runtime = runtime::run(&bench)? | hip::run(&bench)?;
    let timed_timers = timers::run(&mut bench)?;
    let timed_service = service::run(&mut bench)?;
    let timed_viewer = viewer::run(&bench)?;
    wasm::run(&mut bench)?;
    ensure!(
        bench.print() || proved || timed_runtime || timed_timers || timed_service || timed_viewer,
        "no case has that in its name"
    );
    Ok(())
}
