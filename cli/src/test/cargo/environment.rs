//! The variables that make any cargo command build with counters and report its tests to us.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, bail};
use cargo_config2::Config;
use xxhash_rust::xxh3::xxh3_64;

use crate::test::hooks::{
    self, COUNTING_FLAGS, NEXT_RUNNER_VARIABLE, NEXT_WRAPPER_VARIABLE, PATTERN_SYMBOL, RUNNER,
    WRAPPER,
};
use crate::test::runs::{self, DISCARD, PATTERN_VARIABLE, Writing};
use crate::test::suite;

/// Cargo's target folder, within ours.
pub const TARGET: &str = "target";

pub struct Environment {
    variables: Vec<(String, OsString)>,
    /// Makes cargo start each test binary through our runner.
    runner: (String, OsString),
    /// Whether nextest needs no runner of ours: see `linked_in.rs`.
    tests_enrol_themselves: bool,
    pub writing: Writing,
    /// The user's own flags, runner and wrapper, to notice when they change.
    pub own_settings: String,
    pub has_nextest: bool,
}

impl Environment {
    /// Installs the hooks in `folder`. `target` is the one on the command line, if any.
    pub fn new(folder: &Path, target: Option<&str>) -> Result<Self> {
        let config = Config::load().context("cannot read cargo's configuration")?;
        let chosen = config.build_target_for_cli(target)?;
        let (target, triple) = match &chosen[..] {
            [] => (None, config.host_triple()?),
            [target] => (Some(OsStr::new(target)), &**target),
            _ => bail!("cargo's configuration has several targets: choose one with --target"),
        };
        let support = support_source(&runs::strays(folder));
        // Cargo builds the workspace again for a wrapper at another path, and for no other change of ours.
        let edition = xxh3_64(format!("{support}{COUNTING_FLAGS:?}").as_bytes());
        let hooks = folder.join(format!("hooks/{edition:016x}"));
        hooks::install(&hooks).with_context(|| hooks.display().to_string())?;
        let object = hooks::support_object(&hooks, target);
        let writing =
            if triple.contains("-linux-") { Writing::Continuous } else { Writing::AtExit };
        if writing == Writing::Continuous {
            compile_support(&config, &support, &object, target)?;
        }

        // Under another `profmill test`, the user's wrapper and runner are that one's hooks.
        let wrapper = config.build.rustc_workspace_wrapper.clone().filter(|it| !hooks::is_hook(it));
        let runner = config.runner(triple)?.filter(|runner| !hooks::is_hook(&runner.path));
        let runner: Vec<OsString> =
            runner.into_iter().flat_map(|it| [it.path.into()].into_iter().chain(it.args)).collect();
        let mut doc_flags = config.rustdocflags(triple)?.unwrap_or_default();
        let flags = config.rustflags(triple)?.unwrap_or_default().flags;
        // A runner or a sanitizer may fail a test after it has exited with 0.
        let tests_enrol_themselves = triple.contains("-linux-gnu")
            && runner.is_empty()
            && !flags.iter().any(|flag| flag.contains("sanitizer"));
        let own_settings = format!("{:?}", (flags, &doc_flags.flags, &wrapper, &runner));
        doc_flags.flags.retain(|flag| !hooks::links_support_object(flag));
        doc_flags.flags.extend(hooks::rustc_flags(&object));

        let mut variables: Vec<(String, OsString)> = Vec::new();
        let mut set =
            |name: &str, value: &dyn AsRef<OsStr>| variables.push((name.into(), value.into()));
        set("CARGO_TARGET_DIR", &folder.join(TARGET));
        set("CARGO_BUILD_BUILD_DIR", &folder.join(TARGET));
        set("CARGO_ENCODED_RUSTDOCFLAGS", &doc_flags.encode()?);
        set("RUSTC_WORKSPACE_WRAPPER", &hooks::path(&hooks, WRAPPER));
        set(NEXT_RUNNER_VARIABLE, &serde_json::to_string(&runner)?);
        set(PATTERN_VARIABLE, &DISCARD);
        if let Some(wrapper) = &wrapper {
            set(NEXT_WRAPPER_VARIABLE, wrapper);
        }
        // Cargo splits this variable at spaces, so a path with one must be found by its name.
        let runner_variable =
            format!("CARGO_TARGET_{}_RUNNER", triple.to_uppercase().replace(['-', '.'], "_"));
        let runner = if hooks.to_string_lossy().contains(char::is_whitespace) {
            set("PATH", &std::env::join_paths([hooks].into_iter().chain(suite::search_path()))?);
            (runner_variable, RUNNER.into())
        } else {
            (runner_variable, hooks::path(&hooks, RUNNER).into())
        };
        let mut folders =
            suite::search_path().into_iter().chain(config.cargo_home().map(|it| it.join("bin")));
        let has_nextest = folders.any(|folder| hooks::path(&folder, "cargo-nextest").is_file());
        Ok(Self { variables, runner, tests_enrol_themselves, writing, own_settings, has_nextest })
    }

    pub fn apply_to(&self, command: &mut Command) {
        command.envs(self.variables.iter().chain([&self.runner]).cloned());
    }

    pub fn apply_to_nextest(&self, command: &mut Command) {
        let runner = Some(&self.runner).filter(|_| !self.tests_enrol_themselves);
        command.envs(self.variables.iter().chain(runner).cloned());
    }
}

/// `linked_in.rs`, and the pattern for a program that was started without our variable, which would
/// otherwise write into its current folder.
fn support_source(strays: &Path) -> String {
    let mut pattern = runs::outside(strays, Writing::Continuous).into_encoded_bytes();
    pattern.push(0);
    let (code, size) = (include_str!("linked_in.rs"), pattern.len());
    format!("{code}#[no_mangle] pub static {PATTERN_SYMBOL}: [u8; {size}] = {pattern:?};\n")
}

fn compile_support(
    config: &Config,
    text: &str,
    object: &Path,
    target: Option<&OsStr>,
) -> Result<()> {
    if object.exists() {
        return Ok(());
    }
    let (source, unfinished) = (object.with_extension("rs"), object.with_extension("part"));
    fs::write(&source, text)?;
    let mut rustc = Command::from(config.rustc());
    rustc.args(["--crate-name=support", "--crate-type=lib", "--edition=2021", "--emit=obj"]);
    // With these, it needs nothing of Rust's own library.
    rustc.args(["-O", "-Cpanic=abort"]);
    rustc.args(target.iter().flat_map(|target| ["--target".as_ref(), *target]));
    suite::run_aside(rustc.arg(&source).arg("-o").arg(&unfinished))?;
    Ok(fs::rename(unfinished, object)?)
}
