//! The two programs that cargo starts for us. Both are this command under another name.
//!
//! As cargo's workspace wrapper, it adds the flags for counters to the workspace's own crates. As
//! cargo's target runner, it gives each test its own profiles, and notes whether it passed.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::env::consts::EXE_SUFFIX;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::doc_tests::{self, DOC_TESTS};
use super::runs::{DISCARD, PATTERN_VARIABLE, Runs, Writing};
use super::suite;

pub const WRAPPER: &str = "profmill-rustc";
pub const RUNNER: &str = "profmill-runner";

/// Holds the workspace wrapper that the user has, which ours calls in turn.
pub const NEXT_WRAPPER_VARIABLE: &str = "PROFMILL_NEXT_WRAPPER";

/// Holds the target runner that the user has, as a JSON list of words.
pub const NEXT_RUNNER_VARIABLE: &str = "PROFMILL_NEXT_RUNNER";

/// The symbol of the [`support_object`] that holds the pattern for programs with no environment.
pub const PATTERN_SYMBOL: &str = "profmill_pattern";

/// Without atomic updates, threads that race lose counts. Projects look for the `cfg`, which
/// cargo-llvm-cov sets too.
pub const COUNTING_FLAGS: [&str; 3] =
    ["-Cinstrument-coverage", "-Cllvm-args=-instrprof-atomic-counter-update-all", "--cfg=coverage"];

const PLAN: &str = "plan.json";

/// What the runner needs to know.
#[derive(Serialize, Deserialize)]
pub struct Plan {
    pub writing: Writing,
    /// The test binaries that are not to run.
    pub skipped: BTreeSet<PathBuf>,
}

impl Plan {
    pub fn write(&self, runs: &Runs) -> Result<()> {
        Ok(fs::write(runs.folder().join(PLAN), serde_json::to_vec(self)?)?)
    }
}

/// Puts the hooks in `folder`.
pub fn install(folder: &Path) -> Result<()> {
    let command = std::env::current_exe()?;
    fs::create_dir_all(folder)?;
    for hook in [WRAPPER, RUNNER].map(|name| path(folder, name)) {
        _ = fs::remove_file(&hook);
        #[cfg(unix)]
        std::os::unix::fs::symlink(&command, &hook)?;
        #[cfg(not(unix))]
        fs::copy(&command, &hook)?;
    }
    Ok(())
}

pub fn path(folder: &Path, hook: &str) -> PathBuf {
    folder.join(format!("{hook}{EXE_SUFFIX}"))
}

pub fn is_hook(program: &Path) -> bool {
    program.file_stem().is_some_and(|name| name == WRAPPER || name == RUNNER)
}

/// Does a hook's work, if this process was started as one. It then returns only an error.
pub fn dispatch() -> Result<()> {
    let mut words = std::env::args_os();
    let program = PathBuf::from(words.next().unwrap_or_default());
    match program.file_stem().and_then(OsStr::to_str) {
        Some(WRAPPER) => {
            match wrap_rustc(program.parent().unwrap_or(&program), words.collect())? {}
        }
        Some(RUNNER) => match run_binary(words.collect())? {},
        _ => Ok(()),
    }
}

/// The object that is linked into each program for `target`, where that has continuous mode.
pub fn support_object(folder: &Path, target: Option<&OsStr>) -> PathBuf {
    folder.join(format!("support-{}.o", target.unwrap_or("host".as_ref()).display()))
}

/// Whether `flag` links in a [`support_object`], as those of an outer `profmill test` do.
pub fn links_support_object(flag: &str) -> bool {
    flag.contains("/hooks/") && flag.contains("/support-")
}

/// The flags that make rustc count.
pub fn rustc_flags(support_object: &Path) -> Vec<String> {
    let mut flags = COUNTING_FLAGS.map(String::from).to_vec();
    if support_object.exists() {
        flags.extend([
            "-Cllvm-args=-runtime-counter-relocation".into(),
            "-Clink-arg=-Wl,--build-id".into(),
            format!("-Clink-arg={}", support_object.display()),
            // A static link takes from a library only what the objects before it need.
            "-Clink-arg=-lc".into(),
            format!("-Clink-arg=-Wl,--defsym=__llvm_profile_filename={PATTERN_SYMBOL}"),
        ]);
    }
    flags
}

fn wrap_rustc(folder: &Path, words: Vec<OsString>) -> Result<Infallible> {
    let value_of = |flag: &str| words.windows(2).find(|pair| pair[0] == flag).map(|pair| &*pair[1]);
    let is_question =
        |word: &OsString| word == "-vV" || word.as_encoded_bytes().starts_with(b"--print");
    // These two run only when something is rebuilt, so their counts would differ from run to run.
    let is_build_script = value_of("--crate-name")
        .is_some_and(|name| name.as_encoded_bytes().starts_with(b"build_script_"));
    let is_macro = value_of("--crate-type").is_some_and(|kind| kind == "proc-macro");
    let mut command = command_of(std::env::var_os(NEXT_WRAPPER_VARIABLE).iter().chain(&words))?;
    if !is_build_script && !is_macro && !words.iter().any(is_question) {
        command.args(rustc_flags(&support_object(folder, value_of("--target"))));
    }
    become_command(command.env(PATTERN_VARIABLE, DISCARD))
}

fn run_binary(words: Vec<OsString>) -> Result<Infallible> {
    let next: Vec<OsString> = match std::env::var(NEXT_RUNNER_VARIABLE) {
        Ok(words) => serde_json::from_str(&words).context(NEXT_RUNNER_VARIABLE)?,
        Err(_) => Vec::new(),
    };
    let mut command = command_of(next.iter().chain(&words))?;
    let binary = std::path::absolute(words.first().context("no program was given")?)?;
    let is_doc_test = doc_tests::is_program(&binary);
    // `cargo run` comes here too, with a program from elsewhere.
    let label = if is_doc_test { Some(DOC_TESTS) } else { name_without_hash(&binary) };
    let (Some(runs), Some(label)) = (Runs::inherited(), label) else {
        return become_command(&mut command);
    };

    let plan: Plan = serde_json::from_slice(&fs::read(runs.folder().join(PLAN))?)?;
    if is_doc_test {
        doc_tests::save(&binary, &runs)?;
        if next.is_empty() {
            // rustdoc sets this unless there is a runner. Without it, doc tests share one process.
            command.env("RUSTDOC_DOCTEST_BIN_PATH", &binary);
        }
        // It may be meant to panic, so how it ends is no verdict.
        let attempt = runs.start(DOC_TESTS, plan.writing)?;
        attempt.apply_to(&mut command);
        attempt.pass()?;
        return become_command(&mut command);
    }
    let known = runs.label(&binary);
    if known.is_none() {
        runs.note_binary(&binary)?;
    }
    if words.iter().any(|word| word == "--list") {
        return become_command(command.env(PATTERN_VARIABLE, DISCARD));
    }
    if plan.skipped.contains(&binary) {
        std::process::exit(0);
    }
    let told = || std::env::var("NEXTEST_BINARY_ID").ok();
    let label = known.or_else(told).unwrap_or_else(|| label.into());
    // nextest starts a binary once for each test, with `--exact NAME`.
    let exact = words.windows(2).find(|pair| pair[0] == "--exact").map(|pair| pair[1].display());
    let name = match exact.filter(|_| std::env::var_os("NEXTEST").is_some()) {
        Some(test) => format!("{label} {test}"),
        None => label,
    };
    run_test(&runs, &name, plan.writing, &mut command)
}

/// Runs `words` as the test `name`, for a script that is under `profmill test`.
pub fn run_as(name: &str, words: &[OsString]) -> Result<Infallible> {
    let mut command = command_of(words.iter())?;
    match Runs::inherited() {
        Some(runs) => run_test(&runs, name, Writing::AtExit, &mut command),
        None => become_command(&mut command),
    }
}

fn run_test(
    runs: &Runs,
    name: &str,
    writing: Writing,
    command: &mut Command,
) -> Result<Infallible> {
    let attempt = runs.start(name, writing)?;
    attempt.apply_to(command);
    let status = suite::status_of(command)?;
    if status.success() {
        attempt.pass()?;
    }
    exit_as(status)
}

/// Cargo calls a test binary `NAME-HASH`, with 16 hex digits.
fn name_without_hash(binary: &Path) -> Option<&str> {
    let (name, hash) = binary.file_stem()?.to_str()?.rsplit_once('-')?;
    (hash.len() == 16 && hash.bytes().all(|digit| digit.is_ascii_hexdigit())).then_some(name)
}

pub fn command_of<'a>(mut words: impl Iterator<Item = &'a OsString>) -> Result<Command> {
    let mut command = Command::new(words.next().context("no program was given")?);
    command.args(words);
    Ok(command)
}

#[cfg(unix)]
fn become_command(command: &mut Command) -> Result<Infallible> {
    let error = std::os::unix::process::CommandExt::exec(command);
    Err(error).with_context(|| format!("cannot start {}", command.get_program().display()))
}

#[cfg(not(unix))]
fn become_command(command: &mut Command) -> Result<Infallible> {
    exit_as(suite::status_of(command)?)
}

/// Ends this process as another one ended, so that its parent can tell a crash from a failure.
pub fn exit_as(status: ExitStatus) -> ! {
    #[cfg(target_os = "linux")]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        // SAFETY: these take plain values. The limit keeps our core file from replacing the test's.
        unsafe {
            libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
        }
    }
    std::process::exit(status.code().unwrap_or(1))
}
