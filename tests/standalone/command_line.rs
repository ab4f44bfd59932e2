//! The command as llvm-profdata's callers run it.

use profmill_tests::Sandbox;
use profmill_tests::mapping_writer::{Mapped, module};
use profmill_tests::servers::Server;

use crate::{function, raw};

fn two_runs() -> Sandbox {
    let sandbox = Sandbox::default();
    let run = |count| raw(0x5e, &[function("main", &[1, count]), function("unused", &[0])]);
    sandbox.write("runs/a.profraw", run(10));
    sandbox.write("runs/more/b c,ü.profraw", run(20));
    sandbox
}

#[test]
fn each_callers_spelling_gives_one_result() {
    let sandbox = two_runs();
    let (a, b) = ("runs/a.profraw", "runs/more/b c,ü.profraw");
    sandbox.write("list", format!("{a}\n{b}\n"));
    sandbox.write("saved-list", format!("\u{feff}# runs\r\n\r\n 1, {a} \r\n1,{b}"));
    sandbox.write("arguments", format!("\u{feff}-sparse -o out\r\n{a} \"{b}\"\r\n"));
    sandbox.write("runs/.DS_Store", "\0\0\0\x01Bud1");
    sandbox
        .run("profmill merge --sparse runs --output expected; cp $(which profmill) llvm-profdata");
    let expected = sandbox.profile("expected").profile.functions;
    assert_eq!(expected, [function("main", &[2, 30])]);
    for line in [
        "./llvm-profdata merge -sparse -f list -o out -failure-mode=all".to_owned(),
        "./llvm-profdata merge -f - -sparse -o out < list".to_owned(),
        "./llvm-profdata merge -o=out -sparse=true --input-files=saved-list".to_owned(),
        "./llvm-profdata merge -j=1 -sparse runs -output out".to_owned(),
        "./llvm-profdata merge --failure-mode=any --sparse --output=out --num-threads 3 -instr runs".to_owned(),
        "./llvm-profdata merge -j4 -sparse=false -text -binary -sparse=1 -o - runs > out".to_owned(),
        "./llvm-profdata merge @arguments".to_owned(),
        "PROFMILL_SPARSE=1 PROFMILL_LLVM= ./llvm-profdata merge runs -o out".to_owned(),
        format!("gzip < {a} | ./llvm-profdata merge -sparse - <(cat '{b}') -o out"),
        format!("./llvm-profdata merge {a} -o out; ./llvm-profdata merge -sparse out '{b}' -o out"),
    ] {
        sandbox.run(&format!("rm -f out; {line}; cmp out expected"));
    }
    sandbox
        .run("PROFMILL_SPARSE=1 profmill merge -sparse=false runs -o out")
        .says(&["2 functions"]);
}

#[test]
fn what_callers_parse() {
    let sandbox = two_runs();
    sandbox.run("profmill merge runs -o out");
    assert!(
        sandbox
            .run("profmill show -topn 1000 out")
            .stdout
            .contains("\nMaximum internal block count: 30\n")
    );
    let ids = sandbox.run("profmill show --binary-ids runs/a.profraw 2>&1").stdout;
    assert_eq!(ids.split_once("Binary IDs:").unwrap().1.trim(), "5e5e5e5e5e5e5e5e");
    sandbox.run("profmill show --json --function main out -o shown");
    let shown = sandbox.json("shown");
    assert_eq!(
        shown["functions"],
        serde_json::json!([{"name": "main", "hash": "0x0000000000000007", "counters": [2, 30]}])
    );
    assert_eq!((&shown["summary"]["total_count"], &shown["version"]), (&32.into(), &12.into()));
}

#[test]
fn what_is_not_supported_is_refused_by_name() {
    let sandbox = two_runs();
    for (line, name) in [
        ("merge runs -o out -memprof-version=3", "--memprof-version"),
        ("merge runs -o out -frobnicate", "--frobnicate"),
        ("merge runs -o out --sparse=maybe", "maybe"),
        ("merge --weighted-input=0,runs -o out", "WEIGHT"),
        ("show --memory runs/a.profraw", "memory profiles"),
        ("show --show-format=yaml runs/a.profraw", "yaml"),
    ] {
        sandbox.fails(&format!("profmill {line}"), &[name]);
    }
    sandbox.write("utf16", b"r\0u\0n\0s\0");
    sandbox.fails("profmill merge -f utf16 -o out", &["UTF-16"]);
    sandbox
        .fails("echo 1.5,runs > list; profmill merge -f list -o out", &["list, line 1", "weight"]);
    sandbox.fails("echo @loop > loop; profmill merge @loop", &["nest"]);
    let bomb =
        "touch r0; for n in 1 2 3 4 5 6 7; do printf \"@r$((n - 1)) %.0s\" {1..99} > r$n; done";
    sandbox.fails(&format!("{bomb}; profmill merge @r7"), &["more than 10000 response files"]);
    sandbox.fails("profmill merge -o out -- @loop", &["@loop: No such file"]);
    assert!(!sandbox.path("out").exists());
}

#[test]
fn each_option_that_llvm_lacks_has_a_variable() {
    let help = Sandbox::default().run("profmill merge -h; profmill show -h").stdout;
    for name in
        ["LLVM", "REPORT", "QUIET", "MAX_REJECTED", "EXPECT_INPUTS", "DROP_CORRUPT_RECORDS", "JSON"]
    {
        assert!(help.contains(&format!("[env: PROFMILL_{name}=")), "{name}");
    }
}

#[test]
fn the_output_is_replaced_whole_or_not_at_all() {
    let sandbox = two_runs();
    sandbox.write("large", (0..200).map(|n| format!("f{n}\n1\n1\n1\n")).collect::<String>());
    sandbox.run("echo earlier > real; chmod 640 real; ln -s real link");
    sandbox
        .fails("trap '' XFSZ; ulimit -f 1; profmill merge large -o link", &["cannot write link"]);
    sandbox.fails(
        "profmill merge runs -o link --report missing/report.json",
        &["cannot write missing"],
    );
    sandbox.fails("profmill merge real -o out --report real", &["would overwrite"]);
    sandbox.fails("profmill show real -o link", &["would overwrite"]);
    assert_eq!(sandbox.read("real"), b"earlier\n");
    assert_eq!(
        sandbox.run("profmill merge runs -o link; stat -c '%a %F' real; readlink link").stdout,
        "640 regular file\nreal\n"
    );
    assert_eq!(sandbox.profile("real").profile.functions.len(), 2);
    assert_eq!(sandbox.run("ls -A").stdout, "large\nlink\nreal\nruns\n");
    sandbox.run("mkfifo pipe; cat pipe > copy & profmill merge runs -o pipe; wait; test -p pipe; cmp copy real");
}

#[test]
fn a_closed_pipe_is_no_error() {
    let sandbox = Sandbox::default();
    sandbox.write("text", (0..20_000).map(|n| format!("f{n}\n1\n1\n1\n")).collect::<String>());
    sandbox.write("samples", "main:1:1\n 1: 1\n");
    sandbox.run("profmill merge text -o indexed");
    let one_region = vec![1, 1, 0, 1, 1, 1, 1, 0, 2];
    let function = Mapped { name: "f1".into(), hash: 1, words: one_region };
    sandbox.write("program", module(7, &[".", "text"], &[function]));
    let server = Server::profmill(&mut sandbox.command("exec profmill serve"));
    let closed = || std::io::pipe().unwrap().1;
    for line in [
        "--help",
        "merge text",
        "merge --text indexed",
        "merge --json text -o out",
        "merge --dump-input-file-list text",
        "merge --sample samples",
        "show --all-functions text",
        "show --all-functions indexed",
        "show --all-functions --json indexed",
        "show --sample samples",
        "overlap text indexed",
        "top text",
        "diff text indexed",
        "check text --against indexed",
        "cov report program indexed",
        "cov export program indexed",
        "cov show program indexed",
        "times $PROGRAMS/../stored/app-v1.proftimes",
        "completions bash",
        "upload text --build app --journal .",
        "builds",
        "builds app",
        "download app",
    ] {
        let mut command = sandbox.command(&format!("profmill {line}"));
        command.envs([("PROFMILL_URL", &*server.url), ("NO_PROXY", "127.0.0.1")]);
        command.env_remove("ACTIONS_ID_TOKEN_REQUEST_URL");
        assert!(command.stdout(closed()).stderr(closed()).status().unwrap().success(), "{line}");
    }
    assert_eq!(sandbox.read("out"), sandbox.read("indexed"), "success, but no output");
}

#[test]
fn a_hundred_thousand_inputs_on_any_number_of_threads() {
    let sandbox = two_runs();
    sandbox.write("list", "runs/a.profraw\n".repeat(100_000));
    sandbox.run(
        "profmill merge -f list -j 1 -o one; profmill merge -f list -j 7 -o seven; cmp one seven",
    );
    assert_eq!(
        sandbox
            .profile("one")
            .profile
            .functions
            .iter()
            .map(|function| function.total())
            .sum::<u128>(),
        1_100_000
    );
}

#[test]
fn under_llvms_names_scripts_find_a_version() {
    let sandbox = Sandbox::default();
    for line in ["llvm-cov --version", "llvm-cov export -version", "llvm-profdata --version"] {
        let script =
            format!("ln -sf \"$(which profmill)\" {}; ./{line}", line.split(' ').next().unwrap());
        let version = sandbox.run(&script).stdout;
        assert!(
            version.starts_with("LLVM version 22.1.0\n") && version.contains("profmill"),
            "{version}"
        );
    }
}

#[test]
fn a_merge_of_runs_from_before_and_after_an_edit_says_so() {
    let sandbox = Sandbox::default();
    let version = |hash, count| profmill_analyzer::Function { hash, ..function("parse", &[count]) };
    sandbox.write("before", raw(1, &[function("main", &[1]), version(1, 5)]));
    sandbox.write("after", raw(2, &[function("main", &[1]), version(2, 5)]));
    sandbox.write("unused", raw(3, &[version(0, 0)]));
    sandbox.write("namesakes", raw(4, &[version(1, 5), version(2, 5)]));
    let merge = |inputs| sandbox.run(&format!("profmill merge {inputs} -o out"));
    merge("before after").says(&["1 function ran in more than one version (parse)", "an edit"]);
    for inputs in ["before before", "before unused", "namesakes", "before after -q"] {
        assert!(!merge(inputs).stderr.contains("an edit"), "{inputs}");
    }
}
