//! Reports for a pull request: Markdown for a comment, and GitHub's annotations.

use std::io::{self, Write};

use itertools::Itertools;

use super::options::TableOptions;
use super::review::Review;
use super::selection::Selection;
use super::share::Share;
use super::sheet::{Sheet, SheetRow};
use super::table::cut_end;

/// These keep three tables within the 65,536 characters of a comment on GitHub.
const MOST_ROWS: usize = 50;
const NOTE_WIDTH: usize = 80;

impl Selection<'_> {
    /// Writes the totals, any `review`, and the least covered files.
    ///
    /// # Errors
    ///
    /// Only those of `out`.
    pub fn write_markdown(
        &self,
        review: &Review,
        options: TableOptions,
        out: &mut impl Write,
    ) -> io::Result<()> {
        writeln!(out, "## Coverage: {} of lines", self.totals.lines)?;
        if let Some(sheet) = Sheet::of_changes(review) {
            write_sheet(sheet, out)?;
        }
        if let Some(movement) = &review.movement {
            write_sheet(Sheet::of_movement(self, movement), out)?;
        }
        write_sheet(Sheet::of_files(self, options), out)?;
        if !self.excluded.is_nothing() {
            writeln!(out, "\nExcluded: {}.", self.excluded)?;
        }
        Ok(())
    }

    /// Writes a workflow command of GitHub Actions for each range of lines that never ran: of the
    /// changed lines if `review` has a patch, and otherwise of all.
    ///
    /// # Errors
    ///
    /// Only those of `out`.
    pub fn write_annotations(&self, review: &Review, out: &mut impl Write) -> io::Result<()> {
        let files = match &review.changed {
            Some(changed) => changed.iter().map(|(file, lines)| (*file, lines)).collect_vec(),
            None => {
                self.files.iter().map(|&(file, _)| (file, self.coverage.lines_of(file))).collect()
            }
        };
        for (file, lines) in files {
            let name = file.name_text().replace('%', "%25").replace(':', "%3A").replace(',', "%2C");
            for (first, last) in lines.gaps().map(|gap| gap.into_inner()) {
                let which = if first == last {
                    format!("Line {first}")
                } else {
                    format!("Lines {first}-{last}")
                };
                writeln!(
                    out,
                    "::warning file={name},line={first},endLine={last},title=Not covered::{which} never ran"
                )?;
            }
        }
        Ok(())
    }
}

fn write_sheet(Sheet { headings, mut rows, total }: Sheet, out: &mut impl Write) -> io::Result<()> {
    rows.sort_by(|a, b| a.figures[0].percent().total_cmp(&b.figures[0].percent()));
    let figure = |share: &Share| match share.count {
        0 => "-".to_owned(),
        _ => format!("{share} ({}/{})", share.covered, share.count),
    };
    let cells = |row: &SheetRow| {
        format!(
            "{} | {} |",
            row.figures.iter().map(figure).join(" | "),
            cut_end(&row.note, NOTE_WIDTH)
        )
    };
    writeln!(
        out,
        "\n| {} |\n|---|{}---|",
        headings.join(" | "),
        "--:|".repeat(total.figures.len())
    )?;
    writeln!(out, "| **Total** | {}", cells(&total))?;
    for row in rows.iter().take(MOST_ROWS) {
        writeln!(out, "| <code>{}</code> | {}", as_text(&row.name), cells(row))?;
    }
    if rows.len() > MOST_ROWS {
        writeln!(out, "| and {} more that are better covered |", rows.len() - MOST_ROWS)?;
    }
    Ok(())
}

/// A character reference means nothing to Markdown, to its tables or to HTML.
fn as_text(name: &str) -> String {
    let is_plain = |c: char| !c.is_ascii_punctuation() || "/.-".contains(c);
    let letters = name.chars().collect_vec();
    let is_inside_word = |at: usize| {
        [at.wrapping_sub(1), at + 1]
            .iter()
            .all(|&at| letters.get(at).is_some_and(|c| c.is_alphanumeric()))
    };
    let each = letters.iter().enumerate().map(|(at, &c)| match c {
        _ if is_plain(c) || (c == '_' && is_inside_word(at)) => c.to_string(),
        _ => format!("&#{};", u32::from(c)),
    });
    each.collect()
}
