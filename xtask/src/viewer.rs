//! Builds and tests the wasm modules, their npm package and the page.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use profmill_tests::{root, target_dir};
use xshell::{Cmd, Shell, cmd};

use crate::{declarations, examples, tools};

const WASM: &str = "wasm32-unknown-unknown";

/// What cargo and the npm package call each module. The page loads the second only when needed.
const MODULES: [(&str, &str); 2] =
    [("profmill_wasm.wasm", "profmill"), ("profmill_wasm_reports.wasm", "reports")];

/// Where the page is built, and where the command and the Lambda take it from.
const SITE: &str = "web/build/site";

/// Builds the npm package in `wasm/package` and the page in [`SITE`].
pub fn build(shell: &Shell) -> Result<()> {
    let _inside = shell.push_dir(root());
    build_modules(shell)?;
    install_packages(shell)?;
    let names = examples::names().join(",");
    npm(shell)?.args(["run", "build"]).env("VITE_EXAMPLES", names).run()?;
    examples::build(shell, &root().join(SITE))
}

/// Builds, then puts the static site and the packed npm package in `dist`.
pub fn package(shell: &Shell, dist: &Path) -> Result<()> {
    build(shell)?;
    let packages = shell.create_dir(dist.join("npm"))?;
    cmd!(shell, "cp -R {SITE} {dist}/viewer").run()?;
    npm(shell)?
        .args(["pack", "--silent", "./wasm/package", "--pack-destination"])
        .arg(packages)
        .run()?;
    Ok(())
}

/// Checks the page's types, style and formatting. Its types come from the modules, so this
/// builds those.
pub fn lint(shell: &Shell) -> Result<()> {
    cmd!(shell, "rustfmt --check --edition 2024 web/example/calc.rs").run()?;
    build_modules(shell)?;
    install_packages(shell)?;
    Ok(npm(shell)?.args(["run", "check"]).run()?)
}

/// Runs the tests in Chromium, Firefox and Node whose file or title matches `filter`. [`build`] comes first.
pub fn test(shell: &Shell, filter: Option<&str>) -> Result<()> {
    crate::runtime::build_for_linux(shell)?;
    profmill_tests::build_program("profmill");
    let npm = with_browser(shell, &target_dir().join("debug/profmill"))?;
    let filter = filter.map(|filter| format!("--grep={filter}"));
    Ok(npm.args(["run", "test", "--"]).args(filter).run()?)
}

/// An npm command whose scripts find the browsers, and `profmill` in `$PROFMILL`.
pub fn with_browser<'a>(shell: &'a Shell, profmill: &Path) -> Result<Cmd<'a>> {
    tools::debian(shell, &["chromium", "firefox-esr", "git", "zip", "zstd"])?;
    Ok(npm(shell)?.env("PROFMILL", profmill))
}

/// A cargo command that builds the analyzer as the page has it.
pub fn wasm_cargo<'a>(shell: &'a Shell, subcommand: &str) -> Result<Cmd<'a>> {
    // Panic messages name source files, and the page is published.
    let cargo_home = std::env::var_os("CARGO_HOME").map(PathBuf::from);
    let cargo_home = cargo_home.or(std::env::home_dir().map(|home| home.join(".cargo")));
    let sources = cargo_home.context("there is no home folder")?.join("registry/src");
    let remaps = shell.read_dir(sources).unwrap_or_default().into_iter();
    let remaps = remaps.map(|path| format!("--remap-path-prefix={}=crates", path.display()));
    let flags: Vec<String> = remaps.chain(["-Ctarget-feature=+simd128".into()]).collect();
    Ok(tools::cargo_for(shell, WASM)?
        .args([subcommand, "--locked", "--package", "profmill-wasm", "--profile", "wasm"])
        .args(["--target", WASM, "--target-dir"])
        .arg(target_dir().join("cross"))
        .env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f")))
}

fn build_modules(shell: &Shell) -> Result<()> {
    wasm_cargo(shell, "build")?.args(["--package", "profmill-wasm-reports"]).run()?;
    for (built, name) in MODULES {
        let module = target_dir().join("cross").join(WASM).join("wasm").join(built);
        let bindgen = "run --quiet --locked --bin profmill-bindgen --".split(' ');
        cmd!(shell, "cargo {bindgen...} {module} wasm/package/dist {name}").run()?;
    }
    declarations::write(shell)?;
    Ok(shell.copy_file("LICENSE", "wasm/package/dist")?)
}

fn install_packages(shell: &Shell) -> Result<()> {
    let (lock, stamp) = (shell.read_file("web/package-lock.json")?, "web/node_modules/.installed");
    if shell.read_file(stamp).is_ok_and(|installed| installed == lock) {
        return Ok(());
    }
    npm(shell)?.args(["ci", "--no-audit", "--no-fund", "--ignore-scripts"]).run()?;
    Ok(shell.write_file(stamp, lock)?)
}

/// npm in `web/`: the machine's if its Node is new enough for Vite, or else conda-forge's.
fn npm(shell: &Shell) -> Result<Cmd<'_>> {
    let is_new_enough = "const [a, b] = process.versions.node.split('.').map(Number);
        process.exit(a > 22 || (a == 22 && b >= 13) || (a == 20 && b >= 19) ? 0 : 1)";
    let mut path = Vec::from_iter(std::env::split_paths(&shell.var_os("PATH").unwrap_or_default()));
    if cmd!(shell, "node -e {is_new_enough}").read().is_err() {
        path.insert(0, tools::conda(shell, "node", &["nodejs=22"])?.join("bin"));
    }
    let web = root().join("web");
    Ok(cmd!(shell, "npm --prefix {web}").env("PATH", std::env::join_paths(path)?))
}
