//! A source file as the bodies whose effect coverage shows, and all the rest.
//!
//! A test that never entered a function cannot notice an edit to its body. Anything else, such as
//! a type, a constant, a macro or a function that the compiler can evaluate, leaves no count.

use std::collections::HashMap;
use std::ops::{Range, RangeInclusive};

pub struct Body {
    /// What is cut out of the file.
    pub bytes: Range<usize>,
    /// From the start of the function to its end.
    pub lines: RangeInclusive<u32>,
    /// The line by which the function's own counting has started.
    pub first_line: u32,
    /// Tells it from its neighbours, which an added test would otherwise shift.
    pub label: String,
}

pub struct Outline<'a> {
    text: &'a str,
    /// In order, and none inside another.
    bodies: Vec<Body>,
    rest: String,
}

impl<'a> Outline<'a> {
    /// `simplify` drops from the rest of the file what cannot matter. `position_words` are how the
    /// language asks for a line's number, which makes even moving it a change.
    pub fn new(
        text: &'a str,
        bodies: Vec<Body>,
        position_words: &[&str],
        simplify: impl FnOnce(String) -> Option<String>,
    ) -> Option<Self> {
        let starts = [0].into_iter().chain(bodies.iter().map(|body| body.bytes.end));
        let ends = bodies.iter().map(|body| body.bytes.start).chain([text.len()]);
        let pieces: Vec<&str> =
            starts.zip(ends).map(|(start, end)| text.get(start..end)).collect::<Option<_>>()?;
        let rest = pieces.join(" ");
        let rest = if position_words.iter().any(|word| rest.contains(word)) {
            format!("{rest}{:?}", bodies.iter().map(|body| &body.lines).collect::<Vec<_>>())
        } else {
            simplify(rest)?
        };
        Some(Self { text, bodies, rest })
    }

    /// Its bodies that `later` does not have as they are, or `None` if anything else differs.
    pub fn edited_in(&self, later: &Outline) -> Option<Vec<&Body>> {
        let later_texts: HashMap<_, _> = later.keyed().map(|(key, _, text)| (key, text)).collect();
        let edited = self.keyed().filter(|(key, _, text)| later_texts.get(key) != Some(text));
        (self.rest == later.rest).then(|| edited.map(|(_, body, _)| body).collect())
    }

    fn keyed(&self) -> impl Iterator<Item = ((&str, usize), &Body, &str)> {
        let mut seen: HashMap<&str, usize> = HashMap::new();
        self.bodies.iter().map(move |body| {
            let nth = *seen.entry(&body.label).and_modify(|nth| *nth += 1).or_default();
            ((&*body.label, nth), body, &self.text[body.bytes.clone()])
        })
    }
}
