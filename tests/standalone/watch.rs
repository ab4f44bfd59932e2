//! `merge --watch`, one step at a time.

use profmill_tests::Sandbox;

use crate::{function, raw, set_aside};

/// `start` and `stop` a watch of `runs`, and wait `until_total N` is in its output.
pub const HELPERS: &str = r#"
    trap 'kill $pid 2> /dev/null || true' EXIT
    eventually() { for try in $(seq 2000); do eval "$1" && return; sleep 0.01; done; false; }
    start() {
      profmill merge --watch runs -o out --watch-interval 0.01 "$@" & pid=$!
      eventually "grep -q '^SigCgt:.*[4-7c-f]...$' /proc/$pid/status"
    }
    stop() { kill -TERM $pid; wait $pid; }
    until_total() { eventually "profmill show out 2> /dev/null | grep -qx 'Total count: $1'"; }
    mkdir -p runs"#;

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::default();
    for count in [1, 10, 100] {
        sandbox.write(&format!("{count}"), raw(1, &[function("f", &[count])]));
    }
    sandbox
}

fn total(sandbox: &Sandbox) -> u128 {
    sandbox.profile("out").profile.functions.iter().map(|function| function.total()).sum()
}

#[test]
fn a_file_is_counted_once_it_is_whole_and_closed() {
    let sandbox = sandbox();
    let outcome = sandbox.try_run(&format!(
        "{HELPERS}; start --delete-inputs --report report
         head -c 100 10 > runs/slow; exec 3> runs/open; cat 100 >&3; echo ':ir' > runs/other; printf 'f\\n1\\n1\\n5\\n' >> runs/other
         mv runs/other other; cp 1 runs/a; until_total 1; cp other runs/other; cp other runs/other2
         cp 1 runs/a; until_total 2
         tail -c +101 10 >> runs/slow; until_total 12
         exec 3>&-; until_total 112; stop"
    ));
    assert_eq!(outcome.code, Some(1));
    outcome.says(&["runs/other: its IR counters", "merged 4 of 6 inputs (2 rejected)"]);
    assert_eq!((total(&sandbox), sandbox.run("ls runs").stdout.as_str()), (112, "other\nother2\n"));
    assert_eq!(sandbox.json("report")["succeeded"], false);
}

#[test]
fn without_deleting_the_output_follows_the_folder() {
    let sandbox = sandbox();
    let outcome = sandbox.run(&format!(
        "{HELPERS}; cp 1 runs/a; cp 1 runs/pool; start; until_total 2
         cp 100 runs/pool; until_total 101; stop
         start; cp 10 runs/b; stop; profmill merge runs -o plain; cmp plain out"
    ));
    outcome.says(&["merged 3 of 3 inputs"]);
    assert_eq!(total(&sandbox), 111);
}

#[test]
fn a_restart_resumes_from_the_journal_unless_the_output_was_removed() {
    let sandbox = sandbox();
    sandbox.run(&format!(
        "{HELPERS}; cp 1 runs; start --delete-inputs --text; stop; cp 10 runs; start; stop"
    ));
    assert_eq!(total(&sandbox), 11);
    sandbox.run(&format!("{HELPERS}; rm out; start --delete-inputs; stop"));
    assert_eq!(total(&sandbox), 10);
}

/// The state after a kill between the commit and the deleting, in journal format 1.
#[test]
fn a_file_that_was_counted_but_not_deleted_is_not_counted_again() {
    let sandbox = sandbox();
    sandbox.run(&format!(
        r#"{HELPERS}; cp 10 runs/profmill-claimed-a.profraw; cp 100 runs/profmill-claimed-b.profraw; profmill merge 1 -o out
        mkdir .profmill-watch-out
        (echo '{{"version":1,"counted":["profmill-claimed-a.profraw"]}}'; profmill merge 1 10) > .profmill-watch-out/journal
        start --delete-inputs; stop; test -z "$(ls runs)""#
    ));
    assert_eq!(total(&sandbox), 111);
}

#[test]
fn what_could_lose_counts_is_refused() {
    let sandbox = sandbox();
    let watch = "profmill merge --watch runs --delete-inputs";
    sandbox.fails(&format!("cp 1 precious; {watch} -o precious"), &["only copy"]);
    sandbox.fails(
        &format!("{HELPERS}; start --delete-inputs; eventually 'test -e out'; {watch} -o second"),
        &["another watch"],
    );
    sandbox.fails("mkdir -p .profmill-watch-new; cp 1 new; echo '{\"version\":2}' > .profmill-watch-new/journal; profmill merge --watch runs -o new", &["newer profmill"]);
    sandbox.fails("profmill merge 1 --delete-inputs -o out", &["--watch"]);
}

#[test]
fn a_pool_that_was_set_aside_is_not_deleted() {
    let sandbox = sandbox();
    sandbox.write("runs/pool.profraw.damaged", set_aside(&sandbox.read("10")));
    let outcome =
        sandbox.run(&format!("{HELPERS}; cp 1 runs; start --delete-inputs; stop; ls runs"));
    assert_eq!(outcome.stdout, "pool.profraw.damaged\n");
    outcome.says(&["the runs in it are lost", "1 of 2 inputs (1 empty)"]);
}
