//! The tree of folders and files, with their percentages.

use bstr::ByteSlice;
use itertools::Itertools;
use maud::{Markup, html};

use super::{Measure, figure, measures, summary};
use crate::coverage::model::File;
use crate::coverage::paths::{common_folder, is_separator};
use crate::coverage::share::Totals;
use crate::coverage::totals::Selection;

/// With more files than this, folders start closed.
const MOST_FILES_OPEN: usize = 60;

/// Even then, this many that are side by side and in sight start open.
const FEW_FOLDERS: usize = 3;

/// Folders below this depth are spelled out in their files' names.
const MOST_DEPTH: usize = 64;

type Row<'a> = &'a (&'a File, Totals);

struct Tree<'a> {
    link: &'a dyn Fn(&File) -> String,
    measures: Vec<Measure>,
    watermarks: [f64; 2],
    is_open: bool,
}

impl Selection<'_> {
    /// The totals and the tree. Each file is a link to `link`, with its index in `data-file`.
    pub fn tree(&self, link: &dyn Fn(&File) -> String, watermarks: [f64; 2]) -> String {
        let is_open = self.files.len() <= MOST_FILES_OPEN;
        let tree = Tree { link, measures: measures(&self.totals), watermarks, is_open };
        let rows = self.files.iter().sorted_by_key(|(file, _)| file.index()).collect_vec();
        let markup = html! {
            (summary(&self.totals, watermarks))
            div.tree {
                div.row.headings {
                    span.name { (self.root().to_str_lossy()) }
                    span.bar {}
                    @for (label, _) in &tree.measures { span.figure { (label) } }
                }
                (tree.folder(&rows, self.root().len(), 0, true))
            }
        };
        markup.into_string()
    }
}

impl Tree<'_> {
    /// The folders and then the files among `rows`, whose first `shown` bytes are the same.
    fn folder(&self, rows: &[Row], shown: usize, depth: usize, is_in_sight: bool) -> Markup {
        let subfolder = |(file, _): Row| {
            let rest = &file.path()[shown..];
            let end = rest.iter().position(is_separator).filter(|_| depth < MOST_DEPTH)?;
            Some(rest[..=end].to_vec())
        };
        let (nested, files): (Vec<Row>, Vec<Row>) =
            rows.iter().partition(|&&row| subfolder(row).is_some());
        let folders = nested.chunk_by(|&a, &b| subfolder(a) == subfolder(b)).collect_vec();
        let is_open = self.is_open || (is_in_sight && folders.len() <= FEW_FOLDERS);
        html! {
            @for rows in folders {
                // A folder that holds only a folder shares its row.
                @let path = common_folder(rows.iter().map(|(file, _)| file.path()));
                details open[is_open] {
                    summary.row {
                        span.name { (path[shown..].to_str_lossy()) }
                        (self.figures(&rows.iter().map(|row| row.1).sum()))
                    }
                    (self.folder(rows, path.len(), depth + 1, is_open))
                }
            }
            @for (file, totals) in files {
                div.row {
                    a.name href=((self.link)(file)) data-file=(file.index()) {
                        (file.path()[shown..].to_str_lossy())
                    }
                    (self.figures(totals))
                }
            }
        }
    }

    fn figures(&self, totals: &Totals) -> Markup {
        let [low, high] = self.watermarks;
        html! {
            span.bar {
                @if totals.lines.count > 0 {
                    meter aria-hidden="true" max="100" low=(low) high=(high.min(99.99)) optimum="100"
                        value=(format_args!("{:.2}", totals.lines.percent())) {}
                }
            }
            @for (_, share) in &self.measures { (figure(share(totals), self.watermarks)) }
        }
    }
}
