//! The inputs, which are listed afresh for each load of the page.

use std::path::PathBuf;

use anyhow::Result;
use profmill_analyzer::{Merged, Merger};

use crate::io::sources::{Source, list_paths};
use crate::test::store::LastRecord;

pub struct Inputs {
    paths: Vec<PathBuf>,
    /// A pipe can be read only once.
    pipes: Vec<(PathBuf, Vec<u8>)>,
}

impl Inputs {
    pub fn new(mut paths: Vec<PathBuf>) -> Result<Self> {
        let pipes =
            list(&paths)?.into_iter().filter_map(|source| Some((source.path, source.piped?)));
        let pipes = Vec::from_iter(pipes);
        paths.retain(|path| pipes.iter().all(|(pipe, _)| pipe != path));
        Ok(Self { paths, pipes })
    }

    /// The arguments that are not pipes.
    pub fn paths(&self) -> &[PathBuf] {
        &self.paths
    }

    pub fn list(&self) -> Result<Vec<Source>> {
        if self.paths.is_empty() && self.pipes.is_empty() {
            // Outside a tested project, the page opens empty.
            return LastRecord::find().ok().flatten().map_or(Ok(Vec::new()), with_its_sum);
        }
        let pipes =
            self.pipes.iter().map(|(path, bytes)| Source::in_memory(path.clone(), bytes.clone()));
        Ok(list(&self.paths)?.into_iter().chain(pipes).collect())
    }
}

fn list(paths: &[PathBuf]) -> Result<Vec<Source>> {
    if paths.is_empty() { Ok(Vec::new()) } else { list_paths(paths) }
}

/// The record has the coverage, and the views of functions need a profile.
fn with_its_sum(last: LastRecord) -> Result<Vec<Source>> {
    let merger = Merger::default();
    for merge in last.read(|file| Ok(file.read()?))?.merges() {
        merger.add(&Merged::Counters(merge).usual_output().to_bytes()?, 1);
    }
    let sum = merger.finish()?.into_one().usual_output().to_bytes()?;
    let mut sources = list(&[last.path()])?;
    sources.push(Source::in_memory("tests.profdata".into(), sum));
    Ok(sources)
}
