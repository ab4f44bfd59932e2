//! The programs that these tests run.

use std::process::Command;
use std::sync::Once;

use profmill_tests::{COMMAND_FOLDER_VARIABLE, command_folder, root, tools_dir};

use crate::program::succeed;

fn tool(name: String) -> Command {
    // conda-forge's clang 18 finds its C library only from where it really is.
    Command::new(tools_dir().join("bin").join(&name).read_link().unwrap_or(name.into()))
}

pub fn clang(llvm: u32) -> Command {
    tool(format!("clang-{llvm}"))
}

pub fn profdata(llvm: u32) -> Command {
    tool(format!("llvm-profdata-{llvm}"))
}

pub fn profmill() -> Command {
    Command::new(command_folder().join("profmill"))
}

/// Debian's Wine fails to start whenever the kernel happens to put its heap at an address that
/// Windows reserves, so addresses are not randomized.
pub fn wine() -> Command {
    let mut wine = Command::new("setarch");
    wine.args(["--addr-no-randomize", "wine"]).envs(profmill_tests::wine_settings());
    wine
}

/// What `profmill flags` prints, with the runtime built from this checkout.
pub fn flags(arguments: &[&str]) -> Vec<String> {
    static BUILD: Once = Once::new();
    BUILD.call_once(|| {
        // Another platform's command comes with its runtime.
        if std::env::var_os(COMMAND_FOLDER_VARIABLE).is_some() {
            return;
        }
        let mut build = Command::new(env!("CARGO"));
        let build =
            build.args(["xtask", "runtime", "--windows"]).current_dir(root()).output().unwrap();
        assert!(build.status.success(), "{}", String::from_utf8_lossy(&build.stderr));
    });
    let line = succeed(profmill().arg("flags").args(arguments).env_remove("PROFMILL_PREFIX"));
    assert_eq!(line.lines().count(), 1);
    line.split_whitespace().map(String::from).collect()
}
