//! Binaries that are found by their build IDs, in folders and on a debuginfod server.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use profmill_tests::Sandbox;
use profmill_tests::times::timer_file;

use crate::shapes;

const LINK: &str = "-Wl,--build-id=0x0707070707070707";
const ID: &str = "0707070707070707";
const COVERAGE: &str = "-fprofile-instr-generate -fcoverage-mapping";

/// Serves the files under `root` on 127.0.0.1. It sends `/moved/PATH` on to `/PATH`, and fails for
/// `/broken/PATH`. Returns its address, and the paths that it is asked for.
fn serve(root: PathBuf) -> (String, Arc<Mutex<Vec<String>>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let asked = Arc::<Mutex<Vec<String>>>::default();
    let log = asked.clone();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
            let path = head[0].split(' ').nth(1).unwrap();
            log.lock().unwrap().push(path.into());
            let (status, body) =
                match (path.strip_prefix("/moved"), std::fs::read(root.join(&path[1..]))) {
                    (Some(target), _) => (format!("302 Found\r\nLocation: {target}"), Vec::new()),
                    _ if path.starts_with("/broken") => ("503 Busy".into(), Vec::new()),
                    (None, Ok(body)) => ("200 OK".into(), body),
                    (None, Err(_)) => ("404 Not Found".into(), Vec::new()),
                };
            let size = body.len();
            let head =
                format!("HTTP/1.1 {status}\r\nContent-Length: {size}\r\nConnection: close\r\n\r\n");
            _ = stream.write_all(&[head.as_bytes(), &body].concat());
        }
    });
    (url, asked)
}

fn correlated(kind: &str) -> Sandbox {
    let flags = match kind {
        "binary" => COVERAGE,
        _ => "-g -fprofile-generate -mllvm -disable-vp",
    };
    shapes(&format!("clang++-22 {flags} -mllvm -profile-correlate={kind} {LINK}"))
}

#[test]
fn a_merge_finds_its_binaries_in_folders() {
    for kind in ["binary", "debug-info"] {
        let sandbox = correlated(kind);
        let search = format!("--correlate={kind} --debug-file-directory=debug");
        sandbox.run(&format!(
            "mkdir -p debug/.build-id/07 empty loose/bin
             objcopy --only-keep-debug program debug/.build-id/07/07070707070707.debug
             llvm-profdata-22 merge {search} runs -o theirs
             profmill merge --llvm 22 {search} runs -o ours; cmp ours theirs
             strip -R __llvm_covdata program -o loose/bin/a-stripped; cp loose/bin/a-stripped .; mv program loose/bin/whole
             profmill merge --llvm 22 --debug-file-directory loose runs -o ours; cmp ours theirs"
        ));
        let merge = "profmill merge runs -o lost --debug-file-directory";
        sandbox.fails(&format!("{merge} empty"), &[ID, "was not found"]);
        sandbox.fails(&format!("{merge} nowhere"), &["no such folder"]);
        sandbox.fails(&format!("rm loose/bin/whole; {merge} loose"), &["a-stripped", "unstripped"]);
        assert!(!sandbox.path("lost").exists());
    }
}

#[test]
fn a_server_is_asked_only_on_request_and_only_once() {
    let sandbox = correlated("binary");
    let (url, asked) = serve(sandbox.path("served"));
    let take_asked = || std::mem::take(&mut *asked.lock().unwrap());
    let merge = |urls: &str, option: &str| {
        format!(
            "DEBUGINFOD_URLS='{urls}' DEBUGINFOD_CACHE_PATH=cache profmill merge runs {option} -o ours"
        )
    };
    sandbox.fails(&merge(&url, ""), &[ID]);
    sandbox.fails(&merge(&url, "--correlate=binary"), &[ID]);
    assert_eq!(take_asked(), [""; 0]);
    sandbox.fails(&merge("", "--debuginfod"), &["DEBUGINFOD_URLS"]);

    sandbox.fails(&merge(&url, "--debuginfod"), &[ID, "was not found"]);
    assert_eq!(
        take_asked(),
        ["debuginfo", "executable"].map(|name| format!("/buildid/{ID}/{name}"))
    );
    sandbox.fails(&merge(&format!("{url}/broken"), "--debuginfod"), &["server 1", "503"]);

    let served = format!("served/buildid/{ID}/debuginfo");
    sandbox.write(&served, "<html>Please log in</html>");
    sandbox.fails(&merge(&url, "--debuginfod"), &["does not have that ID"]);
    assert!(!sandbox.path(&format!("cache/{ID}/debuginfo")).exists());

    sandbox.write(&served, sandbox.read("program"));
    sandbox.run("profmill merge runs --binary-file program -o expected");
    for requests in [3, 0] {
        take_asked();
        sandbox.run(&merge(&format!("{url}/broken {url}/moved/"), "--debuginfod"));
        sandbox.run("cmp ours expected");
        assert_eq!(take_asked().len(), requests);
    }
}

#[test]
fn coverage_and_times_find_theirs() {
    let sandbox = shapes(&format!("clang++-22 {COVERAGE} {LINK}"));
    let (url, _) = serve(sandbox.path("served"));
    let main = sandbox.run("nm program | grep ' main$' | cut -d ' ' -f 1").stdout;
    let main = u64::from_str_radix(main.trim(), 16).unwrap();
    sandbox.write("app.proftimes", timer_file(7, &[(&[main], 1, 5)]));
    let lcov = sandbox.run("profmill cov export --format lcov program runs").stdout;
    // The debug file has the ID and the symbols, but not the names that a mapping needs.
    sandbox.run(&format!(
        "mkdir -p served/buildid/{ID} debug/.build-id/07 empty
         objcopy --only-keep-debug program debug/.build-id/07/07070707070707.debug
         cp program debug/later; mv program served/buildid/{ID}/executable"
    ));
    let variables = format!("DEBUGINFOD_URLS={url} DEBUGINFOD_CACHE_PATH=cache");
    for search in ["--debug-file-directory debug", "--debuginfod"] {
        let run = |command| sandbox.run(&format!("{variables} profmill {command} {search}")).stdout;
        assert_eq!(run("cov export --format lcov runs"), lcov);
        assert_eq!(run("times --format folded app.proftimes"), "main 5\n");
    }
    sandbox
        .fails("profmill cov report runs --debug-file-directory empty", &["no binary was found"]);
}
