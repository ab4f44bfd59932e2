//! Each stated limit is refused by a server that has a cap on its memory and time.

use std::io::{Read, Write};
use std::net::TcpStream;

use profmill_tests::servers::Server;
use profmill_tests::{CAPS, Sandbox};
use serde_json::json;

use crate::api::gzip;
use crate::{A, Site, raw};

fn capped_site() -> Site {
    let sandbox = Sandbox::default();
    let server = Server::profmill(&mut sandbox.command(&format!("{CAPS}; exec profmill serve")));
    Site { server, sandbox }
}

#[test]
fn the_size_and_growth_of_an_upload() {
    let (site, good) = (capped_site(), raw(A, &[1]));
    let repeated = |piece: &[u8], mib| gzip(&piece.repeat((1 << 20) / piece.len())).repeat(mib);
    site.post("key", "", &[gzip(&good), repeated(&[0], 3000)].concat()).says(413, "inflates more");
    for piece in [&b"f\n1\n1\n1\n"[..], b"f:1:1\n"] {
        site.post("key", "build=k", &repeated(piece, 4)).says(413, "its contents would inflate");
    }
    let builds: Vec<u8> = (1..=1001).flat_map(|id| raw(&format!("{id:016x}"), &[1])).collect();
    site.post("key", "", &builds).says(413, "more than 1000 builds");
    site.post("key", &"label=a=b&".repeat(17), &good).says(400, "at most 16");

    // The answer comes before any of the body is sent.
    let mut connection = TcpStream::connect(&site.server.url["http://".len()..]).unwrap();
    let head = "POST /v1/uploads HTTP/1.1\r\nHost: localhost\r\nIdempotency-Key: k\r\n";
    write!(connection, "{head}Content-Length: 2147483649\r\n\r\n").unwrap();
    let mut status = [0; 12];
    connection.read_exact(&mut status).unwrap();
    assert_eq!(&status, b"HTTP/1.1 413");

    assert_eq!(site.get("builds").json()["builds"], json!([]));
    site.post("key", "", &good).is(200);
}

#[test]
fn names_may_be_as_long_as_the_limit_and_no_longer() {
    let site = capped_site();
    for (bytes, status) in [(250, 200), (251, 400)] {
        let name = "n".repeat(bytes);
        site.post(&name, "", &raw(A, &[1])).is(status);
        site.post("key", &format!("build={name}"), &raw(A, &[1])).is(status);
        site.post("key", &format!("label=a={}", &name[2..]), &raw(A, &[1])).is(status);
    }
    for (ids, status) in [(64, 200), (65, 400)] {
        site.post("key", &format!("build=k{}", "&binary_id=ab".repeat(ids)), &raw(A, &[1]))
            .is(status);
    }
    site.get("builds?limit=1001").says(400, "from 1 to 1000");
}

#[test]
fn what_does_not_fit_in_memory_is_refused_at_once() {
    let site = Site::with(Sandbox::default(), "--memory 64");
    let large = raw(A, &vec![1; 10 << 17]);
    let packed = [gzip(&large[..1000]), gzip(&[0; 1 << 20]).repeat(10)].concat();
    site.post("key", "", &packed).says(413, "9 MiB that this service has memory for");
    site.sandbox.write("large.profraw", large);
    site.fails("profmill upload large.profraw", &["memory for 9; nothing was sent"]);
    site.run("tar czf large.tgz large.profraw");
    site.post("key", "", &site.sandbox.read("large.tgz")).says(413, "limit of 9 MiB");
    site.sandbox.write("samples", String::from_iter((0..9000).map(|n| format!("{n:f>240}:1:1\n"))));
    site.post("key", "build=k", &site.sandbox.read("samples")).says(413, "samples count 5 times");
    site.fails("profmill upload samples --build k", &["memory for 9; nothing was sent"]);
    // This one goes by way of a temporary file.
    site.post("key", "", &raw(A, &vec![1; 5 << 17])).is(200);
    assert_eq!(site.counters(A).len(), 5 << 17);
}

#[test]
fn stalled_senders_hold_up_nobody() {
    let site = Site::with(Sandbox::default(), "--memory 2048");
    let stall = |_| {
        let mut connection = TcpStream::connect(&site.server.url["http://".len()..]).unwrap();
        let head = "POST /v1/uploads HTTP/1.1\r\nHost: localhost\r\nIdempotency-Key: k\r\n";
        write!(connection, "{head}Content-Length: {}\r\n\r\nxxxx", 290 << 20).unwrap();
        connection
    };
    let _stalled = Vec::from_iter((0..20).map(stall));
    // They would be given up on only after a minute.
    site.sandbox.write("run", raw(A, &[1; 1000]));
    site.run("timeout 40 profmill upload run");
    let metrics = String::from_utf8(site.get("metrics").body).unwrap();
    assert!(
        metrics.contains("profmill_reserved_bytes 0\n") && !metrics.contains("status=\"4"),
        "{metrics}"
    );
}

#[test]
fn names_do_not_inflate_on_top_of_gzip() {
    let mut names = Vec::new();
    for size in [1 << 30, 2 << 20] {
        leb128::write::unsigned(&mut names, size).unwrap();
    }
    names.resize(8 << 20, 0);
    let mut header = profmill_tests::raw_writer::Machine::new(10).write(&Default::default());
    header[72..80].copy_from_slice(&(names.len() as u64).to_le_bytes());
    let (site, bomb) = (capped_site(), gzip(&[header, names].concat()));
    for query in ["", "build=k"] {
        site.post("key", query, &bomb).says(413, "its names would inflate");
    }
}

/// GCC's format has no calling contexts, and this name looks like one.
#[test]
fn samples_that_could_not_be_stored_are_refused_at_once() {
    let site = capped_site();
    site.run("echo 'abc:1:1' > text; profmill merge --sample --gcc text | sed 's/abc/[b]/' > gcc");
    site.post("key", "build=k", &site.sandbox.read("gcc")).says(422, "cannot hold");
}
