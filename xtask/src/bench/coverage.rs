//! The cases for `cov`. What is timed is `profmill cov`, which also reads the source. Its rules are
//! its own, so it is the same command under the name `llvm-cov` whose bytes are compared.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use profmill_analyzer::coverage::without_dots;
use xshell::{Shell, cmd};

use super::merging::{llvm_merges, same_bytes};
use super::programs::{self, COVERAGE, HARFBUZZ, LUA_COVERAGE, SQLITE, TEST_BINARIES};
use super::race::{Bench, Case};
use crate::tools;

/// What each side is asked for, and the least ratio on wasm-tools.
const OUTPUTS: [(&str, &str, f64); 5] = [
    ("lcov", "export -format=lcov", 5.0),
    ("JSON", "export", 3.0),
    ("report", "report", 2.0),
    ("text", "show -show-line-counts-or-regions -show-branches=count -Xdemangler=cat", 2.0),
    ("HTML", "show -format=html -show-instantiations=false -show-branches=count -o pages", 2.0),
];

/// How many lcov files are added up.
const LCOV_FILES: usize = 8;

pub fn run(bench: &Bench) -> Result<()> {
    let profmill = &bench.profmill;
    cmd!(bench.shell, "ln -sf {profmill} llvm-cov").quiet().run()?;
    let host = cmd!(bench.shell, "rustc --print host-tuple").read()?;
    let debug = format!("build/{host}/debug");
    let wasm_tools = format!("{debug}/wasm-tools");
    for (program, runs) in [
        ("wasm-tools", COVERAGE),
        ("Lua", LUA_COVERAGE),
        ("SQLite", SQLITE),
        ("HarfBuzz", HARFBUZZ),
        ("28 test binaries", TEST_BINARIES),
    ] {
        for (output, arguments, target) in OUTPUTS {
            let name = format!("cov: {output} of {program}");
            if !bench.wants(&name) || (runs == TEST_BINARIES && output != "lcov") {
                continue;
            }
            programs::prepare(bench.shell, runs)?;
            let (objects, target) = match runs {
                COVERAGE => (wasm_tools.clone(), target),
                LUA_COVERAGE | SQLITE | HARFBUZZ => (format!("build/{runs}"), 2.0),
                _ => (test_binaries(bench.shell, &debug)?, 2.0),
            };
            let merged = format!("{runs}.profdata");
            if !bench.shell.path_exists(&merged) {
                cmd!(bench.shell, "llvm-profdata-22 merge -sparse {runs} -o {merged}")
                    .quiet()
                    .run()?;
            }
            let arguments = format!("{arguments} -instr-profile {merged} {objects}");
            // The programs' source is outside this repository, and both sides must report on it.
            let ours = format!("profmill cov {arguments} --keep dependencies");
            let peer = format!("llvm-cov-22 {arguments}");
            let as_llvm_cov = format!("./llvm-cov {arguments}");
            let case = Case {
                name: &name,
                target: Some(target),
                ours,
                peers: vec![peer.clone()],
                inputs: &[],
            };
            bench.race(&case, |shell| match (output, runs) {
                ("HTML", _) => same_pages(shell, &as_llvm_cov, &peer),
                ("text", _) => same_listing(shell, &as_llvm_cov, &peer),
                (_, TEST_BINARIES) => same_line_numbers(shell, &as_llvm_cov, &peer),
                _ => same_output(shell, &as_llvm_cov, &peer),
            })?;
            if (output, runs) == ("lcov", COVERAGE) {
                let name = &format!("{name}, under the name llvm-cov");
                let case = Case { name, target: Some(8.0), ours: as_llvm_cov.clone(), ..case };
                bench.race(&case, |shell| same_output(shell, &as_llvm_cov, &peer))?;
            }
        }
    }

    let name = "cov: 200 raw files to lcov, beside llvm-profdata and llvm-cov";
    if bench.wants(name) {
        programs::prepare(bench.shell, COVERAGE)?;
        let script = format!(
            "llvm-profdata-22 merge -sparse {COVERAGE} -o peer.profdata &&
             llvm-cov-22 export -format=lcov {wasm_tools} -instr-profile peer.profdata > peer.out"
        );
        bench.shell.write_file("two-commands.sh", script)?;
        let ours = format!("profmill cov export --format lcov {wasm_tools} {COVERAGE} -o ours.out");
        let peers = vec!["sh two-commands.sh".to_owned()];
        bench.race(
            &Case { name, target: Some(25.0), ours, peers, inputs: &[COVERAGE] },
            same_counts,
        )?;
    }
    ask_about_runs(bench)?;
    add_lcov_files(bench, &wasm_tools)
}

/// LLVM has no such commands. Its merge of the same runs is the least that a script would do.
fn ask_about_runs(bench: &Bench) -> Result<()> {
    for (name, question) in
        [("who", "who hb_shape_full"), ("minimize", "minimize --keep dependencies")]
    {
        let name = &format!("cov: {name} on 200 runs of HarfBuzz, beside a merge");
        if bench.wants(name) {
            programs::prepare(bench.shell, HARFBUZZ)?;
            let arguments = format!("cov {question} build/{HARFBUZZ} {HARFBUZZ}");
            let (ours, peers) = (format!("profmill {arguments}"), llvm_merges(HARFBUZZ));
            let case = Case { name, target: Some(2.0), ours, peers, inputs: &[HARFBUZZ] };
            bench.race(&case, |shell| {
                let tests = shell.cmd(&bench.profmill).args(arguments.split(' ')).read()?;
                // Every run shapes text, and few are needed to cover what all do.
                let expected = if question.starts_with("who") { 200..=200 } else { 1..=199 };
                ensure!(expected.contains(&tests.lines().count()), "it printed:\n{tests}");
                Ok("as many tests as expected")
            })?;
        }
    }
    Ok(())
}

fn add_lcov_files(bench: &Bench, binary: &str) -> Result<()> {
    let name = format!("cov: add up {LCOV_FILES} lcov files of wasm-tools, beside lcov -a");
    if !bench.wants(&name) {
        return Ok(());
    }
    let (shell, profmill) = (bench.shell, &bench.profmill);
    tools::debian(shell, &["lcov"])?;
    programs::prepare(shell, COVERAGE)?;
    shell.create_dir("lcov-files")?;
    let mut peer = "lcov -q --rc lcov_branch_coverage=1 -o peer.out".to_owned();
    for (index, run) in shell.read_dir(COVERAGE)?.iter().take(LCOV_FILES).enumerate() {
        let path = format!("lcov-files/{index}.info");
        cmd!(shell, "{profmill} cov export {binary} {run} -o {path}")
            .quiet()
            .ignore_stderr()
            .run()?;
        peer += &format!(" -a {path}");
    }
    let ours = "profmill cov export lcov-files -o lcov=ours.out".to_owned();
    let case =
        Case { name: &name, target: Some(10.0), ours, peers: vec![peer], inputs: &["lcov-files"] };
    bench.race(&case, same_counts)
}

/// Each line that we list must have the peer's count. We leave out tests, and join a file's paths.
fn same_counts(shell: &Shell) -> Result<&'static str> {
    let [ours, peer] = [shell.read_file("ours.out")?, shell.read_file("peer.out")?];
    let [ours, peer] = [&ours, &peer].map(|lcov| {
        let (mut counts, mut file) = (BTreeMap::new(), Vec::new());
        for line in lcov.lines() {
            if let Some(path) = line.strip_prefix("SF:") {
                file = without_dots(path.as_bytes());
            }
            let entry = line.strip_prefix("DA:").and_then(|entry| entry.split_once(','));
            if let Some((number, Ok(count))) =
                entry.map(|(number, count)| (number, count.parse::<u64>()))
            {
                *counts.entry((file.clone(), number)).or_insert(0) += count;
            }
        }
        counts
    });
    // Where instantiations differ in shape, llvm-cov's counts are wrong, and that is rare.
    let same = ours.iter().filter(|(line, count)| peer.get(line) == Some(count)).count();
    ensure!(
        same * 1000 >= ours.len() * 999 && same * 10 >= peer.len() * 9,
        "only {same} lines are alike"
    );
    Ok("same counts, to 0.1% of lines")
}

/// Each of tokio's test binaries, as cargo-llvm-cov names them, but for those that are empty
/// without its unstable features.
fn test_binaries(shell: &Shell, debug: &str) -> Result<String> {
    let files = shell.read_dir(format!("{debug}/deps"))?;
    let names = files.iter().filter(|file| file.extension().is_none());
    let names = names.filter_map(|file| file.file_name()?.to_str());
    let others = ["wasm_tools", "task_builder", "task_hooks"];
    let tests = names.filter(|name| !others.iter().any(|other| name.starts_with(other)));
    Ok(tests.map(|name| format!("-object {debug}/deps/{name} ")).collect())
}

fn print_both(shell: &Shell, ours: &str, peer: &str) -> Result<()> {
    let script = format!("{ours} > ours.out && {peer} > peer.out");
    Ok(cmd!(shell, "sh -c {script}").quiet().ignore_stderr().run()?)
}

fn same_output(shell: &Shell, ours: &str, peer: &str) -> Result<&'static str> {
    print_both(shell, ours, peer)?;
    same_bytes(shell)
}

/// Here llvm-cov takes an unused copy for a function that ran, so some counts differ.
fn same_line_numbers(shell: &Shell, ours: &str, peer: &str) -> Result<&'static str> {
    print_both(shell, ours, peer)?;
    let [ours, peer] = [shell.read_file("ours.out")?, shell.read_file("peer.out")?];
    let [ours, peer] = [&ours, &peer].map(|lcov| -> Vec<(&str, &str)> {
        lcov.lines().filter_map(|line| line.strip_prefix("DA:")?.split_once(',')).collect()
    });
    let agree =
        |(ours, peer): (&(&str, &str), &(&str, &str))| ours == peer || *peer == (ours.0, "0");
    ensure!(ours.len() == peer.len() && ours.iter().zip(&peer).all(agree), "the lines differ");
    Ok("same lines")
}

/// llvm-cov cuts line numbers to five digits, and one file is longer.
fn same_listing(shell: &Shell, ours: &str, peer: &str) -> Result<&'static str> {
    let [ours, peer] = [ours, peer].map(|command| format!("{command} | cut -d '|' -f 2-"));
    same_output(shell, &ours, &peer).map(|_| "same counts and text")
}

/// Ours also has a page for a file whose source is missing, which says so.
fn same_pages(shell: &Shell, ours: &str, peer: &str) -> Result<&'static str> {
    // A `..` in a path is `__` in that of our page, so that no two files share one.
    let up = "sed -E ':again; s|/[^/_][^/]*/__/|/|; t again'";
    let list = |command: &str| {
        format!("rm -r pages && {command} && find pages -name '*.html' | {up} | sort")
    };
    print_both(shell, &list(ours), &list(peer))?;
    let lacking = cmd!(shell, "comm -13 ours.out peer.out").read()?;
    ensure!(lacking.is_empty(), "there is no {lacking}");
    Ok("each of its pages")
}
