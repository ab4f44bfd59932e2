//! Device code and the device library, run lane by lane on the host.

use super::rig::Rig;

/// LLVM 22's linker would refuse this as an `-mllvm` of the driver's.
const EVERY_BLOCK: &str = "-Xclang -mllvm -Xclang -offload-pgo-sampling=0";

fn rig(kind: &str, flags: &str) -> Rig {
    Rig::new(&format!("KIND={kind}; kernels first {flags}; lanes first {flags}; programs first.o"))
}

/// 16 blocks of 64 lanes enter the kernel, and the first 1,000 lanes its helper. Of those, 250
/// take a `select`. The last 40 fill no wave of 64, and the last 8 none of 32.
#[test]
fn counts_are_those_of_the_lanes() {
    let rig = rig("-fprofile-instr-generate", "");
    for (device, whole) in [(0, 960), (2, 992)] {
        rig.run(&format!("LANES=./lanes.so ./ours device {device} first 16"));
        let found = rig.functions("gfx");
        let counts = |name: &str| [&found[name].counters[..], &found[name].uniform];
        assert_eq!(counts("first"), [[1024, 1000], [1024, whole]]);
        assert_eq!(counts("first_helper"), [[1000, 250], [whole, whole / 4]]);
        assert_eq!(counts("first_idle"), [[0], [0]]);
    }
}

#[test]
fn for_pgo_one_block_in_eight_counts() {
    let rig = rig("-fprofile-generate", "");
    // Blocks 0, 8 and 16, of which the last is past the bound.
    rig.run("LANES=./lanes.so ./ours first 20");
    assert_eq!(rig.functions("gfx")["first"].counters, [192, 128]);
}

#[test]
fn clang_compiles_with_the_merged_profile() {
    let rig = rig("-fprofile-generate", EVERY_BLOCK);
    let code = rig.run(
        "for run in 1 2; do LLVM_PROFILE_FILE=out/%m LANES=./lanes.so ./ours first 16; done
         profmill merge --quiet out/gfx90a* -o device.profdata
         KIND=-fprofile-use=device.profdata hip_compiler -mllvm -pgo-warn-missing-function \
             --offload-arch=gfx90a --cuda-device-only --no-gpu-bundle-output -S -emit-llvm \
             -DKERNEL=first $HIP/kernels.hip -o -",
    );
    for expected in [
        r#""function_entry_count", i64 2048}"#,
        r#""function_entry_count", i64 2000}"#,
        r#""branch_weights", i32 2000, i32 48}"#,
        r#""branch_weights", i32 500, i32 1500}"#,
    ] {
        assert!(code.contains(expected), "{expected} is not in:\n{code}");
    }
}
