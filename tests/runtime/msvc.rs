//! The MSVC target: linked by clang's driver with lld-link, and run under Wine.

use crate::hip::rig::Rig;
use crate::tools;

/// `msvc` compiles and links, `wine` runs, and `$RT` and `$HIP_RT` link the runtime. MinGW's import
/// libraries stand in for those of the Windows SDK.
fn sh(rig: &Rig, llvm: u32, script: &str) -> String {
    let wine = format!("{:?}", tools::wine());
    let outcome = rig.sh(&format!(
        r#"S=$HIP/..; TARGET=x86_64-pc-windows-msvc; SDK=/usr/x86_64-w64-mingw32/lib
        RT=$(profmill flags clang --target $TARGET); HIP_RT=$(profmill flags hip --target $TARGET)
        msvc() {{ clang-{llvm} --target=$TARGET -fuse-ld=lld -Qunused-arguments -w -Lsdk "$@"; }}
        wine() {{ rm -rf out; {wine} "$@"; }}
        if [ ! -d sdk ]; then
            mkdir sdk; llvm-lib /out:sdk/oldnames.lib /llvmlibempty /ignore:emptyoutput
            msvc -c $S/msvc/crt.c -o program.obj; msvc -c -DLIBRARY $S/msvc/crt.c -o dll.obj
            llvm-ar qcL sdk/libcmt.lib program.obj $SDK/libucrtbase.a $SDK/libkernel32.a
        fi
        {script}"#
    ));
    outcome.stderr
}

#[test]
fn programs_count_and_may_start_the_runtime_themselves() {
    let rig = Rig::new("");
    let calls = || crate::counts::Counts::read(22, &rig.0.path("out")).of("library_work");
    for kind in ["-fprofile-generate", "-fprofile-instr-generate -fcoverage-mapping -g"] {
        let build = format!("msvc {kind} $S/msvc/main.c $S/library.c $RT");
        assert_eq!(
            sh(&rig, 22, &format!("{build} -o a.exe; LLVM_PROFILE_FILE=out/%m wine a.exe")),
            ""
        );
        assert_eq!(calls(), 3);
        sh(
            &rig,
            22,
            &format!("{build} -DMANUAL -o a.exe; wine a.exe; test ! -e out; START=1 wine a.exe"),
        );
        assert_eq!(calls(), 3);
    }
    sh(&rig, 22, "llvm-profdata-22 merge out -o sum; llvm-cov-22 report a.exe -instr-profile=sum");
    sh(&rig, 22, "! grep --quiet exclude-symbols ${RT##* } ${HIP_RT##* }");
}

#[test]
fn hip_programs_collect_and_a_dll_writes_nothing_false() {
    let rig = Rig::new(
        "for_both --target=x86_64-pc-windows-msvc -DKERNEL=first -c $HIP/kernels.hip -o first.o
         clang-22 --target=x86_64-w64-mingw32 -shared -w $HIP/stand_in.c -o amdhip64_6.dll \
             -Wl,--out-implib,amdhip64.lib",
    );
    let build = "msvc $KIND -DLAUNCH $S/msvc/main.c first.o $HIP_RT amdhip64.lib";
    assert_eq!(sh(&rig, 23, &format!("{build} -o a.exe; wine a.exe")), "");
    assert_eq!(rig.blocks("first_helper"), Some(6));

    let library = format!("{build} -DLIBRARY -shared dll.obj -o work.dll");
    assert_eq!(
        sh(&rig, 23, &format!("{library}; msvc $S/msvc/main.c work.lib -o b.exe; wine b.exe")),
        ""
    );
    assert_eq!(rig.blocks("first_helper"), Some(6));
    // With no exit handlers before it, the DLL hears of the end only once HIP's threads are gone.
    let said = sh(&rig, 23, "ABRUPT=1 wine b.exe");
    assert!(said.contains("HIP's threads have ended") && said.lines().count() == 1, "{said}");
    assert_eq!(rig.files(), ["p"]);
}
