//! Keeping builds apart.

use profmill_analyzer::{BuildId, Profile, Uniform};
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
        .run("profmill merge bare/x -o bare/x.profdata; profmill merge bare --repeats add --by-build-id -o out");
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

/// The host's run and one on each of two GPUs, under file names that say nothing.
fn gpu_runs() -> Sandbox {
    let sandbox = Sandbox::default();
    let run = |marker: Option<&str>, whole_wave: [u64; 2]| {
        let mut shared = function("shared", &[100, 300]);
        let uniform = shared
            .counters
            .iter()
            .zip(whole_wave)
            .map(|(&all, whole_wave)| Uniform { whole_wave, all });
        shared.extras.get_or_insert_default().uniform = uniform.collect();
        let ids =
            [Some(BuildId::new(&[0xa1; 8])), marker.map(|marker| BuildId::new(marker.as_bytes()))];
        Machine::new(11).write(&Profile {
            functions: vec![shared],
            binary_ids: ids.into_iter().flatten().collect(),
            ..Profile::default()
        })
    };
    sandbox.write("runs/1", raw(0xa1, &[function("shared", &[1, 2])]));
    sandbox.write("runs/2", run(Some("hip:gfx90a:sramecc+:xnack-"), [100, 60]));
    sandbox.write("runs/3", run(Some("hip:gfx1100"), [100, 300]));
    sandbox.write("from-llvm", run(None, [0, 0]));
    sandbox
}

#[test]
fn host_and_each_architecture_are_never_added() {
    let sandbox = gpu_runs();
    for inputs in ["runs/1 runs/2", "runs/2 runs/3", "runs/1 from-llvm"] {
        sandbox.fails(
            &format!("profmill merge {inputs} -o out"),
            &["device counters", "--by-build-id"],
        );
    }
    // The architecture survives in the indexed files.
    sandbox.run("profmill merge runs from-llvm --by-build-id -o first; profmill merge first --by-build-id -o again; diff -r first again");
    let names = ["", "-gfx1100", "-gfx90a_sramecc_on_xnack_off", "-gpu"]
        .map(|device| format!("{}{device}.profdata", "a1".repeat(8)));
    assert_eq!(sandbox.run("ls first | wc -l").stdout.trim(), "4");
    let first_counters = names
        .map(|name| sandbox.profile(&format!("first/{name}")).profile.functions[0].counters[0]);
    assert_eq!(first_counters, [1, 100, 100, 100]);
    sandbox.run("profmill merge runs --build-id a1 -o out").says(&["1 of 3", "front-end, indexed"]);
    sandbox
        .run("profmill merge runs --build-id a1-gfx9 -o out")
        .says(&["1 of 3", "gfx90a:sramecc+:xnack- device"]);
}

#[test]
fn top_shows_divergence_and_warns_of_sampling() {
    let sandbox = gpu_runs();
    let exact = sandbox.run("profmill top runs/2").stdout;
    assert!(exact.contains("1 block in 8") && exact.contains(" 40.00%  shared\n"), "{exact}");
    assert!(
        sandbox.run("profmill merge runs/2 | profmill top -").stdout.contains("~25.00%  shared\n")
    );
    assert!(!sandbox.run("profmill top runs/1").stdout.contains("uniform"));
}
