//! What `top`, `diff` and `check` share: they merge their inputs in memory, and print text or JSON.

use std::io;
use std::path::Path;
use std::thread;

use anyhow::{Context, Result};
use profmill_analyzer::report::Grouping;
use profmill_analyzer::{Format, MergeOptions, Profile};
use serde::Serialize;

use crate::args::inputs::{self, Source};
use crate::args::load::LoadArgs;
use crate::args::selection::SelectionArgs;
use crate::io::output::{self, Writer};
use crate::io::read::{self, STDIO};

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

#[derive(Default, clap::Args)]
#[group(skip)]
pub struct ViewArgs {
    /// List clones such as `f.llvm.123` apart from their parents
    #[arg(long, env = "PROFMILL_NO_FOLD_CLONES")]
    no_fold_clones: bool,

    /// Use the context-sensitive records
    #[arg(long, env = "PROFMILL_CS")]
    cs: bool,

    /// Read sample profiles
    #[arg(long, env = "PROFMILL_SAMPLE")]
    pub sample: bool,
}

impl ViewArgs {
    pub fn grouping(&self) -> Grouping {
        Grouping { fold_clones: !self.no_fold_clones, context_sensitive: self.cs }
    }
}

impl QueryArgs {
    pub fn limit(&self) -> usize {
        if self.limit == 0 { usize::MAX } else { self.limit }
    }

    /// The merge of `sources`. It lasts as long as the command, which saves freeing it.
    pub fn profile(&self, sources: Vec<Source>, view: &ViewArgs) -> Result<&'static Profile> {
        let profile = if view.sample {
            // The report folds the clones, so that it can list them.
            let (merge, account) = self.load.merge_samples(sources, false)?;
            self.load.judge(&account)?;
            merge.samples.to_profile()
        } else if let Some(profile) = self.already_merged(&sources) {
            profile
        } else {
            let options = MergeOptions { builds: self.selection.prefix()?, ..self.load.options()? };
            let (merge, account) = self.load.merge(sources, options)?;
            self.load.judge(&account)?;
            self.selection.only_result(merge)?.profile
        };
        Ok(Box::leak(Box::new(profile)))
    }

    /// A lone indexed profile needs no merging, which would take longer than the report itself.
    /// If it is bad, the merge says so in the usual way.
    fn already_merged(&self, sources: &[Source]) -> Option<Profile> {
        let [Source { path, weight: 1, .. }] = sources else { return None };
        let is_indexed = Format::detect(&read::start(path)) == Ok(Some(Format::Indexed));
        let whole = is_indexed && !self.selection.is_given() && !self.load.expects_inputs();
        whole.then(|| read::profile(path, Vec::new()).ok())?.map(|file| file.profile)
    }

    /// The merge of one file or folder.
    pub fn profile_at(&self, path: &Path, view: &ViewArgs) -> Result<&'static Profile> {
        let profile = inputs::expand(vec![(1, path.to_owned())])
            .and_then(|sources| self.profile(sources, view));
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
