//! The real cargo-llvm-cov and grcov give the same reports with our tools as with LLVM's.

use profmill_tests::Sandbox;
use profmill_tests::servers::Server;

use super::{assert_same_text, built, sources};

fn project() -> Sandbox {
    let sandbox = sources();
    sandbox.write("Cargo.toml", "[package]\nname = \"words\"\nedition = \"2021\"\n[workspace]\n");
    sandbox.write(
        "src/lib.rs",
        "pub fn sign<T: PartialOrd + Default>(x: T) -> i8 {\n    if x < T::default() { -1 } else { 1 }\n}\n\
         pub fn unused() {}\n#[test]\nfn floats() {\n    assert_eq!(sign(-1.5), -1);\n}\n",
    );
    sandbox.write(
        "tests/whole.rs",
        "#[test]\nfn integers() {\n    assert_eq!(words::sign(2), 1);\n}\n",
    );
    sandbox.run("cp words.rs src/main.rs");
    sandbox
}

#[test]
fn cargo_llvm_cov() {
    let sandbox = project();
    let run = |tools: [&str; 2], arguments: &str| {
        let [cov, profdata] = tools;
        let clean = "unset CARGO_TARGET_DIR RUSTFLAGS";
        sandbox.run(&format!(
            "{clean}; LLVM_COV={cov} LLVM_PROFDATA={profdata} cargo-llvm-cov llvm-cov {arguments}"
        ))
    };
    let (theirs, ours) =
        (["llvm-cov-22", "llvm-profdata-22"], ["$PWD/as/llvm-cov", "$PWD/as/llvm-profdata"]);
    let table = run(ours, "").stdout;
    assert!(table.contains("lib.rs") && table.contains("TOTAL"), "{table}");
    for form in [
        "",
        "--lcov",
        "--text",
        "--text --show-instantiations",
        "--show-missing-lines",
        "--json",
        "--codecov",
    ] {
        let [theirs, ours] = [theirs, ours].map(|tools| run(tools, &format!("report {form}")));
        assert_eq!(ours.stdout, theirs.stdout, "{form}");
    }

    run(ours, "report --html");
    let page = sandbox.run(
        "cat target/llvm-cov/html/index.html target/llvm-cov/html/coverage/$PWD/src/lib.rs.html",
    );
    assert!(page.stdout.contains("words::sign") && page.stdout.contains("<mark>pub fn unused()"));
}

#[test]
fn grcov() {
    let sandbox = built("mkdir bin; rustc -Cinstrument-coverage words.rs", 22);
    sandbox.run("mv program bin; echo 'fn main() {}' > unrun.rs; rustc -Cinstrument-coverage unrun.rs -o bin/unrun");
    let [theirs, ours] = ["/usr/lib/llvm-22/bin", "$PWD/as"].map(|tools| {
        // Debian's grcov has no --llvm-path, and looks in rustc's sysroot.
        sandbox.write("rustc", "#!/bin/sh\nexec rustc --sysroot \"$PWD/sysroot\" \"$@\"\n");
        let script = format!(
            "host=sysroot/lib/rustlib/$(rustc --print host-tuple); mkdir -p $host; ln -sfn {tools} $host/bin
             chmod +x rustc; RUSTC=$PWD/rustc grcov runs --binary-path bin -t lcov | sort"
        );
        sandbox.run(&script).stdout
    });
    assert!(ours.contains("words.rs") && ours.contains("unrun.rs"), "{ours}");
    assert_eq!(ours, theirs);
}

#[test]
fn text_goes_to_a_folder_too() {
    let sandbox = super::c_program();
    let table = assert_same_text(&sandbox, "report program -instr-profile merged");
    let shown = sandbox.run(
        "as/llvm-cov show program -instr-profile merged -o out; cat out/coverage/$PWD/main.c.txt",
    );
    assert!(shown.stdout.contains("|static int walk(int n) {"));
    assert_eq!(sandbox.read("out/index.txt"), table.as_bytes());
    sandbox.fails("as/llvm-cov gcov main.gcda", &["not supported"]);
}

#[test]
fn four_shards_through_the_service() {
    let sandbox = super::c_program();
    let server = Server::profmill(&mut sandbox.command("exec profmill serve --store store"));
    sandbox.run(&format!(
        "export PROFMILL_URL={}; mkdir out; mv program out
         for shard in 1 2 3 4; do
           LLVM_PROFILE_FILE=shards/$shard/%p-%m.profraw out/program $((shard * 4))
           profmill upload shards/$shard --build run-1 --journal journal-$shard
         done
         profmill download run-1 --expect-uploads 4 -o coverage.profdata
         as/llvm-cov export coverage.profdata out -o ours.info
         llvm-profdata-22 merge shards -o theirs
         llvm-cov-22 export -format=lcov out/program -instr-profile theirs | cmp - ours.info
         profmill cov export coverage.profdata out --format lcov | grep -x FNDA:4,main",
        server.url
    ));
}
