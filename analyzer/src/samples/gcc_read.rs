use std::sync::Arc;

use bstr::ByteSlice;
use profmill_layout::ByteOrder;

use super::{Body, GCC_MAGIC, Inlined, Line, Location, SampleFormat, Samples, Symbol, Target, tag};
use crate::error::{Result, bail};
use crate::limits::MAX_INLINE_DEPTH;
use crate::support::cursor::Cursor;
use crate::support::inflation::Inflation;

/// What early converters wrote in place of version 1: the GCC release "4.7".
const VERSION_407: u32 = u32::from_be_bytes(*b"407*");

/// gcov's data has the same magic number, and then a GCC release in four letters as its version.
pub(crate) fn starts_as_profile(head: &[u8]) -> bool {
    let is_ours =
        |&version: &[u8; 4]| matches!(u32::from_le_bytes(version), 0..=0xffff | VERSION_407);
    head.strip_prefix(GCC_MAGIC).is_some_and(|rest| rest.first_chunk().is_none_or(is_ours))
}

pub(super) fn read(bytes: &[u8], inflation: &mut Inflation) -> Result<(Samples, SampleFormat)> {
    let mut cursor = Cursor::new(bytes, ByteOrder::Little);
    cursor.u32("header")?;
    let version = cursor.u32("header")?;
    let Some(format) = SampleFormat::gcc(if version == VERSION_407 { 1 } else { version }) else {
        bail!(
            Unsupported,
            "it is AutoFDO version {version}; this profmill reads AutoFDO versions 1 to 3"
        );
    };
    cursor.u32("header")?;
    let mut reader = GccReader { cursor, format, symbols: Vec::new(), inflation };
    if format == SampleFormat::Gcc3 {
        reader.expect(tag::SUMMARY, "the summary")?;
        reader.cursor.words(5, "the summary")?;
        let cutoffs = reader.cursor.u64("the summary")?;
        reader.cursor.items(cutoffs, 20, "the summary")?;
    }
    reader.symbols()?;
    reader.section(tag::FUNCTIONS, "functions")?;
    let count = reader.cursor.u32("functions")?;
    let functions = (0..count).map(|_| reader.function()).collect::<Result<_>>()?;
    // Compilers take nothing from the sections that follow, but they must start here.
    reader.expect(tag::MODULES, "modules")?;
    if reader.cursor.rest().contains_str([GCC_MAGIC, &version.to_le_bytes()].concat()) {
        return Err(reader
            .cursor
            .damaged("another profile follows; AutoFDO files cannot be joined with cat"));
    }
    Ok((Samples { functions, ..Samples::default() }, format))
}

struct GccReader<'a> {
    cursor: Cursor<'a>,
    format: SampleFormat,
    symbols: Vec<Symbol>,
    inflation: &'a mut Inflation,
}

impl GccReader<'_> {
    fn expect(&mut self, tag: u32, what: &str) -> Result<()> {
        if self.cursor.u32(what)? != tag {
            return Err(self.cursor.damaged(&format!("expected the tag of {what}")));
        }
        Ok(())
    }

    /// Writers disagree on the unit of a section's length, so no reader uses it.
    fn section(&mut self, tag: u32, what: &str) -> Result<()> {
        self.expect(tag, what)?;
        self.cursor.u32(what).map(drop)
    }

    fn string(&mut self) -> Result<Arc<[u8]>> {
        let length = self.cursor.u32("a name")?;
        let unit = if self.format == SampleFormat::Gcc1 { 4 } else { 1 };
        let bytes = self.cursor.items(length.into(), unit, "a name")?;
        self.inflation.hold(1, 2 * size_of::<Symbol>() + bytes.len())?;
        Ok(bytes[..bytes.find_byte(0).unwrap_or(bytes.len())].into())
    }

    fn symbols(&mut self) -> Result<()> {
        self.section(tag::NAMES, "names")?;
        let has_files = self.format == SampleFormat::Gcc3;
        let count = if has_files { self.cursor.u32("file names")? } else { 0 };
        let files = (0..count).map(|_| self.string()).collect::<Result<Vec<_>>>()?;
        for _ in 0..self.cursor.u32("names")? {
            let name = self.string()?;
            let index = if has_files { self.cursor.u32("a name's file")? } else { u32::MAX };
            let file = files.get(index as usize).cloned();
            if file.is_none() && index != u32::MAX {
                return Err(self.cursor.damaged("a name's file is not among the file names"));
            }
            self.symbols.push(Symbol { name, file });
        }
        Ok(())
    }

    /// For a body or a target. Folding may give each its own copy of the name.
    fn symbol(&mut self, index: u64) -> Result<Symbol> {
        let symbol = usize::try_from(index).ok().and_then(|index| self.symbols.get(index));
        let symbol =
            symbol.ok_or_else(|| self.cursor.damaged("a function is not among the names"))?;
        let file = symbol.file.as_deref().unwrap_or_default();
        self.inflation.hold(1, size_of::<Inlined>() + symbol.name.len() + file.len())?;
        Ok(symbol.clone())
    }

    fn location(&mut self) -> Result<Location> {
        let packed = self.cursor.u32("a location")?;
        Ok(Location { line: (packed >> 16) as u16, discriminator: packed & 0xffff })
    }

    fn function(&mut self) -> Result<Body> {
        let head = self.cursor.u64("a function")?;
        let timestamp =
            if self.format == SampleFormat::Gcc3 { self.cursor.u64("a function")? } else { 0 };
        Ok(Body { head, timestamp, ..self.body(1)? })
    }

    /// The format stores no totals, so they are added up here.
    fn body(&mut self, depth: usize) -> Result<Body> {
        if depth > MAX_INLINE_DEPTH {
            bail!(TooLarge, "calls are inlined more than {MAX_INLINE_DEPTH} deep");
        }
        let name = self.cursor.u32("a function")?;
        let mut body = Body { symbol: self.symbol(name.into())?, ..Body::default() };
        let (lines, calls) = (self.cursor.u32("a function")?, self.cursor.u32("a function")?);
        for _ in 0..lines {
            let location = self.location()?;
            let (targets, count) = (self.cursor.u32("a line")?, self.cursor.u64("a line")?);
            self.inflation.hold(1, size_of::<Line>())?;
            body.lines.push(Line { location, count });
            body.total = body.total.saturating_add(count);
            for _ in 0..targets {
                // GCC skips this word, and its number for call targets has changed over time.
                self.cursor.u32("a call target")?;
                let (name, count) =
                    (self.cursor.u64("a call target")?, self.cursor.u64("a call target")?);
                body.targets.push(Target { location, symbol: self.symbol(name)?, count });
            }
        }
        for _ in 0..calls {
            let call = Inlined { location: self.location()?, body: self.body(depth + 1)? };
            body.total = body.total.saturating_add(call.body.total);
            body.inlined.push(call);
        }
        Ok(body)
    }
}
