//! What only Windows has, with the command under Wine. There `Z:` is this machine's root.

use profmill_analyzer::{Function, Name, Profile};
use profmill_tests::Sandbox;
use profmill_tests::mapping_writer::{Mapped, module};
use profmill_tests::raw_writer::Machine;
use profmill_tests::servers::Server;

/// Sets `$HERE` to the working directory as Windows spells it.
const HERE: &str = r"HERE=Z:${PWD//\//\\}";

fn run(count: u64) -> Vec<u8> {
    let function = Function { name: Name::new("f"), hash: 7, counters: vec![count], extras: None };
    Machine::new(10).write(&Profile { functions: vec![function], ..Profile::default() })
}

/// `My Runs` has runs that count 1 and 10, and its folder `[more]` one that counts 100.
fn three_runs() -> Sandbox {
    let sandbox = Sandbox::default();
    for (name, count) in [("One", 1), ("Größe", 10), ("[more]/it's", 100)] {
        sandbox.write(&format!("My Runs/{name}.profraw"), run(count));
    }
    sandbox
}

#[track_caller]
fn total(sandbox: &Sandbox, script: &str) -> u128 {
    sandbox.run(&format!("{HERE}; rm -f out; {script}"));
    sandbox.profile("out").profile.functions[0].total()
}

#[test]
fn a_file_counts_once_however_its_path_is_spelled() {
    let sandbox = three_runs();
    for inputs in [
        r#""$HERE\My Runs\\""#,
        r#"'My Runs' "${HERE,}\MY RUNS\[more]" "\\\\?\\$HERE\My Runs""#,
        r#"'My Runs' 'my runs\ONE.PROFRAW' 'Z:My Runs\Größe.profraw' "${HERE#Z:}/My Runs/One.profraw""#,
    ] {
        assert_eq!(total(&sandbox, &format!("profmill merge {inputs} -o out")), 111, "{inputs}");
    }
    let weighted = r#"profmill merge --weighted-input "2,$HERE\My Runs" -o "$HERE\out""#;
    assert_eq!(total(&sandbox, weighted), 222);
}

#[test]
fn the_output_is_known_in_any_case() {
    let sandbox = three_runs();
    sandbox.run("mkdir merges; profmill merge 'My Runs' -o 'merges\\All.profdata'");
    sandbox.fails("profmill merge merges -o 'MERGES\\all.PROFDATA'", &["it is the output"]);
    sandbox.fails("profmill show merges/All.profdata -o merges/ALL.profdata", &["would overwrite"]);
}

#[test]
fn wildcards_are_expanded_as_no_shell_does_it() {
    let sandbox = three_runs();
    for (pattern, expected) in
        [(r"My Runs\*.PROFRAW", 11), (r"$HERE\My Runs\[more]\*", 100), ("My*/O?e.profraw", 1)]
    {
        let script = format!(r#"profmill merge "{pattern}" -o out"#);
        assert_eq!(total(&sandbox, &script), expected, "{pattern}");
    }
    sandbox.fails("profmill merge '*.profraw' -o out", &["*.profraw: "]);
}

#[test]
fn response_files_and_lists_keep_their_backslashes() {
    let sandbox = three_runs();
    sandbox.write("arguments", "\"My Runs\\One.profraw\" \"My Runs\\[more]\\\\\"\r\n-o .\\out\r\n");
    assert_eq!(total(&sandbox, "profmill merge @arguments"), 101);
    sandbox.write("arguments", r"My' Runs'\[more] -o out");
    sandbox.fails("profmill merge @arguments", &["My': "]);
    let list = r#"printf '%s\r\n' "3,$HERE\My Runs\One.profraw" 'My Runs\[more]' > list"#;
    assert_eq!(total(&sandbox, &format!("{list}; profmill merge -f list -o out")), 103);
}

/// Wine 8 cannot tell the real path of what has a longer one, so the folder itself is just short of that.
#[test]
fn paths_may_be_longer_than_260_characters() {
    let sandbox = Sandbox::default();
    let (deep, long) = ("d".repeat(240 - sandbox.path("").as_os_str().len()), "f".repeat(100));
    sandbox.write(&format!("{deep}/runs/{long}/a.profraw"), run(5));
    let merge = format!("profmill merge {deep}/runs -o {deep}/{long}; cp {deep}/{long} out");
    assert_eq!(total(&sandbox, &merge), 5);

    // `upload` needs the real path of each file, so only the store and the journal are deep.
    sandbox.write("runs/a.profraw", run(5));
    let serve = format!("exec profmill serve --store {deep}/store");
    let server = Server::profmill(&mut sandbox.command(&serve));
    let script = format!(
        "export PROFMILL_URL={} NO_PROXY=127.0.0.1; unset ACTIONS_ID_TOKEN_REQUEST_URL
        profmill upload runs --build app --journal {deep}; profmill download app -o out",
        server.url
    );
    assert_eq!(total(&sandbox, &script), 5);
}

#[test]
fn an_output_that_is_an_input_is_replaced() {
    let sandbox = three_runs();
    let script = "profmill merge 'My Runs' -o out; profmill merge out out -o out";
    assert_eq!(total(&sandbox, script), 222);
    sandbox.run("profmill merge out -o NUL");
    assert_eq!(sandbox.run("ls -A").stdout, "My Runs\nout\n");
}

/// `cmd` opens a file for `<` without letting others delete it, as most programs do.
#[test]
fn an_output_that_another_program_holds_stays_whole() {
    let sandbox = three_runs();
    sandbox.write("out", "earlier");
    let script = r#"package=Z:${WINDOWS_PACKAGE//\//\\}; export PACKAGE=$package
        printf '%s\r\n' '@"%PACKAGE%\bin\profmill" merge "My Runs" -o out < out' > merge.bat
        setarch --addr-no-randomize wine cmd /c merge.bat"#;
    sandbox.fails(script, &["cannot write ", "out: Access denied"]);
    assert_eq!(sandbox.read("out"), b"earlier");
    assert_eq!(sandbox.run("ls -A").stdout, "My Runs\nmerge.bat\nout\n");
}

#[test]
fn sources_are_one_file_of_the_project_however_the_compiler_spelled_them() {
    let sandbox = Sandbox::default();
    sandbox.write("App/Src/Main.c", "int f() {\n  return 1; }\n");
    sandbox.write("App/.git/HEAD", "");
    sandbox.write("App/run.profraw", run(3));
    let app = format!("Z:{}", sandbox.path("App").display()).replace('/', "\\");
    let one_region = vec![1, 1, 0, 1, 1, 1, 9, 1, 14];
    let function = [Mapped { name: "f".into(), hash: 7, words: one_region }];
    for (folder, file) in [
        (app.clone(), r"Src\Main.c".to_owned()),
        (format!(r"{app}\build"), r"..\src/MAIN.C".to_owned()),
        (r"C:\elsewhere".to_owned(), format!(r"{}\src\main.c", app.to_lowercase())),
    ] {
        sandbox.write("App/program.wasm", module(7, &[&folder, &file], &function));
        let report = "cd App; profmill cov report program.wasm run.profraw";
        sandbox
            .run(&format!(r"{report} 'src\main.c' -o lcov.info -o 'pages\'; ls pages/index.html"));
        let lcov = String::from_utf8(sandbox.read("App/lcov.info")).unwrap();
        assert!(lcov.contains("SF:Src/Main.c\n") && lcov.contains("DA:2,3\n"), "{file}\n{lcov}");
    }
}

#[test]
fn a_program_that_is_linked_with_the_packages_runtime_is_covered() {
    let sandbox = Sandbox::default();
    let script = r#"cp "$PROGRAMS"/../runtime/programs/{work,library}.c .; mkdir .git
        target=--target=x86_64-w64-mingw32; flags=$(profmill flags clang $target | tr -d '\r')
        flags=${flags//\\//}
        clang-22 $target -fuse-ld=lld-22 -w -fprofile-instr-generate -fcoverage-mapping -fcoverage-compilation-dir="$HERE" \
            work.c library.c ${flags//Z:/} -o app.exe
        LLVM_PROFILE_FILE='runs\%m.profraw' setarch --addr-no-randomize wine app.exe
        ln -s "$(command -v profmill)" cargo-profmill
        ./cargo-profmill profmill cov report app.exe runs -o lcov.info"#;
    sandbox.run(&format!("{HERE}; {script}"));
    let lcov = String::from_utf8(sandbox.read("lcov.info")).unwrap();
    assert!(lcov.contains("SF:library.c\n") && lcov.contains("FNDA:900,library_work\n"), "{lcov}");
}

#[test]
fn what_needs_linux_is_refused_by_name() {
    let sandbox = three_runs();
    sandbox.fails("profmill merge --watch 'My Runs' -o out", &["--watch needs Linux"]);
    sandbox.fails("profmill jit program.bc", &["`profmill jit` needs Linux"]);
}
