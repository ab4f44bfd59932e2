use std::io::{self, Write};
use std::path::Path;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use profmill_service::api::{Upload, UploadsQuery, listed};
use profmill_service::limits::MAX_ROWS;
use profmill_service::{BuildKey, Label, UploadId, printable};

use crate::args::remote::RemoteArgs;
use crate::io::messages::{self, count};
use crate::io::output;
use crate::io::read::STDIO;

/// None of the choices has a variable, so that a job's settings never decide what is deleted.
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("choice").multiple(true))]
pub struct Args {
    /// Only this upload
    #[arg(value_name = "ID", group = "choice", conflicts_with_all = ["build", "label", "repository", "older_than"])]
    upload: Option<UploadId>,

    /// Only the uploads that have counts of this build
    #[arg(long, value_name = "KEY", group = "choice")]
    build: Option<BuildKey>,

    /// Only the uploads that have all of these labels
    #[arg(long, value_name = "NAME=VALUE", value_delimiter = ',', group = "choice")]
    label: Vec<Label>,

    /// Only the uploads of this repository's CI jobs
    #[arg(long, value_name = "NAME_OR_ID")]
    repository: Option<String>,

    /// Only the uploads that are more than this many days old
    #[arg(long, value_name = "DAYS", group = "choice", value_parser = clap::value_parser!(u32).range(..=18000))]
    older_than: Option<u32>,

    /// Delete them, whole
    #[arg(long, requires = "choice")]
    delete: bool,

    /// List what --delete would delete
    #[arg(long, requires = "delete")]
    dry_run: bool,

    /// Print JSON
    #[arg(long, env = "PROFMILL_JSON")]
    json: bool,

    #[command(flatten)]
    remote: RemoteArgs,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let uploads = self.find_or_delete()?;
        if self.json {
            output::write_json(Path::new(STDIO), &uploads)?;
        } else {
            output::write(Path::new(STDIO), |out| print_table(&uploads, out))?;
        }
        if self.delete {
            let verb = if self.dry_run { "would delete" } else { "deleted" };
            messages::status(format_args!("{verb} {}", count(uploads.len(), "upload")));
        }
        Ok(())
    }

    /// Newest first.
    fn find_or_delete(&self) -> Result<Vec<Upload>> {
        let client = self.remote.client()?;
        if let Some(id) = self.upload {
            let upload = client.describe_upload(id)?;
            if self.delete && !self.dry_run {
                client.delete_upload(id)?;
            }
            return Ok(vec![upload]);
        }
        let days_ago = |days: u32| (SystemTime::now() - Duration::from_hours(24) * days).into();
        let mut query = UploadsQuery {
            build: self.build.clone(),
            label: self.label.clone(),
            repository: self.repository.clone(),
            before: self.older_than.map(days_ago),
            after: None,
            limit: Some(MAX_ROWS),
            dry_run: self.dry_run,
        };
        let mut uploads = Vec::new();
        loop {
            let page =
                if self.delete { client.delete_uploads(&query) } else { client.uploads(&query) }?;
            uploads.extend(page.uploads);
            query.after = page.next;
            if query.after.is_none() {
                return Ok(uploads);
            }
        }
    }
}

fn print_table(uploads: &[Upload], out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "{:32}  TIME (UTC)             BYTES  WHAT", "UPLOAD")?;
    for upload in uploads {
        let mut facts = vec![match &upload.builds[..] {
            [build] => build.to_string(),
            builds => count(builds.len(), "build").to_string(),
        }];
        facts.extend((!upload.labels.is_empty()).then(|| listed(&upload.labels)));
        facts.extend(upload.shard.iter().map(|shard| format!("shard {shard}")));
        facts.push(format!("from {}", upload.sender));
        facts.extend(upload.pending.then(|| "pending".into()));
        facts.extend(upload.rejected.iter().map(|reason| format!("rejected: {reason}")));
        let (time, facts) = (upload.time.format("%F %R"), printable(&facts.join("; ")));
        writeln!(out, "{}  {time}  {:10}  {facts}", upload.upload, upload.bytes)?;
    }
    Ok(())
}
