//! The rules of merging, case by case.

use profmill_analyzer::counters::indexed::IndexedVersion;
use profmill_analyzer::limits::MAX_COUNT;
use profmill_analyzer::{
    Conflict, CounterOptions, Fate, Flags, MergeOptions, Merger, Profile, TraceLimits, Uniform,
    ValueKind,
};
use profmill_tests::raw_writer::Machine;

use crate::{function, merge, raw, to_indexed, to_text};

fn counters(profile: &Profile) -> Vec<(String, Vec<u64>)> {
    profile
        .functions
        .iter()
        .map(|function| (function.name.to_string(), function.counters.clone()))
        .collect()
}

fn values(profile: &Profile, kind: ValueKind) -> Vec<(u64, u64)> {
    profile.functions[0].sites(kind).values.iter().map(|seen| (seen.value, seen.count)).collect()
}

fn with_site(kind: ValueKind, values: &[&str]) -> String {
    format!("f\n1\n1\n1\n1\n{}\n1\n{}\n{}\n", kind as usize, values.len(), values.join("\n"))
}

#[test]
fn one_build_id_with_two_layouts_is_added_by_name() {
    let filler: Vec<_> = (0..20).map(|n| function(&format!("filler{n:02}"), &[0])).collect();
    let run = |a: (&str, &[u64]), b: (&str, &[u64])| {
        raw(1, &[&filler[..], &[function(a.0, a.1), function(b.0, b.1)]].concat())
    };
    let runs = [
        run(("a", &[1]), ("b", &[10, 20])),
        run(("b", &[100, 200]), ("a", &[2])),
        run(("a", &[4]), ("c", &[5, 6])),
    ];
    let expected = [("a".into(), vec![7]), ("b".into(), vec![110, 220]), ("c".into(), vec![5, 6])];
    assert_eq!(counters(&merge(&runs).profile)[..3], expected);
}

#[test]
fn layouts_that_leave_the_cache_keep_their_counts() {
    let wide = vec![1; 8000];
    let runs: Vec<Vec<u8>> =
        (0..=255).map(|build| raw(build, &[function("shared", &wide)])).collect();
    let profile = merge(&[&runs[..], &runs[..], &runs[..]].concat()).profile;
    assert_eq!(profile.functions[0].counters, vec![3 * 256; 8000]);
    assert_eq!(profile.binary_ids.len(), 256);
}

#[test]
fn of_mismatched_records_the_one_that_ran_is_kept_and_then_the_longer() {
    let merged = merge(&["f\n1\n1\n9\ng\n1\n1\n9\n", "f\n1\n2\n1\n2\ng\n1\n2\n0\n0\n"]);
    assert_eq!(counters(&merged.profile), [("f".into(), vec![1, 2]), ("g".into(), vec![9])]);
    assert_eq!(
        merged.mismatches.iter().map(|mismatch| mismatch.conflict).collect::<Vec<_>>(),
        [Conflict::Counters; 2]
    );
}

#[test]
fn counters_still_add_up_when_bitmaps_differ() {
    let merged = merge(&["f\n1\n1\n1\n$1\n0x1\n", "f\n1\n1\n2\n$2\n0x2\n0x4\n", "f\n1\n1\n4\n"]);
    assert_eq!(merged.profile.functions[0].counters, [7]);
    assert_eq!(merged.profile.functions[0].extras().bitmap, [2, 4]);
    assert_eq!(merged.mismatches[0].conflict, Conflict::Bitmap);
}

#[test]
fn sums_stop_below_the_pseudo_count_markers() {
    let merger = Merger::default();
    merger.add(&raw(1, &[function("f", &[1 << 56, 1])]), 1 << 20);
    merger.add(b"hot\n1\n2\n18446744073709551615\n0\n", 5);
    merger.add(b"hot\n1\n2\n18446744073709551614\n0\n", 5);
    let merged = merger.finish().unwrap().into_one().into_counters().unwrap();
    assert_eq!(
        counters(&merged.profile),
        [("f".into(), vec![MAX_COUNT, 1 << 20]), ("hot".into(), vec![u64::MAX, 0])]
    );
    assert_eq!(merged.saturated.len(), 1);
}

#[test]
fn a_value_that_only_a_weighted_input_has_is_weighted() {
    let merger = Merger::default();
    merger.add(with_site(ValueKind::MemorySize, &["1:5"]).as_bytes(), 1);
    merger.add(with_site(ValueKind::MemorySize, &["2:1", "1:1", "2:2"]).as_bytes(), 10);
    assert_eq!(
        values(
            &merger.finish().unwrap().into_one().into_counters().unwrap().profile,
            ValueKind::MemorySize
        ),
        [(2, 30), (1, 15)]
    );
}

#[test]
fn uninstrumented_targets_pair_up_by_rank() {
    let site = |counts: &[u64]| {
        let lines: Vec<String> =
            counts.iter().map(|count| format!("** External Symbol **:{count}")).collect();
        with_site(ValueKind::CallTarget, &lines.iter().map(String::as_str).collect::<Vec<_>>())
    };
    let merged = merge(&[site(&[1, 100]), site(&[20, 3, 200])]);
    assert_eq!(values(&merged.profile, ValueKind::CallTarget), [(0, 300), (0, 21), (0, 3)]);
}

#[test]
fn sites_are_cut_to_255_values_only_when_written() {
    let common: Vec<String> = (1..=255).map(|size| format!("{size}:10")).collect();
    let mut inputs = vec![with_site(
        ValueKind::MemorySize,
        &common.iter().map(String::as_str).collect::<Vec<_>>(),
    )];
    inputs.extend(vec![with_site(ValueKind::MemorySize, &["999:4"]); 3]);
    let profile = merge(&inputs).profile;
    for written in [to_indexed(&profile, IndexedVersion::NEWEST), to_text(&profile)] {
        let values = values(&merge(&[written]).profile, ValueKind::MemorySize);
        assert_eq!((values.len(), values[0], values[254]), (255, (999, 12), (254, 10)));
    }
}

#[test]
fn uniform_counts_add_up_before_they_become_bits() {
    let run = |whole_wave: [u64; 3]| {
        let mut kernel = function("kernel", &[100; 3]);
        kernel.extras.get_or_insert_default().uniform =
            whole_wave.map(|whole_wave| Uniform { whole_wave, all: 100 }).to_vec();
        Machine::new(11).write(&Profile { functions: vec![kernel], ..Profile::default() })
    };
    let merged = merge(&[run([100, 100, 100]), run([80, 79, 100])]);
    assert_eq!(merged.version, IndexedVersion::NEWEST);
    let indexed = to_indexed(&merged.profile, merged.version);
    assert_eq!(merge(&[&indexed]).profile.functions[0].extras().uniformity(), [0b1111_1101]);
    assert_eq!(
        merge(&[indexed, run([100, 100, 0])]).profile.functions[0].extras().uniformity(),
        [0b1111_1001]
    );
}

#[test]
fn a_library_without_functions_goes_with_any_kind() {
    let program =
        Profile { flags: Flags::IR, functions: vec![function("main", &[1])], ..Profile::default() };
    let profile =
        merge(&[[raw(9, &[]), Machine::new(10).write(&program)].concat(), raw(8, &[])]).profile;
    assert_eq!(
        (profile.flags, profile.functions.len(), profile.binary_ids.len()),
        (Flags::IR, 1, 2)
    );
}

#[test]
fn the_sample_of_traces_ignores_order() {
    let sample = |order: &mut dyn Iterator<Item = u32>| {
        let merger = Merger::new(MergeOptions {
            counters: CounterOptions {
                traces: TraceLimits { traces: 5, length: 2 },
                ..Default::default()
            },
            ..MergeOptions::default()
        });
        order.for_each(|n| {
            drop(
                merger.add(
                    format!(":ir\n:temporal_prof_traces\n1\n1\n1\nf,g{},h\nf\n1\n1\n1\n", n % 20)
                        .as_bytes(),
                    1,
                ),
            )
        });
        merger.finish().unwrap().into_one().into_counters().unwrap().profile
    };
    let profile = sample(&mut (0..50));
    assert_eq!(
        (profile.traces.len(), profile.traces_seen, profile.traces[0].functions.len()),
        (5, 50, 2)
    );
    assert_eq!(profile, sample(&mut (0..50).rev()));
}

#[test]
fn the_version_follows_the_compiler() {
    let version = |raw_version, name, hashes: &[u64]| {
        let functions = hashes
            .iter()
            .map(|&hash| profmill_analyzer::Function { hash, ..function(name, &[1]) })
            .collect();
        let merged =
            merge(&[Machine::new(raw_version).write(&Profile { functions, ..Profile::default() })]);
        (merged.version.number(), merged.version_is_a_guess)
    };
    let (small, narrow, wide) =
        (0x0a_49_14_52_49_14_58, 0x0276_66ce_6016_fdf4, 0x1276_66ce_6016_fdf4);
    assert_eq!(
        [4, 5, 6, 7, 8, 9, 10, 11].map(|raw| version(raw, "f", &[small]).0),
        [7, 7, 7, 7, 7, 11, 12, 13]
    );
    assert_eq!(version(10, "f", &[narrow, wide]), (12, false));
    assert_eq!(version(10, "_RNvC1a1f", &[narrow]), (12, false));
    assert_eq!(version(10, "f", &[narrow]), (13, true));
    assert_eq!(version(10, "f", &[narrow, narrow + 1, narrow + 2]), (13, false));
}

#[test]
fn a_name_that_does_not_fit_its_hash_is_damage() {
    let merged = merge(&[raw(1, &[function("first_a", &[1]), function("first_b", &[2, 2])])]);
    let file = to_indexed(&merged.profile, merged.version);
    let name = file.windows(7).position(|bytes| bytes == b"first_b").unwrap();
    // The name becomes another's, then one of its own; and the hash before it changes.
    for (place, bits) in [(name + 6, b'a' ^ b'b'), (name, 1), (name - 17, 1)] {
        let mut damaged = file.clone();
        damaged[place] ^= bits;
        let merger = Merger::default();
        merger.add(&file, 1);
        let Fate::Rejected(error) = merger.add(&damaged, 1) else { panic!("it was merged") };
        assert!(error.to_string().contains("does not have the hash"), "{error}");
        assert_eq!(
            merger.finish().unwrap().into_one().into_counters().unwrap().profile,
            merged.profile
        );
    }
}
