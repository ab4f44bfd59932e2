//! The share of each main job that more cores cannot shorten, by Karp and Flatt's measure: it is
//! worked out from the job's time on one core and on all. So it includes waiting for memory.

use std::time::Duration;

use anyhow::Result;
use xshell::cmd;

use super::programs::{self, COVERAGE, HARFBUZZ, PGO, SHARDS};
use super::race::{Bench, cores};
use super::table::{Figure, Row};

const ROUNDS: usize = 15;

/// Each job, its set of inputs, and the most percent that it may have.
const JOBS: [(&str, &str, Option<f64>); 5] = [
    ("merge", COVERAGE, Some(15.0)),
    ("merge", PGO, Some(15.0)),
    ("merge", HARFBUZZ, None),
    ("merge", SHARDS, None),
    ("cov", COVERAGE, None),
];

pub fn run(bench: &Bench) -> Result<()> {
    for (job, set, target) in JOBS {
        let name = format!("serial share: {job} of {set}");
        if !bench.wants(&name) || cores() == 1 {
            continue;
        }
        programs::prepare(bench.shell, set)?;
        let host = cmd!(bench.shell, "rustc --print host-tuple").read()?;
        let command = match job {
            "cov" => format!(
                "cov export --format lcov --keep dependencies build/{host}/debug/wasm-tools"
            ),
            _ => job.into(),
        };
        let on_all = format!("{} {command} {set} -o ours.out", bench.profmill.display());
        let (mut one, mut all) = (Duration::MAX, Duration::MAX);
        for _ in 0..ROUNDS {
            one = one.min(bench.measure(&format!("taskset --cpu-list 0 {on_all}"))?.time);
            all = all.min(
                bench.measure(&format!("taskset --cpu-list 0-{} {on_all}", cores() - 1))?.time,
            );
        }
        let (speedup, cores) = (one.div_duration_f64(all), cores() as f64);
        let percent = 100.0 * (cores / speedup - 1.0) / (cores - 1.0);
        let [one, all] = [one, all].map(Figure::from);
        let row = Row::alone(&name, Figure::new(percent, "percent")).target(target);
        bench.add(row.note(format!("{one} on one core, and {all} on all")))?;
    }
    Ok(())
}
