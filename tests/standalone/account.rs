//! The command's account of its inputs, and what it does about bad ones.

use profmill_tests::Sandbox;
use serde_json::json;

use crate::{function, raw};

/// `runs/` has two good files, an empty one, a torn one and a log that is named like a profile. `out` is an earlier result.
fn mixed_runs() -> Sandbox {
    let sandbox = Sandbox::default();
    let run = |count| raw(0xab, &[function("main", &[1]), function("work", &[count])]);
    sandbox.write("runs/a.profraw", run(24));
    sandbox.write("runs/b.profraw", run(74));
    sandbox.write("runs/empty.profraw", "");
    sandbox.write("runs/test.profraw", "all passed\n");
    sandbox.write("runs/torn.profraw", [run(1000), run(1000)[..200].to_vec()].concat());
    sandbox.write("out", "earlier");
    sandbox
}

#[test]
fn bad_inputs_fail_the_merge_and_are_all_named() {
    let sandbox = mixed_runs();
    let expected = [
        "runs/torn.profraw: truncated",
        "runs/test.profraw: not a profile",
        "2 of 5 inputs (1 empty, 2 rejected)",
    ];
    sandbox.fails("profmill merge runs -o out --report report.json", &expected);
    assert_eq!(sandbox.read("out"), b"earlier");
    assert_eq!(sandbox.run("ls -A").stdout, "out\nreport.json\nruns\n");
    let report = sandbox.json("report.json");
    assert_eq!((&report["succeeded"], &report["outputs"]), (&json!(false), &json!([])));
}

#[test]
fn bad_inputs_can_be_left_out_whole() {
    for options in [
        "--failure-mode=all",
        "-failure-mode warn",
        "--max-rejected 2",
        "--failure-mode=all --expect-inputs 2",
    ] {
        let sandbox = mixed_runs();
        let outcome = sandbox.run(&format!("profmill merge runs -o out {options}"));
        outcome.says(&[
            "warning: runs/torn.profraw",
            "merged 2 of 5 inputs (1 empty, 2 rejected) into out: 2 functions",
        ]);
        assert_eq!(
            sandbox
                .profile("out")
                .profile
                .functions
                .iter()
                .map(|function| function.total())
                .sum::<u128>(),
            100
        );
    }
}

#[test]
fn the_loss_can_be_bounded() {
    let sandbox = mixed_runs();
    sandbox.fails(
        "profmill merge runs -o out --failure-mode=warn --max-rejected 1",
        &["--max-rejected is 1"],
    );
    sandbox.fails(
        "profmill merge runs -o out --failure-mode=warn --expect-inputs 3",
        &["--expect-inputs is 3"],
    );
    sandbox
        .fails("profmill merge runs -o out --failure-mode=any --max-rejected 9", &["2 rejected"]);
    sandbox
        .fails("profmill merge runs/t* runs/empty.profraw -o out --failure-mode=all", &["0 of 3"]);
    sandbox.fails(
        "profmill merge runs gone lost -o out --failure-mode=warn",
        &["error: gone: ", "error: lost: ", "2 inputs could not be found"],
    );
    sandbox.fails("mkdir none; profmill merge none -o out", &["no files in none"]);
    assert_eq!(sandbox.read("out"), b"earlier");
}

#[test]
fn the_report_has_each_fate_build_and_share() {
    let sandbox = mixed_runs();
    for _ in 0..2 {
        sandbox.run("PROFMILL_FAILURE_MODE=warn PROFMILL_REPORT=runs/report.json profmill merge runs -o out");
    }
    let report = sandbox.json("runs/report.json");
    assert_eq!(
        report["summary"],
        json!({"merged": 2, "empty": 1, "other_build": 0, "other_kind": 0, "may_repeat": 0, "rejected": 2, "not_a_profile": 0})
    );
    assert_eq!(
        report["outputs"],
        json!([{"path": "out", "build": null, "functions": 2, "kind": "front-end", "indexed_version": 12}])
    );
    let first = json!({
        "path": "runs/a.profraw", "weight": 1, "fate": "merged", "format": "raw", "version": 10, "kind": "front-end",
        "builds": ["abababababababab"], "counts": 25, "share": 0.25, "dropped_functions": [],
    });
    assert_eq!(report["inputs"][0], first);
    assert_eq!(
        report["inputs"][2],
        json!({"path": "runs/empty.profraw", "weight": 1, "fate": "empty"})
    );
    assert_eq!([3, 4].map(|row| &report["inputs"][row]["cause"]), ["not_a_profile", "truncated"]);
}

#[test]
fn of_two_kinds_the_rarer_is_rejected_in_any_order() {
    for (rare, common) in
        [(":ir", ""), ("", ":ir"), (":ir\n:entry_first", ":ir"), (":single_byte_coverage", ":fe")]
    {
        let sandbox = Sandbox::default();
        sandbox.write("rare", format!("{rare}\nf\n1\n1\n100\n"));
        sandbox.write("common", format!("{common}\nf\n1\n1\n1\n"));
        for inputs in ["rare common common", "common common rare"] {
            sandbox.fails(
                &format!("profmill merge {inputs} -o out"),
                &["error: rare: ", "cannot be added"],
            );
            sandbox.run(&format!("profmill merge {inputs} -o out --failure-mode=all"));
            assert_eq!(sandbox.profile("out").profile.functions[0].counters, [2]);
        }
    }
}

#[test]
fn a_corrupt_counter_names_its_function_and_can_go_alone() {
    let sandbox = Sandbox::default();
    sandbox.write(
        "bad",
        raw(1, &[function("fine", &[1 << 56]), function("overwritten", &[1, (1 << 56) + 1])]),
    );
    sandbox.write("good", raw(1, &[function("fine", &[1]), function("overwritten", &[3, 4])]));
    sandbox.fails(
        "profmill merge bad good -o out",
        &["bad: a counter of overwritten", "--drop-corrupt-records"],
    );
    sandbox
        .run("profmill merge bad -o out --drop-corrupt-records")
        .says(&["overwritten", "1 function,"]);
    let text =
        sandbox.run("profmill merge bad good --text --drop-corrupt-records | grep -v '#'").stdout;
    assert_eq!(text, format!("fine\n7\n1\n{}\n\noverwritten\n7\n2\n3\n4\n\n", (1u64 << 56) + 1));
}

#[test]
fn mismatches_are_summed_up_once() {
    let sandbox = Sandbox::default();
    let run = |counters: &[u64]| {
        raw(1, &Vec::from_iter((0..8).map(|n| function(&format!("f{n}"), counters))))
    };
    sandbox.write("old", run(&[1]));
    sandbox.write("new", run(&[1, 2]));
    let outcome = sandbox.run("profmill merge old new old new -o out --report report.json");
    outcome.says(&["counter mismatch in 8 functions (f0, f1, f2, f3, f4 and 3 more)"]);
    assert_eq!(outcome.stderr.lines().count(), 2);
    assert_eq!(
        sandbox.json("report.json")["mismatches"][7],
        json!({"function": "f7", "conflict": "counters"})
    );
}

#[test]
fn what_an_older_version_cannot_hold_is_named() {
    let sandbox = Sandbox::default();
    sandbox.write("mcdc", "f\n1\n1\n1\n$1\n0x1\n");
    sandbox
        .run("profmill merge mcdc --llvm 16 -o out")
        .says(&["v9 cannot hold the inputs' MC/DC bitmaps"]);
    sandbox.fails("profmill merge mcdc --llvm 99 -o out", &["from 12 to 23"]);
}

#[test]
fn a_pool_that_was_set_aside_is_named_and_does_not_count() {
    let sandbox = Sandbox::default();
    let pool = raw(1, &[function("f", &[1])]);
    sandbox.write("runs/1_0.profraw.damaged", crate::set_aside(&pool));
    sandbox.write("runs/1_0.profraw", pool);
    sandbox.run("profmill merge runs -o out").says(&[
        "warning: runs/1_0.profraw.damaged: the runtime set this damaged pool aside",
        "1 of 2 inputs (1 empty)",
    ]);
    sandbox.fails("profmill merge runs --expect-inputs 2 -o out", &["only 1 of 2"]);
}
