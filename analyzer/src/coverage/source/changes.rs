//! Whether a source file is still the one that was compiled. File times say nothing after a
//! checkout, so this goes by content.
//!
//! Debug information may have the file's MD5. Without that, the mapping is the evidence: its
//! regions start and end at tokens, and an edit that moves code soon puts one inside a word or past
//! the end of a line.

use bstr::ByteSlice;
use md5::{Digest, Md5};

use super::text::SourceText;
use super::tokens::{Language, is_in_word};
use crate::coverage::model::{Function, Position, RegionKind, Span};

impl SourceText {
    /// A checkout on another system may have changed the line breaks.
    pub fn has_md5(&self, md5: &[u8; 16]) -> bool {
        let is_it = |bytes: &[u8]| Md5::digest(bytes)[..] == md5[..];
        is_it(&self.bytes) || {
            let unix = self.bytes.replace("\r\n", "\n");
            is_it(&unix) || is_it(&unix.replace("\n", "\r\n"))
        }
    }

    /// Whether `function` can have been compiled from this text.
    pub fn can_be_source_of(&self, function: &Function, language: Option<Language>) -> bool {
        let regions = function.regions_in(function.body).iter();
        let spans = regions.filter(|region| region.kind == RegionKind::Code).map(|at| at.span);
        let branches = function.branches_in(function.body).iter().map(|branch| branch.span);
        let (Some(first), Some(language)) = (spans.clone().next(), language) else {
            return spans.clone().all(|span| span.end.line <= self.line_count().saturating_add(1));
        };
        // rustc counts the columns of the first line from after a byte-order mark.
        if first.start.line == 1 && self.bytes.starts_with("\u{feff}".as_bytes()) {
            return true;
        }
        spans.chain(branches).all(|span| self.has_tokens_at(span))
            && match language {
                Language::Rust => self.has_name_of(function, first),
                Language::C => function.parts.len() > 1 || self.is_whole_body(first),
            }
    }

    /// The text of a line before and after a place in it.
    fn around(&self, Position { line, column }: Position) -> Option<(&[u8], &[u8])> {
        self.line(line)?.split_at_checked((column as usize).checked_sub(1)?)
    }

    fn has_tokens_at(&self, Span { start, end, .. }: Span) -> bool {
        let is_between_tokens = |at: Position| match self.around(at) {
            Some(([.., before], [after, ..])) => !is_in_word(*before) || !is_in_word(*after),
            Some(_) => true,
            None => at.line == self.line_count().saturating_add(1) && at.column == 1,
        };
        // rustc makes an empty region one column wide, whatever is there.
        if start.line == end.line && end.column - start.column <= 1 {
            return self.around(start).is_some();
        }
        is_between_tokens(start) && (end.column == u32::MAX || is_between_tokens(end))
    }

    /// Without macros, clang's first region is the body with its braces, or else an initializer.
    fn is_whole_body(&self, Span { start, end, .. }: Span) -> bool {
        let first = self.around(start).and_then(|(_, after)| after.first());
        let last = self.around(end).and_then(|(before, _)| before.last());
        match (first, last) {
            (Some(b'{'), last) => last == Some(&b'}'),
            (Some(first), Some(last)) => {
                !first.is_ascii_whitespace() && !last.is_ascii_whitespace()
            }
            _ => false,
        }
    }

    /// rustc's first region is the signature. An attribute macro may rename the function.
    fn has_name_of(&self, function: &Function, Span { start, end, .. }: Span) -> bool {
        let Some((before, after)) = self.around(start) else { return false };
        let size =
            if end.line == start.line { (end.column - start.column) as usize } else { after.len() };
        let above = self.line(start.line - 1).unwrap_or_default().trim_ascii();
        let mut words = after[..size.min(after.len())]
            .split(|byte| b" (<".contains(byte))
            .filter(|word| !word.is_empty());
        let name = words.find(|word| *word == b"fn").and_then(|_| words.next());
        let is_plain = |name: &&[u8]| name.iter().all(|&byte| byte.is_ascii() && is_in_word(byte));
        let has_attribute =
            !before.trim_ascii().is_empty() || above.ends_with(b"]") || above.starts_with(b"//");
        let has = |part: &[u8]| {
            memchr::memchr_iter(part[0], function.name())
                .any(|at| function.name()[at..].starts_with(part))
        };
        has_attribute || name.filter(is_plain).is_none_or(has) || !(has(b"_R") || has(b"_ZN"))
    }
}
