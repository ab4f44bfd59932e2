//! What a folder or an archive gives: each run once, and nothing that is no profile.

use std::io::Cursor;

use profmill_analyzer::counters::indexed::IndexedVersion;
use profmill_analyzer::explore::{Loader, Members};
use profmill_analyzer::input::{Arrival, Content, identify};
use profmill_analyzer::{Fate, Format};
use profmill_tests::Sandbox;
use profmill_tests::servers::Server;
use profmill_tests::times::timer_file;
use proptest::prelude::*;

use crate::archives::{tar, zip};
use crate::{function, gzip, merge, raw, to_indexed};

fn run(count: u64) -> Vec<u8> {
    raw(1, &[function("f", &[count])])
}

fn merged(count: u64) -> Vec<u8> {
    to_indexed(&merge(&[run(count)]).profile, IndexedVersion::NEWEST)
}

/// `project/runs` has runs that count 1, 10 and 100.
fn three_runs() -> Sandbox {
    let sandbox = Sandbox::default();
    for count in [1, 10, 100] {
        sandbox.write(&format!("project/runs/{count}.profraw"), run(count));
    }
    sandbox
}

/// The total of what `command` writes to `out`.
#[track_caller]
fn total(sandbox: &Sandbox, command: &str) -> u128 {
    sandbox.run(&format!("{command} -o out"));
    sandbox.profile("out").profile.functions[0].total()
}

#[cfg(unix)]
#[test]
fn a_file_that_is_reached_twice_counts_once() {
    let sandbox = three_runs();
    sandbox.run("cd project; ln -s 100.profraw runs/latest.profraw; ln -s runs newest; ln -s .. runs/up; ln -s gone '.#app.c'");
    for (inputs, expected) in [
        ("project", 111),
        ("project/runs project ./project/../project/runs/", 111),
        ("project/runs project/runs/1.profraw", 111),
        ("project/runs/*.profraw project/newest/*.profraw", 111),
        ("project/runs/1.profraw ./project/runs/1.profraw project", 112),
        ("project --weighted-input 3,project/runs/1.profraw", 113),
        ("project --weighted-input 2,project/runs", 222),
    ] {
        assert_eq!(total(&sandbox, &format!("profmill merge {inputs}")), expected, "{inputs}");
    }
    assert!(!sandbox.run("profmill merge project -o out").stderr.contains("warning"));
    sandbox.fails("profmill merge project --weighted-input 2,project -o out", &["reached twice"]);
}

#[test]
fn a_merge_beside_its_runs_is_left_out_of_reports_and_stops_writers() {
    let sandbox = three_runs();
    sandbox.write("project/all.profdata", merged(111));
    for report in
        ["top project", "diff project project", "check project --baseline project", "show project"]
    {
        let outcome = sandbox.run(&format!("profmill {report}"));
        outcome.says(&["no run counts twice", "project/all.profdata"]);
        assert!(!outcome.stdout.contains("222"), "{report}: {}", outcome.stdout);
    }
    assert!(sandbox.run("profmill top project").stdout.starts_with("111 counts"));

    let ways_on = ["project/all.profdata: it is a merge", "--repeats skip", "--repeats add"];
    sandbox.fails("profmill merge project --failure-mode=warn -o out", &ways_on);
    assert!(!sandbox.path("out").exists());
    assert_eq!(total(&sandbox, "profmill merge project --repeats skip"), 111);
    assert_eq!(total(&sandbox, "PROFMILL_REPEATS=add profmill merge project"), 222);
    assert_eq!(total(&sandbox, "profmill merge project project/all.profdata"), 222);

    let server = Server::profmill(&mut sandbox.command("exec profmill serve --store store"));
    let client = format!(
        "export PROFMILL_URL={} NO_PROXY=127.0.0.1 XDG_STATE_HOME=$PWD/state; unset ACTIONS_ID_TOKEN_REQUEST_URL",
        server.url
    );
    sandbox.fails(&format!("{client}; profmill upload project --build app"), &ways_on);
    // Runs that were sent before still show the merge for what it may be.
    sandbox.run(&format!("{client}; profmill upload project/runs --build app"));
    sandbox.fails(&format!("{client}; profmill upload project --build app"), &ways_on);
    sandbox.write("more", run(1000));
    sandbox.write("list", "2,more\n");
    sandbox.write("piped", run(10_000));
    let script = format!(
        "{client}; cat piped | profmill upload -f list - --build app; profmill download app"
    );
    assert_eq!(total(&sandbox, &script), 12_111);
}

#[test]
fn a_folder_of_merges_alone_is_added_up_and_so_is_one_beside_it() {
    let sandbox = three_runs();
    sandbox.write("shards/a.profdata", merged(1000));
    sandbox.write("shards/b.profraw", merged(1000));
    assert_eq!(total(&sandbox, "profmill merge shards project"), 2111);
    sandbox.fails("profmill merge . -o elsewhere", &["it is a merge"]);
}

#[test]
fn a_merge_stops_at_its_own_output_in_an_input_folder() {
    let sandbox = Sandbox::default();
    sandbox.write("counters/a", merged(5));
    sandbox.write("samples/a", "f:5:0\n 1: 5\n");
    sandbox.write("timers/a", timer_file(1, &[(&[16], 1, 5)]));
    for command in [
        "merge counters -o counters/out",
        "merge counters --by-build-id -o counters/builds",
        "merge samples -o samples/out",
        "times timers --format proftimes -o timers/out",
    ] {
        let output = command.rsplit(' ').next().unwrap();
        let digest = format!("find {output} -type f | xargs cksum");
        let first = sandbox.run(&format!("profmill {command}; {digest}")).stdout;
        sandbox.fails(&format!("profmill {command}"), &["it is the output", "--repeats skip"]);
        assert_eq!(
            sandbox.run(&format!("profmill {command} --repeats skip; {digest}")).stdout,
            first
        );
        assert_ne!(
            sandbox
                .run(&format!("profmill {command} --repeats add; {digest}; rm -r {output}"))
                .stdout,
            first
        );
    }
}

#[test]
fn a_merge_of_timers_is_told_from_what_programs_wrote() {
    let sandbox = Sandbox::default();
    let mut written = timer_file(1, &[(&[16], 1, 5)]);
    let header = profmill_layout::times::Header::decode(written.first_chunk().unwrap());
    let header = profmill_layout::times::Header { series: 7, ..header }.encode();
    written[..header.len()].copy_from_slice(&header);
    sandbox.write("runs/default.proftimes", written);
    sandbox.run("profmill merge runs -o runs/all.proftimes");
    let outcome = sandbox.run("profmill times runs");
    outcome.says(&["no run counts twice", "runs/all.proftimes"]);
    assert!(outcome.stdout.contains("over 1 run."), "{}", outcome.stdout);
}

#[test]
fn an_archive_beside_what_it_unpacks_to_is_a_repeat() {
    for pack in ["tar -cf runs.tar runs", "tar -czf runs.tgz -C runs .", "gzip -k runs/*"] {
        let sandbox = three_runs();
        sandbox.run(&format!("cd project; {pack}"));
        sandbox.fails("profmill merge project -o out", &["a packed copy"]);
        assert_eq!(total(&sandbox, "profmill merge project --repeats skip"), 111, "{pack}");
    }
    let sandbox = three_runs();
    sandbox.write("project/shard.zip", zip(&[("1.profraw", &run(1))]));
    assert_eq!(total(&sandbox, "profmill merge project"), 112);
}

#[cfg(unix)]
#[test]
fn under_llvms_name_a_folder_is_its_files() {
    let sandbox = three_runs();
    sandbox.write("project/all.profdata", merged(111));
    sandbox.write("project/.hidden", run(1000));
    sandbox.run("ln -s $(command -v profmill) llvm-profdata; ln -s runs/1.profraw project/latest; echo x > project/.DS_Store");
    assert_eq!(total(&sandbox, "./llvm-profdata merge project project/runs"), 1334);
    sandbox.fails(
        "echo ok > project/log; ./llvm-profdata merge project -o out",
        &["log: not a profile"],
    );
}

#[test]
fn what_is_no_profile_loses_no_counts() {
    let sandbox = three_runs();
    let strays: [(&str, &[u8]); 12] = [
        ("test.log", b"running 3 tests\n3 passed\n"),
        ("clock.log", b"started at 12:30:01\nended at 12:30:07\n"),
        ("ci.log", b"\x1b[32mok\x1b[0m\n"),
        ("junit.xml", b"<?xml version=\"1.0\"?>\n<testsuite/>\n"),
        ("pids", b"101\n102\n103\n"),
        ("stderr.txt", b""),
        ("powershell.log", b"\xff\xfeo\0k\0"),
        ("app.gcda", b"adcg*22B\0\0\0\0"),
        ("app", b"\x7fELF\x02\x01\x01\0"),
        ("all.profdata.sha256", b"0123  all.profdata\n"),
        ("old.log.gz", &gzip(b"ok\n")),
        ("tool.jar", &zip(&[("a.profraw", &run(1000))])),
    ];
    strays.iter().for_each(|(name, bytes)| sandbox.write(&format!("project/{name}"), bytes));
    sandbox.write("project/result.json", format!("[{}0]", "0,".repeat(50_000)));
    sandbox.run("tar -cf project.tar project");
    for input in ["project", "project.tar"] {
        let outcome = sandbox.run(&format!("profmill merge {input} -o out --report report"));
        outcome.says(&["merged 3 of 3 inputs into", "13 other files are not profiles"]);
        assert_eq!(outcome.stderr.lines().count(), 1);
        assert_eq!(sandbox.json("report")["summary"]["not_a_profile"], 13);
    }
    sandbox
        .fails("profmill merge project/runs project/test.log -o out", &["test.log: not a profile"]);
    sandbox.fails("rm -r project/runs; profmill merge project -o out", &["there are no profiles"]);
}

#[test]
fn a_damaged_profile_or_one_in_name_only_still_fails() {
    let lost: [(&str, &[u8]); 7] = [
        ("torn.log", &run(1)[..100]),
        ("text.txt", b"f\n7\n2\n5\n"),
        ("a.profraw", b"disk full\n"),
        ("code-7.profclangr.gz", &gzip(b"\x7fELF")),
        ("4711", &[0; 100]),
        ("heap.bin", b"\x81rforpm\xff\x04\0\0\0"),
        ("cut.tgz", &gzip(&tar(&[("a", &run(1))]))[..90]),
    ];
    for (name, bytes) in lost {
        let sandbox = Sandbox::default();
        sandbox.write("in/good", "f:1:1\n 1: 1\n");
        sandbox.write(&format!("in/{name}"), bytes);
        sandbox.fails("profmill merge in -o out", &[&format!("in/{name}: "), "1 rejected"]);
    }
}

#[test]
fn an_archive_that_fails_halfway_adds_nothing() {
    let sandbox = three_runs();
    let whole = tar(&[("a", &run(1000)), ("b", &run(1000))]);
    sandbox.write("cut.tar", &whole[..whole.len() - 1400]);
    for input in ["cut.tar", "<(cat cut.tar)"] {
        assert_eq!(
            total(&sandbox, &format!("profmill merge project {input} --failure-mode=all")),
            111
        );
    }
}

#[cfg(unix)]
#[test]
fn a_link_in_an_archive_is_its_target_or_a_loss() {
    let sandbox = three_runs();
    sandbox.run("cd project; ln -s ../runs/1.profraw runs/latest.profraw; ln -s /usr lib; tar -cf ../in.tar .");
    assert_eq!(total(&sandbox, "profmill merge in.tar"), 111);
    sandbox.run("cd project; rm runs/1.profraw; tar -cf ../in.tar .");
    sandbox
        .fails("profmill merge in.tar -o out", &["latest.profraw: the archive holds it as a link"]);
}

#[test]
fn lists_and_response_files_may_be_utf16() {
    let sandbox = Sandbox::default();
    sandbox.write("größe.profraw", run(7));
    let units = || "\u{feff}größe.profraw\r\n".encode_utf16();
    for text in [
        Vec::from_iter(units().flat_map(u16::to_le_bytes)),
        units().flat_map(u16::to_be_bytes).collect(),
    ] {
        sandbox.write("list", text);
        for inputs in ["-f list", "@list", "-f - < list"] {
            assert_eq!(total(&sandbox, &format!("profmill merge {inputs}")), 7);
        }
    }
}

#[test]
fn a_text_profile_is_found_under_any_name_and_after_any_comments() {
    let preamble = "# licence\n".repeat(1000);
    for (text, format) in [
        ("f\n7\n1\n5\n", Format::Text),
        (":ir\n", Format::Text),
        ("f:5:0\n 1: 5\n", Format::SampleText),
    ] {
        assert_eq!(
            identify("notes.log", format!("{preamble}{text}").as_bytes()),
            Content::Profile(format)
        );
    }
    let sandbox = Sandbox::default();
    sandbox.write("in/notes.log", format!("{preamble}f\n7\n1\n5\n"));
    assert_eq!(total(&sandbox, "profmill merge in"), 5);
}

#[test]
fn an_error_says_at_which_byte() {
    let Fate::Rejected(error) = profmill_analyzer::Merger::default().add(&run(1)[..150], 1) else {
        panic!()
    };
    assert!(
        error.to_string().contains(&format!("from byte {}", error.offset().unwrap())),
        "{error}"
    );
}

proptest! {
    #![proptest_config(crate::generate::seeded(100))]

    /// Each file is in one of two folders, is a run or a merge, and is loose or in an archive.
    #[test]
    fn the_order_of_files_changes_nothing(files in prop::collection::vec(any::<[bool; 3]>(), 1..7)) {
        let has_runs = |folder| files.iter().any(|&[own, is_merge, _]| own == folder && !is_merge);
        let counts = |&(_, &[folder, is_merge, _]): &(u32, &[bool; 3])| !(is_merge && has_runs(folder));
        let expected: u128 = (0..).zip(&files).filter(counts).map(|(place, _)| 10u128.pow(place)).sum();

        let (mut loader, mut passes) = (Loader::default(), 0);
        while passes == 0 || loader.start_again() {
            passes += 1;
            for (place, &[folder, is_merge, is_packed]) in (0..).zip(&files) {
                let bytes = if is_merge { merged } else { run }(10u64.pow(place));
                let bytes = if is_packed { zip(&[("member", &bytes)]) } else { bytes };
                let (folder, size) = (folder.to_string(), bytes.len() as u64);
                let arrival = Arrival { path: &format!("{folder}/{place}"), weight: 1, folder: Some(&folder) };
                loader.add(arrival, || Ok((Cursor::new(&bytes), size)), Members::default());
            }
        }
        let account = loader.finish().unwrap().account;
        prop_assert_eq!(account.merged().map(|(_, counted)| counted.total).sum::<u128>(), expected);
        prop_assert!(passes <= 2 && account.inputs.len() == files.len());
    }
}
