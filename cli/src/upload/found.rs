//! A file to upload, and the parts of it that are tracked apart.

use std::borrow::Cow;

use profmill_analyzer::{Format, raw_series, timers};
use profmill_service::SeriesVersion;

use super::sent::hash;
use crate::io::stamp::Stamp;

/// One profile file, decompressed and out of its archive.
pub struct Found<'a> {
    /// What the account calls it.
    pub label: &'a str,
    /// Its real path, which for a member goes through its archive. A pipe has none.
    pub place: Option<(String, Stamp)>,
    pub weight: u64,
    pub format: Format,
    pub bytes: &'a [u8],
}

/// A file's profile of one series, or all that it has without any.
pub(super) struct Unit<'a> {
    pub series: Option<u64>,
    pub bytes: Cow<'a, [u8]>,
    pub hash: String,
}

impl Unit<'_> {
    pub fn version(&self) -> Option<SeriesVersion> {
        let digest = u64::from_str_radix(self.hash.get(..16)?, 16).ok()?;
        Some(SeriesVersion::new(self.series?, digest))
    }
}

pub(super) fn units<'a>(file: &Found<'a>) -> Vec<Unit<'a>> {
    let unit = |series, bytes: Cow<'a, [u8]>| Unit { series, hash: hash(&bytes), bytes };
    // The merger says what is wrong with a file that cannot be walked.
    let spans = if file.format == Format::Raw {
        raw_series(file.bytes).unwrap_or_default()
    } else {
        Vec::new()
    };
    if spans.iter().all(|span| span.series.is_none()) {
        return vec![unit(timers::series(file.bytes), file.bytes.into())];
    }
    let (mut units, mut rest) = (Vec::new(), Vec::new());
    for span in spans {
        match span.series {
            Some(series) => units.push(unit(Some(series.word()), file.bytes[span.bytes].into())),
            None => rest.extend(&file.bytes[span.bytes]),
        }
    }
    units.extend((!rest.is_empty()).then(|| unit(None, rest.into())));
    units
}
