//! Each feature of the formats gives the bytes that llvm-profdata 22 gives.

use profmill_analyzer::ValueKind;
use profmill_layout::Target;
use profmill_tests::raw_writer::Machine;
use profmill_tests::{Sandbox, comparable};

use crate::{THREE_RUNS, assert_bytes_of_llvm_22, assert_same_records, shapes};

const VTABLES: &str = "clang++-22 -O1 -fprofile-generate -mllvm -enable-vtable-value-profiling";

#[test]
fn each_sort_of_instrumentation() {
    for flags in [
        "-fprofile-instr-generate -mllvm -enable-value-profiling",
        "-fprofile-instr-generate -fcoverage-mapping -fcoverage-mcdc",
        "-fprofile-instr-generate -fcoverage-mapping -mllvm -enable-single-byte-coverage",
        "-fprofile-instr-generate -mllvm -enable-name-compression=false",
        "-fprofile-instr-generate -m32",
        "-O1 -fprofile-generate",
        "-O1 -fprofile-generate -m32 -mllvm -enable-vtable-value-profiling",
        "-O1 -fprofile-generate -mllvm -pgo-instrument-entry -mllvm -pgo-instrument-loop-entries",
        "-O1 -fprofile-generate -mllvm -pgo-block-coverage",
        "-O1 -fprofile-generate -mllvm -pgo-function-entry-coverage",
    ] {
        println!("{flags}");
        let sandbox = shapes(&format!("clang++-22 {flags}"));
        assert_bytes_of_llvm_22(&sandbox, "runs/40.profraw");
        assert_bytes_of_llvm_22(&sandbox, "runs");
        sandbox.run("mv theirs indexed; llvm-profdata-22 merge --text runs -o text");
        assert_bytes_of_llvm_22(&sandbox, "indexed runs indexed");
        assert_bytes_of_llvm_22(&sandbox, "text");
    }
}

#[test]
fn vtables_have_names_when_asked_for() {
    let sandbox = shapes(VTABLES);
    assert_bytes_of_llvm_22(&sandbox, "runs");
    let show = "show --show-vtables --all-functions";
    let [ours, theirs] = ["profmill", "llvm-profdata-22"].map(|tool| {
        sandbox
            .run(&format!(
                "{tool} merge --keep-vtable-symbols runs -o kept; llvm-profdata-22 {show} kept"
            ))
            .stdout
    });
    assert!(ours.contains("_ZTV6Square"), "{ours}");
    assert_eq!(ours, theirs);
    assert_eq!(sandbox.run(&format!("profmill {show} kept")).stdout, theirs);
}

#[test]
fn temporal_traces() {
    for flags in ["", "-mllvm -pgo-block-coverage"] {
        let sandbox = shapes(&format!(
            "clang++-22 -O1 -fprofile-generate -mllvm -pgo-temporal-instrumentation {flags}"
        ));
        assert_bytes_of_llvm_22(&sandbox, "--weighted-input=3,runs/7.profraw");
        assert_bytes_of_llvm_22(&sandbox, "--temporal-profile-max-trace-length 2 runs");
        let profile = sandbox.profile("ours").profile;
        assert_eq!((profile.traces.len(), profile.traces_seen), (3, 3));
    }
}

#[test]
fn context_sensitive_beside_ordinary_records() {
    let sandbox = shapes("clang++-22 -O2 -fprofile-generate");
    sandbox.run(&format!(
        "profmill merge runs -o first; rm -r runs
         clang++-22 -O2 -fprofile-use=first -fcs-profile-generate shapes.cpp -o program; {THREE_RUNS}
         profmill merge first runs -o ours; llvm-profdata-22 merge first runs -o theirs"
    ));
    assert_same_records(&sandbox, 22);
    let show = |tool, file| {
        sandbox.run(&format!("{tool} show --showcs --all-functions --counts {file}")).stdout
    };
    assert!(show("profmill", "ours").contains("main:"));
    assert_eq!(show("profmill", "ours"), show("llvm-profdata-22", "theirs"));
    assert_eq!(sandbox.run("clang++-22 -O2 -fprofile-use=ours -c shapes.cpp").stderr, "");
}

#[test]
fn a_program_and_its_library_in_one_file() {
    let sandbox = Sandbox::default();
    sandbox.run(&format!(
        "clang-22 -fprofile-generate -shared -fPIC $PROGRAMS/library.c -o library.so
         clang-22 -fprofile-generate $PROGRAMS/uses_library.c ./library.so -o program; {THREE_RUNS}
         cat runs/* > joined"
    ));
    assert_bytes_of_llvm_22(&sandbox, "runs joined");
    assert_eq!(sandbox.profile("ours").profile.binary_ids.len(), 2);
}

#[test]
fn weights_filters_renames_and_the_previous_version() {
    let sandbox = shapes("clang++-22 -fprofile-instr-generate");
    sandbox.write("list", "5,runs/7.profraw\n# comment\nruns/40.profraw\n");
    sandbox.write("renames", "main start\n_Z7collatzi _Z8classifyi\n");
    for arguments in [
        "-f list --weighted-input=18446744073709551615,runs/300.profraw",
        "runs --function=^_Z --no-function=Circle",
        "runs --write-prev-version",
        "runs/7.profraw --remapping-file renames --no-function classify",
    ] {
        assert_bytes_of_llvm_22(&sandbox, arguments);
    }
}

#[test]
fn hash_tables_of_every_size() {
    let sandbox = Sandbox::default();
    for names in [1, 2, 3, 5, 6, 23, 24, 47, 48, 49, 95, 96, 97, 768, 3000] {
        sandbox.write(
            "text",
            (0..names).map(|n| format!("f{n}\n{n}\n2\n{}\n{}\n", n % 7, n * n)).collect::<String>(),
        );
        assert_bytes_of_llvm_22(&sandbox, "text");
    }
}

/// No compiler at hand targets a big-endian machine or writes a v9 file, so the standalone suite
/// relies on the raw writer. Here LLVM vouches for that writer.
#[test]
fn llvm_reads_the_raw_writers_files_as_we_do() {
    let sandbox = shapes(VTABLES);
    sandbox.run("profmill merge --keep-vtable-symbols runs -o merged");
    let profile = sandbox.profile("merged").profile;
    assert!(
        profile
            .functions
            .iter()
            .any(|function| !function.sites(ValueKind::Vtable).values.is_empty())
    );
    for target in Target::ALL {
        sandbox.write("raw", Machine { target, ..Machine::new(10) }.write(&profile));
        assert_bytes_of_llvm_22(&sandbox, "raw");
        assert_eq!(comparable(sandbox.profile("ours").profile), comparable(profile.clone()));
    }
    for target in &Target::ALL[..2] {
        sandbox.write("raw", Machine { target: *target, ..Machine::new(8) }.write(&profile));
        sandbox.run("profmill merge raw -o ours; llvm-profdata-14 merge raw -o theirs");
        assert_same_records(&sandbox, 14);
    }
}

#[test]
fn public_profiles() {
    let Some(folder) = crate::public_profiles() else { return };
    let sandbox = Sandbox::default();
    let files = sandbox.run(&format!("find '{folder}'/{{raw,indexed,text}} -type f")).stdout;
    assert!(files.lines().count() >= 40, "{files}");
    for file in files.lines() {
        println!("{file}");
        sandbox.run(&format!(
            "cp '{file}' input; chmod u+w input; profmill show input; profmill merge input -o ours"
        ));
        let profile = sandbox.profile("input");
        let oracle = match (profile.format, profile.version) {
            (profmill_analyzer::Format::Raw, 8) => 16,
            (profmill_analyzer::Format::Raw, ..10) => {
                // No release at hand reads these, but LLVM can read what we made of them.
                let shown =
                    |line| sandbox.run(&format!("{line} --all-functions --counts | sort")).stdout;
                assert_eq!(shown("llvm-profdata-22 show ours"), shown("profmill show input"));
                continue;
            }
            _ => 22,
        };
        sandbox.run(&format!("llvm-profdata-{oracle} merge input -o theirs"));
        assert_same_records(&sandbox, oracle);
    }
    let windows = format!("'{folder}'/raw/v8/misc_stable.profraw");
    sandbox.run(&format!("profmill merge --sparse {windows} -o ours; cp -f '{folder}'/indexed/v7/misc_stable.profdata theirs"));
    assert_same_records(&sandbox, 22);
}
