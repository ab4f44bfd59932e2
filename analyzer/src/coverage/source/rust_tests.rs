//! Finds the Rust code that only tests have: `#[test]` functions, and whatever is under a
//! `#[cfg]` that needs `test`.
//!
//! It parses attributes, and of the item that follows only enough to find its end. That is many
//! times faster than building a syntax tree, reaches into macros such as `proptest!`, and does not
//! fail on syntax that is newer than this program.

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use bstr::ByteSlice;
use memchr::memmem::Finder;

use super::text::SourceText;
use super::tokens::{Language, Token, TokenKind, is_in_word, tokens};
use crate::coverage::ranges::LineRanges;

/// The last step of an attribute that makes a test, as in `#[tokio::test]`.
const TEST_ATTRIBUTES: [&[u8]; 5] =
    [b"test", b"bench", b"rstest", b"test_case", b"wasm_bindgen_test"];

/// Each of those has one of these in it.
static WORDS: LazyLock<[Finder; 2]> = LazyLock::new(|| ["test", "bench"].map(Finder::new));

/// More letters than any such attribute has.
const LONGEST_ATTRIBUTE: usize = 20;

/// `all` and `any` inside each other, in one `#[cfg]`.
const DEEPEST_CONDITION: usize = 32;

#[derive(Debug, Default)]
pub(in crate::coverage) struct TestCode {
    pub lines: LineRanges,
    /// The test modules that are in files of their own.
    pub modules: Vec<TestModule>,
}

#[derive(Debug, PartialEq, Eq)]
pub(in crate::coverage) enum TestModule {
    /// Its name, after those of the inline modules around it, with `/` between.
    Named(Vec<u8>),
    /// What its `#[path]` says.
    At(Vec<u8>),
}

impl TestCode {
    pub fn find(text: &SourceText) -> Self {
        // Most files have no test, and a search is much faster than cutting them into tokens.
        let bytes = &text.bytes[..];
        let may_be_in_attribute = |at: usize| {
            let letters = |byte: &&u8| is_in_word(**byte);
            let start =
                at - bytes[..at].iter().rev().take(LONGEST_ATTRIBUTE).take_while(letters).count();
            let end = at + bytes[at..].iter().take(LONGEST_ATTRIBUTE).take_while(letters).count();
            TEST_ATTRIBUTES.contains(&&bytes[start..end])
                && matches!(bytes[..start].trim_ascii_end().last(), Some(b'(' | b'[' | b',' | b':'))
                && matches!(
                    bytes[end..].trim_ascii_start().first(),
                    Some(b')' | b']' | b'(' | b',')
                )
        };
        let first = |finder: &Finder| finder.find_iter(bytes).find(|&at| may_be_in_attribute(at));
        let first = WORDS.iter().filter_map(first).min();
        first.map_or_else(Self::default, |first| Parser::new(text, first).run())
    }
}

/// The place of the last brace before `limit` that closes an outermost item, or else zero. Only
/// comments and literals can hide a brace, so nothing else is cut into tokens.
fn last_item_end(text: &[u8], limit: usize) -> usize {
    const MATTERS: [bool; 256] = {
        let (mut matters, mut byte) = ([false; 256], 0);
        while byte < 256 {
            matters[byte] = matches!(byte as u8, b'{' | b'}' | b'/' | b'"' | b'\'');
            byte += 1;
        }
        matters
    };
    let (mut done, mut depth, mut end) = (0, 0_usize, 0);
    let next = |from: usize| text.get(from..limit)?.iter().position(|&it| MATTERS[usize::from(it)]);
    while let Some(at) = next(done).map(|offset| done + offset) {
        done = match text[at] {
            b'{' => {
                depth += 1;
                at + 1
            }
            b'}' => {
                depth = depth.saturating_sub(1);
                end = if depth == 0 { at } else { end };
                at + 1
            }
            _ => {
                // A raw string starts before its quote.
                let before = text[done..at].iter().rev();
                let start =
                    at - before.take_while(|&&byte| byte == b'#' || is_in_word(byte)).count();
                let mut ends =
                    tokens(&text[start..], Language::Rust).map(|it| start + it.range.end);
                ends.find(|&end| end > at).unwrap_or(text.len())
            }
        };
    }
    end
}

struct Parser<'a> {
    text: &'a SourceText,
    tokens: Vec<Token>,
    /// For each token, the index of its closing bracket, or else its own.
    ends: Vec<usize>,
}

impl<'a> Parser<'a> {
    /// No attribute before the byte at `first` is for tests, so the items that end there are not kept.
    fn new(text: &'a SourceText, first: usize) -> Self {
        let start = last_item_end(&text.bytes, first);
        let all = tokens(&text.bytes[start..], Language::Rust);
        let place =
            |Token { kind, range }| Token { kind, range: start + range.start..start + range.end };
        let tokens =
            Vec::from_iter(all.filter(|token| token.kind != TokenKind::Comment).map(place));
        let (mut ends, mut open) = (Vec::from_iter(0..tokens.len()), Vec::new());
        for (index, token) in tokens.iter().enumerate() {
            match text.bytes[token.range.start] {
                b'(' | b'[' | b'{' => open.push(index),
                b')' | b']' | b'}' => open.pop().into_iter().for_each(|start| ends[start] = index),
                _ => {}
            }
        }
        Self { text, tokens, ends }
    }

    /// The text of a token, or nothing past the last.
    fn at(&self, index: usize) -> &'a [u8] {
        self.tokens.get(index).map_or(&[], |token| &self.text.bytes[token.range.clone()])
    }

    fn run(&self) -> TestCode {
        let (mut lines, mut modules) = (Vec::new(), Vec::new());
        // The braces around the place that has been reached.
        let mut blocks: Vec<usize> = Vec::new();
        let mut index = 0;
        while index < self.tokens.len() {
            while blocks.pop_if(|start| self.ends[*start] < index).is_some() {}
            index = match [self.at(index), self.at(index + 1), self.at(index + 2)] {
                [b"#", b"!", b"["] if self.is_for_tests(index + 2) => match blocks.last() {
                    Some(&start) => {
                        lines.push(self.line(start)..=self.line(self.ends[start]));
                        self.ends[start] + 1
                    }
                    None => {
                        return TestCode { lines: [1..=u32::MAX].into_iter().collect(), modules };
                    }
                },
                [b"#", b"[", _] => {
                    let brackets = self.attributes(index);
                    let item = brackets.last().map_or(index, |&last| self.ends[last]) + 1;
                    if !brackets.iter().any(|&bracket| self.is_for_tests(bracket)) {
                        index = item;
                        continue;
                    }
                    let last = self.item_end(item);
                    lines.push(self.own_lines(index, last));
                    modules.extend(self.module(last, &brackets, &blocks));
                    last + 1
                }
                [b"{", ..] => {
                    blocks.push(index);
                    index + 1
                }
                _ => index + 1,
            };
        }
        TestCode { lines: lines.into_iter().collect(), modules }
    }

    /// The opening bracket of each attribute in the row that starts at `index`.
    fn attributes(&self, index: usize) -> Vec<usize> {
        let bracket =
            |at: usize| ([self.at(at), self.at(at + 1)] == [b"#", b"["]).then_some(at + 1);
        std::iter::successors(bracket(index), |&last| bracket(self.ends[last] + 1)).collect()
    }

    fn is_for_tests(&self, bracket: usize) -> bool {
        let mut name = bracket + 1;
        while self.at(name + 1) == b":" {
            name += 3;
        }
        match self.at(name) {
            b"cfg" => self.at(name + 1) == b"(" && self.needs_test(name + 2, 0),
            name => TEST_ATTRIBUTES.contains(&name),
        }
    }

    /// Whether the condition at `index` is false outside tests.
    fn needs_test(&self, index: usize, depth: usize) -> bool {
        if self.at(index + 1) != b"(" || depth == DEEPEST_CONDITION {
            return self.at(index) == b"test" && self.at(index + 1) != b"=";
        }
        let inside = self.siblings(index + 2).take_while(|&at| at < self.ends[index + 1]);
        let starts = inside.filter(|&at| at == index + 2 || self.at(at - 1) == b",");
        let mut needs = starts.map(|at| self.needs_test(at, depth + 1)).peekable();
        match self.at(index) {
            b"all" => needs.any(|needs| needs),
            b"any" => needs.peek().is_some() && needs.all(|needs| needs),
            _ => false,
        }
    }

    /// The tokens from `index` on, less all that is inside brackets.
    fn siblings(&self, index: usize) -> impl Iterator<Item = usize> {
        let exists = |index: usize| (index < self.tokens.len()).then_some(index);
        std::iter::successors(exists(index), move |&at| exists(self.ends[at] + 1))
    }

    /// The last token of the item, statement, field, variant or arm that starts at `start`.
    fn item_end(&self, start: usize) -> usize {
        let is_qualifier = |at: usize| match self.at(at) {
            b"pub" | b"async" | b"unsafe" | b"default" | b"extern" | [b'"', ..] => true,
            b"const" => matches!(self.at(at + 1), b"fn" | b"async" | b"unsafe" | b"extern"),
            b"(" => self.at(at - 1) == b"pub",
            _ => false,
        };
        let keyword = self.siblings(start).find(|&at| !is_qualifier(at)).unwrap_or(start);
        let (ends_with_block, ends_at_comma) = match self.at(keyword) {
            b"use" | b"const" | b"static" | b"type" | b"let" | b"crate" => (false, false),
            b"fn" | b"mod" | b"impl" | b"trait" | b"struct" | b"enum" | b"union" => (true, false),
            b"if" | b"match" | b"for" | b"while" | b"loop" | b"{" => (true, false),
            _ => (false, true),
        };
        let (mut last, mut angles) = (start - 1, 0_usize);
        for at in self.siblings(start) {
            let (before, after) = (self.at(at - 1), self.at(self.ends[at] + 1));
            match self.at(at) {
                b")" | b"]" | b"}" => break,
                b";" => return at,
                b"," if ends_at_comma && angles == 0 => return at,
                b"<" if self.opens_generics(keyword, at) => angles += 1,
                b">" if before != b"-" => angles = angles.saturating_sub(1),
                // A pattern has `=` or `in` after its braces.
                b"{" if angles == 0 && !matches!(after, b"else" | b"=" | b"in" | b"." | b",") => {
                    let is_macro = before == b"!" || self.at(keyword) == b"macro_rules";
                    let is_arm = before == b">" && self.at(at - 2) == b"=";
                    if ends_with_block || (ends_at_comma && (is_macro || is_arm)) {
                        return self.ends[at];
                    }
                }
                _ => {}
            }
            last = self.ends[at];
        }
        last
    }

    /// In the head of an item `<` is always a bracket. Elsewhere it needs `::` before it.
    fn opens_generics(&self, keyword: usize, at: usize) -> bool {
        matches!(self.at(keyword), b"fn" | b"impl" | b"trait" | b"struct" | b"enum" | b"union")
            || self.at(at - 1) == b":"
    }

    fn line(&self, index: usize) -> u32 {
        self.text.line_at(self.tokens[index].range.start)
    }

    /// The lines from one token to another, less any that they share with other code.
    fn own_lines(&self, first: usize, last: usize) -> RangeInclusive<u32> {
        let shares = |own: usize, other: usize| {
            u32::from(other < self.tokens.len() && self.line(own) == self.line(other))
        };
        let start = self.line(first).saturating_add(shares(first, first.wrapping_sub(1)));
        start..=self.line(last) - shares(last, last + 1)
    }

    /// The module that an item declares, if it ends at `last` with `mod NAME;`.
    fn module(&self, last: usize, attributes: &[usize], blocks: &[usize]) -> Option<TestModule> {
        let name_before =
            |at: usize| (self.at(at.wrapping_sub(2)) == b"mod").then(|| self.at(at - 1));
        let name = name_before(last).filter(|_| self.at(last) == b";")?;
        if let Some(bracket) = attributes.iter().find(|&&bracket| self.at(bracket + 1) == b"path") {
            return Some(TestModule::At(self.at(bracket + 3).replace("\"", "")));
        }
        let outer = blocks.iter().filter_map(|&brace| name_before(brace));
        Some(TestModule::Named(bstr::join("/", outer.chain([name]))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn braces_in_comments_and_literals_end_no_item() {
        for code in [r#""}""#, r##"br#"" }"#"##, "b'}'", r#"'"'"#, "/* /* */ } */", "1 / f::<'a>()"]
        {
            let source =
                format!("fn a() {{}}\nmod b {{ fn c() {{ {code} }} #[cfg(test)] mod d; }}");
            let found = TestCode::find(&SourceText::new(source.into()));
            assert_eq!(found.modules, [TestModule::Named("b/d".into())], "{code}");
        }
    }

    /// Each line that ends in `//-` must be found, and no other.
    #[test]
    fn each_form_of_test_code_ends_where_rustc_ends_it() {
        let source = r####"
            const A: &str = "#[cfg(test)] mod x {"; /* #[test] /* */ fn f() { */
            #[cfg(not(test))] fn a() {}
            #[cfg(any(test, unix))] fn b() {}
            #[cfg(feature = "test")] #[cfg_attr(test, inline)] fn c() {}
            #[inline] //-
            #[cfg(all(unix, any(test, all(test))))] //-
            pub(crate) const unsafe fn d<'a, const N: usize>(x: &'a u8) -> B<{ N }, fn() -> u8> //-
            where u8: Copy, { //-
                let _ = ('}', b'\'', "\"}", r#""}"#); //-
            } //-
            #[tokio::test(flavor = "multi_thread")] async fn e() {} //-
            #[cfg(test)] static S: P = P { x: 1 } //-
                .into(); //-
            fn f() {
                #[cfg(test)] //-
                if let P { x } = 1 < 2 { //-
                } else { //-
                } //-
                #[cfg(test)] log::<A, //-
                    B>(1, 2); //-
                match x {
                    #[cfg(test)] P { x } => { //-
                    } //-
                    #[cfg(test)] 1 => g(), //-
                    2 => P { #[cfg(test)] x: 1 },
                }
                #[cfg(test)] m! { //-
                } //-
                g();
            }
            mod inner { //-
                #![cfg(test)] //-
            } //-
            mod outer {
                #[cfg(test)] mod checks; //-
            }
            #[cfg(test)] #[path = "../t.rs"] mod t; //-
        "####;
        let found = TestCode::find(&SourceText::new(source.into()));
        for (number, line) in (1..).zip(source.lines()) {
            assert_eq!(found.lines.contains(number), line.ends_with("//-"), "{line}");
        }
        let modules = [TestModule::Named("outer/checks".into()), TestModule::At("../t.rs".into())];
        assert_eq!(found.modules, modules);
    }
}
