//! The ways to get the package without unpacking it by hand.

use profmill_tests::root;

use crate::sandbox_with;

/// Copies a cargo project, and keeps the settings of the cargo that runs these tests from it.
const PROJECT: &str = r#"unset $(compgen -e | grep -E '^(CARGO_(TARGET|BUILD|ENCODED|PROFILE)|RUSTC_W|RUST(DOC)?FLAGS|NEXTEST)')
    cp -r "$PROGRAMS/tested/calc" .; mkdir calc/.git"#;

#[test]
fn pip_installs_the_command_and_the_runtime() {
    let sandbox = sandbox_with("$PWD/environment");
    sandbox.run(
        r#". ./use; /usr/bin/python3 -m venv --without-pip environment
        pip() { /usr/bin/python3 -m pip --python environment/bin/python "$@"; }
        pip install --no-index --find-links "$BUILT" profmill
        cp "$PROGRAMS"/../runtime/programs/{work,library}.c .
        clang-22 -fprofile-instr-generate -fcoverage-mapping work.c library.c $(profmill flags clang) -o app
        profmill flags clang | grep -F "$PREFIX/lib/"
        ./app; profmill cov report app default.profraw -o lcov.info
        grep -x FNDA:900,library_work lcov.info

        test "$(cargo profmill flags clang)" = "$(profmill flags clang)"
        status=0; cargo profmill merge missing -o out || status=$?; test $status = 1
        pip uninstall --yes profmill; test -z "$(find environment -iname '*profmill*')""#,
    );
}

#[test]
fn the_action_installs_a_checked_package_and_writes_a_summary() {
    let sandbox = sandbox_with("nowhere");
    let runner = format!(
        r#". ./use; export GITHUB_ACTION_PATH={:?} RUNNER_TEMP=$PWD/temp RUNNER_OS=Linux RUNNER_ARCH=X64
        export GITHUB_PATH=$PWD/path GITHUB_STEP_SUMMARY=$PWD/summary; mkdir -p temp"#,
        root()
    );
    let damaged = format!(
        r#"{runner}; mkdir damaged; cp "$BUILT"/*.sha256 damaged
        for sum in damaged/*.sha256; do echo other > "${{sum%.sha256}}"; done
        PACKAGES=file://$PWD/damaged "$GITHUB_ACTION_PATH/action/install""#
    );
    sandbox.fails(&damaged, &["did NOT match"]);
    assert!(!sandbox.path("path").exists());

    let job = format!(
        r#"{runner}; PACKAGES=file://$BUILT "$GITHUB_ACTION_PATH/action/install"
        PATH=$(cat path):$PATH; command -v profmill | grep -F "$RUNNER_TEMP"
        {PROJECT}; cd calc
        ARGUMENTS='--lib -o "all lines.info" --fail-under-lines 100' "$GITHUB_ACTION_PATH/action/test""#
    );
    sandbox.fails(&job, &["100"]);
    assert!(sandbox.path("calc/all lines.info").exists());
    assert!(String::from_utf8(sandbox.read("summary")).unwrap().contains("lib.rs"));
}

/// cargo-binstall itself is not run. Its templates are filled in as its `SUPPORT.md` says.
#[test]
fn the_templates_for_binstall_name_the_archive_and_each_program_in_it() {
    let sandbox = sandbox_with("nowhere");
    sandbox.run(&format!(
        "cd {:?}; cargo metadata --no-deps --format-version 1 > \"$OLDPWD/all\"",
        root()
    ));
    let all = sandbox.json("all");
    let package =
        all["packages"].as_array().unwrap().iter().find(|it| it["name"] == "profmill").unwrap();
    let template = |key: &str| package["metadata"]["binstall"][key].as_str().unwrap();
    let archive = template("pkg-url")
        .replace("{ repo }/releases/download/v{ version }", "$BUILT")
        .replace("{ version }", package["version"].as_str().unwrap())
        .replace("{ target-arch }", "x86_64")
        .replace("{ target-family }", "linux");
    let members = sandbox.run(&format!(r#". ./use; tar -tf "{archive}""#)).stdout;
    let programs =
        package["targets"].as_array().unwrap().iter().filter(|it| it["kind"][0] == "bin");
    let found = programs.map(|program| {
        let name = program["name"].as_str().unwrap();
        let path = template("bin-dir").replace("{ bin }{ binary-ext }", name);
        members.lines().any(|member| member == path)
    });
    assert_eq!(Vec::from_iter(found), [true, true]);
}
