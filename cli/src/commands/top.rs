use std::io::{self, Write};

use anyhow::{Result, ensure};
use profmill_analyzer::report::{Label, Ranking, Top};
use profmill_analyzer::{Family, Flags};
use regex::Regex;

use crate::args::inputs::InputArgs;
use crate::args::query::{QueryArgs, ViewArgs};
use crate::args::remote::ServiceArgs;
use crate::io::messages::some_of;
use crate::io::table::{Table, number, percent};
use crate::upload::fetch;

const GPU_NOTE: &str = "GPU counts may be sampled: a PGO build counts 1 block in 8 unless built with \
    -mllvm -offload-pgo-sampling=0.\n\"uniform\" is the share that ran with the whole wave active.";

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    inputs: InputArgs,

    /// List only functions whose mangled or demangled name matches, run or not
    #[arg(long, alias = "function", value_name = "REGEX", env = "PROFMILL_FILTER")]
    filter: Option<Regex>,

    #[command(flatten)]
    view: ViewArgs,

    #[command(flatten)]
    query: QueryArgs,

    #[command(flatten)]
    from: ServiceArgs,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let mut inputs = self.inputs;
        let sources = if self.from.service {
            let builds = std::mem::take(&mut inputs.paths);
            ensure!(inputs.is_empty() && !builds.is_empty(), "give --service only builds' names");
            builds.iter().map(|name| fetch::build(name, &self.from)).collect::<Result<_>>()?
        } else {
            inputs.sources()?
        };
        let (profile, family) = self.query.profile(&sources, self.view.families())?;
        let ranking = self.view.rank(profile);
        let top = match &self.filter {
            Some(pattern) => {
                let matches = |label: &Label| {
                    pattern.is_match(&label.demangled) || pattern.is_match(&label.name)
                };
                Top::filtered(ranking, self.query.limit(), matches)
            }
            None => Top::new(ranking, self.query.limit()),
        };
        self.query.print(&top, |out| write_text(&top, ranking, family, out))
    }
}

fn write_text(
    top: &Top,
    ranking: &Ranking,
    family: Family,
    out: &mut impl Write,
) -> io::Result<()> {
    let (knows_calls, sampled) = (ranking.knows_calls(), family == Family::Samples);
    let on_gpu = top.kind.device().is_some();
    let (unit, note) = match () {
        _ if sampled => ("samples", ""),
        _ if knows_calls => ("counts", ""),
        _ if top.kind.flags().has(Flags::SINGLE_BYTE) => {
            ("counts", " A single-byte counter counts the runs that reached it.")
        }
        _ => ("counts", " Call counts need -mllvm -pgo-instrument-entry."),
    };
    let kind = if sampled { "sampled".to_owned() } else { top.kind.to_string() };
    let (run, all) = (number(top.functions_run as u64), number(top.total_functions as u64));
    writeln!(
        out,
        "{} {unit} in {run} of {all} functions ({kind}).{note}\n",
        number(top.total_counts)
    )?;

    if on_gpu {
        writeln!(out, "{GPU_NOTE}\n")?;
    }

    let headings =
        ["share", "cumulative", unit, if knows_calls { "calls" } else { "max count" }, "uniform"];
    let columns = if sampled { 3 } else { 4 + usize::from(on_gpu) };
    let mut table = Table::new(&headings[..columns], "function");
    for row in &top.functions {
        let figures = [
            percent(row.share),
            percent(row.cumulative_share),
            number(row.counts),
            number(row.calls.unwrap_or(row.max_count)),
            row.uniformity
                .map(|uniformity| {
                    format!(
                        "{}{}",
                        if uniformity.is_estimate { "~" } else { "" },
                        percent(uniformity.share)
                    )
                })
                .unwrap_or_default(),
        ];
        table.row(&figures[..columns], &row.label.demangled);
        for clone in &row.clones {
            table.row(
                [String::new(), String::new(), number(clone.counts)],
                format!("  = {}", clone.label.demangled),
            );
        }
        let targets = row.targets.iter().map(|target| {
            let name =
                target.function.as_ref().map_or("uninstrumented code", |label| &label.demangled);
            format!("{name} ({})", number(target.calls))
        });
        if !row.targets.is_empty() {
            table.row([], format!("  -> {}", some_of(&targets.collect::<Vec<_>>())));
        }
    }
    table.write(out)
}
