//! `overlap --sample`, beside llvm-profdata's.

use std::fmt::Write;

use profmill_tests::Sandbox;

fn write_lines(random: &mut fastrand::Rng, indent: &str, text: &mut String) {
    for line in 1..5 {
        if line == 1 || random.bool() {
            let count = 10u64.pow(random.u32(..4)) * random.u64(1..100);
            writeln!(text, "{indent}{line}: {count}").unwrap();
        }
    }
    for callee in ["5: inner", "5: other", "6.1: inner"] {
        if indent.len() < 3 && random.bool() {
            writeln!(text, "{indent}{callee}:1").unwrap();
            write_lines(random, &format!("{indent} "), text);
        }
    }
}

#[test]
fn random_profiles_have_llvms_figures() {
    let sandbox = Sandbox::default();
    for seed in 0..6 {
        let mut random = fastrand::Rng::with_seed(seed);
        for file in ["base", "test"] {
            let mut text = String::new();
            for function in 0..12 {
                if random.u8(..5) > 0 {
                    let name = if seed % 2 == 0 {
                        format!("f{function}")
                    } else {
                        format!("[main:1 @ f{function}]")
                    };
                    writeln!(text, "{name}:9:1").unwrap();
                    write_lines(&mut random, " ", &mut text);
                }
            }
            sandbox.write(file, text);
        }
        for options in ["--function f1", "--value-cutoff 50000 --similarity-cutoff 90000"] {
            // LLVM lists functions of equal weight in the order of a hash table.
            let overlap = |tool| sandbox.run(&format!("{tool} {options} base test | sort")).stdout;
            assert_eq!(overlap("profmill overlap"), overlap("llvm-profdata-22 overlap --sample"));
        }
    }
    sandbox.write("flat", "f:1:1\n 1: 1\n");
    sandbox.fails("profmill overlap --sample flat test", &["cannot be compared"]);
}
