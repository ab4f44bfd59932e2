//! Tells a later dump of one process or pool from a new run.

use std::ops::Range;

use profmill_layout::{ByteOrder, Series};

use super::Part;
use crate::counters::values;
use crate::error::Result;
use crate::support::cursor::Cursor;
use crate::support::inflation::Inflation;

/// One of the profiles in a raw file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SeriesSpan {
    /// `None` unless profmill's runtime wrote the profile to a file or a pipe.
    pub series: Option<Series>,
    /// Where it lies in the file. These bytes alone are a whole raw file too.
    pub bytes: Range<usize>,
}

/// The series of each profile in an uncompressed raw file, in file order. The fillers with which
/// the runtime hides an unfinished write are left out. No counts are read, and no binary is needed.
///
/// # Errors
/// If the file is not a raw profile, or is truncated or damaged.
pub fn raw_series(bytes: &[u8]) -> Result<Vec<SeriesSpan>> {
    let mut cursor = Cursor::new(bytes, ByteOrder::Little);
    let inflation = &mut Inflation::of(bytes);
    let mut spans = Vec::new();
    loop {
        cursor.skip_zeros();
        let start = cursor.position();
        let Some(part) = Part::next(&mut cursor, inflation)? else { return Ok(spans) };
        for _ in part.records.iter().filter(|record| record.num_value_sites() != [0; 3]) {
            values::read_block(&mut cursor, inflation, |_| {})?;
        }
        if !part.is_filler() {
            spans.push(SeriesSpan { series: part.series, bytes: start..cursor.position() });
        }
    }
}
