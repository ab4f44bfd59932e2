//! Reading, adding and writing lcov files.

use std::collections::BTreeMap;
use std::fmt::Write;

use fastrand::Rng;
use profmill_analyzer::Cause;
use profmill_analyzer::coverage::{LineCoverage, is_lcov};

fn read(text: &str) -> LineCoverage {
    LineCoverage::read(text.as_bytes()).unwrap()
}

fn written(coverage: &LineCoverage) -> String {
    let mut out = Vec::new();
    coverage.write(&mut out).unwrap();
    String::from_utf8(out).unwrap()
}

const CLEAN: &str = "SF:a.c\nFN:1,f\nFNDA:3,f\nFNF:1\nFNH:1\nDA:1,3\nDA:2,0\n\
    BRDA:1,0,0,3\nBRDA:1,0,1,0\nBRF:2\nBRH:1\nLF:2\nLH:1\nend_of_record\n";

#[test]
fn each_tools_dialect_gives_the_same() {
    for dialect in [
        CLEAN.to_owned(),
        format!("\u{feff}{}\r\n\r\n", CLEAN.replace('\n', " \r\n")),
        format!("# comment\nTN:unit\n{}", CLEAN.trim_end()),
        CLEAN.replace("FN:1,f", "VER:abc\nFN:1,2,f").replace("DA:1,3", "DA:1,3,AbC+\nDA:0,9"),
        CLEAN.replace("FN:1,f\nFNDA:3,f", "FNL:0,1,2\nFNA:0,3,f\nMCDC:1,2,t,1,0,a"),
        CLEAN.replace("1,0,0,3", "1,f0,g(a, b),3").replace("1,0,1,0", "1,e0,!g,0\nBRDA:1,U1,0,0"),
        CLEAN.replace("DA:2,0", "DA:2,18446744073709551613\nDA:2,-4").replace("LH:1", "LH:2"),
        CLEAN.replace("DA:1,3\nDA:2,0", "DA:2,0\nDA:1,2\nDA:1,1.0e0"),
    ] {
        assert!(is_lcov(dialect.as_bytes()));
        assert_eq!(written(&read(&dialect)), CLEAN, "{dialect}");
    }
    assert!(!is_lcov(b"main\n7\n1\n5\n"));
}

#[test]
fn a_torn_or_damaged_file_is_refused_with_its_line() {
    for (text, cause, message) in [
        (CLEAN.trim_end_matches("end_of_record\n"), Cause::Truncated, "inside the section of a.c"),
        ("SF:a.c\nDA:1,1\nSF:b.c\n", Cause::Truncated, "line 3: the section of a.c"),
        ("SF:a.c\nDA:1,x\nend_of_record", Cause::Damaged, "line 2: expected"),
        ("SF:a.c\nall tests passed\nend_of_record", Cause::Damaged, "line 2: expected"),
        ("DA:1,1\n", Cause::Damaged, "line 1: expected SF:"),
    ] {
        let error = LineCoverage::read(text.as_bytes()).unwrap_err();
        assert!(error.cause() == cause && error.to_string().contains(message), "{error}");
    }
}

#[test]
fn instantiations_are_one_function_and_an_uncalled_one_ends_before_lines_that_ran() {
    let text = "SF:a.cpp\nFN:1,_Z1fIiEvv\nFN:1,_Z1fIdEvv\nFN:4,a.c:g\nFN:4,b.c:g\nFNDA:2,_Z1fIiEvv\n\
        DA:1,2\nDA:4,0\nDA:7,2\nend_of_record\n";
    let functions = "FN:1,_Z1fIdEvv\nFN:4,6,a.c:g\nFNDA:2,_Z1fIdEvv\nFNDA:0,a.c:g\nFNF:2\nFNH:1\n";
    assert!(written(&read(text)).contains(functions));
}

#[test]
fn a_sum_is_that_of_each_line_in_any_order() {
    let mut random = Rng::with_seed(1);
    for _ in 0..200 {
        let mut expected = BTreeMap::new();
        let mut section = |_| {
            let file = random.u8(..2);
            let mut text = format!("SF:{file}.c\n");
            for _ in 0..random.u8(1..12) {
                let (line, count, other) = (random.u32(1..9), random.u64(..2), random.u8(..2));
                writeln!(text, "DA:{line},{count}\nBRDA:{line},0,{other},{count}").unwrap();
                writeln!(text, "FN:{line},_Z{line}{other}\nFNDA:{count},_Z{line}{other}").unwrap();
                *expected.entry((format!("{file}.c").into_bytes(), line)).or_default() += count;
            }
            text + "end_of_record\n"
        };
        let mut texts: Vec<String> = (0..4).map(&mut section).collect();
        let at_once = read(&texts.concat());
        random.shuffle(&mut texts);
        let mut sum = LineCoverage::default();
        texts.iter().for_each(|text| sum.add(read(&written(&read(text)))));
        assert_eq!(sum, at_once);
        let lines = sum.files().flat_map(|(path, file)| {
            file.lines().map(|(line, count)| ((path.to_vec(), line), count))
        });
        assert_eq!(lines.collect::<BTreeMap<_, u64>>(), expected);
    }
}
