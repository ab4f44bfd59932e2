use std::io::{self, Write};
use std::path::Path;

use anyhow::Result;
use profmill_service::api::{Account, Build, ListQuery};
use profmill_service::client::Client;
use profmill_service::{BuildKey, Label};

use crate::args::remote::RemoteArgs;
use crate::io::read::STDIO;
use crate::io::{messages, output};

#[derive(clap::Args)]
pub struct Args {
    /// Show what became of this build's uploads
    build: Option<BuildKey>,

    /// List only the builds that have all of these labels
    #[arg(long, value_name = "NAME=VALUE", env = "PROFMILL_LABEL", value_delimiter = ',')]
    label: Vec<Label>,

    /// Delete BUILD and its uploads
    #[arg(long, requires = "build")]
    delete: bool,

    /// Print JSON
    #[arg(long, env = "PROFMILL_JSON")]
    json: bool,

    #[command(flatten)]
    remote: RemoteArgs,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let (client, stdout) = (self.remote.client()?, Path::new(STDIO));
        match self.build {
            Some(build) if self.delete => {
                client.delete(&build)?;
                messages::status(format_args!("deleted build {build}"));
                Ok(())
            }
            Some(build) => match client.account(&build)? {
                account if self.json => output::write_json(stdout, &account),
                account => output::write(stdout, |out| print_account(&account, out)),
            },
            None => match list(&client, self.label)? {
                builds if self.json => output::write_json(stdout, &builds),
                builds => output::write(stdout, |out| print_table(&builds, out)),
            },
        }
    }
}

/// Newest first.
fn list(client: &Client, label: Vec<Label>) -> Result<Vec<Build>> {
    let mut query = ListQuery { label, ..ListQuery::default() };
    let mut builds = Vec::new();
    loop {
        let page = client.list(&query)?;
        builds.extend(page.builds);
        query.after = page.next;
        if query.after.is_none() {
            builds.sort_by_key(|build| std::cmp::Reverse(build.created));
            return Ok(builds);
        }
    }
}

fn print_table(builds: &[Build], out: &mut impl Write) -> io::Result<()> {
    let width = builds.iter().map(|row| row.build.to_string().len()).fold(5, usize::max);
    writeln!(out, "{:width$}  CREATED (UTC)      MERGED  PENDING  REJECTED  LABELS", "BUILD")?;
    for Build { build, created, labels, merged, pending, rejected, .. } in builds {
        let created = created.format("%F %R");
        let labels: Vec<String> = labels.iter().map(Label::to_string).collect();
        let row = format!(
            "{build:width$}  {created}  {merged:7}  {pending:7}  {rejected:8}  {}",
            labels.join(",")
        );
        writeln!(out, "{}", row.trim_end())?;
    }
    Ok(())
}

fn print_account(account: &Account, out: &mut impl Write) -> io::Result<()> {
    print_table(std::slice::from_ref(&account.summary), out)?;
    for rejection in &account.rejections {
        writeln!(out, "rejected {}: {}", rejection.upload, rejection.reason)?;
    }
    for function in &account.mismatches {
        writeln!(out, "records of another shape were left out: {function}")?;
    }
    Ok(())
}
