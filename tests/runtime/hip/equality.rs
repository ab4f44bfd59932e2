//! Where LLVM's collector is right, ours writes the same.

use super::rig::{GFX90A, Rig};

#[track_caller]
fn assert_same(rig: &Rig, script: &str, function: &str, blocks: u64) {
    let [llvm, ours] = rig.both(script, |rig| {
        let files = rig.files().into_iter().filter(|name| name.starts_with("gfx"));
        let describe = |name: String| (rig.profile(&name).flags, rig.functions(&name), name);
        files.map(describe).collect::<Vec<_>>()
    });
    assert_eq!(ours, llvm, "{script}");
    let counted = &rig.functions("gfx")[function];
    assert_eq!((counted.counters[0], counted.uniform[0]), (blocks, blocks / 2), "{script}");
}

#[test]
fn linked_kernels() {
    for kind in ["-fprofile-generate", "-fprofile-instr-generate"] {
        let rig = Rig::new(&format!("KIND={kind}; kernels first -DLEAF; programs first.o"));
        assert_same(&rig, "$P first 4 first 2", "first", 6);
        assert_eq!(rig.files(), [format!("{GFX90A}.p"), "p".into()]);
        assert_same(&rig, "$P first 4 device 2 first 2", "first", 6);
        assert_eq!(rig.files(), ["gfx1100.p".into(), format!("{GFX90A}.p"), "p".into()]);

        rig.sh(&format!("KIND={kind}; kernels second -DLEAF; programs first.o second.o"));
        assert_same(&rig, "$P first 4 second 2", "second", 2);
        assert_same(&rig, "$P device 2 first 4", "second", 0);
        assert_eq!(rig.files(), ["gfx1100.0.p", "gfx1100.1.p", "p"]);
    }
}

#[test]
fn loaded_modules() {
    let rig = Rig::new("module bundle; programs");
    for load in ["load", "load-ex"] {
        assert_same(&rig, &format!("$P {load} bundle loaded 6 unload"), "loaded_helper", 6);
        assert_eq!(rig.files(), [format!("{GFX90A}.0.p"), "p".into()]);
    }
}

/// LLVM's writes a file for each translation unit, and ours one for the code object.
#[test]
fn relocatable_device_code() {
    let rig = Rig::new("relocatable_kernels first second; programs first.o second.o fat.o");
    let [llvm, mut ours] = rig.both("$P first 4 second 2", |rig| rig.functions("gfx"));
    for helper in ["first_helper", "second_helper"] {
        assert_eq!(ours.remove(helper).unwrap().counters[0], 6);
    }
    assert_eq!(ours, llvm);
}

#[test]
fn no_more_calls_to_hip() {
    let rig = Rig::new("kernels first -DLEAF; programs first.o");
    let [llvm, ours] = rig.both("TRACE=1 $P first 2 >trace", |rig| rig.0.read("trace"));
    let [llvm, ours] = [llvm, ours].map(|trace| trace.split(|&byte| byte == b'\n').count());
    assert!(ours <= llvm, "{ours} and {llvm}");
}
