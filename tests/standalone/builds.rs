//! Keeping builds apart.

use profmill_analyzer::Profile;
use profmill_tests::Sandbox;
use profmill_tests::raw_writer::Machine;

use crate::{function, raw};

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::default();
    let without_id = |name| {
        Machine::new(10)
            .write(&Profile { functions: vec![function(name, &[5])], ..Profile::default() })
    };
    sandbox.write(
        "runs/both",
        [raw(0xa1, &[function("main", &[1])]), raw(0xa2, &[function("main", &[10])])].concat(),
    );
    sandbox.write("runs/first", raw(0xa1, &[function("main", &[2])]));
    sandbox.write("bare/x", without_id("x"));
    sandbox.write("bare/x2", without_id("x"));
    sandbox.write("bare/y", without_id("y"));
    sandbox
}

#[test]
fn each_build_gets_its_own_file() {
    let sandbox = sandbox();
    sandbox.run("profmill merge runs --by-build-id -o out --json > report");
    for (index, (id, count)) in [("a1", 3), ("a2", 10)].into_iter().enumerate() {
        assert_eq!(
            sandbox.profile(&format!("out/{}.profdata", id.repeat(8))).profile.functions,
            [function("main", &[count])]
        );
        assert_eq!(sandbox.json("report")["outputs"][index]["build"], id.repeat(8));
    }
    sandbox.run("profmill merge runs -o joined");
    sandbox.fails("profmill merge joined --by-build-id -o out", &["merge of 2 builds"]);
}

#[test]
fn without_an_id_the_layout_is_the_build() {
    let sandbox = sandbox();
    sandbox
        .run("profmill merge bare/x -o bare/x.profdata; profmill merge bare --by-build-id -o out");
    let totals =
        sandbox.run("for file in out/*; do profmill show $file | tail -1; done | sort").stdout;
    assert_eq!(totals, "Total count: 15\nTotal count: 5\n");
}

#[test]
fn one_build_is_chosen_by_a_unique_prefix() {
    let sandbox = sandbox();
    sandbox
        .run("profmill merge runs --build-id A2 -o out")
        .says(&["1 of 2 inputs (1 of other builds)"]);
    assert_eq!(sandbox.profile("out").profile.functions, [function("main", &[10])]);
    sandbox.fails("profmill merge runs --build-id a -o out", &["several builds", "a1a1", "a2a2"]);
    sandbox.fails("profmill merge runs --build-id b -o out", &["no input is from build b"]);
    // With no executable after it, this is LLVM's switch.
    sandbox.run("profmill merge --binary runs/first -o out").says(&["1 of 1 input"]);
}
