//! The case for HIP: one program of 1,000 kernels on the tests' stand-in library, linked against
//! our collector and against LLVM 23's.

use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use xshell::cmd;

use super::race::{Bench, median};
use super::table::Row;
use crate::{runtime, tools};

const RUNS: usize = 301;
const SIDES: [&str; 2] = ["llvm", "ours"];

pub fn run(bench: &Bench) -> Result<()> {
    if !bench.wants("hip") {
        return Ok(());
    }
    let (shell, root) = (bench.shell, profmill_tests::root());
    let at_root = shell.push_dir(root);
    tools::debian(shell, &runtime::HIP_PACKAGES)?;
    tools::clang_23(shell)?;
    runtime::build_for_linux(shell)?;
    drop(at_root);
    let _inside = shell.push_dir(shell.create_dir("hip")?);
    let folders =
        [bench.profmill.parent().context("no folder")?, &profmill_tests::tools_dir().join("bin")];
    let path = format!("{}:{}:{}", folders[0].display(), folders[1].display(), shell.var("PATH")?);
    // With the two that every test program has, these are 1,000.
    let build = r#". "$0"; many_kernels 998; programs first.o"#;
    let rig = root.join("tests/runtime/programs/hip/rig.sh");
    cmd!(shell, "bash -ec {build} {rig}").env("PATH", path).run()?;

    let folder = shell.current_dir();
    let program = |side: &str| {
        let mut command = Command::new(folder.join(side));
        command.args(["first", "2"]).env("GPUS", "gfx90a").env("LD_LIBRARY_PATH", &folder);
        command.env("LLVM_PROFILE_FILE", folder.join(side).with_extension("out").join("p"));
        command
    };
    let time = |command: &mut Command| {
        let start = Instant::now();
        ensure!(command.status()?.success(), "{command:?} failed");
        Ok(start.elapsed().as_secs_f64() * 1e6)
    };
    let mut samples = [const { [const { Vec::new() }; 2] }; 2];
    for _ in 0..RUNS {
        for (side, [whole, cut]) in SIDES.into_iter().zip(&mut samples) {
            cut.push(time(program(side).arg("die"))?);
            whole.push(time(&mut program(side))?);
        }
    }
    let profmill = &bench.profmill;
    let [peer, ours] = SIDES
        .map(|side| cmd!(shell, "{profmill} merge --quiet --text {side}.out/gfx90a.p -o -").read());
    ensure!(peer? == ours?, "llvm.out and ours.out differ");

    let [[peer, peer_cut], [ours, ours_cut]] = samples.map(|side| side.map(median));
    let note = format!("whole process: {peer:.0} and {ours:.0} µs");
    let exit = Row::of_unit("hip: exit, 1,000 kernels", [peer - peer_cut, ours - ours_cut], "µs");
    bench.add(exit.target(1.0).note(note))?;
    let [peer, ours] = SIDES.map(|side| program(side).env("TRACE", "1").output());
    let traces = [String::from_utf8(peer?.stdout)?, String::from_utf8(ours?.stdout)?];
    for (name, prefix) in
        [("hip: calls after the launch", ""), ("hip: of those, copies", "hipMemcpy")]
    {
        let count = |trace: &String| {
            let after = trace.lines().skip_while(|line| !line.starts_with("load")).skip(1);
            after.filter(|call| call.starts_with(prefix)).count() as f64
        };
        bench.add(Row::of_unit(name, traces.each_ref().map(count), "calls").target(1.0))?;
    }
    Ok(())
}
