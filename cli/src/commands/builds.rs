use std::io::{self, Write};
use std::path::Path;

use anyhow::{Result, ensure};
use profmill_service::api::{
    AccountQuery, Build, BuildAccount, BuildsQuery, DeleteBuildQuery, LineTotals, listed,
};
use profmill_service::client::Client;
use profmill_service::limits::MAX_ROWS;
use profmill_service::{BuildKey, Label, printable};

use crate::args::remote::{LabelArgs, RemoteArgs, TrustArgs};
use crate::io::read::STDIO;
use crate::io::{messages, output};

#[derive(clap::Args)]
pub struct Args {
    /// Show what became of this build's uploads
    build: Option<BuildKey>,

    #[command(flatten)]
    labels: LabelArgs,

    /// List only the builds whose keys start with this
    #[arg(long, value_name = "KEY", conflicts_with = "build")]
    prefix: Option<BuildKey>,

    /// List at most this many
    #[arg(long, short = 'n', value_name = "N", conflicts_with = "build")]
    limit: Option<std::num::NonZeroUsize>,

    /// Delete all of BUILD's counts; `profmill uploads` deletes by label or age
    #[arg(long, requires = "build")]
    delete: bool,

    /// Print JSON
    #[arg(long, env = "PROFMILL_JSON")]
    json: bool,

    #[command(flatten)]
    remote: RemoteArgs,

    #[command(flatten)]
    trust: TrustArgs,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let (client, stdout) = (self.remote.client()?, Path::new(STDIO));
        let label = self.labels.beside(self.build.as_ref());
        let TrustArgs { refs, repository } = self.trust;
        match self.build {
            Some(build) if self.delete => {
                ensure!(label.is_empty(), "to delete by label, use `profmill uploads --delete`");
                client.delete_build(&build, &DeleteBuildQuery { repository })?;
                messages::status(format_args!("deleted build {build}"));
                Ok(())
            }
            Some(build) => {
                match client.account(&build, &AccountQuery { label, refs, repository })? {
                    account if self.json => output::write_json(stdout, &account),
                    account => output::write(stdout, |out| print_account(&account, out)),
                }
            }
            None => {
                let prefix = self.prefix;
                let query = BuildsQuery { label, prefix, refs, repository, ..Default::default() };
                match list(&client, query, self.limit.map_or(usize::MAX, usize::from))? {
                    builds if self.json => output::write_json(stdout, &builds),
                    builds => output::write(stdout, |out| print_table(&builds, out)),
                }
            }
        }
    }
}

fn list(client: &Client, mut query: BuildsQuery, most: usize) -> Result<Vec<Build>> {
    let mut builds = Vec::new();
    loop {
        query.limit = Some((most - builds.len()).min(MAX_ROWS));
        let page = client.builds(&query)?;
        builds.extend(page.builds);
        query.after = page.next;
        if query.after.is_none() || builds.len() >= most {
            return Ok(builds);
        }
    }
}

fn print_table(builds: &[Build], out: &mut impl Write) -> io::Result<()> {
    let width = builds.iter().map(|row| row.build.as_str().len()).fold(5, usize::max);
    let has_coverage = builds.iter().any(|row| row.coverage.is_some());
    let column = |text: &str| if has_coverage { format!("{text:>7}  ") } else { String::new() };
    let title = column("LINES");
    writeln!(
        out,
        "{:width$}  CREATED (UTC)      MERGED  PENDING  REJECTED  {title}LABELS",
        "BUILD"
    )?;
    for Build { build, created, labels, merged, pending, rejected, coverage, .. } in builds {
        let (created, lines) = (created.format("%F %R"), column(&percent(*coverage)));
        let labels = Vec::from_iter(labels.iter().map(Label::to_string)).join(",");
        let row = format!(
            "{build:width$}  {created}  {merged:7}  {pending:7}  {rejected:8}  {lines}{labels}"
        );
        writeln!(out, "{}", row.trim_end())?;
    }
    Ok(())
}

/// Rounded down, so that only whole coverage shows as 100%.
fn percent(coverage: Option<LineTotals>) -> String {
    let hundredths =
        coverage.and_then(|it| it.covered.saturating_mul(10_000).checked_div(it.lines));
    hundredths.map_or("-".into(), |n| format!("{}.{:02}%", n / 100, n % 100))
}

fn print_account(account: &BuildAccount, out: &mut impl Write) -> io::Result<()> {
    print_table(std::slice::from_ref(&account.summary), out)?;
    if !account.shards.is_empty() {
        writeln!(out, "shards: {}", listed(&account.shards))?;
    }
    if !account.summary.refs.is_empty() {
        writeln!(
            out,
            "only with --ref: the uploads of {}",
            printable(&listed(&account.summary.refs))
        )?;
    }
    for rejection in &account.rejections {
        writeln!(out, "rejected {}: {}", rejection.upload, printable(&rejection.reason))?;
    }
    for function in &account.mismatches {
        writeln!(out, "records of another shape were left out: {}", printable(function))?;
    }
    Ok(())
}
