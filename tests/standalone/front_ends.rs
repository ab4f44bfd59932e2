//! Each kind of profile, packed in each way, gives every front end the same result and fates.
//! `web/tests` sends the same through the page itself; here its loader stands for it.

use profmill_analyzer::Kind;
use profmill_analyzer::counters::indexed::IndexedVersion;
use profmill_analyzer::explore::{Encoding, Loader};
use profmill_analyzer::samples::{self, SampleFormat};
use profmill_tests::Sandbox;
use profmill_tests::servers::Server;
use profmill_tests::times::timer_file;
use serde_json::Value;

use crate::archives::{tar, zip};
use crate::{function, gzip, merge, raw, to_indexed, to_text, zstd};

/// Makes a profile in which something counted this much.
type Maker = fn(u64) -> Vec<u8>;

fn counters(count: u64) -> Vec<u8> {
    raw(1, &[function("main", &[1]), function("work", &[count])])
}

fn sampled(count: u64) -> Vec<u8> {
    format!("work:{count}:0\n 1: {count}\n").into()
}

fn sampled_as(count: u64, format: SampleFormat) -> Vec<u8> {
    let (read, mut bytes) = (profmill_analyzer::read_samples(&sampled(count)).unwrap(), Vec::new());
    samples::write(&read.0, format, &mut bytes).unwrap();
    bytes
}

const FORMATS: [(&str, Maker); 7] = [
    ("raw", counters),
    ("indexed", |count| to_indexed(&merge(&[counters(count)]).profile, IndexedVersion::NEWEST)),
    ("text", |count| to_text(&merge(&[counters(count)]).profile)),
    ("sample_text", sampled),
    ("autofdo", |count| sampled_as(count, SampleFormat::Gcc2)),
    ("sample_extbinary", |count| sampled_as(count, SampleFormat::CompressedExtBinary)),
    ("times", |count| timer_file(1, &[(&[16], 1, count)])),
];

/// The files that hold two profiles, and how many logs are packed with them.
fn packings(one: &[u8], two: &[u8]) -> Vec<(Vec<Vec<u8>>, usize)> {
    let members = [("runs/1", one), ("junit.xml", b"<testsuite/>\n"), ("runs/2.zst", &zstd(two))];
    let singles = [<[u8]>::to_vec, gzip, zstd].map(|pack| (vec![pack(one), pack(two)], 0));
    let (tarred, zipped) = (tar(&members), zip(&members));
    let nested = zip(&[("shard.tar.zst", &zstd(&tarred))]);
    let archives = [gzip(&tarred), zstd(&tarred), gzip(&zipped), tarred, zipped, nested];
    singles.into_iter().chain(archives.map(|archive| (vec![archive], 1))).collect()
}

/// Each input's fate and format, in an order that does not depend on its name.
fn fates(account: &Value) -> Vec<String> {
    let rows = account["inputs"].as_array().unwrap().iter();
    let mut fates = Vec::from_iter(rows.map(|row| format!("{} {}", row["fate"], row["format"])));
    fates.sort();
    fates
}

#[test]
fn every_kind_however_packed_through_every_front_end() {
    let sandbox = Sandbox::default();
    let server = Server::profmill(&mut sandbox.command("exec profmill serve --store store"));
    let setup = format!(
        "export PROFMILL_URL={} NO_PROXY=127.0.0.1 PROFMILL_QUIET=true XDG_STATE_HOME=$PWD/state
         unset ACTIONS_ID_TOKEN_REQUEST_URL",
        server.url
    );
    for (format, make) in FORMATS {
        let (one, two) = (make(3), make(40));
        let mut first_report = None;
        for (number, (files, logs)) in packings(&one, &two).into_iter().enumerate() {
            let case = format!("{format}-{number}");
            let mut loader = Loader::default();
            for (index, bytes) in files.iter().enumerate() {
                sandbox.write(&format!("{case}/{index}"), bytes);
                loader.add_bytes(&index.to_string(), bytes);
                let url = format!("{}/v1/uploads?build=posted-{case}", server.url);
                let request =
                    profmill_tests::servers::http().post(url).header("Idempotency-Key", index);
                assert!(request.send(bytes).unwrap().status().is_success(), "{case}");
            }
            let loaded = loader.finish().unwrap();
            let expected = loaded.download.write(Encoding::default()).unwrap();
            let counted = loaded.account.merged().map(|(_, counted)| counted.total);
            let own_calls = if matches!(loaded.download.merged().kind(), Some(Kind::Counters(_))) {
                2
            } else {
                0
            };
            assert_eq!(counted.sum::<u128>(), 43 + own_calls, "{case}");
            let mut expected_fates = vec![format!("\"merged\" \"{format}\""); 2];
            expected_fates.extend(vec!["\"not_a_profile\" null".to_owned(); logs]);
            assert_eq!(
                fates(&serde_json::to_value(&loaded.account).unwrap()),
                expected_fates,
                "{case}"
            );

            let pipes = if files.len() == 1 { "-" } else { "- <(cat $1/1)" };
            let report = if format == "times" { "times" } else { "top" };
            let printed = sandbox.run(&format!(
                "{setup}; set -- {case}
                 profmill merge $1 -o folder --report folder.json
                 profmill merge $1/* -o named --report named.json
                 cat $1/0 | profmill merge {pipes} -o piped --report piped.json
                 profmill upload $1 --build $1 --journal $1.journal > /dev/null
                 profmill download $1 -o uploaded; profmill download posted-$1 -o posted
                 profmill {report} $1 --json"
            ));
            for way in ["folder", "named", "piped", "uploaded", "posted"] {
                assert!(sandbox.read(way) == expected, "{case}: {way}");
            }
            for way in ["folder.json", "named.json", "piped.json"] {
                assert_eq!(fates(&sandbox.json(way)), expected_fates, "{case}: {way}");
            }
            assert_eq!(
                *first_report.get_or_insert(printed.stdout.clone()),
                printed.stdout,
                "{case}"
            );
        }
    }
}

/// The service's manifests hold these names.
#[test]
fn the_names_of_kinds_are_frozen() {
    for name in [
        "front-end",
        "IR",
        "IR single-byte function-entry-only entry-first loop-entries",
        "front-end single-byte",
        "IR gfx90a:xnack- device",
        "IR entry-first gpu device",
        "sample",
        "GCC sample",
        "context-sensitive pseudo-probe sample",
        "MD5 sample",
        "timer",
    ] {
        assert_eq!(name.parse::<Kind>().unwrap().to_string(), name);
    }
    for name in ["", "ir", "IR device", "entry-first IR", "pseudo-probe timer", "GCC GCC sample"] {
        assert!(name.parse::<Kind>().is_err(), "{name}");
    }
}
