//! Sends line coverage. It goes whole each time, so it needs no outbox.

use std::fs::{self, File};
use std::io::Read;

use anyhow::{Context, Result, anyhow, ensure};
use profmill_analyzer::coverage::{LineCoverage, is_lcov};
use profmill_analyzer::input::HEAD_BYTES;
use profmill_service::api::UploadQuery;
use profmill_service::{BuildKey, Label, gzip};

use super::checkout;
use super::link::Link;
use super::parcels::check_size;
use super::sent::{Destination, hash};
use crate::io::random::random_name;
use crate::io::sources::Source;

/// The sum of `sources` if they are lcov files. One that lies in a folder is some run's report, so
/// only those that are named are taken.
pub fn read(sources: &[Source]) -> Result<Option<LineCoverage>> {
    let named = Vec::from_iter(sources.iter().filter(|source| source.found_in.is_none()));
    // A long list of profiles need not be opened twice.
    let is_lines = |source: &Source| head(source).is_ok_and(|head| is_lcov(&head));
    if !named.first().is_some_and(|source| is_lines(source)) {
        return Ok(None);
    }
    let mut sum = LineCoverage::default();
    for source in sources {
        let read = || {
            ensure!(
                source.found_in.is_none() && is_lines(source),
                "upload it apart from lcov files"
            );
            ensure!(source.weight == 1, "line coverage takes no weight");
            let bytes = source.piped.clone().map_or_else(|| fs::read(&source.path), Ok)?;
            Ok(LineCoverage::read(&bytes)?)
        };
        sum.add(read().with_context(|| source.path.display().to_string())?);
    }
    Ok(Some(sum))
}

fn head(source: &Source) -> std::io::Result<Vec<u8>> {
    let mut head = Vec::new();
    match &source.piped {
        Some(bytes) => bytes.take(HEAD_BYTES as u64).read_to_end(&mut head)?,
        None => File::open(&source.path)?.take(HEAD_BYTES as u64).read_to_end(&mut head)?,
    };
    Ok(head)
}

/// Returns the build that it went to. `source` tells it from equal coverage that the same job
/// sends from elsewhere, and `None` makes it count however often it was sent.
pub fn send(lines: &LineCoverage, source: Option<&str>, link: &Link) -> Result<BuildKey> {
    ensure!(!lines.is_empty(), "there is no line coverage to upload");
    let Link { client, about, journal, destination } = link;
    let Destination { build, labels: mut label, shard } = destination.clone();
    checkout::label(&mut label)?;
    let commit = Label::find(&label, "commit").unwrap_or_default();
    let own = || BuildKey::of_coverage(commit).map_err(|rule| anyhow!("{rule}; give --build"));
    let build = build.map_or_else(own, Ok)?;
    let mut plain = Vec::new();
    lines.write(&mut plain)?;
    check_size(&build, plain.len(), about)?;
    let query = UploadQuery { build: Some(build.clone()), label, shard, ..Default::default() };
    // The service counts equal bytes under one key once. A shard's latest try must always win.
    let key = match source.filter(|_| query.shard.is_none()) {
        Some(source) => hash(&serde_json::to_vec(&(journal.id(), source, &query))?),
        None => random_name(),
    };
    journal.save()?;
    client.upload(about, &key, &query, gzip(&plain).into())?;
    Ok(build)
}
