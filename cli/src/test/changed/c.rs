//! The [`Outline`] of a C or C++ file. clang's own mapping says where each body is.

use std::collections::HashSet;

use profmill_analyzer::record::Extent;
use regex::Regex;

use super::baseline::Language;
use super::outline::{Body, Outline};

/// The words before a body that let it matter without running: the compiler may evaluate it, or
/// take the function's type from it.
const EARLY_WORDS: [&str; 2] = ["auto", "decltype"];
const EARLY_PARTS: [&str; 2] = ["constexpr", "consteval"];

pub struct Outliner {
    /// The macros that stand for such words.
    early_macros: HashSet<String>,
    /// A lambda may be evaluated by the compiler without saying so.
    lambda: Regex,
    /// These reach past the end of the body that they are in.
    directive: Regex,
}

impl Outliner {
    /// `sources` are all the project's files, for their macros.
    pub fn new<'a>(sources: impl Iterator<Item = &'a str>) -> Self {
        let regex = |pattern| Regex::new(pattern).expect("a valid pattern");
        let define = regex(r"(?m)^\s*#\s*define\s+(\w+)((?:.*\\\r?\n)*.*)");
        let macros: Vec<(&str, [&str; 2])> = sources
            .flat_map(|text| define.captures_iter(text))
            .map(|found| found.extract())
            .collect();
        let mut outliner = Self {
            early_macros: HashSet::new(),
            lambda: regex(r"\]\s*(?:[(<]|->|mutable|noexcept|$)"),
            directive: regex(r"#\s*(?:define|undef|include|pragma|line)\b|_Pragma|__COUNTER__"),
        };
        loop {
            let is_new = |[name, text]: &[&str; 2]| {
                !outliner.early_macros.contains(*name) && outliner.has_early_word(text)
            };
            let new: Vec<String> = macros
                .iter()
                .filter(|(_, it)| is_new(it))
                .map(|(_, [name, _])| (*name).into())
                .collect();
            if new.is_empty() {
                return outliner;
            }
            outliner.early_macros.extend(new);
        }
    }

    /// `extents` are those of the functions that the file defines.
    pub fn outline<'a>(
        &self,
        text: &'a str,
        language: Language,
        extents: &[Extent],
    ) -> Option<Outline<'a>> {
        let line_starts: Vec<usize> =
            [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
        let offset = |(line, column): (u32, u32)| {
            Some(
                line_starts.get((line as usize).checked_sub(1)?)?
                    + (column as usize).checked_sub(1)?,
            )
        };
        let mut extents = extents.to_vec();
        extents.sort_by_key(|extent| (extent.block_start, std::cmp::Reverse(extent.end)));
        let (mut bodies, mut reached) = (Vec::new(), 0);
        for Extent { start, block_start, end, .. } in extents {
            let (Some(open), Some(close)) = (offset(block_start), offset(end)) else { continue };
            // A lambda, or another instantiation, lies within the last one.
            let (Some(before), Some(body)) = (text.get(reached..open), text.get(open..close))
            else {
                continue;
            };
            reached = close;
            let is_plain =
                body.starts_with('{') && body.ends_with('}') && !self.directive.is_match(body);
            let head = head(before);
            if is_plain
                && (language == Language::C
                    || !self.has_early_word(head) && !self.lambda.is_match(head))
            {
                let (lines, first_line) = (start.0..=end.0, block_start.0);
                bodies.push(Body { bytes: open..close, lines, first_line, label: String::new() });
            }
        }
        Outline::new(text, bodies, &["__LINE__", "__builtin_LINE", "source_location"], Some)
    }

    fn has_early_word(&self, text: &str) -> bool {
        text.split(|letter: char| !letter.is_alphanumeric() && letter != '_').any(|word| {
            let lower = word.to_ascii_lowercase();
            EARLY_WORDS.contains(&word)
                || EARLY_PARTS.iter().any(|part| lower.contains(part))
                || self.early_macros.contains(word)
        })
    }
}

/// All of the text before a body that may belong to its function: what follows the last line that
/// plainly ends a declaration.
fn head(before: &str) -> &str {
    let is_end = |line: &&str| {
        line.trim_end().ends_with(';') && !line.contains("//") && !line.contains("requires")
    };
    let mut lines = before.split_inclusive('\n').rev();
    let own_line = lines.next().map_or(0, str::len);
    let size: usize = lines.take_while(|line| !is_end(line)).map(str::len).sum();
    &before[before.len() - own_line - size..]
}
