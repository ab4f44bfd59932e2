use profmill_layout::{ByteOrder, Flags};

use super::{IndexedVersion, since};
use crate::builds::BuildId;
use crate::cursor::Cursor;
use crate::error::{Result, bail};
use crate::kind::check_flags;
use crate::name::NameArena;
use crate::name_section;
use crate::profile::{Extras, Function, Profile, Pseudo, Trace};
use crate::values;

/// A checked indexed profile whose names and counters are still in the input.
pub(crate) struct File<'a> {
    pub version: u32,
    pub records: Vec<Record<'a>>,
    /// All but the functions.
    pub rest: Profile,
}

pub(crate) struct Record<'a> {
    pub name: &'a [u8],
    pub name_md5: u64,
    pub hash: u64,
    counters: &'a [[u8; 8]],
    pub extras: Option<Box<Extras>>,
}

impl<'a> Record<'a> {
    pub fn counters(&self) -> impl ExactSizeIterator<Item = u64> + Clone + use<'a> {
        self.counters.iter().map(|&counter| u64::from_le_bytes(counter))
    }

    /// As [`Function::total`].
    pub fn total(&self) -> u128 {
        let pseudo = self.counters().next().and_then(Pseudo::from_first_counter);
        if pseudo.is_some() { 0 } else { self.counters().map(u128::from).sum() }
    }
}

/// Hands out cursors at offsets, and remembers how far any of them read.
struct Sections<'a> {
    file: Cursor<'a>,
    end: usize,
}

impl<'a> Sections<'a> {
    fn read<T>(
        &mut self,
        offset: u64,
        read: impl FnOnce(&mut Cursor<'a>) -> Result<T>,
    ) -> Result<T> {
        let mut cursor = self.file.clone();
        cursor.bytes(offset, "records")?;
        let section = read(&mut cursor)?;
        self.end = self.end.max(cursor.position());
        Ok(section)
    }
}

impl<'a> File<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let mut cursor = Cursor::new(bytes, ByteOrder::Little);
        let mut sections = Sections { file: cursor.clone(), end: 0 };
        cursor.u64("header")?;
        let (version, flags) = Flags::split(cursor.u64("header")?);
        let newest = IndexedVersion::NEWEST.number();
        if !(1..=newest).contains(&version) {
            bail!(
                Unsupported,
                "it is indexed profile version {version}, and this profmill reads versions 1 to {newest}"
            );
        }
        check_flags(flags)?;
        cursor.u64("header")?;
        if cursor.u64("header")? != 0 {
            return Err(cursor.damaged("the hash type is not MD5"));
        }
        let table = cursor.u64("header")?;
        let mut offset = |since| (version >= since).then(|| cursor.u64("header")).transpose();
        offset(since::MEMORY_PROFILE)?;
        let binary_ids = offset(since::BINARY_IDS)?;
        let traces = offset(since::TRACES)?.filter(|_| flags.has(Flags::TEMPORAL));
        let vtable_names = offset(since::VTABLES)?;

        let mut rest =
            Profile { flags: flags.without(Flags::DEBUG_INFO_CORRELATED), ..Profile::default() };
        let names = sections.read(table, |table| {
            let (buckets, names) = (table.u64("the hash table")?, table.u64("the hash table")?);
            table.words(buckets, "the hash table")?;
            Ok(names)
        })?;
        if let Some(offset) = binary_ids {
            rest.binary_ids = sections.read(offset, |section| {
                let size = section.u64("binary IDs")?;
                BuildId::read_all(section.nested(size, "binary IDs")?)
            })?;
        }
        if let Some(offset) = vtable_names {
            rest.vtable_names = sections.read(offset, |section| {
                let size = section.u64("vtable names")?;
                name_section::decode(section.padded(size, "vtable names")?)
            })?;
        }
        if let Some(offset) = traces {
            (rest.traces, rest.traces_seen) = sections.read(offset, read_traces)?;
        }
        if bytes[sections.end..].iter().any(|&byte| byte != 0) {
            bail!(
                Damaged,
                "damaged: more follows the profile, from byte {}; indexed profiles cannot be joined with cat",
                sections.end
            );
        }

        if version >= since::SUMMARY {
            for _ in 0..=u8::from(flags.has(Flags::CONTEXT_SENSITIVE)) {
                let (fields, cutoffs) = (cursor.u64("the summary")?, cursor.u64("the summary")?);
                cursor.words(fields, "the summary")?;
                cursor.items(cutoffs, 24, "the summary")?;
            }
        }
        let buckets = cursor.nested(table.saturating_sub(cursor.position() as u64), "records")?;
        Ok(Self { version, records: read_buckets(buckets, names, version)?, rest })
    }

    pub fn into_profile(self) -> Profile {
        let mut arena = NameArena::default();
        let functions = self.records.into_iter().map(|record| Function {
            name: arena.copy(record.name, record.name_md5),
            hash: record.hash,
            counters: record.counters().collect(),
            extras: record.extras,
        });
        Profile { functions: functions.collect(), ..self.rest }
    }
}

fn read_traces(section: &mut Cursor) -> Result<(Vec<Trace>, u64)> {
    let (count, seen) = (section.u64("traces")?, section.u64("traces")?);
    let mut traces = Vec::new();
    for _ in 0..count {
        let (weight, length) = (section.u64("a trace")?, section.u64("a trace")?);
        let functions =
            section.words(length, "a trace")?.iter().map(|&md5| u64::from_le_bytes(md5));
        traces.push(Trace { weight, functions: functions.collect() });
    }
    Ok((traces, seen))
}

fn read_buckets(mut buckets: Cursor<'_>, names: u64, version: u32) -> Result<Vec<Record<'_>>> {
    const SMALLEST_ITEM: usize = 40;
    let mut records =
        Vec::with_capacity((buckets.rest().len() / SMALLEST_ITEM).min(names as usize));
    let mut left_in_bucket = 0;
    for _ in 0..names {
        if left_in_bucket == 0 {
            left_in_bucket = buckets.u16("a bucket")?;
        }
        left_in_bucket =
            left_in_bucket.checked_sub(1).ok_or_else(|| buckets.damaged("a bucket is empty"))?;
        let name_md5 = buckets.u64("a name's hash")?;
        let (name_size, data_size) =
            (buckets.u64("a name's size")?, buckets.u64("a record's size")?);
        let name = buckets.bytes(name_size, "a name")?;
        let mut data = buckets.nested(data_size, "a record")?;
        loop {
            let hash = data.u64("a function's hash")?;
            let count = match version {
                since::SEVERAL_HASHES.. => data.u64("the number of counters")?,
                _ => data.rest().len() as u64 / 8,
            };
            if count == 0 {
                return Err(data.damaged("a function has no counters"));
            }
            let counters = data.words(count, "counters")?;
            records.push(Record {
                name,
                name_md5,
                hash,
                counters,
                extras: read_extras(&mut data, version)?,
            });
            if data.is_empty() {
                break;
            }
        }
    }
    if left_in_bucket > 0 || buckets.rest().len() >= 8 {
        return Err(buckets.damaged("there are more functions than the hash table says"));
    }
    Ok(records)
}

fn read_extras(data: &mut Cursor, version: u32) -> Result<Option<Box<Extras>>> {
    let mut extras = Extras::default();
    if version >= since::BITMAPS {
        let size = data.u64("the bitmap's size")?;
        extras.bitmap = match version {
            since::PACKED_BITMAPS.. => data.padded(size, "a bitmap")?.to_vec(),
            _ => data.words(size, "a bitmap")?.iter().map(|word| word[0]).collect(),
        };
    }
    if version >= since::UNIFORMITY {
        let size = data.u64("the uniformity bits' size")?;
        extras.uniform_bits = data.padded(size, "uniformity bits")?.to_vec();
    }
    if version >= since::VALUES {
        values::read_block(data, |sites| extras.sites[sites.kind as usize] = sites.decode())?;
    }
    Ok(extras.boxed())
}
