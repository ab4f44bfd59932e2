//! The same objects give the same records under our runtime and under compiler-rt.

use std::fs;
use std::process::Command;

use crate::counts::Counts;
use crate::program::{FRONT_END, IR, Project, source, succeed};
use crate::tools;

const VTABLES: &str = "-enable-vtable-value-profiling";

/// The version word of the first profile in `out`.
fn version_word(project: &Project) -> u64 {
    let bytes = fs::read(project.path("out").join(&project.files()[0])).unwrap();
    u64::from_le_bytes(bytes[8..16].try_into().unwrap())
}

/// Runs `main` twice, each way, and reads what it wrote.
fn observe(project: &Project, pattern: &str, read: &dyn Fn() -> Counts) -> (u64, Counts) {
    succeed(&mut project.command("main", pattern));
    succeed(project.command("main", pattern).arg("again"));
    let observed = (version_word(project), read());
    project.clear();
    observed
}

/// Links `name` and the shared library against each runtime. Our pools must also equal
/// compiler-rt's separate files.
fn compare(llvm: u32, name: &str, flags: &[&str]) -> Counts {
    let project = Project::new(llvm, flags);
    let (main, library) = (project.compile(name), project.compile("library.c"));
    let link = |runtime: &[String]| {
        succeed(project.clang().arg(&library).args(runtime).args(["-shared", "-o", "library"]));
        let mut others = vec![project.path("library")];
        others.extend(name.ends_with(".cpp").then(|| "--driver-mode=g++".into()));
        succeed(project.clang().arg(&main).args(others).args(runtime).args(["-o", "main"]));
    };
    // llvm-profdata names only the vtables of a file's last profile.
    let separate = if flags.contains(&VTABLES) { "%b-%p" } else { "%p" };
    link(&[]);
    let expected = observe(&project, separate, &|| project.counts());
    assert!(expected.1.functions.contains_key("library_work"));
    // A pool of single-byte counters says only whether a block ran, not in how many runs.
    let single_byte = expected.1.kind.contains(&":single_byte_coverage".into());
    let own_pool = single_byte.then(|| observe(&project, "%m", &|| project.counts()));
    link(&project.runtime_flags());
    for (pattern, expected) in
        [(separate, &expected), ("%m", own_pool.as_ref().unwrap_or(&expected))]
    {
        let (version, counts) = observe(&project, pattern, &|| project.counts());
        let case = format!("{name} {flags:?} {pattern}");
        assert_eq!(version, expected.0, "{case}");
        counts.assert_equals(&expected.1, &case);
    }
    expected.1
}

fn compare_common_modes(llvm: u32) {
    for name in ["work.c", "shapes.cpp"] {
        compare(llvm, name, &[FRONT_END, "-fcoverage-mapping"]);
        let counts = compare(llvm, name, &[IR, "-O2"]);
        assert_eq!(counts.values("library_work").len(), 2);
    }
    let counts = compare(llvm, "work.c", &[FRONT_END, "-mllvm", "-enable-value-profiling"]);
    assert!(counts.values("main").len() >= 24);
}

fn compare_mcdc(llvm: u32) {
    let counts = compare(llvm, "work.c", &[FRONT_END, "-fcoverage-mapping", "-fcoverage-mcdc"]);
    assert!(counts.functions["decide"].iter().any(|line| line.starts_with('$')));
}

#[test]
fn clang_14() {
    compare_common_modes(14);
}

#[test]
fn clang_16() {
    compare_common_modes(16);
}

#[test]
fn clang_18() {
    compare(18, "work.c", &[FRONT_END]);
    compare(18, "work.c", &[IR, "-O2"]);
    compare_mcdc(18);
}

#[test]
fn clang_19() {
    compare_common_modes(19);
    compare_mcdc(19);
}

#[test]
fn clang_22() {
    compare_common_modes(22);
    compare_mcdc(22);
}

#[test]
fn clang_23() {
    compare_common_modes(23);
    compare_mcdc(23);
}

#[test]
fn variants() {
    compare(
        22,
        "work.c",
        &[FRONT_END, "-fcoverage-mapping", "-mllvm", "-enable-single-byte-coverage"],
    );
    compare(22, "work.c", &[IR, "-mllvm", "-pgo-block-coverage", "-mllvm", "-disable-vp"]);
    compare(22, "work.c", &[IR, "-mllvm", "-pgo-instrument-entry", "-fuse-ld=lld-22"]);
    compare(22, "work.c", &[IR, "-mllvm", "-vp-static-alloc=false"]);
    compare(22, "work.c", &[IR, "-mllvm", "-runtime-counter-relocation"]);
    compare(22, "work.c", &["-fcs-profile-generate", "-O2", "-flto", "-fuse-ld=lld-22"]);
    let counts = compare(22, "shapes.cpp", &[IR, "-O2", "-mllvm", VTABLES]);
    assert!(counts.functions.values().flatten().any(|line| line.starts_with("_ZTV7Polygon")));
}

#[test]
fn timestamps() {
    for flags in [&[][..], &["-mllvm", "-pgo-block-coverage"]] {
        let project =
            Project::new(22, &[&[IR, "-mllvm", "-pgo-temporal-instrumentation"], flags].concat());
        let objects = [project.compile("work.c"), project.compile("library.c")];
        let trace = |pattern, runs| {
            (0..runs).for_each(|_| _ = succeed(&mut project.command("main", pattern)));
            let mut show = tools::profdata(22);
            let trace =
                succeed(show.args(["show", "--temporal-profile-traces"]).arg(project.only_file()));
            project.clear();
            trace[trace.find("Temporal Profile Traces").unwrap()..].to_owned()
        };
        succeed(project.clang().args(&objects).args(["-o", "main"]));
        let expected = trace("one", 1);
        assert!(expected.contains("main\n    decide\n    library_work\n"), "{expected}");
        project.link("main", &objects);
        assert_eq!(trace("one", 1), expected);
        assert_eq!(trace("%m", 3), expected);
    }
}

#[test]
fn correlation_builds() {
    for (kind, mode, option) in [
        (IR, "-profile-correlate=debug-info", "--debug-info"),
        (IR, "-profile-correlate=binary", "--binary-file"),
        (FRONT_END, "-profile-correlate=binary", "--binary-file"),
    ] {
        let project = Project::new(22, &[kind, "-g", "-mllvm", mode, "-mllvm", "-disable-vp"]);
        let objects = [project.compile("work.c"), project.compile("library.c")];
        let option = format!("{option}={}", project.path("main").display());
        let read = || Counts::read_with(22, &project.path("out"), &[&option]);
        succeed(project.clang().args(&objects).args(["-o", "main"]));
        let expected = observe(&project, "%p", &read);
        assert_eq!(expected.1.of("library_work"), 1800);
        project.link("main", &objects);
        for pattern in ["%p", "%m", "%m%c"] {
            assert_eq!(observe(&project, pattern, &read), expected, "{kind} {mode} {pattern}");
        }
    }
}

/// Builds `collatz.rs` as `main`, with `steps.rs` as a library crate.
pub fn build_rust(project: &Project, flags: &[String]) {
    let rustc = |name: &str| {
        let mut rustc = Command::new("rustc");
        rustc.args(flags).args(["--edition=2021", "-L."]).arg(source(name));
        rustc.current_dir(project.path("."));
        rustc
    };
    succeed(rustc("steps.rs").arg("--crate-type=rlib"));
    succeed(rustc("collatz.rs").args(["--extern", "steps", "-o", "main"]));
}

#[test]
fn rustc() {
    for mode in ["-Cinstrument-coverage", "-Cprofile-generate"] {
        let project = Project::new(22, &[]);
        let [expected, ours] = [vec![], tools::flags(&["rustc"])].map(|mut flags| {
            flags.push(mode.into());
            build_rust(&project, &flags);
            let mut main = project.command("main", "%p");
            let output = main.env("LLVM_PROFILE_VERBOSE", "1").output().unwrap();
            assert_eq!(output.stderr.starts_with(b"profmill: "), flags.len() > 1);
            (version_word(&project), project.take_counts())
        });
        let halve = expected.1.functions.keys().find(|name| name.contains("Halve")).unwrap();
        assert_eq!(expected.1.of(halve), 70);
        assert_eq!(ours, expected);
    }
}
