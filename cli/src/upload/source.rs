//! The source files that `--with-source` sends.

use std::collections::HashSet;
use std::fs;

use anyhow::{Context, Result, ensure};
use profmill_analyzer::coverage::LineCoverage;
use profmill_service::source::{self, PackedSource};
use rayon::prelude::*;

use super::checkout;
use crate::io::messages::{self, count};
use crate::io::platform::RealPath;

/// An lcov file may name any path, so only the plain files that git tracks are taken.
pub fn pack(lines: &LineCoverage) -> Result<Vec<u8>> {
    let needs_git = "--with-source sends the files that git tracks, and this is no git checkout";
    let root = checkout::root().context(needs_git)?;
    let tracked = checkout::tracked_files(&root).context(needs_git)?;
    let tracked = HashSet::<&str>::from_iter(tracked.split('\0'));
    let paths = Vec::from_iter(lines.files().map(|(path, _)| String::from_utf8_lossy(path)));
    let pack = |path: &str| {
        let file = root.join(path);
        let is_plain = || file.is_file() && file.real_path().is_ok_and(|real| real == file);
        if !(tracked.contains(path) && is_plain()) {
            return Ok(None);
        }
        let text = fs::read(&file).with_context(|| format!("cannot read {path}"))?;
        Ok(PackedSource::new(path.into(), &text))
    };
    let files = paths.par_iter().map(|path| pack(path)).collect::<Result<Vec<_>>>()?;
    let lacking = Vec::from_iter(paths.iter().zip(&files).filter(|(_, file)| file.is_none()));
    if let Some((first, _)) = lacking.first() {
        ensure!(
            lacking.len() < paths.len(),
            "--with-source finds none of the coverage's files, such as {first}, among those that git \
             tracks in {}",
            root.display()
        );
        messages::status(format_args!(
            "left out the source of {}, such as {first}: not tracked by git, or too large",
            count(lacking.len(), "file")
        ));
    }
    Ok(source::write(files.into_iter().flatten().collect()))
}
