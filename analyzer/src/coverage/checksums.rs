//! The MD5 of each source file, which DWARF 5 keeps in the headers of its line tables.

use foldhash::HashMap;
use gimli::{AttributeValue, DebugLine, DebugLineOffset, DebugLineStr, EndianSlice, LittleEndian};
use object::{CompressionFormat, Object, ObjectKind, ObjectSection, ReadRef};

use super::paths::resolve;
use crate::binary::Binary;

/// By path.
pub(super) type Checksums = HashMap<Vec<u8>, [u8; 16]>;

/// A table's size, version, address and segment sizes, and the size of the rest of its header.
const START_BYTES: u64 = 12;

/// Those that a linked binary has. They only add certainty, so what cannot be read is passed over.
pub(super) fn of_binary<'a, R: ReadRef<'a>>(binary: &Binary<'a, R>, data: R) -> Checksums {
    let mut found = Checksums::default();
    if binary.0.kind() != ObjectKind::Relocatable && binary.0.is_little_endian() {
        read_tables(binary, data, &mut found);
    }
    found
}

/// The tables can be most of a binary, so only their headers are read.
fn read_tables<'a, R: ReadRef<'a>>(
    binary: &Binary<'a, R>,
    data: R,
    found: &mut Checksums,
) -> Option<()> {
    let plain = |name: &str| {
        let range = binary.0.section_by_name(name)?.compressed_file_range().ok()?;
        (range.format == CompressionFormat::None).then_some((range.offset, range.compressed_size))
    };
    let (offset, size) = plain(".debug_line_str")?;
    let strings = DebugLineStr::new(data.read_bytes_at(offset, size).ok()?, LittleEndian);
    let (mut offset, size) = plain(".debug_line")?;
    let end = offset.checked_add(size)?;
    while offset < end {
        let start: [u8; START_BYTES as usize] =
            data.read_bytes_at(offset, START_BYTES).ok()?.try_into().ok()?;
        let [size, version, header_size] =
            [0, 1, 2].map(|word| u32::from_le_bytes(start.as_chunks().0[word]));
        if version as u16 == 5 && header_size < size {
            let mut header =
                data.read_bytes_at(offset, START_BYTES + u64::from(header_size)).ok()?.to_vec();
            // As if the table had no rows.
            header[..4].copy_from_slice(&header_size.checked_add(8)?.to_le_bytes());
            read_header(&header, strings, found);
        }
        offset += 4 + u64::from(size);
    }
    Some(())
}

fn read_header<'a>(
    bytes: &'a [u8],
    strings: DebugLineStr<EndianSlice<'a, LittleEndian>>,
    found: &mut Checksums,
) -> Option<()> {
    let table =
        DebugLine::new(bytes, LittleEndian).program(DebugLineOffset(0), 8, None, None).ok()?;
    let header = Some(table.header()).filter(|header| header.file_has_md5())?;
    let text = |value: AttributeValue<EndianSlice<'a, LittleEndian>>| match value {
        AttributeValue::DebugLineStrRef(offset) => Some(strings.get_str(offset).ok()?.slice()),
        AttributeValue::String(text) => Some(text.slice()),
        _ => None,
    };
    let compilation_folder = text(header.directory(0)?)?;
    for file in header.file_names().iter().filter(|file| *file.md5() != [0; 16]) {
        let folder = resolve(compilation_folder, text(file.directory(header)?)?);
        found.insert(resolve(&folder, text(file.path_name())?), *file.md5());
    }
    Some(())
}
