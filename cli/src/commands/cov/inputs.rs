//! Reads the binaries and profiles.

use std::collections::HashSet;
use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use profmill_analyzer::coverage::{self, Coverage, Mapping, Mappings};
use profmill_analyzer::{Account, BuildId, Cause, CounterMerge, Error, Family, Merge, Role};
use rayon::prelude::*;

use super::arguments::{Arguments, Folder};
use super::fit;
use crate::args::load::LoadArgs;
use crate::io::messages::{self, some_of};
use crate::io::project::ProjectFile;
use crate::io::sources::list_paths;

/// Each binary that is being read holds its sections in memory.
const BINARIES_AT_ONCE: usize = 8;

#[derive(clap::Args)]
#[group(skip)]
pub struct InputArgs {
    /// Binaries, profiles, folders or archives of either, and source files or folders to report on
    #[arg(value_name = "INPUT")]
    paths: Vec<PathBuf>,

    /// A binary, object or archive; or a folder, to take those that the profile names by build ID
    #[arg(long, visible_alias = "debug-file-directory", value_name = "BINARY")]
    object: Vec<PathBuf>,

    /// A raw or indexed profile, or a folder of them
    #[arg(long, value_name = "PROFILE")]
    instr_profile: Vec<PathBuf>,

    /// Report as if nothing had run
    #[arg(long, conflicts_with = "instr_profile")]
    empty_profile: bool,

    /// Source files or folders to report on
    #[arg(long, value_name = "PATH", num_args = 1..)]
    sources: Vec<PathBuf>,

    /// The architecture to take from a universal binary
    #[arg(long, value_name = "NAME")]
    arch: Option<String>,

    /// The folder that relative source paths start from, in place of the compiler's
    #[arg(long, value_name = "FOLDER")]
    compilation_dir: Option<PathBuf>,

    /// Fail if the profile has counts from a build whose binary was not given
    #[arg(long)]
    check_binary_ids: bool,

    /// Name every function that does not match the profile
    #[arg(long, visible_alias = "dump")]
    list_mismatches: bool,

    #[arg(long, hide = true)]
    debuginfod: bool,

    #[command(flatten)]
    load: LoadArgs,
}

impl InputArgs {
    /// The coverage, and the source paths that were named.
    pub fn load(&self) -> Result<(Coverage, Vec<PathBuf>)> {
        ensure!(!self.debuginfod, "--debuginfod is not supported: name a folder of binaries");
        self.load.threads();
        let Arguments { merge, account, mut binaries, mut sources, folders } = self.arguments()?;
        sources.extend(self.sources.iter().cloned());
        let merged = self.merged(merge, &account)?;
        let named = binaries.len();
        let ids: HashSet<&BuildId> = merged.profile.binary_ids.iter().collect();
        let mut searched = Vec::new();
        for Folder { path, mut files, may_be_source } in folders {
            files.retain(|file| file.role == Role::Binary);
            searched.extend((!files.is_empty()).then(|| path.display().to_string()));
            let found = with_ids(files, &ids);
            if found.is_empty() && may_be_source {
                sources.push(path);
            }
            binaries.extend(found);
        }
        match (&binaries[..], &searched[..], &merged.profile.binary_ids[..]) {
            ([], [], _) => bail!("no binary was given: name the instrumented program"),
            ([], _, []) => bail!(
                "the profile has no build IDs to find binaries in {} by: name the binaries, or link them with -Wl,--build-id",
                some_of(&searched)
            ),
            ([], _, ids) => bail!(
                "no binary in {} has a build ID of the profile ({}): they were probably rebuilt after the run",
                some_of(&searched),
                some_of(ids)
            ),
            _ => {}
        }
        let coverage = Coverage::new(self.read_binaries(&binaries, named)?, &merged)?;
        // It lasts as long as the command, which saves freeing it.
        std::mem::forget(merged);
        let labels = Vec::from_iter(binaries.iter().map(|binary| PathBuf::from(&binary.label)));
        fit::explain(coverage.fit(), &labels, self.check_binary_ids, self.list_mismatches)?;
        Ok((coverage, sources))
    }

    fn arguments(&self) -> Result<Arguments> {
        let mut arguments = if self.empty_profile || !self.instr_profile.is_empty() {
            Arguments::as_llvm_cov(&self.paths, &self.load)?
        } else {
            Arguments::by_content(&self.paths, &self.load)?
        };
        arguments.add_objects(&self.object, &self.load)?;
        if !self.instr_profile.is_empty() {
            let sources = list_paths(&self.instr_profile)?;
            let (merge, inputs) =
                self.load.merge(&sources, &[Family::Counters], &self.load.options()?)?;
            (arguments.account, arguments.merge) = (merge.account(inputs), merge);
        }
        Ok(arguments)
    }

    fn merged(&self, merge: Merge, account: &Account) -> Result<CounterMerge> {
        if !self.empty_profile {
            let tally = account.tally();
            ensure!(
                tally.total() > tally.other_kind,
                "no profile was given: name .profraw or .profdata files or their folder, or use --empty-profile"
            );
            self.load.judge(account)?;
        }
        Ok(merge.into_one().into_counters()?)
    }

    /// The first `named` were asked for by name. The rest were found, stripped copies included.
    fn read_binaries(&self, binaries: &[ProjectFile], named: usize) -> Result<Mappings> {
        let mut mappings = Mappings::default();
        mappings.architecture = self.arch.clone();
        mappings.compilation_dir = self
            .compilation_dir
            .as_ref()
            .map(|folder| folder.as_os_str().as_encoded_bytes().into());
        let mut unmapped = Vec::new();
        let cause = |error: &anyhow::Error| error.downcast_ref().map(Error::cause);
        let numbered: Vec<(usize, &ProjectFile)> = binaries.iter().enumerate().collect();
        for batch in numbered.chunks(rayon::current_num_threads().min(BINARIES_AT_ONCE)) {
            let read =
                |(_, binary): &(usize, &ProjectFile)| Ok(mappings.read(File::open(&binary.path)?)?);
            let results: Vec<Result<_>> = batch.par_iter().map(read).collect();
            for (&(index, binary), result) in batch.iter().zip(results) {
                let label = binary.label.clone();
                match result {
                    Err(error) if cause(&error) == Some(Cause::NoMapping) => {
                        mappings.add(label.clone(), Mapping::none(build_ids(&binary.path)));
                        unmapped.push((index < named, error.context(label)));
                    }
                    Err(error) if cause(&error) == Some(Cause::NeedsBinary) => {
                        bail!("{label}: {error}, or choose it with --arch")
                    }
                    result => mappings.add(label.clone(), result.context(label)?),
                }
            }
        }
        let last = mappings.is_empty().then(|| unmapped.pop()).flatten();
        for (_, error) in unmapped.iter().filter(|(is_named, _)| *is_named) {
            messages::warning(format_args!("{error:#}"));
        }
        last.map_or(Ok(mappings), |(_, error)| Err(error))
    }
}

/// Those of `binaries` that have one of `ids`.
fn with_ids(binaries: Vec<ProjectFile>, ids: &HashSet<&BuildId>) -> Vec<ProjectFile> {
    let is_wanted = |file: &ProjectFile| build_ids(&file.path).iter().any(|id| ids.contains(id));
    binaries.into_par_iter().filter(is_wanted).collect()
}

fn build_ids(binary: &Path) -> Vec<BuildId> {
    File::open(binary).map(coverage::build_ids).unwrap_or_default()
}
