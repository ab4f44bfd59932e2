//! The file of `--name-allowlist`. LLVM defines its format in `llvm/lib/Support/SpecialCaseList.cpp`,
//! and its patterns in `llvm/include/llvm/Support/GlobPattern.h`.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use bstr::ByteSlice;
use profmill_analyzer::content_lines;
use regex::bytes::{Regex, RegexSet, RegexSetBuilder};

use crate::io::text_file;

/// Room for the names of a large program.
const MAX_COMPILED_BYTES: usize = 1 << 30;

/// A file that starts so has regular expressions, in which `*` still stands for any text.
const REGEX_MARK: &[u8] = b"#!special-case-list-v1";

/// The patterns of the functions that the file at `path` allows.
pub fn read(path: &str) -> Result<RegexSet, String> {
    let text = text_file::read(Path::new(path));
    text.and_then(|text| parse(&text)).map_err(|error| format!("{error:#}"))
}

fn parse(text: &[u8]) -> Result<RegexSet> {
    let whole = |pattern: &str| {
        let is_regex = text.starts_with(REGEX_MARK);
        let regex = if is_regex { pattern.replace('*', ".*") } else { glob_to_regex(pattern)? };
        anyhow::Ok(format!("^(?:{regex})$"))
    };
    let (mut patterns, mut is_our_section) = (Vec::new(), true);
    for (number, line) in content_lines(text) {
        let line = line.to_str_lossy();
        let mut take = || {
            if let Some(section) = line.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
                is_our_section = Regex::new(&whole(section)?)?.is_match(b"llvmcov");
                return Ok(());
            }
            let (list, pattern) =
                line.split_once(':').context("expected `allowlist_fun:PATTERN`")?;
            // After `=` comes a category, and llvm-cov asks for entries that have none.
            if is_our_section && list.trim() == "allowlist_fun" && !pattern.contains('=') {
                patterns.push(whole(pattern.trim())?);
            }
            anyhow::Ok(())
        };
        take().with_context(|| format!("line {number}"))?;
    }
    ensure!(!patterns.is_empty(), "it has no `allowlist_fun:PATTERN` line for [llvmcov]");
    Ok(RegexSetBuilder::new(patterns).size_limit(MAX_COMPILED_BYTES).build()?)
}

fn glob_to_regex(glob: &str) -> Result<String> {
    let literal = |character: char| regex::escape(character.encode_utf8(&mut [0; 4]));
    let (mut regex, mut rest) = (String::new(), glob.chars());
    let (mut is_in_braces, mut is_in_class) = (false, false);
    while let Some(character) = rest.next() {
        regex += &match (character, is_in_class) {
            ('\\', _) => literal(rest.next().context("a pattern ends with `\\`")?),
            ('!' | '^', true) if regex.ends_with('[') => "^".into(),
            ('-', true) => "-".into(),
            (']', true) | ('[', false) => {
                is_in_class = !is_in_class;
                character.into()
            }
            ('*', false) => "(?s-u:.)*".into(),
            ('?', false) => ".".into(),
            ('{', false) if !std::mem::replace(&mut is_in_braces, true) => "(?:".into(),
            (',', false) if is_in_braces => "|".into(),
            ('}', false) if std::mem::take(&mut is_in_braces) => ")".into(),
            _ => literal(character),
        };
    }
    if is_in_braces || is_in_class {
        bail!("a bracket is not closed");
    }
    Ok(regex)
}
