//! Syntax colours.

use std::ops::Range;
use std::sync::LazyLock;

use bstr::ByteSlice;
use foldhash::HashSet;
use maud::Render;

use super::text::SourceText;
use super::tokens::{Language, Token, TokenKind, tokens};

const RUST: &str = "as async await break const continue crate dyn else enum extern false fn for if \
    impl in let loop match mod move mut pub ref return self Self static struct super trait true \
    type unsafe use where while";

const C: &str = "alignas alignof auto bool break case catch char class co_await co_return co_yield \
    concept const consteval constexpr constinit continue decltype default delete do double else enum \
    explicit extern false final float for friend goto if inline int long mutable namespace new \
    noexcept nullptr operator override private protected public register requires restrict return \
    short signed sizeof static static_assert struct switch template this throw true try typedef \
    typename union unsigned using virtual void volatile while";

static KEYWORDS: LazyLock<[HashSet<&[u8]>; 2]> =
    LazyLock::new(|| [RUST, C].map(|words| words.split(' ').map(str::as_bytes).collect()));

/// The coloured stretches of one file, in order, each with its class in the style sheet.
pub(in crate::coverage) struct Colours(Vec<(Range<usize>, &'static str)>);

impl Colours {
    pub fn new(text: &SourceText, language: Option<Language>) -> Self {
        let (Some(language), bytes) = (language, &text.bytes[..]) else { return Self(Vec::new()) };
        let keywords = &KEYWORDS[usize::from(language == Language::C)];
        let is_directive = |start: usize| language == Language::C && bytes[..start].ends_with(b"#");
        let coloured = tokens(bytes, language).filter_map(|Token { kind, range }| match kind {
            TokenKind::Comment => Some((range, "c")),
            TokenKind::Quoted => Some((range, "s")),
            TokenKind::Number => Some((range, "n")),
            TokenKind::Word if is_directive(range.start) => Some((range.start - 1..range.end, "k")),
            TokenKind::Word if keywords.contains(&bytes[range.clone()]) => Some((range, "k")),
            TokenKind::Word | TokenKind::Other => None,
        });
        Self(coloured.collect())
    }

    /// Appends `range` of `text` as HTML.
    pub fn write(&self, text: &SourceText, range: Range<usize>, out: &mut String) {
        let write =
            |range: Range<usize>, out: &mut String| text.bytes[range].to_str_lossy().render_to(out);
        let (first, mut done) =
            (self.0.partition_point(|(own, _)| own.end <= range.start), range.start);
        for (own, class) in self.0[first..].iter().take_while(|(own, _)| own.start < range.end) {
            let (start, end) = (own.start.max(done), own.end.min(range.end));
            write(done..start, out);
            out.extend(["<span class=\"", class, "\">"]);
            write(start..end, out);
            out.push_str("</span>");
            done = end;
        }
        write(done..range.end, out);
    }
}
