//! `show`: one profile in the words of `llvm-profdata show`, which callers parse, or as JSON.

mod json;
mod sites;

use std::cmp::Reverse;
use std::io::{self, Write};

use profmill_layout::{Flags, ValueKind};

pub use json::ShowJson;

use self::sites::SiteReport;
use crate::format::Format;
use crate::print::put;
use crate::profile::{Function, Profile, Pseudo, Symbols};
use crate::read::ProfileFile;
use crate::summary::{DEFAULT_CUTOFFS, Summary};
use crate::text;

/// What to show. Each field is the `llvm-profdata show` flag of that name.
#[derive(Clone, Debug, Default)]
#[expect(missing_docs, reason = "the command's help explains each")]
pub struct ShowOptions {
    pub all_functions: bool,
    pub function: Option<String>,
    pub counts: bool,
    pub covered: bool,
    pub text: bool,
    pub showcs: bool,
    pub ic_targets: bool,
    pub memop_sizes: bool,
    pub show_vtables: bool,
    pub value_cutoff: u64,
    pub list_below_cutoff: bool,
    pub topn: usize,
    pub hot_func_list: bool,
    pub detailed_summary: bool,
    pub detailed_summary_cutoffs: Vec<u32>,
    pub binary_ids: bool,
    pub profile_version: bool,
    pub temporal_profile_traces: bool,
}

impl ShowOptions {
    fn selects(&self, function: &Function) -> bool {
        self.all_functions
            || self.function.as_ref().is_some_and(|part| function.name.contains(part))
    }

    fn cutoffs(&self) -> &[u32] {
        if self.detailed_summary_cutoffs.is_empty() {
            &DEFAULT_CUTOFFS
        } else {
            &self.detailed_summary_cutoffs
        }
    }
}

/// Prints `file` as `llvm-profdata show` 22 does. `out` should be buffered.
pub fn show(file: &ProfileFile, options: &ShowOptions, out: &mut impl Write) -> io::Result<()> {
    let profile = &file.profile;
    let needs_names = options.text
        || options.ic_targets
        || options.show_vtables
        || options.temporal_profile_traces;
    let symbols = if needs_names { profile.symbols() } else { Symbols::default() };
    let mut listing = Listing {
        options,
        symbols: &symbols,
        is_ir: profile.flags.has(Flags::IR),
        shown: 0,
        below_cutoff: 0,
        peaks: Vec::new(),
        sites: [
            (ValueKind::CallTarget, options.ic_targets),
            (ValueKind::Vtable, options.show_vtables),
            (ValueKind::MemorySize, options.memop_sizes),
        ]
        .into_iter()
        .filter(|&(_, wanted)| wanted)
        .map(|(kind, _)| SiteReport::new(kind))
        .collect(),
    };
    if options.list_below_cutoff && !options.text {
        writeln!(
            out,
            "The list of functions with the maximum counter less than {}:",
            options.value_cutoff
        )?;
    }
    if options.text && listing.is_ir {
        put!(out, ":ir\n");
    }
    profile.pass(options.showcs).try_for_each(|function| listing.add(function, out))?;
    if options.text || options.covered {
        return Ok(());
    }

    let wants_cutoffs = options.detailed_summary || options.hot_func_list;
    let summary = Summary::new(
        profile.pass(options.showcs),
        if wants_cutoffs { options.cutoffs() } else { &[] },
    );
    listing.finish(profile, &summary, out)?;
    if options.detailed_summary {
        show_cutoffs(&summary, out)?;
    }
    if options.binary_ids && (file.format == Format::Indexed || !profile.binary_ids.is_empty()) {
        put!(out, "Binary IDs: \n");
        profile.binary_ids.iter().try_for_each(|id| writeln!(out, "{id}"))?;
    }
    if options.profile_version {
        writeln!(out, "Profile version: {}", file.version)?;
    }
    if options.temporal_profile_traces {
        show_traces(profile, &symbols, out)?;
    }
    Ok(())
}

/// The list of functions, and what it gathers for the totals below it.
struct Listing<'a> {
    options: &'a ShowOptions,
    symbols: &'a Symbols<'a>,
    is_ir: bool,
    shown: u64,
    below_cutoff: u64,
    /// Each function with its largest counter.
    peaks: Vec<(&'a Function, u64)>,
    sites: Vec<SiteReport>,
}

impl<'a> Listing<'a> {
    fn add(&mut self, function: &'a Function, out: &mut impl Write) -> io::Result<()> {
        let options = self.options;
        let selected = options.selects(function);
        if selected && options.text {
            return text::write_function(function, self.symbols, out);
        }
        if options.covered {
            if function.counters.iter().any(|&count| count != 0) {
                put!(out, function.name, "\n");
            }
            return Ok(());
        }
        if let Some(pseudo) = function.pseudo() {
            if selected {
                self.heading(function, out)?;
                put!(
                    out,
                    if pseudo == Pseudo::Hot { "    <PseudoHot>\n" } else { "    <PseudoWarm>\n" }
                );
            }
            return Ok(());
        }
        let peak = function.counters.iter().copied().max().unwrap_or(0);
        if peak < options.value_cutoff {
            self.below_cutoff += 1;
            if options.list_below_cutoff {
                put!(
                    out,
                    "  ",
                    function.name,
                    ": (Max = ",
                    peak,
                    " Sum = ",
                    function.total() as u64,
                    ")\n"
                );
            }
        } else if !options.list_below_cutoff {
            if options.topn > 0 || options.hot_func_list {
                self.peaks.push((function, peak));
            }
            if selected {
                self.details(function, out)?;
            }
        }
        Ok(())
    }

    fn heading(&mut self, function: &Function, out: &mut impl Write) -> io::Result<()> {
        if self.shown == 0 {
            put!(out, "Counters:\n");
        }
        self.shown += 1;
        let mut hash = [0; 16];
        hex::encode_to_slice(function.hash.to_be_bytes(), &mut hash).map_err(io::Error::other)?;
        put!(
            out,
            "  ",
            function.name,
            ":\n    Hash: 0x",
            hash[..],
            "\n    Counters: ",
            function.counters.len()
        );
        Ok(())
    }

    fn details(&mut self, function: &Function, out: &mut impl Write) -> io::Result<()> {
        self.heading(function, out)?;
        put!(out, "\n");
        if !self.is_ir {
            put!(out, "    Function count: ", function.counters[0], "\n");
        }
        self.sites.iter().try_for_each(|report| report.write_count(function, out))?;
        if self.options.counts {
            put!(out, "    Block counts: [");
            for (index, count) in function.counters[usize::from(!self.is_ir)..].iter().enumerate() {
                put!(out, if index == 0 { "" } else { ", " }, count);
            }
            put!(out, "]\n");
        }
        self.sites
            .iter_mut()
            .try_for_each(|report| report.write_values(function, self.symbols, out))
    }

    fn finish(
        mut self,
        profile: &Profile,
        summary: &Summary,
        out: &mut impl Write,
    ) -> io::Result<()> {
        let options = self.options;
        if self.is_ir {
            let [entry, loops] = [Flags::ENTRY_FIRST, Flags::LOOP_ENTRIES]
                .map(|flag| u8::from(profile.flags.has(flag)));
            writeln!(
                out,
                "Instrumentation level: IR  entry_first = {entry}  instrument_loop_entries = {loops}"
            )?;
        } else {
            writeln!(out, "Instrumentation level: Front-end")?;
        }
        if options.all_functions || options.function.is_some() {
            writeln!(out, "Functions shown: {}", self.shown)?;
        }
        writeln!(out, "Total functions: {}", summary.functions)?;
        writeln!(out, "Maximum function count: {}", summary.max_first_count)?;
        writeln!(out, "Maximum internal block count: {}", summary.max_internal_count)?;
        writeln!(out, "Total number of blocks: {}", summary.counters)?;
        writeln!(out, "Total count: {}", summary.total_count)?;
        if let cutoff @ 1.. = options.value_cutoff {
            let (below, above) = (self.below_cutoff, summary.functions - self.below_cutoff);
            writeln!(out, "Number of functions with maximum count (< {cutoff}): {below}")?;
            writeln!(out, "Number of functions with maximum count (>= {cutoff}): {above}")?;
        }
        self.peaks.sort_by_key(|&(_, peak)| Reverse(peak));
        if options.topn > 0 {
            writeln!(
                out,
                "Top {} functions with the largest internal block counts: ",
                options.topn
            )?;
            for (function, peak) in self.peaks.iter().take(options.topn) {
                put!(out, "  ", function.name, ", max count = ", peak, "\n");
            }
        }
        if options.hot_func_list {
            let no_cutoff = || io::Error::other("--hot-func-list needs a cutoff of 990000 or more");
            let threshold = summary.hot_threshold().ok_or_else(no_cutoff)?;
            writeln!(out, "# Hot count threshold: {threshold}")?;
            for (function, _) in self.peaks.iter().take_while(|&&(_, peak)| peak >= threshold) {
                put!(out, function.name, "\n");
            }
        }
        self.sites
            .iter()
            .filter(|_| self.shown > 0)
            .try_for_each(|report| report.write_statistics(out))
    }
}

fn show_cutoffs(summary: &Summary, out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "Detailed summary:")?;
    for cutoff in &summary.cutoffs {
        // LLVM works this out in single precision, which shows in the last digit.
        let part = 100.0 * cutoff.counters as f32 / summary.counters.max(1) as f32;
        writeln!(
            out,
            "{} blocks ({part:.2}%) with count >= {} account for {}% of the total counts.",
            cutoff.counters,
            cutoff.min_count,
            f64::from(cutoff.share) / 1e4
        )?;
    }
    Ok(())
}

fn show_traces(profile: &Profile, symbols: &Symbols, out: &mut impl Write) -> io::Result<()> {
    writeln!(
        out,
        "Temporal Profile Traces (samples={} seen={}):",
        profile.traces.len(),
        profile.traces_seen
    )?;
    for (index, trace) in profile.traces.iter().enumerate() {
        writeln!(
            out,
            "  Temporal Profile Trace {index} (weight={} count={}):",
            trace.weight,
            trace.functions.len()
        )?;
        for &function in &trace.functions {
            put!(out, "    ", symbols.bytes_or(function, b""), "\n");
        }
    }
    Ok(())
}
