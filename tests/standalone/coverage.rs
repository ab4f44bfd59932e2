//! Coverage mappings that are odd, damaged or past a limit.

use std::io::Cursor;

use profmill_analyzer::coverage::{
    Coverage, ExportOptions, Listing, ListingOptions, Mappings, Share, Title,
};
use profmill_analyzer::{Cause, Merger, Result};
use profmill_tests::Sandbox;
use profmill_tests::mapping_writer::{Mapped, module};

use crate::limits::assert_refused;

/// The term for counter 0, and a span from the next line on.
const COUNTER: u64 = 1;
const SPAN: [u64; 4] = [1, 1, 1, 5];

fn binary(hash: u64, words: &[&[u64]]) -> Vec<u8> {
    module(7, &["/work", "a.c"], &[Mapped { name: "f".into(), hash, words: words.concat() }])
}

fn coverage(binaries: &[&[u8]], profile: &str) -> Result<Coverage> {
    let mut mappings = Mappings::default();
    for binary in binaries {
        let mapping = mappings.read(Cursor::new(binary))?;
        mappings.add("binary".into(), mapping);
    }
    let merger = Merger::default();
    merger.add(profile.as_bytes(), 1);
    Coverage::new(mappings, &merger.finish()?.into_one().into_counters().unwrap())
}

fn lcov(coverage: &Coverage) -> String {
    let mut out = Vec::new();
    coverage.select(coverage.files()).write_lcov(ExportOptions::default(), &mut out).unwrap();
    String::from_utf8_lossy(&out).into_owned()
}

/// llvm-cov lists the copy, and so reports that the function never ran.
#[test]
fn an_unused_copy_does_not_hide_the_function_that_ran() {
    let hash = 1 << 60;
    let (unused, used) =
        (binary(0, &[&[1, 1, 0, 1, 0], &SPAN]), binary(hash, &[&[1, 1, 0, 1, COUNTER], &SPAN]));
    for order in [[&unused[..], &used], [&used, &unused]] {
        let lcov = lcov(&coverage(&order, &format!("f\n{hash}\n1\n9\n")).unwrap());
        assert!(lcov.contains("FNDA:9,f\nFNF:1\nFNH:1\nDA:1,9\nDA:2,9\n"), "{lcov}");
    }
}

/// llvm-cov prints this branch as never reached.
#[test]
fn a_branch_count_is_not_cut_to_32_bits() {
    let binary = binary(7, &[&[1, 1, 0, 2, COUNTER], &SPAN, &[32, COUNTER, COUNTER], &SPAN]);
    assert!(
        lcov(&coverage(&[&binary], "f\n7\n1\n4294967296\n").unwrap())
            .contains("BRDA:2,0,0,4294967296\n")
    );
}

#[test]
fn versions_before_6_have_no_compilation_folder() {
    let function =
        [Mapped { name: "f".into(), hash: 7, words: [&[1, 1, 0, 1, COUNTER], &SPAN[..]].concat() }];
    let path = |version| {
        let coverage = coverage(&[&module(version, &["/work", "a.c"], &function)], "")?;
        Ok(coverage.files()[0].path_text().into_owned())
    };
    assert_eq!(
        [4, 5, 6, 7].map(|version| path(version).unwrap()),
        ["a.c", "a.c", "/work/a.c", "/work/a.c"]
    );
    for version in [3, 8] {
        let refused: Result<String> = path(version);
        assert!(refused.unwrap_err().to_string().contains(&format!("version {version}")));
    }
}

#[test]
fn deep_and_shared_expressions_take_linear_time() {
    // Each is the last one twice over, less the last one.
    let depth = 200_000;
    let mut words = vec![1, 1, 2 * depth];
    let mut last = COUNTER;
    for level in 0..depth {
        words.extend([last, last, (2 * level) << 2 | 3, last]);
        last = (2 * level + 1) << 2 | 2;
    }
    let coverage = coverage(&[&binary(7, &[&words, &[1, last], &SPAN])], "f\n7\n1\n9\n").unwrap();
    assert_eq!(coverage.functions()[0].count(), 9);
}

#[test]
fn impossible_mappings_are_refused_with_their_cause() {
    let nested = |depth: u64| {
        let expansions = (1..=depth).flat_map(|part| [1, part << 3 | 4, 1, 1, 0, 2]);
        let files = vec![1; depth as usize + 1];
        [vec![depth + 1], files, vec![0], expansions.collect(), vec![1, COUNTER, 1, 1, 0, 2]]
            .concat()
    };
    let open_decisions = [vec![1, 1, 0, 10_001], [40, 0, 2, 1, 1, 0, 2].repeat(10_001)].concat();
    let cases: [(&[u64], Cause, &str); 10] = [
        (&[1, 1, 1, 2, 2, 1, 2, 1, 1, 0, 2], Cause::Damaged, "contains itself"),
        (&[1, 5, 0, 0], Cause::Damaged, "not listed"),
        (&[1, 1, 0, 1 << 30], Cause::Damaged, "no room"),
        (&[1, 1, 0, 1, COUNTER, 1, 5, 0, 2], Cause::Damaged, "ends before"),
        (&[1, 1, 0, 1, 4, 1, 1, 0, 2], Cause::TooLarge, "macros nest"),
        (
            &[1, 1, 0, 2, 40, 0, 1, 1, 1, 0, 9, 48, 1, 1, 1, 1, 0, 0, 1, 0, 2],
            Cause::Damaged,
            "do not fit",
        ),
        (&[1, 1, 0, 1, COUNTER, 1, 1, 2_000_001, 2], Cause::TooLarge, "spans more"),
        (&[1, 1, 0, 1, 40, 0, 2001, 1, 1, 0, 2], Cause::TooLarge, "conditions"),
        (&nested(201), Cause::TooLarge, "macros nest"),
        (&open_decisions, Cause::TooLarge, "reach into macros"),
    ];
    let sandbox = Sandbox::default();
    let refuse = |binary: &[u8], message| {
        sandbox.write("binary", binary);
        assert_refused(&sandbox, &["cov report binary --empty-profile"], message);
    };
    let (folder, function) =
        ("f".repeat(1 << 20), Mapped { name: "f".into(), hash: 7, words: vec![0, 0] });
    refuse(
        &module(7, &[&[&folder[..]][..], &["a.c"; 9000]].concat(), &[function]),
        "paths are over",
    );
    for (words, cause, message) in cases {
        refuse(&binary(7, &[words]), message);
        let error = coverage(&[&binary(7, &[words])], "f\n7\n1\n9\n").unwrap_err();
        assert!(error.cause() == cause && error.to_string().contains(message), "{error}");
    }

    let deepest = coverage(&[&binary(7, &[&nested(200)])], "f\n7\n1\n9\n").unwrap();
    let options = ListingOptions { expansions: true, ..ListingOptions::default() };
    let listing = Listing::new(&deepest, options, &|_| Ok(b"M\n".to_vec()), &|_| String::new());
    let (file, totals) = deepest.select(deepest.files()).files[0];
    assert_eq!(
        listing.source_html(file, &totals, Share::WATERMARKS).matches("<summary>Inside ").count(),
        200
    );
    let mut text = Vec::new();
    listing.write_file(file, Title::None, &mut text).unwrap();
    assert_eq!(text.iter().filter(|&&byte| byte == b'M').count(), 201);
}

#[test]
fn a_decision_with_a_billion_paths_costs_only_those_that_ran() {
    // (a || b) && (c || d) && ...
    let decision = |pairs: u64, paths: u64| {
        let mut words =
            vec![1, 1, 0, 2 * pairs + 2, COUNTER, 1, 1, 0, 99, 40, paths, 2 * pairs, 0, 1, 0, 99];
        for first in (1..2 * pairs).step_by(2) {
            let onward = if first + 1 == 2 * pairs { 0 } else { first + 2 };
            words.extend([48, 1, 1, first, onward, first + 1, 0, first, 0, 99]);
            words.extend([48, 1, 1, first + 1, onward, 0, 0, first + 1, 0, 99]);
        }
        binary(7, &[&words])
    };
    let profile = |bytes: usize| format!("f\n7\n1\n9\n${bytes}\n{}", "255\n".repeat(bytes));
    let wide = decision(29, (1 << 30) - 1);
    assert_eq!(coverage(&[&wide], &profile(1)).unwrap().functions()[0].totals().mcdc.count, 58);
    let sandbox = Sandbox::default();
    sandbox.write("binary", &wide);
    sandbox.write("all.proftext", profile(2000));
    assert_refused(&sandbox, &["cov report binary all.proftext"], "over 500000 values");
    let all_paths = coverage(&[&decision(3, 15)], &profile(2)).unwrap();
    assert_eq!(all_paths.functions()[0].totals().mcdc, Share { covered: 6, count: 6 });
}

#[test]
fn pages_stay_inside_their_folder() {
    let sandbox = Sandbox::default();
    let function =
        Mapped { name: "f".into(), hash: 7, words: [&[1, 1, 0, 1, COUNTER], &SPAN[..]].concat() };
    sandbox.write("a/b/program", module(7, &[".", "../../escape.c"], &[function]));
    sandbox.write("escape.c", "one\ntwo\n");
    // Only under this name does a path keep its dots.
    let made = sandbox.run(
        "ln -s $(which profmill) llvm-cov; cd a/b; ../../llvm-cov html program --empty-profile -o out; find ../.. -name '*.c.html'",
    );
    assert_eq!(made.stdout, "../../a/b/out/coverage/__/__/escape.c.html\n");
}
