//! Sample profiles.

use profmill_analyzer::samples::{self, SampleFormat, SampleMerge, Samples};
use profmill_analyzer::{Cause, Fate, Input, Merged, Merger, read_samples};
use profmill_tests::Sandbox;
use proptest::prelude::*;
use proptest::sample::{Index, select};

use crate::generate::seeded;

const FORMATS: [SampleFormat; 7] = [
    SampleFormat::Text,
    SampleFormat::Gcc1,
    SampleFormat::Gcc2,
    SampleFormat::Gcc3,
    SampleFormat::Binary,
    SampleFormat::ExtBinary,
    SampleFormat::CompressedExtBinary,
];

#[track_caller]
fn merge(inputs: &[impl AsRef<[u8]>]) -> SampleMerge {
    let merger = Merger::default();
    for input in inputs {
        let fate = merger.add(input.as_ref(), 1);
        assert!(matches!(fate, Fate::Merged(_)), "{fate:?}");
    }
    let mut merged = merger.finish().unwrap().into_one();
    merged.fold_clones();
    let Merged::Samples(merge) = merged else { panic!("not samples") };
    merge
}

fn encode(samples: &Samples, format: SampleFormat) -> Vec<u8> {
    let mut bytes = Vec::new();
    samples::write(samples, format, &mut bytes).unwrap();
    bytes
}

fn merged_text(inputs: &[impl AsRef<[u8]>]) -> String {
    String::from_utf8(encode(&merge(inputs).samples, SampleFormat::Text)).unwrap()
}

#[test]
fn clones_add_up_by_location_at_every_level() {
    let input = "f.isra.0:30:3\n 1: 10 g.constprop.0:4 g.constprop.1:5\n 2: h.isra.0:8\n  1: 8\n 2: h.isra.1:12\n  1: 12 g:1\n\
                 f:107:2\n 1: 100 g:1\n 5: f.part.0:7\n  6: 7\n\
                 f.part.0.cold:1000:50\n 6: 1000\n\
                 f._omp_fn.0:1:1\n 1: 1\n";
    let expected =
        "f:1137:5\n 1: 110 g:10\n 6: 1007\n 2: h:20\n  1: 20 g:1\nf._omp_fn.0:1:1\n 1: 1\n";
    assert_eq!(merged_text(&[input]), expected);
}

#[test]
fn text_as_people_save_it() {
    let clean = "größe:9:1\n 1: 4 f:3\n 2.1: g:5\n  1: 5\nmain:1:0\n 1: 1\n";
    for variant in [
        clean.replace('\n', "\r\n"),
        clean.replace('\n', " \t\n\n"),
        format!("\u{feff}{}", clean.replace("main", "\u{feff}# joined\nmain").trim_end()),
    ] {
        assert_eq!(merged_text(&[&variant]), clean, "{variant:?}");
    }
}

#[test]
fn contexts_metadata_and_odd_names_survive() {
    let input = "[main.llvm.1:3 @ f.llvm.2]:9:1\n 1.2: 9 ns::g(int, char):4 a.c:h:2\n 1.2: vtables _ZTV1A:4 \n !CFGChecksum: 77\n !Attributes: 2\n";
    assert_eq!(merged_text(&[input]), input.replace(".llvm.1", "").replace(".llvm.2", ""));
    assert!(samples::write(&merge(&[input]).samples, SampleFormat::Gcc2, &mut Vec::new()).is_err());
    let saved = format!("\u{feff}# saved\r\n\r\n{}", input.replace('\n', " \r\n"));
    assert_eq!(merged_text(&[saved]), merged_text(&[input]));
}

#[test]
fn of_two_checksums_the_hotter_is_kept() {
    let inputs = ["f:1:0\n 1: 1\n !CFGChecksum: 1\n", "f:5:0\n 2: 5\n !CFGChecksum: 2\n"];
    assert_eq!((merged_text(&inputs).as_str(), merge(&inputs).mismatches.len()), (inputs[1], 1));
    let merger = Merger::default();
    let add =
        |text: &str| Input { path: text.into(), weight: 1, fate: merger.add(text.as_bytes(), 1) };
    let added = ["g:1:0\n 1: 1\n", inputs[0], inputs[0]].map(add).into();
    let account = merger.finish().unwrap().account(added);
    let (input, error) = account.rejected().next().unwrap();
    assert!(
        input.path.starts_with('g') && error.to_string().contains("pseudo-probe samples"),
        "{error}"
    );
}

#[test]
fn static_namesakes_stay_apart_where_the_format_has_files() {
    let in_file = |name: &str, file: &str| {
        let (mut samples, _) = read_samples(format!("{name}:4:1\n 1: 4\n").as_bytes()).unwrap();
        samples.functions[0].symbol.file = Some(file.as_bytes().into());
        encode(&samples, SampleFormat::Gcc3)
    };
    let inputs =
        [in_file("f.lto_priv.0", "a.c"), in_file("f.lto_priv.1", "b.c"), in_file("f", "b.c")];
    let (samples, _) = read_samples(&encode(&merge(&inputs).samples, SampleFormat::Gcc3)).unwrap();
    assert_eq!(samples.functions.iter().map(|function| function.total).collect::<Vec<_>>(), [4, 8]);
    assert_eq!(merged_text(&inputs), "f:12:3\n 1: 12\n");
}

#[test]
fn bad_sample_input_names_its_cause() {
    let nested: String = (1..400).map(|depth| format!("{}1: f:1\n", " ".repeat(depth))).collect();
    for (input, cause, text) in [
        (format!("f:1:1\n{nested}").into_bytes(), Cause::TooLarge, "256 deep"),
        (" 1: 1\n".into(), Cause::Damaged, "line 1: expected one space"),
        ("f:1:1\n\t1: 1\n".into(), Cause::Damaged, "line 2: expected one space"),
        ("f:1:1\n 70000: 1\n".into(), Cause::Damaged, "line 2"),
        ("main\n1\n1\n1\n".into(), Cause::Incompatible, "not a sample profile"),
        ("main\n".into(), Cause::NotAProfile, "NAME:TOTAL:HEAD"),
        (crate::raw(1, &[]), Cause::Incompatible, "not a sample profile"),
        (b"adcg*22B\0\0\0\0".into(), Cause::NotAProfile, "gcov data"),
        (encode(&Samples::default(), SampleFormat::Gcc2).repeat(2), Cause::Damaged, "cat"),
    ] {
        let error = read_samples(&input).unwrap_err();
        assert!(error.cause() == cause && error.to_string().contains(text), "{error:?}");
    }
}

#[test]
fn the_command_keeps_the_inputs_format_unless_told() {
    let sandbox = Sandbox::default();
    sandbox.write("text", "f.isra.0:4:1\n 1.65537: 3\n 1.1: 1\n");
    sandbox.run("profmill merge --sample text -o out").says(&["1 function, samples, text"]);
    sandbox.run("profmill merge --sample --gcov-version 3 text -o v3; gzip v3; profmill merge -sample v3.gz -o out").says(&["AutoFDO v3"]);
    assert_eq!(
        sandbox.run("profmill merge --sample --text --weighted-input 2,out").stdout,
        "f:8:2\n 1.1: 8\n"
    );
    assert!(sandbox.run("profmill top --sample text").stdout.contains("= f.isra.0"));
    assert!(
        sandbox
            .run("profmill show --sample out")
            .stdout
            .starts_with("Function: f: 4, 1, 1 sampled lines\n")
    );
    sandbox.fails("profmill show --sample --covered text", &["--covered"]);
    sandbox.fails("profmill merge --instr out -o x", &["--sample"]);
}

/// A body at `depth` as text, and its total.
fn body(depth: usize) -> BoxedStrategy<(String, u64)> {
    let line = (0..3u8, 0..2u8, 0..50u64, prop::option::of(name())).prop_map(
        move |(line, block, count, target)| {
            let target = target.map(|name| format!(" {name}:{count}")).unwrap_or_default();
            (format!("{}{line}.{block}: {count}{target}\n", " ".repeat(depth)), count)
        },
    );
    let entry = if depth > 2 {
        line.boxed()
    } else {
        let call =
            (0..3u8, name(), body(depth + 1)).prop_map(move |(line, name, (text, total))| {
                (format!("{}{line}: {name}:{total}\n{text}", " ".repeat(depth)), total)
            });
        prop_oneof![line, call].boxed()
    };
    let entries = prop::collection::vec(entry, 0..4);
    entries
        .prop_map(|entries| {
            (
                entries.iter().map(|entry| entry.0.as_str()).collect(),
                entries.iter().map(|entry| entry.1).sum(),
            )
        })
        .boxed()
}

fn name() -> impl Strategy<Value = &'static str> {
    select(&["f", "f.part.0", "f.isra.0.cold", "main", "main.llvm.1", "g.__uniq.2"][..])
}

fn inputs() -> impl Strategy<Value = Vec<String>> {
    let function = (name(), 0..9u8, body(1))
        .prop_map(|(name, head, (text, total))| format!("{name}:{total}:{head}\n{text}"));
    prop::collection::vec(
        prop::collection::vec(function, 1..4).prop_map(|functions| functions.concat()),
        1..5,
    )
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn order_and_grouping_do_not_change_the_sum(inputs in inputs()) {
        let groups: Vec<String> = inputs.rchunks(2).map(merged_text).collect();
        prop_assert_eq!(merged_text(&groups), merged_text(&inputs));
    }

    #[test]
    fn every_format_reads_back_and_folding_loses_no_sample(inputs in inputs(), format in select(&FORMATS[..])) {
        let samples = merge(&inputs).samples;
        prop_assert_eq!(read_samples(&encode(&samples, format)).unwrap(), (samples.clone(), format));
        let total = |samples: &Samples| samples.functions.iter().map(|function| function.total).sum::<u64>();
        prop_assert_eq!(total(&samples), total(&read_samples(inputs.concat().as_bytes()).unwrap().0));
    }

    #[test]
    fn damage_gives_an_error_or_a_profile(inputs in inputs(), format in select(&FORMATS[..]), place: Index, byte: u8) {
        let mut file = encode(&merge(&inputs).samples, format);
        let place = place.index(file.len().min(600));
        let cut = read_samples(&file[..place]);
        // What is cut from a GCC file's trailer loses no sample.
        prop_assert!(format == SampleFormat::Text || place == 0 || cut.is_err() || cut.unwrap().0 == merge(&inputs).samples);
        file[place] = byte;
        if let Ok((samples, _)) = read_samples(&file) {
            samples::show(&samples, None, &mut Vec::new()).unwrap();
        }
    }
}

#[test]
fn a_name_that_text_would_misread_is_not_written() {
    let (samples, _) = read_samples(b"f:3:0\n 1: 1 g:1\n 1: vtables v:1\n 2: h:2\n").unwrap();
    type Place = fn(&mut samples::Body) -> &mut samples::Symbol;
    let places: [(Place, &[&str]); 4] = [
        (|body| &mut body.symbol, &["#f", "\u{feff}f"]),
        (|body| &mut body.targets[0].symbol, &["g:1 h"]),
        (|body| &mut body.vtables[0].symbol, &["g:1 h"]),
        (|body| &mut body.inlined[0].body.symbol, &["5 h", "vtables h"]),
    ];
    for (place, names) in places {
        for name in names.iter().chain(&["", "\tf", "a\nb"]) {
            let mut samples = samples.clone();
            place(&mut samples.functions[0]).name = name.as_bytes().into();
            assert!(
                samples::write(&samples, SampleFormat::Text, &mut Vec::new()).is_err(),
                "{name:?}"
            );
        }
    }
}

#[test]
fn text_is_read_back_whatever_its_first_names() {
    for start in ["\x01init:1:1\n", "f:1:1\n 1: 1 #g\x14:1\n", "!f :1:1\n 1: #g:1\n"] {
        let once = merged_text(&[format!("#{:64}\n{start}", "")]);
        assert!(once.ends_with(start), "{once:?}");
        assert_eq!(merged_text(&[&once]), once);
    }
}

#[test]
fn small_additions_to_a_large_function_are_all_summed() {
    let function = |lines: &[(u32, u64)]| {
        let total: u64 = lines.iter().map(|(_, count)| count).sum();
        let lines = lines.iter().map(|(line, count)| format!(" {line}: {count}\n"));
        format!("f:{total}:0\n{}", lines.collect::<String>())
    };
    let merger = Merger::default();
    let mut expected = Vec::from_iter((0..100).map(|line| (line, 1)));
    merger.add(function(&expected).as_bytes(), 1);
    for line in (0..100).rev().step_by(3) {
        merger.add(function(&[(line, 5)]).as_bytes(), 1);
        expected[line as usize].1 += 5;
    }
    let mut text = Vec::new();
    merger.finish().unwrap().into_one().usual_output().write(&mut text).unwrap();
    assert_eq!(String::from_utf8(text).unwrap(), function(&expected));
}

#[test]
fn extbinary_keeps_its_notes_and_other_formats_say_what_they_lose() {
    let sandbox = Sandbox::default();
    sandbox.write("text", "f.__uniq.1.llvm.2:4:1\n 1: 4 g:4\n");
    sandbox.write("symbols", "\u{feff}f\r\n# never ran\r\ncold\r\n");
    sandbox.run(
        "profmill merge text --use-md5 --compress-all-sections --gen-partial-profile --prof-sym-list symbols -o hashed
         profmill merge hashed hashed -o twice",
    );
    let (samples, format) = read_samples(&sandbox.read("twice")).unwrap();
    let notes = &samples.notes;
    assert!(notes.has_md5_names && notes.has_unique_suffixes && notes.is_partial);
    assert_eq!((format, notes.symbol_list.len()), (SampleFormat::CompressedExtBinary, 2));
    let folded = profmill_analyzer::Name::new("f.__uniq.1").md5().to_string();
    assert_eq!(
        (&*samples.functions[0].symbol.name, samples.functions[0].total),
        (folded.as_bytes(), 8)
    );
    assert!(sandbox.run("profmill show twice --function f.__uniq.1").stdout.contains(&folded));

    sandbox
        .run("profmill merge twice --text")
        .says(&["symbol list: left out", "MD5 names: left out"]);
    sandbox.fails("profmill merge twice --gcc -o out", &["MD5 names"]);
    sandbox.fails("profmill merge twice --binary -o out", &["MD5 names"]);
    sandbox.fails("profmill merge twice text -o out", &["cannot be added"]);
    sandbox.fails("cat twice twice | profmill merge - -o out", &["cat"]);
}

#[test]
fn a_function_may_be_named_as_an_lcov_file_starts() {
    for name in ["SF", "TN"] {
        let (samples, _) = read_samples(format!("{name}:12:1\n").as_bytes()).unwrap();
        let function = &samples.functions[0];
        assert_eq!((&*function.symbol.name, function.total), (name.as_bytes(), 12));
    }
}
