//! Every way into and out of a function. A busy-wait only ever runs over, so times have a floor.

use profmill_tests::times::{by_function, by_stack};

use super::{CLANG, GCC, Rig};

/// The length of the waits in `cases.cpp`, less what the clocks may differ by.
const WAIT_NS: u64 = 19_900_000;

#[test]
fn every_case_counts_under_clang() {
    every_case(Rig::new(CLANG, "-O0"));
    every_case(Rig::new(CLANG, "-O2 -fuse-ld=lld-22 -fno-plt"));
}

#[test]
fn every_case_counts_under_gcc() {
    every_case(Rig::new(GCC, "-O0"));
    every_case(Rig::new(GCC, "-O2 -D_FORTIFY_SOURCE=2 -Wl,-z,now"));
}

/// The program then takes its hooks from that library, and has no copy of its own.
#[test]
fn a_library_that_comes_first_in_the_link_serves_the_program() {
    let rig = Rig::new(CLANG, "-O2");
    rig.run(
        "$CXX -fPIC -shared $S/store.cpp $LINK -o libstore.so
         $CXX $S/cases.cpp -Wl,--no-as-needed $PWD/libstore.so $LINK -o cases
         nm cases | grep 'U __cyg_profile_func_enter'
         PROFMILL_TIMES_FILE=%b ./cases exits
         test -f $(readelf --notes cases | awk '/Build ID/ { print $3 }')",
    );
    exceptions(&rig);
    jumps(&rig);
}

/// Both compilers add the hooks before they inline, so only the frames differ. GCC drops a call or two.
#[test]
fn inlining_does_not_change_the_tree() {
    for (compiler, flags) in [(CLANG, "-O2"), (GCC, "-O2 -fno-fold-simple-inlines")] {
        let rig = Rig::new(compiler, flags);
        let [apart, inlined] = ["-fno-inline", ""].map(|flag| {
            by_stack(&rig.tree(&format!("$CXX {flag} $S/standard.cpp $LINK; ./a.out")), "calls")
        });
        let differing: Vec<_> = inlined.iter().filter(|it| apart.get(it.0) != Some(it.1)).collect();
        assert!(differing.is_empty(), "{differing:#?}");
        assert!(inlined.len() > 500);
    }
}

fn every_case(rig: Rig) {
    let rig = rig.with_cases();
    for case in [recursion, frames, exceptions, jumps, threads, processes, signals, the_limit] {
        case(&rig);
    }
}

fn recursion(rig: &Rig) {
    rig.expect(
        "./cases recursion 2",
        "recursion 1
         recursion;descend 1
         recursion;descend;descend 1
         recursion;descend;descend;leaf 1
         recursion;leaf 1",
    );
    let deep = rig.tree("./cases recursion 5000");
    assert_eq!(by_function(&deep, "calls")["descend"], 5000);
    assert!(by_function(&deep, "total_ns")["descend"] < deep["total_ns"].as_u64().unwrap());
}

/// Arguments on the stack, `alloca`, a large frame, and a call back from code that is not timed.
fn frames(rig: &Rig) {
    rig.expect(
        "./cases frames",
        "frames 1
         frames;compare 1
         frames;compare;leaf 1
         frames;roomy 1
         frames;roomy;leaf 1
         frames;within 2
         frames;within;leaf 2
         frames;within;many 2
         frames;within;many;leaf 2",
    );
    let calls = by_function(&rig.tree("./cases coroutines"), "calls");
    assert_eq!([calls["leaf"], calls["roomy"], calls["yield"]], [2001, 1000, 1000]);
}

fn exceptions(rig: &Rig) {
    let tree = rig.expect(
        "./cases exceptions",
        "exceptions 1
         exceptions;inlined_catcher 2
         exceptions;inlined_catcher;inlined_thrower 6
         exceptions;inlined_catcher;inlined_thrower;thrower 6
         exceptions;inlined_catcher;leaf 6
         exceptions;leaf 2
         exceptions;other_thrower 2
         exceptions;roomy 2
         exceptions;roomy;leaf 2
         exceptions;thrower 1
         exceptions;thrower;thrower 1
         exceptions;thrower;thrower;thrower 1",
    );
    assert!(by_stack(&tree, "self_ns")["exceptions"] > WAIT_NS);
}

fn jumps(rig: &Rig) {
    let tree = rig.expect(
        "./cases jumps",
        "jumps 1
         jumps;inlined_jumper 1
         jumps;inlined_jumper;jumper 1
         jumps;inlined_jumper;jumper;jumper 1
         jumps;jumper 1
         jumps;jumper;jumper 1
         jumps;leaf 1
         jumps;roomy 1
         jumps;roomy;leaf 1",
    );
    assert!(by_stack(&tree, "self_ns")["jumps"] > WAIT_NS);
}

fn threads(rig: &Rig) {
    // With room for so few paths, 200 threads fit only by taking over each other's.
    let tree = rig.expect(
        "PROFMILL_TIMES_MAX_PATHS=1 ./cases threads",
        "outlives 1
         outlives;wait_for_good 1
         quits 100
         quits;quit 100
         returns 100
         returns;leaf 100
         threads 1",
    );
    let totals = by_stack(&tree, "total_ns");
    assert!(totals["outlives;wait_for_good"] > WAIT_NS);
    assert!(totals["quits"] + totals["returns"] + WAIT_NS < totals["threads"]);

    let calls = by_function(&rig.tree("./cases busy_at_exit"), "calls");
    assert!(calls["descend"].abs_diff(3 * calls.get("leaf").unwrap_or(&0)) <= 6, "{calls:?}");
}

fn processes(rig: &Rig) {
    let tree = rig.expect(
        "./cases forks",
        "forks 1
         forks;in_child 1
         forks;in_child;leaf 1
         forks;leaf 1",
    );
    assert_eq!(tree["runs"], 2);
    assert_ne!(rig.expect("./cases exits", "exits 1")["total_ns"], 0);
}

fn signals(rig: &Rig) {
    rig.expect(
        "./cases signal_stack",
        "signal_stack 1
         signal_stack;interrupted 2
         signal_stack;interrupted;handler 1
         signal_stack;interrupted;handler;in_handler 1
         signal_stack;interrupted;leaf 1
         signal_stack;interrupted;leaving_handler 1
         signal_stack;leaf 1",
    );
    let counted_by_itself = rig.run("./cases signal_storm").stdout;
    let calls = by_function(&rig.read("default.proftimes"), "calls");
    assert_eq!(format!("{} {}\n", calls["in_handler"], calls["leaf"]), counted_by_itself);

    let tree = rig.tree("./cases jump_storm");
    assert_eq!(by_function(&tree, "calls")["leaving_handler"], 300);
    assert_eq!(by_stack(&tree, "calls")["jump_storm;roomy;leaf"], 1);
    assert!(by_stack(&tree, "total_ns")["jump_storm"] * 2 > tree["total_ns"].as_u64().unwrap());
}

fn the_limit(rig: &Rig) {
    let tree = rig.tree("PROFMILL_TIMES_MAX_PATHS=500 ./cases recursion 5000");
    let [calls, pathless] = ["calls", "folded_calls"].map(|field| tree[field].as_u64().unwrap());
    assert!((500..500 + 256).contains(&calls), "{calls}");
    assert_eq!(calls + pathless, 5003);
    // The `leaf` after the recursion shows that the stack came back from below the limit.
    assert_eq!(by_function(&tree, "folded_calls")["recursion"], 1);
    let table = rig.run("profmill times default.proftimes").stdout;
    assert!(table.contains(&format!("so {pathless} deeper calls")), "{table}");
    assert!(table.contains("recursion (with 1 calls not told apart)"), "{table}");
}
