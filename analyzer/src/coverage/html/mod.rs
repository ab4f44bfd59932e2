//! The components of an HTML report. The static report and the viewer are both made of
//! [`Selection::tree`] and [`Listing::source_html`], styled by [`STYLE`].
//!
//! They need no script and no inline style, and all text in them is escaped.

mod figures;
mod line_tests;
mod source;
mod tree;

use bstr::ByteSlice;
use itertools::Itertools;
use maud::{DOCTYPE, PreEscaped, html};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::model::File;
use super::options::ExportOptions;
use super::paths::is_separator;
#[cfg(doc)]
use super::{Listing, Selection};

pub use tree::Order;

/// The style sheet of the components. Every rule is under the class `coverage`.
pub const STYLE: &str = include_str!("style.css");

/// The name under which a static report's pages expect [`STYLE`], beside `index.html`.
pub const STYLE_FILE: &str = "style.css";

/// The folder beside `index.html` that has the page of each file.
pub const PAGES_FOLDER: &str = "coverage";

const IN_PATH: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');

/// Where a file's page goes, without an extension: under [`PAGES_FOLDER`], whatever its path.
pub fn page_path(file: &File) -> String {
    let path = file.exported_path(ExportOptions::default());
    let steps = path.split(is_separator).filter(|&step| !matches!(step, b"" | b"."));
    let step = |step: &[u8]| match step {
        b".." => "__".to_owned(),
        _ => step.to_str_lossy().replace([':', '\0'], "_"),
    };
    format!("{PAGES_FOLDER}/{}", steps.map(step).join("/"))
}

/// The link from a static report's `index.html` to a file's page.
pub fn page_link(file: &File) -> String {
    format!("{}.html", utf8_percent_encode(&page_path(file), IN_PATH))
}

/// Where a page stands.
#[derive(Clone, Copy)]
pub enum Place<'a> {
    /// It is a static report's `index.html`.
    Index,
    /// It is at [`page_path`].
    Of(&'a File),
    /// It is the whole report, and has its style inside.
    Alone,
}

/// What follows the components on a page.
pub const PAGE_END: &str = "</main></body></html>";

/// Whether a file that starts with `head` is a page of a static report.
pub fn is_page(head: &[u8]) -> bool {
    head.starts_with(DOCTYPE.0.as_bytes()) && head.contains_str("<body class=\"coverage report\"")
}

/// What comes before the components.
pub fn page_start(title: &str, place: Place, tab_size: u8) -> String {
    let (up, own_title) = match place {
        Place::Of(file) => ("../".repeat(page_path(file).matches('/').count()), file.name_text()),
        _ => (String::new(), title.into()),
    };
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            meta charset="utf-8";
            meta name="viewport" content="width=device-width";
            title { (own_title) }
            @if let Place::Alone = place {
                style { (PreEscaped(STYLE)) }
            } @else {
                link rel="stylesheet" href={ (up) (STYLE_FILE) };
            }
            body.coverage.report style={ "tab-size: " (tab_size) } {
                header {
                    @if let Place::Of(_) = place {
                        a href={ (up) "index.html" } { (title) }
                    }
                    h1 { (own_title) }
                }
                main {}
            }
        }
    };
    page.0.trim_end_matches(PAGE_END).to_owned()
}

/// What stands above a file on a page that has several.
pub fn heading(file: &File) -> String {
    html! { h2 { (file.name_text()) } }.into_string()
}
