//! Bad input gets an error that names its cause, and text as people save it gets no error.

use profmill_analyzer::indexed::IndexedVersion;
use profmill_analyzer::{Cause, Fate, Flags, Merger, Name, Profile};
use profmill_tests::raw_writer::Machine;

use crate::{function, gzip, merge, raw, to_indexed};

#[track_caller]
fn assert_refused(input: impl AsRef<[u8]>, cause: Cause, text: &str) {
    let Fate::Rejected(error) = Merger::default().add(input.as_ref(), 1) else {
        panic!("accepted")
    };
    assert!(error.cause() == cause && error.to_string().contains(text), "{error:?}");
}

fn with_word(mut file: Vec<u8>, index: usize, word: u64) -> Vec<u8> {
    file[8 * index..][..8].copy_from_slice(&word.to_le_bytes());
    file
}

fn good_files() -> [Vec<u8>; 2] {
    let raw = raw(1, &[function("main", &[1, 2])]);
    let indexed = to_indexed(&merge(&[&raw]).profile, IndexedVersion::NEWEST);
    [raw, indexed]
}

#[test]
fn unknown_versions_and_flags() {
    let [raw, indexed] = good_files();
    assert_refused(
        with_word(raw.clone(), 1, 12),
        Cause::Unsupported,
        "version 12, and this profmill reads versions 4 to 11",
    );
    assert_refused(with_word(indexed.clone(), 1, 15), Cause::Unsupported, "versions 1 to 14");
    assert_refused(with_word(raw, 1, 1 << 54 | 10), Cause::Unsupported, "unknown flags");
    assert_refused(
        with_word(indexed, 1, Flags::MEMORY.version_word(14)),
        Cause::Unsupported,
        "memory profile",
    );
}

#[test]
fn other_sorts_of_file() {
    assert_refused(b"\x81rforpm\xff\x04\0\0\0", Cause::Unsupported, "memory profile");
    assert_refused("main:100:1\n 1: 10\n", Cause::Unsupported, "--sample");
    assert_refused(b"\x7fELF\x02\x01\x01\0", Cause::NotAProfile, "ELF binary");
    assert_refused("running 3 tests\nok\n", Cause::NotAProfile, "line 1");
    assert_refused(b"\xff\xfem\0a\0i\0n\0", Cause::NotAProfile, "UTF-16");
    assert_refused(gzip(&vec![0; 1 << 20]), Cause::NotAProfile, "zero bytes");
}

#[test]
fn text_may_start_like_a_magic_number() {
    for name in ["adcg_init", "CTXPush"] {
        assert_eq!(
            merge(&[format!("{name}\n1\n1\n1\n")]).profile.functions[0].name.to_string(),
            name
        );
        assert!(
            profmill_analyzer::sample::read(format!("{name}:1:1\n 1: 1\n").as_bytes(), true)
                .is_ok()
        );
    }
}

#[test]
fn bombs_are_refused_before_they_fill_memory() {
    assert_refused(gzip(&vec![b' '; 4 << 20]).repeat(200), Cause::TooLarge, "it would inflate");
    let mut names = Vec::new();
    for size in [1 << 30, 2 << 20] {
        leb128::write::unsigned(&mut names, size).unwrap();
    }
    names.resize(3 << 20, 0);
    let file = [with_word(raw(1, &[]), 9, names.len() as u64), names].concat();
    assert_refused(file, Cause::TooLarge, "its names would inflate");
}

#[test]
fn sizes_are_checked_before_they_are_believed() {
    let [raw, indexed] = good_files();
    for size_field in [2, 3, 4, 5, 6, 7, 8, 9, 13, 14] {
        assert_refused(
            with_word(raw.clone(), size_field, u64::MAX / 3),
            Cause::Truncated,
            "the file ends at byte",
        );
    }
    assert_refused(with_word(indexed, 4, u64::MAX), Cause::Truncated, "the file ends at byte");
    assert_refused("f\n1\n18446744073709551615\n1\n", Cause::Truncated, "a counter");
}

#[test]
fn records_may_not_multiply_their_counters_without_bound() {
    let mut functions = vec![function("copy", &[1]); 200];
    functions[0].counters = vec![1; 10_000];
    let mut file = Machine::new(7).write(&Profile { functions, ..Profile::default() });
    let first_record = file[88..][..48].to_vec();
    file[88..].chunks_mut(48).take(200).for_each(|record| record.copy_from_slice(&first_record));
    assert_refused(file, Cause::TooLarge, "share each counter");
}

#[test]
fn a_record_must_have_the_value_sites_that_it_declares() {
    let mut caller = function("caller", &[1]);
    caller.extras.get_or_insert_default().sites[0].count = 8;
    let file = raw(1, &[caller]);
    let (sections, _block) = file.split_at(file.len() - 24);
    assert_refused(
        [sections, &8u64.to_le_bytes()].concat(),
        Cause::Damaged,
        "value sites of caller",
    );
    assert_refused(sections, Cause::Truncated, "continuous mode");
}

#[test]
fn bytes_after_a_profile_are_not_passed_over() {
    let [raw, indexed] = good_files();
    assert_refused([&indexed[..], &indexed].concat(), Cause::Damaged, "cat");
    assert_refused([&raw[..], &raw[40..]].concat(), Cause::Damaged, "%p or %m");
    assert_refused([&raw[..], &raw[..40]].concat(), Cause::Truncated, "header");
}

#[test]
fn text_errors_name_the_line() {
    assert_refused(":irr\n", Cause::Damaged, "line 1: expected a header");
    assert_refused(
        "f\n1\n2\n5\n\n1,000\n",
        Cause::Damaged,
        "line 6: expected a counter, found \"1,000\"",
    );
    assert_refused("f\n1\n1\n5\n600\ng\n", Cause::Damaged, "is the number of counters right?");
    assert_refused("f\n1\n1\n5\n:ir\n", Cause::Damaged, "line 5");
    assert_refused("f\r\n1\r\n1\r\nx\r\n", Cause::Damaged, "line 4");
}

#[test]
fn text_as_people_save_it() {
    let clean =
        ":ir\nf\n# Func Hash:\n0x10\n2\n1\n2\n$1\n0x3\n1\n0\n1\n1\na.c;g:7\n\ngröße\n3\n1\n4\n";
    let variants = [
        clean.replace('\n', "\r\n"),
        format!("# saved\n{clean}").replace('\n', "\r"),
        clean.replace('\n', " \t\n\n"),
        format!("\u{feff}{clean}"),
        format!("\n  {}", clean.replace('\n', "\n  ")),
        clean.trim_end().replace(":ir", ":IR"),
    ];
    for variant in variants {
        assert_eq!(merge(&[&variant]).profile, merge(&[clean]).profile, "{variant:?}");
    }
}

#[test]
fn a_name_that_text_would_misread_is_not_written() {
    for name in ["123", "#f", ":f", "a\nb", " f", "$1"] {
        let profile = Profile { functions: vec![function(name, &[1])], ..Profile::default() };
        assert!(profmill_analyzer::text::write(&profile, &mut Vec::new()).is_err(), "{name:?}");
    }
    assert_eq!(Name::new("a\x1b[2Jb").to_string(), "a\u{fffd}[2Jb");
}
