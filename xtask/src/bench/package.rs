//! The cases for the npm package. Times are of the whole Node process.

use anyhow::{Context, Result};

use super::merging::{llvm_merges, same_profile};
use super::programs;
use super::race::{Bench, Case};
use super::table::Row;
use super::viewer::MERGES;

const IDLE: &str = "npm: Node with nothing to do";

fn cases() -> impl Iterator<Item = (String, &'static str)> {
    MERGES.into_iter().map(|(runs, set)| (format!("npm: merge {runs}"), set))
}

pub fn is_wanted(bench: &Bench) -> bool {
    cases().any(|(name, _)| bench.wants(&name))
}

pub fn run(bench: &Bench) -> Result<()> {
    let script = profmill_tests::root().join("xtask/bench/merge.mjs");
    for (ref name, set) in cases() {
        if bench.wants(name) {
            programs::prepare(bench.shell, set)?;
            let ours = format!("node {} {set} ours.out", script.display());
            let case =
                Case { name, target: Some(2.0), ours, peers: llvm_merges(set), inputs: &[set] };
            bench.race(&case, same_profile)?;
        }
    }
    if bench.wants(IDLE) {
        let costs = (0..20).map(|_| bench.measure("node --eval 0")).collect::<Result<Vec<_>>>()?;
        let best = costs.into_iter().min_by_key(|cost| cost.time).context("nothing ran")?;
        bench.add(Row::alone(IDLE, best))?;
    }
    Ok(())
}
