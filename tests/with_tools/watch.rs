//! `merge --watch` beside real programs that write plain, `%m` and `%c` files.

use profmill_tests::Sandbox;

/// `./program N` calls `from_library` N times; `./waits N` then waits for a line, and calls it once more.
fn programs() -> Sandbox {
    let sandbox = Sandbox::default();
    sandbox.write("wait.c", "#include <stdio.h>\nint from_library(int);\n__attribute__((destructor)) static void wait(void) { puts(\"up\"); fflush(stdout); from_library(getchar()); }");
    sandbox.run(
        "compile=\"clang-22 -fprofile-instr-generate $PROGRAMS/library.c $PROGRAMS/uses_library.c\"
         $compile -o program; $compile -fprofile-continuous wait.c -o waits",
    );
    sandbox
}

fn calls(sandbox: &Sandbox) -> u64 {
    let functions = sandbox.profile("out").profile.functions;
    functions.iter().find(|function| function.name.as_bytes() == b"from_library").unwrap().counters
        [0]
}

#[test]
fn killed_at_any_moment_it_counts_each_run_once() {
    for delete in ["--delete-inputs", ""] {
        let sandbox = programs();
        sandbox.run(&format!(
            r#"watch="profmill merge --watch runs -o out --watch-interval 0.01 {delete}"
            RANDOM=7
            work() {{ for n in $(seq 150); do LLVM_PROFILE_FILE=runs/$1.profraw ./program 1; sleep 0.0$((RANDOM % 4)); (( n % 25 )) || sleep 0.2; done; }}
            work 'plain/%p' & work '%2m' & work '%2m' &
            for round in $(seq 20); do
              $watch & pid=$!; sleep 0.$((RANDOM % 3))$((RANDOM % 10)); kill -KILL $pid; wait $pid || true
            done
            wait
            $watch --report report & pid=$!; touch runs/started
            until grep -q '^SigCgt:.*[4-7c-f]...$' /proc/$pid/status; do sleep 0.01; done; kill -TERM $pid; wait $pid"#
        ));
        assert_eq!(calls(&sandbox), 450, "{delete}");
        assert_eq!(sandbox.run("find runs -type f -size +0").stdout.is_empty(), !delete.is_empty());
    }
}

#[test]
fn a_continuous_file_is_left_alone_until_its_program_ends() {
    let sandbox = programs();
    sandbox.run(
        r#"mkfifo go up; LLVM_PROFILE_FILE=runs/%clive.profraw ./waits 100 < go > up & waiter=$!
        exec 3> go; read < up
        profmill merge --watch runs -o out --watch-interval 0.01 --delete-inputs 3>&- & watcher=$!
        trap 'kill $watcher $waiter 2> /dev/null || true' EXIT
        gone() { for try in $(seq 1000); do test -e $1 || return 0; sleep 0.01; done; false; }
        for run in 1 2 3; do LLVM_PROFILE_FILE=runs/done.profraw ./program 1; gone runs/done.profraw; done
        test -s runs/live.profraw
        echo >&3; wait $waiter; gone runs/live.profraw; kill -INT $watcher; wait $watcher"#,
    );
    assert_eq!(calls(&sandbox), 104);
}
