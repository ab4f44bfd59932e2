//! What the test suites and `xtask` share.

pub mod mapping_writer;
pub mod raw_writer;
mod records;
mod sandbox;
pub mod seeded_edits;
pub mod servers;
pub mod stored_record;
pub mod times;

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

pub use records::comparable;
pub use sandbox::{Outcome, Sandbox};

/// Holds the rest of a script to 2.5 GB of address space, of which the command's allocator reserves
/// one at its start, and to 30 s of CPU. Each thread costs address space, so there are few.
pub const CAPS: &str = "ulimit -v 2500000 -t 30
    export MALLOC_ARENA_MAX=2 PROFMILL_NUM_THREADS=2 RAYON_NUM_THREADS=2 TOKIO_WORKER_THREADS=2";

/// Runs the calling test again in a process of its own under [`CAPS`], and `test` only there.
pub fn under_caps(test: impl FnOnce()) {
    if std::env::var_os("UNDER_CAPS").is_some() {
        return test();
    }
    let name = std::thread::current().name().expect("a test's thread").to_owned();
    let mut command = std::process::Command::new("bash");
    command.args(["-ec", &format!("{CAPS}; UNDER_CAPS=1 exec \"$0\" --exact {name}")]);
    let output = command.arg(std::env::current_exe().expect("a path")).output().expect("bash runs");
    let [stdout, stderr] =
        [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text));
    assert!(stdout.contains("ok. 1 passed"), "{}\n{stdout}{stderr}", output.status);
}

/// The root of the checkout.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("the crate is in the workspace")
}

/// The variables by which cargo describes a package to its program. A cargo that inherits them
/// takes ring's build script for stale, and rebuilds all that depends on it.
pub fn package_variables() -> Vec<String> {
    let names = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    names
        .filter(|name| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_"))
        .collect()
}

/// Brings the workspace's program `name` in `target/debug` up to date.
pub fn build_program(name: &str) {
    let mut cargo = std::process::Command::new(env!("CARGO"));
    for variable in package_variables() {
        cargo.env_remove(variable);
    }
    // With the whole workspace's features, it shares every library with the tests and `xtask`.
    cargo.args(["build", "--quiet", "--workspace", "--bin", name]).current_dir(root());
    assert!(cargo.status().expect("cargo runs").success(), "{name} does not build");
}

/// Where cargo builds.
pub fn target_dir() -> PathBuf {
    root().join(std::env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()))
}

/// Names the folder of another platform's `profmill`, which the suites then run.
pub const COMMAND_FOLDER_VARIABLE: &str = "PROFMILL_COMMAND_FOLDER";

/// The folder of the `profmill` that is being tested, which is up to date.
pub fn command_folder() -> &'static Path {
    static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
        std::env::var_os(COMMAND_FOLDER_VARIABLE).map(PathBuf::from).unwrap_or_else(|| {
            // Cargo builds another package's binary for no test, so it could be stale.
            build_program("profmill");
            target_dir().join("debug")
        })
    });
    &FOLDER
}

/// Where `cargo xtask` puts the tools that it keeps to this checkout.
pub fn tools_dir() -> PathBuf {
    target_dir().join("tools")
}

/// The environment that keeps Wine quiet, and its files in this checkout.
pub fn wine_settings() -> [(&'static str, PathBuf); 3] {
    [
        ("WINEPREFIX", tools_dir().join("wine")),
        ("WINEDEBUG", "-all".into()),
        // Without these, it offers to download .NET and a browser, and adds menu entries.
        ("WINEDLLOVERRIDES", "mscoree,mshtml,winemenubuilder.exe=".into()),
    ]
}
