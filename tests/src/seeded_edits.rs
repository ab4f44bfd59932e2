//! Checks `profmill test --changed` against whole runs, after random one-line edits.
//!
//! Each edit is made to the unedited project, beside the record of that. `--changed` runs first, and
//! then every test. Which tests failed is read from what nextest or ctest printed.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use fastrand::Rng;

/// The first of each pair becomes the second.
const SWAPS: [(&str, &str); 20] = [
    (" + ", " - "),
    (" - ", " + "),
    (" * ", " + "),
    (" / ", " * "),
    (" == ", " != "),
    (" != ", " == "),
    (" < ", " <= "),
    (" > ", " >= "),
    (" <= ", " < "),
    (" >= ", " > "),
    (" && ", " || "),
    (" || ", " && "),
    (" += ", " -= "),
    ("true", "false"),
    ("false", "true"),
    ("u8", "u16"),
    ("(!", "("),
    ("if !", "if "),
    ("(\"", "(\"x"),
    (";", ";\n"),
];

/// A project whose tests pass, and the way to test it.
pub struct Subject<'a> {
    /// Gives the shell command for a script, in the project's folder and with `profmill` on the `PATH`.
    pub shell: &'a dyn Fn(&str) -> Command,
    /// The options for `profmill test`.
    pub options: &'a str,
    /// The folder of records, from the project's.
    pub records: &'a str,
    /// The files to edit.
    pub sources: Vec<PathBuf>,
}

pub struct Edit {
    pub file: PathBuf,
    pub line: usize,
    pub text: String,
}

/// What one edit led to.
pub struct Trial {
    pub selected: BTreeSet<String>,
    /// In the whole run.
    pub failed: BTreeSet<String>,
    /// The lcov of `--changed`, and that of the whole run.
    pub reports: [String; 2],
}

impl Subject<'_> {
    /// Records the unedited project, and returns how many tests it has. It comes first.
    pub fn record(&self) -> usize {
        let Self { options, records, .. } = self;
        let script = format!(
            "profmill test {options} >&2 && rm -rf {records}.kept && cp -al {records} {records}.kept &&
             profmill test {options} --list"
        );
        self.run(&script).unwrap_or_else(|output| panic!("{output}")).lines().count()
    }

    /// A change to one line that is not a comment. It may not compile.
    pub fn random_edit(&self, random: &mut Rng) -> Edit {
        let texts: Vec<String> = self.sources.iter().map(|file| read(file)).collect();
        let lines = self.sources.iter().zip(&texts).flat_map(|(file, text)| {
            text.lines().enumerate().map(move |(index, line)| (file, index + 1, line))
        });
        let is_code =
            |line: &str| !["//", "/*", "* "].iter().any(|it| line.trim_start().starts_with(it));
        let lines: Vec<_> = lines.filter(|(.., line)| is_code(line)).collect();
        loop {
            let (file, line, old) = lines[random.usize(..lines.len())];
            let swaps = SWAPS.iter().filter(|(from, _)| old.contains(from));
            let mut edits: Vec<String> =
                swaps.map(|(from, to)| old.replacen(from, to, 1)).collect();
            edits.extend(with_other_number(old));
            // Most lines can take a line break, which changes nothing but the places of the rest.
            let only_moves = edits.len() == 1 && edits[0].contains('\n');
            if let Some(text) = random.choice(edits).filter(|_| !only_moves || random.u8(..8) == 0)
            {
                return Edit { file: file.clone(), line, text };
            }
        }
    }

    /// Calls `work` while the project has `edit` and the record is of the project without it.
    pub fn with_edit<T>(&self, edit: &Edit, work: impl FnOnce() -> T) -> T {
        let Self { records, .. } = self;
        self.run(&format!("rm -rf {records} && cp -al {records}.kept {records}")).expect("a copy");
        let old = read(&edit.file);
        let mut lines: Vec<&str> = old.split('\n').collect();
        lines[edit.line - 1] = &edit.text;
        fs::write(&edit.file, lines.join("\n")).expect("a writable project");
        let result = work();
        fs::write(&edit.file, old).expect("a writable project");
        result
    }

    /// `None` if the edit does not compile.
    pub fn try_edit(&self, edit: &Edit) -> Option<Trial> {
        let Self { options, records, .. } = self;
        self.with_edit(edit, || {
            let selected = self.run(&format!("profmill test {options} --changed --list")).ok()?;
            let [(changed, _), (whole, output)] = ["--changed", ""].map(|scope| {
                // An edit may make a loop endless.
                let script = format!(
                    "rm -f {records}.info; ulimit -t 20 -v 8000000
                     profmill test {options} {scope} -o {records}.info 2>&1"
                );
                let output = self.run(&script).unwrap_or_else(|output| output);
                let report = self.run(&format!("cat {records}.info"));
                (report.unwrap_or_else(|_| panic!("no report:\n{output}")), output)
            });
            let selected = selected.lines().map(String::from).collect();
            Some(Trial { selected, failed: failures(&output), reports: [changed, whole] })
        })
    }

    /// Its stdout, or all that it printed if it failed.
    fn run(&self, script: &str) -> Result<String, String> {
        let output =
            (self.shell)(script).env("CARGO_TERM_COLOR", "never").output().expect("bash runs");
        let [stdout, stderr] =
            [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
        if output.status.success() { Ok(stdout.into()) } else { Err(format!("{stdout}{stderr}")) }
    }
}

impl Trial {
    /// The tests that failed in the whole run and were not selected.
    pub fn missed(&self) -> Vec<&String> {
        self.failed.difference(&self.selected).collect()
    }
}

impl std::fmt::Display for Edit {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            formatter,
            "{}:{}: {}",
            self.file.display(),
            self.line,
            self.text.trim_start().escape_debug()
        )
    }
}

fn read(file: &Path) -> String {
    fs::read_to_string(file).unwrap_or_else(|error| panic!("{}: {error}", file.display()))
}

/// `line` with the first digit that starts a number changed.
fn with_other_number(line: &str) -> Option<String> {
    let starts = |pair: &[u8]| b" ([".contains(&pair[0]) && pair[1].is_ascii_digit();
    let at = line.as_bytes().windows(2).position(starts)? + 1;
    let digit = line.as_bytes()[at] - b'0';
    Some(format!("{}{}{}", &line[..at], digit % 9 + 1, &line[at + 1..]))
}

/// The tests that nextest, rustdoc or ctest says have failed.
fn failures(output: &str) -> BTreeSet<String> {
    let of_nextest =
        output.split("\n     Summary [").skip(1).flat_map(str::lines).filter_map(|line| {
            let (status, rest) = line.trim_start().split_once(" [")?;
            let name = rest.split_once(") ")?.1;
            status.bytes().all(|letter| letter.is_ascii_uppercase()).then_some(name)
        });
    let of_ctest = output.split("The following tests FAILED:").skip(1).flat_map(str::lines);
    let of_ctest = of_ctest.filter_map(|line| {
        Some(line.strip_prefix('\t')?.split_once(" - ")?.1.rsplit_once(" (")?.0)
    });
    let of_rustdoc = output.contains("error: doctest failed").then_some("doc tests");
    of_nextest.chain(of_ctest).chain(of_rustdoc).map(String::from).collect()
}
