//! Builds and runs real programs to get the benchmark's inputs. Each set is a folder, made once.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use xshell::{Shell, cmd};

pub const COVERAGE: &str = "wasm-tools-coverage";
pub const PGO: &str = "wasm-tools-pgo";
pub const LUA: &str = "lua";
pub const LUA_COVERAGE: &str = "lua-coverage";
pub const SHARDS: &str = "wasm-tools-shards";
pub const TEST_BINARIES: &str = "tokio-tests";
pub const COVERAGE_TIMES_10: &str = "wasm-tools-coverage-2000";
pub const LUA_TIMES_50: &str = "lua-100000";

pub const SQLITE: &str = "sqlite";
pub const BZIP2: &str = "bzip2";

/// A large and a small program that nothing was tuned on, for every interface to be timed with.
pub const UNTUNED: [(&str, &str); 2] =
    [("200 coverage runs of SQLite", SQLITE), ("10 IR-PGO runs of bzip2", BZIP2)];

pub const HARFBUZZ: &str = "harfbuzz";
pub const QUICKJS: &str = "quickjs";

/// Two larger programs that nothing was tuned on, in C++ and in C.
pub const LARGE_UNTUNED: [(&str, &str); 2] =
    [("200 coverage runs of HarfBuzz", HARFBUZZ), ("200 IR-PGO runs of QuickJS", QUICKJS)];

/// What HarfBuzz shapes text with.
pub const FONT: &str = "/usr/share/fonts/truetype/dejavu/DejaVuSans.ttf";

const CRATES: [(&str, &str); 7] = [
    ("harfbuzz-sys", "0.6.1"),
    ("rquickjs-sys", "0.9.0"),
    ("wasm-tools", "1.263.0"),
    ("lua-src", "551.1.1"),
    ("tokio", "1.47.1"),
    ("libsqlite3-sys", "0.41.0"),
    ("bzip2-sys", "0.1.13"),
];

const MAPPED: [&str; 3] = ["-fprofile-instr-generate", "-fcoverage-mapping", "-fcoverage-mcdc"];
const OPTIMIZED: [&str; 2] = ["-O2", "-fprofile-generate"];

/// Makes the folder of inputs called `set`, unless it is there.
pub fn prepare(shell: &Shell, set: &str) -> Result<()> {
    if shell.path_exists(set) {
        return Ok(());
    }
    let unfinished = format!("{set}.unfinished");
    shell.remove_path(&unfinished)?;
    let out = shell.create_dir(unfinished)?;
    match set {
        COVERAGE => wasm_tools(shell, "--profile=dev", "-Cinstrument-coverage", &out)?,
        PGO => wasm_tools(shell, "--release", "-Cprofile-generate=unused", &out)?,
        LUA => lua(shell, &OPTIMIZED, 2000, set, &out)?,
        LUA_COVERAGE => lua(shell, &MAPPED, 20, set, &out)?,
        SQLITE => library(shell, set, ["libsqlite3-sys", "sqlite3"], &MAPPED, 200, &out)?,
        BZIP2 => library(shell, set, ["bzip2-sys", "bzip2-1.0.8"], &OPTIMIZED, 10, &out)?,
        HARFBUZZ => harfbuzz(shell, set, &MAPPED[..2], 200, &out)?,
        QUICKJS => quickjs(shell, &out)?,
        SHARDS => shards(shell, &out)?,
        TEST_BINARIES => tokio_tests(shell, &out)?,
        COVERAGE_TIMES_10 => repeat(shell, COVERAGE, 10, &out)?,
        LUA_TIMES_50 => repeat(shell, LUA, 50, &out)?,
        _ => unreachable!("{set} is not a set of inputs"),
    }
    Ok(fs::rename(out, shell.current_dir().join(set))?)
}

/// The folder in which cargo keeps a crate's source.
pub fn source(shell: &Shell, name: &str) -> Result<PathBuf> {
    source_among(shell, &CRATES, name)
}

/// The same, for one of these `crates`, which have their versions.
pub fn source_among(shell: &Shell, crates: &[(&str, &str)], name: &str) -> Result<PathBuf> {
    let dependencies: String =
        crates.iter().map(|(name, version)| format!("{name} = \"={version}\"\n")).collect();
    let manifest = format!(
        "[workspace]\n[package]\nname = \"sources\"\nedition = \"2024\"\n[dependencies]\n{dependencies}"
    );
    shell.write_file("sources/Cargo.toml", manifest)?;
    shell.write_file("sources/src/lib.rs", "")?;
    let metadata =
        cmd!(shell, "cargo metadata --format-version 1 --manifest-path sources/Cargo.toml")
            .read()?;
    let metadata: Value = serde_json::from_str(&metadata)?;
    let package = metadata["packages"]
        .as_array()
        .into_iter()
        .flatten()
        .find(|package| package["name"] == name);
    let manifest = package
        .and_then(|package| package["manifest_path"].as_str())
        .context("cargo did not get the crate")?;
    Ok(Path::new(manifest).with_file_name(""))
}

/// Builds with `rustflags`, and returns the executables.
fn cargo_build(
    shell: &Shell,
    source: &Path,
    rustflags: &str,
    args: &[&str],
) -> Result<Vec<PathBuf>> {
    // Naming the target keeps build scripts and macros uninstrumented.
    let host = cmd!(shell, "rustc --print host-tuple").read()?;
    let manifest = source.join("Cargo.toml");
    let build = cmd!(
        shell,
        "cargo build --locked --manifest-path {manifest} --target {host} --target-dir build {args...}"
    );
    let build = build.arg("--message-format=json-render-diagnostics").env("RUSTFLAGS", rustflags);
    let messages = build
        .env("CARGO_PROFILE_RELEASE_LTO", "off")
        .env("CFLAGS", "-fno-profile-generate")
        .read()?;
    let executable = |line| {
        Some(PathBuf::from(serde_json::from_str::<Value>(line).ok()?["executable"].as_str()?))
    };
    let mut executables: Vec<PathBuf> = messages.lines().filter_map(executable).collect();
    executables.sort();
    Ok(executables)
}

/// Runs a program for its profile alone: its input may be one that it is meant to refuse.
fn profile(run: xshell::Cmd, file: PathBuf) -> Result<()> {
    run.env("LLVM_PROFILE_FILE", &file)
        .quiet()
        .ignore_status()
        .ignore_stdout()
        .ignore_stderr()
        .run()?;
    ensure!(file.exists(), "a run left no {}", file.display());
    Ok(())
}

/// 200 runs, each on another of wasm-tools' own test scripts.
fn wasm_tools(shell: &Shell, cargo_profile: &str, rustflags: &str, out: &Path) -> Result<()> {
    let source = source(shell, "wasm-tools")?;
    let program =
        cargo_build(shell, &source, rustflags, &["--bin=wasm-tools", cargo_profile])?.remove(0);
    let entries =
        walkdir::WalkDir::new(source.join("tests")).sort_by_file_name().into_iter().flatten();
    let scripts = entries
        .map(|entry| entry.into_path())
        .filter(|path| path.extension() == Some("wast".as_ref()));
    let scratch = shell.create_temp_dir()?;
    let scratch = scratch.path();
    for (index, script) in scripts.step_by(3).take(200).enumerate() {
        let run = cmd!(shell, "{program} json-from-wast {script} --wasm-dir {scratch}");
        profile(run, out.join(format!("{index:03}.profraw")))?;
    }
    Ok(())
}

/// Lua 5.4's folder, and the C files in it.
pub fn lua_sources(shell: &Shell) -> Result<(PathBuf, Vec<PathBuf>)> {
    let is_lua_54 = |path: &PathBuf| {
        path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"lua-5.4"))
    };
    let folder = shell
        .read_dir(source(shell, "lua-src")?)?
        .into_iter()
        .find(is_lua_54)
        .context("no Lua 5.4")?;
    let files =
        shell.read_dir(&folder)?.into_iter().filter(|path| path.extension() == Some("c".as_ref()));
    Ok((folder, files.collect()))
}

/// Runs of Lua 5.4, each with another mix of work. The program is `build/NAME`.
fn lua(shell: &Shell, flags: &[&str], runs: usize, name: &str, out: &Path) -> Result<()> {
    let (folder, files) = lua_sources(shell)?;
    let workload = profmill_tests::root().join("xtask/bench");
    let program = shell.create_dir("build")?.join(name);
    cmd!(
        shell,
        "clang-22 {flags...} -I {folder} {workload}/lua_main.c {files...} -lm -o {program}"
    )
    .quiet()
    .run()?;
    for seed in (0..runs).map(|seed| format!("{seed:04}")) {
        profile(
            cmd!(shell, "{program} {workload}/workload.lua {seed}"),
            out.join(format!("{seed}.profraw")),
        )?;
    }
    Ok(())
}

/// Runs of a C library in a folder of a crate, each with another number. The program is
/// `build/NAME`, from the one object `build/NAME.o`.
fn library(
    shell: &Shell,
    name: &str,
    [package, folder]: [&str; 2],
    flags: &[&str],
    runs: usize,
    out: &Path,
) -> Result<()> {
    let (folder, program) =
        (source(shell, package)?.join(folder), shell.create_dir("build")?.join(name));
    let driver = profmill_tests::root().join(format!("xtask/bench/{name}.c"));
    cmd!(shell, "clang-22 -w {flags...} -I {folder} -c {driver} -o {program}.o").quiet().run()?;
    cmd!(shell, "clang-22 {flags...} {program}.o -o {program}").quiet().run()?;
    (1..=runs).try_for_each(|run| {
        profile(shell.cmd(&program).arg(run.to_string()), out.join(format!("{run:03}.profraw")))
    })
}

/// Runs of HarfBuzz, each with other text. The program is `build/NAME`, from the one object
/// `build/NAME.o`.
pub fn harfbuzz(shell: &Shell, name: &str, flags: &[&str], runs: usize, out: &Path) -> Result<()> {
    crate::tools::debian(shell, &["fonts-dejavu-core"])?;
    let (folder, program) = (
        source(shell, "harfbuzz-sys")?.join("harfbuzz/src"),
        shell.create_dir("build")?.join(name),
    );
    let driver = profmill_tests::root().join("xtask/bench/harfbuzz.cpp");
    cmd!(shell, "clang++-22 -w {flags...} -I {folder} -c {driver} -o {program}.o").quiet().run()?;
    cmd!(shell, "clang++-22 {flags...} {program}.o -o {program}").quiet().run()?;
    (1..=runs).try_for_each(|run| {
        let command = shell.cmd(&program).args([FONT, &run.to_string()]);
        profile(command, out.join(format!("{run:03}.profraw")))
    })
}

/// 200 runs of the JavaScript engine, each with another mix of work.
fn quickjs(shell: &Shell, out: &Path) -> Result<()> {
    let (folder, program) =
        (source(shell, "rquickjs-sys")?.join("quickjs"), shell.create_dir("build")?.join(QUICKJS));
    let files = ["quickjs.c", "libregexp.c", "libunicode.c", "libbf.c", "cutils.c"];
    let (files, driver) =
        (files.map(|file| folder.join(file)), profmill_tests::root().join("xtask/bench/quickjs.c"));
    let clang = cmd!(shell, "clang-22 -w -O1 -fprofile-generate -D_GNU_SOURCE -I {folder}");
    clang.arg(driver).args(files).args(["-lm", "-o"]).arg(&program).quiet().run()?;
    (1..=200).try_for_each(|run| {
        profile(shell.cmd(&program).arg(run.to_string()), out.join(format!("{run:03}.profraw")))
    })
}

/// The coverage runs, merged ten at a time by LLVM.
fn shards(shell: &Shell, out: &Path) -> Result<()> {
    prepare(shell, COVERAGE)?;
    for (index, runs) in shell.read_dir(COVERAGE)?.chunks(10).enumerate() {
        let shard = out.join(format!("{index:02}.profdata"));
        cmd!(shell, "llvm-profdata-22 merge {runs...} -o {shard}").quiet().run()?;
    }
    Ok(())
}

/// One run each of 30 of tokio's test binaries, built for coverage.
fn tokio_tests(shell: &Shell, out: &Path) -> Result<()> {
    let source = source(shell, "tokio")?;
    let tests = shell.read_dir(source.join("tests"))?;
    let tests = tests.iter().filter_map(|path| path.file_stem()?.to_str());
    // These use neither the network nor other processes.
    let tests = tests.filter(|name| {
        ["sync_", "task_", "time_", "macros_"].iter().any(|area| name.starts_with(area))
    });
    let mut args: Vec<String> = tests.take(30).map(|name| format!("--test={name}")).collect();
    args.push("--features=full,test-util".into());
    let args: Vec<&str> = args.iter().map(String::as_str).collect();
    for (index, program) in
        cargo_build(shell, &source, "-Cinstrument-coverage", &args)?.iter().enumerate()
    {
        profile(shell.cmd(program), out.join(format!("{index:02}.profraw")))?;
    }
    Ok(())
}

/// Hard links stand in for more runs, which would not fit in the page cache.
fn repeat(shell: &Shell, set: &str, times: usize, out: &Path) -> Result<()> {
    prepare(shell, set)?;
    let runs = shell.read_dir(set)?;
    for (index, run) in runs.iter().cycle().take(times * runs.len()).enumerate() {
        fs::hard_link(run, out.join(format!("{index:06}.profraw")))?;
    }
    Ok(())
}
