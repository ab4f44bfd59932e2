//! Libraries, kinds of link, and finding the names.

use profmill_tests::times::{by_function, by_stack};

use super::{CLANG, GCC, Rig};

const APP: &str = "$CXX -c $S/parser.cpp && ar rc libparser.a parser.o
    $CXX -fPIC -shared $S/store.cpp $LIBRARY_LINK -o libstore.so
    $CXX $S/app.cpp -L. -lparser -lstore -Wl,-rpath,$PWD $LINK -o app
    ./app";

const APP_CALLS: &str = "main 1
    main;Store::Store(long) 1
    main;Store::~Store() 1
    main;handle(Store&, long) 10
    main;handle(Store&, long);Store::put(int, void (*)(long)) 10
    main;handle(Store&, long);Store::put(int, void (*)(long));changed(long) 10
    main;handle(Store&, long);Store::put(int, void (*)(long));int twice<int>(int) 10
    main;handle(Store&, long);int twice<int>(int) 10
    main;handle(Store&, long);parser::parse(int, long) 10
    main;handle(Store&, long);parser::parse(int, long);parser::parse(int, long) 20
    main;handle(Store&, long);parser::parse(int, long);parser::parse(int, long);parser::parse(int, long) 40
    main;handle(Store&, long);parser::parse(int, long);parser::parse(int, long);parser::parse(int, long);token(long) 40";

#[test]
fn a_program_with_a_static_and_a_shared_library_has_exact_counts() {
    for (compiler, flags, library_link) in [
        (CLANG, "-O2", "$LINK"),
        (CLANG, "-O0 -fuse-ld=lld-22 -Wl,--gc-sections,--build-id=none", ""),
        (GCC, "-O2", ""),
        (GCC, "-O0 -no-pie -fno-pie", "$LINK"),
    ] {
        Rig::new(compiler, flags).expect(&format!("LIBRARY_LINK={library_link}\n{APP}"), APP_CALLS);
    }
}

#[test]
fn every_kind_of_link_has_the_timers() {
    let sources = "$S/app.cpp $S/parser.cpp $S/store.cpp";
    for (compiler, link) in [
        (GCC, format!("-static {sources} $LINK")),
        (GCC, format!("-O2 -flto {sources} $(profmill flags gcc --timers)")),
        (CLANG, format!("$(profmill flags clang --timers) {sources}")),
        (CLANG, format!("-fsanitize=address {sources} $LINK")),
        (CLANG, format!("-fprofile-instr-generate {sources} $LINK")),
    ] {
        let rig = Rig::new(compiler, "");
        rig.run(&format!("$CXX {link} -o app"));
        rig.expect("./app", APP_CALLS);
    }
}

/// With no imports to redirect, a catch or a jump shows only at the next hook.
#[test]
fn a_static_program_finds_its_place_after_a_jump() {
    let rig = Rig::new(CLANG, "-O2 -static -fno-inline").with_cases();
    let calls = by_stack(&rig.tree("./cases exceptions"), "calls");
    assert_eq!(calls["exceptions;other_thrower"], 2);
    assert_eq!(calls["exceptions;inlined_catcher"], 2);
    assert_eq!(by_function(&rig.tree("./cases jumps"), "calls")["jumper"], 4);
}

#[test]
fn a_program_without_timers_gets_none_of_them() {
    let rig = Rig::new(CLANG, "");
    rig.run("clang++-22 -w $S/cases.cpp $LINK -o plain; ./plain exceptions; nm plain > symbols");
    let symbols = String::from_utf8(rig.folder.read("symbols")).unwrap();
    assert!(symbols.contains("profmill_rt") && !symbols.contains("timers"));
    assert!(!rig.folder.path("default.proftimes").exists());
}

/// The panic handler calls `abort`, and nothing else does.
#[test]
fn no_path_in_the_timers_can_panic() {
    let rig = Rig::new(CLANG, "");
    let archive = "$(grep -o '[^ ]*\\.a' <<< $LINK)";
    let needs =
        rig.run(&format!("ar x {archive} profmill_timers.o; nm -u profmill_timers.o")).stdout;
    assert!(needs.contains("U pthread_getspecific") && !needs.contains("U abort"), "{needs}");
}

#[test]
fn a_library_that_takes_another_ones_addresses_keeps_its_own_names() {
    for (compiler, host, library_link) in
        [(GCC, "$CXX", "$LINK"), (CLANG, "$CXX", ""), (CLANG, "clang++-22 -w", "$LINK")]
    {
        let rig = Rig::new(compiler, "-O1");
        let script = format!(
            "for name in first other; do
               $CXX -shared -fPIC -DNAME=$name -x c $S/plugin.c -x none {library_link} -o $name.so
             done
             {host} $S/cases.cpp $LINK -o cases
             ./cases plugins ./first.so ./other.so ./first.so"
        );
        let addresses = rig.run(&script).stdout;
        let calls = by_function(&rig.read("default.proftimes"), "calls");
        let calls = ["first", "other", "work", "opened", "closed"].map(|name| calls[name]);
        if host == "$CXX" {
            assert_eq!(addresses.lines().next(), addresses.lines().nth(1));
            assert_eq!(calls, [2, 1, 3, 3, 3]);
        } else {
            // The first library keeps the trees, and so stays loaded.
            assert_eq!(calls, [2, 1, 3, 2, 2]);
        }
    }
}

#[test]
fn names_come_only_from_the_build_that_ran() {
    let rig = Rig::new(CLANG, "-g");
    rig.run(&format!(
        "{APP}
         mkdir kept; cp libstore.so kept; objcopy --only-keep-debug app kept/app.debug
         strip app; cp app stripped; $CXX -O1 -fPIC -shared $S/store.cpp -o libstore.so"
    ));
    let by_itself = rig.run("profmill times default.proftimes");
    by_itself.says(&["libstore.so is now build"]);
    assert!(by_itself.stdout.contains("libstore.so+0x") && !by_itself.stdout.contains("Store::"));
    let wrong = "profmill times default.proftimes --binary libstore.so";
    rig.folder.fails(wrong, &["libstore.so: it is build", "but the times are of"]);
    for binaries in ["kept", "stripped --binary kept/app.debug --binary kept/libstore.so"] {
        let tree = rig.read(&format!("default.proftimes --binary {binaries}"));
        assert_eq!(tree["notes"], serde_json::json!([]));
        assert_eq!(by_function(&tree, "calls")["token(long)"], 40);
    }
}

#[test]
fn clones_are_folded() {
    let rig = Rig::new(CLANG, "");
    rig.expect("$CXX -x c $S/clones.c -x none $LINK -o clones; ./clones", "main 1\n main;work 2");
    let apart = by_stack(&rig.read("default.proftimes --no-fold-clones"), "calls");
    let expected = ["main", "main;work", "main;work.constprop.0", "main;work;work.part.0"];
    assert_eq!(Vec::from_iter(apart.keys()), expected);
}

#[test]
fn binaries_in_a_folder_or_an_archive_give_their_names() {
    let rig = Rig::new(CLANG, "").with_cases();
    rig.run(
        "./cases recursion 2; mkdir ci; mv cases default.proftimes ci; tar -czf ci.tar.gz ci
         cp /bin/true cases",
    );
    for input in ["ci", "ci.tar.gz"] {
        assert_eq!(by_function(&rig.read(input), "calls")["descend"], 2, "{input}");
        assert_eq!(rig.run(&format!("profmill times --quiet {input}")).stderr, "");
    }
}
