use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use profmill_analyzer::input::role_by_name;
use profmill_analyzer::report::{Loss, Match, Matcher, Staleness};
use profmill_analyzer::{Cause, Error, Family};
use serde::Serialize;

use crate::args::correlation::read_binary;
use crate::args::query::{QueryArgs, both};
use crate::io::folders::{Search, walk};
use crate::io::read;
use crate::io::table::{Table, percent};

#[derive(clap::Args)]
pub struct Args {
    /// The PGO profile to check
    profile: PathBuf,

    /// Today's instrumented binary, a folder of them, or any profile of them that is not sparse
    #[arg(
        long,
        value_name = "NEW",
        env = "PROFMILL_AGAINST",
        required_unless_present = "baseline"
    )]
    against: Option<PathBuf>,

    /// Fail if less of the hot counts is in functions that still match
    #[arg(long, value_name = "PERCENT", default_value = "95", env = "PROFMILL_MIN_MATCH", value_parser = parse_percent)]
    min_match: f64,

    /// An earlier profile of the same training run
    #[arg(long, value_name = "OLD", env = "PROFMILL_BASELINE")]
    baseline: Option<PathBuf>,

    /// Fail if more of the baseline's counts, or of its hot functions, is gone
    #[arg(long, value_name = "PERCENT", default_value = "20", env = "PROFMILL_MAX_LOSS", value_parser = parse_percent)]
    max_loss: f64,

    #[command(flatten)]
    query: QueryArgs,
}

#[derive(Serialize)]
struct CheckResult {
    passed: bool,
    failures: Vec<String>,
    against: Option<Match>,
    baseline: Option<Loss>,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let load = |path: &Path| {
            self.query.profile_at(path, &[Family::Counters]).map(|(profile, _)| profile)
        };
        let binaries = self.against.as_deref().map(binaries_at).transpose()?.unwrap_or_default();
        let new_profile = self.against.as_deref().filter(|_| binaries.is_empty());
        let (profile, new_profile) =
            both(|| load(&self.profile), || new_profile.map(load).transpose());
        let (profile, new_profile, limit) = (profile?, new_profile?, self.query.limit());
        let against = self.against.as_deref().map(|path| {
            let mut matcher = Matcher::new(profile)?;
            match new_profile {
                Some(today) => matcher.add_profile(today),
                None if add_binaries(&mut matcher, &binaries, path)? => {}
                None => matcher.add_profile(load(path)?),
            }
            anyhow::Ok(matcher.finish(limit))
        });
        let against = against.transpose()?;
        let baseline = self.baseline.as_deref().map(load).transpose()?;
        let baseline = baseline.map(|baseline| Loss::new(profile, baseline, limit)).transpose()?;

        let mut failures = Vec::new();
        if let Some(against) =
            against.as_ref().filter(|against| against.matched_share < self.min_match)
        {
            failures.push(format!(
                "{} of the hot counts match, under --min-match {}",
                percent(against.matched_share),
                percent(self.min_match)
            ));
        }
        let losses = baseline.iter().flat_map(|loss| {
            [(loss.lost_counts_share, "counts"), (loss.lost_functions_share, "hot functions")]
        });
        for (share, what) in losses.filter(|&(share, _)| share > self.max_loss) {
            failures.push(format!(
                "{} of the baseline's {what} are gone, over --max-loss {}",
                percent(share),
                percent(self.max_loss)
            ));
        }
        let verdict = CheckResult { passed: failures.is_empty(), failures, against, baseline };
        // The verdict comes first: a closed pipe must not turn a failure into a pass.
        let printed = self.query.print(&verdict, |out| verdict.write_text(out));
        ensure!(verdict.passed, "{}: {}", self.profile.display(), verdict.failures.join("; "));
        printed
    }
}

/// The file at `path`, or those under it, that are executables or libraries.
fn binaries_at(path: &Path) -> Result<Vec<PathBuf>> {
    let mut files = if path.is_dir() { walk(path, Search::Usual)? } else { vec![path.into()] };
    files.retain(|file| {
        (file == path || role_by_name(&file.to_string_lossy()).is_none()) && read::is_binary(file)
    });
    Ok(files)
}

/// Returns whether any was instrumented. In a folder, many are not.
fn add_binaries(matcher: &mut Matcher, binaries: &[PathBuf], given: &Path) -> Result<bool> {
    let mut is_any_instrumented = false;
    for binary in binaries {
        let added = read_binary(binary, |bytes| matcher.add_binary(bytes));
        let cause = added.as_ref().err().and_then(|error| error.downcast_ref()).map(Error::cause);
        if binary == given || cause != Some(Cause::NeedsBinary) {
            added?;
            is_any_instrumented = true;
        }
    }
    Ok(is_any_instrumented)
}

impl CheckResult {
    fn write_text(&self, out: &mut impl Write) -> io::Result<()> {
        if let Some(Match { matched_share, hot_functions, stale_functions, stale, causes }) =
            &self.against
        {
            writeln!(
                out,
                "{} of the hot counts still match. {stale_functions} of {hot_functions} hot functions do not.",
                percent(*matched_share)
            )?;
            let mut table = Table::new(&["hot counts", "why"], "function");
            for function in stale {
                let reason = match function.reason {
                    Staleness::Changed => "changed",
                    Staleness::Missing => "missing",
                    Staleness::OtherPath => "other path",
                    Staleness::OtherBinary => "other binary",
                    Staleness::OtherKind => "other kind",
                };
                table.row([percent(function.share), reason.to_owned()], &function.label.demangled);
            }
            if !stale.is_empty() {
                table.write(out)?;
            }
            causes.iter().try_for_each(|cause| writeln!(out, "{cause}"))?;
        }
        if let Some(Loss { lost_counts_share, hot_functions, lost_functions, lost, .. }) =
            &self.baseline
        {
            writeln!(
                out,
                "{} of the baseline's counts are gone. {lost_functions} of its {hot_functions} hot functions no longer ran.",
                percent(*lost_counts_share)
            )?;
            lost.iter().try_for_each(|function| writeln!(out, "  {}", function.demangled))?;
        }
        Ok(())
    }
}

fn parse_percent(text: &str) -> Result<f64, &'static str> {
    crate::args::argv::percent(text).map(|percent| percent / 100.0)
}
