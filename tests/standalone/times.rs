//! Timer files: their sums, their outputs and their refusals.

use std::collections::BTreeMap;

use profmill_analyzer::timers::{CallTree, Clones, Times};
use profmill_analyzer::{Cause, Fate};
use profmill_tests::Sandbox;
use profmill_tests::times::{by_function, by_stack, timer_file};
use serde_json::json;

use crate::{function, gzip, raw};

/// Two runs of `tests/runtime/programs/timers/app.cpp`, as the runtime left them in a pool.
const VERSION_2: &[u8] = include_bytes!("../stored/jit-v2.proftimes");
const VERSION_1: &[u8] = include_bytes!("../stored/app-v1.proftimes");

#[track_caller]
fn sum(files: &[impl AsRef<[u8]>]) -> Times {
    let mut times = Times::default();
    for file in files {
        let fate = times.add(file.as_ref(), 1);
        assert!(matches!(fate, Fate::Merged(_)), "{fate:?}");
    }
    times
}

fn tree(files: &[impl AsRef<[u8]>]) -> CallTree {
    CallTree::new(&sum(files), &[], Clones::Folded)
}

fn recursive() -> Vec<u8> {
    timer_file(1, &[(&[1], 1, 5), (&[1, 2], 2, 10), (&[1, 2, 2], 3, 20), (&[1, 3], 4, 40)])
}

#[test]
fn a_file_of_version_1_opens() {
    let tree = tree(&[VERSION_1]);
    let calls: Vec<_> = tree.nodes.iter().map(|node| (node.depth, node.figures.calls)).collect();
    assert_eq!((tree.runs, tree.calls, tree.binaries.len()), (2, 326, 2));
    assert_eq!(calls[..6], [(0, 2), (1, 20), (2, 20), (3, 40), (4, 80), (5, 80)]);
    assert_eq!(tree.total_ns, 380_077_129);
    assert_eq!(tree.nodes[0].total_ns, tree.total_ns);
}

#[test]
fn sums_are_right_in_any_order_and_grouping() {
    for seed in 0..100 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut expected = BTreeMap::<String, u64>::new();
        let mut files = Vec::new();
        for _ in 0..random.usize(1..6) {
            let stacks: Vec<Vec<u64>> = (0..random.usize(1..20))
                .map(|_| (0..random.usize(1..5)).map(|_| random.u64(1..4)).collect())
                .collect();
            let stacks: Vec<_> = stacks.iter().map(|it| (&it[..], 1, random.u64(1..99))).collect();
            for (offsets, _, time) in &stacks {
                let names: Vec<_> = offsets.iter().map(|at| format!("app+{at:#x}")).collect();
                for depth in 1..=names.len() {
                    *expected.entry(names[..depth].join(";")).or_default() += time;
                }
            }
            files.push(timer_file(random.u8(1..3), &stacks));
        }
        let (whole, named) = (sum(&files), tree(&files));
        assert_eq!(by_stack(&json!(named), "total_ns"), expected, "seed {seed}");

        random.shuffle(&mut files);
        let (first, rest) = files.split_at(random.usize(1..=files.len()));
        let grouped = [rest, &[sum(first).to_bytes()]].concat();
        let apart: Vec<_> = whole.by_program().values().map(Times::to_bytes).collect();
        for other in [grouped, apart, vec![files.concat()], vec![whole.to_unsorted_bytes()]] {
            assert_eq!(sum(&other).to_bytes(), whole.to_bytes(), "seed {seed}");
            assert_eq!(tree(&other), named, "seed {seed}");
        }
    }
}

#[test]
fn recursion_counts_once_in_a_total() {
    let totals = by_function(&json!(tree(&[recursive()])), "total_ns");
    assert_eq!(Vec::from_iter(totals.into_values()), [75, 30, 40]);
}

#[test]
fn each_format_has_the_tree() {
    let sandbox = Sandbox::default();
    sandbox.write("runs/a", recursive());
    sandbox.write("runs/more/b.gz", gzip(&recursive()));
    let table = sandbox.run("profmill times runs --sort calls -n 2");
    table.says(&["merged 2 of 2 inputs"]);
    let lines: Vec<_> = table.stdout.lines().collect();
    assert_eq!(lines[0], "150 ns in 20 calls of 3 functions, over 2 runs.");
    assert!(lines[2].starts_with("/nowhere/app has no name for 3 of its functions"));
    assert_eq!(
        lines[5..],
        ["40.00%  60 ns  60 ns     10  app+0x2", "53.33%  80 ns  80 ns      8  app+0x3"]
    );

    assert_eq!(
        sandbox.run("profmill times runs/a --format folded").stdout,
        "app+0x1 5\napp+0x1;app+0x3 40\napp+0x1;app+0x2 10\napp+0x1;app+0x2;app+0x2 20\n"
    );

    sandbox.run("profmill times runs/a --format speedscope -o s.json");
    let speedscope = sandbox.json("s.json");
    let describe = |event: &serde_json::Value| {
        let name =
            &speedscope["shared"]["frames"][event["frame"].as_u64().unwrap() as usize]["name"];
        format!("{}{}@{}", event["type"], name, event["at"]).replace('"', "").replace("app+0x", "")
    };
    let profile = &speedscope["profiles"][0];
    let events: Vec<_> = profile["events"].as_array().unwrap().iter().map(describe).collect();
    assert_eq!(events.join(" "), "O1@0 O3@0 C3@40 O2@40 O2@40 C2@60 C2@70 C1@75");
    assert_eq!(profile["endValue"], 75);

    sandbox.run("profmill times --weighted-input 2,runs/a --format proftimes -o twice");
    assert_eq!(sandbox.read("twice"), sum(&[recursive(), recursive()]).to_bytes());
    sandbox.fails("profmill times twice -o twice", &["both an input and the output"]);
}

#[test]
fn a_deep_tree_takes_no_stack_and_no_square() {
    let file = timer_file(1, &[(&[7; 100_000], 1, 9)]);
    let small_stack = std::thread::Builder::new().stack_size(256 << 10);
    let work = move || {
        let tree = tree(&[sum(&[file]).to_bytes()]);
        assert_eq!((tree.nodes[99_999].depth, tree.functions[0].total_ns), (99_999, 9));
        assert!(serde_json::to_vec(&tree.speedscope()).unwrap().len() < 10_000_000);
        let mut folded = Vec::new();
        tree.write_folded(&mut folded).unwrap();
        assert!(tree.is_too_deep_for_folded_stacks() && folded.ends_with(b";app+0x7 9\n"));
        assert_eq!(folded.iter().filter(|&&byte| byte == b'\n').count(), 1024);
    };
    small_stack.spawn(work).unwrap().join().unwrap();
}

#[test]
fn a_file_of_version_2_names_the_functions_of_a_jit() {
    let by_program =
        sum(&[VERSION_2.to_vec(), VERSION_1.to_vec(), VERSION_2.to_vec()]).by_program();
    let calls = by_program.values().map(|times| {
        let tree = serde_json::to_value(tree(&[times.to_bytes()])).unwrap();
        (times.to_bytes()[8], by_stack(&tree, "calls").get("main;tick;library_work").copied())
    });
    assert_eq!(BTreeMap::from_iter(calls), [(1, None), (2, Some(14))].into());
    for len in 1..VERSION_2.len() {
        assert!(matches!(Times::default().add(&VERSION_2[..len], 1), Fate::Rejected(_)), "{len}");
    }
}

#[test]
fn a_damaged_file_counts_whole_or_not_at_all() {
    let before = sum(&[recursive()]);
    for len in 1..VERSION_1.len() {
        let fate = before.clone().add(&VERSION_1[..len], 1);
        assert!(matches!(&fate, Fate::Rejected(why) if why.cause() == Cause::Truncated), "{len}");
    }
    let (mut random, mut refused) = (fastrand::Rng::with_seed(1), 0);
    for _ in 0..3000 {
        let (mut file, mut times) = (recursive(), before.clone());
        for _ in 0..random.usize(1..4) {
            let at = random.usize(..file.len());
            file[at] = [0, 0xff, random.u8(..)][random.usize(..3)];
        }
        if matches!(times.add(&file, u64::MAX), Fate::Rejected(_)) {
            assert_eq!(times.to_bytes(), before.to_bytes());
            refused += 1;
        }
        let tree = tree(&[times.to_bytes()]);
        tree.write_folded(&mut Vec::new()).unwrap();
        serde_json::to_vec(&tree.speedscope()).unwrap();
    }
    assert!((500..2900).contains(&refused), "{refused}");
}

#[test]
fn each_input_has_its_fate_and_each_command_names_the_other() {
    let sandbox = Sandbox::default();
    let mut newer = recursive();
    newer[8] = 3;
    sandbox.write("in/a-good", recursive());
    sandbox.write("in/b-empty", "");
    sandbox.write("in/c-counts", raw(1, &[function("f", &[1])]));
    sandbox.write("in/d-newer", newer);
    sandbox.write("in/e-cut", &recursive()[..100]);
    sandbox.write("in/f.damaged", "set aside");
    let reasons = ["d-newer: it is a timer file of version 3", "e-cut: truncated"];
    sandbox.fails("profmill times in --report fates.json", &reasons);
    let fates = sandbox.json("fates.json");
    assert_eq!(
        fates["summary"],
        json!({"merged": 1, "empty": 2, "other_build": 0, "other_kind": 1, "may_repeat": 0, "rejected": 2, "not_a_profile": 0})
    );
    assert_eq!(fates["inputs"][0]["builds"], json!(["0101010101010101"]));
    sandbox
        .run("profmill times in --failure-mode=all")
        .says(&["1 of 6 inputs", "f.damaged: the runtime set this damaged pool aside"]);
    for command in ["merge --instr -o out", "top", "show"] {
        sandbox
            .fails(&format!("profmill {command} in/a-good"), &["a timer file", "profmill times"]);
    }
    sandbox.fails("profmill times in/c-counts", &["not a timer file", "profmill top"]);
    sandbox.fails("profmill times in/a-good --binary in/c-counts", &["c-counts: it is not an ELF"]);
}
