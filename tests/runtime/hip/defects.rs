//! Where LLVM's collector loses data. Each test shows that it does, and that ours does not.

use profmill_layout::Flags;

use super::rig::Rig;

fn linked() -> Rig {
    Rig::new("kernels first; programs first.o")
}

fn loaded() -> Rig {
    Rig::new("module bundle; programs")
}

#[test]
fn device_functions_are_kept() {
    assert_eq!(linked().both("$P first 4", |rig| rig.blocks("first_helper")), [None, Some(4)]);
}

#[test]
fn devices_of_one_architecture_are_summed() {
    let found = linked().both("$P first 4 device 1 first 2", |rig| {
        let first = &rig.functions("gfx")["first"];
        (first.counters[0], first.uniform[0])
    });
    assert_eq!(found, [(2, 1), (6, 3)]);
}

#[test]
fn a_pool_sums_its_runs() {
    let script = "export LLVM_PROFILE_FILE=out/%m; $P first 4; $P first 2";
    assert_eq!(linked().both(script, |rig| rig.blocks("first")), [Some(2), Some(6)]);
}

#[test]
fn the_flags_are_the_devices_own() {
    let rig = Rig::new(
        "KIND='-Xarch_host -fprofile-instr-generate -Xarch_device -fprofile-generate' kernels first
         KIND=-fprofile-instr-generate programs first.o",
    );
    let kinds = |rig: &Rig| ["p", "gfx1100.p"].map(|name| rig.profile(name).flags.has(Flags::IR));
    assert_eq!(rig.both("$P device 2 first 4", kinds), [[false, false], [false, true]]);
}

#[test]
fn a_module_need_not_be_unloaded_nor_come_from_memory() {
    let rig = loaded();
    for script in ["$P load bundle loaded 4", "$P load-path bundle loaded 4 unload"] {
        assert_eq!(rig.both(script, |rig| rig.blocks("loaded")), [None, Some(4)], "{script}");
    }
}

#[test]
fn a_module_is_read_on_its_own_device() {
    let rig = loaded();
    let found = rig.both("$P load bundle loaded 4 device 2 unload is-device 2", |rig| {
        ["gfx90a", "gfx1100"]
            .map(|files| rig.functions(files).get("loaded").map(|it| it.counters[0]))
    });
    assert_eq!(found, [[None, Some(4)], [Some(4), None]]);
}

#[test]
fn a_module_keeps_clear_of_the_files_of_linked_code() {
    let rig = Rig::new("kernels first; kernels second; module bundle; programs first.o second.o");
    let script = "$P first 2 load bundle loaded 4 unload";
    assert_eq!(rig.both(script, |rig| rig.blocks("loaded")), [None, Some(4)]);
    assert_eq!(rig.blocks("first"), Some(2));
}

#[test]
fn copies_stay_within_resolved_symbols() {
    let rig = loaded();
    let script = "${P#env LAX=1} load bundle loaded 4 unload";
    assert_eq!(rig.both(script, |rig| rig.blocks("loaded")), [None, Some(4)]);
}

#[test]
fn running_kernels_are_waited_for() {
    let found = linked().both("$P stream 1 first 4", |rig| rig.blocks("first"));
    assert_eq!(found, [Some(0), Some(4)]);
}

#[test]
fn hip_5_is_found_by_its_versioned_name() {
    let rig = Rig::new(
        "kernels first; programs first.o; rm libamdhip64.so; stand_in libamdhip64.so.5 -DHIP_5
         for side in ours llvm; do link_$side $side driver.o first.o libamdhip64.so.5; done",
    );
    let found = rig.both("$P device 2 first 4", Rig::files);
    assert_eq!(found, [&["p"][..], &["gfx1100.p", "p"]]);
}

#[test]
fn a_library_that_the_linker_dropped_is_found_or_missed_without_a_crash() {
    let rig = Rig::new(
        "module bundle; stand_in libamdhip64.so.6
         for side in ours llvm; do link_$side $side $HIP/only_wrapped.c -fuse-ld=lld -Wl,--as-needed libamdhip64.so.6; done
         readelf -d ours >needed",
    );
    assert!(!String::from_utf8(rig.0.read("needed")).unwrap().contains("amdhip64"));
    assert_eq!(rig.sh("./llvm bundle || echo $?").stdout, "139\n");
    assert_eq!(rig.run("./ours bundle"), "0\n");
    assert_eq!(rig.blocks("loaded"), Some(0));

    // The system may have a HIP of its own, which files that are no libraries hide.
    let without = rig
        .sh("rm -r out; for end in '' .5 .6 .7; do echo >libamdhip64.so$end; done; ./ours bundle");
    without.says(&["profmill: cannot load HIP"]);
    assert_eq!((&*without.stdout, rig.files()), ("303\n", vec!["p".into()]));
    assert!(rig.functions("p")["main"].counters.contains(&1));
}
