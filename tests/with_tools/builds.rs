//! Build IDs from real linkers, and `check` on real edits.

use profmill_analyzer::BuildId;
use profmill_tests::Sandbox;

use crate::{THREE_RUNS, shapes};

#[test]
fn a_program_and_its_library_are_split_by_their_ids() {
    let sandbox = Sandbox::default();
    sandbox.run(&format!(
        "clang-22 -fprofile-generate -shared -fPIC $PROGRAMS/library.c -o library.so
         clang-22 -fprofile-instr-generate $PROGRAMS/uses_library.c ./library.so -o program; {THREE_RUNS}"
    ));
    sandbox.fails("profmill merge runs -o out", &["both", "--by-build-id"]);
    sandbox
        .run("profmill merge runs --by-build-id -o builds")
        .says(&["3 of 3 inputs into builds: 2 builds"]);
    for (binary, function, counts) in
        [("library.so", "from_library", "IR"), ("program", "main", "Front-end")]
    {
        let shown = sandbox.run(&format!(
            "id=$(readelf -n {binary} | awk '/Build ID/ {{ print $3 }}')
             profmill merge runs --binary {binary} -o one; cmp one builds/$id.profdata
             profmill merge --build-id ${{id:0:12}} runs -o one; cmp one builds/$id.profdata
             llvm-profdata-22 show --all-functions one"
        ));
        let expected = [&format!("  {function}:\n"), "Total functions: 1\n", counts];
        assert!(expected.iter().all(|text| shown.stdout.contains(text)), "{}", shown.stdout);
    }
    sandbox.fails("clang-22 $PROGRAMS/clones.c -Wl,--build-id=none -o bare; profmill merge runs --binary bare -o out", &["no build ID"]);
}

#[test]
fn windows_and_apple_ids() {
    let sandbox = Sandbox::default();
    sandbox.write(
        "id.c",
        "__declspec(selectany) char __buildid[16] = {0}; __attribute__((section(\".marker\"))) char *id = __buildid;",
    );
    sandbox.run(
        "clang-22 --target=x86_64-pc-windows-msvc -c id.c -o id.obj; lld-link-22 /dll /noentry /build-id id.obj /out:id.dll
         clang-22 --target=arm64-apple-macos11 -c $PROGRAMS/library.c
         ld64.lld-22 -dylib -arch arm64 -platform_version macos 11 11 library.o -o library.dylib",
    );
    let uuid = sandbox
        .run("llvm-dwarfdump-22 --uuid library.dylib | cut -d' ' -f2 | tr -d '\\n-' | tr A-F a-f")
        .stdout;
    assert_eq!(BuildId::of_binary(&sandbox.read("library.dylib")).unwrap().to_string(), uuid);

    // Follow the pointer that the linker stored, through the section table, to the file's bytes.
    let sections =
        sandbox.run("objdump -h id.dll | awk '$1 ~ /^[0-9]+$/ { print $2, $4, $6 }'").stdout;
    let section = |name| {
        let mut fields =
            sections.lines().find(|line| line.starts_with(name)).unwrap().split(' ').skip(1);
        [(); 2].map(|()| usize::from_str_radix(fields.next().unwrap(), 16).unwrap())
    };
    let ([_, marker], [address, offset], mut dll) =
        (section(".marker"), section(".rdata"), sandbox.read("id.dll"));
    let at = usize::from_le_bytes(*dll[marker..].first_chunk().unwrap()) - address + offset;
    for first_byte in [dll[at], 0] {
        dll[at] = first_byte;
        assert_eq!(BuildId::of_binary(&dll).unwrap().as_bytes(), &dll[at..at + 16]);
        assert!(profmill_analyzer::is_binary(&dll[..64]));
    }
}

#[test]
fn check_passes_a_comment_and_fails_changed_control_flow() {
    for compile in [
        "clang++-14 -fprofile-instr-generate",
        "clang++-22 -O1 -fno-inline -fprofile-generate",
        "clang++-23 -fprofile-instr-generate",
    ] {
        let sandbox = shapes(compile);
        sandbox.run("profmill merge runs -o profile");
        let edit = |script| {
            format!(
                "sed -i '{script}' shapes.cpp; {compile} shapes.cpp -o program; ./program; mv default*.profraw new"
            )
        };
        sandbox.run(&edit("1i // A new comment."));
        for new in ["program", "new"] {
            assert!(
                sandbox
                    .run(&format!("profmill check profile --against {new} --min-match 100"))
                    .stdout
                    .starts_with("100.00%")
            );
        }
        sandbox.run(&edit(r#"s/    steps++;/    if (++steps == 17) puts("");/"#));
        for new in ["program", "new"] {
            let outcome = sandbox
                .fails(&format!("profmill check profile --against {new}"), &["under --min-match"]);
            assert!(
                outcome.stdout.contains("changed  collatz(int)\n")
                    && outcome.stdout.contains(" 1 of "),
                "{}",
                outcome.stdout
            );
        }
        sandbox.fails("profmill check profile --against /bin/sh", &["no profile records"]);
    }
}

#[test]
fn top_gives_calls_only_where_the_profile_has_them() {
    for (flags, calls) in [
        ("-fprofile-instr-generate", Some(347)),
        ("-fprofile-generate -mllvm -pgo-instrument-entry", Some(347)),
        ("-fprofile-generate", None),
        ("-fprofile-generate -mllvm -pgo-block-coverage", None),
    ] {
        let sandbox = shapes(&format!("clang++-22 {flags}"));
        sandbox.run("profmill top runs --filter '^collatz\\(' --json > top");
        assert_eq!(sandbox.json("top")["functions"][0]["calls"].as_u64(), calls, "{flags}");
        assert_eq!(sandbox.run("profmill top runs").stdout.contains("  calls  "), calls.is_some());
    }
    let shown =
        shapes("clang++-22 -fprofile-generate").run("profmill top runs --filter total_area").stdout;
    assert!(
        shown.contains("-> Square::area() const (230), Circle::area() const (117)\n"),
        "{shown}"
    );
}

#[test]
fn check_names_why_a_profile_does_not_fit() {
    let sandbox = Sandbox::default();
    let spin = |name: &str| {
        format!(
            "int {name}(int n) {{ int s = 0; for (int i = 0; i < n; i++) {{ s += i % 3;\n#ifdef CHECKED\n if (s < 0) __builtin_trap();\n#endif\n }} return s; }}\n"
        )
    };
    sandbox.write("library.c", spin("shared"));
    let main = "int shared(int); int main(int n) { n *= 9999; return !(own(n) + a(n) + b(n) + shared(n)); }";
    sandbox.write(
        "src/app.c",
        format!("static {}{}{}{main}", spin("own"), spin("a"), spin("b"))
            .replace("main(int n)", "main(int n, char **v)"),
    );
    let build = |folder: &str, flags: &str, source: &str| {
        sandbox.run(&format!(
            "mkdir {folder}; cp /bin/true {folder}; cc='clang-22 -Wl,--build-id {flags}'
             $cc -shared -fPIC library.c -o {folder}/library.so; $cc {source} $PWD/{folder}/library.so -o {folder}/app"
        ))
    };
    build("same", "-fprofile-generate", "src/app.c");
    sandbox.run(
        "LLVM_PROFILE_FILE=runs/%m.profraw same/app; profmill merge runs --llvm 22 -o profile",
    );
    sandbox.run("profmill check profile --against same --min-match 100");

    build("moved", "-fprofile-generate", "$PWD/src/app.c");
    build("front-end", "-fprofile-instr-generate", "src/app.c");
    build("flags", "-fprofile-generate -DCHECKED", "src/app.c");
    for (against, reason, cause) in [
        ("same/app", "other_binary", "a library that was not given"),
        ("moved", "other_path", "from \"src/app.c\" to"),
        ("front-end", "other_kind", "today's code has front-end"),
        ("flags", "changed", "other flags"),
    ] {
        sandbox.fails(
            &format!("profmill check profile --against {against} --json > verdict"),
            &["under --min-match"],
        );
        let verdict = &sandbox.json("verdict")["against"];
        assert!(
            verdict["stale"].as_array().unwrap().iter().all(|stale| stale["reason"] == reason),
            "{verdict}"
        );
        assert!(verdict["causes"][0].as_str().unwrap().contains(cause), "{verdict}");
    }
}
