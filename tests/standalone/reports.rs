//! Names, `top`, `diff` and `check`.

use profmill_analyzer::{Demangled, Origin};
use profmill_tests::Sandbox;
use serde_json::{Value, json};

/// A text profile from rows of name, hash and counters.
fn profile(functions: &[(&str, u64, &[u64])]) -> String {
    let record = |(name, hash, counters): &(&str, u64, &[u64])| {
        format!(
            "{name}\n{hash}\n{}\n{}",
            counters.len(),
            counters.iter().map(|count| format!("{count}\n")).collect::<String>()
        )
    };
    functions.iter().map(record).collect()
}

fn column(rows: &Value, field: &str) -> Value {
    rows.as_array().unwrap().iter().map(|row| row[field].clone()).collect()
}

#[test]
fn only_known_suffixes_at_the_end_are_clones() {
    for (name, parent, is_piece) in [
        ("f.isra.0.constprop.12.lto_priv.0", "f", false),
        ("f.part.0.cold", "f", true),
        ("f.cold.1.llvm.99", "f", true),
        ("f.__uniq.5.llvm.7", "f.__uniq.5", false),
        ("f._omp_fn.0.constprop.0", "f._omp_fn.0", false),
        ("src/a.part.1.c;f.specialized.2", "src/a.part.1.c;f", false),
    ] {
        assert_eq!(
            Origin::of(name.as_bytes()),
            Origin { parent: parent.as_bytes(), is_piece },
            "{name}"
        );
    }
    for name in [
        "f.0",
        "f.isra",
        "f.llvm.x1",
        "f.part0",
        "f.colder",
        "f.isra.0.mine",
        "a.cold.c:f",
        "_ZN1a..cold",
        ".cold",
        "a.c;.part.1",
        "f.resume",
    ] {
        assert_eq!(Origin::of(name.as_bytes()).parent, name.as_bytes());
    }
}

#[test]
fn names_are_demangled() {
    for (name, expected) in [
        ("_ZN4core3fmt5write17h0123456789abcdefE.llvm.42", "core::fmt::write.llvm.42"),
        ("app.1a2b-cgu.0;_RNvCs1234_3app4main", "app::main"),
        ("src/a.cpp;_ZL5twicei.__uniq.7", "twice(int).__uniq.7 [src/a.cpp]"),
        ("C:\\src\\a.c:helper", "helper [C:\\src\\a.c]"),
        ("?area@Square@@UEBAHXZ", "Square::area(void) const"),
        ("-[View draw:in:]", "-[View draw:in:]"),
        ("ns::already(int)", "ns::already(int)"),
        ("f", "f"),
        ("_Zbroken", "_Zbroken"),
    ] {
        assert_eq!(Demangled::new(name.as_bytes()).to_string(), expected);
    }
}

#[test]
fn top_folds_clones_and_keeps_namesakes_apart() {
    let sandbox = Sandbox::default();
    let functions: [(&str, u64, &[u64]); 6] = [
        ("f", 1, &[1, 9]),
        ("f.specialized.1", 2, &[2, 28]),
        ("f.cold.1", 3, &[20]),
        ("a.c:g", 1, &[25]),
        ("b.c:g", 1, &[15]),
        ("unused", 1, &[0]),
    ];
    sandbox.write("in", profile(&functions));
    sandbox.run("profmill top in --json > top; profmill top in --json --no-fold-clones -n 2 > apart; profmill top in --json --filter 'unu|b\\.c' > some");
    let rows = &sandbox.json("top")["functions"];
    assert_eq!(column(rows, "demangled"), json!(["f", "g [a.c]", "g [b.c]"]));
    assert_eq!(
        (column(rows, "calls"), column(rows, "cumulative_share")),
        (json!([3, 25, 15]), json!([0.6, 0.85, 1.0]))
    );
    assert_eq!(column(&rows[0]["clones"], "name"), json!(["f.specialized.1", "f.cold.1", "f"]));
    assert_eq!(
        column(&sandbox.json("apart")["functions"], "name"),
        json!(["f.specialized.1", "a.c:g"])
    );
    assert_eq!(column(&sandbox.json("some")["functions"], "name"), json!(["b.c:g", "unused"]));
    let text = sandbox.run("profmill top in -n 1").stdout;
    assert!(
        text.contains("60.00%      60.00%      60      3  f\n")
            && text.contains("30           = f.specialized.1\n"),
        "{text}"
    );
}

#[test]
fn diff_scales_to_equal_totals() {
    let sandbox = Sandbox::default();
    sandbox.write(
        "base",
        profile(&[
            ("same", 1, &[10]),
            ("up.llvm.1", 1, &[10, 0]),
            ("down", 1, &[50, 10]),
            ("old", 1, &[10]),
            ("edited", 1, &[10]),
        ]),
    );
    sandbox.write(
        "new",
        profile(&[
            ("same", 1, &[100]),
            ("up.llvm.2", 1, &[300, 200]),
            ("down", 1, &[250, 0]),
            ("young", 1, &[50]),
            ("edited", 2, &[100]),
        ]),
    );
    sandbox.run("profmill diff base new --json > diff");
    let diff = sandbox.json("diff");
    for (section, names) in [
        ("hotter", json!(["up"])),
        ("colder", json!(["down"])),
        ("appeared", json!(["young"])),
        ("vanished", json!(["old"])),
        ("changed_hash", json!(["edited"])),
        ("reached_only_by_new", json!(["up", "young"])),
        ("reached_only_by_base", json!(["down", "old"])),
    ] {
        assert_eq!(column(&diff[section]["functions"], "name"), names, "{section}");
    }
    assert!((diff["overlap"].as_f64().unwrap() - 0.55).abs() < 1e-9);
    assert!(sandbox.run("profmill diff base new").stdout.contains("+40.00%  10.00%  50.00%  up\n"));
    assert_eq!(sandbox.run("profmill diff base base").stdout.lines().count(), 1);
    sandbox.fails("(echo :ir; cat new) > ir; profmill diff base ir", &["cannot be compared"]);
}

#[test]
fn check_weighs_functions_by_their_hot_counts() {
    let sandbox = Sandbox::default();
    sandbox.write(
        "old",
        profile(&[("a", 1, &[7000]), ("b", 1, &[2000]), ("c", 1, &[1000]), ("cold", 1, &[1])]),
    );
    sandbox.write("new", profile(&[("a", 1, &[0]), ("b", 2, &[0])]));
    sandbox.run("profmill check old --against new --min-match 70");
    sandbox.fails(
        "profmill check old --against new --min-match 70.1% --json > check",
        &["70.00% of the hot counts match"],
    );
    let stale = &sandbox.json("check")["against"]["stale"];
    assert_eq!(
        (column(stale, "name"), column(stale, "reason")),
        (json!(["b", "c"]), json!(["changed", "missing"]))
    );
    sandbox.fails("profmill check new --against old", &["no counts"]);
}

#[test]
fn check_notices_missing_shards() {
    let sandbox = Sandbox::default();
    sandbox.write("old", profile(&[("a", 1, &[500]), ("b", 1, &[400]), ("c", 1, &[100])]));
    sandbox.write("fewer", profile(&[("a", 1, &[250]), ("b", 1, &[200]), ("c", 1, &[50])]));
    sandbox.write("narrower", profile(&[("a", 1, &[600]), ("b", 1, &[400]), ("c", 1, &[0])]));
    sandbox.run(
        "profmill check old --baseline old --against old; profmill check old --baseline fewer",
    );
    sandbox.fails(
        "profmill check fewer --baseline old --against old",
        &["50.00% of the baseline's counts"],
    );
    assert!(
        sandbox
            .fails(
                "profmill check narrower --baseline old",
                &["33.33% of the baseline's hot functions"]
            )
            .stdout
            .ends_with("  c\n")
    );
    sandbox.run("profmill check narrower --baseline old --max-loss 40");
}

#[test]
fn diff_lists_neither_equal_counts_nor_tiny_moves() {
    let sandbox = Sandbox::default();
    sandbox.write(
        "old",
        profile(&[("same", 1, &[500_000]), ("less", 1, &[500_000]), ("tiny", 1, &[1])]),
    );
    sandbox.write(
        "new",
        profile(&[("same", 1, &[500_000]), ("less", 1, &[100_000]), ("tiny", 1, &[2])]),
    );
    for (options, hotter) in [("", json!([])), ("--min-change 0", json!(["tiny"]))] {
        sandbox.run(&format!("profmill diff old new {options} --json > diff"));
        let names = |section: &str| column(&sandbox.json("diff")[section]["functions"], "name");
        assert_eq!((names("hotter"), names("colder")), (hotter, json!(["less"])));
    }
}
