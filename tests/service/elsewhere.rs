//! Machines that restore one file from a cache. Each has a journal of its own.

use axum::body::Bytes;
use axum::http::{HeaderMap, Method, StatusCode, Uri};

use crate::journal::of_series;
use crate::{A, Site, call, calling, serve};

/// Each machine has the file from the cache, and a run of its own with a digit of its own.
fn machines(count: u32) -> Site {
    let site = Site::new();
    for number in 1..=count {
        site.sandbox.write(&format!("{number}/cached"), of_series(99, &[1]));
        site.sandbox
            .write(&format!("{number}/own"), of_series(number.into(), &[10u64.pow(number)]));
    }
    site
}

fn upload(machine: u32, options: &str) -> String {
    format!("profmill upload {machine} --journal journal-{machine} {options}")
}

#[test]
fn machines_that_send_one_file_at_once_count_it_once() {
    let site = machines(5);
    std::thread::scope(|scope| {
        for machine in 1..=5 {
            let site = &site;
            scope.spawn(move || site.run(&upload(machine, "--retries 30")));
        }
    });
    assert_eq!(site.counters(A), [111_111]);

    // Each machine now knows the file, and sends only what it gains there.
    for machine in 1..=2 {
        site.sandbox.write(&format!("{machine}/cached"), of_series(99, &[1 + u64::from(machine)]));
        site.run(&upload(machine, ""));
    }
    assert_eq!(site.counters(A), [111_114]);
}

#[test]
fn shards_share_a_file_once_through_retries_and_the_next_commit_has_it_too() {
    let site = machines(2);
    for commit in ["a", "b"] {
        for machine in [1, 2, 1, 2] {
            site.run(&upload(machine, &format!("--label commit={commit} --shard {machine}")));
            site.run("rm -r journal-*");
        }
        assert_eq!(site.downloaded(&format!("--label commit={commit}")), [111]);
    }
    site.fails(&upload(1, "--label commit=b --shard 3"), &["no runs of its own"]);
}

#[test]
fn it_asks_where_the_other_upload_does_not_settle_the_matter() {
    let site = machines(5);
    site.run(&upload(1, "--label commit=a"));
    site.fails(&upload(2, "--label commit=b"), &["2/cached", "labels commit=a", "--only-new"]);
    site.run(&upload(2, "--label commit=b --only-new"));
    assert_eq!(site.counters(A), [111]);

    site.sandbox.write("3/cached", of_series(99, &[2]));
    site.fails(&upload(3, "--label commit=a"), &["with other counts", "--rewritten new"]);
    site.run(&upload(3, "--label commit=c --rewritten new"));
    site.run(&upload(4, "--label commit=c --again"));
    assert_eq!(site.counters(A), [11_114]);

    site.run("for commit in a c; do profmill uploads --label commit=$commit --delete; done");
    site.run(&upload(5, ""));
    assert_eq!(site.counters(A), [100_101]);
}

#[test]
fn a_file_is_not_left_to_an_upload_that_has_not_come() {
    let site = machines(2);
    let url = site.server.url.clone();
    let relay = move |method: Method, uri: Uri, headers: HeaderMap, body: Bytes| async move {
        let key = headers.get("idempotency-key").map_or("", |key| key.to_str().unwrap());
        let reply = call(&url, &format!("{method} {uri}"), &[("Idempotency-Key", key)], &body);
        (if method == Method::POST { StatusCode::BAD_GATEWAY } else { StatusCode::OK }, reply.body)
    };
    let relay = serve(axum::Router::new().fallback(relay));
    site.sandbox.fails(&calling(&relay, &upload(1, "--retries 0")), &["502"]);
    site.fails(&upload(2, "--retries 0"), &["has not finished", "--equal new"]);
    site.run(&upload(1, "--retries 0"));
    site.run(&upload(2, "--retries 0"));
    assert_eq!(site.counters(A), [111]);
}
