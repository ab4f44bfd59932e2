//! Reads functions, which refer to names by their place in a table.

use crate::error::{Result, bail};
use crate::limits::MAX_INLINE_DEPTH;
use crate::samples::{Body, Inlined, Line, Location, Symbol, Target};
use crate::support::cursor::Cursor;
use crate::support::inflation::Inflation;

#[derive(Default)]
pub(super) struct Tables {
    pub names: Vec<Symbol>,
    /// In a context-sensitive profile, what the outermost functions are called.
    pub contexts: Option<Vec<Symbol>>,
    pub has_vtables: bool,
}

pub(super) struct BodyReader<'a, 'b> {
    pub cursor: Cursor<'a>,
    pub tables: &'b Tables,
    pub inflation: &'b mut Inflation,
}

/// What the metadata section has for each body.
#[derive(Clone, Copy)]
pub(super) struct MetadataLayout {
    pub has_checksums: bool,
    pub has_attributes: bool,
}

impl<'b> BodyReader<'_, 'b> {
    pub fn function(&mut self) -> Result<Body> {
        let head = self.cursor.uleb("a head count")?;
        let symbol = self.outer_name()?.clone();
        Ok(Body { head, ..self.body(symbol, 0)? })
    }

    fn body(&mut self, symbol: Symbol, depth: usize) -> Result<Body> {
        check_depth(depth)?;
        let mut body = Body { symbol, total: self.cursor.uleb("a total")?, ..Body::default() };
        let lines = self.count::<Line>("lines")?;
        body.lines.reserve_exact(lines);
        for _ in 0..lines {
            let location = self.location()?;
            body.lines.push(Line { location, count: self.cursor.uleb("a count")? });
            self.targets(location, &mut body.targets)?;
        }
        let calls = self.count::<Inlined>("inlined calls")?;
        body.inlined.reserve_exact(calls);
        for _ in 0..calls {
            let (location, symbol) = (self.location()?, self.name()?.clone());
            body.inlined.push(Inlined { location, body: self.body(symbol, depth + 1)? });
        }
        for _ in 0..if self.tables.has_vtables { self.cursor.count("virtual calls")? } else { 0 } {
            let location = self.location()?;
            self.targets(location, &mut body.vtables)?;
        }
        Ok(body)
    }

    fn targets(&mut self, location: Location, targets: &mut Vec<Target>) -> Result<()> {
        for _ in 0..self.count::<Target>("call targets")? {
            let symbol = self.name()?.clone();
            targets.push(Target { location, symbol, count: self.cursor.uleb("a count")? });
        }
        Ok(())
    }

    /// Reads one function's metadata into `functions`, which are sorted and have no repeats.
    pub fn metadata(&mut self, layout: MetadataLayout, functions: &mut [Body]) -> Result<()> {
        let symbol = self.outer_name()?;
        let place = functions.binary_search_by(|function| function.symbol.cmp(symbol));
        self.body_metadata(layout, place.ok().map(|place| &mut functions[place]), 0)
    }

    /// LLVM keeps the metadata of a function that it has trimmed away, so `body` may be `None`.
    fn body_metadata(
        &mut self,
        layout: MetadataLayout,
        mut body: Option<&mut Body>,
        depth: usize,
    ) -> Result<()> {
        check_depth(depth)?;
        let checksum = layout.has_checksums.then(|| self.cursor.uleb("a checksum")).transpose()?;
        let attributes = if layout.has_attributes { self.cursor.uleb32("attributes")? } else { 0 };
        if let Some(body) = &mut body {
            (body.checksum, body.attributes) = (checksum, attributes);
        }
        for _ in
            0..if self.tables.contexts.is_none() { self.cursor.count("inlined calls")? } else { 0 }
        {
            let key = (self.location()?, self.name()?);
            let callee = body.as_deref_mut().and_then(|body| {
                let place = body
                    .inlined
                    .binary_search_by(|call| (call.location, &call.body.symbol).cmp(&key));
                Some(&mut body.inlined[place.ok()?].body)
            });
            self.body_metadata(layout, callee, depth + 1)?;
        }
        Ok(())
    }

    #[inline]
    fn count<Item>(&mut self, what: &str) -> Result<usize> {
        let count = self.cursor.count(what)?;
        self.inflation.hold(count as u64, size_of::<Item>())?;
        Ok(count)
    }

    #[inline]
    fn location(&mut self) -> Result<Location> {
        let line = self.cursor.uleb32("a line")?;
        let line = line
            .try_into()
            .map_err(|_| self.cursor.damaged("a line is too far into its function"))?;
        Ok(Location { line, discriminator: self.cursor.uleb32("a discriminator")? })
    }

    pub fn name(&mut self) -> Result<&'b Symbol> {
        self.entry(&self.tables.names)
    }

    fn outer_name(&mut self) -> Result<&'b Symbol> {
        self.inflation.hold(1, size_of::<Body>())?;
        self.entry(self.tables.contexts.as_ref().unwrap_or(&self.tables.names))
    }

    #[inline]
    fn entry(&mut self, table: &'b [Symbol]) -> Result<&'b Symbol> {
        let symbol = table.get(self.cursor.uleb32("a name's number")? as usize);
        let symbol = symbol.ok_or_else(|| self.cursor.damaged("a name is not in the table"))?;
        // Uses share a name's memory, but each costs time to compare, and room in a text output.
        self.inflation.hold(1, symbol.name.len() / 4)?;
        Ok(symbol)
    }
}

fn check_depth(depth: usize) -> Result<()> {
    if depth >= MAX_INLINE_DEPTH {
        bail!(TooLarge, "calls are inlined more than {MAX_INLINE_DEPTH} deep");
    }
    Ok(())
}
