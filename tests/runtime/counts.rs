//! What a reader finds in raw profiles.

use std::collections::BTreeMap;
use std::path::Path;

use crate::program::succeed;
use crate::tools;

const KEEP_VTABLES: &str = "--keep-vtable-symbols";

#[derive(Debug, Default, PartialEq)]
pub struct Counts {
    /// The lines that say how the program was instrumented.
    pub kind: Vec<String>,
    /// Each function's hash, its number of counters, its counters, and all that follows them.
    pub functions: BTreeMap<String, Vec<String>>,
}

impl Counts {
    /// Merges a file or a folder with `llvm-profdata` and with `profmill`, which must agree and
    /// have nothing to complain of.
    pub fn read(llvm: u32, path: &Path) -> Self {
        Self::read_with(llvm, path, &[])
    }

    pub fn read_with(llvm: u32, path: &Path, options: &[&str]) -> Self {
        let ours = Self::read_with_profmill(path, options);
        // No llvm-profdata 23 is packaged.
        if llvm == 23 {
            return ours;
        }
        let mut merge = tools::profdata(llvm);
        // With more threads, it loses the names of vtables.
        merge.args(["merge", "-j=1", "--text", "-o", "-"]).args(options).arg(path);
        let theirs = Self::parse(&succeed(merge.args((llvm >= 19).then_some(KEEP_VTABLES))));
        ours.assert_equals(&theirs, "profmill and llvm-profdata");
        theirs
    }

    pub fn read_with_profmill(path: &Path, options: &[&str]) -> Self {
        let mut merge = tools::profmill();
        merge.args(["merge", "--quiet", "--text", KEEP_VTABLES, "-o", "-"]).args(options);
        Self::parse(&succeed(merge.arg(path)))
    }

    fn parse(text: &str) -> Self {
        let mut counts = Self::default();
        for paragraph in text.split("\n\n") {
            let lines = paragraph.lines().filter(|line| !line.starts_with('#')).map(String::from);
            let (kind, lines): (Vec<_>, Vec<_>) = lines.partition(|line| line.starts_with(':'));
            counts.kind.extend(kind);
            if let Some((name, rest)) = lines.split_first() {
                counts.functions.insert(name.clone(), with_tidy_sites(rest));
            }
        }
        // To profmill, a file with nothing but an unfinished write is empty, and so of no kind.
        if counts.functions.is_empty() {
            counts.kind.clear();
        }
        counts
    }

    /// Names the first function that differs, which `assert_eq` would bury.
    #[track_caller]
    pub fn assert_equals(&self, expected: &Self, case: &str) {
        for name in self.functions.keys().chain(expected.functions.keys()) {
            assert_eq!(self.functions.get(name), expected.functions.get(name), "{case}: {name}");
        }
        assert_eq!(self.kind, expected.kind, "{case}");
    }

    /// The first counter of a function, or zero if there is no such function.
    pub fn of(&self, function: &str) -> u64 {
        self.functions.get(function).map_or(0, |lines| lines[2].parse().unwrap())
    }

    /// The values at a function's sites, each as `VALUE:COUNT`.
    pub fn values(&self, function: &str) -> Vec<&str> {
        let lines = self.functions.get(function).into_iter().flatten();
        lines.map(String::as_str).filter(|line| line.contains(':')).collect()
    }

    /// How often the driver swept its wide functions. Each count and value must agree on that.
    pub fn sweeps(&self) -> u64 {
        let (sweeps, has_values) = (self.of("wide0000"), self.kind.contains(&":ir".into()));
        for name in (0..2000).map(|number| format!("wide{number:04}")) {
            let calls: u64 = self.values(&name).into_iter().map(count_of).sum();
            assert_eq!(
                (self.of(&name), calls),
                (sweeps, if has_values { sweeps } else { 0 }),
                "{name}"
            );
        }
        sweeps
    }
}

fn count_of(value: &str) -> u64 {
    value.rsplit(':').next().unwrap().parse().unwrap()
}

/// Sorts each site's values, and sums those without a name, which nothing tells apart.
fn with_tidy_sites(lines: &[String]) -> Vec<String> {
    const UNNAMED: &str = "** External Symbol **";
    let mut tidy = Vec::new();
    for chunk in lines.chunk_by(|_, next| next.contains(':')) {
        let (unnamed, mut values): (Vec<_>, Vec<_>) =
            chunk[1..].iter().cloned().partition(|value| value.starts_with(UNNAMED));
        let sum = unnamed.iter().map(|value| count_of(value)).reduce(|sum, count| sum + count);
        values.extend(sum.map(|sum| format!("{UNNAMED}:{sum}")));
        values.sort();
        // The line before a site's values says how many there are.
        tidy.push(if values.is_empty() { chunk[0].clone() } else { values.len().to_string() });
        tidy.extend(values);
    }
    tidy
}
