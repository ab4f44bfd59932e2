//! The files with their percentages: as a tree of folders, and as sorted lists.

use bstr::ByteSlice;
use foldhash::HashMap;
use itertools::Itertools;
use maud::{Markup, html};

use super::figures::{LabelledShare, figure, measures, summary};
use crate::coverage::model::File;
use crate::coverage::paths::{common_folder, is_separator};
use crate::coverage::selection::Selection;
use crate::coverage::share::{Share, Totals};

/// With more files than this, folders start closed.
const MOST_FILES_OPEN: usize = 60;

/// Even then, this many that are side by side and in sight start open.
const FEW_FOLDERS: usize = 3;

/// Folders below this depth are spelled out in their files' names.
const MOST_DEPTH: usize = 64;

type FileRow<'a> = &'a (&'a File, Totals);

struct Tree<'a> {
    /// By the index of the file.
    links: &'a HashMap<usize, String>,
    measures: Vec<LabelledShare>,
    watermarks: [f64; 2],
    is_open: bool,
}

/// The orders in which a reader can see the files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// The tree, by name.
    Folders,
    /// By the share of lines that ran.
    LeastCovered,
    /// By the number of lines that did not.
    MostMissed,
    /// By the share of branches that were taken.
    FewestBranches,
}

impl Order {
    const ALL: [Self; 4] =
        [Self::Folders, Self::LeastCovered, Self::MostMissed, Self::FewestBranches];

    /// Its class in the style sheet, and its label.
    fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Folders => ("by-folder", "Folders"),
            Self::LeastCovered => ("by-lines", "Least covered"),
            Self::MostMissed => ("by-missed", "Most missed lines"),
            Self::FewestBranches => ("by-branches", "Fewest branches"),
        }
    }

    fn rank(self, totals: &Totals) -> f64 {
        let percent = |share: Share| if share.count == 0 { f64::MAX } else { share.percent() };
        match self {
            Self::Folders => 0.0,
            Self::LeastCovered => totals.lines.percent(),
            Self::MostMissed => -(totals.lines.missed() as f64),
            Self::FewestBranches => percent(totals.branches),
        }
    }
}

impl Selection<'_> {
    /// The totals and the files, at `first` in that order. Each file is a link to `link`, which is
    /// called once for it, with its index in `data-file`.
    pub fn tree(
        &self,
        link: &dyn Fn(&File) -> String,
        first: Order,
        watermarks: [f64; 2],
    ) -> String {
        let is_open = self.files.len() <= MOST_FILES_OPEN;
        let links = &self.files.iter().map(|(file, _)| (file.index(), link(file))).collect();
        let tree = Tree { links, measures: measures(&self.totals), watermarks, is_open };
        let rows = self.files.iter().sorted_by_key(|(file, _)| file.name()).collect_vec();
        let folder = common_folder(rows.iter().map(|(file, _)| file.name()));
        let is_offered =
            |order: &Order| *order != Order::FewestBranches || self.totals.branches.count > 0;
        let orders = Order::ALL.into_iter().filter(is_offered).collect_vec();
        let markup = html! {
            (summary(&self.totals, watermarks))
            @if !self.excluded.is_nothing() { p.excluded { "Excluded: " (self.excluded) "." } }
            div.files {
                div.orders role="radiogroup" aria-label="Order" {
                    @for order in &orders {
                        label {
                            input type="radio" name="order" value=(order.names().0) checked[*order == first];
                            (order.names().1)
                        }
                    }
                }
                @for &order in &orders {
                    div.(order.names().0).tree[order == Order::Folders].list[order != Order::Folders] {
                        div.row.headings {
                            span.name { (folder.to_str_lossy()) }
                            span.bar {}
                            @for (label, _) in &tree.measures { span.figure { (label) } }
                        }
                        @if order == Order::Folders {
                            (tree.folder(&rows, folder.len(), 0, Sight::InSight))
                        } @else {
                            @let sorted = rows.iter().sorted_by(|a, b| order.rank(&a.1).total_cmp(&order.rank(&b.1)));
                            @for row in sorted { (tree.file(row, folder.len())) }
                        }
                    }
                }
            }
        };
        markup.into_string()
    }
}

/// Whether the folder around some rows starts open.
#[derive(Clone, Copy, PartialEq)]
enum Sight {
    InSight,
    Hidden,
}

impl Tree<'_> {
    /// The folders and then the files among `rows`, whose first `shown` bytes are the same.
    fn folder(&self, rows: &[FileRow], shown: usize, depth: usize, sight: Sight) -> Markup {
        let subfolder = |(file, _): FileRow| {
            let rest = &file.name()[shown..];
            let end = rest.iter().position(is_separator).filter(|_| depth < MOST_DEPTH)?;
            Some(rest[..=end].to_vec())
        };
        let (nested, files): (Vec<FileRow>, Vec<FileRow>) =
            rows.iter().partition(|&&row| subfolder(row).is_some());
        let folders = nested.chunk_by(|&a, &b| subfolder(a) == subfolder(b)).collect_vec();
        let is_open = self.is_open || (sight == Sight::InSight && folders.len() <= FEW_FOLDERS);
        html! {
            @for rows in folders {
                // A folder that holds only a folder shares its row.
                @let path = common_folder(rows.iter().map(|(file, _)| file.name()));
                details open[is_open] {
                    summary.row {
                        span.name { (path[shown..].to_str_lossy()) }
                        (self.figures(&rows.iter().map(|row| row.1).sum()))
                    }
                    (self.folder(rows, path.len(), depth + 1, if is_open { Sight::InSight } else { Sight::Hidden }))
                }
            }
            @for row in files { (self.file(row, shown)) }
        }
    }

    fn file(&self, (file, totals): FileRow, shown: usize) -> Markup {
        html! {
            div.row {
                a.name href=(self.links[&file.index()]) data-file=(file.index()) {
                    (file.name()[shown..].to_str_lossy())
                }
                @if file.is_changed() { small { "changed since the build" } }
                (self.figures(totals))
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
