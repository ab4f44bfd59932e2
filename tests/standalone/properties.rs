use profmill_analyzer::counters::indexed::IndexedVersion;
use profmill_analyzer::{
    Fate, Flags, Merger, Output, OverlapOptions, Profile, ShowJson, ShowOptions, Sites, read,
};
use profmill_tests::comparable;
use proptest::prelude::*;
use proptest::sample::Index;

use crate::generate::{self, files, machine, profile, seeded};
use crate::{gzip, merge, to_indexed, to_text};

fn merged_bytes(files: &[Vec<u8>]) -> Vec<u8> {
    to_indexed(&merge(files).profile, IndexedVersion::NEWEST)
}

/// What is left of `profile` in a format without room for bitmaps or for vtables.
fn reduced(mut profile: Profile, bitmaps: bool, vtables: bool) -> Profile {
    for function in &mut profile.functions {
        let mut extras = function.extras().clone();
        extras.bitmap.retain(|_| bitmaps);
        if !vtables {
            extras.sites[2] = Sites::default();
        }
        function.extras = extras.boxed();
    }
    profile
}

/// Each format of one profile.
fn encodings(profile: &Profile, raw: Vec<u8>) -> [Vec<u8>; 5] {
    let merged = merge(&[&raw]).profile;
    let indexed = |llvm| to_indexed(&merged, IndexedVersion::for_llvm(llvm).unwrap());
    [
        gzip(&raw),
        indexed(if profile.flags.has(Flags::IR) { 23 } else { 18 }),
        indexed(14),
        to_text(&merged),
        raw,
    ]
}

/// Checks that `bad` either counts whole or leaves no trace beside `good`, and that no report panics.
fn assert_whole_or_nothing(good: &[u8], bad: &[u8]) -> Fate {
    let merger = Merger::default();
    merger.add(good, 1);
    let fate = merger.add(bad, 1);
    merger.add(good, 1);
    let merged = merger.finish().unwrap().into_one().into_counters().unwrap();
    let bytes = to_indexed(&merged.profile, merged.version);
    match (&fate, read(bad, Vec::new())) {
        (Fate::Merged(counted), file) => {
            let file = file.unwrap();
            assert_eq!(
                counted.total,
                file.profile.functions.iter().map(|function| function.total()).sum()
            );
            let all = true;
            let options = ShowOptions {
                all_functions: all,
                counts: all,
                ic_targets: all,
                memop_sizes: all,
                show_vtables: all,
                detailed_summary: all,
                temporal_profile_traces: all,
                ..ShowOptions::default()
            };
            profmill_analyzer::show(&file, &options, &mut Vec::new()).unwrap();
            serde_json::to_vec(&ShowJson::new(&file, &options)).unwrap();
            profmill_analyzer::overlap(
                ("", &file.profile),
                ("", &merged.profile),
                &OverlapOptions::default(),
                &mut Vec::new(),
            )
            .unwrap();
            read(&bytes, Vec::new()).unwrap();
        }
        _ => {
            let alone = merge(&[good, good]);
            assert_eq!(bytes, to_indexed(&alone.profile, alone.version));
        }
    }
    fate
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn order_does_not_change_the_result((files, shuffled) in files().prop_flat_map(|files| (Just(files.clone()), Just(files).prop_shuffle()))) {
        let (first, second) = (merge(&files), merge(&shuffled));
        prop_assert_eq!((first.profile, first.version, first.mismatches), (second.profile, second.version, second.mismatches));
    }

    #[test]
    fn grouping_does_not_change_the_bytes(files in files(), size in 1..4usize) {
        let groups: Vec<Vec<u8>> = files.chunks(size).map(merged_bytes).collect();
        prop_assert_eq!(merged_bytes(&groups), merged_bytes(&files));
    }

    #[test]
    fn threads_do_not_change_the_bytes(files in files(), threads in 2..5usize) {
        let merger = Merger::default();
        std::thread::scope(|scope| {
            for _ in 0..threads {
                scope.spawn(|| files.iter().for_each(|file| drop(merger.add(file, 1))));
            }
        });
        let merged = merger.finish().unwrap().into_one().into_counters().unwrap();
        prop_assert_eq!(to_indexed(&merged.profile, IndexedVersion::NEWEST), merged_bytes(&vec![files; threads].concat()));
    }

    #[test]
    fn a_weight_counts_as_that_many_copies(files in files(), weight in 1..4usize) {
        let merger = Merger::default();
        files.iter().for_each(|file| drop(merger.add(file, weight as u64)));
        let weighted = merger.finish().unwrap().into_one().into_counters().unwrap().profile;
        prop_assert_eq!(comparable(weighted), comparable(merge(&vec![files; weight].concat()).profile));
    }

    #[test]
    fn every_raw_version_and_target_reads_back(profile in profile(), machine in machine(4..=11)) {
        let profile = if machine.version == 11 { generate::with_uniform_counters(profile) } else { profile };
        let file = read(&machine.write(&profile), Vec::new()).unwrap();
        let expected = reduced(profile, machine.version >= 9, machine.version >= 10);
        prop_assert_eq!((file.version, file.profile.flags), (machine.version, expected.flags));
        prop_assert_eq!(file.profile.functions, expected.functions);
        prop_assert_eq!(file.profile.binary_ids.len(), usize::from(machine.version >= 6));
    }

    #[test]
    fn every_indexed_version_reads_back(files in files(), llvm in IndexedVersion::LLVM_RELEASES) {
        let (profile, version) = (merge(&files).profile, IndexedVersion::for_llvm(llvm).unwrap());
        let again = merge(&[to_indexed(&profile, version)]);
        prop_assert_eq!(again.version, version);
        prop_assert_eq!(Output::Indexed { profile: &profile, version, is_a_guess: false }.losses().is_empty(), (&again.profile.functions, &again.profile.traces) == (&profile.functions, &profile.traces));
        if llvm >= 19 {
            prop_assert_eq!(again.profile, profile);
        } else {
            prop_assert_eq!(again.profile.functions, reduced(profile, llvm >= 18, false).functions);
        }
    }

    #[test]
    fn text_reads_back(files in files()) {
        let profile = merge(&files).profile;
        let again = merge(&[to_text(&profile)]).profile;
        prop_assert_eq!((again.flags, again.functions, again.traces), (profile.flags, profile.functions, profile.traces));
    }
}

proptest! {
    #![proptest_config(seeded(6))]

    #[test]
    fn a_file_cut_anywhere_counts_whole_or_not_at_all(profile in profile(), machine in machine(4..=11)) {
        let raw = machine.write(&profile);
        for file in encodings(&profile, raw.clone()) {
            let is_text = read(&file, Vec::new()).unwrap().version == 0;
            for size in 1..file.len() {
                let fate = assert_whole_or_nothing(&raw, &file[..size]);
                // Text cut between two functions, or inside its last number, is still a profile.
                prop_assert!(is_text || matches!(fate, Fate::Rejected(_)), "{size} of {} bytes", file.len());
            }
        }
    }
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn a_file_damaged_anywhere_counts_whole_or_not_at_all(
        profile in profile(),
        machine in machine(4..=11),
        damage in prop::collection::vec((any::<Index>(), prop_oneof![Just(0), Just(255), any::<u8>()], 1..9usize), 20),
    ) {
        let raw = machine.write(&profile);
        for file in encodings(&profile, raw.clone()) {
            for (place, byte, size) in &damage {
                let mut bad = file.clone();
                bad.iter_mut().skip(place.index(file.len())).take(*size).for_each(|slot| *slot = *byte);
                assert_whole_or_nothing(&raw, &bad);
            }
        }
    }
}
