//! Zip and tar archives.

use std::io::{Cursor, Write};

use profmill_analyzer::counters::indexed::IndexedVersion;
use profmill_analyzer::explore::{Encoding, Loaded, Loader};
use profmill_analyzer::{Cause, Fate, Flags, Profile};
use profmill_tests::raw_writer::Machine;
use profmill_tests::under_caps;
use proptest::prelude::*;
use zip::write::{SimpleFileOptions, ZipWriter};

use crate::limits::{deflated_name, with_names};
use crate::{function, gzip, merge, raw, to_indexed, zstd};

type Members<'a> = &'a [(&'a str, &'a [u8])];

pub fn tar(members: Members) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for &(path, bytes) in members {
        let mut header = tar::Header::new_gnu();
        header.set_size(bytes.len() as u64);
        archive.append_data(&mut header, path, bytes).unwrap();
    }
    archive.into_inner().unwrap()
}

pub fn zip(members: Members) -> Vec<u8> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for &(path, bytes) in members {
        archive.start_file(path, SimpleFileOptions::default()).unwrap();
        archive.write_all(bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

const PACKERS: [fn(Members) -> Vec<u8>; 4] =
    [zip, tar, |members| gzip(&tar(members)), |members| zstd(&tar(members))];

/// Loads one file, starting again as the page does if it spoils the merge.
fn load(bytes: &[u8]) -> Loaded {
    let mut loader = Loader::default();
    loader.add_bytes("ci", bytes);
    if loader.start_again() {
        loader.add_bytes("ci", bytes);
    }
    loader.finish().unwrap()
}

fn fates(loaded: &Loaded) -> Vec<(&str, Result<bool, Cause>)> {
    let fate = |fate: &Fate| match fate {
        Fate::Rejected(error) => Err(error.cause()),
        other => Ok(matches!(other, Fate::Merged(_))),
    };
    loaded.account.inputs.iter().map(|input| (&*input.path, fate(&input.fate))).collect()
}

fn text(loaded: &Loaded) -> Vec<u8> {
    loaded.download.write(Encoding { text: true, llvm: None }).unwrap()
}

fn run(count: u64) -> Vec<u8> {
    raw(1, &[function("main", &[count])])
}

#[test]
fn every_member_but_clutter_has_a_fate() {
    let (one, two) = (run(1), gzip(&run(2)));
    for pack in PACKERS {
        let loaded = load(&pack(&[
            ("a/one", &one),
            ("__MACOSX/a/._one", b"\0\x05\x16\x07"),
            ("two.gz", &two),
            ("app", b"\x7fELF"),
            ("killed", b""),
        ]));
        let expected = [
            ("ci/a/one", Ok(true)),
            ("ci/two.gz", Ok(true)),
            ("ci/app", Ok(false)),
            ("ci/killed", Ok(false)),
        ];
        assert_eq!(fates(&loaded), expected);
        assert_eq!(text(&loaded), text(&load(&run(3))));
    }
    assert_eq!(fates(&load(&zip(&[]))), [("ci", Ok(false))]);
}

#[test]
fn a_link_is_not_passed_over_in_silence() {
    let mut archive = tar::Builder::new(Vec::new());
    let mut header = tar::Header::new_gnu();
    header.set_entry_type(tar::EntryType::Link);
    header.set_size(0);
    archive.append_link(&mut header, "copy", "original").unwrap();
    let loaded = load(&archive.into_inner().unwrap());
    assert_eq!(fates(&loaded), [("ci/copy", Err(Cause::Unsupported))]);
}

#[test]
fn archives_nest_up_to_the_limit() {
    under_caps(|| {
        for pack in PACKERS {
            let nest = |depth| (0..depth).fold(run(1), |inner, _| pack(&[("x", &inner)]));
            assert_eq!(fates(&load(&nest(3))), [("ci/x/x/x", Ok(true))]);
            assert_eq!(fates(&load(&nest(4))), [("ci", Err(Cause::TooLarge))]);
        }
    });
}

#[test]
fn bombs_are_refused() {
    under_caps(|| {
        let mut padded = run(1);
        padded.resize(8 << 20, 0);
        let twice_deflated = zip(&[("inner", &zip(&[("padded", &padded)]))]);
        let long_name = tar(&[(&"n".repeat(2 << 20), &run(1))]);
        let gzipped_member = zip(&[("padded.gz", &gzip(&padded))]);
        let long_function = zip(&[("names", &with_names(&[deflated_name(8 << 20)]))]);
        assert_eq!(fates(&load(&long_function)), [("ci/names", Err(Cause::TooLarge))]);
        for bomb in [twice_deflated, long_name, gzipped_member] {
            assert_eq!(fates(&load(&bomb)), [("ci", Err(Cause::TooLarge))]);
        }
    });
}

#[test]
fn members_are_counted_across_archives() {
    under_caps(|| {
        let folders: Vec<String> = (0..10_000).map(|number| format!("{number}/")).collect();
        let inner = zip(&folders.iter().map(|folder| (&**folder, &[][..])).collect::<Vec<_>>());
        let loaded = load(&tar(&[("inner", &inner[..]); 100]));
        let (_, error) = loaded.account.rejected().next().unwrap();
        assert!(error.to_string().contains("limit of 1000000 members"), "{error}");
    });
}

#[test]
fn an_archive_answers_for_what_its_members_leave_in_memory() {
    under_caps(|| {
        // These take eight times their size in memory.
        let member = |name: &str| {
            let functions = vec![function(name, &[0; 50_000])];
            Machine::new(10).write(&Profile {
                functions,
                flags: Flags::SINGLE_BYTE,
                ..Profile::default()
            })
        };
        let archive = |members: &[Vec<u8>]| {
            gzip(&tar(&Vec::from_iter(members.iter().map(|member| ("m", &member[..])))))
        };
        let distinct = Vec::from_iter((0..50).map(|number| member(&format!("f{number}"))));
        assert_eq!(fates(&load(&archive(&distinct))), [("ci", Err(Cause::TooLarge))]);
    });
}

#[test]
fn many_runs_of_one_binary_are_no_bomb() {
    let run = raw(1, &[function("f", &vec![0; 100_000])]);
    let indexed = to_indexed(&merge(&[&run]).profile, IndexedVersion::OLDEST);
    for member in [run, indexed] {
        let archive = gzip(&tar(&[("run", &member[..]); 20]));
        assert!(archive.len() * 500 < member.len() * 20);
        assert_eq!(load(&archive).account.tally().merged, 20);
    }
}

#[test]
fn zstd_may_have_several_frames_and_ones_to_skip() {
    let (whole, skipped) = (run(3), b"\x50\x2a\x4d\x18\x02\0\0\0hi");
    let framed = [skipped, &zstd(&whole[..50])[..], skipped, &zstd(&whole[50..])].concat();
    assert_eq!(text(&load(&framed)), text(&load(&whole)));
    assert_eq!(fates(&load(&framed[..framed.len() - 2])), [("ci", Err(Cause::Truncated))]);
}

#[test]
fn the_zeros_that_tar_pads_a_pipe_with_are_no_damage() {
    for compress in [gzip, zstd] {
        let mut padded = compress(&tar(&[("one", &run(1))]));
        padded.resize(10_240, 0);
        assert_eq!(fates(&load(&padded)), [("ci/one", Ok(true))]);
        padded.extend(b"other bytes");
        assert_eq!(load(&padded).account.tally().merged, 0);
    }
}

#[test]
fn a_cut_archive_counts_whole_or_not_at_all() {
    let (one, two) = (run(1), run(2));
    for pack in PACKERS {
        let whole = pack(&[("one", &one), ("two", &two)]);
        for length in (1..whole.len()).step_by(4) {
            let loaded = load(&whole[..length]);
            let tally = loaded.account.tally();
            assert!(tally.merged == 2 || (tally.merged, tally.rejected) == (0, 1), "{length}");
        }
    }
}

proptest! {
    #![proptest_config(crate::generate::seeded(300))]

    /// A plain tar has no checksum of its contents, so it is not here.
    #[test]
    fn a_damaged_archive_gives_no_wrong_count(place: prop::sample::Index, bit in 0..8, packer in prop::sample::select(&[0usize, 2, 3][..])) {
        let members = [("one", &run(1)[..]), ("two", &run(2))];
        let mut archive = PACKERS[packer](&members);
        let place = place.index(archive.len());
        archive[place] ^= 1u8 << bit;
        let loaded = load(&archive);
        let counted: Vec<u128> = loaded.account.merged().map(|(_, counted)| counted.total).collect();
        prop_assert!([&[][..], &[1], &[2], &[1, 2]].contains(&&counted[..]), "{counted:?}");
        prop_assert!(counted.len() == 2 || loaded.account.tally().rejected > 0, "{:?}", fates(&loaded));
    }
}
