use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Result, ensure};
use profmill_analyzer::report::{Change, Diff, Section};

use crate::args::query::{QueryArgs, ViewArgs, both};
use crate::args::remote::ServiceArgs;
use crate::io::table::{Table, number, percent};
use crate::upload::fetch;

#[derive(clap::Args)]
pub struct Args {
    /// The profile, or folder of profiles, to compare with
    base: PathBuf,

    /// The profile, or folder of profiles, to compare
    new: PathBuf,

    /// List as hotter or colder only what moved by this much of all counts
    #[arg(long, value_name = "PERCENT", default_value_t = Diff::LEAST_MOVE * 100.0, env = "PROFMILL_MIN_CHANGE", value_parser = crate::args::argv::percent)]
    min_change: f64,

    #[command(flatten)]
    view: ViewArgs,

    #[command(flatten)]
    query: QueryArgs,

    #[command(flatten)]
    from: ServiceArgs,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let rank = |path: &PathBuf| {
            let (profile, family) = if self.from.service {
                self.query.profile(&[fetch::build(path, &self.from)?], self.view.families())?
            } else {
                self.query.profile_at(path, self.view.families())?
            };
            anyhow::Ok((self.view.rank(profile), family))
        };
        let (base, new) = both(|| rank(&self.base), || rank(&self.new));
        let ((base, base_family), (new, new_family)) = (base?, new?);
        ensure!(base_family == new_family, "samples cannot be compared with counters");
        let diff = Diff::with_least_move(base, new, self.query.limit(), self.min_change / 100.0)?;
        self.query.print(&diff, |out| write_text(&diff, out))
    }
}

fn write_text(diff: &Diff, out: &mut impl Write) -> io::Result<()> {
    let (base, new, overlap) =
        (number(diff.base_counts), number(diff.new_counts), percent(diff.overlap));
    writeln!(
        out,
        "Base: {base} counts. New: {new} counts. Scaled to equal totals, {overlap} fall in the same functions."
    )?;
    let gain = |change: &Change| format!("{:+.2}%", (change.new_share - change.base_share) * 100.0);
    for (title, section) in [
        ("Hotter", &diff.hotter),
        ("Colder", &diff.colder),
        ("Appeared", &diff.appeared),
        ("Vanished", &diff.vanished),
        ("Changed hash", &diff.changed_hash),
    ] {
        write_section(title, section, "change", gain, out)?;
    }
    let only_new = |change: &Change| number(change.counters_only_in_new as u64);
    write_section("Reached only by new", &diff.reached_only_by_new, "counters", only_new, out)?;
    let only_base = |change: &Change| number(change.counters_only_in_base as u64);
    write_section("Reached only by base", &diff.reached_only_by_base, "counters", only_base, out)
}

fn write_section(
    title: &str,
    section: &Section,
    heading: &str,
    figure: impl Fn(&Change) -> String,
    out: &mut impl Write,
) -> io::Result<()> {
    if section.total == 0 {
        return Ok(());
    }
    writeln!(out, "\n{title} ({} of {}):", section.functions.len(), number(section.total as u64))?;
    let mut table = Table::new(&[heading, "base", "new"], "function");
    for change in &section.functions {
        table.row(
            [figure(change), percent(change.base_share), percent(change.new_share)],
            &change.label.demangled,
        );
    }
    table.write(out)
}
