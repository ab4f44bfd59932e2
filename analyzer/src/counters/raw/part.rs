use profmill_layout::HeaderField::*;
use profmill_layout::{
    FILLER_MARK, Flags, Header, RawVersion, Series, SeriesPlace, Target, VERSIONS,
};

use super::Records;
use crate::account::kind::check_flags;
use crate::error::{Result, bail};
use crate::support::cursor::Cursor;
use crate::support::inflation::Inflation;
use crate::symbols::name_section;

/// The sections of one binary's profile. Its value data follows them in the file.
pub(crate) struct Part<'a> {
    pub target: Target,
    pub version: &'static RawVersion,
    pub flags: Flags,
    pub header: Header,
    pub series: Option<Series>,
    pub binary_ids: Cursor<'a>,
    pub records: Records<'a>,
    pub counters: &'a [u8],
    pub bitmap: &'a [u8],
    pub uniform: &'a [[u8; 8]],
    pub names: &'a [u8],
    pub vtables: &'a [u8],
    pub vtable_names: &'a [u8],
}

impl<'a> Part<'a> {
    /// Reads the next part, if there is one, and leaves `cursor` at its value data.
    #[cfg_attr(target_family = "wasm", inline(never))]
    pub fn next(cursor: &mut Cursor<'a>, inflation: &mut Inflation) -> Result<Option<Self>> {
        cursor.skip_zeros();
        if cursor.is_empty() {
            return Ok(None);
        }
        let Some(target) = Target::from_magic(cursor.clone().array("a header")?) else {
            return Err(cursor.damaged(
                "what follows the profile is not another one; if several processes wrote this \
                 file at once, put %p or %m in LLVM_PROFILE_FILE",
            ));
        };
        cursor.order = target.order;
        let (version, flags, header) = read_header(cursor)?;

        let binary_ids = cursor.nested(header[BinaryIdsSize], "binary IDs")?;
        let stride = version.record(target.width).stride;
        let records = cursor.items(header[NumData], stride, "function records")?;
        let padding = cursor.bytes(header[PaddingBeforeCounters], "padding")?;
        let series = match SeriesPlace::of(&header) {
            SeriesPlace::Header => header[NamesDelta],
            SeriesPlace::Padding => padding.first_chunk().map_or(0, |&word| target.order.u64(word)),
        };
        let counters = cursor.items(header[NumCounters], flags.counter_size(), "counters")?;
        cursor.bytes(header[PaddingAfterCounters], "padding")?;
        let bitmap = cursor.bytes(header[NumBitmapBytes], "MC/DC bitmaps")?;
        cursor.bytes(header[PaddingAfterBitmap], "padding")?;
        let uniform = cursor.words(header[NumUniformCounters], "uniform counters")?;
        cursor.bytes(header[PaddingAfterUniform], "padding")?;
        let names = cursor.padded(header[NamesSize], "names")?;
        let vtable_size = target.width.vtable_record_size();
        let vtables = cursor.items(header[NumVTables], vtable_size, "vtable records")?;
        let vtable_names = cursor.padded(header[VNamesSize], "vtable names")?;
        for section in [names, vtable_names] {
            inflation.add_names(name_section::plain_size(section, inflation)?)?;
        }
        Ok(Some(Self {
            target,
            version,
            flags,
            header,
            series: Series::from_word(series),
            binary_ids,
            records: Records::new(records, version, target),
            counters,
            bitmap,
            uniform,
            names,
            vtables,
            vtable_names,
        }))
    }

    /// Whether profmill's runtime wrote this to hide bytes that are unfinished or damaged.
    pub fn is_filler(&self) -> bool {
        self.header[NamesDelta] == FILLER_MARK
    }

    /// Whether some records were left in the binary to keep the file small.
    pub fn is_correlated(&self) -> bool {
        let has_counters = !self.counters.is_empty();
        has_counters && (self.header[NumData] == 0 || self.flags.has(Flags::DEBUG_INFO_CORRELATED))
    }
}

fn read_header(cursor: &mut Cursor) -> Result<(&'static RawVersion, Flags, Header)> {
    let (number, flags) = Flags::split(cursor.order.u64(cursor.clone().words(2, "header")?[1]));
    let Some(version) = RawVersion::find(number) else {
        let [oldest, .., newest] = &VERSIONS;
        bail!(
            Unsupported,
            "it is raw profile version {number}, and this profmill reads versions {} to {}",
            oldest.number,
            newest.number
        );
    };
    check_flags(flags)?;
    let mut header = Header::default();
    let words = cursor.words(version.header.len() as u64, "header")?;
    for (&field, &word) in version.header.iter().zip(words) {
        header[field] = cursor.order.u64(word);
    }
    Ok((version, flags, header))
}
