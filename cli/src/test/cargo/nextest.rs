//! nextest's list of tests, and its language for choosing among them.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde::Deserialize;

use crate::test::suite::Choice;

/// One argument may have 128 KiB on Linux.
const TESTS_PER_FILTER: usize = 64;

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct List {
    rust_suites: BTreeMap<String, NextestBinary>,
}

#[derive(Deserialize)]
struct NextestBinary {
    #[serde(default)]
    testcases: BTreeMap<String, NextestCase>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct NextestCase {
    filter_match: FilterMatch,
}

#[derive(Deserialize)]
struct FilterMatch {
    status: String,
}

/// The tests that would run, by the output of `cargo nextest list --message-format=json`.
pub fn names(json: &[u8]) -> Result<Vec<String>> {
    // Macros that print come before it.
    let line = json.trim_ascii().rsplit(|&byte| byte == b'\n').next().unwrap_or_default();
    let list: List = serde_json::from_slice(line).context("cannot read nextest's list of tests")?;
    let names = list.rust_suites.iter().flat_map(|(label, binary)| {
        let cases =
            binary.testcases.iter().filter(|(_, case)| case.filter_match.status == "matches");
        cases.map(move |(test, _)| format!("{label} {test}"))
    });
    Ok(names.collect())
}

/// The values for `--filterset` that between them match the chosen tests of these binaries.
pub fn filters<'a>(choice: &Choice, labels: impl Iterator<Item = &'a String>) -> Vec<String> {
    let mut filters = Vec::new();
    for label in labels {
        let (binary, prefix) = (format!("binary_id(={})", escaped(label)), format!("{label} "));
        let own = choice.listed.iter().filter(|test| test.name.starts_with(&prefix));
        let (chosen, others): (Vec<_>, Vec<_>) =
            own.partition(|test| choice.chosen.contains(&test.name));
        if others.is_empty() && !chosen.is_empty() {
            filters.push(binary);
            continue;
        }
        for tests in chosen.chunks(TESTS_PER_FILTER) {
            let tests =
                tests.iter().map(|test| format!("test(={})", escaped(&test.name[prefix.len()..])));
            filters.push(format!("{binary} & ({})", tests.collect::<Vec<_>>().join("|")));
        }
    }
    filters
}

fn escaped(name: &str) -> String {
    let escape = |letter: char| match letter {
        '_' | ':' | '-' | '0'..='9' | 'a'..='z' | 'A'..='Z' => letter.to_string(),
        _ => letter.escape_unicode().to_string(),
    };
    name.chars().map(escape).collect()
}
