//! Clone names as real compilers make them, and what those compilers make of a folded profile.

use std::collections::BTreeMap;

use profmill_tests::Sandbox;

use crate::THREE_RUNS;

/// The functions of `binary`, each with the suffixes that `top` folds into it.
fn folded(sandbox: &Sandbox, binary: &str) -> BTreeMap<String, Vec<String>> {
    sandbox.run(&format!(
        r#"nm --defined-only {binary} | awk '$2 ~ /[tTWi]/ {{ print $3 "\n1\n1\n1" }}' > names
           profmill top names --json -n 0 > top"#
    ));
    let row = |row: &serde_json::Value| {
        let parent = row["name"].as_str().unwrap().to_owned();
        let clones = row["clones"].as_array().unwrap().iter();
        let suffixes = clones
            .map(|clone| clone["name"].as_str().unwrap().strip_prefix(&parent).unwrap().to_owned());
        (parent.clone(), suffixes.collect())
    };
    sandbox.json("top")["functions"].as_array().unwrap().iter().map(row).collect()
}

#[test]
fn gccs_clones_are_folded() {
    let sandbox = Sandbox::default();
    sandbox
        .run("gcc -O2 -c $PROGRAMS/clones.c; gcc -O2 -fno-ipa-cp -c $PROGRAMS/clones.c -o isra.o");
    let rows = folded(&sandbox, "clones.o isra.o");
    assert_eq!(rows["guarded"], ["", ".part.0", ".part.0.cold"]);
    assert_eq!(rows["scale"], [".constprop.0.isra.0", ".isra.0"]);
    sandbox.run("gcc -O0 -flto -flto-partition=max $PROGRAMS/clones.c -o program");
    assert_eq!(folded(&sandbox, "program")["scale"], [".lto_priv.0"]);
}

#[test]
fn clangs_clones_are_folded() {
    let sandbox = Sandbox::default();
    sandbox.run(
        "clang-22 -O2 -mllvm -force-specialization -c $PROGRAMS/specialized.c
         clang-22 -O2 -mllvm -hot-cold-split -mllvm -hotcoldsplit-threshold=-9 -c $PROGRAMS/clones.c
         clang-22 -O2 -flto=thin -fuse-ld=lld-22 -Wl,-mllvm,-import-instr-limit=100 \
           $PROGRAMS/specialized.c $PROGRAMS/uses_library.c -o program",
    );
    let rows = folded(&sandbox, "specialized.o clones.o program");
    assert!(
        rows["apply"].ends_with(&[".specialized.1".into(), ".specialized.2".into()]),
        "{rows:?}"
    );
    assert!(rows["apply"][0].starts_with(".llvm."), "{rows:?}");
    assert_eq!(rows["guarded"], ["", ".cold.1"]);
}

#[test]
fn lookalikes_stay_apart() {
    for (compile, expected) in [
        (
            "gcc",
            &[
                "main._omp_fn.0",
                "nested.0",
                "versioned.avx2",
                "versioned.default",
                "versioned.resolver",
            ][..],
        ),
        (
            "clang-22 -funique-internal-linkage-names",
            &["main.omp_outlined", "_ZL5locali.__uniq.", "versioned.avx2.0", "versioned.default.1"],
        ),
    ] {
        let sandbox = Sandbox::default();
        sandbox.run(&format!("{compile} -O1 -fopenmp -c $PROGRAMS/lookalikes.c"));
        let rows = folded(&sandbox, "lookalikes.o");
        assert!(rows.values().all(Vec::is_empty), "{rows:?}");
        assert!(
            expected.iter().all(|name| rows.keys().any(|row| row.starts_with(name))),
            "{rows:?}"
        );
    }
}

#[test]
fn a_merge_keeps_the_exact_names_that_the_compiler_looks_up() {
    let sandbox = Sandbox::default();
    let compile = "clang-22 -O1 -fopenmp -funique-internal-linkage-names -mllvm -force-specialization lookalikes.c specialized.c";
    sandbox.run(&format!(
        "cp $PROGRAMS/{{lookalikes,specialized}}.c .; {compile} -fprofile-generate -o program; {THREE_RUNS}
         profmill merge runs -o ours; profmill merge runs --text | sed 's/\\.__uniq\\.[0-9]*//' | profmill merge - -o stripped"
    ));
    let names = sandbox.run("profmill show --all-functions ours").stdout;
    assert!(
        [".__uniq.", ".omp_outlined", ".avx2", ".default"]
            .iter()
            .all(|suffix| names.contains(suffix)),
        "{names}"
    );
    let recompile = |profile| {
        sandbox
            .run(&format!("{compile} -c -fprofile-use={profile} -mllvm -pgo-warn-missing-function"))
    };
    assert_eq!(recompile("ours").stderr, "");
    recompile("stripped").says(&["no profile data available"]);
}

/// Samples on lines of `clones.c`, under the names that GCC gave its functions.
fn sampled_clones() -> Sandbox {
    let sandbox = Sandbox::default();
    let names = sandbox.run("cp $PROGRAMS/clones.c .; gcc -O2 -c clones.c; nm clones.o").stdout;
    let name = |start| names.split_whitespace().find(|name| name.starts_with(start)).unwrap();
    sandbox.write(
        "first",
        format!("scale:310:10\n 1: 10\n 3: 300\n{}:500:5\n 4: 500\n", name("guarded.part")),
    );
    sandbox.write(
        "second",
        format!("{}:420:20\n 1: 20\n 3: 400\nguarded:107:7\n 1: 7\n 4: 100\n", name("scale.")),
    );
    sandbox
}

#[test]
fn gcc_uses_a_folded_profile() {
    let sandbox = sampled_clones();
    let dump = |options| {
        let merge = format!("profmill merge --sample --gcc first second -o profile {options}");
        sandbox.run(&format!("{merge}; gcc -O2 -g -fauto-profile=profile -fdump-ipa-afdo-blocks-details=stdout -c clones.c")).stdout
    };
    let (folded, apart) = (dump(""), dump("--no-fold-clones"));
    for count in [30, 700, 600, 7] {
        assert!(folded.contains(&format!("count {count} (auto FDO)")), "{count}");
    }
    assert!(!apart.contains("count 700 "));
}

#[test]
fn clang_uses_a_folded_profile() {
    let sandbox = sampled_clones();
    let outcome = sandbox.run(
        "profmill merge --sample --gcc first -o first.afdo; profmill merge --sample first.afdo second -o profile
         clang-22 -O1 -fno-inline -g -fprofile-sample-use=profile -Rpass-analysis=sample-profile -c clones.c",
    );
    outcome.says(&[
        "Applied 700 samples from profile (offset: 3)",
        "Applied 600 samples from profile (offset: 4)",
    ]);
}

#[test]
fn clang_uses_the_binary_formats() {
    let sandbox = sampled_clones();
    for format in ["--binary", "--extbinary", "--use-md5 --compress-all-sections"] {
        let outcome = sandbox.run(&format!(
            "llvm-profdata-22 merge --sample first -o first.afdo; profmill merge first.afdo second {format} -o profile
             clang-22 -O1 -fno-inline -g -fprofile-sample-use=profile -Rpass-analysis=sample-profile -c clones.c"
        ));
        outcome.says(&[
            "Applied 700 samples from profile (offset: 3)",
            "Applied 600 samples from profile (offset: 4)",
        ]);
    }
}

/// Each tool writes each file in each binary form, and both must read both alike.
#[test]
fn public_sample_profiles_in_the_binary_formats() {
    let Some(folder) = crate::public_profiles() else { return };
    let sandbox = Sandbox::default();
    sandbox.write("symbols", "main\ncold\n");
    sandbox.write("vtables", "main:9:1\n 1: 4 g:3\n 1: vtables _ZTV1A:2 _ZTV1B:1\n 2: h:5\n  1: 5\n 2: vtables _ZTV1B:5\n");
    sandbox.run(&format!(
        r#"llvm() {{ llvm-profdata-22 "$1" --sample "${{@:2}}"; }}
        # Functions with equal totals come in no fixed order, and LLVM sorts MD5 names as numbers.
        sorted() {{ if [[ $form = --use-md5* ]]; then tr ' ' '\n'; else cat; fi | sort; }}
        same() {{ "$@" | sorted > a; [ -s a ]; sorted | diff a - >&2; }}
        forms=(--extbinary '--use-md5 --compress-all-sections --prof-sym-list symbols' --split-layout --binary)
        for file in vtables '{folder}'/sample/*{{11_sample-profile,12_cs-sample,12_pseudo-probe,preinline-probe,_FUnique}}*; do for form in "${{forms[@]}}"; do
          echo "$file $form" >&2
          if [[ $form = --binary || $form = --split-layout ]] && grep -qE '^\[|!|vtables' $file; then continue; fi
          llvm merge $file $form --extbinary-write-vtable-type-prof=$([ $file = vtables ] && echo 1 || echo 0) -o theirs
          llvm merge --text theirs | same profmill merge -q --no-fold-clones --text theirs
          profmill merge -q --no-fold-clones $file ${{form/--split-layout/--extbinary}} -o ours
          summary='--detailed-summary --hot-func-list'
          # LLVM crashes if it is asked for a list that is not there.
          if [[ $form = *symbols ]]; then summary+=' --show-prof-sym-list'; fi
          llvm show $summary theirs | same llvm show $summary ours
          llvm show $summary theirs | same profmill show $summary theirs
          llvm merge --text theirs | same llvm merge --text ours
        done; done"#
    ));
}

#[test]
fn public_sample_profiles() {
    let Some(folder) = crate::public_profiles() else { return };
    let sandbox = Sandbox::default();
    let files = sandbox.run(&format!("find '{folder}/sample' -type f")).stdout;
    assert!(files.lines().count() >= 9, "{files}");
    for file in files.lines() {
        for (command, ours) in [
            (
                format!("merge --sample --text '{file}' --weighted-input='3,{file}'"),
                "--no-fold-clones",
            ),
            (format!("show --sample '{file}'"), ""),
            (format!("show --sample --json '{file}'"), "| grep -v '\"context\":'"),
        ] {
            sandbox
                .run(&format!("diff <(llvm-profdata-22 {command}) <(profmill {command} {ours})"));
        }
    }
    // LLVM reads version 1 only under its old number.
    sandbox.run(&format!(
        r"profmill merge --sample '{folder}'/sample/*.gcov -o ours; printf '*704' | dd of=ours bs=1 seek=4 conv=notrunc
          diff <(llvm-profdata-22 show --sample ours) <(llvm-profdata-22 show --sample '{folder}'/sample/*.gcov)"
    ));
}
