//! llvm-cov's JSON export, with its keys in the same order. Files and functions are written one by
//! one, as the whole can be gigabytes.

use std::borrow::Cow;
use std::io::{self, Write};

use bstr::ByteSlice;
use itertools::Itertools;
use serde::{Serialize, Serializer};
use serde_json::json;
use serde_json::value::RawValue;

use super::ExportOptions;
use super::join::Coverage;
use super::llvm_lcov::FILES_PER_TASK;
use super::mcdc::Decision;
use super::model::{Branch, File, Function, Position, Region, Span};
use super::segments::Segment;
use super::share::{Share, Totals};
use super::totals::Selection;
use super::view::View;
use crate::support::parallel::write_in_tasks;
use crate::support::print::put;

const FUNCTIONS_PER_TASK: usize = 256;

/// The kinds that are not a [`super::model::RegionKind`].
const BRANCH: u8 = 4;
const DECISION: u8 = 5;
const CONDITION: u8 = 6;

impl Selection<'_> {
    /// Writes what `llvm-cov export` 22 writes. As there, the functions are those of all files.
    pub fn write_json(&self, options: ExportOptions, out: &mut impl Write) -> io::Result<()> {
        let coverage = self.coverage;
        let files = self.files.iter().sorted_by_key(|(file, _)| file.index()).collect_vec();
        put!(out, r#"{"data":[{"files":"#);
        write_array(&files, FILES_PER_TASK, out, |(file, totals), out| {
            write_file(coverage, file, totals, options, out)
        })?;
        if !options.summary_only && !options.skip_functions {
            put!(out, r#","functions":"#);
            write_array(coverage.functions(), FUNCTIONS_PER_TASK, out, |function, out| {
                serde_json::to_writer(out, &FunctionJson::new(coverage, function))
            })?;
        }
        let totals = summary(&self.totals);
        write!(
            out,
            r#","totals":{totals}}}],"type":"llvm.coverage.json.export","version":"3.1.0"}}"#
        )
    }
}

fn write_array<T: Sync>(
    items: &[T],
    per_task: usize,
    out: &mut impl Write,
    encode: impl Fn(&T, &mut Vec<u8>) -> serde_json::Result<()> + Sync,
) -> io::Result<()> {
    put!(out, "[");
    write_in_tasks(items, per_task, out, |item, out| {
        out.extend((!std::ptr::eq(item, &items[0])).then_some(b','));
        Ok(encode(item, out)?)
    })?;
    out.write_all(b"]")
}

#[derive(Default, Serialize)]
struct FileJson<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    branches: Option<Vec<&'a Branch>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    expansions: Option<Vec<ExpansionJson<'a>>>,
    filename: Cow<'a, str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    mcdc_records: Option<Vec<&'a Decision>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    segments: Option<Vec<Segment>>,
    summary: Box<RawValue>,
}

fn write_file(
    coverage: &Coverage,
    file: &File,
    totals: &Totals,
    options: ExportOptions,
    out: &mut Vec<u8>,
) -> serde_json::Result<()> {
    let (filename, summary) = (file.path_text(), RawValue::from_string(summary(totals))?);
    let mut json = FileJson { filename, summary, ..FileJson::default() };
    if !options.summary_only {
        let view = View::of_file(coverage, file);
        let expansions = view.expansions.into_iter().map(|at| ExpansionJson::new(coverage, at));
        json.expansions = (!options.skip_expansions).then(|| expansions.collect());
        json.branches = Some(view.branches);
        json.mcdc_records = Some(view.decisions);
        json.segments = Some(view.segments);
    }
    serde_json::to_writer(out, &json)
}

#[derive(Serialize)]
struct ExpansionJson<'a> {
    branches: Vec<&'a Branch>,
    filenames: Filenames<'a>,
    source_region: &'a Region,
    target_regions: &'a [Region],
}

impl<'a> ExpansionJson<'a> {
    fn new(coverage: &'a Coverage, (function, region): (&'a Function, &'a Region)) -> Self {
        let mut branches = Vec::new();
        function.visit_branches(region, &mut Vec::new(), &mut |_, branch| branches.push(branch));
        branches.retain(|branch| !branch.is_constant());
        let filenames = Filenames(coverage, function);
        Self { filenames, source_region: region, target_regions: &function.regions, branches }
    }
}

#[derive(Serialize)]
struct FunctionJson<'a> {
    branches: Vec<&'a Branch>,
    count: u64,
    filenames: Filenames<'a>,
    mcdc_records: &'a [Decision],
    name: Cow<'a, str>,
    regions: &'a [Region],
}

impl<'a> FunctionJson<'a> {
    fn new(coverage: &'a Coverage, function: &'a Function) -> Self {
        Self {
            name: function.name().to_str_lossy(),
            count: signed(function.count()),
            filenames: Filenames(coverage, function),
            regions: &function.regions,
            branches: function.branches.iter().filter(|branch| !branch.is_constant()).collect(),
            mcdc_records: &function.decisions,
        }
    }
}

struct Filenames<'a>(&'a Coverage, &'a Function);

impl Serialize for Filenames<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let files = self.1.parts.iter().map(|&file| &self.0.files()[file as usize]);
        serializer.collect_seq(files.map(File::path_text))
    }
}

impl Serialize for Segment {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { start: Position { line, column }, count, is_entry, is_gap } = *self;
        (line, column, count.map_or(0, signed), count.is_some(), is_entry, is_gap)
            .serialize(serializer)
    }
}

impl Serialize for Region {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { span: Span { start, end, part }, kind, count, expands } = *self;
        (start.line, start.column, end.line, end.column, signed(count), part, expands, kind as u8)
            .serialize(serializer)
    }
}

impl Serialize for Branch {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Span { start, end, part } = self.span;
        let [yes, no] = self.counts().map(signed);
        let kind = if self.in_decision { CONDITION } else { BRANCH };
        (start.line, start.column, end.line, end.column, yes, no, part, 0, kind)
            .serialize(serializer)
    }
}

impl Serialize for Decision {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Span { start, end, part } = self.span;
        let yes = self.vectors.iter().filter(|vector| vector.result).count();
        let no = self.vectors.len() - yes;
        let shown = self.conditions.iter().map(|condition| condition.pair.is_some()).collect_vec();
        let vectors = self.vectors.iter().map(
            |vector| json!({ "conditions": vector.values, "executed": true, "result": vector.result }),
        );
        let vectors = vectors.collect_vec();
        (start.line, start.column, end.line, end.column, yes, no, part, 0, DECISION, shown, vectors)
            .serialize(serializer)
    }
}

fn summary(totals: &Totals) -> String {
    let measures = [
        ("branches", totals.branches, true),
        ("functions", totals.functions, false),
        ("instantiations", totals.instantiations, false),
        ("lines", totals.lines, false),
        ("mcdc", totals.mcdc, true),
        ("regions", totals.regions, true),
    ];
    let entries = measures.map(|(name, share @ Share { count, covered }, lists_missed)| {
        let missed = lists_missed.then(|| format!(r#""notcovered":{},"#, share.missed()));
        let (missed, percent) = (missed.unwrap_or_default(), in_17_digits(share.percent()));
        format!(r#""{name}":{{"count":{count},"covered":{covered},{missed}"percent":{percent}}}"#)
    });
    format!("{{{}}}", entries.join(","))
}

/// Fewer digits would name the same number, but serde_json by default reads them as its neighbour.
fn in_17_digits(percent: f64) -> String {
    let decimals = if percent > 0.0 { 16.0 - percent.log10().floor() } else { 1.0 };
    format!("{percent:.*}", decimals as usize)
        .trim_end_matches('0')
        .trim_end_matches('.')
        .to_owned()
}

/// Readers of this format take counts as signed.
fn signed(count: u64) -> u64 {
    count.min(i64::MAX as u64)
}
