//! The project's tasks. Each gets the tools that it lacks.

mod bench;
mod coverage;
mod declarations;
mod demo;
mod dist;
mod examples;
mod fuzz;
mod lint;
mod mingw;
mod platform;
mod ports;
mod runtime;
mod service;
mod test;
mod testing;
mod timers;
mod tools;
mod viewer;

use anyhow::Result;
use clap::Parser;
use xshell::Shell;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Profile a small Rust program through the service, and print its hottest functions
    Demo,
    /// Run the formatters' checks and the linters
    Lint,
    /// Run one suite of tests, or the linters and then every suite for this machine
    Test(test::Args),
    /// Time profmill beside LLVM's tools on real programs
    Bench(bench::Args),
    /// Fuzz the parsers, from real compilers' output
    Fuzz(fuzz::Args),
    /// Build the profile runtime into target/lib
    Runtime(runtime::Args),
    /// Build one platform's package into target/dist/profmill, with its archive and its wheel
    Dist(dist::Args),
    /// Build the viewer and the npm package; the command has the viewer once it is built again
    Viewer,
}

fn main() -> Result<()> {
    for name in profmill_tests::package_variables() {
        // SAFETY: there is no other thread yet.
        unsafe { std::env::remove_var(name) };
    }
    let shell = Shell::new()?;
    shell.change_dir(profmill_tests::root());
    match Task::parse() {
        Task::Demo => demo::run(&shell),
        Task::Lint => lint::run(&shell),
        Task::Test(args) => test::run(&shell, &args),
        Task::Bench(args) => bench::run(&shell, &args),
        Task::Fuzz(args) => fuzz::run(&shell, &args),
        Task::Runtime(args) => runtime::run(&shell, &args),
        Task::Dist(args) => dist::run(&shell, &args),
        Task::Viewer => viewer::build(&shell),
    }
}
