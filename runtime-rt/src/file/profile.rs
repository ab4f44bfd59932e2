//! One profile of a module: where its sections lie, how to write it and how to recognize it.

use core::ops::Range;

use profmill_layout::HeaderField::*;
use profmill_layout::{Flags, Header, HeaderField, RawVersion, Series, SeriesPlace, padding};

use super::writer::{Output, Scratch, Writer};
use crate::bytes::{WIDTH, after, part, put_u64, round_up, u32_at, u64_at};
use crate::counts::{Combine, Counts};
use crate::error::Result;
use crate::module::{Module, VTABLE_RECORD_SIZE};
use crate::sys;
use crate::values::addresses::{Addresses, VTABLE_SIZE};
use crate::values::blocks;

pub const MAGIC: u64 = WIDTH.magic();

/// Holds the header of any version.
pub type HeaderBytes = [u8; 256];

pub fn encode_header(version: &RawVersion, header: &Header) -> HeaderBytes {
    let mut bytes = [0; _];
    for (index, &field) in version.header.iter().enumerate() {
        put_u64(&mut bytes, index * 8, header[field]);
    }
    bytes
}

pub fn decode_header(bytes: &[u8]) -> Option<(&'static RawVersion, Header)> {
    let version = RawVersion::find(Flags::split(u64_at(bytes, 8)).0)?;
    let mut header = Header::default();
    for (index, &field) in version.header.iter().enumerate() {
        header[field] = u64_at(bytes, index * 8);
    }
    (header[Magic] == MAGIC && bytes.len() >= version.header_size()).then_some((version, header))
}

/// The words that every header starts from.
pub fn blank_header(version: &RawVersion, flags: Flags) -> Header {
    let mut header = Header::default();
    header[Magic] = MAGIC;
    header[Version] = flags.version_word(version.number);
    header[ValueKindLast] = version.value_kinds as u64 - 1;
    header
}

/// The module's header, without padding.
fn module_header(module: &Module, version: &RawVersion) -> Header {
    let shape = &module.shape;
    let id = module.build_id.len();
    let counters = round_up(module.counters_lead + shape.counters_size, shape.flags.counter_size());
    let mut header = blank_header(version, shape.flags);
    for (field, value) in [
        (BinaryIdsSize, if id == 0 { 0 } else { 8 + round_up(id, 8) }),
        (NumData, module.records.len().checked_div(shape.record.stride).unwrap_or(0)),
        (NumCounters, counters / shape.flags.counter_size()),
        (NumBitmapBytes, shape.bitmap_size),
        (NamesSize, module.names.len()),
        (CountersDelta, module.counters_delta as usize),
        (BitmapDelta, if version.bitmaps { module.bitmap_delta as usize } else { 0 }),
        (NumVTables, module.vtables.len() / VTABLE_RECORD_SIZE),
        (VNamesSize, module.vtable_names.len()),
    ] {
        header[field] = value as u64;
    }
    if let Some(device) = module.device() {
        header[BinaryIdsSize] += 8 + round_up(device.id.len(), 8) as u64;
        header[NumUniformCounters] = core::mem::take(&mut header[NumBitmapBytes]) / 8;
        header[UniformCountersDelta] = header[BitmapDelta];
        header[BitmapDelta] = device.run.into();
    }
    header
}

/// The padding between [`Profile::bitmap`] and the names.
#[inline(always)]
fn last_padding(module: &Module) -> HeaderField {
    if module.device().is_some() { PaddingAfterUniform } else { PaddingAfterBitmap }
}

/// Where a profile's sections lie in its file.
pub struct Profile {
    pub version: &'static RawVersion,
    counters_padding: u64,
    series: Option<Series>,
    pub start: usize,
    build_id: Range<usize>,
    pub records: Range<usize>,
    /// Where the counter section starts. From here on, a profile can move.
    pub tail: usize,
    pub counters: Range<usize>,
    pub bitmap: Range<usize>,
    pub names: Range<usize>,
    vtables: Range<usize>,
    vtable_names: Range<usize>,
    pub values: Range<usize>,
}

impl Profile {
    /// Follows a header that is the module's but for its padding. The value data is left empty.
    fn locate(
        module: &Module,
        version: &'static RawVersion,
        header: &Header,
        start: usize,
    ) -> Self {
        let word = |field| header[field] as usize;
        let span = |start: usize, len: usize| start..start + len;
        let ids = start + version.header_size();
        let records = span(ids + word(BinaryIdsSize), module.records.len());
        let tail = records.end + word(PaddingBeforeCounters);
        let counters_end = tail + word(NumCounters) * module.shape.flags.counter_size();
        let bitmap = span(counters_end + word(PaddingAfterCounters), module.shape.bitmap_size);
        let names = span(bitmap.end + word(last_padding(module)), module.names.len());
        let vtables = span(names.end + padding(names.len()), module.vtables.len());
        let vtable_names = span(vtables.end, module.vtable_names.len());
        let values = span(vtable_names.end + padding(vtable_names.len()), 0);
        Self {
            version,
            counters_padding: header[PaddingAfterCounters],
            series: None,
            start,
            build_id: span(ids + 8, module.build_id.len()),
            records,
            tail,
            counters: span(tail + module.counters_lead, module.shape.counters_size),
            bitmap,
            names,
            vtables,
            vtable_names,
            values,
        }
    }

    /// The profile at `start`, if it is whole and this module's.
    pub fn parse(module: &Module, file: &[u8], start: usize) -> Option<Self> {
        let mut profile = Self::parse_without_values(module, file, start)?;
        for (_, sites) in module.value_sites() {
            profile.values.end += blocks::check(after(file, profile.values.end), sites)?;
        }
        Some(profile)
    }

    pub fn parse_without_values(module: &Module, file: &[u8], start: usize) -> Option<Self> {
        let (version, header) = decode_header(after(file, start))?;
        let mut expected = module_header(module, version);
        expected[NamesDelta] = header[NamesDelta];
        if module.shape.bitmap_size == 0 || module.device().is_some() {
            expected[BitmapDelta] = header[BitmapDelta];
        }
        for field in [PaddingBeforeCounters, PaddingAfterCounters, last_padding(module)] {
            expected[field] = header[field].min(file.len() as u64);
        }
        if expected != header || !module.shape.possible_versions().contains(&version.number) {
            return None;
        }
        let mut profile = Self::locate(module, version, &header, start);
        profile.series = Series::from_word(match SeriesPlace::of(&header) {
            SeriesPlace::Header => header[NamesDelta],
            SeriesPlace::Padding => u64_at(part(file, profile.records.end..profile.tail), 0),
        });
        (profile.values.end <= file.len() && profile.describes(module, file)).then_some(profile)
    }

    /// Compares all that does not depend on where the module was loaded.
    fn describes(&self, module: &Module, file: &[u8]) -> bool {
        let Addresses { records, vtables } = self.addresses(file);
        let [ours, theirs] =
            [module.vtables, vtables].map(|vtables| vtables.as_chunks::<VTABLE_RECORD_SIZE>().0);
        let vtable = |record: &[u8; _]| (u64_at(record, 0), u32_at(record, VTABLE_SIZE));
        part(file, self.build_id.clone()) == module.build_id
            && module.device().is_none_or(|it| after(file, self.last_id(it.id)).starts_with(it.id))
            && part(file, self.names.clone()) == module.names
            && part(file, self.vtable_names.clone()) == module.vtable_names
            && ours.iter().map(vtable).eq(theirs.iter().map(vtable))
            && module.shape.fingerprint_of(records) == module.shape.fingerprint
    }

    /// Where `id` starts, if it is the last of the binary IDs.
    fn last_id(&self, id: &[u8]) -> usize {
        self.records.start - round_up(id.len(), 8)
    }

    /// The series, if it lies right after the records and not in the header.
    fn series_in_padding(&self) -> Option<Series> {
        self.series.filter(|_| self.records.is_empty())
    }

    /// The first place that the tail can take.
    pub fn earliest_tail(&self) -> usize {
        self.records.end + if self.series_in_padding().is_some() { 8 } else { 0 }
    }

    /// The header, were the counts to start at `tail` and the names at `names`.
    pub fn header(&self, module: &Module, tail: usize, names: usize) -> HeaderBytes {
        let mut header = module_header(module, self.version);
        header[PaddingBeforeCounters] = (tail - self.records.end) as u64;
        header[PaddingAfterCounters] = self.counters_padding;
        header[last_padding(module)] = (names - tail - (self.bitmap.end - self.tail)) as u64;
        if SeriesPlace::of(&header) == SeriesPlace::Header {
            header[NamesDelta] = self.series.map_or(0, Series::word);
        }
        encode_header(self.version, &header)
    }

    pub fn addresses<'a>(&self, file: &'a [u8]) -> Addresses<'a> {
        let (records, vtables) = (self.records.clone(), self.vtables.clone());
        Addresses { records: part(file, records), vtables: part(file, vtables) }
    }

    pub fn counts<'a>(&self, file: &'a [u8]) -> Counts<'a> {
        let (counters, bitmap) = (self.counters.clone(), self.bitmap.clone());
        Counts { counters: part(file, counters), bitmap: part(file, bitmap) }
    }

    /// Whether it was laid out for `%c`. No other has a whole word after its counters.
    pub fn is_continuous(&self) -> bool {
        self.counters_padding >= 8
    }
}

/// A profile that is yet to be written.
pub struct NewProfile<'a> {
    pub module: &'a Module,
    pub counts: Counts<'a>,
    /// Encoded value data.
    pub values: &'a [u8],
    /// Gives the counters and the bitmaps pages of their own, to be mapped.
    pub continuous: bool,
    pub series: Option<Series>,
}

impl NewProfile<'_> {
    pub fn place(&self, start: usize) -> Result<Profile> {
        let (module, version) = (self.module, self.module.version_to_write()?);
        let mut header = module_header(module, version);
        let locate = |header: &Header| Profile {
            series: self.series,
            ..Profile::locate(module, version, header, start)
        };
        let packed = locate(&header);
        let (counters, bitmap) = (packed.bitmap.start - packed.tail, packed.bitmap.len());
        let (unit, mark) = if self.continuous { (sys::page_size(), 8) } else { (8, 0) };
        header[PaddingBeforeCounters] =
            (round_up(packed.earliest_tail(), unit) - packed.tail) as u64;
        header[PaddingAfterCounters] = (round_up(counters + mark, unit) - counters) as u64;
        header[last_padding(module)] = (round_up(bitmap, unit) - bitmap) as u64;
        let mut profile = locate(&header);
        profile.values.end += self.values.len();
        Ok(profile)
    }

    pub fn write(&self, place: &Profile, scratch: &mut Scratch, output: Output) -> Result {
        let module = self.module;
        let mut writer = Writer::new(place.start, scratch, output);
        let header = place.header(module, place.tail, place.names.start);
        writer.bytes(part(&header, 0..place.version.header_size()))?;
        if !module.build_id.is_empty() {
            writer.bytes(&(module.build_id.len() as u64).to_le_bytes())?;
            writer.bytes(module.build_id)?;
        }
        if let Some(device) = module.device() {
            writer.fill_to(place.last_id(device.id) - 8, 0)?;
            writer.bytes(&device.id.len().to_le_bytes())?;
            writer.bytes(device.id)?;
        }
        if let Some(series) = place.series_in_padding() {
            writer.fill_to(place.records.end, 0)?;
            writer.bytes(&series.word().to_le_bytes())?;
        }
        let unrun = Combine::counters(module.shape.flags).neutral();
        for (range, bytes, otherwise) in [
            (&place.records, module.records, 0),
            (&place.counters, self.counts.counters, unrun),
            (&place.bitmap, self.counts.bitmap, 0),
            (&place.names, module.names, 0),
            (&place.vtables, module.vtables, 0),
            (&place.vtable_names, module.vtable_names, 0),
            (&place.values, self.values, 0),
        ] {
            writer.fill_to(range.start, 0)?;
            writer.bytes(bytes)?;
            writer.fill_to(range.end, otherwise)?;
        }
        writer.flush()
    }
}
