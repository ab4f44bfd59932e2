//! Says where the binaries, the profiles and the source disagree, and fails if that matters.

use std::collections::HashSet;

use anyhow::{Result, bail};
use profmill_analyzer::coverage::{Fit, MismatchKind, Mismatches, Selection};
use profmill_analyzer::{Account, Fate};

use crate::io::messages::{self, count, some_of};
use crate::io::own_name::is_llvm_cov;

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Other builds")]
pub struct FitArgs {
    /// Add the runs of builds whose binaries were not given, wherever their functions fit
    #[arg(long)]
    pub any_build: bool,

    /// Fail if there are runs of a build whose binary was not given
    #[arg(long, conflicts_with = "any_build")]
    check_binary_ids: bool,

    /// Name every function that does not match the profile
    #[arg(long, visible_alias = "dump")]
    list_mismatches: bool,
}

impl FitArgs {
    pub fn explain(&self, fit: &Fit, binaries: &[String], account: &Account) -> Result<()> {
        self.explain_functions(fit);
        if !fit.old_binaries.is_empty() {
            let old = some_of(&fit.old_binaries);
            messages::status(format_args!(
                "left out as old builds, which do not fit the source: {old}"
            ));
        }
        let empty = account.inputs.iter().filter(|input| input.fate == Fate::Empty);
        let empty = Vec::from_iter(empty.map(|input| &input.path));
        if !empty.is_empty() && !is_llvm_cov() {
            messages::warning(format_args!(
                "{}, as a run that crashes or is killed leaves, so what those ran counts as unrun: {}",
                count(empty.len(), "empty profile"),
                some_of(&empty)
            ));
        }

        let others = [&fit.missing_builds[..], &fit.left_out_builds].concat();
        if self.check_binary_ids && !others.is_empty() {
            bail!(
                "--check-binary-ids: the profile has counts from {}, whose binaries were not given",
                some_of(&others)
            );
        }
        let Some(doubt) = fit.doubt(binaries) else { return Ok(()) };
        match is_llvm_cov() {
            // grcov asks about each binary alone, and counts on a report for one that never ran.
            true if fit.is_wrong_binary || fit.is_other_build => messages::warning(doubt),
            true => {}
            false if fit.is_other_build => {
                bail!(
                    "{doubt}; --any-build takes the counts that fit, and --empty-profile reports that nothing ran"
                )
            }
            false if fit.is_wrong_binary => {
                bail!("{doubt}; if that never ran, --empty-profile reports it so")
            }
            false => {
                let left_out: HashSet<_> = fit.left_out_builds.iter().collect();
                let runs = account
                    .merged()
                    .filter(|(_, it)| it.builds.iter().any(|id| left_out.contains(id)));
                let runs = some_of(&Vec::from_iter(runs.map(|(input, _)| &input.path)));
                messages::warning(if runs.is_empty() {
                    doubt
                } else {
                    format!("{doubt}:\n  {runs}")
                });
            }
        }
        Ok(())
    }

    fn explain_functions(&self, fit: &Fit) {
        for kind in MismatchKind::ALL {
            let is_harmless = kind == MismatchKind::UnusedCopy;
            let count = fit.mismatches.iter().filter(|one| one.kind == kind).count();
            if is_harmless && !self.list_mismatches && count > 0 {
                let functions = kind.describe(count);
                messages::status(format_args!("{functions}; --list-mismatches names them"));
                continue;
            }
            for Mismatches { summary, functions, .. } in fit.by_binary(kind) {
                let names =
                    if self.list_mismatches { functions.join("\n  ") } else { some_of(&functions) };
                let say = if is_harmless { messages::status } else { messages::warning };
                say(format!("{summary}:\n  {names}"));
            }
        }
    }
}

pub fn explain_sources(selection: &Selection) {
    let files = || selection.files.iter().map(|&(file, _)| file);
    let changed =
        Vec::from_iter(files().filter(|file| file.is_changed()).map(|file| file.name_text()));
    if !changed.is_empty() {
        messages::warning(format_args!(
            "there are no counts for {} that changed after the build; build and run again: {}",
            count(changed.len(), "source file"),
            some_of(&changed)
        ));
    }
    for file in files() {
        for line in file.unclosed_markers() {
            let name = file.name_text();
            messages::warning(format_args!(
                "{name}:{line}: this _START marker has no _STOP, so it excludes nothing"
            ));
        }
    }
}
