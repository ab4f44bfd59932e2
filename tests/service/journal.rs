//! `profmill upload` counts each run once, however often it is itself run.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use axum::body::Bytes;
use axum::http::{HeaderMap, Method, StatusCode, Uri};

use crate::{A, B, Site, call, calling, raw, serve};

/// As `%m` names a file.
const POOL: &str = "runs/default_15822678448106271234_0.profraw";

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
fn many_files_travel_as_one_upload_per_build_and_stay_in_place() {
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

#[test]
fn new_rewritten_appended_and_moved_files_count_once_each() {
    let site = Site::new();
    site.sandbox.write("runs/a.profraw", raw(A, &[1]));
    site.upload_gives(&[1]);
    site.upload_gives(&[1]);
    site.rewrite("runs/b.profraw", &raw(A, &[1]));
    site.upload_gives(&[2]);
    site.rewrite("runs/a.profraw", &raw(A, &[1]));
    site.upload_gives(&[3]);
    site.rewrite("runs/a.profraw", &raw(A, &[10]));
    site.upload_gives(&[13]);
    site.rewrite("runs/a.profraw", &[raw(A, &[10]), raw(A, &[100])].concat());
    site.upload_gives(&[113]);
    site.run("mkdir runs/old; mv runs/b.profraw runs/old/");
    site.rewrite("runs/b.profraw", &raw(A, &[1]));
    site.upload_gives(&[114]);
    // The journal goes by the store, and not by its URL.
    site.restart().upload_gives(&[114]);
}

#[test]
fn a_pool_file_sends_only_what_it_has_gained() {
    let site = Site::new();
    let other = POOL.replace("_0.", "_1.");
    site.sandbox.write(POOL, raw(A, &[1, 5]));
    site.sandbox.write(&other, raw(A, &[100, 0]));
    site.upload_gives(&[101, 5]);
    site.rewrite(POOL, &raw(A, &[2, 5]));
    site.upload_gives(&[102, 5]);
    site.rewrite(POOL, &raw(A, &[2, 5]));
    site.rewrite(&other, &raw(A, &[200, 1]));
    site.upload_gives(&[202, 6]);

    // A torn file fails the upload, and what was sent of it is not forgotten.
    site.rewrite(POOL, &raw(A, &[3, 5])[..150]);
    site.fails("profmill upload runs", &["truncated"]);
    site.run("profmill upload runs --failure-mode=warn");
    site.rewrite(POOL, &raw(A, &[3, 5]));
    site.upload_gives(&[203, 6]);

    // A new file of the same name has none of the old one's counts, unless it is a copy.
    site.run(&format!("rm {POOL}"));
    site.rewrite(POOL, &raw(A, &[4, 5]));
    site.upload_gives(&[207, 11]);
    site.rewrite("fetched", &raw(A, &[5, 5]));
    site.run(&format!("mv fetched {POOL}; profmill upload runs --copies"));
    site.upload_gives(&[208, 11]);
}

#[test]
fn random_histories_of_files_add_up() {
    let site = Site::new();
    let mut random = fastrand::Rng::with_seed(1);
    let (mut total, mut pools) = (0, [0; 3]);
    for round in 0..12 {
        for _ in 0..random.usize(..4) {
            let (count, pool) = (random.u64(1..4), random.usize(..3));
            total += count;
            if random.bool() {
                pools[pool] += count;
                site.rewrite(&POOL.replace("_0.", &format!("_{pool}.")), &raw(A, &[pools[pool]]));
            } else {
                site.sandbox.write(&format!("runs/{}.profraw", random.u32(..)), raw(A, &[count]));
            }
        }
        site.sandbox.write(&format!("runs/round-{round}.profraw"), raw(A, &[0]));
        // Killed at some moment, or not at all.
        site.run(&format!(
            "timeout -s KILL 0.0{:02} profmill upload runs || true",
            random.u8(1..100)
        ));
    }
    site.upload_gives(&[total]);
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
    assert_eq!(site.run("find state -path '*/data/*'").stdout, "");
}

#[test]
fn a_journal_of_another_format_is_refused() {
    let site = Site::new();
    site.sandbox.write("runs/1", raw(A, &[1]));
    site.upload_gives(&[1]);
    site.run(r#"sed -i 's/"format":1/"format":2/' state/profmill/.profmill-*/journal.json"#);
    site.fails("profmill upload runs", &["it has format 2"]);
}

/// As in a slim container.
#[test]
fn a_service_on_this_machine_needs_no_certificates() {
    let site = Site::new();
    site.sandbox.write("runs/a.profraw", raw(A, &[1]));
    site.run("SSL_CERT_FILE=/dev/null SSL_CERT_DIR=runs profmill upload runs");
    assert_eq!(site.counters(A), [1]);
}
