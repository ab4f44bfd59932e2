//! Builds and runs small programs, whose archives the page offers as its examples.

use std::env::consts::{ARCH, OS};
use std::path::Path;

use anyhow::Result;
use profmill_tests::{root, target_dir};
use xshell::{Shell, cmd};

use crate::{runtime, timers};

fn has_timers() -> bool {
    OS == "linux" && timers::are_supported()
}

/// The examples that this machine can make.
pub fn names() -> Vec<&'static str> {
    ["pgo", "coverage"].into_iter().chain(has_timers().then_some("timers")).collect()
}

pub fn build(shell: &Shell, site: &Path) -> Result<()> {
    if has_timers() {
        runtime::build_for_linux(shell)?;
    }
    let folder = target_dir().join("example");
    shell.remove_path(&folder)?;
    let _inside = shell.push_dir(shell.create_dir(&folder)?);
    shell.copy_file(root().join("web/example/calc.rs"), shell.create_dir("src")?)?;

    let rustc = |flags: &[&str]| {
        let remap = format!("--remap-path-prefix={}=/calc", folder.display());
        cmd!(shell, "rustc --edition 2024 -Csymbol-mangling-version=v0 -Cstrip=symbols {remap}")
            .args(flags)
            .args(["-Copt-level=1", "src/calc.rs"])
            .run()
    };
    let run = |runs: &str, works: &[&str]| {
        works.iter().enumerate().try_for_each(|(index, work)| {
            let file = format!("{runs}/{work}-{index}.profraw");
            cmd!(shell, "{folder}/calc {work}").env("LLVM_PROFILE_FILE", file).read().map(drop)
        })
    };
    // Not `.tar.gz`, which some servers label so that the browser inflates it on the way.
    let pack = |name: &str, files: &[&str]| {
        cmd!(shell, "tar -czf {site}/example-{name}.tgz --numeric-owner {files...}").quiet().run()
    };

    rustc(&["-Cprofile-generate", "-Cllvm-args=-pgo-instrument-entry"])?;
    run("pgo", &["primes", "fibonacci", "words"])?;
    pack("pgo", &["-C", "pgo", "."])?;
    run("baseline", &["primes", "words", "words"])?;
    pack("baseline", &["-C", "baseline", "."])?;

    // Only some of its work, so that there are gaps to find.
    rustc(&["-Cinstrument-coverage"])?;
    run("runs", &["primes", "words"])?;
    pack("coverage", &["calc", "runs", "src"])?;

    if has_timers() {
        let source = root().join("web/example/report.c");
        let library = target_dir().join(format!("lib/{ARCH}-linux/libprofmill_rt.a"));
        let flags = ["-finstrument-functions", "-Wl,--build-id,-u,__profmill_timers"];
        cmd!(shell, "cc {flags...} {source} {library} -lpthread -o report").run()?;
        cmd!(shell, "strip --strip-debug report").run()?;
        // The file records the path that the program was started by.
        cmd!(shell, "env PROFMILL_TIMES_FILE=report.proftimes ./report").read()?;
        pack("timers", &["report", "report.proftimes"])?;
    }
    Ok(())
}
