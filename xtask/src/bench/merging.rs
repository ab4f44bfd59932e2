//! The cases for `merge`, `show` and `overlap`.

use anyhow::{Result, ensure};
use profmill_tests::comparable;
use xshell::{Shell, cmd};

use super::programs::{
    self, COVERAGE, COVERAGE_TIMES_10, LARGE_UNTUNED, LUA, LUA_TIMES_50, PGO, SHARDS,
    TEST_BINARIES, UNTUNED,
};
use super::race::{Bench, Case, cores};

/// Each case's name, its set of inputs, the path within that set, and its target.
const MERGES: [(&str, &str, &str, Option<f64>); 8] = [
    ("merge 200 coverage runs of wasm-tools", COVERAGE, "", Some(160.0)),
    ("merge 200 IR-PGO runs of wasm-tools", PGO, "", Some(100.0)),
    ("merge 2,000 IR-PGO runs of Lua", LUA, "", Some(5.0)),
    ("merge one coverage run of wasm-tools", COVERAGE, "/000.profraw", Some(8.0)),
    ("merge one IR-PGO run of Lua", LUA, "/0000.profraw", None),
    ("merge 20 indexed shards of wasm-tools", SHARDS, "", Some(8.0)),
    ("merge 30 test binaries of tokio", TEST_BINARIES, "", Some(3.0)),
    ("scale: merge 100,000 runs of Lua", LUA_TIMES_50, "", None),
];

pub fn run(bench: &Bench) -> Result<()> {
    let untuned = UNTUNED.into_iter().chain(LARGE_UNTUNED);
    let untuned = Vec::from_iter(untuned.map(|(runs, set)| (format!("merge {runs}"), set)));
    let untuned = untuned.iter().map(|(name, set)| (&name[..], *set, "", Some(2.0)));
    for (name, set, file, target) in
        MERGES.into_iter().chain(untuned).filter(|case| bench.wants(case.0)).collect::<Vec<_>>()
    {
        programs::prepare(bench.shell, set)?;
        let input = format!("{set}{file}");
        let ours = format!("profmill merge --llvm 22 {input} -o ours.out");

        // The largest case takes minutes, and is there for its memory.
        let peers =
            if set == LUA_TIMES_50 { vec![llvm_merge(&input)] } else { llvm_merges(&input) };
        bench.race(&Case { name, target, ours, peers, inputs: &[&input] }, same_profile)?;
    }

    let name = "scale: merge 2,000 coverage runs, beside profmill on 200";
    if bench.wants(name) {
        programs::prepare(bench.shell, COVERAGE_TIMES_10)?;
        let ours = format!("profmill merge {COVERAGE_TIMES_10} -o ours.out");
        let peers = vec![format!("profmill merge --weighted-input 10,{COVERAGE} -o peer.out")];
        bench.race(
            &Case { name, target: None, ours, peers, inputs: &[COVERAGE_TIMES_10] },
            same_bytes,
        )?;
    }

    let [first, second] = ["00", "01"].map(|shard| format!("{SHARDS}/{shard}.profdata"));
    let raw = format!("{COVERAGE}/000.profraw");
    let reports: [(&str, &str, &[&str]); 4] = [
        ("show --all-functions --counts, indexed", "show --all-functions --counts", &[&first]),
        ("show --all-functions --counts, raw", "show --all-functions --counts", &[&raw]),
        ("overlap of two shards", "overlap", &[&first, &second]),
        ("convert a shard to text", "merge --text", &[&first]),
    ];
    for (name, command, inputs) in reports {
        if bench.wants(name) {
            programs::prepare(bench.shell, SHARDS)?;
            let line =
                |program, side| format!("{program} {command} {} -o {side}.out", inputs.join(" "));
            let (ours, peers) = (line("profmill", "ours"), vec![line("llvm-profdata-22", "peer")]);
            bench.race(&Case { name, target: Some(2.0), ours, peers, inputs }, same_bytes)?;
        }
    }
    Ok(())
}

/// LLVM's merge of `input` on each power of two of threads, and last on all cores.
pub fn llvm_merges(input: &str) -> Vec<String> {
    let fewer = (0..).map(|power| 1 << power).take_while(|&threads| threads < cores());
    fewer.chain([cores()]).map(|threads| llvm_merge_on(threads, input)).collect()
}

/// The last of [`llvm_merges`].
pub fn llvm_merge(input: &str) -> String {
    llvm_merge_on(cores(), input)
}

fn llvm_merge_on(threads: usize, input: &str) -> String {
    format!("llvm-profdata-22 merge -j {threads} {input} -o peer.out")
}

pub fn same_bytes(shell: &Shell) -> Result<&'static str> {
    cmd!(shell, "cmp ours.out peer.out").read()?;
    Ok("same bytes")
}

pub fn same_profile(shell: &Shell) -> Result<&'static str> {
    same_bytes(shell).or_else(|_| {
        let read = |file| -> Result<_> {
            Ok(profmill_analyzer::read(&shell.read_binary_file(file)?, Vec::new())?.profile)
        };
        ensure!(
            comparable(read("ours.out")?) == comparable(read("peer.out")?),
            "see ours.out and peer.out"
        );
        Ok("same records")
    })
}
