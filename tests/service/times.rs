//! Timer files, which count under their programs' IDs beside those programs' counts.

use profmill_analyzer::timers::{CallTree, Clones, Times};
use profmill_tests::times::timer_file;

use crate::{A, B, Site, raw};

fn run_of(build: u8, calls: u64) -> Vec<u8> {
    timer_file(build, &[(&[1], calls, 10), (&[1, calls + 1], 1, 5)])
}

fn sum(files: &[Vec<u8>]) -> Vec<u8> {
    let mut times = Times::default();
    files.iter().for_each(|file| _ = times.add(file, 1));
    times.to_bytes()
}

/// As a runtime leaves these runs in one file.
fn pool(series: u8, runs: &[Vec<u8>]) -> Vec<u8> {
    let mut file = sum(runs);
    file[40] = series;
    file
}

impl Site {
    #[track_caller]
    fn times(&self, build: &str) -> Vec<u8> {
        self.get(&format!("builds/{build}-times/profile")).is(200).body
    }
}

#[test]
fn uploads_are_split_by_program_and_count_once() {
    let site = Site::new();
    let both = [run_of(0xaa, 1), run_of(0xbb, 2)].concat();
    for _ in 0..2 {
        let receipt = site.post("first", "label=a=b", &both).is(200).json();
        assert_eq!(
            receipt["builds"],
            serde_json::json!([format!("{A}-times"), format!("{B}-times")])
        );
    }
    site.post("counts", "label=a=b", &raw(A, &[7])).is(200);
    let mut runs = vec![run_of(0xaa, 1)];
    for calls in 2..5 {
        runs.push(run_of(0xaa, calls));
        site.post(&calls.to_string(), "label=a=b", &run_of(0xaa, calls)).is(200);
        assert_eq!(site.times(A), sum(&runs));
    }
    let site = site.restart();
    assert_eq!(site.counters(A), [7]);
    assert_eq!(site.get(&format!("builds/{A}-times")).json()["kind"], "timer");

    site.run(
        "profmill download --label a=b -o counts; profmill download --label a=b --times -o times",
    );
    runs.push(run_of(0xbb, 2));
    assert_eq!(site.sandbox.read("times"), sum(&runs));
    assert_eq!(crate::counters(&site.sandbox.read("counts")), [7]);
}

#[test]
fn what_cannot_be_done_with_times_is_refused() {
    let site = Site::new();
    site.post("cut", "", &run_of(0xaa, 1)[..60]).says(422, "truncated");
    site.post("whole", "label=only=times", &run_of(0xaa, 1)).is(200);
    site.get(&format!("builds/{A}-times/top")).says(409, "profmill times");
    site.fails("profmill download --label only=times -o out", &["have only times", "--times"]);
    site.post("counts", &format!("build={A}-times"), &raw(A, &[1])).is(200);
    assert_eq!(site.times(A), sum(&[run_of(0xaa, 1)]));
    assert_eq!(site.get(&format!("builds/{A}-times")).json()["rejected"], 1);

    site.sandbox.write("runs/counts", raw(A, &[1]));
    site.sandbox.write("runs/times", run_of(0xaa, 1));
    site.fails("profmill upload runs --build key", &["function times cannot be added"]);
}

#[test]
fn the_journal_sends_each_run_of_a_file_once() {
    let site = Site::new();
    let upload = |file: Vec<u8>| {
        site.sandbox.write("runs/default.proftimes", file);
        site.run("profmill upload runs");
        let mut times = Times::default();
        times.add(&site.times(A), 1);
        let tree = CallTree::new(&times, &[], Clones::Folded);
        (tree.runs, tree.calls)
    };
    site.sandbox.write("runs/counts", raw(A, &[7]));
    let (one, other) = (run_of(0xaa, 10), run_of(0xaa, 100));
    assert_eq!(upload(pool(1, &[run_of(0xaa, 10)])), (1, 11));
    assert_eq!(upload(pool(1, &[run_of(0xaa, 10)])), (1, 11));
    assert_eq!(upload(pool(1, &[one.clone(), other.clone()])), (2, 112));
    // Every figure is higher, but the runtime has started this file anew.
    assert_eq!(upload(pool(2, &[one.clone(), one.clone(), other.clone()])), (5, 235));
    assert_eq!(upload(pool(2, &[one.clone(), one, other, run_of(0xbb, 1)])), (5, 235));
    assert_eq!(site.get(&format!("builds/{A}-times")).json()["merged"], 3);
    assert_eq!(site.times(B), sum(&[run_of(0xbb, 1)]));
    assert_eq!(site.counters(A), [7]);
}
