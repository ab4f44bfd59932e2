//! The comments by which lcov, gcovr and grcov leave lines or their branches out.

use bstr::ByteSlice;

use super::text::SourceText;
use super::tokens::{Language, TokenKind, is_in_word, tokens};
use crate::coverage::ranges::LineRanges;

const TOOLS: [&str; 4] = ["LCOV", "GCOV", "GCOVR", "GRCOV"];
const MIDDLE: &str = "_EXCL_";

#[derive(Debug, Default)]
pub(in crate::coverage) struct Marked {
    pub lines: LineRanges,
    pub branches: LineRanges,
    /// The lines of starts that have no stop. They leave nothing out, or a slip could hide a file.
    pub unclosed: Vec<u32>,
}

impl Marked {
    /// As in lcov, a section has the line of its start and not that of its stop.
    pub fn find(text: &SourceText, language: Option<Language>) -> Self {
        let bytes = &text.bytes[..];
        let mut places: Vec<usize> = bytes.find_iter(MIDDLE).collect();
        places.retain(|&at| TOOLS.iter().any(|tool| bytes[..at].ends_with_str(tool)));
        if let Some(language) = language.filter(|_| !places.is_empty()) {
            let mut tokens = tokens(bytes, language).peekable();
            places.retain(|&at| {
                while tokens.next_if(|token| token.range.end <= at).is_some() {}
                tokens.peek().is_some_and(|token| token.kind == TokenKind::Comment)
            });
        }
        let (mut ranges, mut starts) = ([Vec::new(), Vec::new()], [None; 2]);
        for at in places {
            let (line, rest) = (text.line_at(at), &bytes[at + MIDDLE.len()..]);
            let (which, rest) = rest.strip_prefix(b"BR_").map_or((0, rest), |rest| (1, rest));
            let is = |word: &[u8]| {
                rest.strip_prefix(word)
                    .is_some_and(|rest| !rest.first().is_some_and(|&next| is_in_word(next)))
            };
            if is(b"LINE") {
                ranges[which].push(line..=line);
            } else if is(b"START") {
                starts[which].get_or_insert(line);
            } else if is(b"STOP") {
                ranges[which].extend(starts[which].take().map(|first| first..=first.max(line - 1)));
            }
        }
        let [lines, branches] = ranges.map(LineRanges::from_iter);
        Self { lines, branches, unclosed: starts.into_iter().flatten().collect() }
    }
}
