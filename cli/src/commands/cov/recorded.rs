//! What the commands that work test by test have in common.

use std::collections::HashSet;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use profmill_analyzer::record::{Test, TestRecord, Verdict};
use profmill_analyzer::words::printable;
use regex::Regex;
use serde::Serialize;

use crate::io::messages::some_of;
use crate::io::output;
use crate::io::read::STDIO;

#[derive(clap::Args)]
#[group(skip)]
pub struct TestArgs {
    /// Take only the test of this name, or else the tests that this regular expression finds
    #[arg(long = "test", value_name = "PATTERN")]
    patterns: Vec<String>,
}

impl TestArgs {
    pub fn is_given(&self) -> bool {
        !self.patterns.is_empty()
    }

    /// Drops the tests of `record` that are not wanted. A pattern that finds none is an error.
    pub fn narrow(&self, record: &mut TestRecord) -> Result<()> {
        if !self.is_given() {
            return Ok(());
        }
        let names: Vec<&str> = record.tests().iter().map(|test| &*test.name).collect();
        let mut wanted: HashSet<&str> = HashSet::new();
        for pattern in &self.patterns {
            if let Some(name) = names.iter().find(|name| *name == pattern) {
                wanted.insert(name);
                continue;
            }
            let regex = Regex::new(pattern)
                .with_context(|| format!("--test {pattern}: no test has this name"))?;
            let mut found = names.iter().filter(|name| regex.is_match(name)).peekable();
            ensure!(
                found.peek().is_some(),
                "--test {pattern} finds none of the tests: {}",
                some_of(&names)
            );
            wanted.extend(found);
        }
        let wanted: HashSet<String> = wanted.into_iter().map(String::from).collect();
        record.retain_tests(|test| wanted.contains(&test.name));
        Ok(())
    }
}

#[derive(clap::Args)]
#[group(skip)]
pub struct ListArgs {
    /// Print JSON, with how each test ended
    #[arg(long)]
    json: bool,
}

impl ListArgs {
    pub fn print(&self, tests: &[&Test]) -> Result<()> {
        #[derive(Serialize)]
        struct TestRow<'a> {
            name: &'a str,
            verdict: Verdict,
        }
        if self.json {
            let rows: Vec<TestRow> =
                tests.iter().map(|it| TestRow { name: &it.name, verdict: it.verdict }).collect();
            return output::write_json(Path::new(STDIO), &serde_json::json!({ "tests": rows }));
        }
        output::write(Path::new(STDIO), |out| {
            tests.iter().try_for_each(|test| writeln!(out, "{}", printable(test.name.as_bytes())))
        })
    }
}
