//! Writes the headers and the sections.

use std::io::{self, Write};

use bstr::ByteSlice;
use flate2::Compression;
use flate2::write::ZlibEncoder;

use super::encoder::{Encoder, location, number, strings, summary};
use super::{ENTRY_BYTES, EXTENSIBLE, MAGIC, PLAIN, VERSION, flag, section};
use crate::samples::{Body, SampleFormat, Samples, UNIQUE_SUFFIX};
use crate::support::lines::decimal;
use crate::support::parallel::write_each;
use crate::support::pool::{self, prelude::*};

/// The attribute of a context that an earlier pass chose to inline.
const SHOULD_BE_INLINED: u32 = 2;

pub(crate) fn write_plain(samples: &Samples, out: &mut impl Write) -> io::Result<()> {
    let needs_sections = |body: &Body| {
        body.checksum.is_some()
            || body.attributes != 0
            || body.symbol.is_context()
            || !body.vtables.is_empty()
    };
    if samples.notes.has_md5_names || samples.any_body(needs_sections) {
        let problem = "the plain binary format cannot hold pseudo-probes, calling contexts, vtables or MD5 names; write extbinary";
        return Err(io::Error::other(problem));
    }
    let (encoder, mut start) = (Encoder::new(samples)?, header(PLAIN));
    summary(&mut start, samples);
    number(&mut start, encoder.names.len() as u64);
    strings(&mut start, encoder.names.iter().copied())?;
    out.write_all(&start)?;
    write_each(&samples.by_total(), out, |function, out| {
        encoder.function(out, function);
        Ok(())
    })
}

pub(crate) fn write_extensible(
    samples: &Samples,
    format: SampleFormat,
    out: &mut impl Write,
) -> io::Result<()> {
    let (encoder, summary) = pool::join(|| Encoder::new(samples), || summary_section(samples));
    let (encoder, mut summary) = (encoder?, summary);
    summary.flags |= flag_if(encoder.has_vtables, flag::VTABLES);
    let [offsets, functions] = function_sections(samples, &encoder);
    let mut symbol_list = NewSection::new(section::SYMBOL_LIST, 0);
    strings(&mut symbol_list.bytes, samples.notes.symbol_list.iter().map(|name| &name[..]))?;
    // LLVM reads them in this order, and needs the offsets before the functions.
    let mut sections = [
        summary,
        name_section(samples, &encoder)?,
        context_section(&encoder),
        offsets,
        functions,
        symbol_list,
        metadata_section(samples, &encoder),
    ];
    if format == SampleFormat::CompressedExtBinary {
        sections.par_iter_mut().try_for_each(NewSection::compress)?;
    }

    let mut start = header(EXTENSIBLE);
    start.extend((sections.len() as u64).to_le_bytes());
    let mut offset = (start.len() + sections.len() * ENTRY_BYTES) as u64;
    for NewSection { kind, flags, bytes } in &sections {
        start.extend(
            [*kind, *flags, offset, bytes.len() as u64].map(u64::to_le_bytes).as_flattened(),
        );
        offset += bytes.len() as u64;
    }
    out.write_all(&start)?;
    sections.iter().try_for_each(|section| out.write_all(&section.bytes))
}

struct NewSection {
    kind: u64,
    flags: u64,
    bytes: Vec<u8>,
}

impl NewSection {
    fn new(kind: u64, flags: u64) -> Self {
        Self { kind, flags, bytes: Vec::new() }
    }

    fn compress(&mut self) -> io::Result<()> {
        // Readers take plain sections too, and this spares the page's first load a compressor.
        if cfg!(target_family = "wasm") {
            return Ok(());
        }
        self.flags |= flag::COMPRESSED;
        if !self.bytes.is_empty() {
            let mut encoder = ZlibEncoder::new(Vec::new(), Compression::default());
            encoder.write_all(&self.bytes)?;
            let (stored, mut sizes) = (encoder.finish()?, Vec::new());
            [self.bytes.len(), stored.len()]
                .iter()
                .for_each(|&size| number(&mut sizes, size as u64));
            self.bytes = [sizes, stored].concat();
        }
        Ok(())
    }
}

fn header(format: u64) -> Vec<u8> {
    let mut header = Vec::new();
    [MAGIC | format, VERSION].iter().for_each(|&value| number(&mut header, value));
    header
}

fn flag_if(applies: bool, flag: u64) -> u64 {
    if applies { flag } else { 0 }
}

fn has_contexts(samples: &Samples) -> bool {
    samples.functions.iter().any(|function| function.symbol.is_context())
}

fn summary_section(samples: &Samples) -> NewSection {
    let notes = &samples.notes;
    let is_pre_inlined =
        notes.is_pre_inlined || samples.any_body(|body| body.attributes & SHOULD_BE_INLINED != 0);
    let flags = flag_if(notes.is_partial, flag::PARTIAL)
        | flag_if(notes.is_flow_sensitive, flag::FLOW_SENSITIVE)
        | flag_if(has_contexts(samples), flag::FULL_CONTEXTS)
        | flag_if(is_pre_inlined, flag::PRE_INLINED);
    let mut section = NewSection::new(section::SUMMARY, flags);
    summary(&mut section.bytes, samples);
    section
}

fn name_section(samples: &Samples, encoder: &Encoder) -> io::Result<NewSection> {
    let has_unique = samples.notes.has_unique_suffixes
        || encoder.names.iter().any(|name| name.contains_str(UNIQUE_SUFFIX));
    let mut section = NewSection::new(section::NAMES, flag_if(has_unique, flag::UNIQUE_SUFFIXES));
    number(&mut section.bytes, encoder.names.len() as u64);
    if samples.notes.has_md5_names {
        section.flags |= flag::MD5_NAMES | flag::FIXED_LENGTH_MD5;
        for name in &encoder.names {
            let md5 = decimal(name)
                .ok_or_else(|| io::Error::other("a name among MD5 names is no MD5"))?;
            section.bytes.extend(md5.to_le_bytes());
        }
    } else {
        strings(&mut section.bytes, encoder.names.iter().copied())?;
    }
    Ok(section)
}

fn context_section(encoder: &Encoder) -> NewSection {
    let mut section = NewSection::new(section::CONTEXTS, 0);
    number(&mut section.bytes, encoder.contexts.len() as u64);
    for frames in &encoder.contexts {
        number(&mut section.bytes, frames.len() as u64);
        for frame in frames {
            let numbers =
                [encoder.place(frame.function), frame.line.into(), frame.discriminator.into()];
            numbers.iter().for_each(|&value| number(&mut section.bytes, value));
        }
    }
    section
}

/// The table of offsets, and the functions that it points into.
fn function_sections(samples: &Samples, encoder: &Encoder) -> [NewSection; 2] {
    let mut functions = NewSection::new(section::FUNCTIONS, 0);
    let mut entries = Vec::with_capacity(samples.functions.len());
    for function in samples.by_total() {
        entries.push((encoder.outer_place(&function.symbol), functions.bytes.len() as u64));
        encoder.function(&mut functions.bytes, function);
    }
    entries.sort_unstable();
    let mut offsets =
        NewSection::new(section::OFFSETS, flag_if(has_contexts(samples), flag::ORDERED));
    number(&mut offsets.bytes, entries.len() as u64);
    for (place, offset) in entries {
        [place, offset].iter().for_each(|&value| number(&mut offsets.bytes, value));
    }
    [offsets, functions]
}

fn metadata_section(samples: &Samples, encoder: &Encoder) -> NewSection {
    fn add(section: &mut NewSection, encoder: &Encoder, body: &Body) {
        if section.flags & flag::PSEUDO_PROBES != 0 {
            number(&mut section.bytes, body.checksum.unwrap_or(0));
        }
        if section.flags & flag::ATTRIBUTES != 0 {
            number(&mut section.bytes, body.attributes.into());
        }
        if encoder.contexts.is_empty() {
            number(&mut section.bytes, body.inlined.len() as u64);
            for call in &body.inlined {
                location(&mut section.bytes, call.location);
                number(&mut section.bytes, encoder.place(&call.body.symbol.name));
                add(section, encoder, &call.body);
            }
        }
    }
    let has_attributes = has_contexts(samples) || samples.any_body(|body| body.attributes != 0);
    let has_checksums = samples.functions.iter().any(|function| function.checksum.is_some());
    let flags =
        flag_if(has_checksums, flag::PSEUDO_PROBES) | flag_if(has_attributes, flag::ATTRIBUTES);
    let mut section = NewSection::new(section::METADATA, flags);
    for function in samples.functions.iter().filter(|_| flags != 0) {
        number(&mut section.bytes, encoder.outer_place(&function.symbol));
        add(&mut section, encoder, function);
    }
    section
}
