use std::collections::BTreeMap;
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use profmill_analyzer::{
    Account, Builds, Family, Merge, MergeOptions, Merged, Name, TraceLimits, content_lines,
};
use rayon::prelude::*;
use serde::Serialize;

use crate::args::encoding::{EncodingArgs, Written};
use crate::args::inputs::InputArgs;
use crate::args::load::LoadArgs;
use crate::args::selection::SelectionArgs;
use crate::io::output::Staged;
use crate::io::own_name::is_llvm_profdata;
use crate::io::platform::RealPath;
use crate::io::read::STDIO;
use crate::io::sources::Source;
use crate::io::{messages, output, text_file};
use crate::watch::{WatchArgs, Watcher};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    inputs: InputArgs,

    /// The file to write, or with --by-build-id the folder; `-` is stdout
    #[arg(long, short, value_name = "FILE", default_value = STDIO)]
    output: PathBuf,

    /// Write each input's fate, builds and share of the counts here as JSON, even on failure
    #[arg(long, value_name = "FILE", env = "PROFMILL_REPORT")]
    report: Option<PathBuf>,

    /// Print that report on stdout
    #[arg(long, env = "PROFMILL_JSON")]
    json: bool,

    /// Write one profile for each build, named by its ID
    #[arg(long, env = "PROFMILL_BY_BUILD_ID")]
    by_build_id: bool,

    /// Take sample profiles alone. A merge of those adds clones such as `f.isra.0` to their parents
    #[arg(long, conflicts_with_all = ["instr", "remapping_file", "write_prev_version", "keep_vtable_symbols"])]
    sample: bool,

    /// Keep the clones in sample profiles apart. Instrumentation profiles always keep exact names
    #[arg(long, env = "PROFMILL_NO_FOLD_CLONES")]
    no_fold_clones: bool,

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

    /// Take instrumentation profiles alone, as by default under the name llvm-profdata
    #[arg(long)]
    instr: bool,

    #[command(flatten)]
    selection: SelectionArgs,

    #[command(flatten)]
    watch: WatchArgs,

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
        let to_stdout = self.output.as_os_str() == STDIO;
        ensure!(
            !to_stdout || !(self.by_build_id || self.json || self.watch.folder.is_some()),
            "give the output with -o"
        );
        if self.watch.folder.is_some() {
            return self.run_watch();
        }
        let sources = self.sources()?;
        if self.dump_input_file_list {
            return output::write(Path::new(STDIO), |out| {
                sources.iter().try_for_each(|source| {
                    writeln!(out, "{},{}", source.weight, source.path.display())
                })
            });
        }
        ensure!(
            self.encoding.text || !to_stdout || !io::stdout().is_terminal(),
            "give a file to write with -o, or ask for --text"
        );

        ensure!(
            !self.sample || !self.by_build_id && !self.selection.is_given(),
            "sample profiles have no build IDs"
        );
        let (mut merge, inputs) = self.load.merge(&sources, self.families(), &self.options()?)?;
        if !self.no_fold_clones {
            merge.fold_clones();
        }
        let account = merge.account(inputs);
        let staged =
            self.load.judge_for_writing(&account).and_then(|()| self.stage(merge, &account));
        self.publish(staged, &account)
    }

    /// The results are never freed: doing that piece by piece takes as long as writing them.
    fn stage(&self, merge: Merge, account: &Account) -> Result<Vec<(Staged, Written)>> {
        if !self.by_build_id {
            let merged = Box::leak(Box::new(self.selection.only_result(merge, self.families())?));
            self.note_edits(merged, account);
            return Ok(vec![self.encoding.stage(merged, &self.output)?]);
        }
        std::fs::create_dir_all(&self.output)
            .with_context(|| format!("cannot make the folder {}", self.output.display()))?;
        let stage = |merged: &mut Merged| {
            let build = merged.build().context("builds were kept apart")?;
            let name = format!("{build}{}", self.encoding.output(merged)?.extension());
            self.encoding.stage(merged, &self.output.join(name))
        };
        merge.results.leak().par_iter_mut().map(stage).collect()
    }

    /// Within one build, functions of one name are only namesakes.
    fn note_edits(&self, merged: &Merged, account: &Account) {
        let mut builds = account.merged().flat_map(|(_, counted)| &counted.builds);
        let first = builds.next();
        let Merged::Counters(merge) = merged else { return };
        if self.quiet || builds.all(|build| Some(build) == first) {
            return;
        }
        let edited = merge.profile.ran_in_several_versions();
        if !edited.is_empty() {
            messages::status(format_args!(
                "{} ran in more than one version ({}): the inputs are from before and after an \
                 edit, or from different programs. A compiler uses only the counts of the version \
                 that it compiles; --binary takes one build alone",
                messages::count(edited.len(), "function"),
                messages::some_of(&edited)
            ));
        }
    }

    fn publish(&self, staged: Result<Vec<(Staged, Written)>>, account: &Account) -> Result<()> {
        // The report comes first, so that failing to write it leaves the old output alone.
        let (staged, written): (Vec<_>, Vec<_>) = match staged {
            Ok(staged) => staged.into_iter().unzip(),
            Err(error) => {
                return self
                    .write_report(false, &[], account)
                    .and(Err(error.context("nothing was written")));
            }
        };
        self.write_report(true, &written, account)?;
        staged.into_par_iter().try_for_each(Staged::publish)?;
        self.summarize(&written, account);
        Ok(())
    }

    fn write_report(&self, succeeded: bool, outputs: &[Written], account: &Account) -> Result<()> {
        let mut paths =
            self.report.as_deref().into_iter().chain(self.json.then_some(Path::new(STDIO)));
        let report = Report { succeeded, outputs, account };
        // Whoever stops reading the report still gets the merge, or its failure.
        paths.try_for_each(|path| match output::write_json(path, &report) {
            Err(error) if output::is_closed_pipe(&error) => Ok(()),
            written => written,
        })
    }

    fn summarize(&self, written: &[Written], account: &Account) {
        let result = match written {
            _ if self.quiet => return,
            [one] => one.to_string(),
            many => format!("{}: {}", self.output.display(), messages::count(many.len(), "build")),
        };
        let tally = account.tally();
        let others = match tally.not_a_profile {
            0 => String::new(),
            1 => "; 1 other file is not a profile".into(),
            files => format!("; {files} other files are not profiles"),
        };
        messages::status(format_args!("merged {tally} into {result}{others}"));
    }

    fn run_watch(self) -> Result<()> {
        ensure!(self.inputs.is_empty(), "--watch takes its inputs from its folder alone");
        ensure!(
            !self.by_build_id && !self.selection.is_given() && self.remapping_file.is_none(),
            "--watch does not go with --by-build-id, --build-id, --binary or --remapping-file"
        );
        let stage = |merged: &mut Merged| {
            if !self.no_fold_clones {
                merged.fold_clones();
            }
            self.encoding.stage(merged, &self.output)
        };
        let watcher = Watcher {
            args: &self.watch,
            load: &self.load,
            families: self.families(),
            options: self.options()?,
            output: &self.output,
            report: self.report.as_deref(),
            stage: &stage,
        };
        let (written, account) = watcher.run()?;
        let (written, verdict) = ([written], self.load.tolerance().judge(&account));
        self.write_report(verdict.is_ok(), &written, &account)?;
        self.summarize(&written, &account);
        verdict
    }

    fn sources(&mut self) -> Result<Vec<Source>> {
        let mut sources = std::mem::take(&mut self.inputs).sources()?;
        if let Some(report) = &self.report {
            let is_report = |source: &Source| output::is_itself(&source.path, report);
            sources.retain(|source| !(source.found_in.is_some() && is_report(source)));
            let clash = *report == self.output || sources.iter().any(is_report);
            ensure!(!clash, "--report {} would overwrite a profile", report.display());
        }
        let is_of_a_build = |path: &Path| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let (id, rest) = name.split_at(name.find(['-', '.']).unwrap_or(0));
            id.len() >= 16
                && id.bytes().all(|digit| digit.is_ascii_hexdigit())
                && [".profdata", ".proftext", ".proftimes"].iter().any(|end| rest.ends_with(end))
                && path.parent().is_some_and(|folder| output::is_same_file(folder, &self.output))
        };
        // The output may be a link to a file of another name.
        let output = self.output.real_path().unwrap_or_default();
        self.load.settle_old_outputs(&mut sources, |path| {
            if self.by_build_id {
                is_of_a_build(path)
            } else {
                output::is_itself(path, &output) || output::is_itself(path, &self.output)
            }
        })?;
        Ok(sources)
    }

    fn families(&self) -> &'static [Family] {
        match () {
            _ if self.sample => &[Family::Samples],
            _ if self.instr || self.remapping_file.is_some() || is_llvm_profdata() => {
                &[Family::Counters]
            }
            _ => Family::ALL,
        }
    }

    fn options(&self) -> Result<MergeOptions> {
        let mut options = self.load.options()?;
        options.builds = match self.selection.builds()? {
            Builds::Together if self.by_build_id => Builds::Apart,
            builds => builds,
        };
        if let Some(path) = &self.remapping_file {
            options.counters.renames = read_renames(path)?;
        }
        options.counters.traces = TraceLimits {
            traces: self.temporal_profile_trace_reservoir_size,
            length: self.temporal_profile_max_trace_length,
        };
        Ok(options)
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
