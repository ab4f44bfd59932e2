//! Bad input gets an error that names its cause, and text as people save it gets no error.

use profmill_analyzer::counters::indexed::{self, IndexedVersion};
use profmill_analyzer::{Cause, Fate, Flags, Merger, Name, Profile, SiteValue, Sites, Trace};
use profmill_tests::Sandbox;
use profmill_tests::raw_writer::Machine;

use crate::{function, gzip, merge, raw, to_indexed, to_text, with_word};

#[track_caller]
fn assert_refused(input: impl AsRef<[u8]>, cause: Cause, text: &str) {
    let Fate::Rejected(error) = Merger::default().add(input.as_ref(), 1) else {
        panic!("accepted")
    };
    assert!(error.cause() == cause && error.to_string().contains(text), "{error:?}");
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
        assert!(profmill_analyzer::read_samples(format!("{name}:1:1\n 1: 1\n").as_bytes()).is_ok());
    }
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
    assert_refused(with_word(indexed, 4, u64::MAX), Cause::Damaged, "out of order");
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
    // An indexed file would store this vtable's name as two.
    let split_name = format!("{:64}\n1\n1\n5\n1\n2\n1\n1\na\x01b:1\n", "f");
    assert_refused(split_name, Cause::Damaged, "line 9");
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
        clean.replace("größe", "\u{feff}größe"),
        format!("\n  {}", clean.replace('\n', "\n  ")),
        clean.trim_end().replace(":ir", ":IR"),
    ];
    for variant in variants {
        assert_eq!(merge(&[&variant]).profile, merge(&[clean]).profile, "{variant:?}");
    }
}

#[test]
fn a_name_that_text_would_misread_is_not_written() {
    let is_refused =
        |profile| profmill_analyzer::counters::text::write(&profile, &mut Vec::new()).is_err();
    let nowhere = ["#f", "a\nb", " f", "f ", "\u{feff}f", ""];
    for name in nowhere.into_iter().chain(["123", ":f", "$1", "$ 0x1"]) {
        let functions = vec![function(name, &[1])];
        assert!(is_refused(Profile { functions, ..Profile::default() }), "{name:?}");
    }
    for name in nowhere.map(Name::new) {
        let mut caller = function("caller", &[1]);
        let values = vec![SiteValue { site: 0, value: name.md5(), count: 1 }];
        caller.extras.get_or_insert_default().sites[0] = Sites { count: 1, values };
        let (functions, other_names) = (vec![caller], vec![name]);
        assert!(is_refused(Profile { functions, other_names, ..Profile::default() }));
    }
    assert!(is_refused(traced("a,b.c;f", 1)));
    assert_eq!(Name::new("a\x1b[2Jb").to_string(), "a\u{fffd}[2Jb");
}

#[test]
fn text_is_read_back_whatever_its_first_name() {
    for name in ["\x01init", "f\x14", "!<arch>", "\x1f"] {
        let profile = Profile { functions: vec![function(name, &[1])], ..Profile::default() };
        assert_eq!(merge(&[to_text(&profile)]).profile, profile);
    }
}

/// One function, and a trace that has it `times` times.
fn traced(name: &str, times: usize) -> Profile {
    let function = function(name, &[1]);
    let traces = vec![Trace { weight: 1, functions: vec![function.name.md5(); times] }];
    let (flags, functions) = (Flags::TEMPORAL, vec![function]);
    Profile { flags, functions, traces, traces_seen: 1, ..Profile::default() }
}

#[test]
fn an_empty_trace_does_not_swallow_the_next_line() {
    let file = profmill_analyzer::read(&to_text(&traced("f", 0)), Vec::new()).unwrap();
    assert_eq!(file.profile, traced("f", 0));
}

#[test]
fn a_large_indexed_file_is_streamed_as_it_is_read_whole() {
    let mut functions: Vec<_> = (0..5000).map(|n| function(&format!("f{n:04}"), &[n])).collect();
    functions[77].counters = vec![3; 100_000];
    let bytes = to_indexed(&Profile { functions, ..Profile::default() }, IndexedVersion::NEWEST);
    let stream = |bytes: &[u8]| indexed::read(bytes, bytes.len() as u64).map(|file| file.profile);
    assert_eq!(
        stream(&bytes),
        profmill_analyzer::read(&bytes, Vec::new()).map(|file| file.profile)
    );
    for length in [100, bytes.len() / 2, bytes.len() - 1] {
        assert_eq!(stream(&bytes[..length]).unwrap_err().cause(), Cause::Truncated);
    }
    assert_eq!(stream(&bytes.repeat(2)).unwrap_err().cause(), Cause::Damaged);

    let sandbox = Sandbox::default();
    sandbox.write("cut", &bytes[..bytes.len() / 2]);
    sandbox.fails("echo old > out; profmill show --all-functions cut -o out", &["cut: truncated"]);
    assert_eq!(sandbox.read("out"), b"old\n");
}
