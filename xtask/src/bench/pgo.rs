//! What a merged profile, and an order of functions, gain the program that it is for.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

use super::programs::{self, FONT, LUA};
use super::race::{Bench, Case};
use super::table::Row;

pub fn run(bench: &Bench) -> Result<()> {
    optimize(bench)?;
    order(bench)
}

/// Links HarfBuzz without an order, with LLVM's and with ours, and runs it on inputs that the
/// orders have not seen. The kernel maps up to 16 pages at each fault.
fn order(bench: &Bench) -> Result<()> {
    let name = "order: 40 traces of HarfBuzz";
    if !bench.wants(name) {
        return Ok(());
    }
    let shell = bench.shell;
    crate::tools::debian(shell, &["lld-22"])?;
    if !shell.path_exists("traces.profdata") {
        let runs = shell.create_dir("harfbuzz-traces")?;
        let traced = ["-fprofile-generate", "-ftemporal-profile"];
        programs::harfbuzz(shell, "harfbuzz-traced", &traced, 40, &runs)?;
        programs::harfbuzz(shell, "harfbuzz-plain", &["-ffunction-sections"], 0, &runs)?;
        cmd!(shell, "llvm-profdata-22 merge {runs} -o traces.profdata").quiet().run()?;
    }
    let (ours, peers) = (
        "profmill order traces.profdata -o ours.out".into(),
        vec!["llvm-profdata-22 order traces.profdata --output peer.out".into()],
    );
    let case = Case { name, target: Some(2.0), ours, peers, inputs: &["traces.profdata"] };
    bench.race(&case, |shell| {
        let [ours, peer] = [shell.read_file("ours.out")?, shell.read_file("peer.out")?];
        let [ours, peer] = [&ours, &peer]
            .map(|order| BTreeSet::from_iter(order.lines().filter(|line| !line.starts_with('#'))));
        ensure!(ours == peer, "see ours.out and peer.out");
        Ok("same functions")
    })?;
    let ours = page_faults(shell, "ours.out")?;
    for (peer, order) in [("no order", "/dev/null"), ("LLVM's order", "peer.out")] {
        let name = format!("order: starting HarfBuzz, beside {peer}");
        bench.add(Row::of_unit(&name, [page_faults(shell, order)?, ours], "page faults"))?;
    }
    Ok(())
}

/// The mean of 100 runs of HarfBuzz, linked in this `order`.
fn page_faults(shell: &Shell, order: &str) -> Result<f64> {
    let link = cmd!(shell, "clang++-22 -fuse-ld=lld-22 build/harfbuzz-plain.o -o build/ordered");
    link.arg(format!("-Wl,--symbol-ordering-file={order},--no-warn-symbol-ordering"))
        .quiet()
        .run()?;
    let faults = |seed: u32| -> Result<f64> {
        Ok(shell.cmd("build/ordered").args([FONT, &seed.to_string()]).read()?.parse()?)
    };
    Ok((101..201).map(faults).sum::<Result<f64>>()? / 100.0)
}

fn optimize(bench: &Bench) -> Result<()> {
    let name = "job: Lua with PGO, beside Lua without";
    if !bench.wants(name) {
        return Ok(());
    }
    let (shell, profmill) = (bench.shell, &bench.profmill);
    programs::prepare(shell, LUA)?;
    cmd!(shell, "{profmill} merge -q {LUA} -o lua.profdata").quiet().run()?;
    let (folder, files) = &programs::lua_sources(shell)?;
    let scripts = profmill_tests::root().join("xtask/bench");
    for (program, profile) in [("plain", None), ("tuned", Some("-fprofile-use=lua.profdata"))] {
        let clang = cmd!(shell, "clang-22 -O2 -Werror=backend-plugin {profile...} -I {folder}");
        let sources = clang.arg(scripts.join("lua_main.c")).args(files);
        sources
            .args(["-lm", "-o", &format!("build/lua-{program}")])
            .quiet()
            .ignore_stderr()
            .run()?;
    }
    // The profile is of lower seeds.
    shell.write_file(
        "unseen.lua",
        "local work = loadfile((...)) for seed = 5001, 6000 do work(seed) end",
    )?;
    let run =
        |program| format!("build/lua-{program} unseen.lua {}/workload.lua", scripts.display());
    let case =
        Case { name, target: None, ours: run("tuned"), peers: vec![run("plain")], inputs: &[] };
    bench.race(&case, |_| Ok("no function mismatched"))
}
