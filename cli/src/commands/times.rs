use std::cmp::Reverse;
use std::fs::{self, File};
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use bstr::ByteSlice;
use profmill_analyzer::limits::MAX_FOLDED_STACK_DEPTH;
use profmill_analyzer::timers::{CallTree, Clones, SymbolTable, TimedFunction, Times};
use profmill_analyzer::{Account, BuildId, Family, Fate, Input, MergeOptions, Role};
use regex::Regex;

use crate::args::inputs::InputArgs;
use crate::args::load::LoadArgs;
use crate::io::binary_search::Wanted;
use crate::io::folders::{Search, walk};
use crate::io::messages::{self, count, some_of};
use crate::io::output;
use crate::io::project::ProjectFile;
use crate::io::read::{self, STDIO};
use crate::io::sources::Source;
use crate::io::table::{Table, number, percent};

#[derive(clap::Args)]
#[command(mut_arg("paths", |arg| arg.help("Timer files, or folders or archives of them; `-` is stdin")))]
#[command(mut_args(hide_if_for_counters))]
pub struct Args {
    #[command(flatten)]
    inputs: InputArgs,

    /// A program, library or debug file that has the names, or a folder of them [default: the
    /// binaries in the inputs, and each binary where it ran]
    #[arg(long, value_name = "BINARY", env = "PROFMILL_BINARY")]
    binary: Vec<PathBuf>,

    /// What to write
    #[arg(long, default_value = "table")]
    format: TimesOutput,

    /// The same as --format json
    #[arg(long, env = "PROFMILL_JSON")]
    json: bool,

    /// The file to write; `-` is stdout
    #[arg(long, short, value_name = "FILE", default_value = STDIO)]
    output: PathBuf,

    /// How many functions the table lists; 0 is all
    #[arg(long, short = 'n', value_name = "N", default_value_t = 20, env = "PROFMILL_LIMIT")]
    limit: usize,

    /// What the table is ordered by
    #[arg(long, default_value = "self")]
    sort: Sort,

    /// List in the table only functions whose mangled or demangled name matches
    #[arg(long, value_name = "REGEX", env = "PROFMILL_FILTER")]
    filter: Option<Regex>,

    /// List clones such as `f.llvm.123` apart from their parents
    #[arg(long, env = "PROFMILL_NO_FOLD_CLONES")]
    no_fold_clones: bool,

    /// Write each input's fate here as JSON, even on failure
    #[arg(long, value_name = "FILE", env = "PROFMILL_REPORT")]
    report: Option<PathBuf>,

    /// Leave out the summary line
    #[arg(long, short, env = "PROFMILL_QUIET")]
    quiet: bool,

    #[command(flatten)]
    load: LoadArgs,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum TimesOutput {
    /// The functions with the most time
    Table,
    /// Every function, and the call tree
    Json,
    /// A line for each stack, as flamegraph.pl reads
    Folded,
    /// A file for speedscope
    Speedscope,
    /// The merged inputs, as one timer file
    Proftimes,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Sort {
    #[value(name = "self")]
    SelfTime,
    Total,
    Calls,
}

fn hide_if_for_counters(arg: clap::Arg) -> clap::Arg {
    let names = ["binary_file", "debug_info", "correlate", "drop_corrupt_records"];
    if names.contains(&arg.get_id().as_str()) { arg.hide(true) } else { arg }
}

impl Args {
    pub fn run(mut self) -> Result<()> {
        let format = if self.json && self.format == TimesOutput::Table {
            TimesOutput::Json
        } else {
            self.format
        };
        let to_terminal = self.output.as_os_str() == STDIO && io::stdout().is_terminal();
        ensure!(format != TimesOutput::Proftimes || !to_terminal, "give a file to write with -o");
        let mut sources = std::mem::take(&mut self.inputs).sources()?;
        let (times, account) = self.merge(&mut sources)?;
        if format == TimesOutput::Proftimes {
            output::write(&self.output, |out| out.write_all(&times.to_bytes()))?;
        } else {
            let tree = self.name(&times, &self.binaries_among(&sources, &account)?)?;
            // It lasts as long as the command, which saves freeing it.
            self.write(Box::leak(Box::new(tree)), format)?;
        }
        if !self.quiet {
            messages::status(format_args!("merged {}", account.tally()));
        }
        Ok(())
    }

    fn merge(&self, sources: &mut Vec<Source>) -> Result<(Times, Account)> {
        let is_output =
            |path: &Path| self.output.is_file() && output::is_same_file(path, &self.output);
        let is_merge = self.format == TimesOutput::Proftimes;
        if is_merge {
            self.load.settle_old_outputs(sources, is_output)?;
        }
        let (merge, inputs) =
            self.load.merge(sources, &[Family::Timers], &MergeOptions::default())?;
        let account = merge.account(inputs);
        self.report.iter().try_for_each(|path| output::write_json(path, &account))?;
        if is_merge {
            self.load.judge_for_writing(&account)?;
        } else {
            let is_wanted = |input: &&Input| !matches!(input.fate, Fate::NotAProfile(_));
            if let Some(input) =
                account.inputs.iter().filter(is_wanted).find(|it| is_output(it.path.as_ref()))
            {
                bail!("{} is both an input and the output", input.path);
            }
            self.load.judge(&account)?;
        }
        Ok((merge.into_one_or_empty(Family::Timers).into_times()?, account))
    }

    /// The binaries in the folders and archives. Most have none, and are not read a second time.
    fn binaries_among(&self, sources: &[Source], account: &Account) -> Result<Vec<ProjectFile>> {
        if !account.inputs.iter().any(|input| input.fate == Fate::NotAProfile(Role::Binary)) {
            return Ok(Vec::new());
        }
        let mut files =
            self.load.project(sources, &[Family::Timers], &MergeOptions::default())?.files;
        files.retain(|file| file.role == Role::Binary);
        Ok(files)
    }

    fn name(&self, times: &Times, among_inputs: &[ProjectFile]) -> Result<CallTree> {
        let mut symbols = Vec::new();
        for path in &self.binary {
            symbols.extend(given_symbols(path, times)?);
        }
        if let Some(search) = self.load.binary_search()? {
            for (id, _) in times.binaries() {
                if !symbols.iter().any(|known| known.id() == id) {
                    symbols.extend(search.find(id, Wanted::DebugInfo, read_symbols)?);
                }
            }
        }
        let has_run = |id: &BuildId| times.binaries().any(|(ran, _)| ran == id);
        let found =
            among_inputs.iter().filter_map(|file| symbols_of(&file.path, has_run).ok()?.ok());
        let found = Vec::from_iter(found);
        // One that was found may be stripped, so the one that ran is still tried.
        for (id, path) in times.binaries() {
            let path = path.to_path_lossy();
            if !symbols.iter().any(|known| known.id() == id) && read::is_binary(&path) {
                match symbols_of(&path, |found| found == id) {
                    Ok(Ok(table)) => symbols.push(table),
                    Ok(Err(_)) if found.iter().any(|table| table.id() == id) => {}
                    Ok(Err(other)) => messages::warning(format_args!(
                        "{} is now build {other}, but build {id} ran; give that one with --binary",
                        path.as_os_str().as_encoded_bytes().escape_bytes()
                    )),
                    // The tree's notes say that names are missing.
                    Err(_) => {}
                }
            }
        }
        symbols.extend(found);
        let clones = if self.no_fold_clones { Clones::Apart } else { Clones::Folded };
        Ok(CallTree::new(times, &symbols, clones))
    }

    fn write(&self, tree: &CallTree, format: TimesOutput) -> Result<()> {
        output::write(&self.output, |out| match format {
            TimesOutput::Json => write_json(tree, out),
            TimesOutput::Speedscope => write_json(&tree.speedscope(), out),
            TimesOutput::Folded => tree.write_folded(out),
            TimesOutput::Table | TimesOutput::Proftimes => self.write_table(tree, out),
        })?;
        if format == TimesOutput::Folded && tree.is_too_deep_for_folded_stacks() {
            messages::warning(format_args!(
                "stacks were cut at {MAX_FOLDED_STACK_DEPTH} functions, and keep their time; the other formats have them whole"
            ));
        }
        // The table has them in it.
        tree.notes.iter().filter(|_| format != TimesOutput::Table).for_each(messages::warning);
        Ok(())
    }

    fn write_table(&self, tree: &CallTree, out: &mut impl Write) -> io::Result<()> {
        writeln!(
            out,
            "{} in {} calls of {} functions, over {}.\n",
            duration(tree.total_ns),
            number(tree.calls),
            number(tree.functions.len() as u64),
            count(tree.runs as usize, "run"),
        )?;
        tree.notes.iter().try_for_each(|note| writeln!(out, "{note}\n"))?;

        let is_wanted = |function: &&TimedFunction| {
            let names = [&function.label.demangled, &function.label.name];
            self.filter.as_ref().is_none_or(|filter| names.iter().any(|name| filter.is_match(name)))
        };
        let mut rows: Vec<_> = tree.functions.iter().filter(is_wanted).collect();
        rows.sort_by_key(|function| {
            Reverse(match self.sort {
                Sort::SelfTime => function.figures.self_ns,
                Sort::Total => function.total_ns,
                Sort::Calls => function.figures.calls,
            })
        });
        let mut table = Table::new(&["share", "self", "total", "calls"], "function");
        for function in rows.iter().take(if self.limit == 0 { usize::MAX } else { self.limit }) {
            let TimedFunction { label, figures, total_ns, .. } = function;
            let share = percent(figures.self_ns as f64 / tree.total_ns.max(1) as f64);
            let times = [figures.self_ns, *total_ns].map(duration);
            let name = match figures.pathless_calls {
                0 => label.demangled.clone(),
                calls => {
                    format!("{} (with {} calls not told apart)", label.demangled, number(calls))
                }
            };
            table.row([&[share][..], &times, &[number(figures.calls)]].concat(), name);
        }
        table.write(out)
    }
}

/// The symbols of the binary at `path`, or of those in that folder, which must be in `times`.
fn given_symbols(path: &Path, times: &Times) -> Result<Vec<SymbolTable<'static>>> {
    let has_run = |id: &BuildId| times.binaries().any(|(ran, _)| ran == id);
    let ran = || {
        let name = |(id, path): (_, &[u8])| format!("{id} ({})", path.escape_bytes());
        some_of(&times.binaries().map(name).collect::<Vec<_>>())
    };
    if !path.is_dir() {
        let symbols = symbols_of(path, has_run)?.map_err(|id| {
            let path = path.display();
            anyhow::anyhow!("{path}: it is build {id}, but the times are of {}", ran())
        });
        return Ok(vec![symbols?]);
    }
    let binaries = walk(path, Search::Usual)?.into_iter().filter(|file| read::is_binary(file));
    let found: Vec<_> = binaries.filter_map(|file| symbols_of(&file, has_run).ok()?.ok()).collect();
    ensure!(!found.is_empty(), "{}: it has none of the builds {}", path.display(), ran());
    Ok(found)
}

/// A binary's symbols if its ID is wanted, or else that ID.
fn symbols_of(
    path: &Path,
    is_wanted: impl Fn(&BuildId) -> bool,
) -> Result<Result<SymbolTable<'static>, BuildId>> {
    let read_id = || anyhow::Ok(SymbolTable::read_id(File::open(path)?)?);
    let id = read_id().with_context(|| path.display().to_string())?;
    Ok(if is_wanted(&id) { Ok(read_symbols(path)?) } else { Err(id) })
}

/// They last as long as the command.
fn read_symbols(path: &Path) -> Result<SymbolTable<'static>> {
    let read = || anyhow::Ok(SymbolTable::parse(fs::read(path)?.leak())?);
    read().with_context(|| path.display().to_string())
}

/// On one line, as a tree may have millions of nodes.
fn write_json(value: &impl serde::Serialize, out: &mut impl Write) -> io::Result<()> {
    serde_json::to_writer(&mut *out, value)?;
    writeln!(out)
}

fn duration(nanoseconds: u64) -> String {
    let units = [(1e9, "s"), (1e6, "ms"), (1e3, "us")];
    match units.iter().find(|(size, _)| nanoseconds as f64 >= *size) {
        Some((size, unit)) => format!("{:.3} {unit}", nanoseconds as f64 / size),
        None => format!("{nanoseconds} ns"),
    }
}
