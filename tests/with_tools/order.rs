//! `order`, beside llvm-profdata's and in a linker.

use std::fmt::Write;

use profmill_tests::Sandbox;

use crate::shapes;

#[test]
fn the_linker_lays_functions_out_in_the_order_of_their_first_calls() {
    let sandbox = shapes("clang++-22 -fprofile-generate -ftemporal-profile");
    let names = |script: &str| sandbox.run(&format!("{script} | grep -v '^#'")).stdout;
    let order = names("profmill order runs/300.profraw");
    assert!(order.starts_with("main\n") && order.contains("\n_ZL5twicei\n"), "{order}");
    assert_eq!(
        names("llvm-profdata-22 order runs/300.profraw | sort"),
        names("profmill order runs/300.profraw | sort")
    );
    sandbox.run(
        "profmill order runs -o order
         clang++-22 -ffunction-sections -fuse-ld=lld-22 -Wl,--symbol-ordering-file=order shapes.cpp -o ordered",
    );
    assert_eq!(names("nm -n -j ordered | grep -Fxf order"), names("cat order"));
    sandbox.fails("printf 'f\\n1\\n1\\n1\\n' | profmill order -", &["no temporal traces"]);
    sandbox.fails("profmill order runs --num-test-traces 3", &["3 traces"]);
}

/// Each run starts alike, and then uses a few of the program's features, in any order.
#[test]
fn runs_that_it_has_not_seen_touch_as_few_pages_as_with_llvm() {
    const FEATURES: usize = 12;
    const FUNCTIONS: usize = 70;
    let sandbox = Sandbox::default();
    for seed in 0..3 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut text = String::from(":ir\n:temporal_prof_traces\n40\n40\n");
        for _ in 0..40 {
            let mut features = Vec::from_iter(1..FEATURES);
            random.shuffle(&mut features);
            let used = [0].iter().chain(&features[..3]);
            let calls =
                used.flat_map(|feature| (0..FUNCTIONS).map(move |n| format!("f{feature}_{n}")));
            let calls = Vec::from_iter(calls.filter(|_| random.u8(..10) > 0));
            writeln!(text, "1\n{}", calls.join(",")).unwrap();
        }
        for n in 0..FEATURES * FUNCTIONS {
            writeln!(text, "f{}_{}\n1\n1\n1", n / FUNCTIONS, n % FUNCTIONS).unwrap();
        }
        sandbox.write("traces", text);
        let [ours, theirs] = ["profmill", "llvm-profdata-22"].map(|tool| {
            let script =
                format!("{tool} order --num-test-traces 10 traces | sed -n 's/.*curve: //p'");
            sandbox.run(&script).stdout.trim().parse::<f64>().unwrap()
        });
        println!("{ours} {theirs}");
        assert!(ours <= 1.05 * theirs, "seed {seed}: {ours} against {theirs}");
    }
}
