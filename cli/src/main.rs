//! The `profmill` command: arguments, files, threads and progress around the analyzer.

mod args;
mod commands;
mod io;
mod test;
mod upload;
#[cfg(feature = "wasmtime")]
mod wasm_host;
mod watch;

use std::process::ExitCode;

use clap::Parser;

use crate::args::argv;
use crate::io::{messages, output};

/// A short run spends a third of its time in page faults unless memory comes in huge pages.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Merges and inspects LLVM profiles. It takes llvm-profdata's flags, with one dash or two.
#[derive(Parser)]
#[command(name = "profmill", version, args_override_self = true)]
enum Command {
    /// Add up profiles of any format and version
    Merge(commands::merge::Args),
    /// Print a profile's summary and functions
    Show(commands::show::Args),
    /// Measure how alike two profiles are
    Overlap(commands::overlap::Args),
    /// Order functions for the linker, so that a program starts with fewer page faults
    Order(commands::order::Args),
    /// List the hottest functions
    Top(commands::top::Args),
    /// List what got hotter or colder, and what only one profile reaches
    Diff(commands::diff::Args),
    /// Fail if a PGO profile is stale or has lost counts
    Check(commands::check::Args),
    /// Build with counters, run the tests, and report their coverage
    Test(Box<commands::test::Args>),
    /// Report which lines, regions and branches of source ran
    #[command(subcommand, version)]
    Cov(Box<commands::cov::Command>),
    /// Merge timer files, and list the time in each function
    Times(commands::times::Args),
    /// Print the flags that link profmill's runtime into a program
    Flags(commands::flags::Args),
    /// Run instrumented bitcode under lli, and leave its profile
    Jit(commands::jit::Args),
    /// Run an instrumented WebAssembly module, and leave its profile however it ends
    Run(commands::run::Args),
    /// Open profiles in a browser
    View(commands::view::Args),
    /// Run the merge service on a folder or an S3 bucket
    Serve(commands::serve::Args),
    /// Merge the profiles that a service does not have yet, and send them
    Upload(commands::upload::Args),
    /// List a service's builds, or show or delete one
    Builds(commands::builds::Args),
    /// List a service's uploads and who sent them, or delete some by ID, label or age
    Uploads(commands::uploads::Args),
    /// Get the sum of a build's uploads or of those with some labels, or a commit's coverage
    Download(commands::download::Args),
    /// Print a shell's script for completing profmill's arguments
    Completions(commands::completions::Args),
}

fn run() -> anyhow::Result<()> {
    test::hooks::dispatch()?;
    io::platform::use_built_in_name_lookup();
    match argv::parse(std::env::args_os())? {
        Command::Merge(args) => args.run(),
        Command::Show(args) => args.run(),
        Command::Overlap(args) => args.run(),
        Command::Order(args) => args.run(),
        Command::Top(args) => args.run(),
        Command::Diff(args) => args.run(),
        Command::Check(args) => args.run(),
        Command::Test(args) => args.run(),
        Command::Cov(command) => command.run(),
        Command::Times(args) => args.run(),
        Command::Flags(args) => args.run(),
        Command::Jit(args) => args.run(),
        Command::Run(args) => args.run(),
        Command::View(args) => args.run(),
        Command::Serve(args) => args.run(),
        Command::Upload(args) => args.run(),
        Command::Builds(args) => args.run(),
        Command::Uploads(args) => args.run(),
        Command::Download(args) => args.run(),
        Command::Completions(args) => args.run(),
    }
}

fn main() -> ExitCode {
    let outcome = run();
    // At its exit the allocator would give its memory back piece by piece, which the kernel does at once.
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, -1);
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    if let Some(usage) = error.downcast_ref::<clap::Error>() {
        // There is nowhere left to report a failure to print.
        let _ = usage.print();
        return ExitCode::from(u8::from(usage.use_stderr()));
    }
    // Whoever closed the pipe, `head` say, has all that they wanted.
    if output::is_closed_pipe(&error) {
        return ExitCode::SUCCESS;
    }
    let advice = error.downcast_ref().map_or("", messages::advice);
    messages::error(format_args!("{error:#}{advice}"));
    ExitCode::FAILURE
}
