//! Finds names by their words. They lie end to end, so that one vector scan covers them all.

use std::fmt::Display;
use std::io::Write;

use memchr::memmem::Finder;

use crate::support::short_sort::ShortSort;
use crate::symbols::demangle::Demangled;

pub(super) struct NameSearch {
    /// Each name in lower case, then a line break.
    text: Vec<u8>,
    /// Where each name starts, and where the last ends.
    starts: Vec<usize>,
}

impl NameSearch {
    pub fn new(names: impl Iterator<Item = impl Display>) -> Self {
        let (mut text, mut starts) = (Vec::new(), vec![0]);
        for name in names {
            writeln!(text, "{name}").expect("a vector takes any text");
            starts.push(text.len());
        }
        text.make_ascii_lowercase();
        text.shrink_to_fit();
        Self { text, starts }
    }

    /// For each name, whether it has every word of `search`. A word may be a mangled name.
    pub fn matches(&self, search: &str) -> Vec<bool> {
        let readable = |word: &str| {
            let symbol = word.rsplit(';').next().unwrap_or(word);
            let is_mangled = ["_Z", "_R", "?"].iter().any(|prefix| symbol.starts_with(prefix));
            let name = if is_mangled { Demangled::new(word.as_bytes()).name } else { word.into() };
            name.to_ascii_lowercase()
        };
        let mut words: Vec<String> = search.split_whitespace().map(readable).collect();
        words.short_sort_by_key(String::len);
        let mut finders = words.iter().rev().map(Finder::new);
        let count = self.starts.len() - 1;
        let Some(longest) = finders.next() else { return vec![true; count] };
        let others: Vec<Finder> = finders.collect();

        let mut matches = vec![false; count];
        let mut index = 0;
        while let Some(distance) = longest.find(&self.text[self.starts[index]..]) {
            let position = self.starts[index] + distance;
            index += self.starts[index + 1..].iter().take_while(|&&end| end <= position).count();
            matches[index] = others.iter().all(|word| word.find(self.name(index)).is_some());
            index += 1;
        }
        matches
    }

    /// The names' indices in alphabetical order.
    pub fn alphabetical(&self) -> Vec<u32> {
        let mut order: Vec<u32> = (0..self.starts.len() as u32 - 1).collect();
        order.sort_by_key(|&index| self.name(index as usize));
        order
    }

    fn name(&self, index: usize) -> &[u8] {
        &self.text[self.starts[index]..self.starts[index + 1]]
    }
}
