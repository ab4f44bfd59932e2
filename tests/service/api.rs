//! The HTTP API of `profmill serve`, and the commands that read from it.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use profmill_analyzer::Flags;
use profmill_tests::Sandbox;
use profmill_tests::raw_writer::Machine;
use serde_json::{Value, json};

use crate::{A, B, Site, counters, profile, raw};

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::best());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn a_retry_counts_once_and_equal_runs_twice_even_across_a_kill() {
    let site = Site::new();
    let first = site.post("run-1", "", &raw(A, &[1, 0])).is(200).json();
    assert_eq!(first["builds"], json!([A]));
    site.post("run-2", "", &raw(A, &[1, 0])).is(200);
    site.post("run-2", "", &gzip(&raw(A, &[0, 5]))).is(200);
    let site = site.restart();
    assert_eq!(site.counters(A), [2, 5]);
    assert_eq!(site.post("run-1", "", &raw(A, &[1, 0])).json(), first);
    assert_eq!(site.counters(A), [2, 5]);
}

#[test]
fn files_are_split_by_build_and_downloads_equal_local_merges() {
    // Raw version 8 is written as indexed version 7, which has no binary IDs.
    for version in [8, 9, 10] {
        let site = Site::new();
        let run = |build, name, count| {
            Machine::new(version).write(&profile(build, &[(name, &[count, 0])]))
        };
        site.sandbox.write("by-hand/1", [run(A, "main", 1), run(B, "library", 2)].concat());
        site.sandbox.write("by-command/2", [run(A, "main", 10), run("", "no_id", 20)].concat());
        let receipt = site.post("1", "label=project=p", &site.sandbox.read("by-hand/1")).json();
        assert_eq!(receipt["builds"], json!([A, B]));
        site.run(
            r#"profmill upload by-command --label project=p
               for format in "" "--llvm 22" "--llvm 14"; do
                 profmill merge by-hand by-command --by-build-id $format -o each
                 test $(ls each | wc -l) = 3
                 for file in each/*; do
                   profmill download $(basename $file .profdata) $format | cmp - $file
                 done
                 profmill merge by-hand by-command $format -o all
                 profmill download --label project=p $format | cmp - all
               done"#,
        );
    }
}

#[test]
fn bad_uploads_are_refused_with_their_cause() {
    let site = Site::new();
    let good = raw(A, &[1]);
    let cases: [(&[u8], u16, &str); 7] = [
        (b"", 422, "empty"),
        (&good[..150], 422, "truncated"),
        (b"\x7fELF\x02\x01\x01\0", 422, "ELF binary"),
        (&gzip(&good)[..40], 422, "gzip stream"),
        (&gzip(&gzip(&good)), 422, "compressed twice"),
        (&raw(A, &[u64::MAX / 2]), 422, "above 2^56"),
        (b"main:10:1\n 1: 10\n", 422, "give a key"),
    ];
    for (body, status, reason) in cases {
        site.post("key", "", body).says(status, reason);
    }
    site.post("", "", &good).says(400, "Idempotency-Key");
    for (query, reason) in [
        ("build=../up", "letters, digits"),
        ("shard=1", "needs a key or a label"),
        ("label=project", "NAME=VALUE"),
        ("label=a=b%0Ac", "NAME=VALUE"),
        ("lable=a=b", "unknown field"),
        ("build=k&binary_id=xyz", "hex"),
    ] {
        site.post("key", query, &good).says(400, reason);
    }
    site.get("builds/..%2Fcards").says(400, "letters, digits");
    assert_eq!(site.get("builds").json(), json!({ "builds": [], "next": null }));
}

#[test]
fn an_upload_of_another_kind_is_rejected_and_no_download_hides_that() {
    let site = Site::new();
    let mut ir = profile(A, &[("main", &[100])]);
    ir.flags = Flags::IR;
    let ir = Machine::new(10).write(&ir);
    site.post("1", "label=a=b", &raw(A, &[1])).is(200);
    assert_eq!(site.counters(A), [1]);
    let bad = site.post("2", "", &ir).json()["upload"].as_str().unwrap().to_owned();
    site.post("3", "", &raw(A, &[2])).is(200);
    site.fails(&format!("profmill download {A} -o out"), &["lacks 1 rejected", "--allow-rejected"]);
    site.run(&format!("test ! -e out; profmill download {A} --allow-rejected -o out"))
        .says(&["lacks 1 rejected upload"]);
    assert_eq!(counters(&site.sandbox.read("out")), [3]);
    let account = site.run(&format!("profmill builds {A}")).stdout;
    assert!(
        account.contains(&format!("rejected {bad}: its IR counts cannot be added")),
        "{account}"
    );

    site.post("4", "build=other&label=a=b", &ir).is(200);
    site.get("profile?label=a=b").says(409, "IR and front-end");
    site.get(&format!("builds/{A}/diff/other")).says(409, "cannot be compared");
}

#[test]
fn builds_are_listed_by_label_in_pages_and_deleted() {
    let site = Site::new();
    for number in 0..7 {
        let query =
            format!("build=k{number}&label=project=app&label=branch=fix%2F..%2F{}", number % 2);
        site.post("key", &query, &raw(A, &[1 << number])).is(200);
    }
    let pages = |query: &str| {
        let (mut pages, mut after) = (Vec::new(), String::new());
        loop {
            let page = site.get(&format!("builds?{query}{after}")).is(200).json();
            let builds = page["builds"].as_array().unwrap().iter();
            pages.push(Vec::from_iter(builds.map(|row| row["build"].as_str().unwrap())).join(" "));
            match page["next"].as_str() {
                Some(next) => after = format!("&after={next}"),
                None => return pages,
            }
        }
    };
    assert_eq!(pages("limit=3"), ["k6 k5 k4", "k3 k2 k1", "k0"]);
    assert_eq!(pages("label=project=app&label=branch=fix/../0&limit=2"), ["k6 k4", "k2 k0"]);
    assert_eq!(pages("prefix=k&limit=4"), ["k0 k1 k2 k3", "k4 k5 k6"]);
    assert_eq!((pages("prefix=k2"), pages("prefix=j")), (vec!["k2".into()], vec!["".into()]));
    // A build comes once, where its latest upload is, and a page may end within an upload.
    site.post("again", "build=k0", &raw(A, &[0])).is(200);
    site.post("two", "", &[raw(A, &[0]), raw(B, &[0])].concat()).is(200);
    assert_eq!(pages("limit=1").join(" ").trim(), format!("{A} {B} k0 k6 k5 k4 k3 k2 k1"));
    site.get("builds?after=k2").says(400, "last page's `next`");
    site.get("builds?limit=0").says(400, "from 1 to 1000");

    let odd = || counters(&site.get("profile?label=branch=fix/../1").is(200).body);
    assert_eq!(odd(), [2 + 8 + 32]);
    site.run("profmill builds k3 --delete");
    assert_eq!(odd(), [2 + 32]);
    site.fails("profmill download k3 -o out", &["there is no build k3"]);
    assert_eq!(
        site.run("grep -rl k3 profmill-store/records || ls profmill-store/uploads | wc -l").stdout,
        "8\n"
    );
    let listed = site.run("profmill builds --label branch=fix/../1 --json").stdout;
    let listed: Value = serde_json::from_str(&listed).unwrap();
    assert_eq!(
        (&listed[0]["build"], &listed[1]["merged"], &listed[2]),
        (&json!("k5"), &json!(1), &Value::Null)
    );

    site.post("key", "build=k3", &raw(A, &[8])).is(200);
    assert_eq!((site.counters("k3"), odd()), (vec![8], vec![2 + 32]));
}

#[test]
fn a_download_waits_for_whole_shards() {
    let site = Site::new();
    site.sandbox.write("1/both", [raw(A, &[1]), raw(B, &[2])].concat());
    site.sandbox.write("2/both", [raw(A, &[10]), raw(B, &[20])].concat());
    let download = "profmill download --label commit=c --expect-uploads 2 -o out";
    site.run("profmill upload 1 --label commit=c");
    site.fails(&format!("{download} --wait 0"), &["1 of 2 uploads are merged"]);
    site.get(&format!("builds/{A}/profile?expect_uploads=2")).says(503, "1 of 2");
    site.run(&format!(
        "{download} 2> log & until grep -q waiting log; do sleep 0.05; done
         profmill upload 2 --label commit=c; wait $!"
    ));
    assert_eq!(counters(&site.sandbox.read("out")), [33]);
}

#[test]
fn reports_fold_clones_and_downloads_keep_exact_names() {
    let site = Site::new();
    for (build, hot) in [(A, 90), (B, 1)] {
        let functions: [(&str, &[u64]); 3] = [("f", &[5]), ("f.llvm.12", &[hot]), ("g", &[50])];
        site.sandbox.write(build, Machine::new(10).write(&profile(build, &functions)));
        site.post("key", "", &site.sandbox.read(build)).is(200);
    }
    assert_eq!(site.counters(A).len(), 3);
    let local =
        |command: String| serde_json::from_str::<Value>(&site.run(&command).stdout).unwrap();
    let top = site.get(&format!("builds/{A}/top")).json();
    assert_eq!(
        (&top["functions"][0]["name"], &top["functions"][0]["counts"]),
        (&json!("f"), &json!(95))
    );
    assert_eq!(top, local(format!("profmill top {A} --json")));
    let apart = site.get(&format!("builds/{A}/top?no_fold_clones=true&limit=1")).json();
    assert_eq!(apart, local(format!("profmill top {A} --json --no-fold-clones -n 1")));
    let diff = site.get(&format!("builds/{A}/diff/{B}")).json();
    assert_eq!(diff["colder"]["functions"][0]["name"], "f");
    assert_eq!(diff, local(format!("profmill diff {A} {B} --json")));
    site.run(&format!("mv {A} {B}"));
    assert_eq!(top, local(format!("profmill top --service {A} --json")));
    assert_eq!(diff, local(format!("profmill diff --service {A} {B} --json")));
}

#[test]
fn sample_profiles_are_merged_under_a_key() {
    let site = Site::new();
    site.sandbox.write("text/1", "main:30:1\n 1: 10 f.isra.0:4\n 2: 20\nf.isra.0:7:4\n 1: 7\n");
    // A file that started with the hottest of these names would not be taken for text.
    let padding = "#".repeat(64);
    site.sandbox.write("text/2", format!("f:5:1\n 1: 5\n{padding}\n\x01init:900:1\n 1: 900\n"));
    site.fails("profmill upload text", &["names no build"]);
    site.post("1", "build=app", &gzip(&site.sandbox.read("text/1"))).is(200);
    site.run(
        "profmill upload text/2 --build app
         profmill download app | cmp - <(profmill merge --sample text)
         mkdir gcc; for n in 1 2; do profmill merge --sample --gcc text/$n -o gcc/$n; done
         for n in 1 2; do profmill upload gcc/$n --build gcc-app; done
         profmill download gcc-app | cmp - <(profmill merge --sample gcc)",
    );
    let top = site.get("builds/app/top").json();
    assert_eq!(top["functions"][2]["clones"][0]["name"], "f.isra.0");

    site.post("probes", "build=app", b"main:9:1\n 1: 9\n !CFGChecksum: 5\n").is(200);
    site.run("profmill download app --allow-rejected | cmp - <(profmill merge --sample text)");
    let reason = &site.get("builds/app").json()["rejections"][0]["reason"];
    assert_eq!(
        reason,
        "its pseudo-probe sample counts cannot be added to the build's sample counts"
    );
}

#[test]
fn only_an_empty_folder_or_a_store_of_this_format_is_served() {
    let sandbox = Sandbox::default();
    sandbox.write("project/out/precious", "mine");
    sandbox.write("newer/profmill-store.json", r#"{"format":3}"#);
    let serve = "profmill serve --listen 127.0.0.1:0 --store";
    sandbox.fails(&format!("{serve} project"), &["not empty, and not a profmill store"]);
    sandbox.fails(&format!("{serve} newer"), &["store format 3"]);
}

#[test]
fn openapi_json_is_what_the_types_give() {
    let path = profmill_tests::root().join("service/openapi.json");
    let made = format!("{:#}\n", profmill_service::openapi::document());
    if std::env::var_os("BLESS").is_some() {
        std::fs::write(&path, &made).unwrap();
    }
    let is_fresh = std::fs::read_to_string(path).unwrap() == made;
    assert!(is_fresh, "it is stale; run `BLESS=1 cargo xtask test service openapi`");
}

#[test]
fn the_description_names_each_route_and_what_it_returns() {
    let site = Site::new();
    let upload = site.post("key", "label=a=b", &raw(A, &[1])).is(200).json()["upload"].clone();
    let pin = site.call("POST /v1/pins?label=a=b", &[], &[]).is(200).json()["id"].clone();
    let description = site.get("openapi.json").json();
    let schemas = &description["components"]["schemas"];
    for (path, item) in description["paths"].as_object().unwrap() {
        let path = path.replace("{build}", A).replace("{new}", A);
        let path = path
            .replace("{upload}", upload.as_str().unwrap())
            .replace("{pin}", pin.as_str().unwrap());
        let Some(operation) = item.get("get") else {
            let reply = site.call(&format!("POST {path}"), &[], b"").json();
            assert!(!reply.to_string().contains("no such path"), "{path}");
            continue;
        };
        if path.ends_with("/source") {
            site.call(&format!("GET {path}?path=a.c"), &[], &[]).says(404, "`a.c` was not sent");
            continue;
        }
        let query = if path == "/v1/profile" { "?label=a=b" } else { "" };
        let reply = site.call(&format!("GET {path}{query}"), &[], &[]).is(200);
        let schema = &operation["responses"]["200"]["content"]["application/json"]["schema"];
        let mut described = fields(schema, schemas);
        if !described.is_empty() {
            described.sort();
            assert_eq!(
                Vec::from_iter(reply.json().as_object().unwrap().keys().cloned()),
                described
            );
        }
    }
}

fn fields(schema: &Value, schemas: &Value) -> Vec<String> {
    if let Some(name) = schema["$ref"].as_str().and_then(|path| path.rsplit('/').next()) {
        return fields(&schemas[name], schemas);
    }
    let parts =
        schema["allOf"].as_array().into_iter().flatten().flat_map(|part| fields(part, schemas));
    parts
        .chain(schema["properties"].as_object().into_iter().flat_map(|own| own.keys().cloned()))
        .collect()
}

#[test]
fn host_and_gpu_profiles_of_one_binary_are_builds_of_their_own() {
    let site = Site::new();
    let mut on_gpu = profile(A, &[("main", &[100, 300])]);
    on_gpu.binary_ids.push(profmill_analyzer::BuildId::new(b"hip:gfx90a:xnack-"));
    on_gpu.functions[0].extras.get_or_insert_default().uniform =
        [100, 300].map(|all| profmill_analyzer::Uniform { whole_wave: 100, all }).to_vec();
    let on_gpu = Machine::new(11).write(&on_gpu);
    site.sandbox.write("runs/host", raw(A, &[1, 2]));
    site.sandbox.write("runs/device", &on_gpu);
    site.run("profmill upload runs --label commit=1");
    site.post("by-curl", "", &on_gpu);

    let device = format!("{A}-gfx90a_xnack_off");
    assert_eq!((site.counters(A), site.counters(&device)), (vec![1, 2], vec![200, 600]));
    let top = site.get(&format!("builds/{device}/top")).json();
    assert_eq!(top["functions"][0]["uniformity"]["share"], 0.25);
    site.fails("profmill download --label commit=1 -o both", &["device"]);
}
