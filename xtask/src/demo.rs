use anyhow::Result;
use xshell::{Shell, cmd};

pub fn run(shell: &Shell) -> Result<()> {
    let profmill = crate::build_profmill(shell)?;
    crate::runtime::build_for_linux(shell)?;
    let runtime = cmd!(shell, "{profmill} flags rustc").read()?;
    let source = profmill_tests::root().join("xtask/demo/primes.rs");
    let folder = profmill_tests::target_dir().join("demo");
    shell.remove_path(&folder)?;
    let _inside = shell.push_dir(shell.create_dir(&folder)?);

    let runtime = runtime.split_whitespace();
    cmd!(shell, "rustc -C instrument-coverage {runtime...} {source}").run()?;
    let primes = folder.join("primes");
    for limit in ["1000", "20000", "300000"] {
        cmd!(shell, "{primes} {limit}").env("LLVM_PROFILE_FILE", "runs/%p.profraw").run()?;
    }
    cmd!(shell, "{profmill} merge runs -o primes.profdata").run()?;
    cmd!(shell, "{profmill} top primes.profdata -n 5").run()?;
    Ok(())
}
