//! The shared build of the runtime: under `profmill jit`, and in an engine of one's own.

use std::path::PathBuf;
use std::process::Command;

use profmill_tests::{root, target_dir};

use crate::program::{FRONT_END, IR, Project, complaint, source, succeed};
use crate::tools;

fn bitcode(project: &Project, source: PathBuf) -> PathBuf {
    let bitcode = project.path(".").join(source.file_name().unwrap()).with_extension("bc");
    succeed(project.clang().args(["-c", "-emit-llvm", "-o"]).arg(&bitcode).arg(source));
    bitcode
}

fn jit(project: &Project, pattern: &str) -> Command {
    let _builds_the_runtime = project.runtime_flags();
    let mut jit = tools::profmill();
    jit.args(["jit", "--lli", &format!("lli-{}", project.llvm)]).current_dir(project.path("."));
    jit.env("LLVM_PROFILE_FILE", format!("out/{pattern}")).env_remove("PROFMILL_PREFIX");
    jit
}

#[test]
fn bitcode_counts_as_its_native_build_does() {
    let coverage = &[FRONT_END, "-fcoverage-mapping", "-fcoverage-mcdc"][..];
    let vtables = &[IR, "-O2", "--driver-mode=g++", "-mllvm", "-enable-vtable-value-profiling"][..];
    let (c, cpp) = (&["work.c", "library.c"][..], &["../../programs/shapes.cpp"][..]);
    for (flags, files) in [(coverage, c), (&[IR], c), (&[IR, "-O2"], c), (vtables, cpp)] {
        let project = Project::new(22, flags);
        let modules = Vec::from_iter(files.iter().map(|name| bitcode(&project, source(name))));
        project.link("native", &Vec::from_iter(files.iter().map(|name| source(name))));
        for _ in 0..2 {
            succeed(project.command("native", "%m").arg("30"));
        }
        let native = project.take_counts();
        assert!(native.functions.len() > 3);
        for _ in 0..2 {
            succeed(jit(&project, "%m").args(&modules).args(["--", "30"]));
        }
        project.only_file();
        project.counts().assert_equals(&native, &flags.join(" "));
    }
}

#[test]
fn a_return_and_an_exit_both_leave_the_programs_counts_and_its_librarys() {
    for (llvm, how, status) in [(22, "return", 3), (22, "exit", 200), (19, "return", 3)] {
        let project = Project::new(llvm, &[FRONT_END]).with_library();
        let program = bitcode(&project, root().join("tests/programs/endings.c"));
        let mut jit = jit(&project, "plain");
        let output = jit.arg(&program).args(["--dlopen", "library", "--", how]).output().unwrap();
        assert_eq!((output.status.code(), &*output.stderr), (Some(status), &b""[..]));
        let counts = project.take_counts();
        let functions = ["first", "main", "tick", "library_work"];
        assert_eq!(functions.map(|name| counts.of(name)), [1, 1, 7, 7], "{how}");
        assert_eq!(counts.of("last"), u64::from(!output.stdout.is_empty()), "{how}");
    }
}

#[test]
fn what_cannot_be_profiled_is_named() {
    let (plain, project) = (Project::new(22, &[]), Project::new(22, &[IR]));
    let output = jit(&plain, "plain").arg(bitcode(&plain, source("work.c"))).output().unwrap();
    assert!(
        String::from_utf8_lossy(&output.stderr)
            .contains("work.bc: it has no counters and no timers")
    );
    assert_eq!(output.status.code(), Some(1));
    let output = jit(&Project::new(16, &[]), "plain").arg("work.bc").output().unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains("LLVM 19 or later"));

    let modules = ["work.c", "library.c"].map(|name| bitcode(&project, source(name)));
    assert!(complaint(jit(&project, "all%c").args(modules)).contains("written at exit"));
    assert_eq!(project.counts().of("library_work"), 900);
}

#[test]
fn an_engine_loads_and_unloads_modules() {
    let project = Project::new(22, &[]);
    let _builds_the_runtime = project.runtime_flags();
    let build = |name: &str| {
        let mut clang = project.clang();
        clang.arg(source("engine.c")).arg("-I").arg(target_dir().join("include"));
        clang.args(["-o", name]);
        clang
    };
    for name in ["one", "two"] {
        let flags = [IR, "-noprofilelib", "-shared", "-fPIC", "-Wl,-Bsymbolic"];
        succeed(build(name).args(flags).arg(format!("-DMODULE={name}")));
    }
    let platform = format!("lib/{}-linux", std::env::consts::ARCH);
    succeed(build("engine").arg(target_dir().join(platform).join("libprofmill_rt_jit.so")));
    for pattern in ["plain", "%m"] {
        succeed(&mut project.command("engine", pattern));
        let counts = project.take_counts();
        assert_eq!(["one", "two", "run"].map(|name| counts.of(name)), [3, 4, 7], "{pattern}");
        assert_eq!(counts.values("run"), ["one:3", "two:4"], "{pattern}");
    }
}
