//! The input of a command that shows one profile as it stands.

use std::path::Path;

use anyhow::{Context, Result};
use profmill_analyzer::counters::indexed;
use profmill_analyzer::input::{Content, sniff};
use profmill_analyzer::{Family, MergeOptions, ProfileFile};

use super::load::LoadArgs;
use crate::io::read;
use crate::io::sources::{Source, list_paths};

/// The bytes of a file or a pipe. A folder or an archive stands for the merge of its profiles.
pub fn bytes(path: &Path, families: &'static [Family], options: &MergeOptions) -> Result<Vec<u8>> {
    let is_archive = |content| matches!(content, Some(Content::Archive(_)));
    let sources = if path.is_dir() || is_archive(read::sniff(path)) {
        list_paths(&[path])?
    } else {
        let bytes = read::whole(path).with_context(|| path.display().to_string())?;
        if !is_archive(sniff("", &bytes[..]).ok()) {
            return Ok(bytes);
        }
        vec![Source::piped(path, bytes)]
    };
    let load = LoadArgs::default();
    let (merge, inputs) = load.merge(&sources, families, options)?;
    load.judge(&merge.account(inputs))?;
    Ok(merge.into_one_or_empty(families[0]).usual_output().to_bytes()?)
}

/// The same, as an instrumentation profile.
pub fn profile(path: &Path) -> Result<ProfileFile> {
    let read = match read::open_indexed(path) {
        Some((file, size)) => indexed::read_in_parallel(file, size),
        None => profmill_analyzer::read(
            &bytes(path, &[Family::Counters], &MergeOptions::default())?,
            Vec::new(),
        ),
    };
    read.with_context(|| path.display().to_string())
}
