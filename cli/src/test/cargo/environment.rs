//! The variables that make any cargo command build with counters and report its tests to us.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, bail};
use cargo_config2::Config;

use crate::test::hooks::{
    self, NEXT_RUNNER_VARIABLE, NEXT_WRAPPER_VARIABLE, PATTERN_SYMBOL, RUNNER, WRAPPER,
};
use crate::test::runs::{self, DISCARD, PATTERN_VARIABLE, Writing};
use crate::test::suite;

/// Cargo's target folder, within ours.
pub const TARGET: &str = "target";

pub struct Environment {
    variables: Vec<(String, OsString)>,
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
        let hooks = folder.join("hooks");
        hooks::install(&hooks).with_context(|| hooks.display().to_string())?;
        let object = hooks::support_object(&hooks, target);
        let writing =
            if triple.contains("-linux-") { Writing::Continuous } else { Writing::AtExit };
        if writing == Writing::Continuous {
            compile_support(&config, &object, target, &runs::strays(folder))?;
        }

        // Under another `profmill test`, the user's wrapper and runner are that one's hooks.
        let wrapper = config.build.rustc_workspace_wrapper.clone().filter(|it| !hooks::is_hook(it));
        let runner = config.runner(triple)?.filter(|runner| !hooks::is_hook(&runner.path));
        let runner: Vec<OsString> =
            runner.into_iter().flat_map(|it| [it.path.into()].into_iter().chain(it.args)).collect();
        let mut doc_flags = config.rustdocflags(triple)?.unwrap_or_default();
        let flags = config.rustflags(triple)?.unwrap_or_default().flags;
        let own_settings = format!("{:?}", (flags, &doc_flags.flags, &wrapper, &runner));
        doc_flags.flags.retain(|flag| !flag.contains("hooks/support-"));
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
        if hooks.to_string_lossy().contains(char::is_whitespace) {
            set("PATH", &std::env::join_paths([hooks].into_iter().chain(suite::search_path()))?);
            set(&runner_variable, &RUNNER);
        } else {
            set(&runner_variable, &hooks::path(&hooks, RUNNER));
        }
        let mut folders =
            suite::search_path().into_iter().chain(config.cargo_home().map(|it| it.join("bin")));
        let has_nextest = folders.any(|folder| hooks::path(&folder, "cargo-nextest").is_file());
        Ok(Self { variables, writing, own_settings, has_nextest })
    }

    pub fn apply_to(&self, command: &mut Command) {
        command.envs(self.variables.iter().map(|(name, value)| (name, value)));
    }
}

/// Makes an object with two symbols. One is the pattern for a program that was started without our
/// variable, which would otherwise write into its current folder. The other is what continuous mode
/// needs, and what a test binary with no function of its own would lack.
fn compile_support(
    config: &Config,
    object: &Path,
    target: Option<&OsStr>,
    strays: &Path,
) -> Result<()> {
    let mut pattern = runs::outside(strays, Writing::Continuous).into_encoded_bytes();
    pattern.push(0);
    let text = format!(
        "#![no_std]\n\
         #[no_mangle] pub static {PATTERN_SYMBOL}: [u8; {}] = {pattern:?};\n\
         #[no_mangle] pub static mut __llvm_profile_counter_bias: i64 = 0;\n",
        pattern.len()
    );
    let source = object.with_extension("rs");
    if object.exists() && fs::read(&source).is_ok_and(|old| old == text.as_bytes()) {
        return Ok(());
    }
    _ = fs::remove_file(object);
    fs::write(&source, text)?;
    let mut rustc = Command::from(config.rustc());
    rustc.args(["--crate-name=support", "--crate-type=lib", "--edition=2021", "--emit=obj"]);
    rustc.args(target.iter().flat_map(|target| ["--target".as_ref(), *target]));
    suite::run_aside(rustc.arg(&source).arg("-o").arg(object))
}
