//! Random programs that log each line which they really run, and one set of totals in every output.

use std::collections::BTreeMap;

use fastrand::Rng;
use profmill_tests::Sandbox;

use super::{COVERAGE, counts, outline};

const FUNCTIONS: usize = 12;

/// Writes statements, each on a line of its own. A line with `RAN` logs itself.
struct Writer<'a> {
    random: &'a mut Rng,
    lines: Vec<String>,
    /// clang's own counts are wrong after an `if constexpr` that has a `return` in it.
    may_return: bool,
}

impl Writer<'_> {
    fn block(&mut self, depth: u8) {
        for _ in 0..self.random.u8(1..4) {
            let bit = 1 << self.random.u8(..4);
            match self.random.u8(..if depth == 0 { 1 } else { 9 }) {
                0 | 1 => self.lines.push("RAN;".into()),
                2 | 3 => self.nested(
                    depth,
                    &[
                        &format!("if (RAN && (x & {bit})) {{"),
                        "} else if (RAN && x > 9) {",
                        "} else {",
                        "}",
                    ],
                ),
                4 => {
                    self.nested(depth, &[&format!("for (int i = 0; i < (x & {bit}); i++) {{"), "}"])
                }
                5 => {
                    let before = std::mem::replace(&mut self.may_return, false);
                    self.nested(depth, &[&format!("if constexpr (N & {bit}) {{"), "} else {", "}"]);
                    self.may_return = before;
                }
                6 if self.may_return => {
                    self.nested(depth, &[&format!("if (x & {bit}) {{"), "return; }"])
                }
                7 => self.nested(depth, &[&format!("call(x & {bit}, [&] {{"), "});"]),
                _ => self.nested(depth, &["#ifdef SECOND", "#else", "#endif"]),
            }
        }
    }

    /// Puts a block between each two of `lines`.
    fn nested(&mut self, depth: u8, lines: &[&str]) {
        for (index, line) in lines.iter().enumerate() {
            if index > 0 {
                self.block(depth - 1);
            }
            self.lines.push((*line).into());
        }
    }
}

/// Three programs with the same `main` share a header of templates. One of them never runs.
fn write_programs(sandbox: &Sandbox, random: &mut Rng) {
    let head = "extern \"C\" int printf(const char *, ...);\n\
        #define RAN (printf(\"%s %d\\n\", __FILE_NAME__, __LINE__) > 0)\n\
        template <class F> void call(int when, F f) { if (when) f(); }";
    let mut writer = Writer { random, lines: vec![head.into()], may_return: true };
    for function in 0..FUNCTIONS {
        writer.nested(4, &[&format!("template <int N> static void f{function}(int x) {{"), "}"]);
    }
    sandbox.write("shared.h", writer.lines.join("\n") + "\n");
    for program in ["a", "b", "c"] {
        let call =
            |function| format!("f{function}<{}>(count * {});\n", random.u8(..16), random.u8(..16));
        let calls: String = (0..FUNCTIONS).chain(0..FUNCTIONS).map(call).collect();
        let source =
            format!("#include \"shared.h\"\nint main(int count, char **) {{\nRAN;\n{calls}}}\n");
        sandbox.write(&format!("{program}.cpp"), source);
    }
}

#[test]
fn each_line_has_the_count_that_its_program_logged() {
    for seed in 0..2 {
        let sandbox = Sandbox::default();
        write_programs(&sandbox, &mut Rng::with_seed(seed));
        let log = sandbox.run(&format!(
            "mkdir build; cxx='clang++-22 -std=c++17 -w {COVERAGE} -Wl,--build-id'
             $cxx a.cpp -o build/a; $cxx -DSECOND b.cpp -o build/b; $cxx c.cpp -o build/c
             export LLVM_PROFILE_FILE=runs/%p.profraw; build/a; build/b; build/b 1"
        ));
        let mut logged: BTreeMap<(String, u32), u64> = BTreeMap::new();
        for (file, line) in log.stdout.lines().filter_map(|line| line.split_once(' ')) {
            *logged.entry((file.into(), line.parse().unwrap())).or_default() += 1;
        }
        let report = sandbox.run("profmill cov report build runs -o a.info -o a.json -o a.xml -o sonar=s.xml -o a.md -o site/");
        assert_eq!(report.stderr.lines().count(), 1, "{}", report.stderr);
        let reported = counts(&String::from_utf8(sandbox.read("a.info")).unwrap());
        let (mut ran, mut missed) = (0, 0);
        for file in ["a.cpp", "b.cpp", "c.cpp", "shared.h"] {
            let source = String::from_utf8(sandbox.read(file)).unwrap();
            for (number, text) in (1..).zip(source.lines()) {
                let place = (file.to_owned(), number);
                let [logged, reported] = [&logged, &reported].map(|all| all.get(&place).copied());
                match text {
                    // No instantiation may have the line at all.
                    "RAN;" => assert_eq!(
                        reported.unwrap_or(0),
                        logged.unwrap_or(0),
                        "seed {seed}: {place:?}"
                    ),
                    _ if text.contains("(RAN &&") => {
                        assert_eq!(reported > Some(0), logged.is_some(), "seed {seed}: {place:?}")
                    }
                    _ => continue,
                }
                ran += usize::from(reported > Some(0));
                missed += usize::from(reported == Some(0));
            }
        }
        assert!(ran > 50 && missed > 50, "{ran} and {missed}");
        assert_outputs_agree(&sandbox, &report.stdout);
    }
}

fn assert_outputs_agree(sandbox: &Sandbox, table: &str) {
    let text = |name: &str| String::from_utf8(sandbox.read(name)).unwrap();
    let (lcov, json) = (text("a.info"), sandbox.json("a.json"));
    let entries =
        |tag: &str| Vec::from_iter(lcov.lines().filter_map(|line| line.strip_prefix(tag)));
    let stated =
        |tag: &str| entries(tag).iter().map(|sum| sum.parse::<usize>().unwrap()).sum::<usize>();
    for (measure, tag, sums) in
        [("lines", "DA:", "L"), ("branches", "BRDA:", "BR"), ("functions", "FNDA:", "FN")]
    {
        let is_hit = |entry: &&&str| match tag {
            "FNDA:" => !entry.starts_with("0,"),
            _ => !entry.ends_with(",0") && !entry.ends_with(",-"),
        };
        let (covered, count) = (entries(tag).iter().filter(is_hit).count(), entries(tag).len());
        assert_eq!((stated(&format!("{sums}H:")), stated(&format!("{sums}F:"))), (covered, count));
        let totals = &json["data"][0]["totals"][measure];
        assert_eq!((&totals["covered"], &totals["count"]), (&covered.into(), &count.into()));
        assert!(text("site/index.html").contains(&format!("<small>{covered}/{count}</small>")));
        assert!(text("a.md").contains(&format!("({covered}/{count})")));
        let xml = format!("{measure}-covered=\"{covered}\" {measure}-valid=\"{count}\"");
        assert!(measure == "functions" || text("a.xml").contains(&xml));
        let gate = format!("profmill cov report build runs --fail-under-{measure} 100");
        sandbox.fails(&gate, &[&format!("only {covered} of {count} ")]);
        if measure == "lines" {
            assert!(
                table.lines().last().unwrap().contains(&format!(" {covered}/{count} ")),
                "{table}"
            );
            let shown = sandbox.run("find site -name '*.html' -exec cat {} +").stdout;
            let missed = [
                shown.matches("class=\"line miss\" id=").count(),
                text("s.xml").matches("covered=\"false\"").count(),
            ];
            assert_eq!(missed, [count - covered; 2]);
        }
    }
    assert_eq!(sandbox.run("profmill cov export a.info --format lcov").stdout, lcov);
}

#[test]
fn a_count_below_zero_is_not_covered_under_either_name() {
    let sandbox = super::sources();
    sandbox.write("race.c", "int sink;\nvoid f(int x) {\n  if (x >= 0)\n    sink = 1;\n  else\n    sink = 2;\n}\nint main(void) { f(1); }\n");
    // Racing threads lost three of the increments at the entry.
    sandbox.run(&format!(
        r"clang-22 {COVERAGE} race.c -o race; ./race
          profmill merge default.profraw --text -o - | perl -0pe 's/(^f\n(?:.*\n){{5}})\d+\n\d+/${{1}}1000\n1003/m' > raced.proftext"
    ));
    for command in ["profmill cov", "as/llvm-cov"] {
        let arguments = "export --format lcov race raced.proftext --fail-under-lines 100";
        let outcome = sandbox.fails(
            &format!("{command} {arguments}"),
            &["below zero", "-fprofile-update=atomic", "\n  f\n"],
        );
        assert!(outcome.stdout.contains("DA:6,0\n") && outcome.stdout.contains("BRDA:3,0,1,0\n"));
    }
}

#[test]
fn a_file_is_one_file_by_any_path_and_ends_at_its_last_line() {
    let sandbox = Sandbox::default();
    sandbox.write("src/h.h", "inline int pick(int x) {\n  if (x)\n    return 1;\n  return 2;\n}\n");
    sandbox.write("src/a.cpp", "#include \"h.h\"\nint a() { return pick(1); }\n");
    sandbox.write("rows.inc", "#define ROW NOTE\nROW(1)\n");
    sandbox.write("main.cpp", "#include <lib/h.h>\n#define NOTE(x);\nint a();\nint main() {\n#include \"rows.inc\"\n  return pick(0) + a() - 3; }\n");
    sandbox.run(&format!(
        "mkdir inc; ln -s ../src inc/lib; clang++-22 {COVERAGE} -Iinc main.cpp src/a.cpp -o a; ./a"
    ));
    assert_eq!(
        outline(&sandbox, "a default.profraw"),
        "main.cpp 2 4 5 6 rows.inc 1 2 src/a.cpp 2 src/h.h 1 2 3 4 5"
    );
    let lcov =
        sandbox.run("profmill cov export a default.profraw inc/lib/h.h --format lcov").stdout;
    assert!(lcov.contains("FNF:1\nFNH:1\nDA:1,2\n"), "{lcov}");
}

/// genhtml 2 refuses a line that ran with no side of a branch taken, and the reverse.
#[test]
fn a_line_with_conditions_ran_exactly_if_one_of_them_went_some_way() {
    let sandbox = Sandbox::default();
    let source = "int main(int n, char **v) {\n  switch (n) {\n  case 5: n++;\n  case 1: n--; }\n  if (!n\n      || n > 3) {\n    n++;\n  } else if (n > 7) {\n    n--; }\n  return 0; }\n";
    sandbox.write("a.c", source);
    sandbox.run(&format!("clang-22 {COVERAGE} a.c -o a; ./a"));
    assert_eq!(outline(&sandbox, "a default.profraw"), "a.c 1 2 !3 4 5 !6 7 !8 !9 10");
    let lcov = sandbox.run("profmill cov export a default.profraw --format lcov").stdout;
    let taken = lcov.lines().filter(|it| !it.ends_with(",-") && !it.ends_with(",0"));
    let mut lines =
        Vec::from_iter(taken.filter_map(|it| it.strip_prefix("BRDA:")?.split(',').next()));
    lines.dedup();
    assert_eq!(lines, ["2", "4", "5"], "{lcov}");
}
