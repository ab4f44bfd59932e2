//! What an earlier profmill stored keeps opening. Never write the files in `tests/stored` again: when a
//! format changes, add new ones beside them.
//!
//! They hold runs of one program, whose function `tick` ran a different power of ten times in each.

use profmill_tests::servers::{Server, http};
use profmill_tests::{Sandbox, root};

fn copy_of(folders: &[&str]) -> Sandbox {
    let sandbox = Sandbox::default();
    for folder in folders {
        let stored = root().join("tests/stored").join(folder);
        sandbox.run(&format!("cp -R '{}' .", stored.display()));
    }
    sandbox
}

/// Runs `script` against a service on the sandbox's one store, and returns what it printed.
fn served(sandbox: &Sandbox, script: &str) -> String {
    let server = Server::profmill(&mut sandbox.command("exec profmill serve --store store*"));
    let url = &server.url;
    let setup = format!("export PROFMILL_URL={url} NO_PROXY=127.0.0.1");
    sandbox.run(&format!("{setup}; unset ACTIONS_ID_TOKEN_REQUEST_URL; {script}")).stdout
}

fn ticks(sandbox: &Sandbox, file: &str) -> u64 {
    let functions = sandbox.profile(file).profile.functions;
    functions.iter().find(|function| function.name.as_bytes() == b"tick").unwrap().counters[0]
}

/// The build `app` has 1 and 10 ticks in two segments, 1,000 in its inbox, and a rejected upload.
#[test]
fn a_store_of_format_1() {
    let sandbox = copy_of(&["store"]);
    served(
        &sandbox,
        "profmill download --label commit=4f2a --llvm 22 -o app; profmill download sampled -o samples
         profmill builds app --json > account",
    );
    assert_eq!(ticks(&sandbox, "app"), 1011);
    let id = &sandbox.profile("app").profile.binary_ids[0];
    assert_eq!(id.to_string(), "b637778f76c325a793ecb733a027f749e8adb09d");
    assert_eq!(sandbox.read("samples"), b"main:30:1\n 1: 20\n 2: tick:10\n  1: 10\n");
    let account = sandbox.json("account");
    assert_eq!(account["labels"], serde_json::json!(["project=app", "commit=4f2a"]));
    assert_eq!([&account["merged"], &account["rejected"]], [3, 1]);
    assert_eq!(account["rejections"][0]["cause"], "incompatible");

    // An upload that the manifest has seen comes again.
    let sandbox = copy_of(&["store"]);
    sandbox.run("cp store/inbox/app/* store/inbox/app/2935575d5b8a625b18261065c30979ef");
    served(&sandbox, "profmill download app -o app");
    assert_eq!(ticks(&sandbox, "app"), 1011);
}

/// Of the pool's 10,110 ticks, 10 are in the store and 100 in the journal's outbox.
#[test]
fn an_upload_journal_of_format_1() {
    let sandbox = copy_of(&["store", "uploads"]);
    served(
        &sandbox,
        r#"sed -i "s|/tmp/stored|$(pwd -P)/uploads|" uploads/.profmill-*/journal.json
           profmill upload uploads/runs --copies --build app --journal uploads
           profmill download app -o app"#,
    );
    assert_eq!(ticks(&sandbox, "app"), 11_111);
}

/// The journal has 7 ticks, from a file that a kill may have left behind.
#[cfg(target_os = "linux")]
#[test]
fn a_watch_journal_of_format_1() {
    let sandbox = copy_of(&["watch/.", "uploads/runs"]);
    sandbox.run(&format!(
        "{}; cp runs/* runs/profmill-claimed-0db982ff2a849cb9698ee7290601def3.profraw
         start --delete-inputs; stop",
        crate::watch::HELPERS
    ));
    assert_eq!(ticks(&sandbox, "out"), 10_117);
}

/// The commit `4f2a` has a shard of two builds, with 1 and 100,000 ticks, that replaced one with 5.
/// The commit `5e3b` has 10, which are pinned. An upload of 7 was deleted.
#[test]
fn a_store_of_format_2() {
    let sandbox = copy_of(&["store-2"]);
    let script = "profmill download --pinned 528e770fb0d0410594c7fea83c349116 -o pinned
        profmill download --label commit=4f2a --expect-shards 1/1 -o commit
        profmill download aaaaaaaaaaaaaaaa -o build
        profmill builds --prefix coverage --json > history
        profmill download --commit 4f2a | grep ^DA";
    assert_eq!(served(&sandbox, script), "DA:2,11\nDA:4,0\n");
    assert_eq!(["pinned", "commit", "build"].map(|file| ticks(&sandbox, file)), [10, 100_001, 11]);
    let history = sandbox.json("history");
    assert!(history[0]["has_source"] == true && history[1]["base"] == "4f2a", "{history}");

    let server = Server::profmill(&mut sandbox.command("exec profmill serve --store store-2"));
    let source = format!("{}/v1/builds/coverage-4f2a/source?path=app.c", server.url);
    let source = http().get(source).call().unwrap().body_mut().read_to_string().unwrap();
    assert!(source.lines().nth(1).unwrap().contains("void tick(void)"), "{source}");
}

/// Of the pool's 1,110 ticks, 10 are in the store and 100 in the journal's outbox. The store has
/// the pool's series, and so knows it without the journal.
#[test]
fn an_upload_journal_of_format_2() {
    let sandbox = copy_of(&["store-2", "uploads-2"]);
    served(
        &sandbox,
        "upload() { profmill upload uploads-2/runs --label commit=5e3b --journal $1; }
         upload other 2> refusal || grep -q 'another machine sent it' refusal
         upload uploads-2; profmill download --label commit=5e3b -o app",
    );
    assert_eq!(ticks(&sandbox, "app"), 1110);
}

/// The journal has 7 ticks, from a file that a kill may have left behind.
#[cfg(target_os = "linux")]
#[test]
fn a_watch_journal_of_format_2() {
    let sandbox = copy_of(&["watch-2/.", "uploads-2/runs"]);
    sandbox.run(&format!(
        "{}; cp runs/* runs/profmill-claimed-69c695c095234c2dbcfac70d9de4932d.profraw
         start --delete-inputs; stop",
        crate::watch::HELPERS
    ));
    assert_eq!(ticks(&sandbox, "out"), 1117);
}

/// The tests `none`, `one` and `ten` called `tick`, which is line 2, that many times.
#[test]
fn a_test_record_of_format_1() {
    let sandbox = copy_of(&["tested"]);
    let cov = |arguments| {
        sandbox.run(&format!("PROFMILL_BUILD_DIR=$PWD/tested profmill cov {arguments}")).stdout
    };
    assert_eq!(cov("who app.c:2"), "one\nten\n");
    assert!(cov("export --format lcov").contains("DA:2,11\nDA:3,3\nDA:4,14\n"));
    assert!(cov("export --format lcov --test ten").contains("DA:2,10\nDA:3,1\nDA:4,11\n"));
}
