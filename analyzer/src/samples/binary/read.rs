//! Reads the headers and the sections.

use bytes::Bytes;
use profmill_layout::ByteOrder;

use super::bodies::{BodyReader, MetadataLayout, Tables};
use super::{ENTRY_BYTES, VERSION, flag, section};
use crate::error::{Error, Result, bail, error};
use crate::samples::context::{self, Frame};
use crate::samples::{SampleFormat, Samples, Symbol};
use crate::support::cursor::Cursor;
use crate::support::inflation::Inflation;
use crate::symbols::name_section::inflate;

pub(crate) fn read_plain(
    bytes: &[u8],
    inflation: &mut Inflation,
) -> Result<(Samples, SampleFormat)> {
    let mut cursor = after_version(bytes)?;
    let expected = summary(&mut cursor)?;
    let tables = &Tables { names: names(&mut cursor, 0, inflation)?, ..Tables::default() };
    let (mut reader, mut samples) = (BodyReader { cursor, tables, inflation }, Samples::default());
    while !reader.cursor.is_empty() {
        samples.functions.push(reader.function()?);
    }
    // The format has no end marker, but its summary says how many functions there were.
    let found = samples.functions.len() as u64;
    if found < expected {
        return Err(error!(Truncated, "truncated: it ends after {found} of {expected} functions")
            .at(bytes.len()));
    }
    Ok((samples, SampleFormat::Binary))
}

pub(crate) fn read_extensible(
    bytes: &[u8],
    inflation: &mut Inflation,
) -> Result<(Samples, SampleFormat)> {
    let (mut samples, mut tables) = (Samples::default(), Tables::default());
    let (mut format, mut metadata) = (SampleFormat::ExtBinary, Vec::new());
    let sections = sections(bytes)?;
    let inflated =
        sections.iter().map(|section| section.inflate(inflation)).collect::<Result<Vec<_>>>()?;
    for (StoredSection { kind, flags, stored }, inflated) in sections.into_iter().zip(&inflated) {
        let mut cursor =
            inflated.as_ref().map_or(stored, |plain| Cursor::part(plain, ByteOrder::Little));
        let has = |flag: u64| flags & flag != 0;
        if kind == section::FUNCTIONS && has(flag::COMPRESSED) {
            format = SampleFormat::CompressedExtBinary;
        }
        let notes = &mut samples.notes;
        match kind {
            section::SUMMARY => {
                notes.is_partial = has(flag::PARTIAL);
                notes.is_flow_sensitive = has(flag::FLOW_SENSITIVE);
                notes.is_pre_inlined = has(flag::PRE_INLINED);
                tables.contexts = has(flag::FULL_CONTEXTS).then(Vec::new);
                tables.has_vtables = has(flag::VTABLES);
            }
            section::METADATA => {
                let layout = MetadataLayout {
                    has_checksums: has(flag::PSEUDO_PROBES),
                    has_attributes: has(flag::ATTRIBUTES),
                };
                metadata.push((layout, cursor));
            }
            _ if cursor.is_empty() => {}
            section::NAMES => {
                notes.has_md5_names = has(flag::MD5_NAMES);
                notes.has_unique_suffixes = notes.has_md5_names && has(flag::UNIQUE_SUFFIXES);
                tables.names = names(&mut cursor, flags, inflation)?;
            }
            section::CONTEXTS if tables.contexts.is_some() => {
                tables.contexts =
                    Some(contexts(BodyReader { cursor, tables: &tables, inflation })?);
            }
            section::FUNCTIONS => {
                let mut reader = BodyReader { cursor, tables: &tables, inflation };
                while !reader.cursor.is_empty() {
                    samples.functions.push(reader.function()?);
                }
            }
            section::SYMBOL_LIST => {
                while !cursor.is_empty() {
                    notes.symbol_list.insert(string(&mut cursor, inflation)?.name);
                }
            }
            // The offsets only let a compiler read some functions and not all.
            _ => {}
        }
    }
    samples.normalize();
    for (layout, cursor) in metadata {
        if layout.has_checksums {
            samples
                .functions
                .iter_mut()
                .for_each(|it| it.visit_mut(&mut |body| _ = body.checksum.get_or_insert(0)));
        }
        let mut reader = BodyReader { cursor, tables: &tables, inflation };
        while !reader.cursor.is_empty() {
            reader.metadata(layout, &mut samples.functions)?;
        }
    }
    Ok((samples, format))
}

struct StoredSection<'a> {
    kind: u64,
    flags: u64,
    stored: Cursor<'a>,
}

impl StoredSection<'_> {
    fn inflate(&self, inflation: &mut Inflation) -> Result<Option<Bytes>> {
        let mut cursor = self.stored.clone();
        if self.flags & flag::COMPRESSED == 0 || cursor.is_empty() || self.kind == section::OFFSETS
        {
            return Ok(None);
        }
        let (size, stored_size) =
            (cursor.uleb("a section's size")?, cursor.uleb("a section's size")?);
        inflation.hold(size, 1)?;
        let plain = inflate(cursor.bytes(stored_size, "a compressed section")?, size);
        plain.map(Some).map_err(|_| self.stored.damaged("a section does not decompress"))
    }
}

fn after_version(bytes: &[u8]) -> Result<Cursor<'_>> {
    let mut cursor = Cursor::new(bytes, ByteOrder::Little);
    cursor.uleb("a magic number")?;
    match cursor.uleb("a version")? {
        VERSION => Ok(cursor),
        other => bail!(
            Unsupported,
            "it is a binary sample profile of version {other}, and this profmill reads {VERSION}"
        ),
    }
}

/// In the order in which they must be read, which is not that of their bytes.
fn sections(bytes: &[u8]) -> Result<Vec<StoredSection<'_>>> {
    let mut header = after_version(bytes)?;
    let count = header.u64("the number of sections")?;
    let mut table =
        header.nested(count.saturating_mul(ENTRY_BYTES as u64), "the table of sections")?;
    let (mut sections, mut claimed) = (Vec::new(), header.position() as u64);
    while !table.is_empty() {
        let mut word = || table.u64("a section");
        let [kind, flags, offset, size] = [word()?, word()?, word()?, word()?];
        check_flags(kind, flags)?;
        let mut file = Cursor::new(bytes, ByteOrder::Little);
        file.bytes(offset, "sections")?;
        sections.push(StoredSection { kind, flags, stored: file.nested(size, "a section")? });
        claimed = claimed.saturating_add(size);
    }
    if claimed != bytes.len() as u64 {
        let problem =
            "its sections do not add up to the file; such files cannot be joined with cat";
        return Err(table.damaged(problem));
    }
    Ok(sections)
}

/// Refuses what a newer LLVM may add, and this reader would drop or misread.
fn check_flags(kind: u64, flags: u64) -> Result<()> {
    use flag::*;
    let unknown = || -> Error {
        error!(
            Unsupported,
            "it has a section of type {kind} with flags {flags:#x}: it is damaged or from a newer LLVM"
        )
    };
    let known = match kind {
        section::SUMMARY => PARTIAL | FULL_CONTEXTS | FLOW_SENSITIVE | PRE_INLINED | VTABLES,
        section::NAMES => MD5_NAMES | FIXED_LENGTH_MD5 | UNIQUE_SUFFIXES,
        section::METADATA => PSEUDO_PROBES | ATTRIBUTES,
        section::OFFSETS => ORDERED,
        section::SYMBOL_LIST | section::CONTEXTS | section::FUNCTIONS => 0,
        _ => return Err(unknown()),
    };
    if flags & !(known | COMPRESSED | FLAT) == 0 { Ok(()) } else { Err(unknown()) }
}

/// Passes over the summary, which follows from the functions, and returns how many those are.
fn summary(cursor: &mut Cursor) -> Result<u64> {
    let mut functions = 0;
    // The number of functions is the last of five totals.
    for _ in 0..5 {
        functions = cursor.uleb("the summary")?;
    }
    for _ in 0..3 * cursor.count("cutoffs")? as u64 {
        cursor.uleb("a cutoff")?;
    }
    Ok(functions)
}

fn names(cursor: &mut Cursor, flags: u64, inflation: &mut Inflation) -> Result<Vec<Symbol>> {
    let count = cursor.count("names")?;
    let name = |_| {
        let md5 = match (flags & flag::MD5_NAMES, flags & flag::FIXED_LENGTH_MD5) {
            (0, 0) => return string(cursor, inflation),
            (_, 0) => cursor.uleb("a name's MD5")?,
            _ => cursor.u64("a name's MD5")?,
        };
        inflation.hold(2, size_of::<Symbol>())?;
        Ok(Symbol::of_md5(md5))
    };
    (0..count).map(name).collect()
}

fn string(cursor: &mut Cursor, inflation: &mut Inflation) -> Result<Symbol> {
    let length = memchr::memchr(0, cursor.rest()).unwrap_or(cursor.rest().len());
    inflation.hold(1, 2 * size_of::<Symbol>() + length)?;
    Ok(Symbol::new(&cursor.bytes(length as u64 + 1, "a name")?[..length]))
}

fn contexts(mut reader: BodyReader) -> Result<Vec<Symbol>> {
    let (mut contexts, mut frames) = (Vec::new(), Vec::new());
    for _ in 0..reader.cursor.count("contexts")? {
        frames.clear();
        for _ in 0..reader.cursor.count("frames")? {
            let function = &reader.name()?.name;
            reader.inflation.hold(1, function.len() + size_of::<Frame>())?;
            let [line, discriminator] =
                [reader.cursor.uleb32("a line")?, reader.cursor.uleb32("a discriminator")?];
            frames.push(Frame { function, line, discriminator });
        }
        if frames.is_empty() {
            return Err(reader.cursor.damaged("a context has no function"));
        }
        contexts.push(context::symbol(&frames));
    }
    Ok(contexts)
}
