//! A WebAssembly program, run to its profile by `profmill run` and by Node. LLVM's own runtime is
//! not packaged for wasm32, so both sides have ours.

use anyhow::{Result, ensure};
use profmill_tests::{root, target_dir};
use xshell::cmd;

use super::race::{Bench, Case};
use crate::{runtime, tools};

const NAME: &str = "run a small wasm module, against Node";

pub fn run(bench: &Bench) -> Result<()> {
    if !bench.wants(NAME) {
        return Ok(());
    }
    let (shell, profmill) = (bench.shell, &bench.profmill);
    let at_root = shell.push_dir(root());
    tools::debian(shell, &runtime::WASI_PACKAGES)?;
    runtime::build_for_wasm(shell)?;
    drop(at_root);
    let _inside = shell.push_dir(shell.create_dir("wasm")?);
    shell.copy_file(root().join("tests/programs/run_wasi.mjs"), ".")?;
    shell.copy_file(target_dir().join("lib/profmill_capture.mjs"), ".")?;
    let flags = cmd!(shell, "{profmill} flags clang --target wasm32-wasi").read()?;
    let sources = ["work.c", "library.c"].map(|it| root().join("tests/runtime/programs").join(it));
    cmd!(shell, "clang-22 -w -O2 --target=wasm32-wasi -fprofile-generate {sources...} -o m.wasm")
        .args(flags.split_whitespace())
        .run()?;
    let case = Case {
        name: NAME,
        // Most of so small a job is the engine's own start and compiling.
        target: None,
        ours: "profmill run m.wasm -o ours.profraw".into(),
        peers: vec!["node run_wasi.mjs m.wasm".into()],
        inputs: &["m.wasm"],
    };
    bench.race(&case, |shell| {
        let [ours, peer] = ["ours.profraw", "node.profraw"].map(|it| shell.read_binary_file(it));
        ensure!(ours? == peer?, "ours.profraw and node.profraw");
        Ok("same bytes")
    })
}
