//! Timers under `profmill jit`.

use profmill_tests::times::{by_function, by_stack};

use super::{CLANG, Rig};

const JIT: &str = "profmill jit --lli lli-22";

#[test]
fn bitcode_has_the_tree_of_its_native_build_and_needs_no_binary() {
    for flags in ["-O0", "-O2"] {
        let rig = Rig::new(CLANG, flags).with_cases();
        rig.run("$CXX -c -emit-llvm $S/cases.cpp");
        for case in ["recursion 3", "frames", "exceptions", "jumps", "forks", "exits"] {
            let native = by_stack(&rig.tree(&format!("./cases {case}")), "calls");
            let tree = rig.tree(&format!("rm default.proftimes; {JIT} cases.bc -- {case}"));
            assert_eq!(by_stack(&tree, "calls"), native, "{flags} {case}");
            assert_eq!(tree["notes"], serde_json::json!([]));
        }
        rig.run("test ! -e default.profraw");
    }
}

#[test]
fn libraries_counters_and_later_runs_join_in() {
    let rig = Rig::new(("clang-22", "clang"), "");
    rig.run(
        r#"$CXX -shared -fPIC $S/../library.c $LINK -o library.so
        echo 'static void twin(void) {} __attribute__((constructor)) void NAME(void) { twin(); }' > twin.c
        sed 's/NAME/größe/' twin.c > one.c; sed 's/NAME/other/' twin.c > other.c
        $CXX -fprofile-instr-generate -c -emit-llvm $S/../../../programs/endings.c one.c
        clang-22 -finstrument-functions-after-inlining -c -emit-llvm other.c"#,
    );
    let run = format!(
        "PROFMILL_TIMES_FILE=pool/%b-%m {JIT} endings.bc one.bc other.bc --dlopen library.so"
    );
    let said = rig.run(&format!("{run} -- return || test $? = 3; {run} -- exit || test $? = 200"));
    assert_eq!(said.stderr, "");
    rig.run(
        "rm *.bc; test $(ls pool | wc -l) = 1; profmill times pool --format proftimes -o merged",
    );
    let tree = rig.read("merged");
    let calls = by_stack(&tree, "calls");
    for (stack, expected) in [("main;tick;library_work", 14), ("größe;twin", 2), ("other;twin", 2)]
    {
        assert_eq!(calls.get(stack), Some(&expected), "{stack}: {calls:?}");
    }
    assert_eq!((&tree["runs"], by_function(&tree, "calls")["main"]), (&2.into(), 2));
    assert!(rig.run("profmill show --function tick default.profraw").stdout.contains("count: 7"));
}
