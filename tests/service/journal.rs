//! `profmill upload` counts each run once, however often it is itself run.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use axum::body::Bytes;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use profmill_analyzer::Series;

use crate::{A, B, Site, call, calling, raw, serve};

/// A profile as our runtime writes it.
pub fn of_series(series: u64, counters: &[u64]) -> Vec<u8> {
    const NAMES_DELTA: usize = 12 * 8;
    let mut bytes = raw(A, counters);
    bytes[NAMES_DELTA..][..8]
        .copy_from_slice(&Series::from_random(series << 8).word().to_le_bytes());
    bytes
}

impl Site {
    /// Writes a file as a later run would, whatever the grain of the file system's clock.
    fn rewrite(&self, name: &str, contents: &[u8]) {
        std::thread::sleep(std::time::Duration::from_millis(15));
        self.sandbox.write(name, contents);
    }

    #[track_caller]
    fn upload_gives(&self, expected: &[u64]) {
        self.run("profmill upload runs");
        assert_eq!(self.counters(A), expected);
    }
}

#[test]
fn many_files_travel_as_one_upload_and_stay_in_place() {
    let site = Site::new();
    for number in 0..1000 {
        site.sandbox
            .write(&format!("runs/{number}.profraw"), raw([A, B][number % 2], &[1, number as u64]));
    }
    let outcome = site.run("profmill upload runs runs/1.profraw; ls -A runs | wc -l");
    outcome.says(&["uploaded 1000 new files of 2 builds; 0 sent before"]);
    assert_eq!(outcome.stdout, format!("{A}\n{B}\n1000\n"));
    assert_eq!(site.counters(B), [500, 500 * 500]);
    assert_eq!(site.get(&format!("builds/{B}")).json()["merged"], 1);
    site.run("cd runs; profmill upload . --expect-inputs 1000")
        .says(&["0 new files of 0 builds; 1000 sent"]);
}

/// Many builds are packed a few at a time, so the runs of one may end in several totals.
#[test]
fn runs_of_many_builds_add_up_in_any_order() {
    let (site, build) = (Site::new(), |number: u64| format!("{:016x}", number % 70 + 1));
    for number in 0..210 {
        site.sandbox.write(&format!("runs/{number:03}"), raw(&build(number), &[1, number]));
    }
    site.run("profmill upload runs --label a=b").says(&["210 new files of 70 builds"]);
    for number in [0, 31, 32, 69] {
        assert_eq!(site.counters(&build(number)), [3, 3 * number + 210]);
    }
    assert_eq!(site.downloaded("--label a=b"), [210, 209 * 105]);
}

#[test]
fn bytes_that_were_sent_never_count_again_at_their_place_or_once_moved() {
    let site = Site::new();
    site.sandbox.write("runs/a.profraw", raw(A, &[1]));
    site.upload_gives(&[1]);
    for change in [
        "tar cf cache.tar runs; rm -r runs; tar xf cache.tar",
        "mv runs source; cp -r source runs",
        "touch runs/*",
        "mkdir runs/old; mv runs/a.profraw runs/old",
        "gzip runs/old/*",
    ] {
        site.run(change);
        site.upload_gives(&[1]);
    }
    site.rewrite("runs/a.profraw", &[raw(A, &[1]), raw(A, &[100])].concat());
    site.upload_gives(&[101]);
    // A lower count shows a new run, and the older bytes are still known when they come back.
    site.rewrite("runs/a.profraw", &raw(A, &[10]));
    site.upload_gives(&[111]);
    site.run("cp source/a.profraw runs");
    // The journal goes by the store, and not by its URL.
    let site = site.restart();
    site.upload_gives(&[111]);

    // Another job has equal bytes: on a machine of its own, or here for another commit.
    site.run("profmill upload source --journal elsewhere");
    site.rewrite("runs/a.profraw", &raw(A, &[1]));
    site.run("profmill upload runs/a.profraw --label commit=2");
    assert_eq!(site.counters(A), [113]);
}

#[test]
fn it_asks_where_the_bytes_cannot_tell_whatever_the_name() {
    for name in ["runs/default_15822678448106271234_0.profraw", "runs/default.profraw"] {
        let site = Site::new();
        site.sandbox.write(name, raw(A, &[10]));
        site.upload_gives(&[10]);
        for (count, answer, sum) in [(30, "grown", 30), (100, "new", 130)] {
            site.rewrite(name, &raw(A, &[count]));
            site.fails("profmill upload runs", &[name, "--rewritten new", "--rewritten grown"]);
            site.run(&format!("profmill upload runs --rewritten {answer}"));
            site.upload_gives(&[sum]);
        }
        for (answer, sum) in [("copy", 130), ("new", 230)] {
            site.rewrite(&format!("runs/{answer}"), &raw(A, &[100]));
            site.fails("profmill upload runs", &["--equal new", "--equal copy"]);
            site.run(&format!("profmill upload runs --equal {answer}"));
            site.upload_gives(&[sum]);
        }
    }
}

#[test]
fn a_series_sends_only_what_it_has_gained_wherever_it_lies() {
    let site = Site::new();
    site.sandbox.write("runs/a", of_series(1, &[1, 5]));
    site.sandbox.write("runs/copy", of_series(1, &[1, 5]));
    site.sandbox.write("runs/b", of_series(2, &[1, 5]));
    site.upload_gives(&[2, 10]);
    site.run("rm runs/a");
    site.sandbox.write("runs/moved", [of_series(1, &[2, 5]), of_series(3, &[100, 0])].concat());
    site.upload_gives(&[103, 10]);

    // A torn file fails the upload, and what was sent of it is not forgotten.
    site.rewrite("runs/b", &of_series(2, &[3, 5])[..150]);
    site.fails("profmill upload runs", &["truncated"]);
    site.run("profmill upload runs --failure-mode=warn");
    site.rewrite("runs/b", &of_series(2, &[3, 5]));
    site.upload_gives(&[105, 10]);

    site.rewrite("runs/b", &of_series(2, &[0, 1]));
    site.fails("profmill upload runs", &["lower counts"]);
    site.run("profmill upload runs --rewritten new");
    site.rewrite("runs/copy", &of_series(1, &[9, 5]));
    site.fails("profmill upload runs", &["so has a copy of it"]);
    site.run("profmill upload runs --rewritten grown");
    site.upload_gives(&[113, 11]);
    site.sandbox.write("runs/x", of_series(4, &[1, 0]));
    site.sandbox.write("runs/y", of_series(4, &[2, 0]));
    site.fails("profmill upload runs", &["were copies of one file"]);
}

#[test]
fn appended_text_counts_once_and_keeps_its_kind() {
    let site = Site::new();
    site.run(
        r"mkdir samples counts; send() { profmill upload $1 --build $1; }
          printf 'foo:100:10\n 1: 100\n' > samples/a; printf ':ir\nhit\n1\n1\n10\n\n' > counts/a
          send samples; send counts
          printf 'bar:7:1\n 1: 7\n' >> samples/a; printf 'hit\n1\n1\n5\n\n' >> counts/a
          send samples; send counts
          profmill download samples | cmp - <(profmill merge --sample samples)
          profmill download counts | cmp - <(profmill merge counts)",
    );
}

#[test]
fn a_corrected_key_or_a_deleted_upload_is_never_a_silent_success() {
    let site = Site::new();
    site.sandbox.write("runs/1", raw(A, &[10]));
    site.run("profmill upload runs --build typo");
    site.fails("profmill upload runs --build right", &["with key typo", "--again", "--only-new"]);
    site.fails("profmill upload --weighted-input 2,runs --build typo", &["with weight 1"]);
    site.run("profmill builds typo --delete");
    site.fails("profmill upload runs --build typo", &["was deleted", "--again"]);
    site.run("profmill upload runs --build right --again; profmill upload runs --build right");
    site.sandbox.write("runs/2", raw(A, &[1]));
    site.run("profmill upload runs --build later --only-new");
    assert_eq!((site.counters("right"), site.counters("later")), (vec![10], vec![1]));
}

/// The model knows the sum of all runs. An upload must reach it, or stop and ask.
#[test]
fn random_runs_copies_kills_and_uploads_add_up() {
    for seed in 0..2 {
        let (site, mut random) = (Site::new(), fastrand::Rng::with_seed(seed));
        let (mut total, mut pools, mut llvms_pool, mut appended) = (1, [(0, 0); 2], 0, Vec::new());
        site.sandbox.write("runs/first", raw(A, &[1, 0]));
        let settle = |total| {
            let bare = site.sandbox.try_run(&calling(&site.server.url, "profmill upload runs"));
            if bare.code != Some(0) {
                assert!(
                    ["--rewritten grown", "--equal copy"].iter().any(|it| bare.stderr.contains(it)),
                    "{bare:?}"
                );
                site.run("profmill upload runs --copies");
            }
            assert_eq!(site.counters(A)[0], total, "seed {seed}");
        };
        for step in 1..60 {
            let (count, pool) = (random.u64(1..4), random.usize(..2));
            let done = format!("set -- runs/done-*; test -f $1 || exit 0; shift $(({step} % $#))");
            match random.u8(..12) {
                0..=2 => {
                    let (series, sum) = &mut pools[pool];
                    (*series, *sum, total) =
                        (if *sum == 0 { step } else { *series }, *sum + count, total + count);
                    site.sandbox
                        .write(&format!("runs/pool-{pool}"), of_series(*series, &[*sum, 0]));
                }
                3 => {
                    (llvms_pool, total) = (llvms_pool + count, total + count);
                    site.sandbox.write("runs/llvm", raw(A, &[llvms_pool, 1000]));
                }
                4 => {
                    appended.extend(raw(A, &[count, step]));
                    site.sandbox.write("runs/appended", &appended);
                    total += count;
                }
                5 => {
                    site.sandbox.write(&format!("runs/done-{step}"), raw(A, &[count, step]));
                    total += count;
                }
                6 => _ = site.run("tar cf cache.tar runs; rm -r runs; tar xf cache.tar"),
                7 => _ = site.run(&format!("{done}; cp $1 runs/done-{step}; rm $1")),
                8 => {
                    settle(total);
                    site.run(&format!("cp runs/pool-{pool} runs/kept-{step} || true; {done}; cp $1 runs/done-{step}"));
                }
                9 => {
                    site.run(&format!("mv runs/pool-{pool} runs/kept-{step} || true"));
                    pools[pool].1 = 0;
                }
                10 => settle(total),
                _ => {
                    let delay = random.u8(1..100);
                    site.run(&format!(
                        "timeout -s KILL 0.0{delay:02} profmill upload runs --copies || true"
                    ));
                }
            }
        }
        settle(total);
    }
}

#[test]
fn lost_replies_are_retried_now_or_by_the_next_run() {
    let site = Site::new();
    let (losses, url) = (Arc::new(AtomicUsize::new(0)), site.server.url.clone());
    let left = losses.clone();
    let relay = move |method: Method, uri: Uri, headers: HeaderMap, body: Bytes| async move {
        let key = headers.get("idempotency-key").map_or("", |key| key.to_str().unwrap());
        let reply = call(&url, &format!("{method} {uri}"), &[("Idempotency-Key", key)], &body);
        let lost = method == Method::POST
            && left.fetch_update(SeqCst, SeqCst, |n| n.checked_sub(1)).is_ok();
        if lost { (StatusCode::BAD_GATEWAY, Vec::new()) } else { (StatusCode::OK, reply.body) }
    };
    let relay = serve(axum::Router::new().fallback(relay));

    site.sandbox.write("runs/1", raw(A, &[1]));
    losses.store(2, SeqCst);
    site.sandbox.run(&calling(&relay, "profmill upload runs")).says(&["502", "trying again"]);
    assert_eq!(site.counters(A), [1]);

    site.sandbox.write("runs/2", [raw(A, &[10]), raw(B, &[10])].concat());
    losses.store(1, SeqCst);
    site.sandbox.fails(&calling(&relay, "profmill upload runs --retries 0"), &["run this again"]);
    site.run("rm runs/2");
    site.sandbox.write("runs/3", raw(A, &[100]));
    site.upload_gives(&[111]);
    assert_eq!(site.counters(B), [10]);
    site.run("profmill upload runs; ! grep -F '\"key\"' state/profmill/.profmill-*/journal.json");
}

#[test]
fn a_journal_of_another_format_is_refused() {
    let site = Site::new();
    site.sandbox.write("runs/1", raw(A, &[1]));
    site.upload_gives(&[1]);
    site.run(r#"sed -i 's/"format":2/"format":3/' state/profmill/.profmill-*/journal.json"#);
    site.fails("profmill upload runs", &["it has format 3"]);
}

/// As in a slim container.
#[test]
fn a_service_on_this_machine_needs_no_certificates() {
    let site = Site::new();
    site.sandbox.write("runs/a.profraw", raw(A, &[1]));
    site.run("SSL_CERT_FILE=/dev/null SSL_CERT_DIR=runs profmill upload runs");
    assert_eq!(site.counters(A), [1]);
}
