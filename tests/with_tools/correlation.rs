use crate::{assert_bytes_of_llvm_22, shapes};

fn correlated(flags: &str, option: &str) {
    let sandbox = shapes(&format!("clang++-22 {flags}"));
    assert_bytes_of_llvm_22(&sandbox, &format!("runs {option} program"));
    assert!(
        sandbox
            .run(&format!("profmill show --all-functions {option} program runs/7.profraw"))
            .stdout
            .contains("main:")
    );

    sandbox.fails("profmill merge runs -o lost", &["runs/7.profraw", "runs/40.profraw", option]);
    sandbox
        .run(&format!("clang++-22 {flags} -DNDEBUG -Wl,--build-id=0xabcdef01 shapes.cpp -o other"));
    sandbox
        .fails(&format!("profmill merge runs {option} other -o lost"), &["is not the one given"]);
    sandbox.run(&format!(
        "profmill merge runs --llvm 22 {option} other {option} program -o both; cmp both ours"
    ));
    sandbox.fails(
        &format!("strip -R __llvm_covdata program; profmill merge runs {option} program -o lost"),
        &["unstripped"],
    );
    assert!(!sandbox.path("lost").exists());
}

#[test]
fn records_in_the_binary() {
    correlated(
        "-fprofile-instr-generate -fcoverage-mapping -mllvm -profile-correlate=binary",
        "--binary-file",
    );
}

#[test]
fn records_in_debug_information() {
    for dwarf in ["-gdwarf-4", "-gdwarf-5 -gz -fuse-ld=lld-22"] {
        let flags = format!(
            "{dwarf} -O1 -fprofile-generate -mllvm -disable-vp -mllvm -profile-correlate=debug-info"
        );
        correlated(&flags, "--debug-info");
    }
}

#[test]
fn compressed_debug_information_cannot_be_a_bomb() {
    let sandbox = shapes(
        "clang++-22 -g -gz -fuse-ld=lld-22 -fprofile-generate -mllvm -disable-vp -mllvm -profile-correlate=debug-info",
    );
    let mut program = sandbox.read("program");
    // A compressed section starts with its method, its plain size, its alignment and zlib's magic.
    let one = 1u64.to_le_bytes();
    let is_header = |bytes: &[u8]| bytes[..8] == one && bytes[16..24] == one && bytes[24] == 0x78;
    let starts = Vec::from_iter((0..program.len() - 25).filter(|&at| is_header(&program[at..])));
    starts.into_iter().for_each(|start| program[start + 11] = 0x7f);
    sandbox.write("program", program);
    sandbox.fails("profmill merge runs --debug-info program -o out", &["would inflate"]);
}

#[test]
fn correlation_gives_the_records_of_an_ordinary_build() {
    for release in [19, 22, 23] {
        let compile = format!(
            "clang++-{release} -fprofile-instr-generate -fcoverage-mapping -fcoverage-mcdc"
        );
        let ordinary = shapes(&compile).run("profmill merge --text runs").stdout;
        let sandbox = shapes(&format!("{compile} -mllvm -profile-correlate=binary"));
        let correlated = sandbox.run("profmill merge --text runs --binary-file program").stdout;
        assert_eq!(correlated, ordinary, "clang {release}");
    }
}

#[test]
fn debug_information_is_listed_as_llvm_lists_it() {
    for dwarf in ["-gdwarf-4", "-gdwarf-5 -O1"] {
        let sandbox = shapes(&format!(
            "mkdir src; cp shapes.cpp src; echo '#include \"src/shapes.cpp\"' > shapes.cpp
             clang++-22 {dwarf} -fprofile-generate -mllvm -disable-vp -mllvm -profile-correlate=debug-info"
        ));
        for options in ["--show-format=yaml", "--detailed-summary --show-prof-sym-list"] {
            let show =
                |tool| sandbox.run(&format!("{tool} show --debug-info program {options}")).stdout;
            assert_eq!(show("profmill"), show("llvm-profdata-22"));
        }
    }
}
