//! The cases for `top`, `diff`, `check`, `--by-build-id` and sample profiles.

use anyhow::{Result, ensure};
use serde_json::Value;
use xshell::{Shell, cmd};

use super::merging::same_bytes;
use super::programs::{self, COVERAGE, SHARDS};
use super::race::{Bench, Case};
use super::samples::{self, EXTBINARY_SAMPLES, SAMPLES};

pub fn run(bench: &Bench) -> Result<()> {
    let [first, second] = ["00", "01"].map(|shard| format!("{SHARDS}/{shard}.profdata"));
    let raw = format!("{COVERAGE}/000.profraw");
    let overlap = format!("overlap {first} {second}");
    let cases: [(&str, String, String, &[&str]); 4] = [
        (
            "top of a shard, beside show --topn",
            format!("top {first}"),
            format!("show --topn 20 {first}"),
            &[&first],
        ),
        (
            "top of a raw file, beside show --topn",
            format!("top {raw}"),
            format!("show --topn 20 {raw}"),
            &[&raw],
        ),
        (
            "diff of two shards, beside overlap",
            format!("diff {first} {second}"),
            overlap.clone(),
            &[&first, &second],
        ),
        (
            "check of two shards, beside overlap",
            format!("check {first} --against {second}"),
            overlap,
            &[&first, &second],
        ),
    ];
    for (name, ours, peer, inputs) in cases {
        if bench.wants(name) {
            programs::prepare(bench.shell, SHARDS)?;
            let profmill = &bench.profmill;
            let words: Vec<&str> = ours.split(' ').collect();
            let (ours, peers) =
                (format!("profmill {ours}"), vec![format!("llvm-profdata-22 {peer}")]);
            bench.race(&Case { name, target: Some(1.0), ours, peers, inputs }, |shell| {
                let report: Value =
                    serde_json::from_str(&cmd!(shell, "{profmill} {words...} --json").read()?)?;
                same_total(shell, &report, inputs[0])
            })?;
        }
    }

    let name = "--by-build-id on 200 coverage runs, beside a plain profmill merge";
    if bench.wants(name) {
        programs::prepare(bench.shell, COVERAGE)?;
        let ours = format!("profmill merge --by-build-id {COVERAGE} -o builds");
        let peers = vec![format!("profmill merge {COVERAGE} -o peer.out")];
        bench.shell.remove_path("builds")?;
        bench.race(
            &Case { name, target: Some(0.8), ours, peers, inputs: &[COVERAGE] },
            |shell| {
                shell.copy_file(&shell.read_dir("builds")?[0], "ours.out")?;
                same_bytes(shell)
            },
        )?;
    }

    for (name, input) in [
        ("sample merge of 20 profiles", SAMPLES.to_owned()),
        ("sample merge of one profile", format!("{SAMPLES}/00.txt")),
    ] {
        if bench.wants(name) {
            samples::prepare(bench.shell)?;
            let ours = format!("profmill merge --sample --text {input} -o ours.out");
            let peers = vec![format!("llvm-profdata-22 merge --sample --text {input} -o peer.out")];
            bench.race(
                &Case { name, target: Some(2.0), ours, peers, inputs: &[&input] },
                same_bytes,
            )?;
        }
    }
    for (name, files) in
        [("extbinary merge of 20 profiles", ""), ("extbinary merge of one profile", "/00.afdo")]
    {
        if bench.wants(name) {
            samples::prepare_extbinary(bench.shell)?;
            let input = format!("{EXTBINARY_SAMPLES}{files}");
            let ours = format!("profmill merge {input} -o ours.out");
            let peers = vec![format!("llvm-profdata-22 merge --sample {input} -o peer.out")];
            bench.race(
                &Case { name, target: Some(4.0), ours, peers, inputs: &[&input] },
                same_samples,
            )?;
        }
    }
    let name = "overlap of two extbinary profiles";
    if bench.wants(name) {
        samples::prepare_extbinary(bench.shell)?;
        let [base, test] = ["00", "01"].map(|file| format!("{EXTBINARY_SAMPLES}/{file}.afdo"));
        let line =
            |program, side| format!("{program} overlap --sample {base} {test} -o {side}.out");
        let (ours, peers) = (line("profmill", "ours"), vec![line("llvm-profdata-22", "peer")]);
        bench.race(
            &Case { name, target: Some(2.0), ours, peers, inputs: &[&base, &test] },
            same_bytes,
        )?;
    }
    Ok(())
}

/// LLVM writes some sections in the order of a hash table, so the bytes may differ.
fn same_samples(shell: &Shell) -> Result<&'static str> {
    let text = |file| cmd!(shell, "llvm-profdata-22 merge --sample --text {file}").read();
    ensure!(text("ours.out")? == text("peer.out")?, "see ours.out and peer.out");
    Ok("same samples")
}

/// The two sides print different things, so this checks what they have in common.
pub fn same_total(shell: &Shell, report: &Value, input: &str) -> Result<&'static str> {
    let Some(total) = report["total_counts"].as_u64().or(report["base_counts"].as_u64()) else {
        ensure!(report["against"]["matched_share"] == 1.0, "two shards of one binary must match");
        return Ok("all match");
    };
    let shown = cmd!(shell, "llvm-profdata-22 show {input}").read()?;
    ensure!(
        shown.lines().any(|line| line == format!("Total count: {total}")),
        "{total} is not in:\n{shown}"
    );
    Ok("same total")
}
