//! The cases for the page. `web/bench` times them in Chromium.

use std::fs::{self, File};
use std::io::{BufWriter, Write};

use anyhow::Result;
use profmill_analyzer::counters::indexed;
use profmill_analyzer::{Function, Merger, Name};
use xshell::{Shell, cmd};

use super::programs::{self, COVERAGE, LARGE_UNTUNED};
use super::race::Bench;

pub const NAME: &str = "viewer";

pub const MILLION: &str = "million-functions.profdata";

/// Jobs that are large enough for our code, and not an idle browser or Node, to take the time.
pub const MERGES: [(&str, &str); 3] =
    [("200 coverage runs of wasm-tools", COVERAGE), LARGE_UNTUNED[0], LARGE_UNTUNED[1]];

pub fn run(bench: &Bench) -> Result<()> {
    if !bench.wants(NAME) {
        return Ok(());
    }
    let (shell, folder) = (bench.shell, bench.shell.current_dir());
    prepare_million(shell)?;
    MERGES.into_iter().try_for_each(|(_, set)| programs::prepare(shell, set))?;
    let merges = serde_json::to_string(&MERGES.map(|(runs, set)| (runs, folder.join(set))))?;
    let host = cmd!(shell, "rustc --print host-tuple").read()?;
    let binary = folder.join(format!("build/{host}/debug/wasm-tools"));
    let rows = folder.join("viewer.jsonl");
    shell.write_file(&rows, "")?;
    crate::viewer::with_browser(shell, &bench.profmill)?
        .args(["run", "bench"])
        .envs([("RUNS", folder.join(COVERAGE)), ("MILLION", folder.join(MILLION))])
        .envs([("BINARY", binary), ("SOURCES", programs::source(shell, "wasm-tools")?)])
        .env("ROWS", &rows)
        .env("MERGES", merges)
        .run()?;
    shell.read_file(rows)?.lines().try_for_each(|row| bench.add(serde_json::from_str(row)?))
}

/// The functions of wasm-tools, as if copied into 22 files that ran for different times.
pub fn prepare_million(shell: &Shell) -> Result<()> {
    programs::prepare(shell, COVERAGE)?;
    if shell.path_exists(MILLION) {
        return Ok(());
    }
    let merger = Merger::default();
    merger.add(&shell.read_binary_file(format!("{COVERAGE}/000.profraw"))?, 1);
    let mut merged = merger.finish()?.into_one().into_counters()?;
    let originals = std::mem::take(&mut merged.profile.functions);
    for copy in 10..32 {
        merged.profile.functions.extend(originals.iter().map(|function| Function {
            name: Name::new(format!("copy{copy}.rs;{}", function.name)),
            counters: function.counters.iter().map(|count| count * copy).collect(),
            ..function.clone()
        }));
    }
    let unfinished = shell.current_dir().join(format!("{MILLION}.unfinished"));
    let mut out = BufWriter::new(File::create(&unfinished)?);
    indexed::write(&merged.profile, merged.version, &mut out)?;
    out.flush()?;
    Ok(fs::rename(unfinished, shell.current_dir().join(MILLION))?)
}
