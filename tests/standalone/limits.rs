//! Each stated limit is refused within a cap on memory and time.

use std::io::Write;

use flate2::Compression;
use flate2::write::ZlibEncoder;
use profmill_analyzer::counters::indexed::IndexedVersion;
use profmill_analyzer::{Flags, Function, Name, Profile, ValueKind};
use profmill_layout::times::{Body, Header};
use profmill_tests::raw_writer::Machine;
use profmill_tests::times::timer_file;
use profmill_tests::{CAPS, Sandbox};

use crate::{function, gzip, raw, to_indexed, to_text, with_word};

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
        sandbox.fails(&format!("{CAPS}; profmill {line}"), &[reason]);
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
    let lines = ["merge large", "show large", "top large", "show --sample large"];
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
    assert_file_refused(gzip(&gzip(b"f\n1\n1\n1\n")), "compressed twice");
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
    assert_file_refused(with_names(&[deflated(&b"n\x01".repeat(1 << 20))]), CONTENTS);
    assert_file_refused(
        gzip(&with_names(&[b"\x01\0n".repeat(300_000)])),
        "its names would inflate",
    );
}

const CONTENTS: &str = "its contents would inflate";

/// Many such files would add up.
#[test]
fn a_tiny_file_cannot_become_a_large_one() {
    assert_file_refused(gzip(&with_names(&[deflated_name(4 << 20)])), "inflate to over 1 MiB");
}

#[test]
fn records_that_share_a_name() {
    let name = Name::new(vec![b'n'; 1 << 20]);
    let namesake = |hash| Function { name: name.clone(), hash, ..function("", &[1]) };
    let profile = Profile { functions: (0..3000).map(namesake).collect(), ..Profile::default() };
    assert_file_refused(to_indexed(&profile, IndexedVersion::OLDEST), CONTENTS);

    let lone =
        Machine::new(10).write(&Profile { functions: vec![namesake(0)], ..Profile::default() });
    assert_file_refused(with_copies_of_its_record(lone, 3000), CONTENTS);
}

/// `file` is of raw version 10, and has one function and no binary ID.
fn with_copies_of_its_record(file: Vec<u8>, copies: u64) -> Vec<u8> {
    let (header, record) = (with_word(file[..128].to_vec(), 3, copies), &file[128..192]);
    let pointer = u64::from_le_bytes(record[16..24].try_into().unwrap());
    let copy = |index| {
        with_word(with_word(record.to_vec(), 1, index), 2, pointer.wrapping_sub(64 * index))
    };
    [header, (0..copies).flat_map(copy).collect(), file[192..].to_vec()].concat()
}

#[test]
fn records_that_share_counters() {
    let functions = vec![function("f", &vec![0; 200_000])];
    let file = Machine::new(10).write(&Profile { functions, ..Profile::default() });
    assert_file_refused(with_copies_of_its_record(file.clone(), 17), "more than 16 times");
    assert_file_refused(gzip(&with_copies_of_its_record(file, 16)), CONTENTS);
}

#[test]
fn contents_that_are_larger_in_memory() {
    let repeated = |piece: &[u8]| gzip(&piece.repeat((1 << 20) / piece.len())).repeat(4);
    assert_file_refused(repeated(b"f\n1\n1\n1\n"), CONTENTS);
    let functions = vec![function("f", &vec![0; 1 << 20])];
    let profile = Profile { functions, flags: Flags::SINGLE_BYTE, ..Profile::default() };
    assert_file_refused(gzip(&Machine::new(10).write(&profile)), CONTENTS);

    let sandbox = Sandbox::default();
    sandbox.write("samples", repeated(b"f:1:1\n"));
    assert_refused(&sandbox, &["merge --sample samples", "show --sample samples"], CONTENTS);
}

#[test]
fn what_compresses_well_is_no_bomb() {
    let sandbox = Sandbox::default();
    let zeros = [function("f", &vec![0; 1 << 20])];
    let profile = Profile { functions: zeros.to_vec(), ..Profile::default() };
    sandbox.write("in/raw", gzip(&raw(1, &zeros)));
    sandbox.write("in/indexed", gzip(&to_indexed(&profile, IndexedVersion::OLDEST)));
    sandbox.write("in/joined", gzip(&raw(1, &[function("g", &[1])]).repeat(10_000)));
    let large = (0..100).map(|number| function(&format!("h{number}"), &[0; 1000])).collect();
    sandbox.write("in/text", gzip(&to_text(&Profile { functions: large, ..Profile::default() })));
    sandbox.run(&format!("{CAPS}; profmill merge in/* -o out")).says(&["4 of 4 inputs"]);
}

#[test]
fn a_record_for_each_value_takes_no_square() {
    let sandbox = Sandbox::default();
    // Each size comes twice, and the last a third time.
    let sizes = (0..20_000).chain(0..20_000).chain([19_999]);
    let record = |size| format!("f\n1\n1\n1\n1\n1\n1\n1\n{size}:{size}\n");
    sandbox.write("text", sizes.map(record).collect::<String>());
    sandbox.run(&format!("{CAPS}; profmill merge text -o out"));
    let merged = sandbox.profile("out").profile;
    let values = &merged.functions[0].sites(ValueKind::MemorySize).values;
    let expected = (19_745..20_000).rev().map(|size| (size, size * (2 + size / 19_999)));
    assert!(values.iter().map(|seen| (seen.value, seen.count)).eq(expected));
}

#[test]
fn call_paths_and_folded_stacks() {
    let sandbox = Sandbox::default();
    let mut many = timer_file(1, &[]);
    many[Header::SIZE..][..Body::SIZE]
        .copy_from_slice(&Body { binaries: 1, paths: 100_000_001 }.encode());
    sandbox.write("many", many);
    assert_refused(&sandbox, &["times many"], "over 100000000 call paths");

    sandbox.write("deep", timer_file(1, &[(&[7; 100_000], 1, 9)]));
    let folded = sandbox.run(&format!("{CAPS}; profmill times deep --format folded"));
    folded.says(&["cut at 1024 functions"]);
    assert_eq!(folded.stdout.lines().last().unwrap().split(';').count(), 1024);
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
    sandbox.write("empty", "");
    sandbox.write("wide", "@empty ".repeat(10_000));
    assert_refused(&sandbox, &["merge @wide"], "10000");
}
