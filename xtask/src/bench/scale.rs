//! Ten times the usual sizes: a million functions and 1,000 builds. The case of 100,000 files is
//! with the other merges.

use anyhow::{Result, ensure};
use profmill_analyzer::BuildId;
use profmill_tests::raw_writer::Machine;
use xshell::{Shell, cmd};

use super::merging::{llvm_merge, same_bytes, same_profile};
use super::programs::{self, LUA};
use super::race::{Bench, Case};
use super::reports::same_total;
use super::table::Row;
use super::viewer::{MILLION, prepare_million};

const BUILDS: &str = "lua-builds";
const BUILD_COUNT: usize = 1000;

pub fn run(bench: &Bench) -> Result<()> {
    million_functions(bench)?;
    split_builds(bench)?;
    serve_builds(bench)
}

fn million_functions(bench: &Bench) -> Result<()> {
    let inputs = &[MILLION];
    let twice = format!("{MILLION} {MILLION}");
    for (command, files) in [
        ("merge", MILLION),
        ("show", MILLION),
        ("show --all-functions", MILLION),
        ("overlap", &twice),
    ] {
        let name = &format!("scale: {command}, a million functions");
        if bench.wants(name) {
            prepare_million(bench.shell)?;
            let llvm = if command == "merge" { "--llvm 22" } else { "" };
            let ours = format!("profmill {command} {llvm} {files} -o ours.out");
            let peers = vec![format!("llvm-profdata-22 {command} {files} -o peer.out")];
            bench.race(&Case { name, target: Some(5.0), ours, peers, inputs }, same_bytes)?;
        }
    }
    for (command, peer, files) in [("top", "show --topn 20", MILLION), ("diff", "overlap", &twice)]
    {
        let name = &format!("scale: {command}, a million functions, beside {peer}");
        if bench.wants(name) {
            prepare_million(bench.shell)?;
            let (profmill, files_apart) = (&bench.profmill, files.split(' '));
            let ours = format!("profmill {command} {files}");
            let peers = vec![format!("llvm-profdata-22 {peer} {files}")];
            bench.race(&Case { name, target: Some(5.0), ours, peers, inputs }, |shell| {
                let report = cmd!(shell, "{profmill} {command} --json {files_apart...}").read()?;
                same_total(shell, &serde_json::from_str(&report)?, MILLION)
            })?;
        }
    }
    Ok(())
}

/// Runs of Lua, each as if from a build of its own.
fn prepare_builds(shell: &Shell) -> Result<()> {
    if shell.path_exists(format!("{BUILDS}/{:04}.profraw", BUILD_COUNT - 1)) {
        return Ok(());
    }
    programs::prepare(shell, LUA)?;
    for (number, run) in shell.read_dir(LUA)?.iter().take(BUILD_COUNT).enumerate() {
        let mut profile =
            profmill_analyzer::read(&shell.read_binary_file(run)?, Vec::new())?.profile;
        profile.binary_ids = vec![BuildId::new(&(number as u64).to_be_bytes())];
        shell.write_file(
            format!("{BUILDS}/{number:04}.profraw"),
            Machine::new(10).write(&profile),
        )?;
    }
    Ok(())
}

/// LLVM cannot keep builds apart, so it has the smaller job of writing one profile for them all.
fn split_builds(bench: &Bench) -> Result<()> {
    let name = "scale: merge --by-build-id, 1,000 builds of Lua, beside a plain merge";
    if !bench.wants(name) {
        return Ok(());
    }
    prepare_builds(bench.shell)?;
    bench.shell.remove_path("builds")?;
    let (profmill, ours) =
        (&bench.profmill, format!("profmill merge --by-build-id {BUILDS} -o builds"));
    bench.race(
        &Case { name, target: Some(2.0), ours, peers: vec![llvm_merge(BUILDS)], inputs: &[BUILDS] },
        |shell| {
            ensure!(shell.read_dir("builds")?.len() == BUILD_COUNT, "builds are missing");
            cmd!(shell, "{profmill} merge -q --llvm 22 builds -o ours.out").read()?;
            same_profile(shell)
        },
    )
}

/// A store cannot be emptied cheaply, so this is one round, and not a race.
fn serve_builds(bench: &Bench) -> Result<()> {
    let name = "service: 1,000 builds of Lua";
    if !bench.wants(name) {
        return Ok(());
    }
    prepare_builds(bench.shell)?;
    bench.shell.remove_path("journal")?;
    let server = super::service::serve_anew(bench)?;
    let service = format!("--url {} --label case=scale", server.url);
    let upload = bench.measure(&format!("profmill upload {service} --journal journal {BUILDS}"))?;
    let download = format!("profmill download {service} --llvm 22 -o ours.out");
    let (first, again) = (bench.measure(&download)?, bench.measure(&download)?);
    let peer = bench.measure(&llvm_merge(BUILDS))?;
    let result = same_profile(bench.shell)?;
    bench.add(Row::alone(&format!("{name}, upload"), upload).target(325.0))?;
    bench.add(Row::beside(&format!("{name}, download their sum"), peer, first).note(result))?;
    bench.add(Row::alone(&format!("{name}, download it again"), again))
}
