//! The README and the pages under `docs/`: their links lead somewhere, and their examples run.

mod examples;
mod links;

use std::fs;
use std::path::Path;

use profmill_tests::root;
use pulldown_cmark::{Event, Options, Parser};

/// The Markdown at `page`, a path from the root of the checkout.
fn events(page: &Path) -> Vec<Event<'static>> {
    let text = fs::read_to_string(root().join(page)).unwrap();
    Parser::new_ext(&text, Options::ENABLE_TABLES).map(Event::into_static).collect()
}

/// The words at the start of `events`, up to the end of the heading, cell or block that they are in.
fn text_at(events: &[Event]) -> String {
    let pieces = events.iter().map_while(|event| match event {
        Event::Text(text) | Event::Code(text) => Some(&**text),
        _ => None,
    });
    pieces.collect()
}
