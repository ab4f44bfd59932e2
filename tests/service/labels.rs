//! A download has exactly the uploads that it asks for.

use crate::{A, B, Site, counters, raw};

impl Site {
    #[track_caller]
    pub fn downloaded(&self, arguments: &str) -> Vec<u64> {
        self.run(&format!("profmill download {arguments} -o out"));
        counters(&self.sandbox.read("out"))
    }
}

#[test]
fn commits_that_share_a_binary_keep_their_own_counts() {
    let site = Site::new();
    site.sandbox.write("a/1", raw(A, &[100]));
    site.sandbox.write("b/1", raw(A, &[1]));
    site.run("profmill upload a --label branch=main,commit=A; profmill upload b --label branch=pr,commit=B");
    assert_eq!(site.downloaded("--label commit=B"), [1]);
    assert_eq!(site.downloaded(&format!("{A} --label branch=main")), [100]);
    site.run(&format!(
        "PROFMILL_LABEL=commit=B profmill download {A} | cmp - <(profmill merge a b)"
    ));
    site.fails(
        "profmill download --label branch=main,commit=B -o out",
        &["no upload has those labels"],
    );
    site.fails(
        "profmill download --label commit=B --expect-uploads 2 --wait 0 -o out",
        &["1 of 2"],
    );

    site.post("key", "label=commit=typo", &raw(A, &[5])).is(200);
    site.post("key", "label=commit=C", &raw(A, &[5]))
        .says(409, "sent before with the labels [commit=typo]");
}

#[test]
fn a_retried_shard_counts_once_and_a_missing_one_is_named() {
    let site = Site::new();
    let send = |folder: &str, count, options: &str| {
        site.sandbox.write(&format!("{folder}/run"), [raw(A, &[count]), raw(B, &[0])].concat());
        site.run(&format!("profmill upload {folder} --journal {folder}-state --label {options}"));
    };
    send("first", 1, "commit=c --shard 1/3");
    send("retry", 10, "commit=c --shard 1/3");
    send("third", 100, "commit=c --shard 3/3");
    send("other", 5000, "commit=d --shard 2/3");
    for expectation in ["--expect-uploads 3", "--expect-shards 1/3,2/3,3/3"] {
        let download = format!("profmill download --label commit=c {expectation} --wait 0 -o out");
        site.fails(&download, &["missing shards: 2/3\n"]);
    }
    send("second", 1000, "commit=c --shard 2/3");
    // On the same machine, a retry overwrites its files.
    send("second", 2000, "commit=c --shard 2/3");
    assert_eq!(site.downloaded("--label commit=c --expect-uploads 3"), [2110]);
    assert_eq!(site.counters(A), [7110]);

    let partial = "profmill upload third --journal second-state --label commit=c --shard 2/3";
    site.fails(partial, &["would replace the shard's earlier upload", "second/run"]);
    site.fails("profmill upload third --shard 1", &["needs --build or --label"]);
}

#[test]
fn uploads_are_deleted_by_id_label_or_age_and_the_log_says_by_whom() {
    let site = Site::new();
    let send = |count: u64, labels| {
        site.post("key", labels, &raw(A, &[count])).is(200).json()["upload"].clone()
    };
    let bad = send(1, "label=os=linux");
    send(10, "label=os=linux");
    send(100, "label=os=mac");
    assert_eq!(site.counters(A), [111]);
    let bad = bad.as_str().unwrap();
    site.run(&format!("profmill uploads {bad} --delete"));
    assert_eq!(site.counters(A), [110]);

    let dry = site.run("profmill uploads --label os=mac --delete --dry-run");
    dry.says(&["would delete 1 upload"]);
    assert!(dry.stdout.contains("os=mac; from this machine"), "{}", dry.stdout);
    site.run("profmill uploads --older-than 1 --delete").says(&["deleted 0 uploads"]);
    assert_eq!(site.counters(A), [110]);
    site.run("PROFMILL_LABEL=os=linux profmill uploads --label os=mac --delete");
    assert_eq!(site.counters(A), [10]);
    site.run("! profmill uploads --delete");
    site.call("DELETE /v1/uploads", &[], &[]).says(400, "say which uploads");
    site.run("profmill uploads --older-than 0 --delete").says(&["deleted 1 upload"]);
    site.get(&format!("builds/{A}")).is(404);
    assert_eq!(site.run("find profmill-store/{uploads,by-*} -type f").stdout, "");

    send(1, "label=os=linux");
    assert_eq!(site.counters(A), [1]);
    let log = site.server.log();
    for line in [
        format!("stored upload {bad} from this machine: build {A}"),
        format!("this machine deleted upload {bad}"),
    ] {
        assert!(log.contains(&line), "{log}");
    }
}

#[test]
fn a_download_is_merged_once_has_a_tag_is_compressed_and_can_be_pinned() {
    let site = Site::new();
    site.post("1", "label=a=b", &raw(A, &[1; 1000])).is(200);
    let get = |headers: &[(&str, &str)]| site.call("GET /v1/profile?label=a=b", headers, &[]);
    let (plain, packed) = (get(&[]).is(200), get(&[("Accept-Encoding", "br, gzip;q=0.5")]).is(200));
    assert!(
        packed.body.len() < plain.body.len() / 10 && packed.headers["content-encoding"] == "gzip"
    );
    assert_eq!(profmill_analyzer::input::decompress(&packed.body).unwrap(), plain.body);
    assert_eq!(get(&[("Accept-Encoding", "gzip;q=0")]).body, plain.body);
    let tag = [("If-None-Match", plain.headers["etag"].to_str().unwrap())];
    assert!(get(&tag).is(304).body.is_empty());
    let metrics = String::from_utf8(site.get("metrics").body).unwrap();
    for line in [
        "merges_total 1",
        "uploads_total 1",
        r#"requests_total{route="/v1/profile",status="200"} 3"#,
    ] {
        assert!(metrics.contains(&format!("\nprofmill_{line}\n")), "{metrics}");
    }

    let pin = site.run("profmill download --label a=b --pin -o pinned").stdout;
    site.post("2", "label=a=b", &raw(A, &[1; 1000])).is(200);
    assert_eq!(counters(&get(&tag).is(200).body), [2; 1000]);
    site.run(&format!("profmill builds {A} --delete; rm -r profmill-store/cache"));
    assert_eq!(site.sandbox.read("pinned"), plain.body);
    let download = format!("profmill download --pinned {}", pin.trim());
    site.run(&format!("{download} | cmp - pinned; {download} --unpin"));
    site.fails(&format!("{download} -o out"), &["there is no pin"]);
}
