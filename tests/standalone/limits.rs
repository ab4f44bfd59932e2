//! Each stated limit is refused within a cap on memory and time.

use std::io::Write;

use flate2::Compression;
use flate2::write::ZlibEncoder;
use profmill_analyzer::Profile;
use profmill_tests::Sandbox;
use profmill_tests::raw_writer::Machine;

use crate::{gzip, with_word};

/// 2.5 GB of address space, of which the allocator reserves one at its start, and 30 s of CPU.
const CAPS: &str = "ulimit -v 2500000 -t 30";

/// A chunk of names that claims to inflate to `size` bytes.
fn chunk(size: usize, deflated: &[u8]) -> Vec<u8> {
    let mut chunk = Vec::new();
    for size in [size, deflated.len()] {
        leb128::write::unsigned(&mut chunk, size as u64).unwrap();
    }
    [&chunk, deflated].concat()
}

fn deflated(names: &[u8]) -> Vec<u8> {
    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(names).unwrap();
    chunk(names.len(), &encoder.finish().unwrap())
}

/// A chunk with one name of `size` bytes.
pub fn deflated_name(size: usize) -> Vec<u8> {
    deflated(&vec![b'n'; size])
}

/// A raw profile that has nothing but these chunks of names.
pub fn with_names(chunks: &[Vec<u8>]) -> Vec<u8> {
    let mut names = chunks.concat();
    let header = with_word(Machine::new(10).write(&Profile::default()), 9, names.len() as u64);
    names.resize(names.len().next_multiple_of(8), 0);
    [header, names].concat()
}

#[track_caller]
pub fn assert_refused(sandbox: &Sandbox, lines: &[&str], reason: &str) {
    for line in lines {
        sandbox.fails(&format!("{CAPS}; PROFMILL_NUM_THREADS=2 profmill {line}"), &[reason]);
    }
}

#[track_caller]
fn assert_file_refused(file: impl AsRef<[u8]>, reason: &str) {
    let sandbox = Sandbox::default();
    sandbox.write("file", file);
    assert_refused(&sandbox, &["merge file", "show file"], reason);
}

#[test]
fn the_size_of_an_input() {
    let sandbox = Sandbox::default();
    sandbox.run("printf '\\xfflprofi\\x81' > large; truncate --size 4097M large");
    let lines =
        ["merge large", "show large", "top large", "merge --sample large", "merge -f large"];
    assert_refused(&sandbox, &lines, "large: it is over the limit of 4 GiB");
}

#[test]
fn an_endless_stream_that_is_no_profile() {
    let sandbox = Sandbox::default();
    let lines = ["merge /dev/zero", "show - < /dev/zero", "show --sample /dev/zero"];
    assert_refused(&sandbox, &lines, "zero bytes");
    assert_refused(&sandbox, &["merge -f /dev/zero", "merge @/dev/zero"], "binary");
}

#[test]
fn the_growth_of_a_gzipped_input() {
    let sandbox = Sandbox::default();
    sandbox.write("bomb", gzip(&vec![b' '; 4 << 20]).repeat(1000));
    assert_refused(&sandbox, &["merge bomb"], "it would inflate");
    assert_file_refused(gzip(&gzip(b"f\n1\n1\n1\n")), "gzipped twice");
}

#[test]
fn the_growth_of_names() {
    let claim = |size| chunk(size, &vec![1; size / 1000]);
    assert_file_refused(with_names(&[claim(2 << 30)]), "its names would inflate");
    // Each of these is within the limit alone, and they have gzip's growth on top of their own.
    let many = [with_names(&[deflated_name(1 << 20)]), with_names(&[claim(256 << 20)])].concat();
    assert_file_refused(&many, "its names would inflate");
    let padded = with_names(&[claim(1 << 30), vec![0; 4 << 20]]);
    assert_file_refused(gzip(&padded), "its names would inflate");
}

#[test]
fn the_size_and_number_of_names() {
    let names = [chunk(3 << 30, &vec![1; 13 << 20])];
    assert_file_refused(with_names(&names), "over the limit of 2 GiB");
    assert_file_refused(with_names(&[deflated(&b"n\x01".repeat(1 << 20))]), "16 to a byte");
}

#[test]
fn nesting() {
    let sandbox = Sandbox::default();
    let calls = (1..1000).map(|depth| format!("{}1: f:1\n", " ".repeat(depth)));
    sandbox.write("text", format!("main:1:1\n{}", calls.collect::<String>()));
    let words =
        |words: &[u32]| words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>();
    let start = words(&[2, 0, 0xaa00_0000, 0, 1, 0, 0xac00_0000, 0, 1, 0, 0]);
    sandbox.write("gcc", [b"adcg".to_vec(), start, words(&[0, 0, 1, 0]).repeat(100_000)].concat());
    assert_refused(&sandbox, &["merge --sample text", "merge --sample gcc"], "more than 256 deep");
    sandbox.write("again", "@again @again");
    assert_refused(&sandbox, &["merge @again"], "nest more than 8 deep");
}
