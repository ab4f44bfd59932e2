//! Random mappings, with the overlapping, empty and repeated regions that compilers rarely emit.

use std::fmt::Write;

use fastrand::Rng;
use profmill_tests::mapping_writer::{Mapped, module};

use super::{assert_same_exports, assert_same_text, sources};

const COUNTERS: u64 = 4;
const FILES: u64 = 150;

/// A span on so small a grid that ends often meet. Each starts on the line of the last or the next.
fn span(random: &mut Rng, line: &mut u64, is_gap: bool) -> [u64; 4] {
    let step = if *line == 0 { 1 } else { u64::from(*line < 9 && random.u8(..3) == 0) };
    *line += step;
    let (start, lines) = (random.u64(1..4), random.u64(..3));
    [
        step,
        start,
        lines,
        random.u64(if lines == 0 { start..5 } else { 1..5 }) | u64::from(is_gap) << 31,
    ]
}

/// A counter, zero, or one of the first `expressions`, the odd ones of which are sums.
fn term(random: &mut Rng, expressions: u64) -> u64 {
    match random.u64(..COUNTERS + 1 + expressions) {
        counter @ ..COUNTERS => counter << 2 | 1,
        COUNTERS => 0,
        other => (other - COUNTERS - 1) << 2 | 2 | (other - COUNTERS - 1) & 1,
    }
}

/// A decision whose conditions each lead to the next, and to a later one or a result.
fn decision(random: &mut Rng, regions: &mut Vec<Vec<u64>>) {
    let size = random.u64(2..7);
    regions.push(vec![40, 64, size, 0, 1, 0, 9]);
    for id in 1..=size {
        let further = |to: u64| if to > size { 0 } else { to };
        let mut next = [further(id + 1), further(random.u64(id + 2..=size + 2))];
        random.shuffle(&mut next);
        regions.push(vec![48, term(random, 0), term(random, 0), id, next[0], next[1], 0, id, 0, 8]);
    }
}

fn function(random: &mut Rng, file: u64) -> Vec<u64> {
    let (parts, expressions) = (random.u64(1..4), random.u64(..4));
    let mut words = vec![parts, file];
    words.extend((1..parts).map(|_| (file + random.u64(..2)).min(FILES)));
    words.push(expressions);
    for index in 0..2 * expressions {
        // Differences take nothing away, as llvm-cov cuts a branch's negative count short.
        words.push(if index % 4 == 1 { 0 } else { term(random, index / 2) });
    }
    for part in 0..parts {
        let (mut regions, mut line) = (Vec::new(), 0);
        for index in 0..random.u64(2..9) {
            let (head, is_gap) = match random.u8(..10) {
                _ if index == 1 && part + 1 < parts => (vec![(part + 1) << 3 | 4], false),
                0 if index > 0 => (vec![16], false),
                1 | 2 if index > 0 => {
                    (vec![32, term(random, expressions), term(random, expressions)], false)
                }
                kind => (vec![term(random, expressions)], kind == 3),
            };
            regions.push([head, span(random, &mut line, is_gap).to_vec()].concat());
        }
        if random.u8(..4) == 0 {
            decision(random, &mut regions);
        }
        words.push(regions.len() as u64);
        words.extend(regions.concat());
    }
    words
}

#[test]
fn random_mappings_give_what_llvm_cov_gives() {
    let sandbox = sources();
    let files: Vec<String> = (1..=FILES).map(|file| format!("{file}.c")).collect();
    files.iter().for_each(|file| sandbox.write(file, "abcdef\n".repeat(12)));
    let folder = sandbox.path("").display().to_string();
    let files: Vec<&str> = [&folder].into_iter().chain(&files).map(String::as_str).collect();
    for seed in 0..3 {
        let (mut random, mut profile) = (Rng::with_seed(seed), String::new());
        let functions = (0..3 * FILES).map(|index| {
            let name = format!("f{index}");
            writeln!(profile, "{name}\n7\n{COUNTERS}").unwrap();
            (0..COUNTERS).for_each(|_| writeln!(profile, "{}", random.u64(..3)).unwrap());
            profile.push_str("$8\n");
            (0..8).for_each(|_| writeln!(profile, "{}", random.u8(..)).unwrap());
            Mapped { name, hash: 7, words: function(&mut random, 1 + index % FILES) }
        });
        sandbox.write("program", module(7, &files, &functions.collect::<Vec<_>>()));
        sandbox.write("profile", profile);
        sandbox.run("llvm-profdata-22 merge profile -o merged");
        assert!(assert_same_exports(&sandbox, "program -instr-profile merged").contains("BRDA:"));
        let options = "-show-line-counts-or-regions -show-branches=count -show-mcdc";
        assert_same_text(&sandbox, &format!("show {options} program -instr-profile merged"));
    }
}
