//! Suites that judge profmill by real compilers and LLVM's own tools.

mod build_ids;
mod builds;
mod clones;
mod compilers;
mod correlation;
mod coverage;
mod formats;
mod order;
mod reports;
mod sample_overlap;
mod testing;
mod watch;

use profmill_tests::{Sandbox, comparable};

/// Builds `shapes.cpp` with `compile` and leaves three runs in `runs/`.
fn shapes(compile: &str) -> Sandbox {
    let sandbox = Sandbox::default();
    sandbox
        .run(&format!("cp $PROGRAMS/shapes.cpp .; {compile} shapes.cpp -o program; {THREE_RUNS}"));
    sandbox
}

const THREE_RUNS: &str =
    "for n in 7 40 300; do LLVM_PROFILE_FILE=runs/$n.profraw ./program $n; done";

/// The folder of LLVM's own test profiles. Only CI must have it.
fn public_profiles() -> Option<String> {
    let folder = std::env::var("PROFMILL_PUBLIC_PROFILES").ok();
    assert!(folder.is_some() || std::env::var_os("CI").is_none(), "set PROFMILL_PUBLIC_PROFILES");
    folder
}

/// Checks our merge of `arguments` against LLVM 22's, byte for byte, as indexed and as text.
#[track_caller]
fn assert_bytes_of_llvm_22(sandbox: &Sandbox, arguments: &str) {
    for format in ["--text", "--sparse", ""] {
        sandbox.run(&format!(
            "llvm-profdata-22 merge -j 1 {arguments} {format} -o theirs
             profmill merge --llvm 22 {arguments} {format} -o ours
             cmp theirs ours"
        ));
    }
}

/// Checks that `ours` and `theirs` hold the same records, also in the eyes of that LLVM release.
#[track_caller]
fn assert_same_records(sandbox: &Sandbox, release: u32) {
    let [ours, theirs] = ["ours", "theirs"].map(|file| {
        let show = format!(
            "llvm-profdata-{release} show --all-functions --counts --detailed-summary {file} | sort"
        );
        // The stored summary is the same 56 words in every version, right after the header.
        let profile = sandbox.profile(file);
        let header_words = [5, 6, 7, 8, 8, 9, 9, 9][profile.version as usize - 7];
        let summary = sandbox.read(file)[8 * header_words..][..8 * 56].to_vec();
        (sandbox.run(&show).stdout, summary, profile.profile.flags, comparable(profile.profile))
    });
    assert!(!ours.3.is_empty());
    assert_eq!(ours, theirs);
}
