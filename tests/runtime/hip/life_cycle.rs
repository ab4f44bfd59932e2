//! When counts are taken, and from which devices.

use super::rig::Rig;

fn rig() -> Rig {
    Rig::new("kernels first; kernels second; module bundle; programs first.o second.o")
}

#[test]
fn each_count_is_written_once() {
    let rig = rig();
    for pattern in ["p", "%m", "%p", "%c%m"] {
        for (words, expected) in [
            ("first 2 collect collect first 4 write collect", 6),
            ("at-exit first 4", 6),
            ("first 2 collect first 4 die", 2),
            ("first 2 write first 4 die", 2),
            ("first 2 dump first 4 collect", 2),
            ("first 2 reset first 4", 4),
            ("first 2 dump first 8 reset first 4", 6),
            ("stream 0 first 2 fork first 4", 6),
        ] {
            rig.run(&format!("LLVM_PROFILE_FILE=out/{pattern} ./ours {words}"));
            let first = &rig.functions("gfx")["first"];
            assert_eq!(
                [first.counters[0], first.uniform[0] * 2],
                [expected; 2],
                "{pattern} {words}"
            );
        }
    }
    rig.run(
        "./ours load bundle loaded 2 collect loaded 4 fork collect unload load bundle loaded 8",
    );
    assert_eq!(rig.blocks("loaded"), Some(14));
    assert_eq!(rig.files().len(), 4);
}

#[test]
fn timed_dumps_and_continuous_mode_cover_only_the_host() {
    let rig = rig();
    rig.run("LLVM_PROFILE_FILE=out/p%c PROFMILL_DUMP_INTERVAL=1ms ./ours first 2 system 'sleep 0.05' die");
    assert_eq!(rig.files(), ["p"]);
    assert!(rig.functions("p").contains_key("main"));
}

#[test]
fn only_devices_that_ran_the_code_are_read() {
    let rig = rig();
    let trace =
        rig.run("TRACE=1 ./ours device 1 first 2 device 0 stream 2 second 4 collect is-device 0");
    let loads: Vec<_> = trace.lines().filter(|line| line.starts_with("load")).collect();
    assert_eq!(loads, ["load onto 1", "load onto 2"]);
    let blocks = |files| ["first", "second"].map(|name| rig.functions(files)[name].counters[0]);
    assert_eq!([blocks("gfx90a"), blocks("gfx1100")], [[2, 0], [0, 4]]);

    // A program that launches nothing does not start HIP.
    assert!(rig.run("TRACE=1 ./ours").lines().all(|call| call.starts_with("__hip")));
    assert_eq!(rig.files(), ["p"]);
}

#[test]
fn each_kind_of_launch_is_seen() {
    let rig = rig();
    for way in ["pointer", "ext", "config", "list", "graph", "function"] {
        rig.run(&format!("./ours stream 2 by {way}"));
        assert_eq!(rig.functions("gfx1100")["first"].counters[0], 2, "{way}");
    }
    rig.run("./ours device 2 legacy-stream first 2");
    assert_eq!(rig.functions("gfx1100")["first"].counters[0], 2);
}

#[test]
fn code_that_never_ran_is_read_before_hip_can_no_longer_unpack_it() {
    let rig = rig();
    rig.sh("link_ours library.so -shared second.o libamdhip64.so
            link_ours links driver.o first.o -Wl,--no-as-needed ./library.so libamdhip64.so");
    for (script, first) in
        [("./ours by graph", 2), ("./links by graph", 2), ("./ours at-exit by graph", 4)]
    {
        rig.run(script);
        assert_eq!(
            ["first", "second"].map(|name| rig.blocks(name)),
            [Some(first), Some(0)],
            "{script}"
        );
    }
}

#[test]
fn the_host_profile_outlives_any_failure() {
    let rig = rig();
    assert_eq!(rig.run("GPUS= ./ours first 2 collect"), "0\n");
    assert_eq!(rig.files(), ["p"]);
    // There is no code for this one.
    rig.run("GPUS=gfx906 ./ours first 2");
    assert_eq!(rig.files(), ["p"]);

    let broken = rig.sh("rm -r out; BROKEN=1 ./ours first 2 collect");
    broken.says(&[
        "profmill: LLVM Profile Error: cannot collect device counters: a HIP call failed (error 1)",
    ]);
    assert_eq!((&*broken.stdout, rig.blocks("first")), ("-1\n", None));
    assert!(rig.functions("p").contains_key("main"));
}

#[test]
fn images_come_in_any_form() {
    let rig = Rig::new(
        "module uncompressed; module compressed --offload-compress; KIND= module plain; programs
         hip_compiler --offload-arch=gfx1100 -Xoffload-linker profmill_device.bc -Xoffload-linker -s \
             --cuda-device-only --no-gpu-bundle-output -DKERNEL=loaded $HIP/kernels.hip -o stripped
         kernels first --offload-compress -cuid=1; link_ours packed driver.o first.o libamdhip64.so",
    );
    assert_eq!(
        [&rig.0.read("compressed")[..4], &rig.0.read("stripped")[..4]],
        [b"CCOB", b"\x7fELF"]
    );
    for load in ["load", "load-path"] {
        for (image, expected) in [("compressed", Some(4)), ("stripped", Some(4)), ("plain", None)] {
            rig.run(&format!("./ours device 2 {load} {image} loaded 4"));
            assert_eq!(rig.blocks("loaded_helper"), expected, "{load} {image}");
        }
    }
    rig.run("for_both -cuid=1 -fPIC -DKERNEL=first --cuda-device-only $HIP/kernels.hip -o uncompressed; ./packed first 2");
    assert_eq!(rig.blocks("first_helper"), Some(2));
}

#[test]
fn a_program_may_register_a_module_itself() {
    let rig = Rig::new("module bundle; programs");
    for load in ["load-unseen", "load-twice"] {
        rig.run(&format!("./ours {load} bundle loaded 4 unregister unload die"));
        assert_eq!(rig.blocks("loaded"), Some(4), "{load}");
    }
}
