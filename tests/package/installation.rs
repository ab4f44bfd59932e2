use std::process::Command;

use profmill_tests::servers::{Server, http};
use profmill_tests::{Sandbox, root};

use crate::sandbox_with;

const PREFIX: &str = "my tools, 2nd [copy]/profmill";

pub fn unpacked() -> Sandbox {
    let sandbox = sandbox_with(&format!("$PWD/{PREFIX}"));
    let archive = format!("profmill-{}-x86_64-linux.tar.gz", env!("CARGO_PKG_VERSION"));
    sandbox.run(&format!(
        r#". ./use; mkdir "${{PREFIX%/*}}"; tar -xf "$BUILT"/{archive} -C "${{PREFIX%/*}}""#
    ));
    sandbox
}

/// Runs `script` with an empty folder mounted over the checkout.
fn without_checkout(sandbox: &Sandbox, script: &str) -> Command {
    let hide = format!("mount -t tmpfs none '{}'", root().display());
    let mut command = sandbox.command(r#"exec unshare -rm bash -e -o pipefail -c "$SCRIPT""#);
    command.env("SCRIPT", format!("{hide}; . ./use\n{script}"));
    command
}

#[test]
fn every_part_works_without_the_checkout() {
    let sandbox = unpacked();
    sandbox.run(r#"cp "$PROGRAMS"/{words.rs,../runtime/programs/{work.c,library.c}} ."#);
    let server = Server::profmill(&mut without_checkout(&sandbox, r#"exec profmill serve "$@""#));
    let page = http().get(&server.url).call().unwrap().into_body().read_to_string().unwrap();
    assert!(page.contains("<script"), "{page}");

    let script = r#"set -x
        export LLVM_PROFILE_FILE=runs/%p.profraw
        clang-22 -fprofile-generate -c -emit-llvm work.c library.c
        clang-22 -fprofile-generate work.c library.c $(profmill flags clang) -o native
        LLVM_PROFILE_VERBOSE=1 ./native 2>&1 | grep 'profmill: profiling'
        profmill jit --lli lli-22 work.bc library.bc
        clang-22 -w --target=wasm32-wasi -fprofile-generate work.c library.c \
            $(profmill flags clang --target wasm32-wasi) -o module.wasm
        profmill run module.wasm
        "$PREFIX/llvm-bin/llvm-profdata" merge runs -o merged
        profmill show merged --function library_work --counts | grep -F '[2700]'
        profmill top merged; profmill diff merged runs; profmill overlap merged merged
        profmill check merged --against runs --min-match 100
        profmill upload runs --label project=work --journal .
        profmill builds; profmill download --label project=work -o downloaded
        cmp merged downloaded

        rustc -Cinstrument-coverage $(profmill flags rustc) words.rs
        LLVM_PROFILE_VERBOSE=1 LLVM_PROFILE_FILE=words.profraw ./words 2>&1 | grep 'profmill: profiling'
        profmill flags hip; profmill flags clang --target x86_64-w64-mingw32

        cd "$PREFIX"
        test "$(ls bin | xargs)" = "cargo-profmill profmill"
        ls LICENSE include/profmill_rt.h lib/profmill_{device.c,capture.mjs} llvm-bin/llvm-cov \
            viewer/index.html npm/profmill-*.tgz share/completions/{_profmill,profmill.fish}
        . share/completions/profmill.bash
        COMP_WORDS=(profmill mer) COMP_CWORD=1; _profmill profmill mer profmill
        test "$COMPREPLY" = merge"#;
    let output = without_checkout(&sandbox, script).env("PROFMILL_URL", &server.url).output();
    let output = output.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

#[test]
fn a_command_built_with_rust_alone_says_how_to_get_the_rest() {
    let sandbox = sandbox_with("nowhere");
    // The package's build has put its own command in this one's place.
    sandbox.run(&format!(
        "cd '{}'; unset ${{!CARGO_PKG_@}} ${{!CARGO_MANIFEST_@}}
         cargo build --quiet --package profmill --package profmill-lambda",
        root().display()
    ));
    sandbox.run("mkdir bin; cp \"$(command -v profmill)\" bin");
    for (command, advice) in [
        ("run module.wasm", "--features wasmtime"),
        ("flags clang", "`cargo xtask runtime`"),
        ("flags rustc --target wasm32-wasip1", "`cargo xtask runtime --wasm`"),
        ("jit program.bc", "`cargo xtask runtime`"),
    ] {
        let outcome = sandbox.fails(&format!("bin/profmill {command}"), &[advice]);
        assert_eq!(outcome.stderr.lines().count(), 1);
    }
}
