use std::collections::BTreeMap;
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use profmill_analyzer::{Account, MergeOptions, Name, TraceLimits, content_lines};
use serde::Serialize;

use crate::encoding::{EncodingArgs, Written};
use crate::inputs::{InputArgs, Source};
use crate::load::LoadArgs;
use crate::read::STDIO;
use crate::{messages, output, text_file};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    inputs: InputArgs,

    /// The file to write; `-` is stdout
    #[arg(long, short, value_name = "FILE", default_value = STDIO)]
    output: PathBuf,

    /// Write each input's fate, builds and share of the counts here as JSON, even on failure
    #[arg(long, value_name = "FILE", env = "PROFMILL_REPORT")]
    report: Option<PathBuf>,

    /// Leave out the summary line
    #[arg(long, short, env = "PROFMILL_QUIET")]
    quiet: bool,

    /// Rename functions: a file with `OLD NEW` on each line
    #[arg(long, short = 'r', value_name = "FILE")]
    remapping_file: Option<PathBuf>,

    /// The most temporal traces to keep
    #[arg(long, value_name = "N", default_value_t = TraceLimits::default().traces)]
    temporal_profile_trace_reservoir_size: usize,

    /// The most functions to keep in a temporal trace
    #[arg(long, value_name = "N", default_value_t = TraceLimits::default().length)]
    temporal_profile_max_trace_length: usize,

    /// Print the weighted inputs and do nothing else
    #[arg(long)]
    dump_input_file_list: bool,

    /// Merge instrumentation profiles, as by default
    #[arg(long)]
    instr: bool,

    #[command(flatten)]
    encoding: EncodingArgs,

    #[command(flatten)]
    load: LoadArgs,
}

#[derive(Serialize)]
struct Report<'a> {
    succeeded: bool,
    outputs: &'a [Written],
    #[serde(flatten)]
    account: &'a Account,
}

impl Args {
    pub fn run(mut self) -> Result<()> {
        let sources = self.sources()?;
        if self.dump_input_file_list {
            return output::write(Path::new(STDIO), |out| {
                sources.iter().try_for_each(|source| {
                    writeln!(out, "{},{}", source.weight, source.path.display())
                })
            });
        }
        let to_terminal = self.output.as_os_str() == STDIO && io::stdout().is_terminal();
        ensure!(
            self.encoding.text || !to_terminal,
            "give a file to write with -o, or ask for --text"
        );

        let (merge, account) = self.load.merge(sources, self.options()?)?;
        let staged = self
            .load
            .judge(&account)
            .and_then(|()| self.encoding.stage(merge.into_one(), &self.output));
        // The report comes first, so that failing to write it leaves the old output alone.
        let written = staged.as_ref().map(|(_, written)| std::slice::from_ref(written));
        if let Some(path) = &self.report {
            let report = Report {
                succeeded: written.is_ok(),
                outputs: written.unwrap_or_default(),
                account: &account,
            };
            output::write_json(path, &report)?;
        }
        let (staged, written) = staged?;
        staged.publish()?;
        if !self.quiet {
            messages::status(format_args!("merged {} into {written}", account.tally()));
        }
        Ok(())
    }

    fn sources(&mut self) -> Result<Vec<Source>> {
        let mut sources = std::mem::take(&mut self.inputs).sources()?;
        let is = |source: &Source, path: &Path| {
            source.path.file_name() == path.file_name() && output::is_same_file(&source.path, path)
        };
        if let Some(report) = &self.report {
            sources.retain(|source| !(source.found && is(source, report)));
            let clash = *report == self.output || sources.iter().any(|source| is(source, report));
            ensure!(!clash, "--report {} would overwrite a profile", report.display());
        }
        if sources.iter().any(|source| source.found && is(source, &self.output)) {
            messages::warning(format_args!(
                "{} is in an input folder, so its old counts are added again; delete it first for a fresh merge",
                self.output.display()
            ));
        }
        Ok(sources)
    }

    fn options(&self) -> Result<MergeOptions> {
        Ok(MergeOptions {
            renames: self
                .remapping_file
                .as_deref()
                .map(read_renames)
                .transpose()?
                .unwrap_or_default(),
            traces: TraceLimits {
                traces: self.temporal_profile_trace_reservoir_size,
                length: self.temporal_profile_max_trace_length,
            },
            ..self.load.options()?
        })
    }
}

fn read_renames(path: &Path) -> Result<BTreeMap<Vec<u8>, Name>> {
    let mut renames = BTreeMap::new();
    for (number, line) in content_lines(&text_file::read(path)?) {
        let words: Vec<&[u8]> =
            line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty()).collect();
        let [old, new] = words[..] else {
            bail!("{}, line {number}: expected `OLD NEW`", path.display())
        };
        renames.entry(old.to_vec()).or_insert_with(|| Name::new(new.to_vec()));
    }
    Ok(renames)
}
