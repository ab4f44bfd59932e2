use super::Project;

#[test]
fn one_command_reports_and_records_each_test_with_what_it_started() {
    let project = Project::copy_of("calc");
    let outcome = project.run("profmill test -o ../first.info");
    assert!(
        outcome.stdout.contains("lib.rs") && outcome.stderr.contains("8 passed"),
        "{outcome:?}"
    );
    let counts = [22, 24, 28, 36, 47].map(|line| project.count("first.info", "src/lib.rs", line));
    assert_eq!(counts, [1, 3, 2, 0, 1]);
    assert_eq!(project.who("src/lib.rs:22"), ["calc tests::big"]);
    assert_eq!(
        project.who("lib.rs:24"),
        ["calc tests::small", "calc::cli serves_until_killed", "doc tests"]
    );
    assert_eq!(project.who("calc::mul"), ["calc tests::times", "calc::cli prints"]);
    assert_eq!(project.who("twice"), ["calc tests::times"]);
    assert_eq!(project.who("src/lib.rs:35-37"), [""; 0]);
    project.fails("profmill cov who src/lib.rs:1", &["has no code"]);
    project.fails("profmill cov who src/none.rs:1", &["not a source file"]);
    assert_eq!(
        project.lines("ls -A"),
        [".git", "Cargo.lock", "Cargo.toml", "greeting.txt", "src", "target", "tests"]
    );
    assert_eq!(project.lines("ls target; find . -name '*.profraw'"), ["profmill"]);

    // The tests' own code is no reason to keep one.
    let mut few = project.lines("profmill cov minimize");
    few.sort();
    let expected = [
        "calc tests::big",
        "calc tests::place",
        "calc tests::times",
        "calc::cli prints",
        "calc::cli serves_until_killed",
        "doc tests",
    ];
    assert_eq!(few, expected);

    project.run("cd src; profmill cov export -o ../../again.info; profmill cov export --test big -o ../../big.info");
    assert_eq!(project.0.read("first.info"), project.0.read("again.info"));
    assert_eq!([22, 24].map(|line| project.count("big.info", "src/lib.rs", line)), [1, 0]);

    let second = project.try_run("profmill test -o ../second.info --fail-under-lines 99");
    assert_eq!(second.code, Some(1), "{second:?}");
    assert!(!second.stderr.contains("Compiling"), "{second:?}");
    assert_eq!(project.0.read("first.info"), project.0.read("second.info"));

    let failed =
        project.try_run("echo bye > greeting.txt; profmill test --tests -o ../failed.info");
    assert_eq!(failed.code, Some(100), "{failed:?}");
    assert_eq!(project.count("failed.info", "src/lib.rs", 24), 2);
    assert!(project.run("profmill cov who --json greets").stdout.contains("\"failed\""));

    let broken = project.try_run("echo oops >> src/lib.rs; profmill test");
    assert_eq!(broken.code, Some(101), "{broken:?}");
    project.run("profmill cov who lib.rs:22").says(&["has changed since the tests ran"]);
}

#[test]
fn without_nextest_each_binary_is_a_test_and_the_users_configuration_holds() {
    let project = Project::copy_of("calc");
    project.run(
        r#"mkdir .cargo; cat > .cargo/config.toml <<END
[build]
rustflags = ["--cfg", "mine"]
rustc-workspace-wrapper = "./wrapper"
[target.'cfg(unix)']
runner = ["env", "MINE=yes"]
END
        printf '#!/bin/sh\nWRAPPED=yes exec "$@"\n' > wrapper; chmod +x wrapper
        echo > tests/empty.rs
        echo '#[test] fn mine() {
            assert!(cfg!(mine) && std::env::var("MINE").is_ok() && env!("WRAPPED") == "yes");
            std::process::Command::new(env!("CARGO_BIN_EXE_calc")).env_clear().status().unwrap();
        }' > tests/mine.rs"#,
    );
    let outcome = project.run("profmill test --runner cargo --tests -o ../all.info");
    assert!(
        outcome.stdout.contains("test mine ... ok") && !outcome.stderr.contains("LLVM"),
        "{outcome:?}"
    );
    assert_eq!(project.who("mul"), ["(outside any test)", "calc", "calc::cli"]);
    assert_eq!(project.lines("find . -name '*.profraw'"), [""; 0]);

    let changed = "profmill test --runner cargo --tests --changed";
    let outcome = project
        .run(&format!("sed -i 's/return LIMIT/return 10/' src/lib.rs; {changed} -o ../some.info"));
    assert!(
        outcome.stdout.contains("tests::big ... ok") && !outcome.stdout.contains("test mine"),
        "{outcome:?}"
    );
    assert_eq!(project.0.read("all.info"), project.0.read("some.info"));
    project
        .run(&format!("sed -i 's/a [*] b/b * a/' src/lib.rs; {changed} --list"))
        .says(&["part of no test"]);
}

#[test]
fn a_program_that_a_test_builds_by_itself_is_in_the_report() {
    let project = Project::copy_of("calc");
    project.run(
        r#"sed -i 's/^\[workspace\]/&\nmembers = ["outer"]/' Cargo.toml; mkdir -p outer/src
        printf '[package]\nname = "outer"\nedition = "2021"\n' > outer/Cargo.toml
        echo '#[test] fn starts() {
            let script = std::env::var("START").unwrap_or("cargo run -p calc".into());
            assert!(std::process::Command::new("sh").args(["-c", &script]).status().unwrap().success());
        }' > outer/src/lib.rs"#,
    );
    let test = "profmill test -p outer --lib -o ../all.info";
    let counts = |lines: [u32; 2]| lines.map(|line| project.count("all.info", "src/main.rs", line));
    project.run(test);
    assert_eq!(counts([8, 9]), [0, 1]);
    assert_eq!(project.who("main.rs:9"), ["outer starts"]);

    project
        .run(&format!("sed -i '1i //' src/main.rs; {test} --changed"))
        .says(&["selected", "1 passed"]);
    assert_eq!(counts([9, 10]), [0, 1]);
    project.run(&format!("{test} --changed"));
    assert_eq!(counts([9, 10]), [0, 1]);

    // Its lines are no longer those of the file.
    let stale = "sed -i 1d src/main.rs; START='\"$CARGO_TARGET_DIR\"/debug/calc'";
    project.run(&format!("{stale} {test}")).says(&["older than its source"]);
    project.fails("profmill cov who main.rs:9", &["not a source file"]);
}

#[test]
fn a_run_that_is_killed_leaves_the_last_record_whole() {
    let project = Project::copy_of("calc");
    project.run("profmill test --lib -o ../before.info; cp src/lib.rs ../lib.rs");
    project.run(
        r#"sed -i '1i pub fn added() {}' src/lib.rs
        echo '#[test] fn waits() { std::fs::write("../began", "").unwrap(); std::thread::sleep(std::time::Duration::from_secs(60)) }' >> src/lib.rs
        set -m; env --default-signal profmill test --lib 2> /dev/null &
        for _ in $(seq 600); do test -e ../began && break; sleep 0.1; done
        kill -INT -- -$!; wait $! || test $? = 130
        cp ../lib.rs src; profmill cov export -o ../after.info; profmill test --lib -o ../next.info"#,
    );
    assert_eq!(project.0.read("before.info"), project.0.read("after.info"));
    assert_eq!(project.0.read("before.info"), project.0.read("next.info"));
}

#[test]
fn a_test_counts_as_failed_however_it_fails() {
    let project = Project::copy_of("calc");
    project.run(
        r#"cat > tests/ends.rs <<'END'
unsafe extern "C" { fn fork() -> i32; fn wait(status: usize) -> i32; }
#[test] fn passes() { assert!(cfg!(coverage)) }
#[test] fn aborts() { std::process::abort() }
#[test] fn outlives_a_good_child() { unsafe { if fork() == 0 { std::process::exit(0) } wait(0) }; panic!() }
#[test] fn is_flaky() { std::fs::File::create_new("../tried").unwrap_err(); }
END
        mkdir .config; printf '[profile.default]\nretries = 1\n' > .config/nextest.toml"#,
    );
    let failing =
        ["aborts", "is_flaky", "outlives_a_good_child"].map(|it| format!("calc::ends {it}"));
    // With a runner of the user's, ours starts each test. Without, the tests enrol themselves.
    for runner in ["", "printf '[target.\"cfg(unix)\"]\nrunner = \"env\"' > .cargo/config.toml"] {
        let script =
            format!("mkdir -p .cargo; rm -f ../tried\n{runner}\nprofmill test --test ends");
        assert_eq!(project.try_run(&script).code, Some(100));
        assert_eq!(project.lines("profmill test --test ends --changed --list"), failing);
    }

    // nextest can also fail a test that has exited with 0.
    project.run(
        r#"rm .cargo/config.toml; printf '[profile.default]\nleak-timeout = { period = "100ms", result = "fail" }' > .config/nextest.toml
        echo '#[test] fn leaks() { std::process::Command::new("timeout").args(["60", "sh", "-c", "until test -e ../over; do sleep 0.1; done"]).spawn().unwrap(); }' > tests/ends.rs"#,
    );
    let outcome = project.try_run("trap 'touch ../over' EXIT; profmill test --test ends");
    assert_eq!(outcome.code, Some(100));
    assert_eq!(project.lines("profmill test --test ends --changed --list"), ["calc::ends leaks"]);
}
