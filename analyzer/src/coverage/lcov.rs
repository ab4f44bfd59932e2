//! The lcov tracefile, which lcov's `lib/lcovutil.pm` defines.

use std::borrow::Cow;
use std::io::{self, Write};

use bstr::ByteSlice;
use foldhash::{HashMap, HashSet};

use super::lines::{BranchSide, CalledFunction, FileLines, LineCoverage, MOST_HITS, add_hits};
use crate::error::{Result, bail};
use crate::input::{Content, identify};
use crate::support::lines::{content_lines, decimal, unexpected};
use crate::support::print::put;

/// Whether a file that starts with `head` is an lcov tracefile.
pub fn is_lcov(head: &[u8]) -> bool {
    identify("", head) == Content::Lcov
}

impl LineCoverage {
    /// Reads a tracefile of lcov 1 or 2, llvm-cov, grcov or any other tool. Its tests are added
    /// up, its own totals are not used, and a negative count is taken as zero.
    ///
    /// # Errors
    ///
    /// If a line is not what the format has there, or the text ends inside a file's section.
    pub fn read(text: &[u8]) -> Result<Self> {
        let (mut coverage, mut open) = (Self::default(), None::<LcovSection>);
        for found @ (number, line) in content_lines(text) {
            let (tag, fields) = line.split_once_str(":").unwrap_or((line, b""));
            match (tag, &mut open) {
                (b"SF" | b"KF", None) if !fields.trim_ascii().is_empty() => {
                    open =
                        Some(LcovSection { path: fields.trim_ascii(), ..LcovSection::default() });
                }
                (b"SF" | b"KF", Some(section)) => bail!(
                    Truncated,
                    "line {number}: the section of {} was cut short: it has no end_of_record",
                    section.path.as_bstr()
                ),
                (b"end_of_record", Some(section)) => {
                    coverage.add_file(section.path.into(), section.finish());
                    open = None;
                }
                (_, Some(section)) => section
                    .read(tag, fields)
                    .ok_or_else(|| unexpected(found, "an lcov entry such as DA:LINE,COUNT"))?,
                (b"TN" | b"end_of_record", None) => {}
                (_, None) => return Err(unexpected(found, "SF: and the path of a source file")),
            }
        }
        if let Some(section) = open {
            bail!(Truncated, "truncated: it ends inside the section of {}", section.path.as_bstr());
        }
        Ok(coverage)
    }

    /// Writes a tracefile, with the files in order of path.
    ///
    /// # Errors
    ///
    /// Only those of `out`.
    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        self.files().try_for_each(|(path, lines)| lines.write_lcov(path, LcovParts::ALL, out))
    }
}

/// What has been read of one file.
#[derive(Default)]
struct LcovSection<'a> {
    path: &'a [u8],
    lines: Vec<(u32, u64)>,
    functions: Vec<(u32, &'a [u8])>,
    calls: HashMap<&'a [u8], u64>,
    /// The lines of the functions that lcov 2.2 and later list by number.
    numbered: HashMap<u32, u32>,
    sides: Vec<BranchSide>,
}

impl<'a> LcovSection<'a> {
    fn read(&mut self, tag: &[u8], fields: &'a [u8]) -> Option<()> {
        let split = |fields: &'a [u8]| fields.split_once_str(",");
        // A checksum may follow a count, and a last line the first.
        let first_of = |fields: &'a [u8]| split(fields).map_or(fields, |(first, _)| first);
        match tag {
            b"DA" => {
                let (line, rest) = split(fields)?;
                self.lines.push((number(line)?, hits(first_of(rest))?));
            }
            b"FN" => {
                let (line, rest) = split(fields)?;
                let after_end = split(rest).filter(|(end, _)| number(end).is_some());
                self.functions.push((number(line)?, after_end.map_or(rest, |(_, name)| name)));
            }
            b"FNDA" => self.add_calls(split(fields)?)?,
            b"FNL" => {
                let (index, rest) = split(fields)?;
                self.numbered.insert(number(index)?, number(first_of(rest))?);
            }
            b"FNA" => {
                let (index, rest) = split(fields)?;
                let (calls, name) = split(rest)?;
                self.functions.push((*self.numbered.get(&number(index)?)?, name));
                self.add_calls((calls, name))?;
            }
            b"BRDA" => {
                let (line, rest) = split(fields)?;
                let (block, rest) = split(rest)?;
                self.add_side(number(line)?, block, rest.rsplit_once_str(",")?)?;
            }
            // Totals, versions, and whatever a later lcov adds.
            _ if !fields.is_empty() && tag.iter().all(u8::is_ascii_uppercase) => {}
            b"TN" => {}
            _ => return None,
        }
        Some(())
    }

    fn add_calls(&mut self, (calls, name): (&[u8], &'a [u8])) -> Option<()> {
        let sum = self.calls.entry(name).or_default();
        *sum = add_hits(*sum, hits(calls)?);
        Some(())
    }

    /// Letters before a block's number give its kind, and `U` marks it as excluded.
    fn add_side(&mut self, line: u32, block: &[u8], (name, taken): (&[u8], &[u8])) -> Option<()> {
        let (letters, digits) = block.split_at(block.find_not_byteset("efU")?);
        let (block, count) = (number(digits)?, if taken == b"-" { 0 } else { hits(taken)? });
        // A side may be named by an expression, and then only its place tells it apart.
        let before = self.sides.last().filter(|last| (last.line, last.block) == (line, block));
        let index = number(name).unwrap_or(before.map_or(0, |last| last.index.wrapping_add(1)));
        self.sides.extend((!letters.contains(&b'U')).then_some(BranchSide {
            line,
            block,
            index,
            count,
        }));
        Some(())
    }

    /// Some tools give line 0 to code that the compiler made up.
    fn finish(&mut self) -> FileLines {
        let mut file = FileLines::default();
        self.lines.sort_by_key(|&(line, _)| line);
        for same in self.lines.chunk_by(|a, b| a.0 == b.0).filter(|same| same[0].0 > 0) {
            file.push(same[0].0..=same[0].0, same.iter().map(|at| at.1).fold(0, add_hits));
        }
        for &(line, name) in self.functions.iter().filter(|(line, _)| *line > 0) {
            let calls = self.calls.remove(name).unwrap_or(0);
            file.functions.push(CalledFunction { line, name: name.into(), calls });
        }
        file.sides.extend(self.sides.iter().filter(|side| side.line > 0));
        file
    }
}

fn number(text: &[u8]) -> Option<u32> {
    decimal(text.trim_ascii())?.try_into().ok()
}

/// Perl writes a large count with an exponent.
fn hits(text: &[u8]) -> Option<u64> {
    let inexact = || Some(text.trim_ascii().to_str().ok()?.parse::<f64>().ok()? as u64);
    decimal(text).or_else(inexact).map(|count| if count > MOST_HITS { 0 } else { count })
}

/// What a file's section has besides the totals of functions and lines.
#[derive(Clone, Copy)]
pub(super) struct LcovParts {
    pub functions: bool,
    pub lines: bool,
    /// Their totals, and with `lines` each of them.
    pub branches: bool,
}

impl LcovParts {
    const ALL: Self = Self { functions: true, lines: true, branches: true };
}

impl FileLines {
    pub(super) fn write_lcov(
        &self,
        path: &[u8],
        parts: LcovParts,
        out: &mut impl Write,
    ) -> io::Result<()> {
        let totals = self.totals();
        put!(out, "SF:", on_one_line(path)[..], "\n");
        if parts.functions {
            self.write_functions(out)?;
        }
        put!(out, "FNF:", totals.functions.count, "\nFNH:", totals.functions.covered, "\n");
        if parts.lines {
            for (line, count) in self.lines() {
                put!(out, "DA:", line, ",", count, "\n");
            }
        }
        if parts.lines && parts.branches {
            self.write_branches(out)?;
        }
        if parts.branches {
            put!(out, "BRF:", totals.branches.count, "\nBRH:", totals.branches.covered, "\n");
        }
        put!(out, "LF:", totals.lines.count, "\nLH:", totals.lines.covered, "\nend_of_record\n");
        Ok(())
    }

    fn write_functions(&self, out: &mut impl Write) -> io::Result<()> {
        // Calls are listed by name, so no two functions may have the same.
        let (mut names, mut taken) = (Vec::new(), HashSet::default());
        let mut ran = self.stretches.iter().filter(|stretch| stretch.count > 0).peekable();
        for (index, CalledFunction { line, name, calls }) in self.functions.iter().enumerate() {
            let mut name = on_one_line(name);
            if !taken.insert(name.clone()) {
                name.to_mut().extend(format!(".{line}").bytes());
            }
            put!(out, "FN:", line, ",");
            // To genhtml 2, a function with no last line goes on up to the next, and it refuses an
            // uncalled one with a line that ran. Older readers know no last line, so it is rare.
            while ran.next_if(|stretch| stretch.last < *line).is_some() {}
            let next = self.functions.get(index + 1).map_or(u32::MAX, |next| next.line);
            let first_ran = ran.peek().map(|stretch| stretch.first);
            if let Some(first) =
                first_ran.filter(|first| *calls == 0 && first > line && *first < next)
            {
                put!(out, first - 1, ",");
            }
            put!(out, name[..], "\n");
            names.push(name);
        }
        for (function, name) in self.functions.iter().zip(names) {
            put!(out, "FNDA:", function.calls, ",", name[..], "\n");
        }
        Ok(())
    }

    fn write_branches(&self, out: &mut impl Write) -> io::Result<()> {
        for condition in self.sides.chunk_by(|a, b| (a.line, a.block) == (b.line, b.block)) {
            let was_reached = condition.iter().any(|side| side.count > 0);
            for BranchSide { line, block, index, count } in condition {
                put!(out, "BRDA:", line, ",", block, ",", index, ",");
                if was_reached { put!(out, count, "\n") } else { put!(out, "-\n") }
            }
        }
        Ok(())
    }
}

/// The format has no quoting.
fn on_one_line(text: &[u8]) -> Cow<'_, [u8]> {
    match text.find_byteset("\r\n") {
        Some(_) => text.replace("\r", "?").replace("\n", "?").into(),
        None => text.into(),
    }
}
