//! Sample profiles for the benchmark. Sampling needs a processor's branch records, which virtual
//! machines lack, so these are exact counts of real runs, written in the sample format.

use std::io::Write;

use anyhow::Result;
use profmill_analyzer::{Function, NamesByMd5, Origin, ValueKind};
use xshell::{Shell, cmd};

use super::programs::{self, PGO};

pub const SAMPLES: &str = "wasm-tools-samples";
pub const EXTBINARY_SAMPLES: &str = "wasm-tools-extbinary";

/// 20 profiles, each of ten runs of wasm-tools. Every third function is inlined into the one before.
pub fn prepare(shell: &Shell) -> Result<()> {
    if shell.path_exists(format!("{SAMPLES}/19.txt")) {
        return Ok(());
    }
    programs::prepare(shell, PGO)?;
    for (index, runs) in shell.read_dir(PGO)?.chunks(10).enumerate() {
        let merger = profmill_analyzer::Merger::default();
        for run in runs {
            merger.add(&shell.read_binary_file(run)?, 1);
        }
        let profile = merger.finish()?.into_one().into_profile()?;
        let (symbols, mut text) = (profile.symbols(), Vec::new());
        for functions in profile.functions.chunks(3) {
            for (position, function) in functions.iter().enumerate() {
                let name = name(function.name.as_bytes());
                match position {
                    2 => writeln!(text, " 1.1: {name}:{}", function.total())?,
                    _ => writeln!(text, "{name}:{}:{}", function.total(), function.counters[0])?,
                }
                write_lines(function, if position == 2 { "  " } else { " " }, &symbols, &mut text)?;
            }
        }
        shell.write_file(format!("{SAMPLES}/{index:02}.txt"), text)?;
    }
    Ok(())
}

/// The same profiles, as LLVM writes them by default.
pub fn prepare_extbinary(shell: &Shell) -> Result<()> {
    prepare(shell)?;
    let folder = shell.create_dir(EXTBINARY_SAMPLES)?;
    for text in shell.read_dir(SAMPLES)? {
        let binary = folder.join(text.with_extension("afdo").file_name().unwrap_or_default());
        cmd!(shell, "llvm-profdata-22 merge --sample {text} -o {binary}").quiet().run()?;
    }
    Ok(())
}

/// Without clone suffixes, which only profmill would fold, and without the file before a `;`.
fn name(name: &[u8]) -> String {
    let name = String::from_utf8_lossy(Origin::of(name).parent);
    name.rsplit(';').next().unwrap_or_default().to_owned()
}

fn write_lines(
    function: &Function,
    indent: &str,
    symbols: &NamesByMd5,
    text: &mut Vec<u8>,
) -> Result<()> {
    let mut sites = function.sites(ValueKind::CallTarget).iter();
    for (line, count) in function.counters.iter().enumerate() {
        write!(text, "{indent}{line}: {count}")?;
        for seen in sites.next().unwrap_or_default().iter().take(1) {
            write!(
                text,
                " {}:{}",
                symbols.get(seen.value).map_or("external".into(), |target| name(target.as_bytes())),
                seen.count
            )?;
        }
        writeln!(text)?;
    }
    Ok(())
}
