//! Columns of figures, each row ending in a name that may be of any length.

use std::io::{self, Write};

use indicatif::HumanCount;

#[derive(Default)]
pub struct Table(Vec<(Vec<String>, String)>);

impl Table {
    pub fn new(headings: &[&str], last: &str) -> Self {
        Self(vec![(headings.iter().map(|&heading| heading.to_owned()).collect(), last.to_owned())])
    }

    /// A row may have fewer figures than there are columns.
    pub fn row(&mut self, figures: impl Into<Vec<String>>, name: impl Into<String>) {
        self.0.push((figures.into(), name.into()));
    }

    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        let columns = self.0.first().map_or(0, |(headings, _)| headings.len());
        let width = |column: usize| {
            self.0.iter().filter_map(|(figures, _)| figures.get(column)).map(String::len).max()
        };
        let widths: Vec<usize> = (0..columns).filter_map(width).collect();
        for (figures, name) in &self.0 {
            for (column, width) in widths.iter().enumerate() {
                write!(out, "{:>width$}  ", figures.get(column).map_or("", String::as_str))?;
            }
            writeln!(out, "{name}")?;
        }
        Ok(())
    }
}

pub fn number(count: u64) -> String {
    HumanCount(count).to_string()
}

pub fn percent(share: f64) -> String {
    format!("{:.2}%", share * 100.0)
}
