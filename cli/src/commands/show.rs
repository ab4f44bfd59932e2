use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use profmill_analyzer::input::{Content, sniff};
use profmill_analyzer::samples::{self, SampleSummary, SamplesJson};
use profmill_analyzer::{
    Family, MergeOptions, ProbeList, ShowJson, ShowOptions, read_samples, show, show_indexed,
};

use crate::args::correlation::{CorrelationArgs, read_binary};
use crate::args::single;
use crate::io::own_name::is_llvm_profdata;
use crate::io::read::{self, STDIO};
use crate::io::{messages, output};

#[derive(clap::Args)]
pub struct Args {
    /// An instrumentation or sample profile, or a folder or archive to merge; `-` is stdin
    #[arg(required_unless_present = "debug_info")]
    profile: Option<PathBuf>,

    /// The file to write; `-` is stdout
    #[arg(long, short, value_name = "FILE", default_value = STDIO)]
    output: PathBuf,

    /// Print JSON
    #[arg(long, env = "PROFMILL_JSON")]
    json: bool,

    /// `json` is the same as --json; `yaml` lists the functions of --debug-info, without a profile
    #[arg(long, value_name = "FORMAT", value_parser = ["text", "json", "yaml"])]
    show_format: Option<String>,

    /// List every function
    #[arg(long)]
    all_functions: bool,

    /// List the functions whose names contain this
    #[arg(long, value_name = "TEXT")]
    function: Option<String>,

    /// Print the counters of the listed functions
    #[arg(long)]
    counts: bool,

    /// Print their indirect-call targets
    #[arg(long)]
    ic_targets: bool,

    /// Print the sizes of their memory operations
    #[arg(long)]
    memop_sizes: bool,

    /// Print their vtables
    #[arg(long)]
    show_vtables: bool,

    /// Print them in the text format, and nothing else
    #[arg(long)]
    text: bool,

    /// Print only the names of the functions that ran
    #[arg(long)]
    covered: bool,

    /// Use the context-sensitive records
    #[arg(long)]
    showcs: bool,

    /// Leave out functions whose counters are all below N
    #[arg(long, value_name = "N", default_value_t = 0)]
    value_cutoff: u64,

    /// List only the functions below --value-cutoff
    #[arg(long)]
    list_below_cutoff: bool,

    /// List the N functions with the largest counters
    #[arg(long, value_name = "N", default_value_t = 0)]
    topn: usize,

    /// List the functions that LLVM takes as hot
    #[arg(long)]
    hot_func_list: bool,

    /// Print how few counters hold each share of all counts
    #[arg(long)]
    detailed_summary: bool,

    /// Those shares, in millionths
    #[arg(long, value_name = "N,...", value_delimiter = ',', value_parser = clap::value_parser!(u32).range(..1_000_000))]
    detailed_summary_cutoffs: Vec<u32>,

    /// Print the binary IDs
    #[arg(long)]
    binary_ids: bool,

    /// Print the format's version
    #[arg(long)]
    profile_version: bool,

    /// Print the temporal traces
    #[arg(long)]
    temporal_profile_traces: bool,

    /// Read a sample profile, and list its functions with their counts
    #[arg(long, conflicts_with_all = ["instr", "ic_targets", "memop_sizes", "show_vtables", "text", "covered", "showcs", "value_cutoff", "list_below_cutoff", "detailed_summary_cutoffs", "binary_ids", "profile_version", "temporal_profile_traces", "binary_file", "debug_info"])]
    sample: bool,

    /// Print a sample profile's symbol list
    #[arg(long)]
    show_prof_sym_list: bool,

    /// Refuse anything but an instrumentation profile
    #[arg(long)]
    instr: bool,

    #[command(flatten)]
    correlation: CorrelationArgs,
}

impl Args {
    pub fn run(self) -> Result<()> {
        match &self.profile {
            Some(profile) => self.show_profile(profile),
            None => self.show_debug_info(),
        }
    }

    fn is_json(&self) -> bool {
        self.show_format.as_ref().map_or(self.json, |format| format == "json")
    }

    fn is_yaml(&self) -> bool {
        self.show_format.as_deref() == Some("yaml")
    }

    fn show_debug_info(&self) -> Result<()> {
        ensure!(!self.is_json(), "--debug-info alone is shown as text or with --show-format=yaml");
        let [file] = &self.correlation.debug_files()?[..] else {
            bail!("give one binary with --debug-info, or a profile")
        };
        ensure!(!output::is_same_file(file, &self.output), "the output would overwrite the binary");
        let probes = read_binary(file, ProbeList::read)?;
        output::write(&self.output, |out| {
            if self.is_yaml() {
                return probes.write_yaml(out);
            }
            if self.show_prof_sym_list {
                BTreeSet::from_iter(probes.names())
                    .iter()
                    .try_for_each(|name| writeln!(out, "{name}"))?;
            }
            if self.detailed_summary {
                writeln!(out, "Counters section size: {:#x} bytes", probes.counters_size())?;
            }
            writeln!(out, "Found {} functions", probes.names().len())
        })
    }

    fn show_profile(&self, profile: &Path) -> Result<()> {
        ensure!(
            !self.is_yaml(),
            "--show-format=yaml is for --debug-info alone; a profile has --json"
        );
        ensure!(
            !output::is_same_file(profile, &self.output),
            "the output would overwrite the profile"
        );
        if self.all_functions && self.function.is_some() {
            messages::warning("--function adds nothing to --all-functions");
        }
        let json = self.is_json();
        let options = ShowOptions {
            all_functions: self.all_functions,
            function: self.function.clone().filter(|part| !part.is_empty()),
            counts: self.counts,
            covered: self.covered,
            text: self.text,
            showcs: self.showcs,
            ic_targets: self.ic_targets,
            memop_sizes: self.memop_sizes,
            show_vtables: self.show_vtables,
            value_cutoff: self.value_cutoff,
            list_below_cutoff: self.list_below_cutoff,
            topn: self.topn,
            hot_func_list: self.hot_func_list,
            detailed_summary: self.detailed_summary,
            detailed_summary_cutoffs: self.detailed_summary_cutoffs.clone(),
            binary_ids: self.binary_ids,
            profile_version: self.profile_version,
            temporal_profile_traces: self.temporal_profile_traces,
        };
        let indexed = read::open_indexed(profile).filter(|_| !self.sample);
        if !json && let Some((file, size)) = indexed {
            let mut read = Ok(());
            let staged = output::stage(&self.output, |out| {
                show_indexed(file, size, &options, out).unwrap_or_else(|error| {
                    read = Err(error);
                    Ok(())
                })
            });
            read.with_context(|| profile.display().to_string())?;
            return staged?.publish();
        }
        let file = if indexed.is_some() {
            single::profile(profile)?
        } else {
            let mut merging = MergeOptions::default();
            merging.counters.correlators = self.correlation.correlators()?;
            let bytes = single::bytes(profile, self.families(), &merging)?;
            let is_sampled = matches!(sniff("", &bytes[..]), Ok(Content::Profile(format)) if format.family() == Family::Samples);
            if self.sample || is_sampled && self.families().contains(&Family::Samples) {
                return self.show_samples(profile, &bytes);
            }
            let file = profmill_analyzer::read(&bytes, merging.counters.correlators);
            file.with_context(|| profile.display().to_string())?
        };
        if json {
            output::write_json(&self.output, &ShowJson::new(&file, &options))
        } else {
            output::write(&self.output, |out| show(&file, &options, out))
        }
    }

    fn families(&self) -> &'static [Family] {
        match () {
            _ if self.sample => &[Family::Samples],
            _ if self.instr || is_llvm_profdata() => &[Family::Counters],
            _ => &[Family::Counters, Family::Samples],
        }
    }

    fn show_samples(&self, profile: &Path, bytes: &[u8]) -> Result<()> {
        let (samples, _) = read_samples(bytes).with_context(|| profile.display().to_string())?;
        let only = self.function.as_deref().filter(|_| !self.all_functions);
        if self.is_json() {
            output::write_json(&self.output, &SamplesJson::new(&samples, only))
        } else {
            output::write(&self.output, |out| {
                samples::show(&samples, only, out)?;
                if self.show_prof_sym_list && !samples.notes.symbol_list.is_empty() {
                    writeln!(out, "======== Dump profile symbol list ========")?;
                    samples
                        .notes
                        .symbol_list
                        .iter()
                        .try_for_each(|name| out.write_all(&[name, &b"\n"[..]].concat()))?;
                }
                let summary = LazyCell::new(|| SampleSummary::of(&samples));
                if self.detailed_summary {
                    summary.write(out)?;
                }
                if self.hot_func_list || self.topn > 0 {
                    summary.write_hot_functions(
                        &samples,
                        if self.topn == 0 { usize::MAX } else { self.topn },
                        out,
                    )?;
                }
                Ok(())
            })
        }
    }
}
