use std::iter::Peekable;

use bstr::ByteSlice;
use foldhash::HashSet;
use profmill_layout::{Flags, ValueKind};

use super::{EXTERNAL, HEADERS, TRACES_HEADER};
use crate::counters::profile::{Extras, Function, Profile, Trace};
use crate::counters::values::{SiteValue, Sites, VALUE_BYTES};
use crate::error::{Result, error};
use crate::support::inflation::Inflation;
use crate::support::lines::{NumberedLine, content_lines, decimal, unexpected};
use crate::symbols::name::{Name, NameArena, md5};
use crate::symbols::name_section::SEPARATOR;

const FRONT_END: &str = ":fe";
const NOT_ENTRY_FIRST: &str = ":not_entry_first";

#[cfg_attr(target_family = "wasm", inline(never))]
pub(crate) fn read(text: &[u8], inflation: &mut Inflation) -> Result<Profile> {
    let mut reader = TextReader {
        lines: content_lines(text).peekable(),
        profile: Profile::default(),
        arena: NameArena::default(),
        named: HashSet::default(),
        inflation,
    };
    reader.headers()?;
    while let Some(name) = reader.lines.next() {
        let function = reader.function(name)?;
        // The memory for its counters and values was held as each line was read.
        reader.inflation.hold(
            1,
            size_of::<Function>()
                + name.1.len()
                + function.extras.as_ref().map_or(0, |_| size_of::<Extras>()),
        )?;
        reader.profile.functions.push(function);
    }
    Ok(reader.profile)
}

/// Whether `head` starts as a profile does, and as no log is likely to.
pub(crate) fn starts_as_profile(head: &[u8]) -> bool {
    let mut lines = content_lines(head).map(|(_, line)| line);
    let Some(first) = lines.next() else { return false };
    let headers = HEADERS.iter().map(|&(header, ..)| header).chain([
        FRONT_END,
        NOT_ENTRY_FIRST,
        TRACES_HEADER,
    ]);
    headers.into_iter().any(|header| first.eq_ignore_ascii_case(header.as_bytes()))
        || decimal(first).is_none()
            && lines.next().and_then(c_integer).is_some()
            && lines.next().and_then(decimal).is_some()
}

/// Whether `head` may be the start of a profile with a slip in it, which deserves an error about
/// that slip.
pub(crate) fn may_be_profile(head: &[u8]) -> bool {
    let is_like_hash = |line: &[u8]| line[0].is_ascii_digit() && line.find_byteset(": ").is_none();
    let mut lines = content_lines(head).map(|(_, line)| line);
    lines.next().is_none_or(|first| first.starts_with(b":"))
        || lines.next().is_some_and(is_like_hash)
}

struct TextReader<'a, Lines: Iterator<Item = NumberedLine<'a>>> {
    lines: Peekable<Lines>,
    profile: Profile,
    arena: NameArena,
    /// The targets whose names are already in the profile.
    named: HashSet<u64>,
    inflation: &'a mut Inflation,
}

impl<'a, Lines: Iterator<Item = NumberedLine<'a>>> TextReader<'a, Lines> {
    fn line(&mut self, expected: &str) -> Result<NumberedLine<'a>> {
        self.lines.next().ok_or_else(|| error!(Truncated, "truncated: it ends before {expected}"))
    }

    fn parse<T>(&mut self, expected: &str, parse: impl FnOnce(&'a [u8]) -> Option<T>) -> Result<T> {
        let line = self.line(expected)?;
        self.inflation.hold(1, size_of::<u64>())?;
        parse(line.1).ok_or_else(|| unexpected(line, expected))
    }

    fn headers(&mut self) -> Result<()> {
        while let Some(line) = self.lines.next_if(|(_, line)| line.starts_with(b":")) {
            let is = |header: &str| line.1.eq_ignore_ascii_case(header.as_bytes());
            if let Some(&(_, flag, _)) = HEADERS.iter().find(|(header, ..)| is(header)) {
                self.profile.flags |= flag;
            } else if is(NOT_ENTRY_FIRST) {
                self.profile.flags = self.profile.flags.without(Flags::ENTRY_FIRST);
            } else if is(TRACES_HEADER) {
                self.traces()?;
            } else if !is(FRONT_END) {
                return Err(unexpected(line, "a header such as :ir or :fe"));
            }
        }
        if self.profile.flags.has(Flags::CONTEXT_SENSITIVE) {
            self.profile.flags |= Flags::IR;
        }
        Ok(())
    }

    fn traces(&mut self) -> Result<()> {
        self.profile.flags |= Flags::TEMPORAL;
        let count = self.parse("the number of traces", c_integer)?;
        self.profile.traces_seen = self.parse("the size of the trace stream", c_integer)?;
        for _ in 0..count {
            let weight = self.parse("a trace's weight", c_integer)?;
            let names = self.line("a trace's functions")?.1;
            self.inflation.hold(names.find_iter(",").count() as u64 + 8, size_of::<u64>())?;
            let names = names.split(|&byte| byte == b',');
            let names = names.map(<[u8]>::trim_ascii).filter(|name| !name.is_empty());
            self.profile.traces.push(Trace { weight, functions: names.map(md5).collect() });
        }
        Ok(())
    }

    fn function(&mut self, line: NumberedLine<'a>) -> Result<Function> {
        if line.1.starts_with(b":") || line.1.contains(&0) {
            return Err(unexpected(line, "a function's name (headers go at the top, once)"));
        }
        let name = self.arena.copy(line.1, md5(line.1));
        let hash = self.parse("a function's hash", c_integer)?;
        let count =
            self.parse("the number of counters", |text| decimal(text).filter(|&n| n > 0))?;
        let counters =
            (0..count).map(|_| self.parse("a counter", decimal)).collect::<Result<_>>()?;
        let mut extras = Extras::default();
        if let Some(size) = self.lines.peek().and_then(|line| bitmap_size(line.1)) {
            self.lines.next();
            let byte = |text| u8::try_from(c_integer(text)?).ok();
            extras.bitmap =
                (0..size).map(|_| self.parse("a bitmap byte", byte)).collect::<Result<_>>()?;
        }
        if self.lines.peek().is_some_and(|line| decimal(line.1).is_some()) {
            let expected =
                "the next function (is the number of counters right?) or 1 to 3 value kinds";
            for _ in
                0..self.parse(expected, |text| decimal(text).filter(|n| (1..=3).contains(n)))?
            {
                let unseen = |kind: &&ValueKind| extras.sites[**kind as usize].count == 0;
                let kind =
                    |text| ValueKind::ALL.get(decimal(text)? as usize).filter(unseen).copied();
                let kind =
                    self.parse("a value kind, 0 to 2, that this function has not had", kind)?;
                extras.sites[kind as usize] = self.sites(kind)?;
            }
        }
        Ok(Function { name, hash, counters, extras: extras.boxed() })
    }

    fn sites(&mut self, kind: ValueKind) -> Result<Sites> {
        let count =
            self.parse("the number of value sites", |text| decimal(text)?.try_into().ok())?;
        let mut values = Vec::new();
        for site in 0..count {
            for _ in 0..self.parse("the number of values at a site", decimal)? {
                let line = self.line("VALUE:COUNT")?;
                self.inflation.hold(1, VALUE_BYTES + line.1.len())?;
                let (value, count) =
                    self.value(kind, line.1).ok_or_else(|| unexpected(line, "VALUE:COUNT"))?;
                values.push(SiteValue { site, value, count });
            }
        }
        Ok(Sites { count, values })
    }

    fn value(&mut self, kind: ValueKind, text: &[u8]) -> Option<(u64, u64)> {
        let colon = text.iter().rposition(|&byte| byte == b':')?;
        let (target, count) =
            (text[..colon].trim_ascii(), decimal(text[colon + 1..].trim_ascii())?);
        let names: &mut Vec<Name> = match kind {
            ValueKind::MemorySize => return Some((decimal(target)?, count)),
            _ if target == EXTERNAL => return Some((0, count)),
            ValueKind::CallTarget => &mut self.profile.other_names,
            ValueKind::Vtable if target.contains(&SEPARATOR) => return None,
            ValueKind::Vtable => &mut self.profile.vtable_names,
        };
        let value = md5(target);
        if self.named.insert(value) {
            names.push(self.arena.copy(target, value));
        }
        (!target.is_empty()).then_some((value, count))
    }
}

pub(super) fn bitmap_size(line: &[u8]) -> Option<u64> {
    c_integer(line.strip_prefix(b"$")?.trim_ascii())
}

/// A number with the prefixes of C: `0x` is hex, `0b` binary and `0` octal.
fn c_integer(text: &[u8]) -> Option<u64> {
    let (radix, digits) = match text {
        [b'0', b'x' | b'X', digits @ ..] => (16, digits),
        [b'0', b'b' | b'B', digits @ ..] => (2, digits),
        [b'0', digits @ ..] if !digits.is_empty() => (8, digits),
        _ => return decimal(text),
    };
    u64::from_str_radix(str::from_utf8(digits).ok()?, radix).ok()
}
