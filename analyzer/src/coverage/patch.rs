//! Which lines a unified diff changes. It reads what `git diff`, `git format-patch` and `diff -u`
//! write.

use std::collections::BTreeMap;

use bstr::ByteSlice;

use super::paths::without_dots;
use super::ranges::LineRanges;
use crate::error::{Result, bail};
use crate::support::lines::{NumberedLine, decimal, unexpected};

/// The changes to each file. Several commits in a row count as one change.
#[derive(Debug, Default)]
pub struct Patch(BTreeMap<Vec<u8>, FileChange>);

/// The changes to one file.
#[derive(Clone, Debug, Default)]
pub(super) struct FileChange {
    pub old_name: Vec<u8>,
    /// By their numbers before the change.
    removed: LineRanges,
    /// By their numbers after it.
    pub added: LineRanges,
}

impl Patch {
    /// Reads a patch. An empty text changes nothing.
    ///
    /// # Errors
    ///
    /// The text is no unified diff, or a hunk is cut short.
    pub fn read(text: &[u8]) -> Result<Self> {
        let (mut patch, mut is_a_diff) = (Self::default(), text.trim_ascii().is_empty());
        let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
        let mut lines = (1..).zip(text.lines()).peekable();
        while let Some((_, line)) = lines.next() {
            let mut next_after = |start: &str| {
                Some(&lines.next_if(|(_, next)| next.starts_with_str(start))?.1[start.len()..])
            };
            is_a_diff |= line.starts_with(b"diff --git ");
            if let Some(old) = line.strip_prefix(b"rename from ")
                && let Some(new) = next_after("rename to ")
            {
                patch.apply(name(new), FileChange { old_name: name(old), ..FileChange::default() });
            } else if let Some(old) = line.strip_prefix(b"--- ")
                && let Some(new) = next_after("+++ ")
            {
                is_a_diff = true;
                let (mut removed, mut added) = (Vec::new(), Vec::new());
                while let Some(header) = lines.next_if(|(_, next)| next.starts_with(b"@@ ")) {
                    read_hunk(header, &mut lines, [&mut removed, &mut added])?;
                    lines.next_if(|(_, next)| next.starts_with(b"\\"));
                }
                let [removed, added] =
                    [removed, added].map(|all| all.into_iter().map(|at| at..=at).collect());
                let new = without_side(name(old), name(new));
                patch.apply(new.clone(), FileChange { old_name: new, removed, added });
            }
        }
        if !is_a_diff {
            bail!(Unsupported, "it is not a unified diff, such as `git diff` or `diff -u` writes");
        }
        patch.0.remove(&b"/dev/null"[..]);
        Ok(patch)
    }

    /// Adds a change that came after all the others.
    fn apply(&mut self, name: Vec<u8>, later: FileChange) {
        let change = match self.0.remove(&later.old_name) {
            None => later,
            Some(earlier) => {
                let moved = |lines: &LineRanges, gone, new| {
                    let each = lines.iter().flatten().filter_map(|line| renumber(line, gone, new));
                    each.map(|line| line..=line).collect::<Vec<_>>()
                };
                let added = moved(&earlier.added, &later.removed, &later.added);
                let removed = moved(&later.removed, &earlier.added, &earlier.removed);
                FileChange {
                    added: later.added.iter().chain(added).collect(),
                    removed: earlier.removed.iter().chain(removed).collect(),
                    old_name: earlier.old_name,
                }
            }
        };
        self.0.insert(name, change);
    }

    /// The paths of the files to which it adds lines, in order.
    pub fn names(&self) -> impl Iterator<Item = &[u8]> {
        self.0.iter().filter(|(_, change)| !change.added.is_empty()).map(|(name, _)| &name[..])
    }

    pub(super) fn of(&self, name: &[u8]) -> Option<&FileChange> {
        self.0.get(name)
    }
}

impl FileChange {
    /// The number that `line` had before, unless it is new.
    pub fn old_line(&self, line: u32) -> Option<u32> {
        renumber(line, &self.added, &self.removed)
    }
}

/// The number of `line` once the lines `gone` are taken out, and the lines `new` put in.
fn renumber(line: u32, gone: &LineRanges, new: &LineRanges) -> Option<u32> {
    if gone.contains(line) {
        return None;
    }
    let size = |range: &std::ops::RangeInclusive<u32>| range.end() - range.start() + 1;
    let before: u32 =
        gone.iter().take_while(|range| *range.end() < line).map(|range| size(&range)).sum();
    let mut number = line.saturating_sub(before);
    for range in new.iter() {
        if *range.start() > number {
            break;
        }
        number = number.saturating_add(size(&range));
    }
    Some(number)
}

/// Notes the numbers of the lines that a hunk removes and adds.
fn read_hunk<'a>(
    header: NumberedLine,
    lines: &mut impl Iterator<Item = NumberedLine<'a>>,
    changed: [&mut Vec<u32>; 2],
) -> Result<()> {
    let span = |field: &[u8]| {
        let (first, size) = field.get(1..)?.split_once_str(",").unwrap_or((&field[1..], b"1"));
        let [first, size] = [first, size].map(|number| u32::try_from(decimal(number)?).ok());
        Some(first?..first?.checked_add(size?)?)
    };
    let mut fields = header.1.fields_with(|c| c == ' ').skip(1).map(span);
    let (Some(Some(old)), Some(Some(new))) = (fields.next(), fields.next()) else {
        return Err(unexpected(header, "a hunk's header, such as @@ -1,2 +1,3 @@"));
    };
    let mut left = [old, new];
    while left.iter().any(|numbers| !numbers.is_empty()) {
        let Some(found) = lines.next() else {
            bail!(Truncated, "truncated: it ends inside the hunk at line {}", header.0);
        };
        // An editor may have trimmed the space that is all of an empty line's context.
        let sides: &[usize] = match found.1.first() {
            Some(b' ') | None => &[0, 1],
            Some(b'-') => &[0],
            Some(b'+') => &[1],
            Some(b'\\') => &[],
            Some(_) => return Err(unexpected(found, "more of the hunk")),
        };
        for &side in sides {
            let number =
                left[side].next().ok_or_else(|| unexpected(found, "the end of the hunk"))?;
            changed[side].extend((sides.len() == 1).then_some(number));
        }
    }
    Ok(())
}

/// A path from a header. `diff` puts a time after a tab, and git quotes odd names as C does.
fn name(field: &[u8]) -> Vec<u8> {
    let Some(mut rest) = field.strip_prefix(b"\"") else {
        return without_dots(field.split_str("\t").next().unwrap_or_default().trim_ascii_end());
    };
    let mut name = Vec::new();
    loop {
        let (byte, size) = match *rest {
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', ..] => {
                ((a - b'0') << 6 | (b - b'0') << 3 | (c - b'0'), 4)
            }
            [b'\\', b't', ..] => (b'\t', 2),
            [b'\\', b'n', ..] => (b'\n', 2),
            [b'\\', byte, ..] => (byte, 2),
            [] | [b'"', ..] => return name,
            [byte, ..] => (byte, 1),
        };
        name.push(byte);
        rest = &rest[size..];
    }
}

/// The `new` path without a first step that only names its side, as `b/` does.
fn without_side(old: Vec<u8>, new: Vec<u8>) -> Vec<u8> {
    match (old.split_once_str("/"), new.split_once_str("/")) {
        (Some((b"a" | b"", _)), Some((b"b", rest))) => rest.to_vec(),
        (Some((one, same)), Some((other, rest))) if one != other && same == rest => rest.to_vec(),
        _ => new,
    }
}
