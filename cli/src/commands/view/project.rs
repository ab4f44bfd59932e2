//! What the page needs of the project to count coverage as `profmill cov` does, and to show a change.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::files::{Offered, shown};
use crate::commands::cov::changes::git_diff;
use crate::commands::cov::consulted::Consulted;
use crate::io::sources::Source;
use crate::io::text_file;

pub fn describe(
    inputs: &[PathBuf],
    root: &Path,
    diff: Option<&Path>,
    offered: &Offered,
) -> Result<Value> {
    let Consulted { config, sources, marks } = Consulted::by_report_on(inputs)?;
    let patch = match diff {
        Some(diff) => Some(
            patch(diff, root, &sources).with_context(|| format!("--diff {}", diff.display()))?,
        ),
        // A project need not be in git.
        None => patch("HEAD".as_ref(), root, &sources).ok().filter(|patch| patch.size > Some(0)),
    };
    let config = config.map(|path| in_memory(&path)).transpose()?;
    let source =
        |path: &PathBuf| offered.add(&Source::found(path, path.metadata().ok()?.len(), root));
    Ok(json!({
        "config": config.and_then(|config| offered.add(&config)),
        "patch": patch.and_then(|patch| offered.add(&patch)),
        "sources": Vec::from_iter(sources.iter().filter_map(source)),
        "marks": Vec::from_iter(marks.iter().map(|path| shown(path))),
    }))
}

/// The command takes text in more encodings than the page does.
fn in_memory(path: &Path) -> Result<Source> {
    Ok(Source::in_memory(path.into(), text_file::read(path)?))
}

fn patch(diff: &Path, root: &Path, sources: &[PathBuf]) -> Result<Source> {
    if diff.is_file() {
        return in_memory(diff);
    }
    let names = sources.iter().filter_map(|path| path.strip_prefix(root).ok()).map(shown);
    let names = Vec::from_iter(names);
    let compiled = HashSet::from_iter(names.iter().map(String::as_bytes));
    let text = git_diff(root, diff.as_os_str(), &compiled)?;
    Ok(Source::in_memory(format!("git diff {}", diff.display()).into(), text))
}
