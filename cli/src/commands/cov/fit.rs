//! Says where the binaries and the profile disagree, and whether that matters.

use std::path::PathBuf;

use anyhow::{Result, bail};
use profmill_analyzer::Demangled;
use profmill_analyzer::coverage::{Fit, Mismatch, MismatchKind};

use crate::argv::is_llvm_cov;
use crate::messages::{self, count, some_of};

pub fn explain(fit: &Fit, binaries: &[PathBuf], check_ids: bool, list_all: bool) -> Result<()> {
    let kinds = [
        (
            MismatchKind::Stale,
            "changed after the run, and the counts are lost: run this build, and delete older profiles",
        ),
        (
            MismatchKind::Namesake,
            "did not run, and cannot be told from a namesake that ran in another binary",
        ),
        (MismatchKind::UnusedCopy, "left out as an unused copy of inline code, which is harmless"),
    ];
    for (kind, meaning) in kinds {
        let of_kind: Vec<&Mismatch> =
            fit.mismatches.iter().filter(|one| one.kind == kind).collect();
        let name = |one: &Mismatch| Demangled::new(one.function.as_bytes()).to_string();
        if kind == MismatchKind::UnusedCopy && !list_all && !of_kind.is_empty() {
            let functions = count(of_kind.len(), "function");
            messages::status(format_args!("{functions} {meaning}; --list-mismatches names them"));
            continue;
        }
        for run in of_kind.chunk_by(|a, b| a.binary == b.binary) {
            let names: Vec<String> = run.iter().map(|one| name(one)).collect();
            let names = if list_all { names.join("\n  ") } else { some_of(&names) };
            let say =
                if kind == MismatchKind::UnusedCopy { messages::status } else { messages::warning };
            say(format!(
                "{}: {} {meaning}:\n  {names}",
                run[0].binary,
                count(run.len(), "function")
            ));
        }
    }

    let binaries = some_of(&binaries.iter().map(|path| path.display()).collect::<Vec<_>>());
    let builds = some_of(&fit.missing_builds);
    if check_ids && !fit.missing_builds.is_empty() {
        bail!(
            "--check-binary-ids: the profile has counts from {builds}, whose binaries were not given"
        );
    }
    if fit.is_wrong_binary {
        let problem = format!("the profile is not from {binaries}: no function is in both");
        // grcov asks about each binary alone, and counts on a report for one that never ran.
        if !is_llvm_cov() {
            bail!("{problem}; if that never ran, --empty-profile reports it so");
        }
        messages::warning(problem);
    } else if fit.is_other_build {
        messages::warning(format_args!(
            "the profile is from build {builds}, and {binaries} is another: it was rebuilt, or is the wrong binary"
        ));
    } else if !fit.missing_builds.is_empty() && !is_llvm_cov() {
        messages::warning(format_args!(
            "the profile also has counts from {} ({builds}); name their binaries or folder to see those",
            count(fit.missing_builds.len(), "other build")
        ));
    }
    Ok(())
}
