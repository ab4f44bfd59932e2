//! The package that `cargo xtask dist` makes, unoptimized.
//! Its command is the only one with wasmtime, so WebAssembly programs are tested here too.

mod installation;
mod installers;
mod systems;
mod wasm;

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use profmill_tests::{Sandbox, root, target_dir};

static PACKAGE: LazyLock<PathBuf> = LazyLock::new(|| {
    // This builds the command too, so it must not run at the same time.
    let sandbox = Sandbox::default();
    let mut dist = Command::new(env!("CARGO"));
    let dist = dist.args(["xtask", "dist", "--unoptimized"]).current_dir(root()).output().unwrap();
    assert!(dist.status.success(), "{}", String::from_utf8_lossy(&dist.stderr));
    drop(sandbox);
    target_dir().join("dist/unoptimized")
});

/// A sandbox in which `. use` puts the package in `prefix` first on the `PATH`.
fn sandbox_with(prefix: &str) -> Sandbox {
    let sandbox = Sandbox::default();
    let (built, cache) = (PACKAGE.display(), sandbox.path("cache"));
    let settings = format!("BUILT='{built}' PREFIX=\"{prefix}\" XDG_CACHE_HOME={cache:?}");
    sandbox.write("use", format!("{settings}\nexport XDG_CACHE_HOME PATH=\"$PREFIX/bin:$PATH\""));
    sandbox
}
