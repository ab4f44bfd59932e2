//! llvm-cov's JSON export, which `CoverageExporterJson.cpp` defines, with its keys in the same
//! order. It is written piece by piece, as even one file's part can be gigabytes.

use std::borrow::Cow;
use std::io::{self, Write};

use bstr::ByteSlice;
use itertools::Itertools;
use serde::{Serialize, Serializer};
use serde_json::{json, to_writer};

use super::model::{Branch, Coverage, Decision, File, Function, Position, Region, Rules, Span};
use super::options::ExportOptions;
use super::segments::Segment;
use super::selection::{FILES_PER_TASK, Selection};
use super::share::{Share, Totals};
use super::view::View;
use crate::support::parallel::write_in_tasks;
use crate::support::print::put;

const FUNCTIONS_PER_TASK: usize = 256;

/// The kinds that are not a [`super::model::RegionKind`].
const BRANCH: u8 = 4;
const DECISION: u8 = 5;
const CONDITION: u8 = 6;

/// About how many regions the expansions of one piece list.
const REGIONS_PER_PIECE: usize = 4096;

/// A part of one file's object.
enum JsonPiece<'a> {
    /// Up to its expansions.
    Head(&'a File),
    Expansions(Vec<(&'a Function, &'a Region)>),
    Tail(&'a File, Totals),
}

struct JsonWriter<'a> {
    coverage: &'a Coverage,
    options: ExportOptions,
    /// Of each file.
    paths: Vec<Cow<'a, str>>,
}

impl Selection<'_> {
    /// Writes JSON in the form of `llvm-cov export` 22. Under llvm-cov's rules, the functions are
    /// those of all files, and each use of a macro lists all the regions of its function.
    ///
    /// # Errors
    ///
    /// Only those of `out`.
    pub fn write_json(&self, options: ExportOptions, out: &mut impl Write) -> io::Result<()> {
        let coverage = self.coverage;
        let paths = coverage.files().iter().map(|file| file.exported_path(options).to_str_lossy());
        let writer = JsonWriter { coverage, options, paths: paths.collect() };
        let files =
            self.counted_files().into_iter().sorted_by_key(|(file, _)| file.index()).collect_vec();
        let pieces = files.iter().enumerate().flat_map(|(index, &row)| writer.pieces(index, row));
        put!(out, r#"{"data":[{"files":["#);
        write_in_tasks(&pieces.collect_vec(), FILES_PER_TASK, out, |(separator, piece), out| {
            put!(out, separator);
            writer.write(piece, out)
        })?;
        put!(out, "]");
        if !options.summary_only && !options.skip_functions {
            let functions = match coverage.rules {
                Rules::Llvm => coverage.functions().iter().collect_vec(),
                Rules::Profmill => files
                    .iter()
                    .flat_map(|(file, _)| {
                        let kept =
                            coverage.functions_of(file).filter(|one| !file.excludes(one.line()));
                        kept.sorted_by_key(|function| (function.start(), function.name()))
                    })
                    .collect(),
            };
            put!(out, r#","functions":["#);
            write_in_tasks(&functions, FUNCTIONS_PER_TASK, out, |function, out| {
                out.extend((!std::ptr::eq(*function, functions[0])).then_some(b','));
                Ok(to_writer(out, &writer.function(function))?)
            })?;
            put!(out, "]");
        }
        let totals = summary(&self.totals);
        write!(
            out,
            r#","totals":{totals}}}],"type":"llvm.coverage.json.export","version":"3.1.0"}}"#
        )
    }
}

impl<'a> JsonWriter<'a> {
    fn has_expansions(&self) -> bool {
        !self.options.summary_only && !self.options.skip_expansions
    }

    /// The pieces of the file at `index` in the list, each with what goes before it.
    fn pieces(
        &self,
        index: usize,
        (file, totals): (&'a File, Totals),
    ) -> Vec<(&'static str, JsonPiece<'a>)> {
        let mut pieces = vec![(if index == 0 { "" } else { "," }, JsonPiece::Head(file))];
        let mut room = 0_usize;
        for at in View::expansions(self.coverage, file).filter(|_| self.has_expansions()) {
            match pieces.last_mut() {
                Some((_, JsonPiece::Expansions(all))) if room > 0 => all.push(at),
                _ => {
                    pieces.push((
                        if pieces.len() == 1 { "" } else { "," },
                        JsonPiece::Expansions(vec![at]),
                    ));
                    room = REGIONS_PER_PIECE;
                }
            }
            let listed = if self.coverage.rules == Rules::Llvm {
                &at.0.regions
            } else {
                at.0.regions_in(at.1.expands)
            };
            room = room.saturating_sub(1 + listed.len());
        }
        pieces.push(("", JsonPiece::Tail(file, totals)));
        pieces
    }

    fn write(&self, piece: &JsonPiece, out: &mut Vec<u8>) -> io::Result<()> {
        let is_whole = !self.options.summary_only;
        match piece {
            JsonPiece::Head(file) => {
                put!(out, "{");
                if is_whole {
                    put!(out, r#""branches":"#);
                    to_writer(&mut *out, &View::branches(self.coverage, file).collect_vec())?;
                    put!(out, if self.has_expansions() { r#","expansions":["# } else { "," });
                }
            }
            JsonPiece::Expansions(all) => {
                for (index, &(function, region)) in all.iter().enumerate() {
                    out.extend((index > 0).then_some(b','));
                    to_writer(&mut *out, &self.expansion(function, region))?;
                }
            }
            JsonPiece::Tail(file, totals) => {
                put!(out, if self.has_expansions() { "]," } else { "" }, r#""filename":"#);
                to_writer(&mut *out, &self.paths[file.index()])?;
                if is_whole {
                    let view = View::of_file(self.coverage, file);
                    put!(out, r#","mcdc_records":"#);
                    to_writer(&mut *out, &view.decisions)?;
                    put!(out, r#","segments":"#);
                    to_writer(&mut *out, &view.segments)?;
                }
                put!(out, r#","summary":"#, summary(totals), "}");
            }
        }
        Ok(())
    }

    fn filenames(&self, function: &Function, parts: impl Iterator<Item = u32>) -> Vec<&str> {
        parts.map(|part| &*self.paths[function.file_of(part)]).collect()
    }

    fn function<'s>(&'s self, function: &'s Function) -> MappedFunctionJson<'s> {
        MappedFunctionJson {
            name: function.name().to_str_lossy(),
            count: signed(function.count()),
            filenames: self.filenames(function, 0..function.parts.len() as u32),
            regions: &function.regions,
            branches: function.branches.iter().filter(|branch| !branch.is_constant()).collect(),
            mcdc_records: &function.decisions,
        }
    }

    fn expansion<'s>(&'s self, function: &'s Function, region: &Region) -> ExpansionJson<'s> {
        let mut branches = Vec::new();
        function.visit_branches(region, &mut Vec::new(), &mut |_, branch| branches.push(*branch));
        branches.retain(|branch| !branch.is_constant());
        if self.coverage.rules == Rules::Llvm {
            let filenames = self.filenames(function, 0..function.parts.len() as u32);
            return ExpansionJson {
                branches,
                filenames,
                source_region: *region,
                target_regions: Cow::Borrowed(&function.regions),
            };
        }
        // Only the parts that this use leads to, numbered anew. All of them would make the export
        // grow with the square of a function's uses.
        let (mut parts, mut done) = (vec![region.span.part, region.expands], 1);
        while let Some(&part) = parts.get(done) {
            parts.extend(function.expansions_in(part).map(|inner| inner.expands));
            done += 1;
        }
        let numbers: foldhash::HashMap<u32, u32> = parts.iter().copied().zip(0..).collect();
        let number = |part: u32| numbers.get(&part).copied().unwrap_or(0);
        let renumbered = |at: &Region| Region {
            span: Span { part: number(at.span.part), ..at.span },
            expands: number(at.expands),
            ..*at
        };
        branches.iter_mut().for_each(|branch| branch.span.part = number(branch.span.part));
        let inside = parts[1..].iter().flat_map(|&part| function.regions_in(part));
        ExpansionJson {
            branches,
            filenames: self.filenames(function, parts.iter().copied()),
            source_region: renumbered(region),
            target_regions: inside.map(renumbered).collect(),
        }
    }
}

#[derive(Serialize)]
struct ExpansionJson<'a> {
    branches: Vec<Branch>,
    filenames: Vec<&'a str>,
    source_region: Region,
    target_regions: Cow<'a, [Region]>,
}

#[derive(Serialize)]
struct MappedFunctionJson<'a> {
    branches: Vec<&'a Branch>,
    count: u64,
    filenames: Vec<&'a str>,
    mcdc_records: &'a [Decision],
    name: Cow<'a, str>,
    regions: &'a [Region],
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
