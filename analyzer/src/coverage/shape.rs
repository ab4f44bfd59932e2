//! One function's mapping on its own, apart from any binary, so that a test record can store it
//! and count it again for each test.

use std::ops::RangeInclusive;
use std::sync::Arc;

use bytes::Bytes;
use foldhash::{HashMap, HashSet};
use profmill_layout::ByteOrder;

use super::decode::{Decoded, decode};
use super::mappings::{Mapping, Mappings, Record};
use super::mcdc::Bitmap;
use super::model::{Function, Position, Region, RegionKind, Span};
use super::segments::{counted_lines, flatten};
use crate::binary::build_id::BuildId;
use crate::error::Result;
use crate::support::cursor::Cursor;
use crate::symbols::name::Name;

/// Where a function's code lies, and how it is counted. Counters mean the same under equal shapes,
/// whatever build they are from.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Shape {
    pub(crate) name: Name,
    pub(crate) hash: u64,
    /// The file of its body and of each expansion in it.
    pub(crate) files: Vec<Arc<[u8]>>,
    /// As in LLVM's `CoverageMappingWriter.cpp`, with indices into `files`.
    pub(crate) data: Bytes,
}

/// The stretch of one file that defines a function. Each place is a line and a column, from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extent<'a> {
    /// The file's path when it was compiled.
    pub file: &'a [u8],
    /// Where its first region starts.
    pub start: (u32, u32),
    /// Where the widest region that reaches `end` starts. In C and C++ that is the opening brace.
    pub block_start: (u32, u32),
    /// Just past its last region.
    pub end: (u32, u32),
}

/// Something that a report counts as covered or not. Instantiations of one function share these.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Goal<'a> {
    file: &'a [u8],
    function: [u32; 2],
    part: u32,
    span: [u32; 4],
    /// For a branch, which side.
    side: Option<usize>,
}

/// Some regions of one file, with their counts.
#[derive(Clone, Default)]
pub(crate) struct Regions(Vec<Region>);

/// The MD5 of the text that some source files had when they were compiled, by path.
pub(crate) type SourceSums = HashMap<Arc<[u8]>, [u8; 16]>;

impl Mappings {
    /// The mappings of `binaries`, each with a label and an ID, that have these shapes.
    pub(crate) fn of_shapes<'a>(
        binaries: impl Iterator<Item = (String, BuildId)>,
        shapes: impl Iterator<Item = (usize, &'a Shape)>,
        sums: &SourceSums,
    ) -> Self {
        let mut mappings = Self::default();
        for (label, id) in binaries {
            mappings.add_found(label, Mapping::none(vec![id]));
        }
        let mut units: HashMap<&[Arc<[u8]>], u64> = HashMap::default();
        let mut noted: HashSet<(usize, u64)> = HashSet::default();
        for (binary, shape) in shapes {
            let next = units.len() as u64;
            let unit = *units.entry(&shape.files).or_insert(next);
            let index = |path: &[u8]| mappings.paths.insert_full(path.into()).0 as u32;
            let files =
                mappings.units.entry(unit).or_insert_with(|| shape.files().map(index).collect());
            let own = &mut mappings.binaries[binary];
            if noted.insert((binary, unit)) {
                let known = shape
                    .files()
                    .zip(&*files)
                    .filter_map(|(path, &file)| Some((file, *sums.get(path)?)));
                own.checksums.extend(known);
            }
            own.records.push(mappings.records.len() as u32);
            mappings.records.push(shape.as_record(unit, binary));
        }
        mappings
    }

    /// The index of each binary with that of each function that it has, among [`Self::shapes`].
    pub(crate) fn owners(&self) -> impl Iterator<Item = (usize, usize)> {
        let binaries = self.binaries.iter().enumerate();
        binaries.flat_map(|(binary, it)| {
            it.records.iter().map(move |&record| (binary, record as usize))
        })
    }

    /// Where binaries disagree, the first counts.
    pub(crate) fn source_sums(&self) -> SourceSums {
        let sums = self.binaries.iter().rev().flat_map(|binary| &binary.checksums);
        sums.map(|&(path, md5)| (Arc::from(&self.paths[path as usize][..]), md5)).collect()
    }

    /// Each function's shape, with the index of the first binary that has it.
    pub(crate) fn shapes(&self) -> Result<Vec<(usize, Shape)>> {
        let paths: Vec<Arc<[u8]>> = self.paths.iter().map(|path| Arc::from(&path[..])).collect();
        let shape = |record: &Record| {
            let unit = &self.units[&record.unit];
            let mut cursor = Cursor::part(&record.data, ByteOrder::Little);
            let count = cursor.count("files")?;
            let (mut files, mut data) = (Vec::new(), Vec::with_capacity(record.data.len()));
            let mut write = |number: usize| _ = leb128::write::unsigned(&mut data, number as u64);
            write(count);
            for index in 0..count {
                let file = unit.get(cursor.uleb32("a file")? as usize);
                let file = file.ok_or_else(|| cursor.damaged("a file is not listed"))?;
                files.push(paths[*file as usize].clone());
                write(index);
            }
            data.extend_from_slice(cursor.rest());
            let (name, hash) = (record.name.clone(), record.hash);
            Ok((record.binary, Shape { name, hash, files, data: data.into() }))
        };
        self.records.iter().map(shape).collect()
    }
}

impl Shape {
    /// The function's name in profiles.
    pub fn name(&self) -> &Name {
        &self.name
    }

    /// The paths of the files that it has code in, macros included. They may repeat.
    pub fn files(&self) -> impl Iterator<Item = &[u8]> {
        self.files.iter().map(|file| &file[..])
    }

    /// Where it is defined, unless it has no code or its mapping is damaged.
    pub fn extent(&self) -> Option<Extent<'_>> {
        let function = self.decode(None).ok()?.function?;
        let code = function.regions_in(function.body).iter();
        let spans = code.filter(|region| region.kind != RegionKind::Skipped).map(|it| it.span);
        let end = spans.clone().map(|span| span.end).max()?;
        let block_start = spans.clone().filter(|it| it.end == end).map(|it| it.start).min()?;
        let start = spans.map(|span| span.start).min()?;
        let [start, block_start, end] = [start, block_start, end].map(|at| (at.line, at.column));
        Some(Extent { file: &self.files[function.file()], start, block_start, end })
    }

    /// Whether it can run, as opposed to standing for a copy that the compiler left out.
    pub(crate) fn uses_counters(&self) -> bool {
        self.decode(None).is_ok_and(|decoded| decoded.uses_counters)
    }

    /// Its regions that touch `lines` of a wanted file. Without `counters`, it did not run.
    pub(crate) fn regions_at(
        &self,
        is_wanted: impl Fn(&[u8]) -> bool,
        lines: &RangeInclusive<u32>,
        counters: Option<&[u64]>,
    ) -> Result<Regions> {
        let Some(function) = self.decode(counters)?.function else { return Ok(Regions::default()) };
        let touches = |Region { span, .. }: &&Region| {
            span.start.line <= *lines.end()
                && span.end.line >= *lines.start()
                && is_wanted(&self.files[function.file_of(span.part)])
        };
        Ok(Regions(function.regions.iter().filter(touches).copied().collect()))
    }

    /// The regions and sides of branches that these counters cover, where `is_counted` wants
    /// their line of the function's file. The line of what a macro stands for is the function's first.
    pub(crate) fn goals(
        &self,
        counters: &[u64],
        is_counted: impl Fn(&[u8], u32) -> bool,
    ) -> Result<Vec<Goal<'_>>> {
        let Some(function) = self.decode(Some(counters))?.function else { return Ok(Vec::new()) };
        let Function { regions, branches, .. } = &function;
        let counted = regions.iter().filter(|region| region.kind != RegionKind::Skipped);
        let sides = branches
            .iter()
            .flat_map(|branch| (0..2).map(|side| (branch.span, Some(side), branch.counts()[side])));
        let all = counted.map(|region| (region.span, None, region.count)).chain(sides);
        let Position { line, column } = function.start();
        let file = &self.files[function.file()];
        let is_wanted = |span: Span| {
            is_counted(file, if span.part == function.body { span.start.line } else { line })
        };
        let goals =
            all.filter(|&(span, _, count)| count > 0 && is_wanted(span)).map(|(span, side, _)| {
                Goal {
                    file,
                    function: [line, column],
                    part: span.part,
                    span: [span.start.line, span.start.column, span.end.line, span.end.column],
                    side,
                }
            });
        Ok(goals.collect())
    }

    fn as_record(&self, unit: u64, binary: usize) -> Record {
        let (name, data) = (self.name.clone(), self.data.clone());
        Record { name, hash: self.hash, unit, binary, data, digest: 0 }
    }

    fn decode(&self, counters: Option<&[u64]>) -> Result<Decoded> {
        let files: Vec<u32> = (0..self.files.len() as u32).collect();
        decode(&self.as_record(0, 0), &files, counters, Bitmap { bytes: &[], by_mask: false })
    }
}

impl Regions {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn extend(&mut self, other: &Self) {
        self.0.extend(&other.0);
    }

    /// Keeps one of each place, for regions whose counts are all zero.
    pub fn dedup(&mut self) {
        let place = |region: &Region| (region.span.start, region.span.end, region.kind);
        self.0.sort_unstable_by_key(place);
        self.0.dedup_by_key(|region| place(region));
    }

    /// The lines that have code, in runs of one count.
    pub fn lines(self) -> Vec<(RangeInclusive<u32>, u64)> {
        counted_lines(&flatten(self.0)).collect()
    }
}
