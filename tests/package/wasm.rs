//! WebAssembly programs, under `profmill run` and in Node.

use std::fs;

use profmill_analyzer::Function;
use profmill_tests::{Outcome, Sandbox, comparable, root, target_dir};

use crate::sandbox_with;

/// Debian's wasi-libc lies under the older name of `wasm32-wasip1`.
const SET_UP: &str = r#". ./use
    cp "$PROGRAMS"/{endings.c,shapes.cpp,many_values.c,run_wasi.mjs,../runtime/programs/{work.c,library.c,*.rs}} .
    cp "$PREFIX/lib/profmill_capture.mjs" .
    wasi() { clang-22 "$@" -w --target=wasm32-wasi $(profmill flags clang --target wasm32-wasi) -o m.wasm; }
    node() { command node --no-warnings "$@"; }
"#;

struct Project(Sandbox);

impl Project {
    fn new(build: &str) -> Self {
        let project = Self(sandbox_with("$BUILT/profmill"));
        project.run(build);
        project
    }

    fn endings() -> Self {
        Self::new("wasi -fprofile-instr-generate endings.c library.c")
    }

    #[track_caller]
    fn run(&self, script: &str) -> Outcome {
        self.0.run(&format!("{SET_UP}{script}"))
    }

    fn try_run(&self, script: &str) -> Outcome {
        self.0.try_run(&format!("{SET_UP}{script}"))
    }

    /// As LLVM reads them. On WebAssembly, a `main` with parameters gets another name.
    fn records(&self, file: &str) -> Vec<Function> {
        self.0.run(&format!(
            "llvm-profdata-22 merge --text {file} -o - | sed s/^__main_argc_argv$/main/ > text"
        ));
        comparable(self.0.profile("text").profile)
    }

    fn calls(&self, file: &str, part_of_name: &str) -> u64 {
        let shown = self.0.run(&format!("llvm-profdata-22 show {file} --function {part_of_name}"));
        let count = shown.stdout.lines().find_map(|line| line.strip_prefix("    Function count: "));
        count.unwrap().parse().unwrap()
    }
}

#[test]
fn a_module_counts_as_its_native_build_does() {
    for flags in [
        "-fprofile-instr-generate -fcoverage-mapping -fcoverage-mcdc work.c library.c",
        "-fprofile-instr-generate -O2 -mllvm -enable-single-byte-coverage work.c library.c",
        "-fprofile-generate work.c library.c",
        "-fprofile-generate many_values.c",
    ] {
        let project = Project::new(&format!(
            "wasi {flags}; profmill run m.wasm -o wasm.profraw -- word; node run_wasi.mjs m.wasm word
             cmp wasm.profraw node.profraw; profmill show wasm.profraw
             clang-22 {flags} $(profmill flags clang); LLVM_PROFILE_FILE=native.profraw ./a.out word"
        ));
        assert_eq!(project.records("wasm.profraw"), project.records("native.profraw"), "{flags}");
    }
}

#[test]
fn virtual_calls_keep_the_names_of_their_vtables() {
    let project = Project::new(
        "wasi --driver-mode=g++ -fno-exceptions -fprofile-generate shapes.cpp \
             -mllvm -enable-vtable-value-profiling
         profmill run m.wasm -o out -- 30",
    );
    for reader in ["llvm-profdata-22", "profmill"] {
        let text = project.run(&format!("{reader} merge --text --keep-vtable-symbols out -o -"));
        assert!(text.stdout.contains("_ZTV6Square:20\n_ZTV6Circle:10\n"), "{}", text.stdout);
    }
}

#[test]
fn every_ending_leaves_the_profile_and_its_status() {
    let project = Project::endings();
    let run = "profmill run m.wasm -o out";
    for (script, status, message) in [
        (format!("{run} -- return"), 3, ""),
        (format!("{run} -- exit"), 200, ""),
        (format!("{run} -- abort"), 134, "in abort"),
        (format!("{run} -- overflow"), 134, "in descend"),
        (format!("{run} --max-memory 8 -- hoard"), 134, "more than 8 MiB"),
        (format!("{run} --timeout 1.5 -- spin"), 124, "timed out"),
        (format!("{run} --timeout 1.5 -- sleep"), 124, "timed out"),
        (format!("mkfifo idle; {run} --timeout 1.5 -- read 0<>idle"), 124, "timed out"),
        (
            format!(
                "{run} --dir . --timeout 60 -- spin &
                 timeout 60 sh -c 'until test -e spinning; do sleep 0.1; done'; kill $!; wait $!"
            ),
            130,
            "interrupted",
        ),
    ] {
        let outcome = project.try_run(&format!("rm -f out; {script}"));
        assert_eq!(outcome.code, Some(status), "{script}: {}", outcome.stderr);
        outcome.says(&[message]);
        let exits = message.is_empty();
        assert_eq!(outcome.stdout, if exits { "exit handler\n" } else { "" });
        let calls = ["first", "tick", "last"].map(|name| project.calls("out", name));
        assert_eq!(calls, [1, 7, exits.into()], "{script}");
    }
}

#[test]
fn node_takes_the_same_profile_as_the_docs_say() {
    let [docs, script] = ["docs/wasm.md", "tests/programs/run_wasi.mjs"]
        .map(|file| fs::read_to_string(root().join(file)).unwrap());
    assert!(docs.contains(&script));
    let project = Project::endings();
    for (how, status) in [("exit", 200), ("abort", 1), ("overflow", 1)] {
        assert_eq!(project.try_run(&format!("node run_wasi.mjs m.wasm {how}")).code, Some(status));
        project.run(&format!("profmill run m.wasm -o out -- {how} || true; cmp out node.profraw"));
    }
}

#[test]
fn a_module_reaches_only_what_it_is_granted() {
    let project = Project::endings();
    project.run("mkdir granted");
    for (arguments, status) in [
        ("-- open made", 1),
        ("--dir granted::/data -- open /data/../made", 1),
        ("--dir granted::/data -- open /data/made", 0),
        ("-- variable PATH", 1),
        ("--env PATH -- variable PATH", 0),
        ("--env NEW=1 -- variable NEW", 0),
    ] {
        let outcome = project.try_run(&format!("profmill run m.wasm {arguments}"));
        assert_eq!(outcome.code, Some(status), "{arguments}");
    }
    project.run("test -e granted/made -a ! -e made; profmill merge default_*.profraw -o all");
    assert_eq!(project.calls("all", "tick"), 6 * 7);
}

#[test]
fn a_library_of_any_clang_is_invoked() {
    for release in [14, 19, 22, 23] {
        let project = Project::new(&format!(
            "clang-{release} --target=wasm32 -fprofile-instr-generate -c library.c
             clang-22 --target=wasm32 -nostdlib -Wl,--no-entry,--export=library_work library.o \
                 $(profmill flags clang --target wasm32) -o m.wasm"
        ));
        let run = "LLVM_PROFILE_FILE=runs/%4m%c.raw profmill run m.wasm --invoke library_work --";
        assert_eq!(project.run(&format!("{run} -3; {run} 5; {run} 8")).stdout, "-8\n16\n4\n");
        project.run("profmill merge --llvm 22 runs -o all");
        assert_eq!(["halve", "triple"].map(|name| project.calls("all", name)), [1, 2]);
    }
}

#[test]
fn a_closed_pipe_is_no_trap_and_loses_no_profile() {
    let project = Project::endings();
    project.run(
        "mv m.wasm command.wasm
         wasi -fprofile-instr-generate library.c -mexec-model=reactor -Wl,--export=library_work",
    );
    for (line, status, function) in [
        ("run command.wasm -o out -- return", 3, "last"),
        ("run m.wasm -o out --invoke library_work -- 8", 0, "halve"),
        ("flags clang", 0, "halve"),
    ] {
        let mut command = project.0.command(&format!(". ./use; profmill {line}"));
        let output = command.stdout(std::io::pipe().unwrap().1).output().unwrap();
        assert_eq!((output.status.code(), &*output.stderr), (Some(status), &[][..]), "{line}");
        assert_eq!(project.calls("out", function), 1);
    }
}

#[test]
fn captures_repeat_in_bounded_memory_and_follow_a_reset() {
    let project = Project::new(
        "wasi -fprofile-instr-generate library.c -mexec-model=reactor \
             -Wl,--export=library_work,--export=__llvm_profile_reset_counters",
    );
    let script = r#"import fs from "node:fs";
        import { capture } from "./profmill_capture.mjs";
        const { exports } = (await WebAssembly.instantiate(fs.readFileSync("m.wasm"))).instance;
        exports._initialize();
        const sizes = new Set();
        for (let round = 0; round < 100; round++) {
          if (round == 90) exports.__llvm_profile_reset_counters();
          exports.library_work(round);
          fs.writeFileSync("out", capture(exports));
          sizes.add(exports.memory.buffer.byteLength);
        }
        console.log(sizes.size);"#;
    project.0.write("repeat.mjs", script);
    assert_eq!(project.run("node repeat.mjs").stdout, "1\n");
    assert_eq!(project.calls("out", "library_work"), 10);
}

#[test]
fn what_cannot_run_is_refused_before_it_starts() {
    let project = Project::endings();
    project.run("clang-22 -w --target=wasm32-wasi endings.c library.c -o plain.wasm");
    for (arguments, expected) in [
        ("endings.c", "endings.c: it is not a WebAssembly module"),
        ("plain.wasm", "plain.wasm: it does not export __profmill_capture"),
        ("m.wasm --invoke other", "no function other; --invoke takes _start"),
        ("m.wasm --dir missing", "--dir missing"),
        ("m.wasm --max-memory 0", "it did not start"),
        ("m.wasm -o endings.c/out", "cannot make endings.c"),
        ("m.wasm -o %h", "does not fill in %h"),
    ] {
        let outcome = project.0.fails(&format!(". ./use; profmill run {arguments}"), &[expected]);
        assert_eq!(outcome.stdout, "");
    }
    project.run("test -z \"$(find . -name '*.profraw' -o -name '.profmill-*')\"");
}

/// As `docs/wasm.md` has it.
#[test]
fn cargo_builds_a_rust_module() {
    let project = Project::new("");
    let manifest = "package = { name = 'steps', edition = '2021' }\nworkspace = {}\n\
        lib.path = 'steps.rs'\nbin = [{ name = 'main', path = 'collatz.rs' }]\n";
    project.0.write("Cargo.toml", manifest);
    for (flag, profile) in [("-Cinstrument-coverage", "debug"), ("-Cprofile-generate", "release")] {
        project.run(&format!(
            r#"target=wasm32-unknown-unknown; unset CARGO_ENCODED_RUSTFLAGS
            # Where `cargo xtask` puts a Rust for this target, if the usual one lacks it.
            PATH="{tools}/rust-$target/bin:$PATH"
            RUSTC_BOOTSTRAP=1 RUSTFLAGS="{flag} $(profmill flags rustc --target $target)" \
                cargo build --target $target --target-dir target {option}
            profmill run target/$target/{profile}/main.wasm --invoke main -o out -- 0 0"#,
            tools = profmill_tests::tools_dir().display(),
            option = if profile == "release" { "--release" } else { "" },
        ));
        project.run("llvm-profdata-22 show out --function Halve --counts | grep -E '[[ ]70\\b'");
    }
}

#[test]
fn the_analyzer_gives_the_native_bytes_under_wasmtime() {
    let project = Project::new(
        "for release in 14 22; do for kind in -fprofile-instr-generate -fprofile-generate; do
             clang-$release $kind work.c library.c
             for word in '' word; do LLVM_PROFILE_FILE=runs/%p ./a.out $word; done
             mkdir -p fixtures; cat runs/* > fixtures/$release$kind; rm -r runs
         done; done",
    );
    let public = std::env::var("PROFMILL_PUBLIC_PROFILES");
    let public = public.map(|it| format!("'{it}'/{{raw,indexed,text}}")).unwrap_or_default();
    let files = project.run(&format!("find fixtures {public} -type f")).stdout;
    let piece = |bytes: Vec<u8>| [&(bytes.len() as u32).to_le_bytes()[..], &bytes].concat();
    let input = files.lines().flat_map(|file| piece(project.0.read(file)));
    project.0.write("input", Vec::from_iter(input));
    let module = target_dir().join("cross/wasm32-unknown-unknown/wasm/examples/merge_each.wasm");
    project.run(&format!("profmill run {module:?} < input > output")).says(&["no counters"]);

    let output = project.0.read("output");
    let mut rest = &output[..];
    for file in files.lines() {
        project.0.run(&format!(". ./use; profmill merge '{file}' -o native"));
        rest = rest.strip_prefix(&*piece(project.0.read("native"))).expect(file);
    }
    assert!(rest.is_empty() && files.lines().count() >= 4);
}
