//! Says where the binaries and the profile disagree, and fails if that matters.

use std::path::PathBuf;

use anyhow::{Result, bail};
use profmill_analyzer::coverage::{Fit, MismatchKind, Mismatches};

use crate::io::messages::{self, some_of};
use crate::io::own_name::is_llvm_cov;

pub fn explain(fit: &Fit, binaries: &[PathBuf], check_ids: bool, list_all: bool) -> Result<()> {
    for kind in MismatchKind::ALL {
        let is_harmless = kind == MismatchKind::UnusedCopy;
        let count = fit.mismatches.iter().filter(|one| one.kind == kind).count();
        if is_harmless && !list_all && count > 0 {
            let functions = kind.describe(count);
            messages::status(format_args!("{functions}; --list-mismatches names them"));
            continue;
        }
        for Mismatches { summary, functions, .. } in fit.by_binary(kind) {
            let names = if list_all { functions.join("\n  ") } else { some_of(&functions) };
            let say = if is_harmless { messages::status } else { messages::warning };
            say(format!("{summary}:\n  {names}"));
        }
    }

    if check_ids && !fit.missing_builds.is_empty() {
        bail!(
            "--check-binary-ids: the profile has counts from {}, whose binaries were not given",
            some_of(&fit.missing_builds)
        );
    }
    let binaries: Vec<_> = binaries.iter().map(|path| path.display()).collect();
    let Some(doubt) = fit.doubt(&binaries) else { return Ok(()) };
    // grcov asks about each binary alone, and counts on a report for one that never ran.
    if fit.is_wrong_binary && !is_llvm_cov() {
        bail!("{doubt}; if that never ran, --empty-profile reports it so");
    }
    if fit.is_wrong_binary || fit.is_other_build || !is_llvm_cov() {
        messages::warning(doubt);
    }
    Ok(())
}
