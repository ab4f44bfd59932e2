//! Libraries, the real HIP, and Windows.

use super::rig::Rig;
use crate::tools;

#[test]
fn a_library_collects_its_own_code() {
    let rig = Rig::new("kernels first; kernels second; programs first.o");
    for linker in ["bfd", "lld"] {
        rig.sh(&format!(
            "link_ours library.so -shared -fuse-ld={linker} second.o libamdhip64.so
             link_ours opens -fuse-ld={linker} driver.o first.o libamdhip64.so
             link_ours links -fuse-ld={linker} driver.o first.o -Wl,--no-as-needed ./library.so libamdhip64.so
             clang-23 -w $HIP/driver.c libamdhip64.so -o plain"
        ));
        for (script, expected) in [
            ("./links first 2 second 4", [Some(2), Some(4)]),
            (
                "./opens first 2 open ./library.so library 4 close open ./library.so library 8",
                [Some(2), Some(12)],
            ),
            ("./opens open ./library.so library-kernel", [Some(0), Some(2)]),
            ("./plain open ./library.so library 4", [None, Some(4)]),
        ] {
            rig.run(script);
            assert_eq!(
                ["first", "second"].map(|name| rig.blocks(name)),
                expected,
                "{linker} {script}"
            );
        }
    }
}

#[test]
fn the_plain_runtime_has_nothing_of_hip() {
    let rig = Rig::new("");
    let symbols = |name| rig.run(&format!("nm $(profmill flags {name} | grep -o '[^ ]*[.]a ')"));
    let (plain, hip) = (symbols("clang"), symbols("hip"));
    for name in ["hipLaunchKernel", "__hipRegisterVar"] {
        assert!(hip.contains(name) && !plain.contains(name), "{name}");
    }
}

#[test]
fn the_real_hip_without_a_gpu_leaves_the_host_profile() {
    let rig = Rig::new("kernels first; module bundle");
    let conda = profmill_tests::tools_dir().join("hip/lib");
    for (folder, version) in [("/usr/lib/x86_64-linux-gnu", 5), (conda.to_str().unwrap(), 6)] {
        rig.sh(&format!(
            "real='-Wl,--allow-shlib-undefined {folder}/libamdhip64.so.{version}'
             link_ours ours $HIP/driver.c first.o $real; link_ours loads $HIP/only_wrapped.c"
        ));
        // On a machine with a GPU, this hides it.
        let run = |script| {
            rig.run(&format!("export ROCR_VISIBLE_DEVICES= LD_LIBRARY_PATH={folder}; {script}"))
        };
        assert_eq!(run("./ours first 2 collect"), "0\n");
        assert_eq!(rig.files(), ["p"]);
        assert_eq!(rig.functions("p")["launch_first"].counters[0], 1);
        // It is HIP that says `hipErrorInvalidDevice` or `hipErrorNoDevice`.
        assert_eq!(run("./loads bundle"), if version == 5 { "101\n" } else { "100\n" });
    }
    // HIP 6 has every function that is wrapped, but for three that came later.
    let unknown = rig.run(&format!(
        "names() {{ nm --defined-only --format=just-symbols \"$@\" | sed 's/@.*//' | sort -u; }}
         comm -23 <(names -g ours | grep '^hip\\|^__hip[A-Z]\\|^_Z24hip') <(names -D {conda:?}/libamdhip64.so.6)"
    ));
    assert_eq!(unknown, "hipDrvLaunchKernelEx\nhipLaunchKernelExC\nhipModuleLoadFatBinary\n");
}

#[test]
fn windows_programs_collect_too() {
    let rig = Rig::new(
        "mingw=--target=x86_64-w64-mingw32; kernels first $mingw; module bundle
         clang-22 $mingw -shared -w $HIP/stand_in.c -o amdhip64_6.dll -Wl,--out-implib,libamdhip64.a
         clang-22 $mingw -w -c $HIP/driver.c
         for linker in bfd lld; do
             clang-22 $mingw -fuse-ld=$linker $KIND driver.o first.o -o $linker.exe \
                 $(profmill flags hip --target x86_64-w64-mingw32) libamdhip64.a
         done",
    );
    for linker in ["bfd", "lld"] {
        // A command prints as a line of shell.
        let program = format!("{:?} {linker}.exe", tools::wine());
        rig.run(&format!(
            "{program} first 16
             {program} first 2 collect stream 1 first 4 stream 0 load-path bundle loaded 8"
        ));
        assert_eq!(rig.files(), ["gfx90a_sramecc+_xnack-.0.p", "gfx90a_sramecc+_xnack-.p", "p"]);
        assert_eq!([rig.blocks("first_helper"), rig.blocks("loaded")], [Some(6), Some(8)]);
    }
}
