//! The tests of each line, as a button that opens their list. Lines with the same tests share one.

use std::collections::BTreeMap;

use indexmap::IndexSet;
use maud::{Markup, html};

use crate::words::count;

/// A page would otherwise grow with its lines times the project's tests.
const MOST_LISTED: usize = 100;

#[derive(Default)]
pub(super) struct LineTests<'a> {
    lists: IndexSet<Vec<&'a str>, foldhash::fast::RandomState>,
    /// Indices into `lists`.
    by_line: BTreeMap<u32, usize>,
    /// Keeps the lists of one file from those of another on the same page.
    file: usize,
}

impl<'a> LineTests<'a> {
    pub fn new(file: usize, by_line: BTreeMap<u32, Vec<&'a str>>) -> Self {
        let mut lists = IndexSet::default();
        let by_line =
            by_line.into_iter().map(|(line, tests)| (line, lists.insert_full(tests).0)).collect();
        Self { lists, by_line, file }
    }

    pub fn button(&self, line: u32) -> Markup {
        html! {
            @if let Some(&list) = self.by_line.get(&line) {
                button.tests popovertarget=(self.id(list)) { (count(self.lists[list].len(), "test")) }
            }
        }
    }

    pub fn lists(&self) -> Markup {
        html! {
            @for (list, tests) in self.lists.iter().enumerate() {
                ul.tests popover id=(self.id(list)) {
                    @for test in tests.iter().take(MOST_LISTED) { li { (test) } }
                    @if tests.len() > MOST_LISTED { li { "and " (tests.len() - MOST_LISTED) " more" } }
                }
            }
        }
    }

    fn id(&self, list: usize) -> String {
        format!("T{}-{list}", self.file)
    }
}
