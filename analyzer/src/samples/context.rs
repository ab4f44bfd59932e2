//! Calling contexts, which name the functions of a context-sensitive profile: `[main:3.1 @ parse]`.

use std::io::Write;

use bstr::ByteSlice;

use super::model::Symbol;
use crate::support::lines::decimal;

const SEPARATOR: &str = " @ ";

/// A function, and the place where it calls the next. The last has no such place, and has zeros.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Frame<'a> {
    pub function: &'a [u8],
    pub line: u32,
    pub discriminator: u32,
}

/// A name without the brackets of a context.
pub(super) fn bare(symbol: &Symbol) -> &[u8] {
    if symbol.is_context() { &symbol.name[1..symbol.name.len() - 1] } else { &symbol.name }
}

/// The function whose samples these are.
pub(super) fn leaf(symbol: &Symbol) -> &[u8] {
    let stack = bare(symbol);
    stack.rsplit_once_str(SEPARATOR).filter(|_| symbol.is_context()).map_or(stack, |(_, leaf)| leaf)
}

/// From the outermost caller in. `None` if a caller has no place.
pub(super) fn frames(context: &Symbol) -> Option<Vec<Frame<'_>>> {
    let mut parts = Vec::from_iter(bare(context).split_str(SEPARATOR));
    let leaf = Frame { function: parts.pop()?, line: 0, discriminator: 0 };
    let callers = parts.into_iter().map(|part| {
        let (function, place) = part.rsplit_once_str(":")?;
        let (line, discriminator) = place.split_once_str(".").unwrap_or((place, b"0"));
        let [line, discriminator] =
            [line, discriminator].map(|text| decimal(text)?.try_into().ok());
        Some(Frame { function, line: line?, discriminator: discriminator? })
    });
    callers.chain([Some(leaf)]).collect()
}

pub(super) fn symbol(frames: &[Frame]) -> Symbol {
    let mut name = b"[".to_vec();
    for (Frame { function, line, discriminator }, after) in
        frames.iter().zip((0..frames.len()).rev())
    {
        name.extend_from_slice(function);
        _ = match (after, discriminator) {
            (0, _) => write!(name, "]"),
            (_, 0) => write!(name, ":{line}{SEPARATOR}"),
            _ => write!(name, ":{line}.{discriminator}{SEPARATOR}"),
        };
    }
    Symbol::new(&name)
}

/// `symbol` with each function in it renamed.
pub(super) fn rename(symbol: &Symbol, new_name: impl Fn(&[u8]) -> Vec<u8>) -> Symbol {
    let Some(frames) = frames(symbol).filter(|_| symbol.is_context()) else {
        return Symbol { name: new_name(&symbol.name).into(), file: symbol.file.clone() };
    };
    let names = Vec::from_iter(frames.iter().map(|frame| new_name(frame.function)));
    self::symbol(&Vec::from_iter(
        frames.iter().zip(&names).map(|(frame, function)| Frame { function, ..*frame }),
    ))
}
