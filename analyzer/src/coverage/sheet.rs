//! The tables of a report, apart from how a terminal or Markdown draws them.

use super::group::whole_functions;
use super::lines::FileLines;
use super::model::Function;
use super::options::TableOptions;
use super::ranges::LineRanges;
use super::review::{Movement, Review};
use super::selection::Selection;
use super::share::{Share, Totals};

/// Rows that each have a name, some figures and a note.
pub(super) struct Sheet {
    /// Of the names, of each figure, and of the notes.
    pub headings: Vec<&'static str>,
    pub rows: Vec<SheetRow>,
    pub total: SheetRow,
}

pub(super) struct SheetRow {
    pub name: String,
    /// The first is of lines.
    pub figures: Vec<Share>,
    pub note: String,
}

type SheetColumn = (&'static str, Option<bool>, fn(&Totals) -> Share);

impl SheetRow {
    fn total(figures: Vec<Share>) -> Self {
        Self { name: "TOTAL".into(), figures, note: String::new() }
    }
}

impl Sheet {
    /// A row for each file.
    pub fn of_files(selection: &Selection, options: TableOptions) -> Self {
        let all: [SheetColumn; 6] = [
            ("Lines", Some(true), |totals| totals.lines),
            ("Functions", None, |totals| totals.functions),
            ("Branches", options.branches, |totals| totals.branches),
            ("Regions", options.regions, |totals| totals.regions),
            ("MC/DC", options.mcdc, |totals| totals.mcdc),
            ("Instantiations", options.instantiations.or(Some(false)), |totals| {
                totals.instantiations
            }),
        ];
        let is_shown =
            |(_, wanted, share): &SheetColumn| wanted.unwrap_or(share(&selection.totals).count > 0);
        let measures: Vec<SheetColumn> = all.into_iter().filter(is_shown).collect();
        let figures = |totals: &Totals| measures.iter().map(|(.., share)| share(totals)).collect();
        let rows = selection.files.iter().map(|(file, totals)| SheetRow {
            name: file.name_text(),
            figures: figures(totals),
            note: match file.is_changed {
                true => "changed since the build".into(),
                false => gaps(selection.coverage.lines_of(file)),
            },
        });
        let headings =
            ["File"].into_iter().chain(measures.iter().map(|it| it.0)).chain(["Missing"]);
        Self {
            headings: headings.collect(),
            rows: rows.collect(),
            total: SheetRow::total(figures(&selection.totals)),
        }
    }

    /// A row for each function, under the name that `name` gives.
    pub fn of_functions(selection: &Selection, name: impl Fn(&Function) -> String) -> Self {
        let mut rows = Vec::new();
        for (file, _) in selection.counted_files() {
            let groups = selection.coverage.groups(file);
            rows.extend(whole_functions(&groups, file).map(|group| {
                let lines = selection.coverage.lines_of(file).part(group.line()..=group.end().line);
                SheetRow {
                    name: format!(
                        "{}:{} {}",
                        file.name_text(),
                        group.line(),
                        name(group.representative())
                    ),
                    figures: vec![lines.totals().lines],
                    note: gaps(&lines),
                }
            }));
        }
        Self {
            headings: vec!["Function", "Lines", "Missing"],
            rows,
            total: SheetRow::total(vec![selection.totals.lines]),
        }
    }

    /// A row for each file that has changed lines with code, if there is a patch.
    pub fn of_changes(review: &Review) -> Option<Self> {
        let rows = review.changed.as_ref()?.iter().map(|(file, lines)| SheetRow {
            name: file.name_text(),
            figures: vec![lines.totals().lines],
            note: gaps(lines),
        });
        let total = SheetRow::total(vec![review.changed_lines()?]);
        Some(Self {
            headings: vec!["File", "Changed lines", "Missing"],
            rows: rows.collect(),
            total,
        })
    }

    /// A row for each file that differs from the baseline.
    pub fn of_movement(selection: &Selection, movement: &Movement) -> Self {
        let row = |name: &str, before: Share, after: Share, lines: [(&str, &LineRanges); 2]| {
            let points = (before.count > 0 && after.count > 0)
                .then(|| format!("{:+.2}", after.percent() - before.percent()));
            let lines = lines.into_iter().filter(|(_, lines)| !lines.is_empty());
            let notes =
                points.into_iter().chain(lines.map(|(what, lines)| format!("{what} {lines}")));
            SheetRow {
                name: name.into(),
                figures: vec![after, before],
                note: notes.collect::<Vec<_>>().join("; "),
            }
        };
        let rows = movement.files.iter().map(|it| {
            row(&it.name, it.before, it.after, [("lost", &it.lost), ("gained", &it.gained)])
        });
        let none = LineRanges::default();
        let total = row("TOTAL", movement.before, selection.totals.lines, [("", &none); 2]);
        Self { headings: vec!["File", "Lines", "Baseline", "Change"], rows: rows.collect(), total }
    }
}

fn gaps(lines: &FileLines) -> String {
    lines.gaps().collect::<LineRanges>().to_string()
}
