//! The text of `show`, written a function at a time.

use std::cmp::Reverse;
use std::io::{self, Write};

use profmill_layout::{Flags, ValueKind};

use super::ShowOptions;
use super::sites::SiteReport;
use crate::account::format::Format;
use crate::counters::profile::ProfileFile;
use crate::counters::profile::{Function, NamesByMd5, Profile, Pseudo};
use crate::counters::summary::{Summary, Summing, write_cutoffs};
use crate::counters::text;
use crate::support::print::put;
use crate::symbols::name::Name;

/// The list of functions, and what it gathers for the totals below it.
pub(super) struct Listing<'a> {
    options: &'a ShowOptions,
    symbols: &'a NamesByMd5<'a>,
    flags: Flags,
    summing: Summing<'a>,
    shown: u64,
    below_cutoff: u64,
    /// Each function with its largest counter.
    peaks: Vec<(Name, u64)>,
    sites: Vec<SiteReport>,
}

impl<'a> Listing<'a> {
    pub fn start(
        options: &'a ShowOptions,
        flags: Flags,
        symbols: &'a NamesByMd5<'a>,
        out: &mut impl Write,
    ) -> io::Result<Self> {
        if options.list_below_cutoff && !options.text {
            let cutoff = options.value_cutoff;
            writeln!(out, "The list of functions with the maximum counter less than {cutoff}:")?;
        }
        if options.text && flags.has(Flags::IR) {
            put!(out, ":ir\n");
        }
        let wants_cutoffs = options.detailed_summary || options.hot_func_list;
        let sites = [
            (ValueKind::CallTarget, options.ic_targets),
            (ValueKind::Vtable, options.show_vtables),
            (ValueKind::MemorySize, options.memop_sizes),
        ];
        let sites = sites.into_iter().filter(|&(_, wanted)| wanted);
        Ok(Self {
            options,
            symbols,
            flags,
            summing: Summing::new(if wants_cutoffs { options.cutoffs() } else { &[] }),
            shown: 0,
            below_cutoff: 0,
            peaks: Vec::new(),
            sites: sites.map(|(kind, _)| SiteReport::new(kind)).collect(),
        })
    }

    #[inline]
    pub fn add(&mut self, function: &Function, out: &mut impl Write) -> io::Result<()> {
        let options = self.options;
        if !function.is_in_pass(self.flags, options.showcs) {
            return Ok(());
        }
        self.summing.add(function);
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
                self.add_peak(function, peak);
            }
            if selected {
                self.details(function, out)?;
            }
        }
        Ok(())
    }

    fn add_peak(&mut self, function: &Function, peak: u64) {
        self.peaks.push((function.name.clone(), peak));
        if !self.options.hot_func_list && self.peaks.len() / 2 > self.options.topn {
            self.peaks.sort_by_key(|&(_, peak)| Reverse(peak));
            self.peaks.truncate(self.options.topn);
        }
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
        let is_ir = self.flags.has(Flags::IR);
        if !is_ir {
            put!(out, "    Function count: ", function.counters[0], "\n");
        }
        self.sites.iter().try_for_each(|report| report.write_count(function, out))?;
        if self.options.counts {
            put!(out, "    Block counts: [");
            for (index, count) in function.counters[usize::from(!is_ir)..].iter().enumerate() {
                put!(out, if index == 0 { "" } else { ", " }, count);
            }
            put!(out, "]\n");
        }
        self.sites
            .iter_mut()
            .try_for_each(|report| report.write_values(function, self.symbols, out))
    }

    /// The functions of `file` are not looked at.
    pub fn finish(mut self, file: &ProfileFile, out: &mut impl Write) -> io::Result<()> {
        let (options, profile) = (self.options, &file.profile);
        if options.text || options.covered {
            return Ok(());
        }
        let summary = std::mem::take(&mut self.summing).finish();
        self.totals(&summary, out)?;
        if options.detailed_summary {
            write_cutoffs(&summary.cutoffs, summary.counters, out)?;
        }
        if options.binary_ids && (file.format == Format::Indexed || !profile.binary_ids.is_empty())
        {
            put!(out, "Binary IDs: \n");
            profile.binary_ids.iter().try_for_each(|id| writeln!(out, "{id}"))?;
        }
        if options.profile_version {
            writeln!(out, "Profile version: {}", file.version)?;
        }
        if options.temporal_profile_traces {
            show_traces(profile, self.symbols, out)?;
        }
        Ok(())
    }

    fn totals(&mut self, summary: &Summary, out: &mut impl Write) -> io::Result<()> {
        let options = self.options;
        if self.flags.has(Flags::IR) {
            let [entry, loops] = [Flags::ENTRY_FIRST, Flags::LOOP_ENTRIES]
                .map(|flag| u8::from(self.flags.has(flag)));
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
            for (name, peak) in self.peaks.iter().take(options.topn) {
                put!(out, "  ", name, ", max count = ", peak, "\n");
            }
        }
        if options.hot_func_list {
            let no_cutoff =
                || io::Error::other("the list of hot functions needs a cutoff of 990000 or more");
            let threshold = summary.hot_threshold().ok_or_else(no_cutoff)?;
            writeln!(out, "# Hot count threshold: {threshold}")?;
            for (name, _) in self.peaks.iter().take_while(|&&(_, peak)| peak >= threshold) {
                put!(out, name, "\n");
            }
        }
        self.sites
            .iter()
            .filter(|_| self.shown > 0)
            .try_for_each(|report| report.write_statistics(out))
    }
}

fn show_traces(profile: &Profile, symbols: &NamesByMd5, out: &mut impl Write) -> io::Result<()> {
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
