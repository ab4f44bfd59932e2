//! Sends line coverage. It goes whole each time, so it needs no outbox.

use std::fs::{self, File};
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use bstr::ByteSlice;
use profmill_analyzer::coverage::{LineCoverage, without_dots};
use profmill_analyzer::input::{Content, decompress, sniff};
use profmill_service::api::UploadQuery;
use profmill_service::{BuildKey, Label, gzip};

use super::link::Link;
use super::parcels::check_size;
use super::sent::{Destination, hash};
use super::{checkout, source};
use crate::io::platform::RealPath;
use crate::io::random::random_name;
use crate::io::sources::Source;

/// The sum of `sources` if they are lcov files. One that lies in a folder is some run's report, so
/// only those that are named are taken.
pub fn read(sources: &[Source]) -> Result<Option<LineCoverage>> {
    // A long list of profiles need not be opened twice.
    if !sources.iter().find(|source| source.found_in.is_none()).is_some_and(is_lines) {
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
            let lines = LineCoverage::read(&decompress(&bytes)?)?;
            ensure!(
                !lines.is_empty(),
                "it is empty: the tool that was to write it probably failed"
            );
            Ok(lines)
        };
        sum.add(read().with_context(|| source.path.display().to_string())?);
    }
    let (Some(root), here) = (checkout::root(), std::env::current_dir()?) else {
        return Ok(Some(sum));
    };
    Ok(Some(sum.renamed(|path| from_root(path, &root, &here).unwrap_or_else(|| path.into()))))
}

fn is_lines(source: &Source) -> bool {
    let content = match &source.piped {
        Some(bytes) => sniff("", &bytes[..]).ok(),
        None => File::open(&source.path).ok().and_then(|file| sniff("", file).ok()),
    };
    // An empty profile is passed over, and an empty lcov file must not be.
    let extension = source.path.extension().unwrap_or_default().to_ascii_lowercase();
    content == Some(Content::Lcov)
        || content == Some(Content::Empty) && (extension == "info" || extension == "lcov")
}

/// Each job may have its checkout in another folder, and their files must still add up.
fn from_root(path: &[u8], root: &Path, here: &Path) -> Option<Vec<u8>> {
    let plain = without_dots(&path.replace("\\", "/")).to_path().ok()?.to_owned();
    let real = [here, root].into_iter().find_map(|start| start.join(&plain).real_path().ok());
    let whole = real.filter(|real| real.starts_with(root)).unwrap_or_else(|| root.join(plain));
    Some(whole.strip_prefix(root).ok()?.as_os_str().as_encoded_bytes().replace("\\", "/"))
}

/// Returns the build that it went to. `origin` tells it from equal coverage that the same job
/// sends from elsewhere, and `None` makes it count however often it was sent.
pub fn send(lines: &LineCoverage, origin: Option<&str>, link: &Link) -> Result<BuildKey> {
    ensure!(!lines.is_empty(), "there is no line coverage to upload");
    let Link { client, about, journal, destination, with_source } = link;
    let Destination { build, labels: mut label, shard } = destination.clone();
    checkout::label(&mut label)?;
    let commit = Label::find(&label, "commit").unwrap_or_default();
    let own = || BuildKey::of_coverage(commit).map_err(|rule| anyhow!("{rule}; give --build"));
    let (build, base) = (build.map_or_else(own, Ok)?, checkout::compared_with(commit));
    let mut plain = Vec::new();
    lines.write(&mut plain)?;
    check_size(&build, plain.len() as u64, about)?;
    let query = UploadQuery { build: Some(build.clone()), label, ..Default::default() };
    if *with_source {
        let files = source::pack(lines)?;
        check_size(&build, files.len() as u64, about)?;
        // Shards use one key, so that the same files are stored once.
        client.upload(about, &hash(&serde_json::to_vec(&query)?), &query, files.into())?;
    }
    // The service counts equal bytes under one key once. A shard's latest try must always win.
    let key = match origin.filter(|_| shard.is_none()) {
        Some(origin) => hash(&serde_json::to_vec(&(journal.id(), origin, &query))?),
        None => random_name(),
    };
    journal.save()?;
    client.upload(about, &key, &UploadQuery { shard, base, ..query }, gzip(&plain).into())?;
    Ok(build)
}
