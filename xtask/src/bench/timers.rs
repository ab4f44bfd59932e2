//! The cases for function timers: known busy-waits, and the same objects under uftrace.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use profmill_tests::root;
use profmill_tests::times::by_function;
use xshell::cmd;

use super::programs;
use super::race::{Bench, Case, cores, median};
use super::table::{Figure, Row};

const ROUNDS: usize = 7;
const UNIT_MICROSECONDS: u64 = 1000;
const MOST_PERCENT_OFF: f64 = 5.0;

/// The functions of `app.cpp` that wait: their calls, then their self and total time in units.
const WAITS: [(&str, u64, u64, u64); 8] = [
    ("main", 1, 10, 190),
    ("handle(Store&, long)", 10, 20, 170),
    ("parser::parse(int, long)", 70, 70, 110),
    ("token(long)", 40, 40, 40),
    ("Store::put(int, void (*)(long))", 10, 30, 40),
    ("changed(long)", 10, 10, 10),
    ("Store::Store(long)", 1, 5, 5),
    ("Store::~Store()", 1, 5, 5),
];

pub fn run(bench: &Bench) -> Result<()> {
    let report = "timers: table of a Lua run, beside uftrace report";
    let wants = ["timers: busy-waits", "timers: overhead", report].map(|name| bench.wants(name));
    if !wants.contains(&true) || !crate::timers::are_supported() {
        return Ok(());
    }
    let (shell, profmill) = (bench.shell, &bench.profmill);
    let in_root = shell.push_dir(root());
    crate::tools::debian(shell, &["uftrace", "g++"])?;
    crate::runtime::build_for_linux(shell)?;
    drop(in_root);
    let lua = wants[2].then(|| programs::lua_sources(shell)).transpose()?;
    let _inside = shell.push_dir(shell.create_dir("timers")?);
    let link = cmd!(shell, "{profmill} flags gcc --timers").read()?;
    let link: Vec<&str> = link.split_whitespace().collect();
    if wants[0] {
        busy_waits(bench, &link)?;
    }
    if wants[1] {
        overhead(bench, &link)?;
    }
    if let Some((folder, files)) = lua {
        let bench_files = root().join("xtask/bench");
        let flags = ["-O2", "-w", "-finstrument-functions-after-inlining"];
        let (files, link) = (&files, &link);
        cmd!(
            shell,
            "clang-22 {flags...} -r -I {folder} {bench_files}/lua_main.c {files...} -o lua.o"
        )
        .quiet()
        .run()?;
        cmd!(shell, "clang-22 lua.o -lm -o lua-peer").ignore_stderr().run()?;
        cmd!(shell, "clang-22 lua.o -lm {link...} -o lua-ours").ignore_stderr().run()?;
        shell.write_file("many.lua", "for seed = 1, 50 do loadfile((...))(seed) end")?;
        cmd!(shell, "./lua-ours many.lua {bench_files}/workload.lua").run()?;
        cmd!(shell, "uftrace record ./lua-peer many.lua {bench_files}/workload.lua").run()?;
        let case = Case {
            name: report,
            target: Some(2.0),
            ours: "profmill times default.proftimes --binary lua-ours -n 0".into(),
            peers: vec!["uftrace report".into()],
            inputs: &["default.proftimes"],
        };
        bench.race(&case, |shell| {
            // A function that no `longjmp` leaves: uftrace does not count the calls that one ends.
            let theirs = cmd!(shell, "uftrace report --output-fields=call").read()?;
            let theirs = theirs.lines().find_map(|line| line.strip_suffix(" singlematch"));
            let theirs: u64 = theirs.context("uftrace has no singlematch")?.trim().parse()?;
            let ours = cmd!(shell, "{profmill} times default.proftimes --json -q").read()?;
            ensure!(by_function(&serde_json::from_str(&ours)?, "calls")["singlematch"] == theirs);
            Ok("same calls of the pattern matcher")
        })?;
    }
    ["uftrace.data", "uftrace.data.old"].iter().try_for_each(|trace| shell.remove_path(trace))?;
    Ok(())
}

fn busy_waits(bench: &Bench, link: &[&str]) -> Result<()> {
    let (shell, profmill) = (bench.shell, &bench.profmill);
    let (sources, here) = (root().join("tests/runtime/programs/timers"), shell.current_dir());
    for compiler in ["clang++-22", "g++"] {
        let build = || cmd!(shell, "{compiler} -O2 -finstrument-functions").quiet();
        build().arg("-c").arg(sources.join("parser.cpp")).run()?;
        cmd!(shell, "ar rc libparser.a parser.o").quiet().run()?;
        let shared = ["-fPIC", "-shared", "-o", "libstore.so"];
        build().args(shared).arg(sources.join("store.cpp")).args(link).run()?;
        let libraries = [here.join("libparser.a"), here.join("libstore.so")];
        build()
            .arg(sources.join("app.cpp"))
            .args(libraries)
            .args(link)
            .args(["-o", "app"])
            .run()?;

        let mut errors = Vec::new();
        for _ in 0..ROUNDS {
            cmd!(shell, "./app").arg(UNIT_MICROSECONDS.to_string()).quiet().run()?;
            let tree = cmd!(shell, "{profmill} times default.proftimes --json -q").read()?;
            let tree = serde_json::from_str(&tree)?;
            errors.push(worst_error(
                ["calls", "self_ns", "total_ns"].map(|it| by_function(&tree, it)),
            )?);
        }
        let name = format!("timers: busy-waits under {compiler}, the worst error of a time");
        let error = Figure::new(median(errors) * 100.0, "percent");
        bench.add(Row::alone(&name, error).target(MOST_PERCENT_OFF).note("exact calls"))?;
    }
    Ok(())
}

fn worst_error([calls, own, total]: [BTreeMap<String, u64>; 3]) -> Result<f64> {
    let mut worst = 0f64;
    for (name, expected_calls, own_units, total_units) in WAITS {
        ensure!(calls.get(name) == Some(&expected_calls), "{name} has the wrong calls: {calls:?}");
        for (measured, units) in [(own[name], own_units), (total[name], total_units)] {
            let known = units * UNIT_MICROSECONDS * 1000;
            worst = worst.max(measured.abs_diff(known) as f64 / known as f64);
        }
    }
    Ok(worst)
}

/// Both sides are timed on the calling thread alone, so uftrace's writer costs it nothing here.
fn overhead(bench: &Bench, link: &[&str]) -> Result<()> {
    let shell = bench.shell;
    let source = root().join("xtask/bench/calls.c");
    cmd!(shell, "clang-22 -O2 {source} -o calls-bare").run()?;
    cmd!(shell, "clang-22 -O2 -finstrument-functions -c {source}").run()?;
    cmd!(shell, "clang-22 calls.o -o calls-peer").run()?;
    cmd!(shell, "clang-22 calls.o {link...} -o calls-ours").quiet().run()?;
    let sides =
        ["./calls-bare", "uftrace record --no-libcall --no-event ./calls-peer", "./calls-ours"];

    let mut thread_counts = vec![1, cores(), 4 * cores()];
    thread_counts.dedup();
    for (shape, name) in [("flat", "one empty function"), ("tree", "1,151 paths")] {
        let mut alone = None;
        for &threads in &thread_counts {
            let arguments = [shape.into(), threads.to_string(), (2_000_000 / threads).to_string()];
            let mut samples = [const { Vec::new() }; 3];
            for _ in 0..ROUNDS {
                for (side, samples) in sides.iter().zip(&mut samples) {
                    let words = side.split(' ');
                    samples.push(shell.cmd("env").args(words).args(&arguments).read()?.parse()?);
                }
            }
            let [bare, peer, ours] = samples.map(median);
            let note = format!("{:.2}x of one thread's", ours / *alone.get_or_insert(ours));
            let name = format!("timers: overhead of a call, {name}, {threads} at once");
            bench.add(
                Row::of_unit(&name, [peer - bare, ours - bare], "ns").target(2.0).note(note),
            )?;
        }
    }
    Ok(())
}
