//! Each kind of file that can hold a mapping.

use super::{COVERAGE, assert_same_exports, c_program, outline, sources};

#[test]
fn objects_and_archives() {
    let sandbox = c_program();
    let whole = assert_same_exports(&sandbox, "program -instr-profile merged");
    sandbox.run(&format!(
        "clang-22 {COVERAGE} -fcoverage-mcdc -c main.c decide.c; ar rc both.a main.o decide.o
         cp both.a mixed.a; echo 'int plain;' | clang-22 -xc -c - -o plain.o; ar r mixed.a plain.o main.c
         mkdir lib; ar rcT lib/thin.a main.o plain.o decide.o main.c"
    ));
    for objects in ["main.o -object decide.o", "both.a", "program -object program"] {
        assert_eq!(
            assert_same_exports(&sandbox, &format!("{objects} -instr-profile merged")),
            whole
        );
    }
    assert_eq!(sandbox.run("as/llvm-cov export --format lcov mixed.a runs").stdout, whole);
    assert_eq!(outline(&sandbox, "mixed.a runs"), outline(&sandbox, "program runs"));
    assert_eq!(sandbox.run("as/llvm-cov export --format lcov lib/thin.a runs").stdout, whole);
    sandbox.fails("rm decide.o; profmill cov report lib/thin.a runs", &["thin.a", "decide.o"]);
}

/// The counters of a C function are the same on any target, so one profile serves them all.
#[test]
fn binaries_for_other_systems() {
    let sandbox = c_program();
    let native = assert_same_exports(&sandbox, "program -instr-profile merged");
    sandbox.write("runtime.c", "int __llvm_profile_runtime;");
    let compile = |target: &str| {
        format!(
            "clang-22 --target={target} {COVERAGE} -fcoverage-mcdc -c main.c decide.c runtime.c"
        )
    };
    let mach_o = |arch: &str| {
        format!(
            "{}; ld64.lld-22 -arch {arch} -platform_version macos 12 12 -undefined dynamic_lookup runtime.o main.o decide.o -o {arch}",
            compile(&format!("{arch}-apple-macos12"))
        )
    };
    // On Windows, a profile runtime puts this before the names.
    sandbox.write("marker.c", r#"const char marker __attribute__((section(".lprfn$A"))) = 0;"#);
    let lenient = "--unresolved-symbols=ignore-all main.o decide.o -o linked";
    for (build, objects) in [
        (compile("x86_64-pc-windows-msvc"), "main.o -object decide.o"),
        (
            format!(
                "{}; clang-22 --target=x86_64-w64-mingw32 -fuse-ld=lld-22 marker.c runtime.o main.o decide.o -o linked.exe",
                compile("x86_64-w64-mingw32")
            ),
            "linked.exe",
        ),
        (format!("{}; ld.lld-22 -e main {lenient}", compile("powerpc64-linux-gnu")), "linked"),
        (format!("{}; ld.lld-22 -e main {lenient}", compile("i686-linux-gnu")), "linked"),
        (
            format!("{}; wasm-ld-22 --no-entry --export-all {lenient}", compile("wasm32-wasip1")),
            "linked",
        ),
        (mach_o("arm64"), "arm64"),
        (
            format!("{}; llvm-lipo-22 -create arm64 x86_64 -output both", mach_o("x86_64")),
            "both -arch x86_64",
        ),
    ] {
        sandbox.run(&build);
        let lcov = assert_same_exports(&sandbox, &format!("{objects} -instr-profile merged"));
        let counts = |lcov: &str| lcov.lines().filter(|line| line.contains("DA:")).count();
        assert_eq!(counts(&lcov), counts(&native), "{build}");
        assert!(lcov.contains("FNDA:3,decide\n"), "{build}");
    }
    sandbox.fails("profmill cov report both runs", &["universal", "x86_64", "arm64", "--arch"]);
}

#[test]
fn to_llvm_cov_a_folder_gives_the_binaries_that_ran() {
    let sandbox = sources();
    sandbox.run(&format!(
        "mkdir -p out/old out/lib; build='clang-22 {COVERAGE} -Wl,--build-id'
         $build -shared -fPIC decide.c -o out/lib/libdecide.so
         $build main.c $PWD/out/lib/libdecide.so -o out/program
         llvm-strip-22 out/program -o out/a-stripped; echo log > out/log.txt
         (echo; cat main.c) > shifted.c; $build shifted.c decide.c -o out/old/program
         echo 'int main() {{}}' | $build -fno-coverage-mapping -xc - -o out/tool
         export LLVM_PROFILE_FILE=out/runs/%m.profraw; out/tool; out/program 9; llvm-profdata-22 merge out/runs -o merged"
    ));
    let expected = assert_same_exports(
        &sandbox,
        "out/lib/libdecide.so -object out/program -instr-profile merged",
    );
    for inputs in ["out", "out --sources .", "--object out --instr-profile out/runs"] {
        let outcome = sandbox.run(&format!("as/llvm-cov export --format lcov {inputs}"));
        assert_eq!((&outcome.stdout, &outcome.stderr[..]), (&expected, ""));
    }
    sandbox.run("profmill cov report out/program merged").says(&["2 other builds"]);
    sandbox.fails("profmill cov report out/program merged --check-binary-ids", &["were not given"]);
    sandbox.fails(
        "as/llvm-cov report out/old merged",
        &["no binary in out/old has a build ID of the profile"],
    );
    sandbox.run("profmill merge merged --text -o a.proftext");
    assert_eq!(outline(&sandbox, "out/lib a.proftext"), outline(&sandbox, "out/lib out/runs"));
}

#[test]
fn a_merge_beside_its_runs_is_not_added_to_them() {
    let sandbox = c_program();
    sandbox.run("cp merged runs/all.profdata");
    for (inputs, left_out) in [
        (".", "./merged, ./runs/all.profdata"),
        ("program runs", "runs/all.profdata"),
        ("merged .", "./runs/300.profraw"),
        ("program runs runs/7.profraw", "runs/all.profdata"),
    ] {
        let outcome = sandbox.run(&format!("profmill cov export --format lcov {inputs}"));
        outcome.says(&[left_out]);
        assert!(outcome.stdout.contains("FNDA:3,main\n"), "{inputs}");
    }
}
