//! What `top`, `diff` and `check` share: they merge their inputs in memory, and print text or JSON.

use std::io;
use std::path::Path;
use std::thread;

use anyhow::{Context, Result};
use profmill_analyzer::counters::indexed;
use profmill_analyzer::report::{Grouping, Ranking};
use profmill_analyzer::{Family, MergeOptions, Profile};
use serde::Serialize;

use crate::args::load::LoadArgs;
use crate::args::selection::SelectionArgs;
use crate::io::output::{self, Writer};
use crate::io::read::{self, STDIO};
use crate::io::sources::{Source, list_paths};

#[derive(clap::Args)]
#[group(skip)]
pub struct QueryArgs {
    /// How many functions to list; 0 is all
    #[arg(long, short = 'n', value_name = "N", default_value_t = 20, env = "PROFMILL_LIMIT")]
    limit: usize,

    /// Print JSON
    #[arg(long, env = "PROFMILL_JSON")]
    json: bool,

    #[command(flatten)]
    selection: SelectionArgs,

    #[command(flatten)]
    load: LoadArgs,
}

#[derive(clap::Args)]
#[group(skip)]
pub struct ViewArgs {
    /// List clones such as `f.llvm.123` apart from their parents
    #[arg(long, env = "PROFMILL_NO_FOLD_CLONES")]
    no_fold_clones: bool,

    /// Use the context-sensitive records
    #[arg(long, env = "PROFMILL_CS")]
    cs: bool,

    /// Take sample profiles alone
    #[arg(long, env = "PROFMILL_SAMPLE")]
    sample: bool,

    /// Take instrumentation profiles alone
    #[arg(long, conflicts_with = "sample")]
    instr: bool,
}

impl ViewArgs {
    pub fn families(&self) -> &'static [Family] {
        match self {
            Self { sample: true, .. } => &[Family::Samples],
            Self { instr: true, .. } => &[Family::Counters],
            _ => &[Family::Counters, Family::Samples],
        }
    }

    /// It lasts as long as the command, which saves freeing it.
    pub fn rank(&self, profile: &'static Profile) -> &'static Ranking<'static> {
        let grouping = Grouping { fold_clones: !self.no_fold_clones, context_sensitive: self.cs };
        Box::leak(Box::new(Ranking::new(profile, grouping)))
    }
}

impl QueryArgs {
    pub fn limit(&self) -> usize {
        if self.limit == 0 { usize::MAX } else { self.limit }
    }

    /// The merge of `sources`, and its family. It lasts as long as the command, which saves
    /// freeing it.
    pub fn profile(
        &self,
        sources: &[Source],
        families: &'static [Family],
    ) -> Result<(&'static Profile, Family)> {
        if let Some(profile) =
            families.contains(&Family::Counters).then(|| self.already_merged(sources)).flatten()
        {
            return Ok((Box::leak(Box::new(profile)), Family::Counters));
        }
        let options = MergeOptions { builds: self.selection.builds()?, ..self.load.options()? };
        let (merge, inputs) = self.load.merge(sources, families, &options)?;
        self.load.judge(&merge.account(inputs))?;
        let merged = self.selection.only_result(merge, families)?;
        let family = merged.family();
        Ok((Box::leak(Box::new(merged.into_profile()?)), family))
    }

    /// A lone indexed profile needs no merging, which would take longer than the report itself.
    /// If it is bad, the merge says so in the usual way.
    fn already_merged(&self, sources: &[Source]) -> Option<Profile> {
        let [Source { path, weight: 1, piped: None, .. }] = sources else { return None };
        let is_whole = !self.selection.is_given() && !self.load.tolerance().expects_inputs();
        let (file, size) = is_whole.then(|| read::open_indexed(path))??;
        Some(indexed::read_in_parallel(file, size).ok()?.profile)
    }

    /// The merge of one file, folder or archive.
    pub fn profile_at(
        &self,
        path: &Path,
        families: &'static [Family],
    ) -> Result<(&'static Profile, Family)> {
        let profile = list_paths(&[path]).and_then(|sources| self.profile(&sources, families));
        profile.with_context(|| path.display().to_string())
    }

    pub fn print(
        &self,
        report: &impl Serialize,
        as_text: impl FnOnce(&mut Writer) -> io::Result<()>,
    ) -> Result<()> {
        if self.json {
            output::write_json(Path::new(STDIO), report)
        } else {
            output::write(Path::new(STDIO), as_text)
        }
    }
}

/// Does two things at once, on threads that are free to call a merger.
pub fn both<A, B: Send>(first: impl FnOnce() -> A, second: impl FnOnce() -> B + Send) -> (A, B) {
    thread::scope(|scope| {
        let second = scope.spawn(second);
        (first(), second.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}
