//! Makes `cargo profmill ...` run the `profmill` that is beside this program.

use std::env::consts::EXE_SUFFIX;
use std::process::{Command, ExitCode};
use std::{env, io};

fn main() -> ExitCode {
    let Err(error) = run() else { return ExitCode::SUCCESS };
    eprintln!("error: cannot start the profmill that belongs beside cargo-profmill: {error}");
    ExitCode::FAILURE
}

fn run() -> io::Result<()> {
    let mut words = env::args_os().skip(1).peekable();
    // Cargo passes the subcommand's name first.
    words.next_if(|word| word == "profmill");
    let mut profmill =
        Command::new(env::current_exe()?.with_file_name(format!("profmill{EXE_SUFFIX}")));
    profmill.args(words);
    #[cfg(unix)]
    return Err(std::os::unix::process::CommandExt::exec(&mut profmill));
    #[cfg(not(unix))]
    std::process::exit(profmill.status()?.code().unwrap_or(1))
}
