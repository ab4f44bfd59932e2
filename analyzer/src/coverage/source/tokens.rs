//! Cuts Rust and the C family into tokens, far enough to tell code from comments and literals.

use std::ops::Range;

use bstr::ByteSlice;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::coverage) enum Language {
    Rust,
    /// C, C++, Objective-C, CUDA and HIP.
    C,
}

impl Language {
    pub fn of(path: &[u8]) -> Option<Self> {
        const C: &str = "c h cc cp cpp cxx c++ cppm ixx hh hpp hxx h++ inc inl ipp tcc tpp def \
                         m mm cu cuh hip";
        match path.rsplit_once_str(".")?.1.to_ascii_lowercase() {
            extension if extension == b"rs" => Some(Self::Rust),
            extension => C.split(' ').any(|own| own.as_bytes() == extension).then_some(Self::C),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::coverage) enum TokenKind {
    Comment,
    /// A string or a character.
    Quoted,
    Number,
    /// A name or a keyword.
    Word,
    /// One byte of anything else, or a Rust lifetime.
    Other,
}

#[derive(Clone, Debug)]
pub(in crate::coverage) struct Token {
    pub kind: TokenKind,
    pub range: Range<usize>,
}

#[inline]
pub(in crate::coverage) fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii()
}

pub(in crate::coverage) fn tokens(text: &[u8], language: Language) -> impl Iterator<Item = Token> {
    let mut rest = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
    std::iter::from_fn(move || {
        rest = Some(rest.trim_ascii_start()).filter(|rest| !rest.is_empty())?;
        let (start, (kind, size)) = (text.len() - rest.len(), first_token(rest, language));
        rest = &rest[size..];
        Some(Token { kind, range: start..start + size })
    })
}

#[inline]
fn first_token(text: &[u8], language: Language) -> (TokenKind, usize) {
    let is_rust = language == Language::Rust;
    match text {
        [b'/', b'/', ..] => (TokenKind::Comment, text.find_byte(b'\n').unwrap_or(text.len())),
        [b'/', b'*', ..] => (TokenKind::Comment, block_comment(text, language)),
        [b'\'', first, rest @ ..] if is_rust && is_in_word(*first) => {
            let size = word(rest) + 2;
            match text.get(size) {
                Some(b'\'') => (TokenKind::Quoted, size + 1),
                _ => (TokenKind::Other, size),
            }
        }
        [b'"' | b'\'', ..] => (TokenKind::Quoted, quoted(text, language)),
        [b'0'..=b'9', ..] => (TokenKind::Number, number(text, language)),
        [first, ..] if is_in_word(*first) => {
            let (prefix, rest) = text.split_at(word(text));
            match raw_string(prefix, rest, language) {
                Some(size) => (TokenKind::Quoted, prefix.len() + size),
                None => (TokenKind::Word, prefix.len()),
            }
        }
        _ => (TokenKind::Other, 1),
    }
}

fn word(text: &[u8]) -> usize {
    text.iter().position(|&byte| !is_in_word(byte)).unwrap_or(text.len())
}

/// A point may join its digits, and in C++ an apostrophe.
fn number(text: &[u8], language: Language) -> usize {
    let mut size = word(text);
    loop {
        match text[size..] {
            [b'.', b'0'..=b'9', ..] => {}
            [b'\'', next, ..] if language == Language::C && next.is_ascii_hexdigit() => {}
            _ => return size,
        }
        size += 1 + word(&text[size + 1..]);
    }
}

/// Rust's nest.
fn block_comment(text: &[u8], language: Language) -> usize {
    let (mut size, mut depth) = (2, 1_usize);
    while depth > 0 && size < text.len() {
        (size, depth) = match text[size..] {
            [b'*', b'/', ..] => (size + 2, depth - 1),
            [b'/', b'*', ..] if language == Language::Rust => (size + 2, depth + 1),
            _ => (size + 1, depth),
        };
    }
    size
}

/// Only a Rust string goes on past its line, so an apostrophe in `#error` does no harm.
fn quoted(text: &[u8], language: Language) -> usize {
    let spans_lines = language == Language::Rust && text[0] == b'"';
    let mut size = 1;
    loop {
        size += match text[size..] {
            [b'\\', b'\r', b'\n', ..] => 3,
            [b'\\', _, ..] => 2,
            [] => return size,
            [b'\n', ..] if !spans_lines => return size,
            [byte, ..] if byte == text[0] => return size + 1,
            _ => 1,
        };
    }
}

/// The size of the raw string that `rest` starts with, if `prefix` announces one.
fn raw_string(prefix: &[u8], rest: &[u8], language: Language) -> Option<usize> {
    const LONGEST_DELIMITER: usize = 16;
    let (opening, closing) = match (language, prefix) {
        (Language::Rust, b"r" | b"br" | b"cr") => {
            let hashes = rest.find_not_byteset("#").filter(|&at| rest[at] == b'"')?;
            (hashes + 1, [b"\"", &rest[..hashes]].concat())
        }
        (Language::C, b"R" | b"LR" | b"uR" | b"UR" | b"u8R") if rest.starts_with(b"\"") => {
            let bracket = rest.iter().take(LONGEST_DELIMITER + 2).position(|&byte| byte == b'(')?;
            (bracket + 1, [b")", &rest[1..bracket], b"\""].concat())
        }
        _ => return None,
    };
    Some(rest[opening..].find(&closing).map_or(rest.len(), |at| opening + at + closing.len()))
}
