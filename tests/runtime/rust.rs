//! Rust programs, with the flags of `profmill flags rustc`.

use std::fs;
use std::process::Command;

use object::Object;
use profmill_tests::{Sandbox, tools_dir};

use crate::counts::Counts;
use crate::equality::build_rust;
use crate::naming::hex;
use crate::program::{Project, source, succeed};
use crate::tools;

fn coverage_flags() -> Vec<String> {
    [vec!["-Cinstrument-coverage".into()], tools::flags(&["rustc"])].concat()
}

fn halvings(project: &Project) -> u64 {
    let counts = project.take_counts();
    counts.of(counts.functions.keys().find(|name| name.contains("Halve")).unwrap())
}

/// As `docs/runtime.md` has it.
#[test]
fn cargo_links_the_runtime() {
    let project = Project::new(22, &[]);
    let [main, library] = ["collatz.rs", "steps.rs"].map(source);
    let manifest = format!(
        "package = {{ name = 'steps', edition = '2021' }}\nworkspace = {{}}\nlib.path = {library:?}\n\
         bin = [{{ name = 'main', path = {main:?} }}]\nprofile.release.lto = true\n"
    );
    fs::write(project.path("Cargo.toml"), manifest).unwrap();
    let mut cargo = Command::new("cargo");
    cargo.args(["build", "--quiet", "--release", "--target-dir", "target"]);
    cargo.env("RUSTFLAGS", coverage_flags().join(" "));
    succeed(cargo.env_remove("CARGO_ENCODED_RUSTFLAGS").current_dir(project.path(".")));
    succeed(&mut project.command("target/release/main", "%c%p"));
    assert_eq!(halvings(&project), 70);
}

#[test]
fn every_way_of_linking_gets_this_runtime_alone() {
    let project = Project::new(22, &[]);
    for linker in ["-Clink-arg=-fuse-ld=bfd", "-Clink-arg=-fuse-ld=lld"] {
        for library in ["-Ctarget-feature=+crt-static", "-Cprefer-dynamic=no"] {
            build_rust(&project, &[coverage_flags(), vec![linker.into(), library.into()]].concat());
            // compiler-rt cannot count continuously without a flag.
            for pattern in ["%m", "%m%c"] {
                succeed(&mut project.command("main", pattern));
                assert_eq!(halvings(&project), 70, "{linker} {library} {pattern}");
            }
        }
    }
}

#[test]
fn doc_tests_link_and_a_crate_without_tests_leaves_a_profile() {
    let (sandbox, flags) = (Sandbox::default(), coverage_flags().join(" "));
    sandbox.run(&format!(
        r#"mkdir src; printf 'package.name = "a"\nworkspace = {{}}\n' > Cargo.toml
        printf '/// ```\n/// a::documented();\n/// ```\npub fn documented() {{}}\n' > src/lib.rs
        unset CARGO_ENCODED_RUSTFLAGS; export RUSTFLAGS='{flags}' CARGO_TARGET_DIR=target
        LLVM_PROFILE_FILE=$PWD/unit/%p.profraw cargo test --quiet --lib
        LLVM_PROFILE_FILE=$PWD/plain/%p.profraw cargo test --quiet --doc
        LLVM_PROFILE_FILE=$PWD/doc/%c%p.profraw RUSTDOCFLAGS=$RUSTFLAGS cargo test --quiet --doc"#
    ));
    let doc = Counts::read(22, &sandbox.path("doc"));
    assert_eq!(doc.of(doc.functions.keys().find(|name| name.contains("documented")).unwrap()), 1);
    let shown = sandbox.run("llvm-profdata-22 show --binary-ids unit/*").stdout;
    assert!(shown.contains("Total functions: 0") && shown.contains("Binary IDs"), "{shown}");
}

#[test]
fn windows_gnu_programs_count_and_carry_their_build_id() {
    let (sandbox, target) = (Sandbox::default(), "x86_64-pc-windows-gnu");
    let flags = tools::flags(&["rustc", "--target", target]).join(" ");
    let (usr, wine) = (tools_dir().join("rust-windows-gnu/usr"), tools::wine());
    sandbox.write("main.rs", "fn tick() {}\nfn main() {\n    (0..3).for_each(|_| tick());\n}\n");
    let lld = "-Clinker=clang-22 -Clink-arg=--target=x86_64-w64-mingw32 -Clink-arg=-fuse-ld=lld-22";
    for how in ["-Cprofile-generate".into(), format!("-Cinstrument-coverage {lld}")] {
        sandbox.run(&format!(
            "LD_LIBRARY_PATH={usr:?}/lib/x86_64-linux-gnu RUSTC_BOOTSTRAP=1 {usr:?}/bin/rustc \
                 --sysroot {usr:?} --target {target} {how} {flags} main.rs
             rm -rf out; LLVM_PROFILE_FILE=out/%b {wine:?} main.exe"
        ));
        let binary = sandbox.read("main.exe");
        let id = object::File::parse(&*binary).unwrap().pdb_info().unwrap().unwrap().guid();
        let counts = Counts::read(14, &sandbox.path("out").join(hex(&id)));
        assert_eq!(
            counts.of(counts.functions.keys().find(|name| name.contains("4tick")).unwrap()),
            3
        );
    }
    let lcov = "llvm-profdata-14 merge out -o sum; llvm-cov-14 export -format=lcov main.exe -instr-profile=sum";
    assert!(sandbox.run(lcov).stdout.contains("DA:1,3\n"));
}
