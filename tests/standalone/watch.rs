//! `merge --watch`, one step at a time.

use profmill_tests::Sandbox;

use crate::{function, raw, set_aside};

/// `start` and `stop` a watch of `runs`, and wait `until_total N` is in its output.
/// It has a handler for signals by the time that it locks its journal.
pub const HELPERS: &str = r#"
    trap 'kill $pid 2> /dev/null || true' EXIT
    eventually() { for try in $(seq 2000); do eval "$1" && return; sleep 0.01; done; false; }
    start() {
      profmill merge --watch runs -o out --watch-interval 0.01 "$@" & pid=$!
      eventually "ls -l /proc/$pid/fd | grep -q /.profmill-watch-"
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
        "{HELPERS}; start --delete-inputs --repeats add --report report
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
    sandbox.fails("mkdir -p .profmill-watch-new; cp 1 new; echo '{\"version\":3}' > .profmill-watch-new/journal; profmill merge --watch runs -o new", &["newer profmill"]);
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

#[test]
fn a_merge_beside_runs_stops_the_watch_before_anything_is_deleted() {
    let sandbox = sandbox();
    sandbox.run("mkdir runs; cp 1 10 runs; profmill merge runs -o all; mv all runs");
    let watch = "profmill merge --watch runs --delete-inputs -o out";
    sandbox.fails(watch, &["runs/all: it is a merge", "--repeats skip", "--repeats add"]);
    assert_eq!(sandbox.run("ls runs").stdout, "1\n10\nall\n");
    let left =
        sandbox.run(&format!("{HELPERS}; start --delete-inputs --repeats skip; stop; ls runs"));
    assert_eq!((total(&sandbox), &*left.stdout), (11, "all\n"));
}

#[test]
fn a_merge_of_runs_that_were_just_deleted_stops_it_too() {
    let sandbox = sandbox();
    let script =
        "start --delete-inputs; cp 1 runs; until_total 1; profmill merge 1 -o runs/all; wait $pid";
    sandbox.fails(&format!("{HELPERS}; {script}"), &["runs/all: it is a merge"]);
    assert_eq!(total(&sandbox), 1);
}

#[test]
fn archives_logs_and_links_stay_and_count_once() {
    let sandbox = sandbox();
    let outcome = sandbox.run(&format!(
        "{HELPERS}; tar -czf runs/ci.tgz 10; echo passed > runs/test.log; cp 1 runs; ln -s nowhere 'runs/.#app.c'
         start --delete-inputs; until_total 11; stop; start --delete-inputs; stop; ls runs
         cp 100 runs; ln -s 100 runs/latest; start; stop"
    ));
    assert_eq!((total(&sandbox), &*outcome.stdout), (111, "ci.tgz\ntest.log\n"));
}

#[test]
fn a_folder_that_is_cleaned_is_watched_on() {
    let sandbox = sandbox();
    sandbox.run(&format!(
        "{HELPERS}; start --delete-inputs; cp 1 runs; until_total 1
         rm -rf runs; sleep 0.2; mkdir runs; cp 10 runs; until_total 11; stop"
    ));
}

#[test]
fn an_output_that_was_changed_is_never_replaced() {
    let sandbox = sandbox();
    let change = "profmill merge out 100 -o out";
    sandbox.run(&format!("{HELPERS}; cp 1 runs; start --delete-inputs; stop; {change}"));
    for options in ["", "--delete-inputs"] {
        let watch = format!("cp 10 runs; profmill merge --watch runs {options} -o out");
        sandbox.fails(&watch, &["out was changed after a watch wrote it"]);
        assert_eq!(total(&sandbox), 101);
    }
    // Each way on that the message names, with a change during the watch between them.
    let script =
        format!(": > out; start --delete-inputs; until_total 11; {change}; cp 1 runs; wait $pid");
    sandbox.fails(&format!("{HELPERS}; {script}"), &["out was changed"]);
    assert_eq!(total(&sandbox), 111);
    sandbox.run(&format!("{HELPERS}; mv out runs/old; start --delete-inputs --repeats add; stop"));
    assert_eq!(total(&sandbox), 112);
}

#[test]
fn a_journal_of_format_1_does_not_vouch_for_another_output() {
    let sandbox = sandbox();
    sandbox.run(
        r#"mkdir .profmill-watch-out; profmill merge 1 100 -o out
        (echo '{"version":1,"counted":[]}'; profmill merge 1) > .profmill-watch-out/journal"#,
    );
    sandbox.fails("profmill merge --watch runs --delete-inputs -o out", &["out was changed"]);
    sandbox.run(&format!(
        "{HELPERS}; profmill merge 1 -o out; cp 10 runs; start --delete-inputs; stop"
    ));
    assert_eq!(total(&sandbox), 11);
}
