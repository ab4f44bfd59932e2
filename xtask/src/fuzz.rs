//! Runs the targets of `fuzz/` under libFuzzer, from real compilers' output.

use std::path::Path;

use anyhow::{Context, Result};
use clap::builder::PossibleValuesParser;
use profmill_tests::{root, target_dir};
use xshell::{Shell, cmd};

use crate::tools;

const TARGETS: [&str; 12] = [
    "raw",
    "indexed",
    "text",
    "sample",
    "binary-sample",
    "coverage",
    "lcov",
    "archive",
    "debug-info",
    "record",
    "timers",
    "manifest",
];

/// What cargo-fuzz passes, but for the sanitizer, which safe code has no use for.
const INSTRUMENT: &str = "--cfg fuzzing -C passes=sancov-module \
    -C llvm-args=-sanitizer-coverage-level=3 \
    -C llvm-args=-sanitizer-coverage-inline-8bit-counters \
    -C llvm-args=-sanitizer-coverage-pc-table \
    -C llvm-args=-sanitizer-coverage-trace-compares";

/// A small input that needs more than this has found something that grows faster than it does.
const CAPS: [&str; 4] = ["-max_len=16384", "-timeout=10", "-rss_limit_mb=1024", "-detect_leaks=0"];

/// Each sort of instrumentation that changes what a profile holds.
const COMPILERS: [&str; 9] = [
    "clang++-14 -fprofile-instr-generate",
    "clang++-14 -O1 -fprofile-generate",
    "clang++-19 -fprofile-instr-generate -fcoverage-mapping -fcoverage-mcdc",
    "clang++-22 -O1 -fprofile-generate -mllvm -enable-name-compression=false",
    "clang++-22 -O1 -fprofile-generate -mllvm -enable-vtable-value-profiling",
    "clang++-22 -O1 -fprofile-generate -mllvm -pgo-temporal-instrumentation",
    "clang++-22 -O1 -fprofile-generate -mllvm -pgo-block-coverage",
    "clang++-22 -O1 -fprofile-generate -m32",
    "clang++-22 -O1 -fcs-profile-generate",
];

#[derive(clap::Args)]
pub struct Args {
    /// Without this, each target in turn
    #[arg(value_parser = PossibleValuesParser::new(TARGETS))]
    target: Option<String>,
    /// How long to run each target
    #[arg(long, default_value_t = 600)]
    seconds: u32,
}

pub fn run(shell: &Shell, args: &Args) -> Result<()> {
    let mut packages = [14, 19, 22].map(tools::llvm_packages).concat();
    packages.push("g++-multilib".into());
    tools::debian(shell, &packages)?;
    // With a target named, the flags stay away from build scripts and macros.
    let host = cmd!(shell, "rustc --print host-tuple").read()?;
    cmd!(shell, "cargo build --locked --package profmill-fuzz --profile fuzz --target {host}")
        .env("RUSTFLAGS", INSTRUMENT)
        .run()?;
    let fuzzer = target_dir().join(host).join("fuzz/profmill-fuzz");
    let folder = shell.create_dir(target_dir().join("fuzzing"))?;
    let _inside = shell.push_dir(&folder);
    seed(shell)?;

    let limit = format!("-max_total_time={}", args.seconds);
    for target in TARGETS.iter().filter(|&all| args.target.as_ref().is_none_or(|one| one == all)) {
        cmd!(shell, "{fuzzer} {CAPS...} {limit} -artifact_prefix={target}- corpus/{target}")
            .env("PROFMILL_FUZZ_TARGET", target)
            .run()
            .with_context(|| format!("{target} failed; its input is in {}", folder.display()))?;
    }
    Ok(())
}

/// Adds to `corpus/`, where the fuzzer keeps what it learns from one run to the next.
fn seed(shell: &Shell) -> Result<()> {
    for target in TARGETS {
        shell.create_dir(format!("corpus/{target}"))?;
    }
    let source = root().join("tests/programs/shapes.cpp");
    for (index, compiler) in COMPILERS.iter().enumerate() {
        let [raw, indexed, text] =
            ["raw", "indexed", "text"].map(|target| format!("corpus/{target}/{index}"));
        if shell.path_exists(&text) {
            continue;
        }
        let compiler: &Vec<&str> = &compiler.split(' ').collect();
        cmd!(shell, "env {compiler...} {source} -o program").run()?;
        cmd!(shell, "env ./program 40").env("LLVM_PROFILE_FILE", &raw).ignore_stdout().run()?;
        let merge = match compiler[0] {
            "clang++-14" => cmd!(shell, "llvm-profdata-14 merge"),
            _ => cmd!(shell, "llvm-profdata-22 merge --keep-vtable-symbols"),
        };
        merge.args([&raw, "-o", &indexed]).run()?;
        cmd!(shell, "llvm-profdata-22 merge --text {indexed} -o {text}").run()?;
    }

    seed_coverage(shell)?;
    seed_binaries(shell)?;
    seed_samples(shell)?;

    let stored = root().join("tests/stored");
    let [manifest, card] = ["manifests", "cards"]
        .map(|folder| shell.read_file(stored.join(format!("store/{folder}/app"))));
    shell.write_file("corpus/manifest/app", format!("{}\n{}", manifest?, card?))?;
    shell.copy_file(stored.join("app-v1.proftimes"), "corpus/timers/app")?;

    if let Some(public) = shell.var_os("PROFMILL_PUBLIC_PROFILES") {
        for target in ["raw", "indexed", "text", "sample"] {
            let files = Path::new(&public).join(target);
            cmd!(shell, "cp -R --no-preserve=mode {files} corpus").quiet().run()?;
        }
    }
    Ok(())
}

/// Each sort of sample profile as text, and in each binary form that holds it.
fn seed_samples(shell: &Shell) -> Result<()> {
    let texts = [
        "main:9:1\n 1: 4 f:3\n 2.1: g.cold:5\n  1: 5\n",
        "[main:1 @ f]:9:1\n 1: 4 g:3\n !Attributes: 1\n",
        "main:9:1\n 1: 4\n 2: f:5\n  1: 5\n  !CFGChecksum: 8\n !CFGChecksum: 7\n",
    ];
    shell.write_file("symbols", "main\nunused\n")?;
    for (index, text) in texts.iter().enumerate() {
        let path = format!("corpus/sample/{index}");
        shell.write_file(&path, text)?;
        for option in ["binary", "prof-sym-list=symbols", "compress-all-sections", "use-md5"] {
            let binary = format!("corpus/binary-sample/{index}-{option}");
            if index == 0 || option != "binary" {
                cmd!(shell, "llvm-profdata-22 merge --sample --{option} {path} -o {binary}")
                    .run()?;
            }
        }
    }
    Ok(())
}

/// Both kinds of archive, and the debug information of a correlated program.
fn seed_binaries(shell: &Shell) -> Result<()> {
    let source = root().join("tests/programs/library.c");
    let compile = |flags: &str| cmd!(shell, "clang-22 {source}").args(flags.split(' ')).run();
    compile("-c -fprofile-instr-generate -fcoverage-mapping -o a-member-with-a-long-name.o")?;
    for (mode, name) in [("rc", "whole"), ("rcT", "thin")] {
        shell.remove_path(name)?;
        cmd!(shell, "ar {mode} {name} a-member-with-a-long-name.o").run()?;
        let member = (name == "thin").then_some("a-member-with-a-long-name.o");
        let seed = cmd!(shell, "cat {name} {member...}").output()?.stdout;
        shell.write_file(format!("corpus/archive/{name}"), seed)?;
    }
    for version in [4, 5] {
        let correlated = "-fprofile-generate -mllvm -profile-correlate=debug-info";
        let output =
            format!("-shared -nostdlib -noprofilelib -Wl,-n -o corpus/debug-info/{version}");
        compile(&format!("-fPIC -gdwarf-{version} {correlated} {output}"))?;
    }
    Ok(())
}

/// A profile and, of its binary, only the sections that are read.
fn seed_coverage(shell: &Shell) -> Result<()> {
    let folder = root().join("tests/programs/covered");
    let programs = [
        ("clang-22 -fcoverage-mcdc", ["decide.c", "main.c"]),
        ("clang++-22 -fcoverage-mcdc", ["generic.cpp", "other.cpp"]),
        ("clang++-14 -std=c++17", ["generic.cpp", "other.cpp"]),
    ];
    for (index, (compiler, sources)) in programs.into_iter().enumerate() {
        let (compiler, sources) = (compiler.split(' '), sources.map(|name| folder.join(name)));
        let flags = ["-fprofile-instr-generate", "-fcoverage-mapping", "-o", "program"];
        cmd!(shell, "env {compiler...} {flags...} -I {folder}/include {sources...}").run()?;
        cmd!(shell, "env ./program 3").env("LLVM_PROFILE_FILE", "run").ignore_stdout().run()?;
        let sections = ["-j", "__llvm_covmap", "-j", "__llvm_covfun", "-j", "__llvm_prf_names"];
        cmd!(shell, "objcopy --strip-all {sections...} program").ignore_stderr().run()?;
        let run = profmill_analyzer::read(&shell.read_binary_file("run")?, Vec::new())?;
        let mut text = Vec::new();
        profmill_analyzer::counters::text::write(&run.profile, &mut text)?;
        let seed = [text, shell.read_binary_file("program")?].join(&0);
        shell.write_file(format!("corpus/coverage/{index}"), seed)?;
    }
    for (name, text) in [
        (
            "lcov",
            "TN:\nSF:a.c\nFN:1,2,f\nFNDA:3,f\nFNL:0,4\nFNA:0,1,g\nDA:1,3\nBRDA:1,e0,0,-\nend_of_record\n",
        ),
        (
            "patch",
            "rename from b.c\nrename to a.c\n--- a/b.c\n+++ \"b/a.c\"\n@@ -1,2 +1,2 @@\n a\n-b\n+c\n",
        ),
        (
            "source",
            "// LCOV_EXCL_START\n#[cfg(all(test))] mod a { r#\"}\"# }\n/* LCOV_EXCL_STOP */ #[test] mod b;\n",
        ),
    ] {
        shell.write_file(format!("corpus/lcov/{name}"), text)?;
    }
    Ok(())
}
