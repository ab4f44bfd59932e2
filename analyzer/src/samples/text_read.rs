use bstr::ByteSlice;

use super::{Body, Inlined, Line, Location, Samples, Symbol, Target};
use crate::error::{Result, bail};
use crate::limits::MAX_INLINE_DEPTH;
use crate::support::inflation::Inflation;
use crate::support::lines::{content_lines, decimal, numbered_lines, unexpected};

/// Whether `head` starts as a profile does. The lines of a log may end in a time of day, which
/// looks like a function's two counts, so something must be indented under the functions.
pub(crate) fn starts_as_profile(head: &[u8]) -> bool {
    let is_content = |line: &&[u8]| !matches!(line.trim_ascii_start(), [] | [b'#', ..]);
    let mut lines = numbered_lines(head).map(|(_, line)| line).filter(is_content);
    let is_function = |line: &[u8]| !line.starts_with(b" ") && function(line).is_some();
    let is_entry = |line: &[u8]| {
        line.starts_with(b" ") && entry(&mut Body::default(), line.trim_ascii_start()).is_some()
    };
    lines.next().is_some_and(is_function)
        && lines.find(|line| !is_function(line)).is_some_and(is_entry)
}

pub(crate) fn may_be_profile(head: &[u8]) -> bool {
    content_lines(head).next().is_some_and(|(_, line)| function(line).is_some())
}

/// Depth is the number of spaces that start a line. As in LLVM, too many mean the deepest body.
pub(super) fn read(text: &[u8], inflation: &mut Inflation) -> Result<Samples> {
    // Colons bound the memory that it will take: a body has two, and a line or a target one.
    inflation.hold(memchr::memchr_iter(b':', text).count() as u64, size_of::<Inlined>() / 2)?;
    inflation.hold(1, text.len())?;
    let mut samples = Samples::default();
    // The function being read, then each call that is inlined into the one before it.
    let mut open: Vec<Inlined> = Vec::new();
    for line @ (number, text) in numbered_lines(text) {
        let content = text.trim_ascii_start();
        if content.is_empty() || content.starts_with(b"#") {
            continue;
        }
        let depth = text.len() - content.len();
        if depth > 0 && open.is_empty() || text[..depth].contains(&b'\t') {
            return Err(unexpected(line, "one space of indent for each level, under a function"));
        }
        close(&mut open, depth, &mut samples);
        let Some(Inlined { body, .. }) = open.last_mut() else {
            let Some(body) = function(content) else {
                let error = unexpected(line, "NAME:TOTAL:HEAD");
                if samples.functions.is_empty() {
                    bail!(NotAProfile, "not a sample profile: {error}");
                }
                return Err(error);
            };
            open.push(Inlined { location: Location::default(), body });
            continue;
        };
        let expected = "LINE: COUNT [TARGET:COUNT ...], LINE: CALLEE:TOTAL or !METADATA";
        let call = entry(body, content).ok_or_else(|| unexpected(line, expected))?;
        open.extend(call);
        if open.len() > MAX_INLINE_DEPTH {
            bail!(TooLarge, "line {number}: calls are inlined more than {MAX_INLINE_DEPTH} deep");
        }
    }
    close(&mut open, 0, &mut samples);
    // One checksum makes the whole file a pseudo-probe profile, so missing ones count as zero.
    if samples.functions.iter().any(|function| function.checksum.is_some()) {
        for function in &mut samples.functions {
            function.visit_mut(&mut |body| _ = body.checksum.get_or_insert(0));
        }
    }
    Ok(samples)
}

/// Finishes the bodies that are deeper than `depth`.
fn close(open: &mut Vec<Inlined>, depth: usize, samples: &mut Samples) {
    while open.len() > depth
        && let Some(call) = open.pop()
    {
        match open.last_mut() {
            Some(caller) => caller.body.inlined.push(call),
            None => samples.functions.push(call.body),
        }
    }
}

/// Splits `NAME:NUMBER` at its last colon, since names may have colons too.
pub(super) fn counted(text: &[u8]) -> Option<(&[u8], u64)> {
    let colon = text.iter().rposition(|&byte| byte == b':').filter(|&colon| colon > 0)?;
    Some((&text[..colon], decimal(&text[colon + 1..])?))
}

fn function(line: &[u8]) -> Option<Body> {
    let (rest, head) = counted(line)?;
    let (name, total) = counted(rest)?;
    Some(Body { symbol: Symbol::new(name), total, head, ..Body::default() })
}

fn split_at_byte(text: &[u8], separator: u8) -> Option<(&[u8], &[u8])> {
    let index = text.iter().position(|&byte| byte == separator)?;
    Some((&text[..index], text[index + 1..].trim_ascii_start()))
}

/// Adds one line to `body`, or returns the inlined call that it starts. `None` if it is malformed.
fn entry(body: &mut Body, line: &[u8]) -> Option<Option<Inlined>> {
    // This only lets LLVM skip functions that have no inlined calls.
    if line == b"!Flat" {
        return Some(None);
    }
    let (key, rest) = split_at_byte(line, b':')?;
    match key {
        b"!CFGChecksum" => body.checksum = Some(decimal(rest)?),
        b"!Attributes" => body.attributes = decimal(rest)?.try_into().ok()?,
        _ => {
            let (line, discriminator) = split_at_byte(key, b'.').unwrap_or((key, b"0"));
            let location = Location {
                line: decimal(line)?.try_into().ok()?,
                discriminator: decimal(discriminator)?.try_into().ok()?,
            };
            let (first_word, others) = split_at_byte(rest, b' ').unwrap_or((rest, b""));
            if let Some(count) = decimal(first_word) {
                body.lines.push(Line { location, count });
                targets(others, location, &mut body.targets)?;
            } else if first_word == b"vtables" {
                targets(others, location, &mut body.vtables)?;
            } else {
                let (name, total) = counted(rest)?;
                return Some(Some(Inlined {
                    location,
                    body: Body { symbol: Symbol::new(name), total, ..Body::default() },
                }));
            }
        }
    }
    Some(None)
}

/// A demangled name may have spaces, so a target ends only at a word that ends in `:COUNT`.
fn targets(mut text: &[u8], location: Location, targets: &mut Vec<Target>) -> Option<()> {
    while !text.is_empty() {
        let mut word_start = 0;
        let end = text.find_iter(" ").chain([text.len()]).find(|&end| {
            let word = &text[std::mem::replace(&mut word_start, end)..end];
            counted(word).is_some()
        })?;
        let (name, count) = counted(&text[..end])?;
        targets.push(Target { location, symbol: Symbol::new(name), count });
        text = text[end..].trim_ascii_start();
    }
    Some(())
}
