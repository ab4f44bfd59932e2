//! Gathers the binaries, profiles, lcov files and source that the arguments name.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use profmill_analyzer::coverage::{LineCoverage, Mappings};
use profmill_analyzer::{BuildId, Builds, MergeOptions, Merged, Role};
use rayon::prelude::*;

use super::analysis::{AnalysisArgs, Gathered, Report};
use super::arguments::{Arguments, Folder};
use super::binaries;
use super::changes::read_lcov;
use super::files::Scope;
use super::outputs::Output;
use super::recorded::TestArgs;
use super::source_tree::to_bytes;
use crate::args::load::LoadArgs;
use crate::io::binary_search::build_ids;
use crate::io::messages::{self, some_of};
use crate::io::output::is_same_file;
use crate::io::own_name::is_llvm_cov;
use crate::io::platform::RealPath;
use crate::io::project::ProjectFile;
use crate::test::folders::{self, Recorded};
use crate::test::store::LastRecord;

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Inputs")]
pub struct InputArgs {
    /// Binaries, profiles, lcov files, folders or archives of those, and source to report on
    /// [default: the last `profmill test`]
    #[arg(value_name = "INPUT")]
    paths: Vec<PathBuf>,

    /// A binary, object or archive, or a folder of binaries
    #[arg(long, value_name = "BINARY")]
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

    #[command(flatten)]
    tests: TestArgs,

    #[command(flatten)]
    load: LoadArgs,
}

impl InputArgs {
    /// Has `write` report on the inputs, and then applies the gates.
    pub fn analyze(
        &self,
        analysis: &AnalysisArgs,
        outputs: &[Output],
        write: impl FnOnce(&Report) -> Result<()>,
    ) -> Result<()> {
        let scope = analysis.files.scope()?;
        let outputs = outputs.iter().map(|output| output.path.as_path());
        let gathered = self
            .gather(&scope, &Vec::from_iter(outputs.chain(analysis.changes.baseline.as_deref())))?;
        analysis.run(scope, gathered, write)
    }

    /// `not_inputs` are passed over if a folder has them.
    pub fn gather(&self, scope: &Scope, not_inputs: &[&Path]) -> Result<Gathered> {
        self.load.threads();
        if self.tests.is_given() {
            return self.gather_tests();
        }
        let builds = if is_llvm_cov() { Builds::Together } else { Builds::ApartIfKnown };
        let options = MergeOptions { builds, ..self.load.options()? };
        let mut arguments = self.arguments(&options)?;
        let (mappings, binaries) = self.read_binaries(&arguments)?;
        let lcov = read_lcov_files(&mut arguments, &binaries, not_inputs)?;
        let has_only_source =
            binaries.is_empty() && lcov.is_none() && arguments.account.tally().total() == 0;
        if has_only_source && !is_llvm_cov() && !self.empty_profile && LastRecord::find()?.is_some()
        {
            return self.gather_tests();
        }

        let source_folders = source_folders(&arguments, (&mappings, &binaries), scope);
        let strays = arguments.leave_out_strays(&source_folders, &options, &self.load)?;
        if !strays.is_empty() {
            messages::status(format_args!(
                "left out for lying among the source, unless named: {}",
                some_of(&strays)
            ));
        }
        self.check(&arguments, &binaries, &lcov)?;

        let Arguments { merge, account, sources, folders, .. } = arguments;
        let archives = folders.into_iter().filter(|folder| !folder.path.is_dir());
        let packed =
            archives.flat_map(|folder| folder.files).filter(|file| file.role == Role::Source);
        Ok(Gathered {
            merges: merge
                .results
                .into_iter()
                .map(Merged::into_counters)
                .collect::<Result<_, _>>()?,
            named: [sources, self.sources.clone(), source_folders].concat(),
            packed: packed.collect(),
            mappings,
            binaries,
            account,
            lcov: lcov.unwrap_or_default(),
            record: None,
        })
    }

    /// The inputs test by test, or the record of the last `profmill test`.
    fn gather_tests(&self) -> Result<Gathered> {
        let inputs = [&self.paths[..], &self.object, &self.instr_profile].concat();
        let Recorded { mut record, sources } = folders::gather(&inputs)?;
        self.tests.narrow(&mut record)?;
        Ok(Gathered::of_record(record, [sources, self.sources.clone()].concat()))
    }

    fn arguments(&self, options: &MergeOptions) -> Result<Arguments> {
        let mut arguments = if self.empty_profile || !self.instr_profile.is_empty() {
            Arguments::as_llvm_cov(&self.paths, &self.load)?
        } else {
            Arguments::by_content(&self.paths, options, &self.load)?
        };
        arguments.add_objects(&self.object, &self.load)?;
        if !self.instr_profile.is_empty() {
            arguments.set_profiles(&self.instr_profile, options, &self.load)?;
        }
        if let Some(search) = self.load.binary_search()? {
            arguments.find_binaries(&search)?;
        }
        Ok(arguments)
    }

    /// The mappings, and the labels of the binaries that have one.
    fn read_binaries(&self, arguments: &Arguments) -> Result<(Mappings, Vec<String>)> {
        let mut mappings = Mappings::default();
        mappings.architecture = self.arch.clone();
        mappings.compilation_dir = self.compilation_dir.as_deref().map(to_bytes);
        let ran: HashSet<&BuildId> =
            arguments.account.merged().flat_map(|(_, it)| &it.builds).collect();
        let files = arguments.folders.par_iter().flat_map(|folder| &folder.files);
        // llvm-cov takes from a folder only the binaries that ran.
        let is_wanted = |file: &&ProjectFile| {
            file.role == Role::Binary
                && (!is_llvm_cov() || build_ids(&file.path).iter().any(|id| ran.contains(id)))
        };
        let found: Vec<&ProjectFile> = files.filter(is_wanted).collect();
        let labels = binaries::read(&mut mappings, &arguments.binaries, &found, &ran)?;
        Ok((mappings, labels))
    }

    /// Fails unless there is all that a report needs.
    fn check(
        &self,
        arguments: &Arguments,
        binaries: &[String],
        lcov: &Option<LineCoverage>,
    ) -> Result<()> {
        let tally = arguments.account.tally();
        let has_profiles = tally.total() > tally.other_kind;
        if has_profiles {
            self.load.judge(&arguments.account)?;
        }
        if binaries.is_empty() && (has_profiles || lcov.is_none()) {
            let has_binaries =
                |folder: &&Folder| folder.files.iter().any(|file| file.role == Role::Binary);
            let searched = Vec::from_iter(
                arguments.folders.iter().filter(has_binaries).map(|it| it.path.display()),
            );
            ensure!(
                !searched.is_empty() || self.load.binary_search()?.is_none(),
                "no binary was found that has a build ID of the profile and a coverage mapping"
            );
            ensure!(
                !searched.is_empty(),
                "no binary was given: name the instrumented program, or run `profmill test` first"
            );
            let lack =
                if is_llvm_cov() { "a build ID of the profile" } else { "a coverage mapping" };
            bail!("no binary in {} has {lack}", some_of(&searched));
        }
        ensure!(
            has_profiles || self.empty_profile || lcov.is_some(),
            "no profile was given: name .profraw or .profdata files or their folder, or use --empty-profile"
        );
        Ok(())
    }
}

/// The sum of the lcov files, if there are any. Those in folders count only where there are no
/// `binaries`: beside binaries, an lcov file is an earlier report on them.
fn read_lcov_files(
    arguments: &mut Arguments,
    binaries: &[String],
    not_inputs: &[&Path],
) -> Result<Option<LineCoverage>> {
    let mut files = Vec::from_iter(&arguments.lcov_files);
    for folder in arguments.folders.iter_mut().filter(|_| binaries.is_empty()) {
        let is_input = |file: &&ProjectFile| {
            file.role == Role::Lcov && !not_inputs.iter().any(|path| is_same_file(path, &file.path))
        };
        let before = files.len();
        files.extend(folder.files.iter().filter(is_input));
        folder.has_counts |= files.len() > before;
    }
    ensure!(
        files.is_empty() || !is_llvm_cov(),
        "{}: only `profmill cov` reads lcov files",
        files[0].label
    );
    let sum = files.par_iter().map(|file| read_lcov(&file.path, &file.label)).try_reduce_with(
        |mut sum, other| {
            sum.add(other);
            Ok(sum)
        },
    );
    sum.transpose()
}

/// The folders that narrow the report: those that gave nothing else, and those that have the
/// binaries' source, even if a profile has strayed there.
fn source_folders(
    arguments: &Arguments,
    (mappings, binaries): (&Mappings, &[String]),
    scope: &Scope,
) -> Vec<PathBuf> {
    let mapped: HashSet<&String> = binaries.iter().collect();
    let gave_none = |folder: &&Folder| {
        folder.may_be_source && !folder.files.iter().any(|file| mapped.contains(&file.label))
    };
    let (with_counts, plain): (Vec<&Folder>, _) =
        arguments.folders.iter().filter(gave_none).partition(|it| it.has_counts);
    let named =
        Vec::from_iter(arguments.binaries.iter().filter_map(|binary| binary.path.real_path().ok()));
    let has_named = |folder: &Folder| {
        folder.path.real_path().is_ok_and(|real| named.iter().any(|it| it.starts_with(&real)))
    };
    let has_source = |folder: &&Folder| {
        folder.files.iter().any(|file| file.role == Role::Source)
            && (!has_named(folder)
                || arguments.has_counts_outside(std::slice::from_ref(&folder.path)))
            && scope.project().has_own_code(mappings, &scope.locate(&folder.path))
    };
    plain
        .into_iter()
        .chain(with_counts.into_iter().filter(has_source))
        .map(|it| it.path.clone())
        .collect()
}
