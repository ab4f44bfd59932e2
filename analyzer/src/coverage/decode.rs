//! Turns one function's record into counted regions, branches and decisions. LLVM's
//! `CoverageMappingWriter.cpp` defines it.

use profmill_layout::{ByteOrder, Flags};

use super::expressions::{Expressions, Term};
use super::mappings::Record;
use super::mcdc::{Bitmap, Decisions};
use super::model::{Branch, Function, Position, Region, RegionKind, Span};
use crate::counters::indexed::since;
use crate::counters::merge::CounterMerge;
use crate::error::{Result, bail};
use crate::limits::{MAX_EXPANSION_DEPTH, MAX_REGION_LINES};
use crate::support::cursor::Cursor;

/// The first word of a region that is neither code nor an expansion.
const SKIPPED: u32 = 2 << 3;
const BRANCH: u32 = 4 << 3;
const DECISION: u32 = 5 << 3;
const CONDITION: u32 = 6 << 3;

/// Set in the end column of a gap.
const GAP: u32 = 1 << 31;

pub(super) struct Decoded {
    /// `None` if it has no regions.
    pub function: Option<Function>,
    pub uses_counters: bool,
    pub lacks_counter: bool,
    pub has_negative: bool,
}

/// How the counts of some profiles are to be read.
pub(super) struct CounterStyle {
    /// They say only whether code ran.
    pub single_byte: bool,
    /// See [`Bitmap::by_mask`].
    pub by_mask: bool,
}

impl CounterStyle {
    pub fn of(merges: &[CounterMerge]) -> Result<Self> {
        let has = |flag| merges.iter().any(|merge| merge.profile.flags.has(flag));
        if has(Flags::IR) {
            bail!(
                Incompatible,
                "the profile is from a PGO build (-fprofile-generate or -Cprofile-generate), \
                 whose counters do not map to source: run the coverage build"
            );
        }
        let by_mask = merges.iter().any(|merge| merge.version.number() == since::BITMAPS);
        Ok(Self { single_byte: has(Flags::SINGLE_BYTE), by_mask })
    }
}

/// `files` are those of the record's translation unit.
pub(super) fn decode(
    record: &Record,
    files: &[u32],
    counters: Option<&[u64]>,
    bitmap: Bitmap,
) -> Result<Decoded> {
    let mut cursor = Cursor::part(&record.data, ByteOrder::Little);
    let mut parts = vec![0; cursor.count("files")?];
    for file in &mut parts {
        let index = cursor.uleb32("a file")? as usize;
        *file = *files.get(index).ok_or_else(|| cursor.damaged("a file is not listed"))?;
    }
    let mut reader = RegionReader {
        expressions: Expressions::read(&mut cursor, counters)?,
        cursor,
        regions: Vec::new(),
        branches: Vec::new(),
        decisions: Decisions::new(bitmap),
        uses_counters: false,
    };
    let mut starts = Vec::with_capacity(parts.len());
    let mut part_starts = Vec::with_capacity(parts.len().saturating_sub(1));
    for part in 0..parts.len() as u32 {
        part_starts.extend((part > 0).then_some([reader.regions.len(), reader.branches.len()]));
        starts.push(reader.read_part(part)?);
    }
    let body = reader.count_expansions(&starts)?;
    let RegionReader { regions, branches, decisions, expressions, uses_counters, .. } = reader;
    let function = (!regions.is_empty()).then(|| Function {
        name: record.name.clone(),
        prefix: 0,
        is_unused_copy: !uses_counters,
        parts: parts.into(),
        body,
        regions: regions.into(),
        branches: branches.into(),
        decisions: decisions.finished.into(),
        part_starts: part_starts.into(),
    });
    let Expressions { lacks_counter, has_negative, .. } = expressions;
    Ok(Decoded { function, uses_counters, lacks_counter, has_negative })
}

/// What gives a part its count: its first region, of any kind.
#[derive(Clone, Copy)]
enum Start {
    Count(u64),
    Expansion(u32),
}

struct RegionReader<'a> {
    cursor: Cursor<'a>,
    expressions: Expressions<'a>,
    regions: Vec<Region>,
    branches: Vec<Branch>,
    decisions: Decisions<'a>,
    uses_counters: bool,
}

impl RegionReader<'_> {
    fn read_part(&mut self, part: u32) -> Result<Start> {
        let count = self.cursor.count("regions")?;
        self.regions.reserve(count);
        let (mut first, mut line) = (None, 0);
        for _ in 0..count {
            let start = self.read_region(part, &mut line)?;
            first.get_or_insert(start);
        }
        Ok(first.unwrap_or(Start::Count(0)))
    }

    #[inline]
    fn read_region(&mut self, part: u32, line: &mut u32) -> Result<Start> {
        let word = self.number()?;
        let (kind, count, expands) = match word {
            _ if !Term(word).is_zero() || word == 0 => (RegionKind::Code, self.value(word)?, 0),
            _ if word & 4 != 0 => (RegionKind::Expansion, 0, word >> 3),
            SKIPPED => (RegionKind::Skipped, 0, 0),
            BRANCH | CONDITION => return self.read_branch(word == CONDITION, part, line),
            DECISION => {
                let (bitmap_index, conditions) = (self.number()?, self.number()?);
                let (span, _) = self.read_span(part, line)?;
                self.decisions.open(span, bitmap_index, conditions)?;
                return Ok(Start::Count(0));
            }
            _ => return Err(self.cursor.damaged("a region is of no known kind")),
        };
        let (span, is_gap) = self.read_span(part, line)?;
        let kind = if is_gap { RegionKind::Gap } else { kind };
        self.regions.push(Region { span, kind, count, expands });
        if kind == RegionKind::Expansion {
            self.decisions.expand(span, expands);
            return Ok(Start::Expansion(expands));
        }
        Ok(Start::Count(count))
    }

    fn read_branch(&mut self, in_decision: bool, part: u32, line: &mut u32) -> Result<Start> {
        let mut sides = [None; 2];
        for side in &mut sides {
            let word = self.number()?;
            *side = Some(self.value(word)?).filter(|_| !Term(word).is_zero());
        }
        let links =
            if in_decision { [self.number()?, self.number()?, self.number()?] } else { [0; 3] };
        let branch = Branch { span: self.read_span(part, line)?.0, sides, in_decision };
        self.branches.push(branch);
        if in_decision {
            self.decisions.add(&branch, links)?;
        }
        Ok(Start::Count(branch.counts()[0]))
    }

    /// A span, and whether it is a gap. `line` is where the last one started.
    #[inline]
    fn read_span(&mut self, part: u32, line: &mut u32) -> Result<(Span, bool)> {
        // Regions are not always in order, and a step back is stored as a large step on.
        *line = line.wrapping_add(self.number()?);
        let (start_column, lines, end_column) = (self.number()?, self.number()?, self.number()?);
        let (start_column, last_column) = match (start_column, end_column & !GAP) {
            (0, 0) => (1, u32::MAX),
            columns => columns,
        };
        let start = Position { line: *line, column: start_column };
        let end = Position { line: line.wrapping_add(lines), column: last_column };
        if end < start {
            return Err(self.cursor.damaged("a region ends before it starts"));
        }
        if lines > MAX_REGION_LINES {
            bail!(TooLarge, "a region spans more than {MAX_REGION_LINES} lines");
        }
        Ok((Span { start, end, part }, end_column & GAP != 0))
    }

    /// Checks that the expansions form trees, gives each the count of the part that it stands
    /// for, and returns the first part that is no expansion.
    fn count_expansions(&mut self, starts: &[Start]) -> Result<u32> {
        let mut expansions: Vec<&mut Region> =
            self.regions.iter_mut().filter(|region| region.kind == RegionKind::Expansion).collect();
        if expansions.is_empty() {
            return Ok(0);
        }
        let mut parents = vec![None; starts.len()];
        for region in &expansions {
            match parents.get_mut(region.expands as usize) {
                Some(parent @ None) => *parent = Some(region.span.part),
                _ => return Err(self.cursor.damaged("an expansion is missing or used twice")),
            }
        }
        for &parent in &parents {
            let mut outer = std::iter::successors(parent, |&part| parents[part as usize]);
            if outer.nth(MAX_EXPANSION_DEPTH).is_some() {
                bail!(TooLarge, "its macros nest more than {MAX_EXPANSION_DEPTH} deep");
            }
        }
        for region in &mut expansions {
            let mut part = region.expands;
            region.count = loop {
                match starts[part as usize] {
                    Start::Count(count) => break count,
                    Start::Expansion(inner) => part = inner,
                }
            };
        }
        Ok(parents.iter().take_while(|parent| parent.is_some()).count() as u32)
    }

    #[inline]
    fn number(&mut self) -> Result<u32> {
        self.cursor.uleb32("a region")
    }

    #[inline]
    fn value(&mut self, word: u32) -> Result<u64> {
        self.uses_counters |= !Term(word).is_zero();
        let value = self.expressions.value(Term(word));
        value.ok_or_else(|| self.cursor.damaged("an expression is missing or contains itself"))
    }
}
