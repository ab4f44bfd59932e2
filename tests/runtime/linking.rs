//! Kinds of module, and objects that do not belong together.

use std::fs;
use std::process::Command;

use object::read::archive::ArchiveFile;
use object::{Export, Object, ObjectSymbol, SymbolScope};
use profmill_tests::Sandbox;

use crate::program::{FRONT_END, IR, Project, complaint, source, succeed};
use crate::tools;

#[test]
fn static_programs_and_static_libraries_count() {
    for flag in ["-static", "-static-pie", "-no-pie"] {
        let project = Project::new(22, &[IR, flag]);
        let (main, library) = (project.compile("work.c"), project.path("libwork.a"));
        succeed(Command::new("ar").arg("rc").arg(&library).arg(project.compile("library.c")));
        project.link("main", &[main, library]);
        for pattern in ["%m", "%m", "%c%m"] {
            succeed(&mut project.command("main", pattern));
        }
        assert_eq!(project.counts().of("library_work"), 2700, "{flag}");
    }
}

#[test]
fn sanitizers_find_no_fault() {
    for sanitizer in ["-fsanitize=address", "-fsanitize=memory", "-fsanitize=thread"] {
        let project = Project::new(22, &[IR, sanitizer]).with_driver();
        for pattern in ["plain", "%m", "%m", "%m%c"] {
            project.run(pattern, "tick 1 call 0 stack");
        }
        assert_eq!(project.counts().of("tick"), 4);
    }
}

#[test]
fn a_library_writes_each_time_it_is_unloaded() {
    let project = Project::new(22, &[IR]).with_driver().with_library();
    for pattern in ["plain", "%m", "%m%c"] {
        let words = "open ./library close open ./library close die";
        assert!(!project.driver(pattern, words).status().unwrap().success());
        assert_eq!(project.take_counts().values("library_work"), ["triple:2"]);
    }
}

#[test]
fn a_library_exports_nothing_of_the_runtime() {
    for project in [
        Project::new(22, &[FRONT_END]),
        Project::for_windows(&[FRONT_END, "-fuse-ld=lld-22"]),
        Project::for_windows(&[FRONT_END, "-fuse-ld=bfd"]),
    ] {
        let project = project.with_library();
        let library = fs::read(project.binary("library")).unwrap();
        let library = object::File::parse(&*library).unwrap();
        let name = |export: Export| String::from_utf8(export.name().into_name()?.to_vec()).ok();
        let mut names: Vec<_> = library.exports().unwrap().flatten().filter_map(name).collect();
        // GNU ld lists section bounds even when they are hidden.
        let hidden = |name: &str| {
            library
                .dynamic_symbols()
                .any(|symbol| symbol.name() == Ok(name) && symbol.scope() == SymbolScope::Linkage)
        };
        // As with compiler-rt, OpenMP's offload library finds this one by its name.
        names.retain(|name| {
            !hidden(name) && (project.windows || name != "__llvm_write_custom_profile")
        });
        names.sort();
        assert_eq!(names, ["halve", "library_work", "triple"]);
    }
}

/// The panic handler calls `abort`, and nothing else does.
#[test]
fn no_path_in_the_runtime_can_panic() {
    let _builds_profmill = Sandbox::default();
    let targets = ["x86_64-linux-gnu", "x86_64-w64-mingw32"];
    for (kind, target) in ["clang", "hip"].into_iter().flat_map(|kind| targets.map(|it| (kind, it)))
    {
        let flags = tools::flags(&[kind, "--target", target]);
        let archive = fs::read(flags.iter().find(|flag| flag.ends_with(".a")).unwrap()).unwrap();
        let mut members = ArchiveFile::parse(&*archive).unwrap().members().flatten();
        let member = members.find(|member| member.name() == b"profmill_rt.o").unwrap();
        let object = object::File::parse(member.data(&*archive).unwrap()).unwrap();
        let needs = |name| object.symbol_by_name(name).is_some_and(|symbol| symbol.is_undefined());
        assert!(needs("atexit") && !needs("abort"));
        assert!(object.section_by_name(".eh_frame").is_none());
    }
}

#[test]
fn a_program_that_is_not_instrumented_leaves_the_file_alone() {
    let project = Project::new(22, &[]).with_driver();
    fs::write(project.path("earlier"), "counts").unwrap();
    project.run("../earlier", "tick 1 write");
    assert_eq!(fs::read(project.path("earlier")).unwrap(), b"counts");
}

#[test]
fn mixed_layouts_are_refused() {
    for (kind, old, new) in [(FRONT_END, 14, 22), (IR, 22, 14), (FRONT_END, 23, 22), (IR, 22, 23)] {
        let (other, project) = (Project::new(old, &[kind]), Project::new(new, &[kind]));
        project.link("main", &[other.compile("work.c"), project.compile("library.c")]);
        assert!(complaint(&mut project.command("main", "plain")).contains("one compiler version"));
        assert!(project.files().is_empty());
    }
}

#[test]
fn flags_are_refused_rather_than_wrong() {
    let sandbox = Sandbox::default();
    sandbox.fails("profmill flags clang --prefix .", &["libprofmill_rt.a", "cargo xtask runtime"]);
    sandbox.fails(
        "mkdir -p 'a b'/lib/x86_64-linux; touch 'a b'/lib/x86_64-linux/libprofmill_rt.a
         XDG_CACHE_HOME=\"$PWD/a b\" profmill flags clang --prefix 'a b' --target x86_64-linux",
        &["a shell would split", "XDG_CACHE_HOME"],
    );
    for triple in [
        "arm64-apple-darwin",
        "aarch64-linux-android",
        "x86_64-linux-android21",
        "x86_64-unknown-linux-gnux32",
        "i686-unknown-linux-gnu",
        "x86_64-pc-windows-cygnus",
        "aarch64-pc-windows-msvc",
    ] {
        let refusal = format!("there is no runtime for {triple};");
        sandbox.fails(&format!("profmill flags clang --target {triple}"), &[&refusal]);
    }
}

#[test]
fn flags_into_a_closed_pipe_are_no_error() {
    let _builds_profmill = Sandbox::default();
    tools::flags(&["clang"]);
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    succeed(
        tools::profmill().args(["flags", "clang"]).env_remove("PROFMILL_PREFIX").stdout(writer),
    );
}

/// As `docs/runtime.md` has it.
#[test]
fn cmake_links_the_runtime() {
    let project = Project::new(22, &[]);
    let [main, library] = ["work.c", "library.c"].map(|name| source(name).display().to_string());
    let lists = format!(
        "cmake_minimum_required(VERSION 3.13)\nproject(work C)\nadd_library(steps SHARED {library})\n\
         add_executable(main {main})\ntarget_link_libraries(main steps)\n"
    );
    fs::write(project.path("CMakeLists.txt"), lists).unwrap();
    let cmake = || {
        let mut cmake = Command::new("cmake");
        cmake.current_dir(project.path(".")).env("CC", tools::clang(22).get_program());
        cmake.env("CFLAGS", IR).env("LDFLAGS", project.runtime_flags().join(" "));
        cmake
    };
    succeed(cmake().arg("."));
    succeed(cmake().args(["--build", "."]));
    // compiler-rt cannot do this without a flag.
    succeed(&mut project.command("main", "%c%p"));
    assert_eq!(project.counts().of("library_work"), 900);
}
