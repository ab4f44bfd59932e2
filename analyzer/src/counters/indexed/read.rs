use profmill_layout::{ByteOrder, Flags};

use super::{IndexedVersion, MAGIC, since};
use crate::account::kind::check_flags;
use crate::binary::build_id::BuildId;
use crate::counters::profile::{Extras, Function, Profile, Pseudo, Trace};
use crate::counters::values;
use crate::error::{Result, bail};
use crate::support::cursor::Cursor;
use crate::support::inflation::Inflation;
use crate::support::simd::prefetch;
use crate::symbols::name::NameArena;
use crate::symbols::name_section;

/// Where a record starts is known only from the one before, so its bytes are asked for early.
const PREFETCH_DISTANCE: usize = 4096;

/// A checked indexed profile whose names and counters are still in the input.
pub(crate) struct File<'a> {
    pub version: u32,
    pub records: Vec<IndexedRecord<'a>>,
    /// All but the functions.
    pub rest: Profile,
}

pub(crate) struct IndexedRecord<'a> {
    pub name: &'a [u8],
    pub name_md5: u64,
    pub hash: u64,
    pub counters: &'a [[u8; 8]],
    pub extras: Option<Box<Extras>>,
}

impl<'a> IndexedRecord<'a> {
    pub fn counters(&self) -> impl ExactSizeIterator<Item = u64> + Clone + use<'a> {
        self.counters.iter().map(|&counter| u64::from_le_bytes(counter))
    }

    /// As [`Function::total`].
    pub fn total(&self) -> u128 {
        let pseudo = self.counters().next().and_then(Pseudo::from_first_counter);
        if pseudo.is_some() { 0 } else { self.counters().map(u128::from).sum() }
    }

    #[inline]
    pub fn into_function(self, arena: &mut NameArena) -> Function {
        Function {
            name: arena.copy(self.name, self.name_md5),
            hash: self.hash,
            counters: self.counters().collect(),
            extras: self.extras,
        }
    }
}

impl<'a> File<'a> {
    /// `visit` sees each record while its bytes are still in the processor's cache.
    pub fn parse(
        bytes: &'a [u8],
        inflation: &mut Inflation,
        mut visit: impl FnMut(&IndexedRecord),
    ) -> Result<Self> {
        let mut cursor = Cursor::new(bytes, ByteOrder::Little);
        let header = Header::read(&mut cursor)?;
        let mut buckets = cursor.nested(header.table - cursor.position() as u64, "records")?;
        let expected = cursor.clone().words(2, "the hash table")?[1];
        let room = most_records(buckets.rest().len()).min(u64::from_le_bytes(expected) as usize);
        let (mut records, mut names) = (Vec::with_capacity(room), 0);
        while header.has_bucket_at(buckets.position()) {
            prefetch(buckets.rest().get(PREFETCH_DISTANCE..).unwrap_or_default());
            names += read_bucket(&mut buckets, header.version, inflation, |record| {
                visit(&record);
                records.push(record)
            })?;
        }
        let rest = header.read_rest(cursor, names, inflation)?;

        Ok(Self { version: header.version, records, rest })
    }

    pub fn into_profile(self) -> Profile {
        let mut arena = NameArena::default();
        let functions = self.records.into_iter().map(|record| record.into_function(&mut arena));
        Profile { functions: functions.collect(), ..self.rest }
    }
}

/// About how many records there can be in `size` bytes.
pub(super) fn most_records(size: usize) -> usize {
    size / 48
}

/// What comes before the records. The offsets are of what comes after them.
#[derive(Clone)]
pub(super) struct Header {
    pub version: u32,
    pub flags: Flags,
    pub table: u64,
    binary_ids: Option<u64>,
    traces: Option<u64>,
    vtable_names: Option<u64>,
}

impl Header {
    pub fn read(cursor: &mut Cursor) -> Result<Self> {
        if cursor.array("header")? != MAGIC {
            bail!(NotAProfile, "not an indexed profile");
        }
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
        if version >= since::SUMMARY {
            for _ in 0..=u8::from(flags.has(Flags::CONTEXT_SENSITIVE)) {
                let (fields, cutoffs) = (cursor.u64("the summary")?, cursor.u64("the summary")?);
                cursor.words(fields, "the summary")?;
                cursor.items(cutoffs, 24, "the summary")?;
            }
        }
        let in_order = table >= cursor.position() as u64
            && [binary_ids, traces, vtable_names].into_iter().flatten().all(|at| at >= table);
        if !in_order {
            return Err(cursor.damaged("its sections are out of order"));
        }
        let flags = flags.without(Flags::DEBUG_INFO_CORRELATED);
        Ok(Self { version, flags, table, binary_ids, traces, vtable_names })
    }

    /// Less than a word before the table is padding.
    pub fn has_bucket_at(&self, position: usize) -> bool {
        position as u64 + 8 <= self.table
    }

    /// Reads from the table to the end of the file, which had this many `names`.
    pub fn read_rest(
        &self,
        table: Cursor,
        names: u64,
        inflation: &mut Inflation,
    ) -> Result<Profile> {
        let mut sections = Sections { start: table, end: 0 };
        let mut rest = Profile { flags: self.flags, ..Profile::default() };
        sections.read(self.table, |table| {
            let buckets = table.u64("the hash table")?;
            if table.u64("the hash table")? != names {
                return Err(table.damaged("there are not as many functions as the hash table says"));
            }
            table.words(buckets, "the hash table").map(drop)
        })?;
        if let Some(offset) = self.binary_ids {
            rest.binary_ids = sections.read(offset, |section| {
                let size = section.u64("binary IDs")?;
                BuildId::read_all(section.nested(size, "binary IDs")?, inflation)
            })?;
        }
        if let Some(offset) = self.vtable_names {
            rest.vtable_names = sections.read(offset, |section| {
                let size = section.u64("vtable names")?;
                name_section::decode(section.padded(size, "vtable names")?, inflation)
            })?;
        }
        if let Some(offset) = self.traces {
            (rest.traces, rest.traces_seen) = sections.read(offset, read_traces)?;
        }
        let end = sections.end;
        if sections.read(end as u64, |after| Ok(after.rest().iter().any(|&byte| byte != 0)))? {
            bail!(
                Damaged,
                "damaged: more follows the profile, from byte {end}; indexed profiles cannot be joined with cat"
            );
        }
        Ok(rest)
    }
}

/// Hands out cursors at offsets, and remembers how far any of them read.
struct Sections<'a> {
    start: Cursor<'a>,
    end: usize,
}

impl<'a> Sections<'a> {
    fn read<T>(
        &mut self,
        offset: u64,
        read: impl FnOnce(&mut Cursor<'a>) -> Result<T>,
    ) -> Result<T> {
        let mut cursor = self.start.clone();
        let Some(gap) = offset.checked_sub(cursor.position() as u64) else {
            return Err(cursor.damaged("a record runs into the hash table"));
        };
        cursor.bytes(gap, "records")?;
        let section = read(&mut cursor)?;
        self.end = self.end.max(cursor.position());
        Ok(section)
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

/// Reads one chain of the hash table, and returns how many names it has.
#[inline]
pub(super) fn read_bucket<'a>(
    buckets: &mut Cursor<'a>,
    version: u32,
    inflation: &mut Inflation,
    mut visit: impl FnMut(IndexedRecord<'a>),
) -> Result<u64> {
    let names = buckets.u16("a bucket")?;
    if names == 0 {
        return Err(buckets.damaged("a bucket is empty"));
    }
    for _ in 0..names {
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
            let extras = read_extras(&mut data, version, inflation)?;
            // Records that share this name each copy it, so each must pay for it.
            let size = size_of::<(IndexedRecord, Function)>() + name.len() + size_of_val(counters);
            inflation.hold(1, size + extras.as_deref().map_or(0, Extras::memory_size))?;
            visit(IndexedRecord { name, name_md5, hash, counters, extras });
            if data.is_empty() {
                break;
            }
        }
    }
    Ok(names.into())
}

#[inline]
fn read_extras(
    data: &mut Cursor,
    version: u32,
    inflation: &mut Inflation,
) -> Result<Option<Box<Extras>>> {
    // Most functions have no extras, so none are allocated until one is found.
    let mut extras: Option<Box<Extras>> = None;
    if version >= since::BITMAPS
        && let size @ 1.. = data.u64("the bitmap's size")?
    {
        extras.get_or_insert_default().bitmap = match version {
            since::PACKED_BITMAPS.. => data.padded(size, "a bitmap")?.to_vec(),
            _ => data.words(size, "a bitmap")?.iter().map(|word| word[0]).collect(),
        };
    }
    if version >= since::UNIFORMITY
        && let size @ 1.. = data.u64("the uniformity bits' size")?
    {
        extras.get_or_insert_default().uniform_bits =
            data.padded(size, "uniformity bits")?.to_vec();
    }
    if version >= since::VALUES {
        values::read_block(data, inflation, |sites| {
            if !sites.sizes.is_empty() {
                extras.get_or_insert_default().sites[sites.kind as usize] = sites.decode();
            }
        })?;
    }
    Ok(extras)
}
