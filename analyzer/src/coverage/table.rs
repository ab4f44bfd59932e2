//! The tables for a terminal.

use std::io::{self, Write};

use super::model::Function;
use super::options::TableOptions;
use super::paint::{FAIR, GOOD, HEADING, POOR, Paint};
use super::review::Review;
use super::selection::Selection;
use super::share::Share;
use super::sheet::{Sheet, SheetRow};

const SPACING: usize = 2;
const PERCENT_WIDTH: usize = "100.0%".len();

/// In a narrow terminal, names are cut to this before a column goes.
const LEAST_NAME_WIDTH: usize = 24;
const LEAST_NOTE_WIDTH: usize = 14;

impl Selection<'_> {
    /// Writes a row for each file with its missing lines, what was left out, and any `review`.
    ///
    /// # Errors
    ///
    /// Only those of `out`.
    pub fn write_table(
        &self,
        review: &Review,
        options: TableOptions,
        out: &mut impl Write,
    ) -> io::Result<()> {
        self.write_sheets(Sheet::of_files(self, options), review, options, out)
    }

    /// As [`Self::write_table`], with a row for each function under the name that `name` gives.
    ///
    /// # Errors
    ///
    /// Only those of `out`.
    pub fn write_function_table(
        &self,
        name: impl Fn(&Function) -> String,
        review: &Review,
        options: TableOptions,
        out: &mut impl Write,
    ) -> io::Result<()> {
        self.write_sheets(Sheet::of_functions(self, name), review, options, out)
    }

    fn write_sheets(
        &self,
        first: Sheet,
        review: &Review,
        options: TableOptions,
        out: &mut impl Write,
    ) -> io::Result<()> {
        write_sheet(&first, options, out)?;
        if !self.excluded.is_nothing() {
            writeln!(out, "Excluded: {}.", self.excluded)?;
        }
        let movement = review.movement.as_ref().map(|movement| Sheet::of_movement(self, movement));
        for sheet in movement.into_iter().chain(Sheet::of_changes(review)) {
            writeln!(out)?;
            write_sheet(&sheet, options, out)?;
        }
        Ok(())
    }
}

fn fraction(share: Share) -> String {
    format!("{}/{}", share.covered, share.count)
}

fn write_sheet(sheet: &Sheet, options: TableOptions, out: &mut impl Write) -> io::Result<()> {
    let [name_heading, headings @ .., note_heading] = &sheet.headings[..] else { return Ok(()) };
    let rows = || sheet.rows.iter().chain([&sheet.total]);
    let widest = |width: fn(&SheetRow) -> usize| rows().map(width).max().unwrap_or(0);
    let fraction_width = widest(|row| fraction(row.figures[0]).len());
    let mut widths: Vec<usize> = headings.iter().map(|it| it.len().max(PERCENT_WIDTH)).collect();
    widths[0] = widths[0].max(fraction_width + 1 + PERCENT_WIDTH);

    let limit = options.width.unwrap_or(usize::MAX);
    let whole_name = widest(|row| row.name.chars().count()).max(name_heading.len());
    let least_note = widest(|row| row.note.len()).clamp(note_heading.len(), LEAST_NOTE_WIDTH);
    let figures =
        |widths: &[usize]| widths.iter().map(|width| width + SPACING).sum::<usize>() + SPACING;
    while widths.len() > 1
        && whole_name.min(LEAST_NAME_WIDTH) + figures(&widths) + least_note > limit
    {
        widths.pop();
    }
    let room = limit.saturating_sub(figures(&widths));
    let name_width = whole_name.min(room.saturating_sub(least_note).max(name_heading.len() + 1));
    let note_width = room.saturating_sub(name_width);

    let paint = Paint(options.color);
    let mut top = format!("{name_heading:name_width$}");
    headings
        .iter()
        .zip(&widths)
        .for_each(|(it, width)| top += &format!("{it:>0$}", width + SPACING));
    paint.write(HEADING, format!("{top}  {note_heading}"), out)?;
    writeln!(out)?;
    for row in rows() {
        let name = cut_start(&row.name, name_width);
        // A format's own padding stops at 65,535, and a C++ name may be longer.
        write!(out, "{name}{}", " ".repeat(name_width.saturating_sub(name.chars().count())))?;
        for (index, (&share, width)) in row.figures.iter().zip(&widths).enumerate() {
            let before = if index == 0 { fraction(share) + " " } else { String::new() };
            write!(out, "{before:>0$}", width + SPACING - PERCENT_WIDTH)?;
            let style = [POOR, FAIR, GOOD][share.grade(Share::WATERMARKS)];
            Paint(options.color && share.count > 0).write(
                style,
                format!("{share:>PERCENT_WIDTH$}"),
                out,
            )?;
        }
        match &cut_end(&row.note, note_width)[..] {
            "" => writeln!(out)?,
            note => writeln!(out, "  {note}")?,
        }
    }
    Ok(())
}

/// The end of a path says the most.
fn cut_start(name: &str, width: usize) -> String {
    match name.chars().count().saturating_sub(width) {
        0 => name.into(),
        excess => ['…'].into_iter().chain(name.chars().skip(excess + 1)).collect(),
    }
}

/// Cuts between words, so that no line number is cut into another.
pub(super) fn cut_end(note: &str, width: usize) -> String {
    if note.len() <= width {
        return note.into();
    }
    format!("{}…", &note[..note[..width.saturating_sub(1)].rfind(' ').map_or(0, |at| at + 1)])
}
