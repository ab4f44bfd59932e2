//! `show` and `overlap` print what llvm-profdata 22 prints.

use profmill_tests::Sandbox;

use crate::shapes;

#[track_caller]
fn assert_same_output(sandbox: &Sandbox, arguments: &str) {
    let [ours, theirs] = ["profmill", "llvm-profdata-22"]
        .map(|tool| sandbox.run(&format!("{tool} {arguments}")).stdout);
    assert!(!ours.is_empty());
    assert_eq!(ours, theirs, "{arguments}");
}

#[test]
fn show_and_overlap() {
    for flags in [
        "-fprofile-instr-generate -fcoverage-mapping -fcoverage-mcdc",
        "-O1 -fprofile-generate -mllvm -enable-vtable-value-profiling -mllvm -pgo-temporal-instrumentation",
    ] {
        let sandbox = shapes(&format!("clang++-22 {flags}"));
        sandbox.run(
            "llvm-profdata-22 merge runs -o indexed; llvm-profdata-22 merge --text runs -o text",
        );
        for file in ["runs/300.profraw", "indexed", "text"] {
            for options in [
                "",
                "--all-functions --counts --ic-targets --memop-sizes --show-vtables",
                "-function=area -counts",
                "--covered",
                "-topn 3 --hot-func-list",
                "--all-functions --value-cutoff=100",
                "--value-cutoff=100 --list-below-cutoff",
                "--detailed-summary",
                "--detailed-summary --detailed-summary-cutoffs=999999,123456,500000",
                "--binary-ids --temporal-profile-traces",
            ] {
                assert_same_output(&sandbox, &format!("show {options} {file}"));
            }
        }
        sandbox.run(
            "sed -e 's/^_Z7collatzi$/renamed/' -e '/^_Z8classifyi$/{n;n;s/.*/5/}' text > edited",
        );
        for files in
            ["runs/7.profraw runs/300.profraw", "indexed runs/40.profraw", "runs/7.profraw edited"]
        {
            for options in ["", "--function=main", "--value-cutoff 20"] {
                assert_same_output(&sandbox, &format!("overlap {options} {files}"));
            }
        }
    }
}
