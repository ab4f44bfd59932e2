use std::process::Command;

use anyhow::{Result, ensure};
use profmill_tests::servers::Server;
use xshell::{Shell, cmd};

pub fn run(shell: &Shell) -> Result<()> {
    // The demo's work takes milliseconds, and optimizing the command takes minutes.
    println!("Building the command");
    profmill_tests::build_program("profmill");
    let profmill = profmill_tests::target_dir().join("debug/profmill");
    crate::runtime::build_for_linux(shell)?;
    let runtime = cmd!(shell, "{profmill} flags rustc").read()?;
    let source = profmill_tests::root().join("xtask/demo/primes.rs");
    let folder = profmill_tests::target_dir().join("demo");
    shell.remove_path(&folder)?;
    let _inside = shell.push_dir(shell.create_dir(&folder)?);

    let runtime = runtime.split_whitespace();
    cmd!(shell, "rustc -C instrument-coverage {runtime...} {source}").run()?;
    let primes = folder.join("primes");
    // The service would run elsewhere, and each machine would upload what it has.
    let server =
        Server::profmill(Command::new(&profmill).arg("serve").current_dir(&folder).env_clear());
    let _url = shell.push_env("PROFMILL_URL", &server.url);
    for limit in ["1000", "20000", "300000"] {
        cmd!(shell, "{primes} {limit}").env("LLVM_PROFILE_FILE", "runs/%p.profraw").run()?;
        cmd!(shell, "{profmill} upload runs --label project=primes --journal .").run()?;
    }
    cmd!(shell, "{profmill} builds").run()?;
    cmd!(shell, "{profmill} download --label project=primes -o primes.profdata").run()?;
    cmd!(shell, "{profmill} merge runs -o local.profdata").run()?;
    let same =
        shell.read_binary_file("primes.profdata")? == shell.read_binary_file("local.profdata")?;
    ensure!(same, "the download differs from the local merge");
    cmd!(shell, "{profmill} top primes.profdata -n 5").run()?;
    Ok(())
}
