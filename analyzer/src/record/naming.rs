//! Finds a function by the name that a person would type.

use crate::coverage::shape::Shape;
use crate::symbols::demangle::Demangled;

impl Shape {
    /// Its path in the source, such as `json::Parser::next`: with no parameters, generic arguments
    /// or trait. All instantiations and overloads of a function have the same.
    pub fn short_name(&self) -> String {
        shorten(&Demangled::new(self.name.as_bytes()).name)
    }

    /// Whether `name` is its symbol, its demangled name, or the last steps of its short name.
    pub fn is_called(&self, name: &str) -> bool {
        if self.name.as_bytes() == name.as_bytes() {
            return true;
        }
        // A symbol has its last step as it is, which saves demangling nearly all of them.
        let last = name.rsplit("::").next().unwrap_or(name);
        let is_word = last.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        if is_word && !self.name.contains(last) {
            return false;
        }
        let whole = Demangled::new(self.name.as_bytes()).name;
        whole == name
            || shorten(&whole)
                .strip_suffix(name)
                .is_some_and(|it| it.is_empty() || it.ends_with("::"))
    }
}

fn shorten(whole: &str) -> String {
    let whole = whole.replace("(anonymous namespace)::", "").replace("->", "");
    // Rust writes a method as `<Type>::name` or `<Type as Trait>::name`.
    let (mut rest, mut in_type) =
        whole.strip_prefix('<').map_or((&*whole, false), |rest| (rest, true));
    let (mut short, mut depth) = (String::new(), 0_usize);
    while let Some(letter) = rest.chars().next() {
        match letter {
            'o' if depth == 0
                && rest.starts_with("operator")
                && !rest[8..].starts_with(|c: char| c.is_alphanumeric() || c == '_') =>
            {
                let end = rest.char_indices().skip(9).find(|&(_, letter)| letter == '(');
                return short + &rest[..end.map_or(rest.len(), |(at, _)| at)];
            }
            ' ' if depth == 0 && in_type && rest.starts_with(" as ") => {
                (depth, in_type) = (1, false)
            }
            // What comes before is a return type, and what comes after parameters is `const`.
            ' ' if depth == 0 && short.is_empty() => {}
            ' ' if depth == 0 && !rest.contains('(') && !in_type => break,
            ' ' if depth == 0 => short.clear(),
            '<' | '(' => depth += 1,
            '>' | ')' if depth > 0 => depth -= 1,
            '>' => in_type = false,
            _ if depth == 0 => short.push(letter),
            _ => {}
        }
        rest = &rest[letter.len_utf8()..];
    }
    short.replace("::::", "::").trim_end_matches("::").into()
}

#[cfg(test)]
mod tests {
    #[test]
    fn short_names_are_what_people_type() {
        for (whole, short) in [
            ("main", "main"),
            ("json::parse::<fn(u8) -> u8>", "json::parse"),
            ("json::parse::<u8>::{closure#0}", "json::parse::{closure#0}"),
            ("<json::Parser<'_, u8>>::next", "json::Parser::next"),
            ("<json::Parser<u8> as core::iter::Iterator>::next", "json::Parser::next"),
            ("int json::Parser<char>::next<int>(int, char const*) const", "json::Parser::next"),
            ("(anonymous namespace)::operators(int)", "operators"),
            ("json::Value::operator<(json::Value const&) const", "json::Value::operator<"),
            ("json::Value::operator()(int)", "json::Value::operator()"),
        ] {
            assert_eq!(super::shorten(whole), short);
        }
    }
}
